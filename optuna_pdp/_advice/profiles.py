"""What it costs to move one parameter. Every range is read from such a *profile*.

In a *held* profile the other parameters stay where they are. In a *retuned* one they are tuned
anew for each value, by a `Retuner`, which also gives the curves for `average_over="retuned"`.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import (
    clearly_better_untried,
    incumbent_or_none,
    tolerance_of,
    untried_optima,
)
from optuna_pdp._advice.legal import is_legal, legal, reach
from optuna_pdp._advice.tuning import tuned_for_each_value
from optuna_pdp._analysis.background import (
    AverageOver,
    Background,
    background_of,
    check_average_over,
    check_has_best,
    impute_inactive,
    possible_rows,
    representative_rows,
    uniform_codes,
    uniform_points,
)
from optuna_pdp._analysis.detail import costs_of_least_move, detailed_costs, has_detail
from optuna_pdp._analysis.feasibility import LEAST_CHANCE_TO_RECOMMEND, excluded_regions
from optuna_pdp._analysis.importance import shares_in_space
from optuna_pdp._analysis.model import N_DRAWS, QUANTILE_OF_SCORE, TargetModel
from optuna_pdp._analysis.partial_dependence import (
    Averager,
    DependenceOnGrid,
    Grid,
    Picks,
    partial_dependence,
)
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, is_declared
from optuna_pdp._surrogates.base import Z_95
from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, has_columns, point_ids
from optuna_pdp._utils.runtime import cached

FRACTION_TO_BE_SURE = 0.8  # the fraction of the draws that makes a value fine, or worse
_Z_SURE = 0.84  # the same quantile of a normal distribution, in standard deviations
_GRID_SIZE = 33  # even steps of a profile that is sampled from the posterior
_CURVE_SIZE = 201  # even steps of a profile that is read from a curve, which needs no draws
# Further steps on both sides of a value, as fractions of the range, to resolve a narrow leeway:
_SMALL_STEPS = np.array([0.002, 0.005, 0.01, 0.02, 0.045])
_ROUNDING = 1e-9  # codes or chances that differ by less are equal

# Retuning:
_SHORTLIST = 4  # rows at each cell: as many by their promise, and again of those tried near it
_N_RIVALS = 12  # further rows, the same at each cell: as many good trials, and again from anywhere
_N_SOBOL_POINTS = 16  # the rivals from anywhere, rounded up to a power of two, as Sobol needs
_NEAR_ENOUGH = 0.25  # of a range; how much farther than the nearest trial a near one may lie
_RANK_GROUPS = ((0, 4), (4, 12), (12, 36), (36, 108))  # the slow test of safety takes them in turn
_N_TUNED_VALUES = 9  # of a number, for which the others are tuned; every choice is
_N_BLENDS = 7  # rows between two tuned ones, so that a curve along a constraint shows no stairs
_FARTHEST_SUPPORTED = 0.15  # of a range; farther from every finished trial, a pick is a guess
_CELLS_AT_ONCE = 256  # bounds the memory of the draws on a surface


@dataclass(frozen=True, eq=False)
class Profile:
    """The cost of each value of one parameter, against a reference value.

    Costs are in the target's units, and infinite where a value is impossible or unsafe.
    """

    column: int
    positions: Floats  # ascending
    reference: int  # the index of the position against which costs are counted
    low_costs: Floats  # the cost that most draws exceed
    high_costs: Floats  # the cost that most draws stay within
    losses: Floats  # (draws, positions)
    jump: float = 0.0  # the high cost of the least move, which gives up the reference's detail

    def is_fine(self, tolerance: float) -> Bools:
        """Return which values very probably cost at most the tolerance."""
        return self.high_costs <= tolerance

    def is_worse(self, tolerance: float) -> Bools:
        """Return which values very probably cost more than the tolerance."""
        return self.low_costs > tolerance


@cached
def leeway_profiles(advisor: Advisor) -> dict[int, Profile]:
    """Return the held profiles of the incumbent by column, or none if there is no incumbent."""
    incumbent = incumbent_or_none(advisor)
    if incumbent is None:
        return {}
    return {profile.column: profile for profile in held_profiles(advisor, incumbent.row)}


def held_profiles(advisor: Advisor, row: Floats) -> Iterator[Profile]:
    """Yield the profile of each parameter that the row has, while the others stay."""
    dataset = advisor.dataset
    space = advisor.space
    present_columns = np.flatnonzero(~np.isnan(row)).tolist()
    columns = [column for column in present_columns if column not in space.unmodelled]
    grids = [_grid_around(dataset, column, row[column]) for column in columns]

    # The rows of all profiles are stacked, so that the slow tests run only once.
    starts = np.cumsum([0, *(len(positions) for positions in grids)])
    parts = [slice(starts[index], starts[index + 1]) for index in range(len(grids))]
    rows = np.repeat(row[None], starts[-1], axis=0)
    for column, positions, part in zip(columns, grids, parts, strict=True):
        rows[part, column] = space.parameters[column].codes(positions)
    is_open = is_legal(dataset, rows, row)
    chances = advisor.chance_of_passing(rows[is_open])
    is_open[is_open] = chances >= _least_chance(advisor, row)
    jump = 0.0
    if has_detail(advisor.model):
        least_costs = costs_of_least_move(advisor.model, row)
        jump = max(0.0, float(np.quantile(least_costs, FRACTION_TO_BE_SURE)))

    for column, positions, part in zip(columns, grids, parts, strict=True):
        reference = int(np.abs(rows[part, column] - row[column]).argmin())
        is_open[part.start + reference] = True
        losses = advisor.model.sample_losses(rows[part], row[None])
        costs = np.quantile(
            losses - losses[:, [reference]], [1 - FRACTION_TO_BE_SURE, FRACTION_TO_BE_SURE], axis=0
        )
        if has_detail(advisor.model):
            costs = _with_cost_of_detail(advisor.model, costs, rows[part], row)
            costs[:, reference] = 0.0
        low_costs, high_costs = np.where(is_open[part], costs, np.inf)
        yield Profile(column, positions, reference, low_costs, high_costs, losses, jump)


def _with_cost_of_detail(model: TargetModel, costs: Floats, rows: Floats, start: Floats) -> Floats:
    """Return the low and the high costs of moves from `start`, widened to allow for its detail.

    A move may lose that detail. It may also keep it, as when its parameter has no effect at all.
    """
    low_costs, high_costs = np.quantile(
        detailed_costs(model, rows, start), [1 - FRACTION_TO_BE_SURE, FRACTION_TO_BE_SURE], axis=0
    )
    return np.array([np.minimum(costs[0], low_costs), np.maximum(costs[1], high_costs)])


@cached
def retuned_profile(advisor: Advisor, column: int) -> Profile | None:
    """Return a parameter's profile with the others tuned for each value, or None if none is safe.

    A value is fine if one setting with it is, and worse if all are. Costs count from the
    incumbent. They count from the best tuned setting if the incumbent lacks the parameter, or if
    an untried setting is clearly better. The retuned curve must agree: a fine value lies within the
    tolerance of its best point, and a worse one does not.
    """
    retuner = _retuner_of(advisor)
    held = leeway_profiles(advisor).get(column)
    positions = held.positions if held else _grid_around(advisor.dataset, column, None)

    # Shape (draws, settings, positions). The incumbent itself is the last of the settings.
    shortlist = retuner.shortlist(Grid((column,), (positions,)))
    losses = retuner.sample_losses(shortlist)
    curve = retuner.pick(shortlist, losses).mean_and_edges[0]
    if held:
        held_losses = np.where(np.isinf(held.high_costs), np.inf, held.losses)
        losses = np.hstack([losses, held_losses[:, None]])
    is_cut_off = ~is_declared(advisor.space.parameters[column], positions)
    losses[:, :, is_cut_off] = np.inf
    curve[is_cut_off] = np.nan
    scores = _scores(losses)
    if np.isinf(scores).all():
        return None

    if held and clearly_better_untried(advisor) is None:
        reference = held.reference
        reference_losses = losses[:, -1, reference]
    else:
        best_setting, reference = divmod(int(scores.argmin()), len(positions))
        reference_losses = losses[:, best_setting, reference]
    costs = losses - reference_losses[:, None, None]
    costs_by_setting = np.quantile(
        costs, [1 - FRACTION_TO_BE_SURE, FRACTION_TO_BE_SURE], axis=0, method="lower"
    )
    low_costs, high_costs = costs_by_setting.min(axis=1)
    if not np.isnan(curve).all():
        curve_losses = advisor.dataset.sign * curve
        drawn_costs = curve_losses - np.nanmin(curve_losses)
        low_costs = np.fmin(low_costs, drawn_costs)
        high_costs = np.fmax(high_costs, drawn_costs)
    best_losses = losses[:, scores.argmin(axis=0), np.arange(len(positions))]
    return Profile(column, positions, reference, low_costs, high_costs, best_losses)


def curve_profile(averager: Averager, column: int) -> Profile:
    """Return the profile along a partial dependence curve, whose band stands in for draws."""
    model = averager.model
    grid = Grid.of(model, (column,), _CURVE_SIZE)
    curve = partial_dependence(averager, grid, band="auto").result
    losses = np.nan_to_num(model.dataset.sign * curve.mean, nan=np.inf, posinf=np.inf)

    is_open = np.isfinite(losses)
    is_still_declared = is_declared(model.space.parameters[column], grid.positions[0])
    if is_still_declared[is_open].any():
        is_open &= is_still_declared
    for _, margin in excluded_regions(model, averager.background, grid):
        is_excluded = margin > 0
        if not is_excluded[is_open].all():  # A region that would leave no value is ignored.
            is_open &= ~is_excluded

    reference = int(np.where(is_open, losses, np.inf).argmin())
    costs = np.where(is_open, losses - losses[reference], np.inf)
    low_costs = costs
    if curve.lower is not None and curve.upper is not None:
        band_widths = np.nan_to_num(curve.upper - curve.lower)
        low_costs = costs - _Z_SURE / Z_95 * band_widths / 2
    return Profile(column, grid.positions[0], reference, low_costs, costs, losses[None])


def _least_chance(advisor: Advisor, row: Floats) -> float:
    """Return the chance of passing that rivals of a row need: to be safe, or as safe as it is."""
    [chance] = advisor.chance_of_passing(row[None])
    return min(LEAST_CHANCE_TO_RECOMMEND, float(chance) - _ROUNDING)


def _scores(losses: Floats) -> Floats:
    """Return the scores of losses whose first axis is the draws, and which may be infinite."""
    return np.quantile(losses, QUANTILE_OF_SCORE, axis=0, method="lower")


def _grid_around(dataset: Dataset, column: int, code: float | None) -> Floats:
    """Return a profile's positions. They hold the value with this code, and crowd around it."""
    parameter = dataset.space.parameters[column]
    if isinstance(parameter, Numeric):
        positions = _numeric_grid(parameter, reach(dataset, column), code)
    else:
        positions = parameter.grid(_GRID_SIZE)
    if code is None:
        return positions
    # A code has lost the value's last digits, so a legal position that has this code is the value.
    if np.any(np.abs(parameter.codes(positions) - code) < _ROUNDING):
        return positions
    return np.union1d(positions, parameter.position_of_code(np.array([code])))


