"""The chance that a setting is fine to run: feasible, within the user's bounds, and finishing.

The regions of a slice or a surface that are infeasible, or where runs probably fail.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optuna_pdp._analysis.background import (
    Background,
    impute_inactive,
    representative_rows,
)
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import Averager, Grid
from optuna_pdp._analysis.related import (
    companion_model,
    fit_companion,
    outcome_model,
    trusted_outcome_model,
)
from optuna_pdp._analysis.requirements import Interval, results_by_key
from optuna_pdp._analysis.reruns import lasting_shares
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._utils.arrays import Floats, has_columns, sample_indices
from optuna_pdp._utils.runtime import cached

TO_RECOMMEND, TO_TRY = 0.95, 0.5  # the chance that a setting needs
_FEWEST_LEVELS = 4
_MOST_AT_THE_WORST = 0.1  # a share of the violations


@dataclass(frozen=True, eq=False)
class OutcomeConstraint:
    """A result that must stay within `ends`. Its `model` may be of another form of the result,
    which must then stay within `modelled_ends`."""

    kind: str  # "constraint", "bound" or "failure"
    result: Response
    ends: Interval
    model: TargetModel
    modelled_ends: Interval
    best_chance: float = 1.0  # Where runs fail everywhere now and then, the safest trial's.

    def misses(self, dataset: Dataset) -> Floats:
        """How far each trial is outside, in the result's own spread; NaN without a value."""
        values, (low, high) = self.result.values[dataset.trial_rows], self.ends
        outside = np.maximum(np.maximum(values - high, low - values), 0.0)
        return outside / (np.ptp(np.nanquantile(values, [0.25, 0.75])) or 1.0)

    def excess(self, space: Space, rows: Floats, grid: Grid) -> Floats:
        """Above zero where the model expects it to be broken; shape (rows, cells)."""
        background = Background("", self.model.space.codes_from(space, rows), None)
        values, (low, high) = Averager(self.model, background).each(grid), self.modelled_ends
        return np.maximum(values - high, low - values)

    def chance(self, space: Space, rows: Floats, seen: Floats | None = None) -> Floats:
        """That a run keeps it. Where the rows were run, `seen` has the modelled form of what they
        gave, and a rerun shows as much of that again as lasts."""
        model = self.model
        own = model.space.codes_from(space, rows)
        shares = np.zeros(1) if seen is None else lasting_shares(model, 10) * ~np.isnan(seen)
        if model.dataset.response.is_probability:
            # Whoever searches untried settings finds where the model is too hopeful.
            risks = model.predict_interval(own).cautious(1) if seen is None else model.predict(own)
            chances = np.minimum((1 - risks) / self.best_chance, 1.0)
            return np.atleast_2d(shares + (1 - shares) * chances).mean(axis=0)
        run = model.predict_interval(own, of_a_run=True)
        kept = 0.0 if seen is None else shares * np.nan_to_num(seen)
        with np.errstate(divide="ignore", invalid="ignore"):
            low, high = ((end - kept) / (1 - shares) for end in self.modelled_ends)
        low, high = np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)
        return np.atleast_2d(run.chance_below(high) - run.chance_below(low)).mean(axis=0)


@cached
def outcome_constraints(model: TargetModel) -> list[OutcomeConstraint]:
    """Return what the study itself requires of a run: to be feasible, and not to fail."""
    return outcome_constraints_with(model, ())


def outcome_constraints_with(
    model: TargetModel, bounds: tuple[tuple[str | int, Interval], ...]
) -> list[OutcomeConstraint]:
    """The constraints that some trial violates, the user's `bounds`, and where runs fail. An upper
    bound on a constraint replaces its limit of 0."""
    dataset, results, limits = model.dataset, results_by_key(model.dataset), []
    highest = {results[key]: high for key, (_, high) in bounds if high < np.inf}
    for constraint in dataset.trials.constraints.values():
        high = highest.get(constraint, 0.0)
        if np.any(constraint.values[dataset.trial_rows] > high):
            if high == 0:
                other_model = _model_of_declared_constraint(model, constraint)
            else:
                other_model = _constraint_model(model, constraint, high)
            ends = (-np.inf, 0.5 if other_model.dataset.response.is_probability else 0.0)
            limits.append(
                OutcomeConstraint("constraint", constraint, (-np.inf, high), other_model, ends)
            )
    for key, (low, high) in bounds:
        ends = (low, np.inf if results[key].kind == "constraint" else high)
        if np.isfinite(ends).any():
            limits.append(
                OutcomeConstraint(
                    "bound", results[key], ends, companion_model(model, results[key]), ends
                )
            )
    # Settings like those of pruned trials are avoided too, if the model knows nothing of them.
    is_pruned = (dataset.trials.states == "pruned") & ~dataset.trials.failed
    for which in (
        ("failed", "pruned") if np.isnan(dataset.response.values[is_pruned]).all() else ("failed",)
    ):
        if failure := trusted_outcome_model(model, which):
            limit = OutcomeConstraint(
                "failure", failure.dataset.response, (-np.inf, 0.5), failure, (-np.inf, 0.5)
            )
            rows = dataset.rows[representative_rows(model.target, model.options.seed)]
            limits.append(
                replace(limit, best_chance=max(limit.chance(dataset.space, rows).max(), 1e-9))
            )
    return limits


@cached
def _model_of_declared_constraint(model: TargetModel, constraint: Response) -> TargetModel:
    return _constraint_model(model, constraint, 0.0)


