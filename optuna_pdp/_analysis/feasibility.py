"""Whether a setting is fine to run: feasible, within the user's bounds, and likely to finish.

Each of those demands is an `OutcomeConstraint`, with a model of the result that it is about. The
advice asks them for the chance that a run passes. `excluded_regions` finds where on a slice or a
surface they are broken, for figures to hatch.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from optuna_pdp._analysis.background import Background, impute_inactive, representative_rows
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import Averager, Grid
from optuna_pdp._analysis.related import (
    companion_model,
    fit_companion,
    outcome_model,
    trusted_outcome_model,
)
from optuna_pdp._analysis.requirements import Interval, results_by_key
from optuna_pdp._analysis.reruns import persistence_by_draw
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._utils.arrays import Floats, Ints, has_columns, sample_indices
from optuna_pdp._utils.runtime import cached

# the chance of passing that a setting needs before a user relies on it
LEAST_CHANCE_TO_RECOMMEND = 0.95
LEAST_CHANCE_TO_TRY = 0.5  # the chance of passing that makes a setting worth a trial

_UNLIKELY = (-np.inf, 0.5)  # the range that the probability of a bad outcome must stay in
_N_PERSISTENCES = 10  # over which a rerun's chance is averaged, where the true one is unknown
_LEAST_BEST_CHANCE = 1e-9  # avoids a division by zero where every trial is sure to fail
_FEWEST_LEVELS = 4  # among a constraint's feasible values; fewer tell little more than yes or no
_MOST_AT_THE_WORST = 0.1  # of the violations; a few ties at the worst value are no flag yet
_POLE_DISTANCE = 1.2  # times the least value; above 1, so that its logarithm is finite
_MOST_AVERAGED_ROWS = 200  # keeps the cost of a failing region from growing with the trials
_FRINGE = 0.05  # of a panel; doubt about less than this only blurs a region's edge
_OVERCUT = 1.05  # puts a feasible trial just outside a region, and not on its edge


@dataclass(frozen=True, eq=False)
class OutcomeConstraint:
    """A result of a run that must stay within a range, with a model that predicts it.

    The model may be of another form of the result, such as its logarithm or the probability that
    it is violated. That form has a range of its own.
    """

    kind: str  # the study's "constraint", a user's "bound", or "failure"
    result: Response
    allowed_range: Interval  # of the result
    model: TargetModel
    modelled_range: Interval  # of the form that the model predicts
    # Where runs fail everywhere now and then, chances are relative to this, the safest trial's.
    best_chance: float = 1.0
    # False where a trial that has passed has nothing to fear: from a constraint that no trial has
    # broken, or from the pruner, which is no property of the setting.
    concerns_reruns: bool = True

    def violations(self, dataset: Dataset) -> Floats:
        """Return how far each trial lies outside the range, in interquartile ranges of the result.

        It is 0 within the range, and NaN for a trial without a value.
        """
        values = self.result.values[dataset.trial_rows]
        distances = np.maximum(_beyond(values, self.allowed_range), 0.0)
        spread = np.ptp(np.nanquantile(values, [0.25, 0.75]))
        return distances / (spread or 1.0)

    def predicted_excess(self, space: Space, rows: Floats, grid: Grid) -> Floats:
        """Return how far each row is predicted beyond the range at each cell; shape (rows, cells).

        It is above zero where the constraint is broken, and NaN where a row is impossible. The
        rows are in the codes of `space`, which need not be that of the constraint's model.
        """
        background = Background("", self.model.space.rows_from(space, rows), None)
        predicted = Averager(self.model, background).ice_curves(grid)
        return _beyond(predicted, self.modelled_range)

    def chance_of_keeping(
        self, space: Space, rows: Floats, observed: Floats | None = None
    ) -> Floats:
        """Return the probability that a run of each row of `space` keeps the constraint.

        If the rows were run, `observed` has the modelled form of what they gave, or NaN. A rerun
        shows as much of that again as persists.
        """
        model_rows = self.model.space.rows_from(space, rows)
        if observed is None:
            persistences = np.zeros((1, 1))
        else:
            persistences = persistence_by_draw(self.model, _N_PERSISTENCES)
            persistences = np.where(np.isnan(observed), 0.0, persistences)

        if self.model.dataset.response.is_probability:
            chances = self._chances_by_risk(model_rows, observed is not None, persistences)
        else:
            chances = self._chances_by_value(model_rows, observed, persistences)
        return chances.mean(axis=0)

    def _chances_by_risk(self, rows: Floats, were_run: bool, persistences: Floats) -> Floats:
        """Return the chances by a model of the probability of a violation.

        The shape is (persistences, rows). Rows that were run are taken to have passed.
        """
        if were_run:
            risks = self.model.predict(rows)
        else:
            # Whoever searches untried settings finds where the model is too hopeful.
            risks = self.model.predict_interval(rows).cautious(1)
        chances = np.minimum((1 - risks) / self.best_chance, 1.0)
        return persistences + (1 - persistences) * chances

    def _chances_by_value(
        self, rows: Floats, observed: Floats | None, persistences: Floats
    ) -> Floats:
        """Return the chances by a model of the result's value; shape (persistences, rows).

        A rerun gives persistence × observed + (1 − persistence) × a new run. Solving that for the
        new run gives the range in which it must lie.
        """
        new_run = self.model.predict_interval(rows, of_a_run=True)
        persisting = 0.0 if observed is None else persistences * np.nan_to_num(observed)
        low, high = self.modelled_range
        with np.errstate(divide="ignore", invalid="ignore"):
            lowest = (low - persisting) / (1 - persistences)
            highest = (high - persisting) / (1 - persistences)
        # 0/0 is a value that persists wholly and lies on the end itself, so it passes.
        lowest = np.where(np.isnan(lowest), -np.inf, lowest)
        highest = np.where(np.isnan(highest), np.inf, highest)
        return new_run.chance_below(highest) - new_run.chance_below(lowest)


def _beyond(values: Floats, interval: Interval) -> Floats:
    """Return each value's distance from the interval's nearer end, negative inside it."""
    low, high = interval
    return np.maximum(values - high, low - values)


@cached
def outcome_constraints(model: TargetModel) -> list[OutcomeConstraint]:
    """Return what figures show of the study's demands: its broken constraints, and not to fail."""
    return [*_study_constraints(model, [], are_broken=True), *_constraints_against_failing(model)]