def _numeric_grid(parameter: Numeric, ends: Floats, code: float | None) -> Floats:
    """Return legal positions in even steps between two `ends`, and in small ones around a code."""
    low_code, high_code = parameter.codes(ends)
    codes = np.linspace(low_code, high_code, _GRID_SIZE)
    if code is not None:
        codes = np.r_[codes, code - _SMALL_STEPS, code, code + _SMALL_STEPS]
    positions = np.clip(parameter.nearest_legal(parameter.position_of_code(codes)), *ends)

    # The exact ends replace those that have been through a code.
    is_an_end = np.isclose(positions[:, None], ends, rtol=1e-12, atol=0).any(axis=1)
    positions = np.r_[ends, positions[~is_an_end]]
    if parameter.discrete:
        positions = np.r_[positions, parameter.grid(_GRID_SIZE)]
    return np.unique(positions)


# Retuning


def averager_of(model: TargetModel, average_over: AverageOver) -> Averager:
    """Check the user's `average_over`, and return what makes its curves."""
    check_average_over(average_over)
    if average_over == "retuned":
        check_has_best(model.target, "There is nothing to retune for")
        return _retuner_of(Advisor(model))
    if isinstance(average_over, str):
        return _named_averager(Advisor(model), average_over)
    return Averager(model, background_of(model.target, average_over, model.options.seed))


