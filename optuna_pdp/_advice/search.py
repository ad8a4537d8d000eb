"""The one search behind all advice. It proposes legal settings, and refines the best of them.

An *acquisition* function scores the proposals for one goal, or for many at once, such as one for
each draw of the posterior. The search starts near some start points and anywhere in the space. It
then goes on in ever smaller steps near the *leaders*, which are the best rows so far.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import legal, reach_in_codes
from optuna_pdp._analysis.background import impute_inactive, possible_rows, uniform_codes
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical, Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats, Ints, point_ids, sample_indices

# Takes rows and gives their losses, shape (goals, rows); infinite where a row is ruled out.
Acquisition = Callable[[Floats], Floats]

# The sizes of the random steps, as fractions of a parameter's range:
_FIRST_STEPS = (0.03, 0.1, 0.3)  # around the start points
_LATER_STEPS = ((0.03, 0.1, 0.3), (0.01, 0.03, 0.1), (0.003, 0.01, 0.03))  # around the leaders

_CHANCE_OF_MOVING = 0.7  # for each parameter, in a proposal that moves most of them at once
_LEAST_CHANCE_OF_NEW_CHOICE = 0.15  # lets even the smallest steps try another choice
_N_LEADERS = 4  # rows, and combinations of choices, so that one goal has more than one lead
_MOST_SWEPT_CHOICES = 30  # bounds the cost of trying each choice of a parameter alone
_N_START_POINTS = 8  # by the trials' values, and as many again by the model
_MOST_RANKED = 200  # bounds the trials that the model ranks for start points
_SETTING_DECIMALS = 7  # rows whose codes agree so far are one setting
_RULED_OUT = 1e300  # stands for an infinite loss where losses are subtracted


def search(
    advisor: Advisor,
    acquisition: Acquisition,
    start_points: Floats,
    size: int,
    most_extrapolation: float = np.inf,
) -> tuple[Floats, Floats]:
    """Search for untried settings with a low loss, and return all that were scored.

    Args:
        advisor: Has the space, the seed, and the given parameters, to which all rows keep.
        acquisition: Gives the losses of rows.
        start_points: The rows near which the search starts.
        size: About how many rows to score.
        most_extrapolation: How far a row may lie beyond the modelled trials, in their range.

    Returns:
        Distinct legal rows that nobody has run or enqueued, and their losses, shape (goals, rows).
    """
    dataset = advisor.dataset
    rng = np.random.default_rng(advisor.model.options.seed)
    taken = taken_rows(dataset)

    near_start = _propose_nearby(dataset, start_points, size // 3, _FIRST_STEPS, rng)
    anywhere = propose_anywhere(dataset, size // 4, rng)
    proposals = np.vstack([near_start, anywhere])
    rows = unseen(taken, _admitted(advisor, proposals, most_extrapolation))
    if not len(rows):
        return rows, np.empty((1, 0))
    losses = acquisition(rows)

    # A single optimum is worth following in more, smaller rounds.
    rounds_per_step_size = 2 if len(losses) == 1 else 1
    round_size = size // (7 * rounds_per_step_size)
    steps_by_round = np.repeat(_LATER_STEPS, rounds_per_step_size, axis=0).tolist()
    is_choice = dataset.space.n_choices[: rows.shape[1]] > 0
    for round_number, steps in enumerate(steps_by_round):
        leaders = _leaders(losses, rows[:, is_choice])
        if not len(leaders):
            break
        proposals = _propose_nearby(dataset, rows[leaders], round_size, steps, rng)
        if round_number == 0:
            median_losses = np.quantile(losses[:, leaders], 0.5, axis=0, method="lower")
            best_leader = rows[leaders[median_losses.argmin()]]
            towards_corner = _propose_towards_corner(dataset, acquisition, best_leader)
            proposals = np.vstack([proposals, towards_corner])

        admitted = _admitted(advisor, proposals, most_extrapolation)
        new_rows = unseen(np.vstack([taken, rows]), admitted)
        if len(new_rows):
            rows = np.vstack([rows, new_rows])
            losses = np.hstack([losses, acquisition(new_rows)])
    return rows, losses


def start_points_of(advisor: Advisor) -> Floats:
    """Return the rows at which a search starts: the best trials, by value and by the model.

    If no trial qualifies, they are the trials that come nearest to it.
    """
    dataset = advisor.dataset
    ranked = advisor.trials_to_beat()[:_MOST_RANKED]
    if not len(ranked):
        return dataset.rows[advisor.nearest_to_qualifying()[:_N_START_POINTS]]

    by_value = dataset.rows[ranked]
    predicted_losses = dataset.sign * advisor.model.predict(by_value)
    by_model = by_value[np.argsort(predicted_losses, kind="stable")]
    no_rows = dataset.rows[:0]
    return np.vstack([unseen(no_rows, rows)[:_N_START_POINTS] for rows in (by_value, by_model)])


def _admitted(advisor: Advisor, proposals: Floats, most_extrapolation: float) -> Floats:
    """Return the proposals moved to the given parameters and near enough to the modelled trials.

    A proposal that cannot have the given parameters is dropped.
    """
    dataset = advisor.dataset
    requirements = advisor.requirements
    if most_extrapolation < np.inf or requirements.given:
        is_choice = dataset.space.n_choices[: proposals.shape[1]] > 0
        clipped = np.clip(proposals, -most_extrapolation, 1 + most_extrapolation)
        proposals = np.where(is_choice, proposals, clipped)
        imputed_rows = impute_inactive(dataset, proposals, advisor.model.options.seed)
        proposals = legal(dataset, requirements.move_to_given(dataset, imputed_rows))
    return proposals[requirements.admits(dataset, proposals)]


def _leaders(losses: Floats, choices: Floats) -> Ints:
    """Return the indices of the rows near which the search goes on: the best for each goal.

    For a single goal they are the best few, and the best of the few leading combinations of
    `choices`, since another combination may win once its numbers are tuned.
    """
    if len(losses) > 1:
        has_open_row = np.isfinite(losses.min(axis=1))
        return losses.argmin(axis=1)[has_open_row]

    n_open = np.isfinite(losses).sum()
    best_first = np.argsort(losses[0], kind="stable")[:n_open]
    combinations = np.nan_to_num(choices[best_first], nan=-1)
    _, first_ranks = np.unique(combinations, axis=0, return_index=True)
    best_of_combinations = best_first[np.sort(first_ranks)]
    return np.concatenate([best_first[:_N_LEADERS], best_of_combinations[1:_N_LEADERS]])


# Proposals


def propose_anywhere(dataset: Dataset, count: int, rng: np.random.Generator) -> Floats:
    """Return up to `count` legal rows, drawn uniformly from the tried ranges."""
    uniform = rng.random((count, len(dataset.space.parameters) + 1))
    return legal(dataset, possible_rows(dataset, uniform_codes(dataset.space, uniform)))


def _propose_nearby(
    dataset: Dataset, centres: Floats, count: int, steps: Sequence[float], rng: np.random.Generator
) -> Floats:
    """Return up to `count` legal rows, each a random change of one of the rows `centres`.

    Some of its numbers move by about one of the `steps`, and some of its choices change.
    """
    space = dataset.space
    if not len(centres):
        return centres
    rows = centres[rng.integers(len(centres), size=count)]
    fractions = space.to_fractions(impute_inactive(dataset, rows, seed=0))
    step_sizes = rng.choice(steps, count)
    # A proposal moves either most of its parameters, or about two.
    chances_of_moving = rng.choice([_CHANCE_OF_MOVING, 2 / (2 + len(space.varying))], count)

    for column in _varying_by_rank(space):
        current = fractions[:, column]
        is_moved = (rng.random(count) < chances_of_moving) & ~np.isnan(current)
        moved = _random_step(space, column, current, step_sizes, rng)
        fractions[:, column] = np.where(is_moved, moved, current)
    return legal(dataset, space.from_fractions(fractions, declared=True))


def _random_step(
    space: Space, column: int, current: Floats, step_sizes: Floats, rng: np.random.Generator
) -> Floats:
    """Return one column of fractions after a random step of about these sizes."""
    parameter = space.parameters[column]
    count = len(current)
    moved = current + step_sizes * rng.standard_normal(count)
    if _has_bound(space, column):
        return np.clip(moved, 0, 1)

    if isinstance(parameter, Categorical):
        is_redrawn = rng.random(count) < _LEAST_CHANCE_OF_NEW_CHOICE + step_sizes
        return np.where(is_redrawn, parameter.from_uniform(rng.random(count)), current)

    is_declared_as_choices = parameter.discrete and not hasattr(parameter.distribution, "low")
    if parameter.step or is_declared_as_choices:
        # A small step would be rounded away, so it may also go to a neighbouring value.
        n_gaps = max(len(parameter.grid(100)) - 1, 1)
        moved += rng.choice([-1, 0, 1], count) / n_gaps
    return moved


def _propose_towards_corner(dataset: Dataset, acquisition: Acquisition, leader: Floats) -> Floats:
    """Return changes of the row `leader` that lead to a corner of the space.

    It tries each choice and each end of a range alone, and then adds up the moves that helped
    most goals. Random steps hardly ever reach the corner of many ranges.
    """
    space = dataset.space
    moves = [
        (column, fraction)
        for column in _varying_by_rank(space)
        if not np.isnan(leader[column])
        for fraction in _extreme_fractions(dataset, column)
    ]

    # The first row is the leader itself, and each other row makes one move.
    start = space.to_fractions(impute_inactive(dataset, leader[None], seed=0))
    fractions = np.repeat(start, len(moves) + 1, axis=0)
    for index, (column, fraction) in enumerate(moves, start=1):
        fractions[index, column] = fraction
    singly_moved = space.from_fractions(fractions, declared=True)
    losses = np.nan_to_num(acquisition(space.mask_inactive(singly_moved)), posinf=_RULED_OUT)
    gains = np.median(losses[:, :1] - losses[:, 1:], axis=0)

    helpful_moves = np.argsort(-gains, kind="stable")[: np.sum(gains > 0)]
    path = [start[0]]
    moved_columns = set()
    for index in helpful_moves:
        column, fraction = moves[index]
        if column not in moved_columns:
            moved_columns.add(column)
            next_point = path[-1].copy()
            next_point[column] = fraction
            path.append(next_point)
    jointly_moved = space.from_fractions(np.array(path), declared=True)
    return legal(dataset, np.vstack([singly_moved, jointly_moved]))


def _extreme_fractions(dataset: Dataset, column: int) -> Floats:
    """Return what a column of fractions holds at the two ends of a number, or at each choice."""
    parameter = dataset.space.parameters[column]
    if _has_bound(dataset.space, column):
        return np.array([0.0, 1.0])
    if isinstance(parameter, Numeric):
        return reach_in_codes(dataset, column)
    return sample_indices(parameter.n_codes, _MOST_SWEPT_CHOICES, 0).astype(float)


def _varying_by_rank(space: Space) -> list[int]:
    """Return the columns that vary, in an order that does not depend on their names."""
    return sorted(space.varying, key=lambda column: space.name_free_ranks[column])


def _has_bound(space: Space, column: int) -> bool:
    """Return whether the column's range depends on other parameters."""
    return any(bound.column == column for bound in space.bounds)