def _constraint_model(model: TargetModel, constraint: Response, limit: float) -> TargetModel:
    """Only the side of the limit matters. So large violations are tamed; and where the values tell
    little more than yes or no, the model is of the probability of a violation."""
    values = constraint.values - limit
    met, violated = values[values <= 0], values[values > 0]
    # A value that was typed for "violated" is far more frequent than the computed ones.
    *others, n_at_the_worst = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    usual_count = np.mean(others) if others else 0
    is_flag = n_at_the_worst > max(2 * usual_count, _MOST_AT_THE_WORST * len(violated))
    if is_flag or len(np.unique(met)) < min(_FEWEST_LEVELS, len(met)):
        outcomes = np.where(np.isnan(values), np.nan, values > 0)
        return fit_companion(model, replace(constraint, values=outcomes, kind="probability"))
    return fit_companion(model, replace(constraint, values=np.log1p(values / pole_of(values))))


def pole_of(values: Floats) -> float:
    """How far below zero a constraint's logarithm has its pole: a little below the least value.

    Many constraints are a ratio less 1, and the logarithm of a ratio is far easier to model."""
    least = float(np.nanmin(values))
    return -1.2 * least if least < 0 else float(np.median(values[values > 0]))


_AVERAGED_ROWS = 200
_FRINGE = 0.05  # Doubt about a smaller share of a panel only blurs a region's edge.


class Cause(NamedTuple):
    kind: str  # "infeasible"; "unsure", if the limits' 95% bands admit both; or "failing"
    limits: list[OutcomeConstraint]


def excluded_regions(
    model: TargetModel, background: Background, grid: Grid
) -> list[tuple[Cause, Floats]]:
    """What rules out each region, and a margin on the grid that is above zero in it."""
    limits = outcome_constraints(model)
    constraints = [one for one in limits if one.kind == "constraint"]
    found = list(_infeasible(model, constraints, background, grid)) if constraints else []
    for failure in [one for one in limits if one.model is outcome_model(model, "failed")]:
        rows = background.rows[sample_indices(len(background.rows), _AVERAGED_ROWS, seed=0)]
        excess = failure.excess(model.space, rows, grid)
        counts = np.isfinite(excess).sum(axis=0)
        mean = np.nansum(excess, axis=0) / np.where(counts, counts, np.nan)
        found.append((Cause("failing", [failure]), mean.reshape(grid.shape)))
    return [(cause, margin) for cause, margin in found if (margin > 0).any()]


def _infeasible(
    model: TargetModel, limits: list[OutcomeConstraint], background: Background, grid: Grid
) -> Iterator[tuple[Cause, Floats]]:
    """Where no tried setting of the other parameters is feasible; for a slice, where it is not."""
    dataset, seed, rows = model.dataset, model.options.seed, background.rows
    if not background.is_slice:
        rows = impute_inactive(dataset, dataset.rows[representative_rows(model.target, seed)], seed)

    def margin_of(excess: Floats) -> Floats:
        margin = np.fmin.reduce(excess, axis=0).reshape(grid.shape)
        return margin if background.is_slice else _sparing_feasible_trials(dataset, grid, margin)

    def doubt_of(limit: OutcomeConstraint, excess: Floats) -> Floats:
        """By cell, how far the band reaches below the mean of the most nearly feasible row."""
        model = limit.model
        settings = rows[np.nan_to_num(excess, nan=np.inf).argmin(axis=0)]
        settings[:, list(grid.columns)] = grid.points(dataset.space)
        found = model.predict_interval(model.space.codes_from(dataset.space, settings))
        return found.mean - found.lower

    excesses = [limit.excess(dataset.space, rows, grid) for limit in limits]
    lowest = [e - doubt_of(limit, e) for limit, e in zip(limits, excesses, strict=True)]
    margins = list(map(margin_of, excesses))
    for limit, margin, least in zip(limits, margins, lowest, strict=True):
        yield from _by_doubt([limit], margin, margin_of(least))
    together = np.minimum(margin_of(np.fmax.reduce(excesses)), -np.fmax.reduce(margins))
    yield from _by_doubt(limits, together, np.minimum(together, margin_of(np.fmax.reduce(lowest))))


def _by_doubt(
    limits: list[OutcomeConstraint], margin: Floats, least: Floats
) -> list[tuple[Cause, Floats]]:
    """A region's sure and unsure parts. `least` is its margin at the hopeful edge of the band."""
    sure, unsure = Cause("infeasible", limits), Cause("unsure", limits)
    is_sure = (least > 0) & (margin > 0) & all(limit.model.is_trusted for limit in limits)
    if not is_sure.any():
        return [(unsure, margin)]
    if np.mean((margin > 0) & ~is_sure) < _FRINGE:
        return [(sure, margin)]
    return [(sure, np.minimum(least, margin)), (unsure, np.where(is_sure, 0.0, margin))]


def _sparing_feasible_trials(dataset: Dataset, grid: Grid, margin: Floats) -> Floats:
    """A feasible trial proves its point feasible, whatever a model on a coarse grid says."""
    rows = dataset.rows[
        dataset.feasible & dataset.is_final & has_columns(dataset.rows, grid.columns)
    ]
    sides = []
    for column, positions in zip(grid.columns, grid.positions, strict=True):
        codes = dataset.space.parameters[column].codes(positions)
        order = np.argsort(codes)
        place = np.round(np.interp(rows[:, column], codes[order], order), 9)
        below, share = np.floor(place).astype(int), place % 1
        sides.append([(below, 1 - share), (np.ceil(place).astype(int), share)])
    corners = [((i, j), u * v) for (i, u), (j, v) in itertools.product(*sides)]
    excess = np.nansum([weight * margin[corner] for corner, weight in corners], axis=0)
    cuts = np.zeros(margin.shape)
    for corner, _ in corners:
        np.maximum.at(cuts, corner, 1.05 * excess)
    return margin - cuts
