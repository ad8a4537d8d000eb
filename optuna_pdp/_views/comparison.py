"""From a baseline's value to another setting's, a change at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import astuple
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import Comparison, SettingLike, compare
from optuna_pdp._advice.ranges import Recommendation
from optuna_pdp._analysis.model import Estimate, TargetModel
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Bools
from optuna_pdp._utils.messages import Reader, caution, explain
from optuna_pdp._utils.text import counted, opening, told_apart
from optuna_pdp._views.advice import recommended
from optuna_pdp._views.captions import caption, gain_in_words, nothing_to_draw, percent
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.records import ComparisonRecord, Record, Step

_MOST_CHANGES = 8
# A caution, so that the shortest caption keeps it.
_FINDING = caution("{other} is {gain} than {baseline}; the chance that it is better is {chance}.")


def first_trial(dataset: Dataset) -> int:
    """The baseline unless the reader picks another: a default is enqueued first."""
    return int(dataset.trial_numbers[np.lexsort((dataset.trial_numbers, ~dataset.is_final))[0]])


def other_baselines(model: TargetModel) -> dict[int, str]:
    """By number, the trials besides the first that a recommendation is worth comparing with."""
    dataset, advice = model.dataset, recommended(Advisor(model))
    if not isinstance(advice, Recommendation):
        return {}
    ranked = model.target.best_first()
    rivals = ranked[~_has_setting(dataset, advice.params)[ranked]]
    if not len(rivals):
        return {}
    best, typical = dataset.trial_numbers[[rivals[0], rivals[len(rivals) // 2]]].tolist()
    roles = {typical: "a typical one", best: "the best of the others"}
    return {number: role for number, role in roles.items() if number != first_trial(dataset)}


def _has_setting(dataset: Dataset, params: Mapping[str, Any]) -> Bools:
    same = np.isclose(
        dataset.rows, dataset.space.encode([params]), rtol=0, atol=1e-9, equal_nan=True
    )
    return np.asarray(same.all(axis=1))


def comparison_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset = model.dataset
    if model.is_flat:
        return nothing_to_draw(model, "Nothing varies yet, so no setting beats another.")
    baseline = first_trial(dataset) if options.baseline is None else options.baseline
    try:
        other, label = _other(model, options)
        found = compare(model, baseline, other)
    except ValueError as error:
        if options.reader is Reader.SCRIPT:
            raise
        return nothing_to_draw(model, explain(error, options.reader))
    labels = found._labels[0], label or found._labels[1]
    steps = (
        _setting(dataset, labels[0], found.baseline, found._expected[0]),
        *_changes(found, dict(options.labels)),
        _setting(dataset, labels[1], found.other, found._expected[1]),
    )
    finding = _FINDING(
        other=opening(labels[1]),
        gain=gain_in_words(*astuple(found.gain)),
        baseline=labels[0],
        chance=percent(found.p_better),
    )
    words = caption(
        model,
        finding if found.contributions else "The two settings are the same.",
        *found._notes,
        "Intervals are 95%, of the model's means.",
        "A bar is that change's part of the gain, averaged over the orders of making the changes.",
    )
    return ComparisonRecord(dataset.target_name, words, steps, _extent(steps))


def _other(model: TargetModel, options: ViewOptions) -> tuple[SettingLike, str]:
    """With its label, if it has a better one than a comparison gives it."""
    if options.other is not None:
        return options.other, ""
    advice = recommended(Advisor(model, options.required))
    if not isinstance(advice, Recommendation):
        raise advice
    number = advice.trial_number
    trial = "" if number is None else f" ({model.dataset.trials.label(number)})"
    return advice.params, f"the recommendation{trial}"


def _setting(dataset: Dataset, label: str, params: Mapping[str, Any], expected: Estimate) -> Step:
    """What it really gave stands beside the model's value, which may be far from an outlier."""
    runs = dataset.values[_has_setting(dataset, params) & dataset.is_final]
    texts, observed = told_apart(astuple(expected), 4), ""
    if len(runs) and not dataset.response.is_probability:
        [mean, *_] = told_apart([runs.mean(), expected.lower, expected.upper], 4)
        observed = f"observed {mean}" + f" (mean of {len(runs):,})" * (len(runs) > 1)
    finding = "model {} ({} to {})".format(*texts)
    return Step("setting", opening(label), observed, finding, np.nan, *astuple(expected))


def _changes(found: Comparison, labels: Mapping[str, str]) -> Iterator[Step]:
    parts, level, sign = found.contributions, found._expected[0].value, found._sign
    by_size = sorted(parts, key=lambda name: -abs(parts[name].value))
    rest = by_size[_MOST_CHANGES - 1 :] if len(parts) > _MOST_CHANGES else []
    for name, part in parts.items():
        if name in rest:
            continue
        end, *interval = (level - sign * gain for gain in astuple(part))
        kind = "better" if part.lower > 0 else "worse" if part.upper < 0 else "unsure"
        label, *others = (_change(found, one, labels.get(one, one)) for one in found._members[name])
        finding = gain_in_words(*astuple(part))
        yield Step(kind, label, ", ".join(others), finding, level, end, *sorted(interval))
        level = end
    if rest:
        gain, label = sum(parts[name].value for name in rest), counted(len(rest), "smaller change")
        end = level - sign * gain
        names = ", ".join(labels.get(name, name) for name in rest)
        yield Step("rest", label, names, gain_in_words(gain), level, end, np.nan, np.nan)


def _change(found: Comparison, name: str, label: str) -> str:
    if name not in found.other:
        return f"no {label}"
    old, new = found._old_and_new(name)
    return f"{label}: {old} → {new}" if old else f"{label} = {new}"


def _extent(steps: tuple[Step, ...]) -> tuple[float, float]:
    """A very wide interval runs off the axis, so that it cannot squash the bars."""
    ends = np.array([step.end for step in steps])
    doubts = np.array([(step.lower, step.upper) for step in steps])
    reach = max(3 * np.ptp(ends), float(np.nanmin(np.ptp(doubts, axis=1)))) or abs(ends[0]) or 1.0
    low = max(min(np.nanmin(doubts), ends.min()), ends.min() - reach)
    high = min(max(np.nanmax(doubts), ends.max()), ends.max() + reach)
    margin = 0.04 * ((high - low) or reach)
    return float(low - margin), float(high + margin)
