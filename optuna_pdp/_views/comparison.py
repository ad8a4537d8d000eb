"""The view of a comparison: from a baseline's value to another setting's, a change at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import Comparison, ComparisonDetails, compare
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._analysis.model import Estimate, TargetModel
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.space import Space
from optuna_pdp._summary.results import old_and_new
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import Note, Reader, caution, explain
from optuna_pdp._utils.text import capitalised_label, counted, labels_told_apart
from optuna_pdp._views.advice import recommendation_or_reason
from optuna_pdp._views.appearance import as_bound
from optuna_pdp._views.caps import bounded_gain, caps_of
from optuna_pdp._views.captions import (
    chance_in_percent,
    gain_in_words,
    make_caption,
    nothing_to_draw,
)
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import Cap, ComparisonRecord, ComparisonStep, Record

_MOST_BARS = 8  # With more changes, the smallest share the last bar.
_SAME_CODE = 1e-9  # a trial whose codes differ by less has the same setting
_LEAST_REMAINDER = 0.01  # of the bars' span; a smaller gap between them does not show
_MOST_OVERHANG = 3  # how far the axis follows an interval beyond the bars, in the bars' span
_AXIS_MARGIN = 0.04  # of the axis, on each side, so that no mark touches the frame

# A caution, so that the shortest caption keeps it.
_FINDING = caution("{other} is {gain} than {baseline}. The chance that it is better is {chance}.")
_BOTH_CAPPED = caution("Both settings may diverge, so the model cannot tell which is better.")


def comparison_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the steps from the baseline to the other setting, or why there are none.

    By default they lead from the first trial to the recommendation. Only a script gets an error
    for a setting that cannot be compared; other readers get its text.
    """
    dataset = model.dataset
    if model.is_flat:
        return nothing_to_draw(model, "Nothing varies yet, so no setting beats another.")
    try:
        details, other_label = _compared(model, options)
    except ValueError as error:
        if options.reader is Reader.SCRIPT:
            raise
        return nothing_to_draw(model, explain(error, options.reader))

    comparison = details.comparison
    baseline_label = details.baseline.label
    first = _setting_step(model, baseline_label, comparison.baseline, details.expected_of_baseline)
    last = _setting_step(model, other_label, comparison.other, details.expected_of_other)
    gain = _total_gain(model, details)
    is_bound = not gain or bool(np.isinf(gain).any())
    changes = list(_change_steps(dataset, details, dict(options.labels), is_bound))
    steps = (first, *changes, *_unexplained_step(dataset, changes, first, last), last)
    words = make_caption(
        model,
        _finding(details, gain, other_label),
        *details.notes,
        "Lines are 95% intervals.",
        "Each bar is averaged over the orders in which the changes could be made.",
    )
    return ComparisonRecord(dataset.target_name, words, steps, _axis_range(steps))


