"""Why a trial stopped before the end, as far as its reports tell. Values here are losses."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, sample_indices
from optuna_pdp._trials.reports import Reports, UnusableReportsError, find_relation, value_at

_FEWEST_STOPPED, _FEWEST_RIVALS, _MOST_RIVALS = 5, 5, 100
_MOST_RUNGS, _AT_RUNGS = 6, 0.9  # so many steps hold this share of a scheduler's cuts
_IMPROVING = 0.25  # a share of the stopped trials; patience stops none at its best report
_WORSE = 0.65  # the share of its rivals that beat a stopped trial on average; 0.5 is chance


def cut_by_a_scheduler(
    results: Floats, reports: Sequence[Reports], positions: Floats, sign: int
) -> Bools:
    """Completed trials that ended at the same few steps, while still improving, and were worse
    there than those that went on. `results` is NaN for the other trials."""
    ends = np.where(np.isfinite(results), _last_steps(reports), np.nan)
    is_short, none = ends < np.nanmax(ends, initial=-1), np.zeros(len(ends), dtype=bool)
    short = np.flatnonzero(is_short)
    counts = np.sort(np.unique(ends[short], return_counts=True)[1])[::-1][:_MOST_RUNGS]
    if len(short) < _FEWEST_STOPPED or counts[counts > 1].sum() < _AT_RUNGS * len(short):
        return none
    if _is_set_by_a_parameter(ends, positions) or not _were_improving(short, reports, sign):
        return none
    if not _are_learning_curves(results, reports, sign):
        return none
    beaten = _Rivals(reports, ends, sign).shares_better(short, of_earlier=False)
    by_chance = 0.5 + 3 * np.sqrt(1 / 12 / len(short))
    return is_short if np.nanmean(beaten) > max(_WORSE, by_chance) else none


def stopped_by_a_limit(
    results: Floats, reports: Sequence[Reports], is_pruned: Bools, sign: int
) -> Bools:
    """Pruned trials that were in the better half at their step, if the study shows that something
    other than their values stops trials. Hyperband also stops such trials, but never one that
    leads, and mostly those that trail."""
    pruned, none = np.flatnonzero(is_pruned), np.zeros(len(reports), dtype=bool)
    if len(pruned) < 2 or not _are_learning_curves(results, reports, sign):
        return none
    rivals = _Rivals(reports, _last_steps(reports) + 0.5 * np.isfinite(results), sign)
    beaten, so_far = (rivals.shares_better(pruned, of_earlier) for of_earlier in (False, True))
    known = beaten[~np.isnan(beaten)]
    is_blind = len(known) >= _FEWEST_STOPPED and known.mean() < 0.5 + np.sqrt(1 / 12 / len(known))
    is_better = np.where(np.isnan(so_far), beaten, so_far) < 0.5
    if not (is_blind or np.sum(so_far == 0) >= 2):
        return none
    is_limited = np.isin(np.arange(len(reports)), pruned[is_better])
    return is_limited if _were_improving(pruned[is_better], reports, sign) else none


class _Rivals:
    """For each step at which a trial stopped, the trials that went on."""

    def __init__(self, reports: Sequence[Reports], ends: Floats, sign: int) -> None:
        self._reports, self._ends, self._sign = reports, ends, sign
        self._by_step: dict[int, tuple[Ints, Floats]] = {}

    def shares_better(self, rows: Ints, of_earlier: bool) -> Floats:
        """For each row, the share of its rivals that were no worse; NaN if they are too few."""
        shares = np.full(len(rows), np.nan)
        for index, row in enumerate(rows.tolist()):
            others, losses = self._at(step := max(self._reports[row]))
            losses = losses[others < row] if of_earlier else losses
            if len(losses) >= (_FEWEST_RIVALS if of_earlier else 2):
                shares[index] = np.mean(losses <= self._sign * self._reports[row][step])
        return shares

    def _at(self, step: int) -> tuple[Ints, Floats]:
        if step not in self._by_step:
            rows = np.flatnonzero(self._ends > step)
            rows = rows[sample_indices(len(rows), _MOST_RIVALS, seed=0)]
            values = [value_at(self._reports[row], step) for row in rows.tolist()]
            losses = self._sign * np.array(values)
            self._by_step[step] = rows[~np.isnan(losses)], losses[~np.isnan(losses)]
        return self._by_step[step]


def _last_steps(reports: Sequence[Reports]) -> Floats:
    return np.array([max(own, default=np.nan) for own in reports], dtype=float)


def _were_improving(rows: Ints, reports: Sequence[Reports], sign: int) -> bool:
    def ends_at_its_best(own: Mapping[int, float]) -> bool:
        last = max(own)
        return all(sign * own[last] < sign * own[step] for step in own if step != last)

    rows = rows[sample_indices(len(rows), _MOST_RIVALS, seed=0)]
    count = sum(ends_at_its_best(reports[row]) for row in rows.tolist())
    return count >= max(1, _IMPROVING * len(rows))


def _are_learning_curves(results: Floats, reports: Sequence[Reports], sign: int) -> bool:
    try:
        find_relation(results, reports, sign)
    except UnusableReportsError:
        return False
    return True


def _is_set_by_a_parameter(ends: Floats, positions: Floats) -> bool:
    """As by an epoch count: sorted by the parameter, trials of one length stand together."""
    positions, ends = positions[~np.isnan(ends)], ends[~np.isnan(ends)]
    for column in np.nan_to_num(positions, nan=np.inf).T:
        levels, pairs = np.unique(column), np.unique(np.column_stack([column, ends]), axis=0)
        n_switches = np.count_nonzero(np.diff(pairs[:, 1]))
        is_repeated = 3 * len(levels) <= len(ends)
        if len(pairs) == len(levels) and (is_repeated or n_switches < len(np.unique(ends))):
            return True
    return False
