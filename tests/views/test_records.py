"""A record holds all that its figure shows."""

import dataclasses
import gc
import pickle

import pytest

import optuna_pdp
from optuna_pdp._analysis.partial_dependence import DependenceOnGrid
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import ModelRecord, ProfileRecord, TableRecord, TextRecord
from optuna_pdp._views.registry import VIEWS
from optuna_pdp._web import to_json
from tests.advice.objectives import tube


@pytest.fixture(scope="module")
def analysis():
    return optuna_pdp.fit(tube(0), target=0)._target_model


@pytest.mark.parametrize("name", VIEWS)
def test_a_record_is_frozen_and_pickles_without_the_model(name, analysis):
    record = VIEWS[name].build(analysis, ViewOptions(kind="contour", ice=True))
    assert not record.is_empty
    with pytest.raises(dataclasses.FrozenInstanceError):
        record.target_name = ""
    pickled = pickle.dumps(record)
    assert [p for p in (b"._analysis", b"._data", b"._surrogates") if p in pickled] == []
    if not isinstance(record, (ModelRecord, ProfileRecord, TableRecord, TextRecord)):
        first, second = (to_json(draw("", [r], Medium())) for r in (record, pickle.loads(pickled)))
        assert first == second


@pytest.mark.parametrize("varied", ["n_grid", "target_name"])
def test_a_model_keeps_no_more_curves_however_many_options_are_tried(varied, mixed_study):
    model = optuna_pdp.fit(mixed_study, surrogate="ridge")

    def n_curves_kept_after(numbers):
        for number in numbers:
            optuna_pdp.plot_pdp(model, "lr", **{varied: number})
        gc.collect()
        return sum(type(thing) is DependenceOnGrid for thing in gc.get_objects())

    assert n_curves_kept_after(range(2, 10)) == n_curves_kept_after(range(10, 14))
