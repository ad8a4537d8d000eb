"""What the trials' intermediate reports tell: where a run was heading, and why it stopped.

The first half makes observations of the reports. `find_relation` tests whether they are a learning
curve of the objective, and `with_learning_curves` then gives the stopped trials values.

The second half finds stops that a trial's state does not show: `cut_by_a_scheduler` for completed
trials, and `stopped_by_a_budget` for pruned ones. Both compare a stopped trial with its *rivals*,
which went on from the step at which it stopped. Those are taken from about the same time, since a
sampler's later trials differ from its earlier ones in every way.

Throughout, `results` has the objective's value by trial, with NaN where there is none, and `sign`
times a value is a loss.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from optuna_pdp._data.parameters import finite_numbers
from optuna_pdp._data.targets import LearningCurves, Response
from optuna_pdp._utils.arrays import (
    Bools,
    Floats,
    Ints,
    most_frequent,
    rank_correlation,
    sample_indices,
)
from optuna_pdp._utils.messages import USE_STEP, caution, info

Reports = Mapping[int, float]  # one trial's intermediate values, by step

_UNFINISHED_STATES = ("pruned", "failed")

# Relating the reports to the objective:
_MOST_CHECKED = 200  # completed trials; bounds the time
_AGREEING_FRACTION = 0.8  # of them must return a summary of their reports; a few may differ
_FEWEST_CORRELATED = 5  # completed trials; fewer can correlate by chance
_LEAST_CORRELATION = 0.9  # of the last reports' and the results' ranks, to rescale the reports
_MOST_SHIFT = 0.1  # of a curve's usual span; reports this near to the results are only shifted

# Choosing the earlier reports that become observations:
_MOST_COMMON_STOPS = 2  # keeps the observations of a trial few, however many steps it has
_COMMON_STOP_FRACTION = 0.2  # of the stopped trials must end at a step for it to be taken

# Telling why trials stopped:
_N_RIVALS = 10  # few enough to come from the stopped trial's own time
_MOST_RUNGS = 6  # a scheduler cuts at a few steps, its rungs, and patience at any
_FRACTION_AT_RUNGS = 0.9  # of the short trials must end at those steps
_TRAILING_CORRELATION = -0.5  # of the ranks of steps and losses; below it, worse runs were stopped
_IMPROVING_FRACTION = 0.25  # of the stopped trials; patience stops none at its best report
_CHANCE_OF_COSTLIEST = 0.8  # that a trial which a budget stops is seen to cost more than all rivals
_LEAST_EVIDENCE = 2.0  # nats over chance, so that a pruner's stops are not taken for a budget's
_MOST_FACTORS = 10  # that are tried in combination; bounds the time

REPORTS_USED = info(
    "The model also uses the intermediate values of {trials}. It predicts a run to the end."
)
REPORTS_RESCALED = caution(
    REPORTS_USED.template + " Those values were converted to the objective's scale.",
    "Intermediate values were converted to the objective's scale.",
)
REPORTS_UNUSABLE = info("The pruned trials are not used, since {reason}.", remedy=USE_STEP)
_NO_REPORTS = info("The pruned trials are not used, since they reported no value.")


class UnusableReportsError(Exception):
    """The reports are no learning curve of the objective. The message can follow "since"."""


@dataclass(frozen=True)
class Relation:
    """A rising line that turns reports into values of the objective."""

    offset: float = 0.0
    slope: float = 1.0
    best_sign: int = 0  # the objective's sign if it is the best report; 0 if it is the last

    def __call__(self, reports: Floats) -> Floats:
        return self.offset + self.slope * reports


class _Curve(NamedTuple):
    """One trial's finite reports, in the order of their steps."""

    steps: Floats
    values: Floats

    @classmethod
    def of(cls, reports: Reports, best_sign: int = 0) -> _Curve:
        """Sort the reports. With a `best_sign` of 1 or -1, each becomes the best so far."""
        steps = np.fromiter(reports, float, len(reports))
        order = np.argsort(steps)
        values = np.fromiter(reports.values(), float, len(reports))[order]
        is_finite = np.isfinite(values)
        values = values[is_finite]
        if best_sign:
            values = best_sign * np.minimum.accumulate(best_sign * values)
        return cls(steps[order][is_finite], values)


