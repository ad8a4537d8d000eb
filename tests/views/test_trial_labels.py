"""Figures call a trial what the summary calls it, and show that name as it was typed."""

import html
import re

import pytest

import optuna_pdp
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from tests.views.test_front import trade_off
from tests.views.tools import record_of


@pytest.fixture(scope="module")
def rounds():
    names = ["first", "<b>$2$ %{x}"]
    return [trade_off(15, seed=seed, study_name=name) for seed, name in enumerate(names)]


@pytest.mark.parametrize(
    ("view", "options"),
    [
        ("curves", {}),
        ("curves", {"ice": True}),
        ("surface", {"kind": "contour"}),
        ("surface", {"kind": "surface"}),
        ("matrix", {}),
        ("front", {}),
        ("quality", {}),
    ],
)
def test_a_pooled_trial_is_named_by_its_study_and_its_own_number(rounds, view, options):
    costs = {
        f"{study.study_name}, trial {trial.number}": trial.values[0]
        for study in rounds
        for trial in study.trials
    }
    record = record_of(optuna_pdp.fit(rounds, target="cost"), view, **options)
    texts = []
    for trace in draw("", [record], Medium())["data"]:
        if trace.get("name") == "ICE":
            texts.append(trace["text"])
        elif trace.get("mode") == "markers":
            texts += trace.get("text", [])

    seen = set()
    for text in texts:
        label = text.split("<br>")[0]
        assert not re.search(r"[<$]|%\{", label)
        seen.add(html.unescape(label))
        cost = re.search(r"(?:cost =|observed) ([-\d.e]+)", text)[1]
        assert float(cost) == pytest.approx(costs[html.unescape(label)], rel=1e-3)
    assert seen == set(costs)
