"""A record holds all that its figure shows."""

import dataclasses
import pickle

import pytest

import optuna_pdp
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