def other_baselines(model: TargetModel) -> dict[int, str]:
    """Return the trials besides the first that the recommendation is worth comparing with.

    Each one's number leads to a few words on its role.
    """
    dataset = model.dataset
    recommendation = recommendation_or_reason(Advisor(model))
    if not isinstance(recommendation, Recommendation):
        return {}
    ranked = model.target.best_first()
    rivals = ranked[~_has_setting(dataset, recommendation.params)[ranked]]
    if not len(rivals):
        return {}

    best = int(dataset.trial_numbers[rivals[0]])
    typical = int(dataset.trial_numbers[rivals[len(rivals) // 2]])
    roles = {typical: "a typical one", best: "the best of the others"}
    roles.pop(_first_trial(dataset), None)
    return roles


def _compared(model: TargetModel, options: ViewOptions) -> tuple[ComparisonDetails, str]:
    """Return the comparison that the options ask for, and the label of its other setting."""
    baseline = options.baseline
    if baseline is None:
        baseline = model.dataset.trials.origin(_first_trial(model.dataset))
    if options.other is not None:
        details = compare(model, baseline, options.other)
        return details, details.other.label

    recommendation = recommendation_or_reason(Advisor(model, options.requirements))
    if not isinstance(recommendation, Recommendation):
        raise recommendation  # It is the reason why there is none.
    label = "the recommendation"
    if recommendation.trial_number is not None:
        label += f" ({model.dataset.trials.label(recommendation.trial_number)})"
    return compare(model, baseline, recommendation.params), label


def _first_trial(dataset: Dataset) -> int:
    """Return the number of the first finished trial, or without one that of the very first.

    It is the default baseline, since users enqueue their defaults first.
    """
    finished_first = np.lexsort((dataset.trial_numbers, ~dataset.is_final))
    return int(dataset.trial_numbers[finished_first[0]])


def _has_setting(dataset: Dataset, params: Mapping[str, Any]) -> Bools:
    """Return which of the dataset's trials have this setting."""
    [row] = dataset.space.encode([params])
    is_same = np.isclose(dataset.rows, row, rtol=0, atol=_SAME_CODE, equal_nan=True)
    return np.asarray(is_same.all(axis=1))


def _cap_of_setting(
    model: TargetModel, params: Mapping[str, Any], expected: Estimate
) -> tuple[Cap, ...]:
    """Return the cap at which a setting's value is only a bound, if there is one.

    There is none for a setting whose own runs all stayed within the caps.
    """
    runs = _runs_of(model.dataset, params)
    if len(runs) and not model.target.caps.is_beyond(runs).any():
        return ()
    return tuple(cap for cap in caps_of(model) if cap.holds(expected.value))


def _runs_of(dataset: Dataset, params: Mapping[str, Any]) -> Floats:
    """Return what the finished trials with this setting gave."""
    return dataset.values[_has_setting(dataset, params) & dataset.is_final]


def _total_gain(model: TargetModel, details: ComparisonDetails) -> tuple[float, ...]:
    """Return the gain and its interval, as `bounded_gain` does for settings at a cap."""
    comparison = details.comparison
    old = details.expected_of_baseline
    new = details.expected_of_other
    caps = (
        *_cap_of_setting(model, comparison.baseline, old),
        *_cap_of_setting(model, comparison.other, new),
    )
    return bounded_gain(astuple(comparison.gain), old.value, new.value, caps)


def _finding(details: ComparisonDetails, gain: tuple[float, ...], other_label: str) -> Note | str:
    """Return the caption's first sentence."""
    comparison = details.comparison
    if not comparison.contributions:
        return "The two settings are the same."
    if not gain:
        return _BOTH_CAPPED()
    return _FINDING(
        other=capitalised_label(other_label),
        gain=gain_in_words(*gain),
        baseline=details.baseline.label,
        chance=chance_in_percent(comparison.p_better),
    )


def _setting_step(
    model: TargetModel, label: str, params: Mapping[str, Any], expected: Estimate
) -> ComparisonStep:
    """Return the step that shows one of the two settings.

    What it really gave stands beside the value to expect of it.
    """
    dataset = model.dataset
    runs = _runs_of(dataset, params)
    observed = ""
    if len(runs) and not dataset.response.is_probability:
        mean_text, _, _ = labels_told_apart([runs.mean(), expected.lower, expected.upper])
        observed = f"observed {mean_text}"
        if len(runs) > 1:
            observed += f" (mean of {len(runs):,})"

    value_text, lower_text, upper_text = labels_told_apart(astuple(expected))
    caps = _cap_of_setting(model, params, expected)
    finding = f"expected {as_bound(value_text, expected.value, caps)}"
    if not caps and lower_text != upper_text:
        interval = f"{lower_text} to {upper_text}"
        # A trial counts with what it gave, which is not what the summary expects of another run.
        is_observed = observed and np.isclose(expected.value, runs.mean(), rtol=1e-9, atol=0)
        finding = f"95% interval: {interval}" if is_observed else f"{finding} ({interval})"
    return ComparisonStep(
        kind="setting",
        label=capitalised_label(label),
        detail=observed,
        finding=finding,
        start=np.nan,
        end=expected.value,
        lower=expected.lower,
        upper=expected.upper,
    )


def _change_steps(
    dataset: Dataset, details: ComparisonDetails, labels: Mapping[str, str], is_bound: bool
) -> Iterator[ComparisonStep]:
    """Yield a step for each change, which starts where the one before it ended.

    `labels` has the user's words for parameters' names. `is_bound` says that a setting stands at a
    cap, which makes the largest change's part a bound too.
    """
    comparison = details.comparison
    contributions = comparison.contributions
    minor_names = []
    if len(contributions) > _MOST_BARS:
        largest_first = sorted(contributions, key=lambda name: -abs(contributions[name].value))
        minor_names = largest_first[_MOST_BARS - 1 :]

    largest = max((abs(gain.value) for gain in contributions.values()), default=0.0)
    start = details.expected_of_baseline.value
    for name, gain in contributions.items():
        if name in minor_names:
            continue
        own_change, *dependent_changes = [
            _describe_change(dataset.space, comparison, member, labels.get(member, member))
            for member in details.members[name]
        ]
        end = start - dataset.sign * gain.value
        lower, upper = sorted(start - dataset.sign * edge for edge in (gain.lower, gain.upper))
        finding = gain_in_words(*astuple(gain))
        if is_bound and abs(gain.value) == largest:
            finding = f"at least {gain_in_words(gain.value)}"
        yield ComparisonStep(
            kind=_kind_of_change(gain),
            label=own_change,
            detail=", ".join(dependent_changes),
            finding=finding,
            start=start,
            end=end,
            lower=lower,
            upper=upper,
        )
        start = end

    if minor_names:
        minor_gain = sum(contributions[name].value for name in minor_names)
        yield ComparisonStep(
            kind="rest",
            label=counted(len(minor_names), "smaller change"),
            detail=", ".join(labels.get(name, name) for name in minor_names),
            finding=gain_in_words(minor_gain),
            start=start,
            end=start - dataset.sign * minor_gain,
            lower=np.nan,
            upper=np.nan,
        )


def _unexplained_step(
    dataset: Dataset, changes: Sequence[ComparisonStep], first: ComparisonStep, last: ComparisonStep
) -> Iterator[ComparisonStep]:
    """Yield a step from the last change to the other setting, if the changes do not lead there.

    The model divides a gain among the changes, but a tried setting's own runs may lie elsewhere.
    """
    if not changes:
        return
    start = changes[-1].end
    span = np.ptp([step.end for step in (first, *changes, last)])
    if abs(last.end - start) > _LEAST_REMAINDER * span:
        yield ComparisonStep(
            kind="rest",
            label="Not explained by the model",
            detail="",
            finding=gain_in_words(dataset.sign * (start - last.end)),
            start=start,
            end=last.end,
            lower=np.nan,
            upper=np.nan,
        )


def _kind_of_change(gain: Estimate) -> str:
    """Return "better" or "worse" if the gain's whole interval says so, or else "unsure"."""
    if gain.lower > 0:
        return "better"
    if gain.upper < 0:
        return "worse"
    return "unsure"


def _describe_change(space: Space, comparison: Comparison, name: str, label: str) -> str:
    """Return how one parameter changes, appears or vanishes, as in "depth: 3 → 5"."""
    if name not in comparison.other:
        return f"no {label}"
    old, new = old_and_new(space, comparison, name)
    return f"{label}: {old} → {new}" if old else f"{label} = {new}"


def _axis_range(steps: tuple[ComparisonStep, ...]) -> tuple[float, float]:
    """Return the range of the axis. A very wide interval runs off it, so as not to squash bars."""
    ends = np.array([step.end for step in steps])
    intervals = np.array([(step.lower, step.upper) for step in steps])
    narrowest_interval = float(np.nanmin(np.ptp(intervals, axis=1)))
    overhang = max(_MOST_OVERHANG * np.ptp(ends), narrowest_interval)
    if overhang == 0:
        overhang = abs(ends[0]) or 1.0

    lowest_mark = min(np.nanmin(intervals), ends.min())
    highest_mark = max(np.nanmax(intervals), ends.max())
    low = max(lowest_mark, ends.min() - overhang)
    high = min(highest_mark, ends.max() + overhang)
    margin = _AXIS_MARGIN * ((high - low) or overhang)
    return float(low - margin), float(high + margin)
