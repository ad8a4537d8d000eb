"""What the server keeps of a reader's pins, bounds and tolerances."""

import gc
import sys
from types import FunctionType, ModuleType

import numpy as np
import pytest

from optuna_pdp._analysis import model as model_module
from optuna_pdp._options import FitOptions
from optuna_pdp.dashboard import _api
from tests import studies

N_PARAMS = 2
ONE_CACHE = _api.ADVICE_BYTES_PER_PARAMETER * N_PARAMS


def bytes_held_by(root):
    """The size of every object that `root` leads to. tracemalloc would slow the advice down."""
    objects = {}
    waiting = [root]
    while waiting:
        item = waiting.pop()
        if id(item) in objects or isinstance(item, (type, ModuleType, FunctionType)):
            continue
        objects[id(item)] = item
        waiting += gc.get_referents(item)
        if isinstance(item, np.ndarray):
            waiting.append(item.base)
    return sum(map(sys.getsizeof, objects.values()))


def answer_of(api, view, query):
    while (response := api.answer(f"api/studies/0/{view}", query))[0] == 202:
        pass
    status, answer = response
    assert status == 200, answer
    return answer


def send_pin(api, value):
    answer = answer_of(api, "profiler", f"set.x={value}&pin=x&retune=1")
    assert any("With x pinned" in finding for finding in answer["profile"]["findings"])


def send_pin_bound_and_tolerance(api, value):
    send_pin(api, value)
    assert "profile" in answer_of(api, "profiler", f"max.1={value}")
    assert "profile" in answer_of(api, "profiler", f"tol.x={value / 100}")


def test_ever_new_pins_bounds_and_tolerances_take_no_more_memory(monkeypatch):
    # Small limits, so that the caches are soon full.
    monkeypatch.setattr(model_module, "MOST_ADVICE_CACHES", 5)
    monkeypatch.setattr(_api, "MOST_RECORDS", 1)
    api = _api.Api(studies.constrained(20)._storage)
    send_pin_bound_and_tolerance(api, 0.50)  # With that for no requirements, four caches.

    before = bytes_held_by(api)
    send_pin(api, 0.51)
    when_full = bytes_held_by(api)
    assert when_full - before == pytest.approx(ONE_CACHE, rel=0.4)

    for value in (0.52, 0.53, 0.54):
        send_pin_bound_and_tolerance(api, value)
    assert bytes_held_by(api) - when_full < ONE_CACHE


def test_the_limit_on_fits_allows_for_their_advice(monkeypatch):
    advice = _api.MOST_ADVICE_CACHES * ONE_CACHE
    model = _api.fit_study(studies.constrained(20), FitOptions(surrogate="ridge"), 0).only_model()
    with_advice = _api._estimated_bytes(model)
    monkeypatch.setattr(_api, "MOST_ADVICE_CACHES", 0)
    assert with_advice - _api._estimated_bytes(model) == advice
