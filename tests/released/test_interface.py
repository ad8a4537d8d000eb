"""A program written against an earlier release keeps working. Never edit these lists to pass."""

import csv
import dataclasses
import inspect
import itertools
import json
import operator

import pytest

import optuna_pdp
from optuna_pdp import _cli
from tests import studies

SHARED = "study params * target target_name surrogate"
SIGNATURES_0_1 = {
    "plot_pdp": f"{SHARED} band n_grid average_over ice",
    "plot_pdp_2d": f"{SHARED} n_grid average_over kind",
    "plot_pdp_matrix": f"{SHARED} band n_grid average_over",
    "plot_ard_importances": SHARED,
    "plot_interactions": SHARED,
    "fit": "study * target target_name direction surrogate backend n_inducing outliers log_target "
    "trial_filter seed show_progress_bar",
    "StudyModel.predict": "self params *",
    "StudyModel.partial_dependence": "self params * band n_grid average_over ice",
    "StudyModel.ard_importances": "self *",
    "StudyModel.sobol_indices": "self *",
    "StudyModel.good_ranges": "self tolerance * average_over",
    "ArdImportanceEvaluator": "* seed backend",
    "SobolImportanceEvaluator": "* seed backend",
    "ArdImportanceEvaluator.evaluate": "self study params * target",
    "SobolImportanceEvaluator.evaluate": "self study params * target",
    "PartialDependence": "params grid mean lower upper ice n_trials *",
    "SobolIndices": "first total pairs *",
    "GoodRange": "best low high choices widen *",
    "dashboard.wsgi": "storage *",
    "dashboard.run_server": "storage host port *",
    "dashboard.publish": "study *",
    "dashboard.PublishCallback": "* time_share",
}
MODEL_OPTIONS = "* seed backend surrogate pruned nuisance"
PLOTS_0_2 = {
    "plot_pdp": f"{SHARED} band n_grid average_over ice n_cols caption",
    "plot_pdp_2d": f"{SHARED} n_grid average_over kind caption",
    "plot_pdp_matrix": f"{SHARED} band n_grid average_over caption",
    "plot_ard_importances": f"{SHARED} caption",
    "plot_interactions": f"{SHARED} caption",
}
SIGNATURES_0_2 = {
    **PLOTS_0_2,
    **{f"matplotlib.{name}": arguments for name, arguments in PLOTS_0_2.items()},
    "fit": "study * pruned step nuisance scales",
    "write_report": "study path *",
    "StudyModel.predict_interval": "self points *",
    "StudyModel.partial_dependence": "self params * grid",
    "StudyModel.recommend": "self * subject_to",
    "StudyModel.next_search_space": "self * widen",
    "StudyModel.clarifying_trials": "self n *",
    "StudyModel.summary": "self *",
    "ArdImportanceEvaluator": MODEL_OPTIONS,
    "SobolImportanceEvaluator": MODEL_OPTIONS,
    "PartialDependence.to_frame": "self *",
    "SobolIndices.to_frame": "self *",
    "Summary._repr_html_": "self *",
    "GoodRange": "best low high choices widen matters *",
    "Recommendation": "params mean lower upper p_feasible trial_number *",
}
COMPARISON_0_3 = "study baseline other * target target_name surrogate caption"
SIGNATURES_0_3 = {
    "plot_comparison": COMPARISON_0_3,
    "matplotlib.plot_comparison": COMPARISON_0_3,
    "fit": "study * changes",
    "study_from_table": "table * target direction params",
    "StudyModel.importances": "self * among",
    "StudyModel.compare": "self baseline other *",
    "StudyModel.recommend": "self * subject_to tolerances",
    "StudyModel.promising_trials": "self n * subject_to",
    "ArdImportanceEvaluator": f"{MODEL_OPTIONS} changes",
    "SobolImportanceEvaluator": f"{MODEL_OPTIONS} changes among",
    "Comparison.to_frame": "self *",
}
PLOTS_0_4 = {
    name: f"{arguments} labels"
    for name, arguments in {**PLOTS_0_2, "plot_comparison": COMPARISON_0_3}.items()
}
SIGNATURES_0_4 = {
    **PLOTS_0_4,
    **{f"matplotlib.{name}": f"{arguments} ax" for name, arguments in PLOTS_0_4.items()},
    "fit": "study * tolerance",
    "refine": "study objective n_trials * subject_to catch show_progress_bar",
    "StudyModel.outlook": "self n * subject_to",
    "StudyModel.summary": "self * subject_to",
    "Summary.to_dict": "self *",
}
FIELDS_0_3 = {
    "PartialDependence": "params grid mean lower upper ice n_trials",
    "SobolIndices": "first total pairs",
    "GoodRange": "best low high choices widen matters chances",
    "Recommendation": "params mean lower upper p_feasible trial_number leeway",
    "Estimate": "value lower upper",
    "Comparison": "baseline other gain p_better contributions",
}
OUTLOOK_FIELDS_0_4 = "action gain widen pruned"
ACTIONS_0_4 = ["continue", "widen", "stop", "explore"]
TARGET_KEYS_0_4 = (
    "target direction n_trials trust cv_r2 tolerance recommendation leeway importances "
    "importances_near_best outlook notes"
)
SUMMARY_KEYS_0_4 = f"{TARGET_KEYS_0_4} text"
RECOMMENDATION_KEYS_0_4 = "params mean lower upper p_feasible trial_number"
LEEWAY_KEYS_0_4 = "best low high choices matters"
ESTIMATE_KEYS_0_4 = "value lower upper"
COMPROMISE_KEYS_0_4 = "trial_number params values"
SUGGESTION_KEYS_0_4 = "params long_shot"
FIT_VALUES_0_3 = {
    "target": [0, "seconds", "duration"],
    "direction": ["minimize"],
    "outliers": ["auto", "keep"],
    "changes": ["auto", "ignore"],
    "pruned": ["auto", "ignore"],
    "scales": [{"lr": "linear", "layers": "log", "inert": "categorical"}],
}
PLOT_VALUES_0_3 = {
    "caption": ["short", "full", None],
    "band": ["auto", "centroid", "full", "monte_carlo", "posterior", None],
    "average_over": ["trials", "space", "best", "retuned"],
}
MODEL_FLAGS_0_2 = [
    *("--study s", "--target t", "--log-target", "--step 1", "--nuisance a,b"),
    *("--outliers auto", "--outliers keep", "--pruned auto", "--pruned ignore"),
    *(f"--surrogate {name}" for name in studies.SURROGATES),
]
TABLE_FLAGS_0_3 = ["--target a,b", "--direction minimize,maximize", "--params a,b"]
MODEL_FLAGS_0_3 = ["--changes auto", "--changes ignore", *TABLE_FLAGS_0_3]
MODEL_FLAGS_0_4 = ["--tolerance 0.1", "--direction a=minimize,b=maximize"]
ADVICE_FLAGS_0_4 = [
    *MODEL_FLAGS_0_4,
    *("--format json", "--subject-to a<=6", "--subject-to a>=1 --subject-to b=c,d"),
]
SHARED_FLAGS = [
    *("--storage-class RDBStorage", "--quiet", "-q"),
    *("--storage-class JournalFileStorage", "--storage-class JournalRedisStorage"),
]
FLAGS = {
    "dashboard": [
        *("--host h", "--port 1", "--artifact-dir d", "--from-config f", "--allow-unsafe"),
        *("--server auto", "--server wsgiref", "--server gunicorn"),
        *TABLE_FLAGS_0_3,
    ],
    "publish": ["--study s"],
    "report -o f": ["--study s", "--output f", *MODEL_FLAGS_0_2, *MODEL_FLAGS_0_3],
    "summary": [*MODEL_FLAGS_0_2, *MODEL_FLAGS_0_3],
}
FLAGS_0_4 = {
    "report -o f": MODEL_FLAGS_0_4,
    "summary": ["--format text", *ADVICE_FLAGS_0_4],
    "suggest": [
        *("-n 3", "--format table", "--format csv"),
        *MODEL_FLAGS_0_2,
        *MODEL_FLAGS_0_3,
        *ADVICE_FLAGS_0_4,
    ],
}