def outcome_constraints_with(
    model: TargetModel, bounds: tuple[tuple[str | int, Interval], ...]
) -> list[OutcomeConstraint]:
    """Return what the study requires of a run, and what the user's `bounds` on results do.

    A constraint is feasible up to 0, unless the user gives it another upper bound.
    """
    results = results_by_key(model.dataset)
    bounded_results = [(results[key], interval) for key, interval in bounds]
    return [
        *_study_constraints(model, bounded_results, are_broken=True),
        *_study_constraints(model, bounded_results, are_broken=False),
        *_constraints_from_bounds(model, bounded_results),
        *_constraints_against_failing(model),
    ]


def _study_constraints(
    model: TargetModel, bounded_results: list[tuple[Response, Interval]], are_broken: bool
) -> Iterator[OutcomeConstraint]:
    """Yield those of the study's constraints that some modelled trial violates, or else the others.

    An untried setting may break a constraint that no trial has, so advice needs both kinds.
    """
    dataset = model.dataset
    users_thresholds = {result: high for result, (_, high) in bounded_results if high < np.inf}
    for constraint in dataset.trials.constraints.values():
        threshold = users_thresholds.get(constraint, 0.0)
        excess = constraint.values[dataset.trial_rows] - threshold
        if np.any(excess > 0) != are_broken:
            continue
        if not are_broken and not _tells_distance(excess):
            continue
        if threshold == 0:
            constraint_model = _model_of_declared_constraint(model, constraint)
        else:
            constraint_model = _fit_constraint_model(model, constraint, threshold)
        modelled_range = (-np.inf, 0.0)
        if constraint_model.dataset.response.is_probability:
            modelled_range = _UNLIKELY
        elif not are_broken:
            # Where the threshold lies is an extrapolation, so keep half of the trials' margin.
            modelled_range = (-np.inf, constraint_model.dataset.values.max() / 2)
        yield OutcomeConstraint(
            kind="constraint",
            result=constraint,
            allowed_range=(-np.inf, threshold),
            model=constraint_model,
            modelled_range=modelled_range,
            concerns_reruns=are_broken,
        )


