"""What the reader does in "Try a setting" has the same result however late the answers come."""

import contextlib
import threading

import pytest

import optuna_pdp
from optuna_pdp.dashboard._api import Api
from tests import studies
from tests.dashboard.test_profiler import copied, type_in


def loss(a, b, c):
    return (a - b) ** 2 + 0.3 * b + (c - 0.5) ** 2


@pytest.fixture(scope="module")
def study():
    return studies.of_function(loss, "abc", 50)


@pytest.fixture
def answers_held(monkeypatch):
    """A context in which the server keeps back the profiler's answers."""
    gate, original = threading.Event(), Api.answer

    def answer(api, path, query):
        if path.endswith("/profiler"):
            gate.wait()
        return original(api, path, query)

    @contextlib.contextmanager
    def held():
        gate.clear()
        try:
            yield
        finally:
            gate.set()

    gate.set()
    monkeypatch.setattr(Api, "answer", answer)
    return held


def enter(ours, name, text):
    ours.control(f"Value of {name}").fill(text)
    ours.control(f"Value of {name}").press("Enter")


def test_an_edit_builds_on_the_button_before_it(shown, study, answers_held):
    recommended = optuna_pdp.fit(study).recommend().params
    ours = shown(study, "&start=3")
    for button in ("#to-recommendation", "#reset"):
        type_in(ours, "Load trial", "3")
        with answers_held():
            ours(button).click()
            enter(ours, "c", "0.1")
        assert copied(ours) == {**recommended, "c": 0.1}

    type_in(ours, "Value of b", "0.7")
    ours.tick("Pin b")
    with answers_held():
        ours("#to-best").click()
        ours.control("Pin a").check()
        enter(ours, "c", "0.2")
    assert copied(ours) == {"a": pytest.approx(0.7, abs=0.1), "b": 0.7, "c": 0.2}
    assert ours.control("Pin a").is_checked()


def test_a_button_builds_on_what_came_before_it(shown, study, answers_held):
    ours = shown(study, "&start=3&pin=b")
    wanted = study.trials[8].params
    with answers_held():
        for name, value in wanted.items():
            enter(ours, name, f"{value:.3f}")
        ours("#to-nearest").click(force=True)  # It still looks as it did at trial 3.
    assert copied(ours) == wanted

    with answers_held():
        ours("#to-recommendation").click()
        ours("#to-best").click()
    assert copied(ours)["b"] == optuna_pdp.fit(study).recommend().params["b"]

    with answers_held():
        ours("#to-best").click()
        enter(ours, "c", "0.2")
        ours("#reset").click()
    assert copied(ours) == optuna_pdp.fit(study).recommend().params