def missing_keys(data, keys):
    return [key for key in keys.split() if key not in data]


def missing_fields(result, fields):
    return [field for field in fields.split() if not hasattr(result, field)]


@pytest.fixture(scope="module")
def mixed_model(mixed_study):
    return optuna_pdp.fit(mixed_study, tolerance=0.1)


@pytest.fixture
def output_of(tmp_path, capsys):
    """Runs a command on a table of named runs, whose loss is x + y, and returns the output."""
    settings = itertools.product([0.0, 0.25, 0.5, 0.75, 1.0], repeat=2)
    rows = [f"run-{number},{x},{y},{x + y}" for number, (x, y) in enumerate(settings)]
    table = tmp_path / "runs.csv"
    table.write_text("\n".join(["name,x,y,loss", *rows]))

    def run(command, flags):
        columns = ["--direction", "loss=minimize", "--params", "x,y"]
        exit_code = _cli.main([command, str(table), *columns, *flags.split()])
        assert exit_code == 0
        return capsys.readouterr().out

    return run


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        *SIGNATURES_0_1.items(),
        *SIGNATURES_0_2.items(),
        *SIGNATURES_0_3.items(),
        *SIGNATURES_0_4.items(),
    ],
)
def test_every_argument_is_still_taken_in_its_place_and_by_its_name(name, arguments):
    positional, keywords = (part.split() for part in arguments.split("*"))
    signature = inspect.signature(operator.attrgetter(name)(optuna_pdp))
    expected = {word: word for word in positional + keywords}
    assert signature.bind(*positional, **{word: word for word in keywords}).arguments == expected
    assert signature.bind(**expected).arguments == expected