def _constraints_from_bounds(
    model: TargetModel, bounded_results: list[tuple[Response, Interval]]
) -> Iterator[OutcomeConstraint]:
    """Yield a constraint for each of the user's bounds that has a finite end."""
    for result, (low, high) in bounded_results:
        if result.kind == "constraint":
            high = np.inf  # `_study_constraints` has taken this end.
        allowed_range = (low, high)
        if np.isfinite(allowed_range).any():
            result_model = companion_model(model, result)
            yield OutcomeConstraint("bound", result, allowed_range, result_model, allowed_range)


def _constraints_against_failing(model: TargetModel) -> Iterator[OutcomeConstraint]:
    """Yield that a run must not fail, if the parameters predict which runs do."""
    dataset = model.dataset
    outcomes = ["failed"]
    # Settings like those of pruned trials are avoided too, if the model knows nothing of them.
    is_pruned = (dataset.trials.states == "pruned") & ~dataset.trials.failed
    if np.isnan(dataset.response.values[is_pruned]).all():
        outcomes.append("pruned")

    for outcome in outcomes:
        risk_model = trusted_outcome_model(model, outcome)
        if risk_model is None:
            continue
        indicator = risk_model.dataset.response
        constraint = OutcomeConstraint(
            "failure",
            indicator,
            _UNLIKELY,
            risk_model,
            _UNLIKELY,
            concerns_reruns=outcome == "failed",
        )
        rows = dataset.rows[representative_rows(model.target, model.options.seed)]
        best_chance = constraint.chance_of_keeping(dataset.space, rows).max()
        yield replace(constraint, best_chance=max(best_chance, _LEAST_BEST_CHANCE))


@cached
def _model_of_declared_constraint(model: TargetModel, constraint: Response) -> TargetModel:
    """Return the model of a constraint with Optuna's own threshold of 0, fitted once."""
    return _fit_constraint_model(model, constraint, 0.0)


def _fit_constraint_model(
    model: TargetModel, constraint: Response, threshold: float
) -> TargetModel:
    """Fit a model that tells on which side of its threshold a constraint lies.

    Only the side matters, so a logarithm tames large violations. Where the values tell little more
    than yes or no, the model is of the probability of a violation.
    """
    values = constraint.values - threshold
    if _is_yes_or_no(values):
        is_violated = np.where(np.isnan(values), np.nan, values > 0)
        return fit_companion(model, replace(constraint, values=is_violated, kind="probability"))
    tamed = np.log1p(values / log_offset_of(values))
    return fit_companion(model, replace(constraint, values=tamed))


def _tells_distance(values: Floats) -> bool:
    """Whether the values of a constraint that was always met show how near it came to breaking."""
    levels = np.unique(values[np.isfinite(values)])
    return len(levels) >= _FEWEST_LEVELS and not _is_yes_or_no(values)


def _is_yes_or_no(values: Floats) -> bool:
    """Whether a constraint has one flag for "violated", or hardly any levels where it is met."""
    # A value that was typed for "violated" is far more frequent than the computed ones.
    _, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    n_at_the_worst = counts[-1]
    usual_count = np.mean(counts[:-1]) if len(counts) > 1 else 0
    n_violated = np.count_nonzero(values > 0)
    if n_at_the_worst > max(2 * usual_count, _MOST_AT_THE_WORST * n_violated):
        return True
    met = values[values <= 0]
    return len(np.unique(met)) < min(_FEWEST_LEVELS, len(met))


