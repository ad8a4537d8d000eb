"""Tunes the other numbers for each of some values of one parameter.

The search for the optimum follows only the leaders, so it tunes for the winning value alone.
Another choice may need quite other numbers, above all on the edge of a constraint. Here each value
has a small search of its own, and all of them advance together.
"""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import tolerance_of
from optuna_pdp._advice.legal import legal
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Floats, Ints

# The size of each round's random steps, as a fraction of a range:
_STEPS = (0.3, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03, 0.02, 0.01)
_PROPOSALS_IN_A_ROUND = 256  # for all values together, so that many choices take no longer
_MOVED_AT_ONCE = 2.5  # numbers, on average; along a constraint one must make up for another
_N_CHECKED = 8  # of a value's proposals in a round, since intervals are slow
_TRIAL_ROUNDS = 2  # if these gain nothing the search ends, which spares most parameters the rest
_SAME_CODE = 1e-9  # codes that differ by less are equal


def tuned_for_each_value(
    advisor: Advisor, column: int, starts: Floats, least_chance: float
) -> Floats:
    """Return a tuned row for each value of a column for which tuning clearly gains.

    Args:
        advisor: Has the model, and tells which rows pass.
        column: The parameter that stays.
        starts: Safe, imputed rows. Those with one value in the column compete with each other.
        least_chance: The chance of passing that a row needs.

    Returns:
        Imputed rows within the tried ranges, in the order of their values.
    """
    model = advisor.model
    sign = advisor.dataset.sign
    rng = np.random.default_rng(model.options.seed)
    values = np.unique(starts[:, column])
    start_scores = _scores(advisor, starts)
    best_starts = _best_of_each(starts[:, column], start_scores, 1)
    leaders = starts[best_starts]
    leader_scores = start_scores[best_starts]
    losses_before = sign * model.predict(leaders)

    centres = starts
    for n_rounds, step in enumerate(_STEPS):
        # Along a constraint, only the later and smaller steps may gain.
        if n_rounds == _TRIAL_ROUNDS and not advisor.outcome_constraints():
            gains = start_scores[best_starts] - leader_scores
            if gains.max() <= tolerance_of(advisor):
                return starts[:0]

        rows = _moved(advisor.dataset, column, centres, step, rng)
        # A bound may have moved the parameter itself.
        offsets, owners = np.nonzero(np.abs(rows[:, [column]] - values) < _SAME_CODE)
        rows = impute_inactive(advisor.dataset, rows[offsets], model.options.seed)
        rows[:, column] = values[owners]

        # From the quickest test to the slowest.
        losses = sign * model.predict(rows)
        kept = np.flatnonzero(losses < leader_scores[owners])
        kept = kept[advisor.chance_of_passing(rows[kept]) >= least_chance]
        kept = kept[_best_of_each(owners[kept], losses[kept], _N_CHECKED)]

        rivals = np.vstack([leaders, rows[kept]])
        scores = np.r_[leader_scores, _scores(advisor, rows[kept])]
        winners = _best_of_each(rivals[:, column], scores, 1)
        leaders = rivals[winners]
        leader_scores = scores[winners]
        centres = leaders

    # A search finds where the model is too hopeful, so the whole interval must be better.
    prediction = model.predict_interval(leaders)
    worst_losses = np.maximum(sign * prediction.lower, sign * prediction.upper)
    return leaders[worst_losses < losses_before]


def _scores(advisor: Advisor, rows: Floats) -> Floats:
    """Return each row's loss, with the model's doubt counted against it."""
    return advisor.model.predict_interval(rows).cautious(advisor.dataset.sign)


def _best_of_each(groups: Floats | Ints, losses: Floats, count: int) -> Ints:
    """Return the indices of each group's `count` least losses, in the order of the groups."""
    order = np.lexsort((losses, groups))
    sorted_groups = groups[order]
    ranks = np.arange(len(order)) - np.searchsorted(sorted_groups, sorted_groups)
    return order[ranks < count]


def _moved(
    dataset: Dataset, column: int, centres: Floats, step: float, rng: np.random.Generator
) -> Floats:
    """Return legal rows near the centres, in which some numbers other than `column` have moved."""
    space = dataset.space
    numbers = [other for other in space.varying if other != column and not space.n_choices[other]]
    numbers.sort(key=lambda other: space.name_free_ranks[other])
    rows = centres[np.arange(_PROPOSALS_IN_A_ROUND) % len(centres)]

    shape = (len(rows), len(numbers))
    is_moved = rng.random(shape) * len(numbers) < _MOVED_AT_ONCE
    moves = step * is_moved * rng.standard_normal(shape)
    rows[:, numbers] = np.clip(rows[:, numbers] + moves, 0, 1)
    return legal(dataset, rows)