def with_learning_curves(
    objective: Response, reports: Sequence[Reports], states: NDArray[np.str_], failed: Bools
) -> Response:
    """Give the trials that did not run to the end their last reports as values, or note why not.

    The new response also has a few earlier reports of each trial. `states` and `failed` are those
    of the trials' `Outcomes`.
    """
    is_pruned = states == "pruned"
    is_stopped = states != "complete"
    stopped_rows = [row for row in np.flatnonzero(is_stopped).tolist() if ends_finite(reports[row])]
    if not stopped_rows:
        if (is_pruned & ~failed).any():
            return replace(objective, notes=(_NO_REPORTS(),))
        return objective
    try:
        relation = find_relation(objective.values, reports, objective.sign)
    except UnusableReportsError as reason:
        if is_pruned.any():
            return replace(objective, notes=(REPORTS_UNUSABLE(reason=str(reason)),))
        return objective

    values, curves = _read_curves(objective.values, reports, stopped_rows, is_stopped, relation)
    kind = REPORTS_USED if relation.slope == 1 else REPORTS_RESCALED
    note = kind(trials=counted_by_ending(states[stopped_rows]))
    return replace(objective, values=values, curves=curves, notes=(note,))


def how_they_ended(states: NDArray[np.str_]) -> str:
    """Return the word for these unfinished trials: "pruned", "failed" or "pruned or failed"."""
    return " or ".join(state for state in _UNFINISHED_STATES if state in states)


def counted_by_ending(states: NDArray[np.str_]) -> str:
    """Count unfinished trials, as in "30 pruned trials" or "30 pruned and 2 failed trials"."""
    counts = {state: int(np.sum(states == state)) for state in _UNFINISHED_STATES}
    parts = [f"{count:,} {state}" for state, count in counts.items() if count]
    noun = "trial" if len(states) == 1 else "trials"
    return f"{' and '.join(parts)} {noun}"


def find_relation(results: Floats, reports: Sequence[Reports], sign: int) -> Relation:
    """Learn from the completed trials how reports turn into the objective.

    Raises an `UnusableReportsError` if the reports are no learning curve of it.
    """
    completed_rows = _completed_with_reports(results, reports)
    values_by_row = {}
    for index in sample_indices(len(completed_rows), _MOST_CHECKED, seed=0):
        row = completed_rows[index]
        values = _Curve.of(reports[row]).values
        if len(values):
            values_by_row[row] = values
    if not values_by_row:
        raise UnusableReportsError(
            "no completed trial shows how intermediate values lead to the objective"
        )
    finals = results[list(values_by_row)]
    curves = list(values_by_row.values())

    def fraction_equal(summaries: Sequence[float] | Floats) -> float:
        return float(np.mean(np.isclose(summaries, finals, rtol=1e-4, atol=0)))

    lasts = np.array([values[-1] for values in curves])
    equal_to_last = fraction_equal(lasts)
    equal_to_best = fraction_equal([sign * np.min(sign * values) for values in curves])
    if max(equal_to_last, equal_to_best) >= _AGREEING_FRACTION:
        return Relation(best_sign=sign if equal_to_best > equal_to_last else 0)

    equal_to_mean = fraction_equal([values.mean() for values in curves])
    equal_to_median = fraction_equal([np.median(values) for values in curves])
    if max(equal_to_mean, equal_to_median) >= _AGREEING_FRACTION:
        raise UnusableReportsError(
            "the intermediate values are parts of an average, and no learning curve"
        )
    return _fit_relation(lasts, finals, curves)


def ends_finite(reports: Reports) -> bool:
    """Tell whether a trial has reports, and the last of them is finite."""
    return bool(reports) and math.isfinite(reports[max(reports)])


def value_at(reports: Reports, step: int) -> float:
    """Return the report at that step, or the latest before it if the trial went on. Else NaN."""
    if step in reports:
        return reports[step]
    if not reports or max(reports) < step:
        return math.nan
    earlier_steps = [known for known in reports if known < step]
    return reports[max(earlier_steps)] if earlier_steps else math.nan