def log_offset_of(values: Floats) -> float:
    """Return the c with which a constraint is modelled as log(1 + value / c).

    Many constraints are a ratio less 1, and the logarithm of a ratio is far easier to model. So
    the pole, at −c, lies a little below the least value. If no value is negative, c is the median
    violation.
    """
    least = float(np.nanmin(values))
    if least < 0:
        return -_POLE_DISTANCE * least
    return float(np.median(values[values > 0]))


# The regions of a slice or a surface that are ruled out


class Cause(NamedTuple):
    """What rules a region out."""

    kind: str  # "infeasible"; "unsure", if the 95% bands admit feasible too; or "failing"
    constraints: list[OutcomeConstraint]  # one, or several that rule it out only together


class ExcludedRegion(NamedTuple):
    """A part of a grid that is ruled out."""

    cause: Cause
    margin: Floats  # in the grid's shape; above zero within the region


def excluded_regions(
    model: TargetModel, background: Background, grid: Grid
) -> list[ExcludedRegion]:
    """Return the parts of the grid that are infeasible, or where runs probably fail."""
    constraints = outcome_constraints(model)
    regions: list[ExcludedRegion] = []
    declared = [constraint for constraint in constraints if constraint.kind == "constraint"]
    if declared:
        regions += _infeasible_regions(model, declared, background, grid)
    for constraint in constraints:
        if constraint.model is outcome_model(model, "failed"):
            regions.append(_failing_region(model, constraint, background, grid))
    return [region for region in regions if (region.margin > 0).any()]


def _failing_region(
    model: TargetModel, constraint: OutcomeConstraint, background: Background, grid: Grid
) -> ExcludedRegion:
    """Return where the probability of failing, averaged over the background, exceeds a half."""
    rows = background.rows[sample_indices(len(background.rows), _MOST_AVERAGED_ROWS, seed=0)]
    excess = constraint.predicted_excess(model.space, rows, grid)
    n_possible = np.isfinite(excess).sum(axis=0)
    mean_excess = np.nansum(excess, axis=0) / np.where(n_possible, n_possible, np.nan)
    return ExcludedRegion(Cause("failing", [constraint]), mean_excess.reshape(grid.shape))


def _infeasible_regions(
    model: TargetModel, constraints: list[OutcomeConstraint], background: Background, grid: Grid
) -> Iterator[ExcludedRegion]:
    """Yield where no tried setting of the other parameters is feasible, or where a slice is not.

    Each constraint's own regions come first, and then those that only all together rule out. An
    average over the background would not do, since its regions would cover feasible trials.
    """
    dataset = model.dataset
    if background.is_slice:
        imputed_rows = background.rows
    else:
        seed = model.options.seed
        dataset_rows = representative_rows(model.target, seed)
        imputed_rows = impute_inactive(dataset, dataset.rows[dataset_rows], seed)

    def margin_of(excess: Floats) -> Floats:
        """Return the excess of the most nearly feasible row at each cell."""
        margin = np.fmin.reduce(excess, axis=0).reshape(grid.shape)
        if background.is_slice:
            return margin
        return _spare_feasible_trials(dataset, grid, margin)

    excesses = []
    hopeful_excesses = []  # at the lower edge of the 95% band
    margins = []
    for constraint in constraints:
        excess = constraint.predicted_excess(dataset.space, imputed_rows, grid)
        doubt = _doubt_of_best_rows(constraint, dataset.space, imputed_rows, grid, excess)
        hopeful_excess = excess - doubt
        margin = margin_of(excess)
        yield from _split_by_doubt([constraint], margin, margin_of(hopeful_excess))
        excesses.append(excess)
        hopeful_excesses.append(hopeful_excess)
        margins.append(margin)

    # Where every row breaks some constraint, but no constraint is broken by every row:
    margin_of_any = margin_of(np.fmax.reduce(excesses))
    joint_margin = np.minimum(margin_of_any, -np.fmax.reduce(margins))
    hopeful_margin_of_any = margin_of(np.fmax.reduce(hopeful_excesses))
    hopeful_joint_margin = np.minimum(joint_margin, hopeful_margin_of_any)
    yield from _split_by_doubt(constraints, joint_margin, hopeful_joint_margin)


