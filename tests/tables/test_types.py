"""A user's values come back as they were."""

import ast
import itertools

import numpy as np
import pandas as pd
import pytest

import optuna_pdp
from optuna_pdp import study_from_table
from optuna_pdp._advice.search_space import enqueue_lines
from tests.tables.tools import column, frame_and_file, typed


def search(**grid):
    """As scikit-learn's, whose own columns lose the types of numbers. The last value is best."""
    settings = [dict(zip(grid, own, strict=True)) for own in itertools.product(*grid.values())]
    frame = pd.DataFrame(settings).add_prefix("param_")
    return frame.assign(params=settings, mean_test_score=np.linspace(0.3, 0.7, len(settings)))


@pytest.mark.parametrize("name", ["x", "params_x", "config/x"])
@pytest.mark.parametrize(
    "choices",
    [
        ["1.1", "1.10", "1.9"],
        ["16", "32"],
        ["True", "None", "NA"],
        [1, 1.0, 0.5],
        [1, 1.0, True, "1"],
        [0.5, 1.0, 2],
        [1.0, 10.0, 100.0],
        [(64, 32), (64,), [8]],
    ],
    ids=str,
)
def test_a_frames_cells_keep_their_types(name, choices):
    frame = pd.DataFrame({name: pd.Series(choices * 3, dtype=object)})
    frame["y"] = np.linspace(1, 2, len(frame))
    study = study_from_table(frame, target="y", direction="minimize")
    assert list(map(repr, column(study, "x"))) == list(map(repr, choices * 3))


@pytest.mark.parametrize(
    "features", [[1, "sqrt", 0.5, 1.0], [1.0, 0.5, 1], [0.25, 0.5, 1.0], [0.5, 1.0, 2], [2, (3, 4)]]
)
def test_a_searchs_recommendation_has_the_recorded_type(features):
    frame = search(max_features=features, depth=range(2, 10))
    for study in frame_and_file(frame):
        assert typed(study) == [{n: repr(v) for n, v in own.items()} for own in frame["params"]]
        advice = optuna_pdp.fit(study).recommend()
        assert repr(advice.params["max_features"]) == repr(features[-1])
        assert f"max_features={features[-1]!r}" in repr(advice)


def test_the_record_may_hold_numpys_numbers_and_functions():
    frame = search(rate=list(np.array([1.0, 2.0])), score=[None, np.mean, len])
    for study in frame_and_file(frame):
        assert list(map(repr, column(study, "rate"))) == ["1.0"] * 3 + ["2.0"] * 3
        assert list(map(str, column(study, "score"))) == [str(s["score"]) for s in frame["params"]]


def test_an_edited_column_wins_over_the_record():
    frame = search(alpha=[0.01, 0.1, 10.0]).assign(param_alpha=[-2, -1, 1])
    assert column(study_from_table(frame), "alpha") == [-2, -1, 1]


@pytest.mark.parametrize(
    ("values", "expected"),
    [([1.0, 2.0, 4.0], [1.0, 2.0, 4.0]), ([62.0, np.nan, 8.0], [62, "absent", 8])],
)
def test_whole_floats_are_integers_only_beside_a_blank(values, expected):
    frame = pd.DataFrame({"x": values, "y": [1, 2, 3]})
    for study in frame_and_file(frame, target="y", direction="minimize"):
        assert repr(column(study, "x")) == repr(expected)


def test_measurements_that_pandas_left_as_text_are_numbers():
    frame = pd.DataFrame({"x": [f"{n},5" for n in range(30)], "z": [4, "n/a", 6] * 10, "y": "1,5"})
    study = study_from_table(frame, target="y", direction="minimize")
    assert (study.trials[1].params, study.best_value) == ({"x": 1.5}, 1.5)


def test_copied_code_passes_no_objects_text_as_a_string(plain):
    study = plain("scaler,kernel,y\nStandardScaler(),rbf,1\nMinMaxScaler(clip=True),poly,2")
    line = enqueue_lines([study.trials[0].params])
    assert ast.literal_eval(ast.parse(line).body[0].value.args[0]) == {"kernel": "rbf"}
    assert "StandardScaler()" in line.partition("#")[2]


@pytest.mark.parametrize("spelling", ["({})", "{}-"])
def test_negative_numbers_in_another_spelling_become_no_choices(plain, spelling):
    rows = [f"{spelling.format(n / 4) if n % 2 else n / 4},{n}" for n in range(30)]
    with pytest.raises(ValueError, match=r"Row 3 has '.?0\.25.' in 'x'"):
        plain("\n".join(["x,y", *rows]))