def _completed_with_reports(results: Floats, reports: Sequence[Reports]) -> list[int]:
    """Return the rows of the trials that have both a result and reports."""
    return [row for row in np.flatnonzero(np.isfinite(results)).tolist() if reports[row]]


def _fit_relation(lasts: Floats, finals: Floats, curves: Sequence[Floats]) -> Relation:
    """Shift or rescale the last reports to the results, or raise if they do not follow those."""
    if len(finals) < _FEWEST_CORRELATED:
        raise UnusableReportsError(
            "too few trials completed to show how intermediate values lead to the objective"
        )
    correlation = rank_correlation(lasts, finals)
    if correlation < 0:
        raise UnusableReportsError("the intermediate values move against the objective")
    # Survivors differ little, so they can correlate weakly and still lie close to their reports.
    usual_span = np.median([np.ptp(values) for values in curves])
    if np.quantile(np.abs(finals - lasts), 0.9) <= _MOST_SHIFT * usual_span:
        return Relation(offset=float(np.median(finals - lasts)))
    if correlation < _LEAST_CORRELATION:
        raise UnusableReportsError(
            "the last intermediate values follow the objective too loosely (rank correlation "
            f"{np.floor(100 * correlation) / 100:.2f}, where {_LEAST_CORRELATION} is needed)"
        )
    slope = float(_median_deviation(finals) / _median_deviation(lasts))
    return Relation(offset=float(np.median(finals - slope * lasts)), slope=slope)


def _median_deviation(values: Floats) -> np.floating:
    """Return the median distance of the distinct values from their median.

    One diverged trial would set a standard deviation.
    """
    distinct = np.unique(values)
    return np.median(np.abs(distinct - np.median(distinct)))


def _read_curves(
    results: Floats,
    reports: Sequence[Reports],
    stopped_rows: list[int],
    is_stopped: Bools,
    relation: Relation,
) -> tuple[Floats, LearningCurves]:
    """Return the results with a value for each of `stopped_rows`, and the steps of all values."""
    completed_rows = _completed_with_reports(results, reports)
    used_rows = sorted([*stopped_rows, *completed_rows])
    stop_steps = np.array([max(reports[row]) for row in stopped_rows])
    end_steps = {max(reports[row]) for row in completed_rows}
    first_step = min(min(reports[row]) for row in used_rows)
    furthest_stop = stop_steps.max()
    if len(end_steps) > 1:
        # Where trials differ in length, a pruned one had more to come, however far it got.
        furthest_stop += 1
    final_step = max(*end_steps, furthest_stop)

    values = results.copy()
    last_steps = np.full(len(reports), np.nan)
    steps_to_observe = _steps_to_observe(stop_steps, first_step, final_step)
    early_reports = []
    for row in used_rows:
        curve = _Curve.of(reports[row], relation.best_sign)
        if is_stopped[row]:
            values[row] = curve.values[-1]
            last_steps[row] = curve.steps[-1]
        latest_by_then = np.searchsorted(curve.steps, steps_to_observe, "right") - 1
        for index in dict.fromkeys(latest_by_then.tolist()):
            if 0 <= index < len(curve.steps) - 1:
                early_reports.append((row, curve.steps[index], curve.values[index]))
    values[stopped_rows] = relation(values[stopped_rows])

    early_rows, early_steps, early_values = np.reshape(early_reports, (-1, 3)).T
    return values, LearningCurves(
        progress=np.nan_to_num(_progress(last_steps, first_step, final_step), nan=1.0),
        last_steps=last_steps,
        early_rows=early_rows.astype(int),
        early_progress=_progress(early_steps, first_step, final_step),
        early_values=relation(early_values),
    )


def _progress(steps: Floats, first_step: int, final_step: int) -> Floats:
    """Return log(1 + step), scaled to be 0 at the first step and 1 at the final one."""
    span = math.log1p(final_step) - math.log1p(first_step)
    if not span:
        return np.ones_like(steps)
    return (np.log1p(steps) - math.log1p(first_step)) / span