@cached
def _named_averager(advisor: Advisor, name: str) -> Averager:
    """Return the averager over "trials", "space" or "best".

    It holds the target's name, so it is cached with the advice, which a renamed model leaves
    behind.
    """
    model = advisor.model
    return Averager(model, background_of(model.target, name, model.options.seed))


@cached
def _retuner_of(advisor: Advisor) -> Retuner:
    """Return the one retuner that all panels share, so that each reaches the same optimum."""
    optima = untried_optima(advisor)
    optima = np.vstack([optima, _small_moves_of(advisor, optima[:1])])
    incumbent = incumbent_or_none(advisor)
    least_chance = _least_chance(advisor, incumbent.row) if incumbent else LEAST_CHANCE_TO_RECOMMEND
    return Retuner(advisor, optima, least_chance)


def _small_moves_of(advisor: Advisor, rows: Floats) -> Floats:
    """Return the rows with one number moved by a small step, or none without constraints.

    On the edge of a constraint, one parameter can move only if another makes up for it.
    """
    if not (len(rows) and advisor.outcome_constraints()):
        return rows[:0]
    dataset = advisor.dataset
    n_parameters = rows.shape[1]
    is_number = dataset.space.n_choices[:n_parameters] == 0
    steps = np.r_[-_SMALL_STEPS, _SMALL_STEPS]
    unit_moves = np.eye(n_parameters)[is_number]
    moved = (rows[:, None] + np.kron(steps[:, None], unit_moves)).reshape(-1, n_parameters)
    moved[:, is_number] = moved[:, is_number].clip(0, 1)
    return legal(dataset, moved)


