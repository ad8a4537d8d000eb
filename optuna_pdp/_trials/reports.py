"""A trial's intermediate values, and how they lead to the objective, if they do."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Floats, rank_correlation, sample_indices

Reports = Mapping[int, float]

_MOST_CHECKED = 200  # completed trials
_AGREEING = 0.8  # a share of them
_FEWEST_CORRELATED = 5
_CORRELATED = 0.9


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


@dataclass(frozen=True)
class Relation:
    """A rising line from reports to the objective."""

    offset: float = 0.0
    slope: float = 1.0
    best_sign: int = 0  # the objective's sign if it is the best report, and not the last

    def __call__(self, reports: Floats) -> Floats:
        return self.offset + self.slope * reports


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
    if max(of_last, of_best) >= _AGREEING:
        return Relation(best_sign=sign if of_best > of_last else 0)
    if max(agreement(means), agreement(medians)) >= _AGREEING:
        raise UnusableReportsError(
            "the objective averages the reports, so they are no learning curve"
        )
    if len(finals) < _FEWEST_CORRELATED:
        raise UnusableReportsError(
            "too few trials completed to show how reports lead to the objective"
        )
    if (follows := rank_correlation(lasts, finals)) < 0:
        raise UnusableReportsError("the reports move against the objective")
    # Survivors differ little, so they can correlate weakly and still lie close to their reports.
    climb = np.median([np.ptp(curve.reported) for curve in curves.values()])
    if np.quantile(np.abs(finals - lasts), 0.9) <= 0.1 * climb:
        return Relation(float(np.median(finals - lasts)))
    if follows < _CORRELATED:
        raise UnusableReportsError(
            "the last reports follow the objective too loosely (rank correlation "
            f"{np.floor(100 * follows) / 100:.2f}, where {_CORRELATED} is needed)"
        )
    # Distances from the median, since a diverged trial would set a standard deviation.
    result, report = (np.median(np.abs(v - np.median(v))) for v in map(np.unique, (finals, lasts)))
    slope = float(result / report)
    return Relation(float(np.median(finals - slope * lasts)), slope)