def _steps_to_observe(stop_steps: Floats, first_step: int, final_step: int) -> Floats:
    """Return the steps at which every trial's report becomes an observation.

    They are the steps at which many trials were stopped, so that those which went on are known
    there; and the halfway step, which ties the early ones to the end.
    """
    steps, counts = np.unique(stop_steps, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_COMMON_STOPS]
    commonest = commonest[counts[commonest] >= _COMMON_STOP_FRACTION * len(stop_steps)]
    usual_stops = steps[commonest] if len(commonest) else np.quantile(stop_steps, [0.25])
    return np.append(usual_stops, (first_step + final_step) / 2)


def cut_by_a_scheduler(
    results: Floats, reports: Sequence[Reports], params: Sequence[Mapping[str, Any]], sign: int
) -> Bools:
    """Tell which completed trials a scheduler cut short.

    They ended sooner than planned, at the same few steps, while still improving but behind their
    rivals.
    """
    last_steps = np.where(np.isfinite(results), _last_steps(reports), np.nan)
    is_short = last_steps < np.nanmax(last_steps, initial=-1)
    if is_short.any():
        ended_rows = np.flatnonzero(~np.isnan(last_steps)).tolist()
        lengths = np.array([len(reports[row]) for row in ended_rows])
        is_short[ended_rows] &= ~_ran_their_epochs(lengths, [params[row] for row in ended_rows])
    short_rows = np.flatnonzero(is_short)
    if _lie_at_rungs(last_steps[short_rows]) and _were_improving(short_rows, reports, sign):
        rivals = _find_rivals(short_rows, reports, last_steps, sign)
        by_chance = 0.5 + 3 * np.sqrt(1 / 12 / len(short_rows))  # three standard errors of a mean
        if rivals.ranks().mean() > by_chance:
            return is_short
    return np.zeros(len(last_steps), dtype=bool)


def table_runs_cut_short(
    last_steps: Floats, losses: Floats, params: Mapping[str, Sequence[Any]]
) -> Bools:
    """Tell which runs of a table a scheduler cut short, from their last steps and their losses.

    A run without a last step has NaN. Runs that end by patience have their result: they end at any
    step, whether good or bad. So have runs that end on reaching a goal, which lead the long ones.
    """
    is_short = last_steps < np.nanmax(last_steps, initial=-1)
    ended_rows = np.flatnonzero(~np.isnan(last_steps))
    if is_short.any():
        settings = [
            {name: values[row] for name, values in params.items()} for row in ended_rows.tolist()
        ]
        lengths = last_steps[ended_rows].astype(np.intp)
        is_short[ended_rows] &= ~_ran_their_epochs(lengths, settings)
    correlation = rank_correlation(last_steps[ended_rows], losses[ended_rows])
    threshold = 0 if _lie_at_rungs(last_steps[is_short]) else _TRAILING_CORRELATION
    if correlation < threshold:
        return is_short
    return np.zeros(len(last_steps), dtype=bool)


class BudgetStops(NamedTuple):
    """How a budget, as of time or memory, bears on each trial."""

    is_over_budget: Bools  # it was pruned for its cost
    is_at_risk: Bools  # it costs more than the median completed trial


def stopped_by_a_budget(
    results: Floats, reports: Sequence[Reports], positions: Floats, is_pruned: Bools, sign: int
) -> BudgetStops:
    """Find the pruned trials whose stops their parameters explain, and their reports do not.

    A pruner sees only reports: it stops a trial that trails, stalls or passes a threshold, and
    others whatever their parameters. A budget stops the trial that costs more than all its rivals.
    """
    no_trials = np.zeros(len(reports), dtype=bool)
    no_budget = BudgetStops(is_over_budget=no_trials, is_at_risk=no_trials)
    pruned_rows = np.flatnonzero(is_pruned)
    last_steps = _last_steps(reports)
    has_result = np.isfinite(results)
    # A trial that completed at a step got further than one that was pruned there.
    steps_reached = np.where(has_result, last_steps + 0.5, last_steps)
    rivals = _find_rivals(pruned_rows, reports, steps_reached, sign)

    is_ahead = rivals.ranks() < 0.5
    # A threshold for "good enough" lies beyond every loss from which a trial went on.
    went_on = last_steps[rivals.rows] > last_steps[pruned_rows, None]
    best_loss_that_went_on = np.nanmin(rivals.losses[went_on], initial=np.inf)
    is_unexplained = is_ahead & (rivals.stopped_losses >= best_loss_that_went_on)
    if not is_unexplained.any() or not _were_improving(pruned_rows[is_ahead], reports, sign):
        return no_budget
    cost = _find_cost(
        positions, pruned_rows[is_unexplained], rivals.rows[is_unexplained], last_steps
    )
    if cost is None:
        return no_budget

    is_over_budget = np.zeros(len(reports), dtype=bool)
    is_costliest = _count_costlier(cost, pruned_rows, rivals.rows) == 0
    is_over_budget[pruned_rows] = is_ahead & is_costliest
    usual_cost = np.median(cost[has_result]) if has_result.any() else -np.inf
    return BudgetStops(is_over_budget, is_at_risk=cost > usual_cost)


