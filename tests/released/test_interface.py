"""A program written against release 0.1.0 keeps working. Never edit these lists to pass."""

import dataclasses
import inspect
import operator

import pytest

import optuna_pdp
from optuna_pdp import _cli

SHARED = "study params * target target_name surrogate"
SIGNATURES = {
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
SHARED_FLAGS = ["--storage-class RDBStorage", "--quiet", "-q"]
FLAGS = {
    "dashboard": [
        *("--host h", "--port 1", "--artifact-dir d", "--from-config f", "--allow-unsafe"),
        *("--server auto", "--server wsgiref", "--server gunicorn"),
    ],
    "publish": ["--study s"],
    "report -o f": ["--study s", "--output f"],
}


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_argument_is_still_taken_in_its_place_and_by_its_name(name):
    positional, keywords = (part.split() for part in SIGNATURES[name].split("*"))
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


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_still_taken(command):
    for flag in FLAGS[command] + SHARED_FLAGS:
        assert _cli._parser().parse_args(f"{command} here {flag}".split()).storage == "here"
