"""Results in words: a range of values, and what a `Recommendation` or a `Comparison` shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import Comparison, ComparisonDetails
from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.ranges import (
    RangeDetails,
)
from optuna_pdp._advice.recommendation import (
    Recommendation,
    recommend,
    recommendation_details,
)
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.text import (
    html_table,
    labels_told_apart,
    listing,
    plain_number,
    range_text,
    value_text,
    with_display,
)

ANY_VALUE = "any"
SAFE_RANGE = "Safe range"  # what a reader is shown in place of "leeway"

_MOST_CHOICES_NAMED = 4  # keeps a range short enough for a table's cell
_MOST_CONTRIBUTIONS_NAMED = 5  # keeps a comparison's `repr` short


def describe_range(details: RangeDetails) -> str:
    """Return a range in a few words. One that is unsure is never called "any", nor "only"."""
    parameter = details.parameter
    good_range = details.good_range
    if not parameter.varies:
        return "no other was tried"
    if details.is_any_value_fine:
        return ANY_VALUE

    if isinstance(parameter, Numeric):
        positions = np.array([good_range.low, good_range.high, good_range.best], dtype=float)
        low, high, best = map(parameter.value, positions)
        values = range_text(low, high, parameter.digits, best)
        is_single_value = good_range.low == good_range.high
        beyond = "maybe wider"
    else:
        choices = good_range.choices or ()
        labels = [parameter.label(position) for position in parameter.positions(choices)]
        values = listing(dict.fromkeys(labels), _MOST_CHOICES_NAMED)
        is_single_value = len(choices) < 2
        beyond = "maybe others"

    if is_single_value:
        return "not known" if details.is_unsure else f"only {values}"
    if details.is_unsure and not good_range.matters:
        return f"{values}, {beyond}"
    return values


def explain_safe_range(tolerance: float) -> str:
    """Return the sentence that says what a safe range is, and what the tolerance is."""
    return (
        "Within its safe range, changing one parameter probably costs less than "
        f"{plain_number(tolerance, 2)}, the tolerance."
    )


def displayed_recommendation(advisor: Advisor) -> Recommendation:
    """Return the recommendation as a user gets it, with its `repr` and its HTML."""
    recommendation = recommend(advisor)
    details = recommendation_details(advisor)
    digits = advisor.space.digits
    value_texts = {
        name: value_text(value, digits.get(name)) for name, value in recommendation.params.items()
    }
    expectation = _expectation(advisor.dataset, recommendation)

    setting = ", ".join(f"{name}={text}" for name, text in value_texts.items())
    table = [("Parameter", "Value", SAFE_RANGE)]
    for name, text in value_texts.items():
        # The remainder of a mixture has no leeway.
        leeway = describe_range(details.leeway[name]) if name in details.leeway else ""
        table.append((name, text, leeway))
    caption = f"Recommended: {expectation}. {explain_safe_range(details.tolerance)}"
    return with_display(
        _with_own_number(advisor.dataset.trials, recommendation),
        text=f"<Recommendation: {setting}; {expectation}>",
        html=html_table(table, caption),
    )


def _with_own_number(trials: Trials, recommendation: Recommendation) -> Recommendation:
    """Return the recommendation with its trial as users know it, and not by a pool's number."""
    if not trials.rounds or recommendation.trial_number is None:
        return recommendation
    study_name, own_number = trials.origin(recommendation.trial_number)
    return replace(recommendation, trial_number=own_number, study_name=study_name)


def with_own_numbers(trials: Trials, outlook: Outlook) -> Outlook:
    """Return a copy of the outlook with its pruned trials as users know them."""
    pruned = tuple(map(trials.origin, outlook.pruned)) if trials.rounds else outlook.pruned
    return replace(outlook, widen=dict(outlook.widen), pruned=pruned)


def _expectation(dataset: Dataset, recommendation: Recommendation) -> str:
    """Return which trial is recommended and what to expect, as in "trial 4, expect 2 (1 to 3)"."""
    number = recommendation.trial_number
    origin = "untried" if number is None else dataset.trials.label(number)
    mean, lower, upper = labels_told_apart(
        [recommendation.mean, recommendation.lower, recommendation.upper]
    )
    text = f"{origin}, expect {mean}"
    if dataset.response.kind == "report" and dataset.target_name:  # It is no final result.
        text += f" as {dataset.target_name}"
    text += f" ({lower} to {upper})"
    if recommendation.p_feasible < 1:
        text += f", {recommendation.p_feasible:.0%} feasible"
    return text


def displayed_comparison(space: Space, details: ComparisonDetails) -> Comparison:
    """Return the comparison as a user gets it, with its `repr` and its HTML."""
    comparison = details.comparison
    gain = comparison.gain
    finding = (
        f"{details.other.label} gains {gain.value:.4g} over {details.baseline.label} "
        f"(95% interval: {gain.lower:.4g} to {gain.upper:.4g})"
    )

    parts = []
    table = [("Change", "From", "To", "Gain", "95% interval")]
    for name, part in comparison.contributions.items():
        value = f"{part.value:+.3g}"
        old, new = old_and_new(space, comparison, name)
        parts.append(f"{name} {value}")
        table.append((name, old, new, value, f"{part.lower:.3g} to {part.upper:.3g}"))

    text = finding
    if parts:
        text += f"; {listing(parts, _MOST_CONTRIBUTIONS_NAMED)}"
    return with_display(comparison, text=f"<Comparison: {text}>", html=html_table(table, finding))


def old_and_new(space: Space, comparison: Comparison, name: str) -> tuple[str, str]:
    """Return a parameter's values in the baseline and in the other setting, as text.

    The text is blank where a setting lacks it. Values that would look equal keep all their digits.
    """
    digits = space.digits.get(name)
    old = value_text(comparison.baseline[name], digits) if name in comparison.baseline else ""
    new = value_text(comparison.other[name], digits) if name in comparison.other else ""
    if old and old == new:
        return repr(comparison.baseline[name]), repr(comparison.other[name])
    return old, new