def _with_blends(dataset: Dataset, imputed_rows: Floats) -> Floats:
    """Return the rows, and legal ones on the line between neighbours that have equal choices."""
    is_choice = dataset.space.n_choices[: imputed_rows.shape[1]] > 0
    before = imputed_rows[:-1]
    after = imputed_rows[1:]
    are_alike = np.isclose(before, after, equal_nan=True)[:, is_choice].all(axis=1)
    lines = np.linspace(before[are_alike], after[are_alike], _N_BLENDS + 2)
    blends = legal(dataset, lines[1:-1].reshape(-1, len(is_choice)))
    return np.vstack([dataset.space.mask_inactive(imputed_rows), blends])


def where_picks_are_supported(model: TargetModel, curve: DependenceOnGrid) -> Bools:
    """Return where a retuned curve shows a setting near a finished trial, and no mere hope.

    Each parameter counts in the distance by its importance. Other curves are supported throughout.
    """
    if curve.picks is None:
        return np.ones(curve.grid.shape, dtype=bool)
    dataset = model.dataset
    picked = model.space.mask_inactive(curve.picks.imputed_rows)
    finished = dataset.rows[dataset.is_final]

    squared_distances = np.zeros((len(picked), len(finished)))
    for column, share in enumerate(shares_in_space(model).values):
        # Two choices lie a whole range apart. An absent parameter is left to its parent.
        gaps = np.minimum(np.abs(picked[:, [column]] - finished[:, column]), 1)
        squared_distances += share * np.nan_to_num(gaps) ** 2
    is_near = (squared_distances <= _FARTHEST_SUPPORTED**2).any(axis=1)
    return (is_near & ~curve.picks.is_cut).reshape(curve.grid.shape)