def test_results_keep_their_members(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    assert (type(model.params), type(model.notes), model.n_trials) == (list, list, 130)
    assert model.cv_r2 > 0.9
    for result in (model.partial_dependence("lr"), model.sobol_indices()):
        assert dataclasses.is_dataclass(result)
    assert optuna_pdp.ArdImportanceEvaluator().cv_r2 is None


def test_every_result_is_still_frozen_and_has_its_fields(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    chosen, comparison = model.recommend(), model.compare(0)
    results = {
        "PartialDependence": [model.partial_dependence("lr")],
        "SobolIndices": [model.sobol_indices()],
        "GoodRange": [model.good_ranges()["kind"], chosen.leeway["lr"]],
        "Recommendation": [chosen],
        "Estimate": [
            *(model.importances(among=among)["lr"] for among in ("space", "best")),
            *(comparison.gain, comparison.contributions["lr"]),
        ],
        "Comparison": [comparison],
    }
    for name, fields in FIELDS_0_3.items():
        for result in results[name]:
            assert isinstance(result, getattr(optuna_pdp, name))
            assert [field for field in fields.split() if not hasattr(result, field)] == []
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(result, fields.split()[0], None)


def test_every_value_of_an_option_is_still_taken():
    study = studies.run(studies.mixed, 20)
    for option, values in FIT_VALUES_0_3.items():
        for value in values:
            assert optuna_pdp.fit(study, surrogate="ridge", **{option: value}).n_trials == 20
    model = optuna_pdp.fit(study)
    for option, values in PLOT_VALUES_0_3.items():
        for value in values:
            assert optuna_pdp.plot_pdp(model, "lr", n_grid=3, **{option: value}).data


@pytest.mark.parametrize("surrogate", ["auto", "gp_fitc", "gp_vfe", "gp_moe"])
def test_every_surrogate_that_advised_still_does(surrogate, mixed_study):
    model = optuna_pdp.fit(mixed_study, surrogate=surrogate)
    chosen = model.recommend()
    lower, upper = model.predict_interval(chosen.params)
    assert lower[0] < model.predict(chosen.params)[0] < upper[0]
    assert model.good_ranges(0.1, average_over="trials")["layers"].best == 1
    if surrogate != "gp_moe":
        assert set(model.next_search_space()) == set(model.params)
        assert len(model.clarifying_trials(2)) == 2


@pytest.mark.parametrize(("command", "flags"), [*FLAGS.items(), *FLAGS_0_4.items()])
def test_every_flag_is_still_taken(command, flags):
    for flag in flags + SHARED_FLAGS:
        assert _cli._parser().parse_args(f"{command} here {flag}".split()).storage == "here"


def test_the_version_is_still_printed(capsys):
    with pytest.raises(SystemExit) as ending:
        _cli.main(["--version"])
    assert (ending.value.code, capsys.readouterr().out.strip()) == (0, optuna_pdp.__version__)


def test_a_model_still_tells_its_trust_and_tolerance(mixed_model):
    assert mixed_model.trust == "good"
    assert mixed_model.tolerance == pytest.approx(0.1)


def test_an_outlook_is_still_frozen_and_has_its_fields(mixed_model):
    outlook = mixed_model.outlook()
    assert isinstance(outlook, optuna_pdp.Outlook)
    assert missing_fields(outlook, OUTLOOK_FIELDS_0_4) == []
    assert outlook.action in ACTIONS_0_4
    assert isinstance(outlook.gain, optuna_pdp.Estimate)
    with pytest.raises(dataclasses.FrozenInstanceError):
        outlook.action = None


@pytest.mark.parametrize(
    ("condition", "allowed"), [(3, {3}), ((2, None), {2, 3, 4, 5}), ([3, 5], {3, 5})]
)
def test_a_parameter_is_still_fixed_bounded_or_listed(condition, allowed, mixed_model):
    chosen = mixed_model.recommend(subject_to={"layers": condition})
    assert chosen.params["layers"] in allowed


def test_refine_still_takes_the_options_of_fit():
    study = studies.run(studies.mixed, 30)
    outlook = optuna_pdp.refine(study, studies.mixed, n_trials=1, tolerance=0.001, seed=1)
    assert isinstance(outlook, optuna_pdp.Outlook)
    assert len(study.trials) == 31


def test_the_summary_keeps_its_keys(mixed_model):
    summary = mixed_model.summary().to_dict()
    assert missing_keys(summary, SUMMARY_KEYS_0_4) == []
    assert missing_keys(summary["recommendation"], RECOMMENDATION_KEYS_0_4) == []
    assert missing_keys(summary["leeway"]["lr"], LEEWAY_KEYS_0_4) == []
    assert missing_keys(summary["importances"]["lr"], ESTIMATE_KEYS_0_4) == []
    assert missing_keys(summary["importances_near_best"]["lr"], ESTIMATE_KEYS_0_4) == []
    assert missing_keys(summary["outlook"], OUTLOOK_FIELDS_0_4) == []
    assert missing_keys(summary["outlook"]["gain"], ESTIMATE_KEYS_0_4) == []


def test_the_summary_of_several_objectives_keeps_its_keys():
    model = optuna_pdp.fit(studies.constrained(20), target="cost")
    summary = model.summary().to_dict()
    cost, gap = summary["objectives"]
    assert missing_keys(summary, SUMMARY_KEYS_0_4) == []
    assert missing_keys(cost, TARGET_KEYS_0_4) == []
    assert missing_keys(gap, TARGET_KEYS_0_4) == []
    assert missing_keys(summary["compromise"], COMPROMISE_KEYS_0_4) == []


def test_the_printed_summary_keeps_its_keys_and_names_the_row(output_of):
    summary = json.loads(output_of("summary", "--format json"))
    assert missing_keys(summary, SUMMARY_KEYS_0_4) == []
    assert summary["recommendation"]["row"] == "run-0"


def test_suggestions_keep_their_keys(output_of):
    [suggestion] = json.loads(output_of("suggest", "--format json -n 1 --subject-to x>=0.5"))
    assert missing_keys(suggestion, SUGGESTION_KEYS_0_4) == []
    assert suggestion["params"]["x"] >= 0.5


def test_suggestions_keep_their_columns(output_of):
    lines = output_of("suggest", "--format csv -n 1").splitlines()
    [suggestion] = csv.DictReader(lines)
    assert missing_keys(suggestion, "x y long_shot") == []
