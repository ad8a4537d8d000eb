"""A trial's intermediate values, and how they lead to the objective, if they do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats, rank_correlation, sample_indices

Reports = Mapping[int, float]

_MOST_CHECKED = 200  # completed trials
_FEWEST_CORRELATED = 5
_CORRELATED = 0.9
_KNOTS = 5


class UnusableReportsError(Exception):
    """The reports are no learning curve of the objective. The message ends "..., since"."""


class Curve:
    """A trial's finite reports in order. With a `sign`, each stands for the best so far."""

    def __init__(self, reports: Reports, sign: int = 0) -> None:
        steps = np.fromiter(reports, float, len(reports))
        order = np.argsort(steps)
        values = np.fromiter(reports.values(), float, len(reports))[order]
        finite = np.isfinite(values)
        self.steps, self.reported = steps[order][finite], values[finite]
        self.values = sign * np.minimum.accumulate(sign * self.reported) if sign else self.reported


@dataclass(frozen=True, eq=False)
class Relation:
    """A rising line from reports to the objective, through knots and straight on beyond them."""

    reports: Floats
    results: Floats
    best_sign: int = 0  # the objective's sign if it is the best report, and not the last
    is_rescaled: bool = False

    @classmethod
    def shifted(cls, offset: float = 0.0, best_sign: int = 0) -> Relation:
        return cls(np.zeros(1), np.array([offset]), best_sign)

    def __call__(self, reports: Floats) -> Floats:
        slope = np.ptp(self.results) / np.ptp(self.reports) if self.is_rescaled else 1.0
        beyond = reports - np.clip(reports, self.reports[0], self.reports[-1])
        return np.interp(reports, self.reports, self.results) + slope * beyond


def ends_finite(reports: Reports) -> bool:
    return bool(reports) and math.isfinite(reports[max(reports)])


def value_at(reports: Reports, step: int) -> float:
    """The report at that step, or the latest before it if the trial went on."""
    if step in reports or not reports or max(reports) < step:
        return reports.get(step, math.nan)
    return reports.get(max((known for known in reports if known < step), default=step), math.nan)


def find_relation(results: Floats, reports: Sequence[Reports], sign: int) -> Relation:
    """From the trials that have a result; `sign` times a result is a loss."""
    completed = [row for row in np.flatnonzero(np.isfinite(results)).tolist() if reports[row]]
    rows = [completed[i] for i in sample_indices(len(completed), _MOST_CHECKED, seed=0)]
    curves = {row: curve for row in rows if len((curve := Curve(reports[row])).steps)}
    if not curves:
        raise UnusableReportsError("no completed trial shows how reports lead to the objective")
    finals = results[list(curves)]
    lasts, bests, means, medians = np.array(
        [
            (v[-1], sign * np.min(sign * v), v.mean(), np.median(v))
            for v in (curve.reported for curve in curves.values())
        ]
    ).T

    def agreement(summaries: Floats) -> float:
        return float(np.mean(np.isclose(summaries, finals, rtol=1e-4, atol=0)))

    of_last, of_best = agreement(lasts), agreement(bests)
    if max(of_last, of_best) >= 0.8:
        return Relation.shifted(best_sign=sign if of_best > of_last else 0)
    if len(finals) < _FEWEST_CORRELATED:
        raise UnusableReportsError(
            "too few trials completed to show how reports lead to the objective"
        )
    follows, straight = rank_correlation(lasts, finals), _correlation(lasts, finals)
    is_average = max(abs(_correlation(v, finals)) for v in (means, medians)) > max(0.9999, straight)
    if max(agreement(means), agreement(medians)) >= 0.8 or (is_average and straight < 0.9999):
        raise UnusableReportsError(
            "the objective averages the reports, so they are no learning curve"
        )
    if follows < 0 or _looks_like_instances(list(curves.values())):
        which = "move against the objective" if follows < 0 else "are no learning curve"
        raise UnusableReportsError(f"the reports {which}")
    # Survivors differ little, so they can correlate weakly and still lie close to their reports.
    climb = np.median([np.ptp(curve.reported) for curve in curves.values()])
    if np.quantile(np.abs(finals - lasts), 0.9) <= 0.1 * climb and follows > 0.5:
        return Relation.shifted(float(np.median(finals - lasts)))
    if follows < _CORRELATED:
        raise UnusableReportsError(
            "the last reports follow the objective too loosely (rank correlation "
            f"{np.floor(100 * follows) / 100:.2f}, where {_CORRELATED} is needed)"
        )
    shares = np.linspace(0.02, 0.98, _KNOTS)
    knots, firsts = np.unique(np.quantile(lasts, shares), return_index=True)
    return Relation(knots, np.quantile(finals, shares)[firsts], is_rescaled=len(knots) > 1)


def _looks_like_instances(curves: list[Curve]) -> bool:
    """Neighbouring steps of a learning curve are more alike than any two steps."""
    long = [curve.reported for curve in curves if len(curve.reported) >= 4]
    ratios = [np.mean(np.diff(v) ** 2) / (2 * v.var(ddof=1)) for v in long if np.ptp(v)]
    return bool(ratios) and bool(np.median(ratios) > 0.7)


def _correlation(a: Floats, b: Floats) -> float:
    return float(np.corrcoef(a, b)[0, 1]) if np.ptp(a) and np.ptp(b) else 0.0
