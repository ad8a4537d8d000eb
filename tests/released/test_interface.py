"""A program written against an earlier release keeps working. Never edit these lists to pass."""

import dataclasses
import inspect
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
FIELDS_0_3 = {
    "PartialDependence": "params grid mean lower upper ice n_trials",
    "SobolIndices": "first total pairs",
    "GoodRange": "best low high choices widen matters chances",
    "Recommendation": "params mean lower upper p_feasible trial_number leeway",
    "Estimate": "value lower upper",
    "Comparison": "baseline other gain p_better contributions",
}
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


@pytest.mark.parametrize(
    ("name", "arguments"),
    [*SIGNATURES_0_1.items(), *SIGNATURES_0_2.items(), *SIGNATURES_0_3.items()],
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


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_taken(command):
    for flag in FLAGS[command] + SHARED_FLAGS:
        assert _cli._parser().parse_args(f"{command} here {flag}".split()).storage == "here"


def test_the_version_is_still_printed(capsys):
    with pytest.raises(SystemExit) as ending:
        _cli.main(["--version"])
    assert (ending.value.code, capsys.readouterr().out.strip()) == (0, optuna_pdp.__version__)
