"""The one search behind all advice. It proposes legal settings, and refines the best of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import legal, reach_in_codes
from optuna_pdp._analysis.background import impute_inactive, uniform_codes, with_presence
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical, Numeric
from optuna_pdp._utils.arrays import Floats, Ints, point_ids, sample_indices

# Takes rows and gives their losses, shape (goals, rows); infinite where a row is ruled out.
Acquisition = Callable[[Floats], Floats]

_FIRST_STEPS = (0.03, 0.1, 0.3)  # in ranges
_LATER_STEPS = ((0.03, 0.1, 0.3), (0.01, 0.03, 0.1), (0.003, 0.01, 0.03))
_FEWEST_LEADERS, _MOST_SWEPT_CHOICES = 4, 30
_ORIGINS, _MOST_RANKED = 8, 200


def search(
    dataset: Dataset,
    judge: Acquisition,
    origins: Floats,
    size: int,
    seed: int,
    required: Requirements,
    farthest: float = np.inf,
) -> tuple[Floats, Floats]:
    """About `size` distinct legal rows that nobody has run or enqueued, and their losses.

    It starts near `origins` and anywhere, and goes on near the best row for each goal. Rows keep
    to the given parameters, and lie at most `farthest` ranges beyond the modelled trials.
    """

    def allowed(proposed: Floats) -> Floats:
        if farthest < np.inf or required.given:
            proposed = np.where(is_choice, proposed, np.clip(proposed, -farthest, 1 + farthest))
            proposed = legal(
                dataset, required.imposed_on(dataset, impute_inactive(dataset, proposed, seed))
            )
        return proposed[required.admits(dataset, proposed)]

    def with_new(rows: Floats, losses: Floats, proposed: Floats) -> tuple[Floats, Floats]:
        if not len(new := unseen(np.vstack([taken, rows]), allowed(proposed))):
            return rows, losses
        return np.vstack([rows, new]), np.hstack([losses, judge(new)])

    is_choice = dataset.space.n_choices[: origins.shape[1]] > 0
    rng, taken = np.random.default_rng(seed), taken_rows(dataset)
    first = [
        nearby(dataset, origins, size // 3, _FIRST_STEPS, rng),
        anywhere(dataset, size // 4, rng),
    ]
    if not len(rows := unseen(taken, allowed(np.vstack(first)))):
        return rows, np.empty((1, 0))
    losses = judge(rows)
    pace = 2 if len(losses) == 1 else 1  # One optimum is worth following in more, smaller turns.
    for turn, steps in enumerate(np.repeat(_LATER_STEPS, pace, axis=0).tolist()):
        if not len(leaders := _leaders(losses, rows[:, is_choice])):
            break
        proposed = nearby(dataset, rows[leaders], size // (7 * pace), steps, rng)
        if turn == 0:
            usual = np.quantile(losses[:, leaders], 0.5, axis=0, method="lower")
            corner = _towards_a_corner(dataset, judge, rows[leaders[usual.argmin()]])
            proposed = np.vstack([proposed, corner])
        rows, losses = with_new(rows, losses, proposed)
    return rows, losses


def start_points_of(advisor: Advisor) -> Floats:
    """Where a search starts: at the trials that were best, and at those that the model takes
    for best; without any that met the requirements, at the nearest."""
    model = advisor.model
    dataset, ranked = model.dataset, advisor.best_meeting()[:_MOST_RANKED]
    if not len(ranked):
        return dataset.rows[advisor.nearest_first()[:_ORIGINS]]
    by_model = np.argsort(dataset.sign * model.predict(dataset.rows[ranked]), kind="stable")
    firsts = (unseen(dataset.rows[:0], dataset.rows[rows]) for rows in (ranked, ranked[by_model]))
    return np.vstack([rows[:_ORIGINS] for rows in firsts])


def anywhere(dataset: Dataset, count: int, rng: np.random.Generator) -> Floats:
    uniform = rng.random((count, len(dataset.space.parameters) + 1))
    return legal(dataset, with_presence(dataset, uniform_codes(dataset.space, uniform)))


def nearby(
    dataset: Dataset, origins: Floats, count: int, steps: Sequence[float], rng: np.random.Generator
) -> Floats:
    """Those rows, with some numbers moved by about one of the `steps`, or some choices changed."""
    space = dataset.space
    if not len(origins):
        return origins
    rows = space.to_fractions(
        impute_inactive(dataset, origins[rng.integers(len(origins), size=count)], seed=0)
    )
    sizes, shares = rng.choice(steps, count), rng.choice([0.7, 2 / (2 + len(space.varying))], count)
    for column in sorted(space.varying, key=lambda column: space.ranks[column]):
        parameter, own = space.parameters[column], rows[:, column]
        is_moved = (rng.random(count) < shares) & ~np.isnan(own)
        moved = own + sizes * rng.standard_normal(count)
        if any(bound.column == column for bound in space.bounds):
            moved = np.clip(moved, 0, 1)
        elif isinstance(parameter, Categorical):
            is_drawn = rng.random(count) < 0.15 + sizes
            moved = np.where(is_drawn, parameter.from_uniform(rng.random(count)), own)
        elif parameter.step or (
            parameter.discrete and not hasattr(parameter.distribution, "low")
        ):  # A small step would be rounded away.
            moved += rng.choice([-1, 0, 1], count) / max(len(parameter.grid(100)) - 1, 1)
        rows[:, column] = np.where(is_moved, moved, own)
    return legal(dataset, space.from_fractions(rows, declared=True))


def taken_rows(dataset: Dataset) -> Floats:
    """The settings of the trials that have ended, are running or wait."""
    return np.vstack([dataset.space.codes(dataset.trials.positions), pending_rows(dataset)])


def pending_rows(dataset: Dataset) -> Floats:
    """Of the running and waiting trials whose whole setting is known."""

    def encoded(params: Mapping[str, Any]) -> Floats:
        known = {name: params[name] for name in dataset.space.columns_by_name if name in params}
        try:
            return dataset.space.mask_inactive(dataset.space.encode([known]))
        except ValueError:
            return dataset.rows[:0]

    return np.vstack([dataset.rows[:0], *map(encoded, dataset.trials.pending)])


def unseen(seen: Floats, rows: Floats) -> Floats:
    """The rows in their order, without repeats and without those `seen`."""
    ids = point_ids(np.vstack([seen, rows]).round(7))
    firsts = np.sort(np.unique(ids, return_index=True)[1])
    return rows[firsts[firsts >= len(seen)] - len(seen)]


def _leaders(losses: Floats, choices: Floats) -> Ints:
    """The best row for each goal. For a single goal, the best few, and the best of the few leading
    combinations of `choices`, since another one may win once its numbers are tuned."""
    if len(losses) > 1:
        return losses.argmin(axis=1)[np.isfinite(losses.min(axis=1))]
    order = np.argsort(losses[0], kind="stable")[: np.isfinite(losses).sum()]
    firsts = np.unique(np.nan_to_num(choices[order], nan=-1), axis=0, return_index=True)[1]
    return order[np.r_[: min(len(order), _FEWEST_LEADERS), np.sort(firsts)[1:_FEWEST_LEADERS]]]


def _towards_a_corner(dataset: Dataset, judge: Acquisition, leader: Floats) -> Floats:
    """Tries each choice and each end of a range alone, and then adds up those that helped most
    goals. Random steps hardly ever reach the corner of many ranges."""
    space, moves = dataset.space, []
    for column in sorted(space.varying, key=lambda column: space.ranks[column]):
        parameter = space.parameters[column]
        if any(bound.column == column for bound in space.bounds):
            codes = np.array([0.0, 1.0])
        elif isinstance(parameter, Numeric):
            codes = reach_in_codes(dataset, column)
        else:
            codes = sample_indices(parameter.n_codes, _MOST_SWEPT_CHOICES, 0).astype(float)
        moves += [(column, code) for code in codes if not np.isnan(leader[column])]
    start = space.to_fractions(impute_inactive(dataset, leader[None], seed=0))
    shares = np.repeat(start, len(moves) + 1, axis=0)
    for row, (column, code) in zip(shares[1:], moves, strict=True):
        row[column] = code
    singles = space.from_fractions(shares, declared=True)
    losses = np.nan_to_num(judge(space.mask_inactive(singles)), posinf=1e300)
    gains = np.median(losses[:, :1] - losses[:, 1:], axis=0)
    sums, done = [start[0]], set()
    for move in np.argsort(-gains, kind="stable")[: np.sum(gains > 0)]:
        column, code = moves[move]
        if column not in done:
            done.add(column)
            sums.append(np.where(np.arange(len(leader)) == column, code, sums[-1]))
    return legal(dataset, np.vstack([singles, space.from_fractions(np.array(sums), declared=True)]))
