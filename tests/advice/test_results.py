"""A result has only its documented fields, and still shows more than those."""

import copy
import dataclasses
import pickle

import pytest

import optuna_pdp
from tests import studies

FIELDS = {
    "Recommendation": "params mean lower upper p_feasible trial_number leeway study_name",
    "Comparison": "baseline other gain p_better contributions",
    "Outlook": "action gain widen pruned",
    "GoodRange": "best low high choices widen matters chances",
}


def steps(trial):
    """Its repeats give equal values, so the recommendation is exactly the best trial."""
    return trial.suggest_int("n", 1, 4) + 2 * (trial.suggest_categorical("kind", "ab") == "b")


@pytest.fixture(scope="module")
def results():
    model = optuna_pdp.fit(studies.run(steps, 40), tolerance=0.25)
    return {
        "Recommendation": model.recommend(),
        "Comparison": model.compare({"n": 4, "kind": "b"}),
        "Outlook": model.outlook(),
        "GoodRange": model.good_ranges()["kind"],
    }


@pytest.mark.parametrize("name", FIELDS)
def test_a_result_has_only_its_documented_fields(name, results):
    result = results[name]
    assert [field.name for field in dataclasses.fields(result)] == FIELDS[name].split()
    assert list(dataclasses.asdict(result)) == FIELDS[name].split()


def test_a_recommendation_shows_its_trial_and_its_leeway(results):
    recommendation = results["Recommendation"]
    expectation = f"trial {recommendation.trial_number}, expect 1 ("
    assert repr(recommendation).startswith(f"<Recommendation: kind='a', n=1; {expectation}")
    html = recommendation._repr_html_()
    assert f"<caption>Recommended: {expectation}" in html
    assert "less than 0.25, the tolerance" in html
    assert "<td>n</td><td>1</td><td>only 1</td>" in html


def test_a_comparison_shows_its_settings_and_its_changes(results):
    comparison = results["Comparison"]
    finding = (
        f"the recommendation gains {comparison.gain.value:.4g} over the baseline (95% interval: "
    )
    assert repr(comparison).startswith(f"<Comparison: {finding}")
    html = comparison._repr_html_()
    assert f"<caption>{finding}" in html
    assert "<td>n</td><td>4</td><td>1</td>" in html


@pytest.mark.parametrize("name", FIELDS)
def test_a_pickled_or_copied_result_looks_the_same(name, results):
    result = results[name]
    pickled = pickle.dumps(result)
    assert b"Details" not in pickled
    for clone in (pickle.loads(pickled), copy.copy(result), copy.deepcopy(result)):
        assert clone == result
        assert repr(clone) == repr(result)
        if hasattr(result, "_repr_html_"):
            assert clone._repr_html_() == result._repr_html_()


def test_a_result_with_a_replaced_field_shows_no_stale_text(results):
    changed = dataclasses.replace(results["Recommendation"], params={"n": 9})
    assert repr(changed).startswith("Recommendation(params={'n': 9}, mean=")
    assert changed._repr_html_() is None
