"""The profiler's rows: the target, the objectives, the constraints that bind, and failing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import can_draw, drawn_values, predicted, summed_up
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.feasibility import limits_of, pole_of
from optuna_pdp._analysis.related import objective_model, outcome_model
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Ability
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.profiler.record import Ruler
from optuna_pdp._views.recommended import other_objectives

_AIMS = {"minimize": "lower is better", "maximize": "higher is better", None: ""}
_USUAL = 90  # percent of the trials, from the best on, which a ruler always spans
_MARGIN = 0.06


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    aim: str
    model: Analysis
    observed: Floats  # by row of `Trials`
    cause: str = ""  # what it is called where it rules a setting out
    low: float = -np.inf
    high: float = np.inf
    unit: float | None = None  # a constraint is modelled as log(1 + value / unit)
    is_goal: bool = False  # more or less of it is better

    @property
    def is_probability(self) -> bool:
        return self.model.table.response.is_probability

    @property
    def limits(self) -> tuple[float, ...]:
        return tuple(end for end in (self.low, self.high) if np.isfinite(end))

    def at(self, space: Space, positions: Floats, of_a_run: bool = False) -> Floats:
        """The mean and the ends of its interval; NaN where the model can say nothing."""
        fitted, own, rows = self.model.fitted, self.model.table.space, space.codes(positions)
        predict = new_run if of_a_run and not self.is_probability else estimate
        found = predict(fitted, own.translated(space, rows))
        triples = np.array([found.mean, found.lower, found.upper])
        if Ability.VARIANCE not in fitted.surrogate.offers:
            triples[1:] = np.nan
        has_unknown_choice = (np.isnan(own.codes(positions)) & ~np.isnan(positions)).any(axis=1)
        triples[:, has_unknown_choice | ~space.is_possible(rows)] = np.nan
        return self.unit * np.expm1(triples) if self.unit else triples

    def gain(self, space: Space, start: Floats, end: Floats) -> tuple[float, ...]:
        """What the second positions gain over the first, with an interval if the model has one.
        Empty where that has no meaning."""
        fitted, table, both = self.model.fitted, self.model.table, np.array([start, end])
        if not self.is_goal or fitted.is_flat or np.isnan(self.at(space, both)[0]).any():
            return ()
        rows = table.space.translated(space, space.codes(both))
        [gain] = -table.sign * np.diff(predicted(fitted, rows))
        if not can_draw(fitted):
            return (gain,)
        return astuple(summed_up(-table.sign * np.diff(drawn_values(fitted, rows))[:, 0], gain))

    def excess(self, means: Floats) -> Floats:
        return np.maximum(means - self.high, self.low - means)

    def ruler(self, means: Floats, expected: float) -> Ruler:
        """The trials set it, so that it holds still while the setting moves. Slices may widen it,
        but one that diverges cannot squash the others."""
        if self.is_probability:
            return Ruler(ends=(-_MARGIN, 1 + _MARGIN))
        ruler = Ruler(self.model.fitted.scale.side > 0 and not self.unit, self.unit)
        values = self.model.target.values
        tried = ruler.heights(self.unit * np.expm1(values) if self.unit else values)
        is_maximised = self.model.table.sign < 0
        low, high = np.percentile(tried, [100 - _USUAL, 100] if is_maximised else [0, _USUAL])
        reach = (high - low) or float(np.ptp(tried)) or abs(low) or 1.0
        limits = [limit for limit in self.limits if limit > 0 or not ruler.log]
        near = np.clip(ruler.heights(np.append(means, limits)), low - reach, high + reach)
        shown = np.concatenate([[low, high], near, ruler.heights(np.array([expected]))])
        low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
        margin = _MARGIN * max(high - low, reach)
        return replace(ruler, ends=(low - margin, high + margin))


def results_of(analysis: Analysis, required: Requirements) -> Iterator[Result]:
    """The target first."""
    trials = analysis.table.trials
    yield _plain(analysis)
    for index in other_objectives(analysis):
        model = objective_model(analysis, index)
        assert model is not None
        low, high = dict(required.bounds).get(index, (-np.inf, np.inf))
        cause = f"Beyond your bound: {model.table.target_name}"
        yield replace(_plain(model), cause=cause, low=low, high=high)
    for limit in (limit for limit in limits_of(analysis) if limit.kind == "constraint"):
        raw, model = limit.result, limit.model
        cause = f"Infeasible: {raw.name}"
        if model.table.response.is_probability:
            observed = model.table.response.values
            yield Result(raw.name, "chance of a violation", model, observed, cause, high=0.5)
        else:
            unit = pole_of(raw.values)
            yield Result(raw.name, "feasible up to 0", model, raw.values, cause, high=0, unit=unit)
    if failure := outcome_model(analysis, "failed"):
        result = Result("Chance of failing", "", failure, trials.failed.astype(float))
        # Failures that look random rule nothing out.
        is_trusted = failure.verdict.trusted
        yield replace(result, cause="Runs probably fail", high=0.5) if is_trusted else result


def _plain(model: Analysis) -> Result:
    table = model.table
    observed = np.full(len(table.response.values), np.nan)
    observed[table.indices[table.is_final]] = table.values[table.is_final]
    aim = _AIMS[table.direction]
    return Result(table.target_name, aim, model, observed, is_goal=bool(aim))