# Which settings are new


def taken_rows(dataset: Dataset) -> Floats:
    """Return the rows of the trials that have ended, are running or wait."""
    return np.vstack([dataset.space.codes(dataset.trials.positions), pending_rows(dataset)])


def pending_rows(dataset: Dataset) -> Floats:
    """Return the rows of the running and waiting trials whose whole setting is known."""
    space = dataset.space
    rows = [dataset.rows[:0]]
    for params in dataset.trials.pending_params:
        modelled_params = {name: params[name] for name in space.columns_by_name if name in params}
        try:
            rows.append(space.mask_inactive(space.encode([modelled_params])))
        except ValueError:
            continue
    return np.vstack(rows)


def unseen(seen: Floats, rows: Floats) -> Floats:
    """Return the rows in their order, without repeats and without those among `seen`."""
    first_indices = first_occurrences(seen, rows)
    is_new = first_indices == len(seen) + np.arange(len(rows))
    return rows[is_new]


def first_occurrences(seen: Floats, rows: Floats) -> Ints:
    """Return where each row's setting first stands, when `rows` is stacked below `seen`.

    So an index below `len(seen)` tells that the setting is among those.
    """
    ids = point_ids(np.vstack([seen, rows]).round(_SETTING_DECIMALS))
    _, first_index_by_id = np.unique(ids, return_index=True)
    return first_index_by_id[ids[len(seen) :]]