class Shortlist(NamedTuple):
    """Some settings for each cell of a grid, each of which has that cell's values."""

    imputed_rows: Floats  # (settings, cells, parameters)
    is_open: Bools  # (settings, cells); whether it could be recommended

    def joined(self, other: Shortlist) -> Shortlist:
        """Return these settings, followed by the other's."""
        imputed_rows = np.vstack([self.imputed_rows, other.imputed_rows])
        return Shortlist(imputed_rows, np.vstack([self.is_open, other.is_open]))

    def at_cells(self, cells: Ints) -> Shortlist:
        """Return the part for some of the cells."""
        return Shortlist(self.imputed_rows[:, cells], self.is_open[:, cells])


class _Pool(Averager):
    """Settings to pick from. `was_absent` tells which of their values are only imputed."""

    def __init__(self, model: TargetModel, imputed_rows: Floats, was_absent: Bools) -> None:
        super().__init__(model, Background("", imputed_rows, None))
        self.rows = imputed_rows
        self.was_absent = was_absent


class Retuner(Averager):
    """Picks the best setting at each cell of a grid, where an `Averager` takes the mean of all.

    It picks from a *pool* of the search's optima and the feasible trials, and from settings that
    are tuned for the grid's own values. The model's mean narrows that down to a shortlist for each
    cell, and the draws decide among those.
    """

    def __init__(self, advisor: Advisor, optima: Floats, least_chance: float) -> None:
        """Pool the rows `optima` with the trials. A run of a pick must pass with `least_chance`."""
        model = advisor.model
        dataset = advisor.dataset
        seed = model.options.seed
        dataset_rows = _distinct_feasible_trials(model)
        tried = dataset.rows[dataset_rows]
        imputed_tried = impute_inactive(dataset, tried, seed)
        description = "with the other parameters retuned"
        super().__init__(model, Background(description, imputed_tried, dataset_rows))

        self._advisor = advisor
        self._least_chance = least_chance
        self._n_optima = len(optima)
        pooled = np.vstack([impute_inactive(dataset, optima, seed), imputed_tried])
        self._pool = _Pool(model, pooled, was_absent=np.isnan(np.vstack([optima, tried])))
        space = model.space
        self._choice_columns = {column for column in space.varying if space.n_choices[column]}
        self._tuned_by_column: dict[int, Floats] = {}

    def pick_best_rows(self, grid: Grid, with_band: bool = True) -> Picks:
        """Return the setting that is picked at each cell, with the curve's mean and band."""
        shortlist = self.shortlist(grid)
        n_cells = shortlist.is_open.shape[1]
        with_rivals = shortlist
        if with_band and self.model.surrogate.has_covariance:
            with_rivals = shortlist.joined(self._rivals(grid))

        parts = []
        for block in blocks(n_cells, 1, _CELLS_AT_ONCE):
            cells = np.arange(n_cells)[block]
            losses = self.sample_losses(with_rivals.at_cells(cells))
            parts.append(self.pick(shortlist.at_cells(cells), losses))
        rows, means_and_edges, are_cut = zip(*parts, strict=True)
        return Picks(np.vstack(rows), np.hstack(means_and_edges), np.hstack(are_cut))

    def pick(self, shortlist: Shortlist, losses: Floats) -> Picks:
        """Return the listed setting with the best score at each cell, from their drawn `losses`.

        Those may go on with further settings, which are never picked. The mean and the bad edge
        are those of the pick. The good edge allows for another setting being better still.
        """
        sign = self.model.dataset.sign
        n_listed, n_cells = shortlist.is_open.shape
        best = _scores(losses[:, :n_listed]).argmin(axis=0)
        rows = shortlist.imputed_rows[best, np.arange(n_cells)]
        cells = np.flatnonzero(shortlist.is_open.any(axis=0))
        picked_losses = losses[:, best[cells], cells]

        hoped = sign * self.model.predict(rows[cells])
        mean = np.maximum(hoped, self._least_credible_losses(picked_losses))
        good_edge = np.minimum(np.quantile(losses.min(axis=1)[:, cells], 0.025, axis=0), hoped)
        bad_edge = np.maximum(np.quantile(picked_losses, 0.975, axis=0), mean)

        mean_and_edges = np.full((3, n_cells), np.nan)
        mean_and_edges[0, cells] = sign * mean
        mean_and_edges[1:, cells] = np.sort([sign * good_edge, sign * bad_edge], axis=0)
        is_cut = np.zeros(n_cells, dtype=bool)
        is_cut[cells] = mean - hoped > tolerance_of(self._advisor)
        return Picks(rows, mean_and_edges, is_cut)

    def _least_credible_losses(self, losses: Floats) -> Floats:
        """Return how good each setting may be shown, from its losses of shape (draws, settings).

        Among many guesses some look good by chance. So a setting beats the incumbent by more than
        the tolerance only as far as it very probably does.
        """
        model = self.model
        incumbent = incumbent_or_none(self._advisor)
        if incumbent is None:
            return np.full(losses.shape[1], -np.inf)
        gains = model.sample_losses(incumbent.row[None]) - losses
        sure_gains = np.quantile(gains, 1 - FRACTION_TO_BE_SURE, axis=0)
        incumbents_loss = model.dataset.sign * model.predict(incumbent.row[None])
        return incumbents_loss - np.maximum(sure_gains, tolerance_of(self._advisor))

    def sample_losses(self, shortlist: Shortlist) -> Floats:
        """Return each draw's loss, shape (draws, settings, cells); infinite where not open."""
        is_open = shortlist.is_open
        losses = np.full((N_DRAWS, *is_open.shape), np.inf)
        losses[:, is_open] = self.model.sample_losses(shortlist.imputed_rows[is_open])
        return losses

    def shortlist(self, grid: Grid) -> Shortlist:
        """Return the best few safe settings for each cell: of the pool, and of the tuned ones.

        Those tuned for choices serve every grid, since one may be the best setting of all.
        """
        return self._shortlist_with_tuned(grid, {*self._choice_columns, *grid.columns})

    def _shortlist_with_tuned(self, grid: Grid, columns: set[int]) -> Shortlist:
        """Return the pool's shortlist, and one of the rows that are tuned for these columns."""
        shortlist = self._shortlist_of_pool(grid)
        ranks = self.model.space.name_free_ranks
        parts = [self._tuned_for(column) for column in sorted(columns, key=ranks.__getitem__)]
        tuned = np.vstack([self._pool.rows[:0], *parts])
        if not len(tuned):
            return shortlist
        imputed_rows = impute_inactive(self.model.dataset, tuned, self.model.options.seed)
        pool = _Pool(self.model, imputed_rows, was_absent=np.isnan(tuned))
        losses = self._predicted_losses(pool, grid)
        return shortlist.joined(self._best_safe(pool, losses, grid))

    def _tuned_for(self, column: int) -> Floats:
        """Return rows that are tuned for values of the column, and clearly beat the pool there."""
        if column not in self._tuned_by_column:
            self._tuned_by_column[column] = self._tune_for(column)
        return self._tuned_by_column[column]

    def _tune_for(self, column: int) -> Floats:
        """Tune from the shortlist at some values. Choices come first, and numbers build on them."""
        model = self.model
        no_rows = self._pool.rows[:0]
        # Without optima, we cannot tell which untried settings could be run.
        if not (self._n_optima and model.surrogate.has_variance):
            return no_rows
        grid = Grid.of(model, (column,), _N_TUNED_VALUES)
        tuned_before = set() if column in self._choice_columns else self._choice_columns
        starts = self._shortlist_with_tuned(grid, tuned_before)
        if not starts.is_open.any():
            return no_rows
        start_rows = starts.imputed_rows[starts.is_open]
        tuned = tuned_for_each_value(self._advisor, column, start_rows, self._least_chance)
        if not len(tuned):
            return no_rows
        if column not in self._choice_columns:
            return _with_blends(model.dataset, tuned)
        tuned = model.space.mask_inactive(tuned)
        best_first = np.argsort(model.dataset.sign * model.predict(tuned))
        return np.vstack([tuned, _small_moves_of(self._advisor, tuned[best_first[:1]])])

    def _shortlist_of_pool(self, grid: Grid) -> Shortlist:
        """Return the best few safe settings for each cell: of the pool, and of trials near it."""
        space = self.model.space
        columns = list(grid.columns)
        points = grid.points(space)
        losses = self._predicted_losses(self._pool, grid)
        losses_if_near = np.where(self._is_tried_near(columns, points), losses, np.inf)

        shortlist = self._best_safe(self._pool, losses, grid)
        shortlist = shortlist.joined(self._best_safe(self._pool, losses_if_near, grid))
        if any(set(bound.parents) & set(columns) for bound in space.bounds):
            shortlist = shortlist.joined(self._following_their_bounds(columns, points))
        return shortlist

    def _predicted_losses(self, pool: _Pool, grid: Grid) -> Floats:
        """Return the pool's losses, shape (rows, cells); infinite where a row is ruled out."""
        space = self.model.space
        values = pool.ice_curves(grid)
        losses = np.nan_to_num(self.model.dataset.sign * values, nan=np.inf, posinf=np.inf)
        for constraint in self._advisor.outcome_constraints():
            losses[constraint.predicted_excess(space, pool.rows, grid) > 0] = np.inf

        # Imputed values are random, and among so many guesses one would flatter their branch.
        uses_imputed = self._uses_imputed_values(pool, list(grid.columns), grid.points(space))
        cell_can_do_without = (np.isfinite(losses) & ~uses_imputed).any(axis=0)
        losses[uses_imputed & cell_can_do_without] = np.inf
        return losses

    def _uses_imputed_values(self, pool: _Pool, columns: list[int], points: Floats) -> Bools:
        """Return where a row enters a branch whose parameters it lacked; shape (rows, cells)."""
        space = self.model.space
        uses_imputed = np.zeros((len(pool.rows), len(points)), dtype=bool)
        parents = {clause.column for rule in space.rules.values() for clause in rule.clauses}
        if parents.isdisjoint(columns):
            return uses_imputed

        imputed_rows = pool.rows.copy()
        for cell, point in enumerate(points):
            imputed_rows[:, columns] = point
            is_active = ~np.isnan(space.mask_inactive(imputed_rows))
            uses_imputed[:, cell] = (pool.was_absent & is_active).any(axis=1)
        return uses_imputed

    def _is_tried_near(self, columns: list[int], points: Floats) -> Bools:
        """Return which of the pool's trials are near each cell; shape (rows, cells).

        They are the nearest tenth, as far as those are not much farther than the very nearest.
        """
        space = self.model.space
        codes = np.nan_to_num(space.mask_inactive(self._pool.rows)[:, None, columns], nan=np.inf)
        is_choice = space.n_choices[columns] > 0
        distances = np.where(is_choice, codes != points, np.abs(codes - points)).sum(axis=2)
        distances[: self._n_optima] = np.inf

        n_tried = len(self.background.rows)
        is_in_nearest_tenth = distances <= np.sort(distances, axis=0)[n_tried // 10]
        return is_in_nearest_tenth & (distances <= distances.min(axis=0) + _NEAR_ENOUGH)

    def _best_safe(self, pool: _Pool, losses: Floats, grid: Grid) -> Shortlist:
        """Return the few safe rows of the pool with the least `losses` at each cell.

        The test of safety is slow, so it goes down the ranks only until a cell has a safe row.
        """
        columns = list(grid.columns)
        points = grid.points(self.model.space)
        # These three have the shape (ranks, cells).
        pool_indices = np.argsort(losses, axis=0, kind="stable")
        is_finite = np.isfinite(np.take_along_axis(losses, pool_indices, axis=0))
        is_safe = np.zeros_like(is_finite)
        for start, stop in _RANK_GROUPS:
            lacks_safe_row = ~is_safe.any(axis=0)
            offsets, cells = np.nonzero(is_finite[start:stop] & lacks_safe_row)
            ranks = start + offsets
            imputed_rows = pool.rows[pool_indices[ranks, cells]]
            imputed_rows[:, columns] = points[cells]
            is_safe[ranks, cells] = self._is_safe(imputed_rows)

        listed_ranks = np.argsort(~is_safe, axis=0, kind="stable")[:_SHORTLIST]
        listed = pool.rows[np.take_along_axis(pool_indices, listed_ranks, axis=0)]
        listed[:, :, columns] = points
        return Shortlist(listed, np.take_along_axis(is_safe, listed_ranks, axis=0))

    def _is_safe(self, rows: Floats) -> Bools:
        return self._advisor.chance_of_passing(rows) >= self._least_chance

    def _following_their_bounds(self, columns: list[int], points: Floats) -> Shortlist:
        """Return the best trials at each cell, with bounded parameters at the fraction they had."""
        space = self.model.space
        best_fractions = space.to_fractions(self.background.rows[: 2 * _SHORTLIST])
        fractions = _at_each_cell(best_fractions, columns, points)
        n_settings, n_cells, n_parameters = fractions.shape
        listed = space.from_fractions(fractions.reshape(-1, n_parameters), declared=True)
        listed = listed.reshape(fractions.shape)
        listed[:, :, columns] = points  # again, since they are codes even in a bounded column

        imputed_rows = listed.reshape(-1, n_parameters)
        is_open = space.is_possible(imputed_rows)
        is_open &= has_columns(space.mask_inactive(imputed_rows), columns)
        is_open &= self._is_safe(imputed_rows)
        return Shortlist(listed, is_open.reshape(n_settings, n_cells))

    def _rivals(self, grid: Grid) -> Shortlist:
        """Return settings that the model does not favour, but may be wrong about."""
        model = self.model
        space = model.space
        good_trials = self.background.rows[: 3 * _N_RIVALS : 3]  # The best come first.
        uniform = uniform_points(_N_SOBOL_POINTS, len(space.parameters) + 1, model.options.seed)
        anywhere = possible_rows(model.dataset, uniform_codes(space, uniform[:_N_RIVALS]))
        imputed_rows = np.vstack([good_trials, anywhere])

        curves = Averager(model, Background("", imputed_rows, None)).ice_curves(grid)
        is_open = ~np.isnan(curves)
        for constraint in self._advisor.outcome_constraints():
            is_open &= ~(constraint.predicted_excess(space, imputed_rows, grid) > 0)
        listed = _at_each_cell(imputed_rows, list(grid.columns), grid.points(space))
        return Shortlist(listed, is_open)


def _distinct_feasible_trials(model: TargetModel) -> Ints:
    """Return representative dataset rows, one for each setting; the feasible ones, if any is."""
    dataset = model.dataset
    dataset_rows = representative_rows(model.target, model.options.seed)
    if dataset.feasible.any():
        dataset_rows = dataset_rows[dataset.feasible[dataset_rows]]
    _, first_runs = np.unique(point_ids(dataset.rows[dataset_rows]), return_index=True)
    return dataset_rows[first_runs]


def _at_each_cell(rows: Floats, columns: list[int], points: Floats) -> Floats:
    """Return the rows with `columns` set to each of the points; shape (rows, cells, parameters)."""
    moved = np.repeat(rows[:, None], len(points), axis=1)
    moved[:, :, columns] = points
    return moved