class _Rivals(NamedTuple):
    """The rivals of some stopped trials. Where there are too few, -1 and NaN fill in."""

    rows: Ints  # (stopped trials, rivals)
    losses: Floats  # likewise, each at the stopped trial's last step
    stopped_losses: Floats  # the stopped trials' own losses there

    def ranks(self) -> Floats:
        """Return each stopped trial's place among its rivals, from 0 (ahead) to 1. Alone, 0.5."""
        n_worse = (self.losses > self.stopped_losses[:, None]).sum(axis=1)
        n_better = (self.losses < self.stopped_losses[:, None]).sum(axis=1)
        n_rivals = np.sum(~np.isnan(self.losses), axis=1)
        return 0.5 + (n_better - n_worse) / (2 + 2 * n_rivals)


def _find_rivals(
    stopped_rows: Ints, reports: Sequence[Reports], steps_reached: Floats, sign: int
) -> _Rivals:
    """Find for each stopped trial the nearest in time that got beyond its last step."""
    rival_rows = np.full((len(stopped_rows), _N_RIVALS), -1)
    rival_values = np.full(rival_rows.shape, np.nan)
    stopped_values = np.empty(len(stopped_rows))
    rows_beyond_step: dict[int, Ints] = {}
    for index, row in enumerate(stopped_rows.tolist()):
        step = max(reports[row])
        if step not in rows_beyond_step:
            rows_beyond_step[step] = np.flatnonzero(steps_reached > step)
        survivors = rows_beyond_step[step]
        centred_start = int(survivors.searchsorted(row)) - _N_RIVALS // 2
        start = max(0, min(centred_start, len(survivors) - _N_RIVALS))
        nearest = survivors[start : start + _N_RIVALS].tolist()
        rival_rows[index, : len(nearest)] = nearest
        rival_values[index, : len(nearest)] = [value_at(reports[rival], step) for rival in nearest]
        stopped_values[index] = reports[row][step]
    return _Rivals(rival_rows, sign * rival_values, sign * stopped_values)


def _find_cost(
    positions: Floats, stopped_rows: Ints, rival_rows: Ints, last_steps: Floats
) -> Floats | None:
    """Return a cost for each trial, in which the stopped ones tend to exceed all their rivals.

    It is the sum of up to three `_cost_factors`. Returns None unless the stopped trials are the
    costliest far more often than by chance.
    """
    is_rival = rival_rows >= 0
    # Some pruners stop whoever reaches a step first, so later rivals alone prove nothing.
    n_earlier = np.sum(is_rival & (rival_rows < stopped_rows[:, None]), axis=1)
    n_rivals = np.minimum(is_rival.sum(axis=1), 2 * n_earlier)
    # The parameters also predict who is ahead, which rules out half of the rivals.
    by_chance = np.minimum(2 / (1 + n_rivals), 1)
    _, stages = np.unique(-last_steps[stopped_rows], return_inverse=True)  # the latest step first
    factors = sorted(
        _cost_factors(positions, stopped_rows),
        key=lambda factor: _count_costlier(factor, stopped_rows, rival_rows).sum(),
    )
    if not factors:
        return None

    def evidence(chosen: Sequence[Floats]) -> float:
        """Return the log likelihood ratio, less the price of having picked these factors."""
        is_costliest = _count_costlier(np.sum(chosen, axis=0), stopped_rows, rival_rows) == 0
        ratio_if_costliest = np.where(is_costliest, _CHANCE_OF_COSTLIEST / by_chance, 0.0)
        likelihood_ratios = 1 - _CHANCE_OF_COSTLIEST + ratio_if_costliest
        # A budget is reached from some step on, and a pruner may be at work before it.
        gain = np.bincount(stages, np.log(likelihood_ratios)).cumsum().max()
        return gain - math.log(math.comb(len(factors), len(chosen)))

    likeliest = factors[:_MOST_FACTORS]
    candidates = (chosen for size in (1, 2, 3) for chosen in combinations(likeliest, size))
    best = max(candidates, key=evidence)
    return np.sum(best, axis=0) if evidence(best) > _LEAST_EVIDENCE else None