def _doubt_of_best_rows(
    constraint: OutcomeConstraint, space: Space, imputed_rows: Floats, grid: Grid, excess: Floats
) -> Floats:
    """Return by cell how far the band reaches below the mean, for the most nearly feasible row."""
    best_by_cell = np.nan_to_num(excess, nan=np.inf).argmin(axis=0)
    settings = imputed_rows[best_by_cell]
    settings[:, list(grid.columns)] = grid.points(space)
    model = constraint.model
    prediction = model.predict_interval(model.space.rows_from(space, settings))
    return prediction.mean - prediction.lower


def _split_by_doubt(
    constraints: list[OutcomeConstraint], margin: Floats, hopeful_margin: Floats
) -> list[ExcludedRegion]:
    """Split a region into the part that is infeasible even by `hopeful_margin`, and the rest."""
    sure = Cause("infeasible", constraints)
    unsure = Cause("unsure", constraints)
    are_trusted = all(constraint.model.beats_noise for constraint in constraints)
    is_inside = margin > 0
    is_sure = is_inside & (hopeful_margin > 0)
    if not (are_trusted and is_sure.any()):
        return [ExcludedRegion(unsure, margin)]
    if np.mean(is_inside & ~is_sure) < _FRINGE:
        return [ExcludedRegion(sure, margin)]
    return [
        ExcludedRegion(sure, np.minimum(hopeful_margin, margin)),
        ExcludedRegion(unsure, np.where(is_sure, 0.0, margin)),
    ]


class _GridLine(NamedTuple):
    """The line of a grid on one side of each trial, along one axis."""

    indices: Ints
    weights: Floats  # in a linear interpolation at the trial


def _spare_feasible_trials(dataset: Dataset, grid: Grid, margin: Floats) -> Floats:
    """Return a grid's margin, lowered around each feasible trial that its region would cover.

    A feasible trial proves its point feasible, whatever a model on a coarse grid says.
    """
    is_proof = dataset.feasible & dataset.is_final & has_columns(dataset.rows, grid.columns)
    rows = dataset.rows[is_proof]
    lines_by_axis = [
        _lines_around(rows[:, column], dataset.space.parameters[column].codes(positions))
        for column, positions in zip(grid.columns, grid.positions, strict=True)
    ]

    # Interpolate the margin at each trial, from the corners of the cell around it.
    corners = []
    weighted_margins = []
    for lines in itertools.product(*lines_by_axis):
        corner = tuple(line.indices for line in lines)
        corners.append(corner)
        weights = np.prod([line.weights for line in lines], axis=0)
        weighted_margins.append(weights * margin[corner])
    margin_at_trials = np.nansum(weighted_margins, axis=0)

    cuts = np.zeros(margin.shape)
    for corner in corners:
        np.maximum.at(cuts, corner, _OVERCUT * margin_at_trials)
    return margin - cuts


def _lines_around(trial_codes: Floats, grid_codes: Floats) -> tuple[_GridLine, _GridLine]:
    """Return the grid's lines before and after each trial. For a trial on a line, both are that."""
    order = np.argsort(grid_codes)
    fractional_index = np.round(np.interp(trial_codes, grid_codes[order], order), 9)
    fraction = fractional_index % 1
    before = _GridLine(np.floor(fractional_index).astype(int), 1 - fraction)
    after = _GridLine(np.ceil(fractional_index).astype(int), fraction)
    return before, after