def _cost_factors(positions: Floats, stopped_rows: Ints) -> Iterator[Floats]:
    """Yield what may make a run slow, by trial: a large value, a small one, or one choice.

    Sizes multiply, so their logarithms add up.
    """
    for values in positions.T:
        present = values[~np.isnan(values)]
        if not len(present) or not np.ptp(present):
            continue
        size = np.log(values) if present.min() > 0 else values / present.std()
        size = np.nan_to_num(size - np.nanmean(size))
        yield size
        yield -size
        usual_when_stopped = most_frequent(np.nan_to_num(values[stopped_rows]))
        yield (values == usual_when_stopped).astype(float)


def _count_costlier(cost: Floats, stopped_rows: Ints, rival_rows: Ints) -> Ints:
    """Count for each stopped trial the rivals that cost at least as much."""
    is_rival = rival_rows >= 0
    return np.sum(is_rival & (cost[rival_rows] >= cost[stopped_rows, None]), axis=1)


def _ran_their_epochs(lengths: Ints, params: Sequence[Mapping[str, Any]]) -> Bools:
    """Tell which trials made as many reports as one of their parameters allows.

    A parameter is a count of epochs if trials of several lengths are in one proportion to it, and
    none is longer.
    """
    ran_all = np.zeros(len(lengths), dtype=bool)
    for name in set().union(*params):
        values = [setting.get(name) for setting in params]
        if _is_preset_of_length(values, lengths):
            return np.ones(len(lengths), dtype=bool)
        epochs = finite_numbers(values)
        if not (epochs > 0).all():
            continue
        # There may be a report before the first epoch.
        for n_reports in (lengths, lengths - 1):
            n_planned = np.round(epochs * np.max(n_reports / epochs), 6)
            lengths_as_planned = np.unique(n_reports[n_reports == n_planned])
            if len(lengths_as_planned) > 1:
                ran_all |= n_reports >= np.floor(n_planned)
    return ran_all


def _is_preset_of_length(values: Sequence[Any], lengths: Ints) -> bool:
    """Tell whether a parameter sets a run's length without being a count, as a preset may.

    Each of its values must have one length, and they must recur to show that.
    """
    labels = [repr(value) for value in values]
    n_labels = len(set(labels))
    has_one_length_each = len(set(zip(labels, lengths, strict=True))) == n_labels
    return has_one_length_each and n_labels <= len(lengths) / 3


def _lie_at_rungs(steps: Floats) -> bool:
    """Tell whether nearly all of these steps are among the same few."""
    _, counts = np.unique(steps, return_counts=True)
    n_at_rungs = np.sort(counts)[-_MOST_RUNGS:].sum()
    return bool(n_at_rungs >= _FRACTION_AT_RUNGS * len(steps))


def _were_improving(trial_rows: Ints, reports: Sequence[Reports], sign: int) -> bool:
    """Tell whether enough of these trials, and at least one, ended with their best report."""

    def ends_at_its_best(values: Reports) -> bool:
        last_step = max(values)
        last_loss = sign * values[last_step]
        return all(last_loss < sign * values[step] for step in values if step != last_step)

    n_improving = sum(ends_at_its_best(reports[row]) for row in trial_rows.tolist())
    return n_improving >= max(1, _IMPROVING_FRACTION * len(trial_rows))


def _last_steps(reports: Sequence[Reports]) -> Floats:
    """Return the step of each trial's last report, or NaN if it has none."""
    return np.array([max(steps, default=np.nan) for steps in reports], dtype=float)
