"""Several objectives: the Pareto front of the trials, and how much a setting would add to it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._advice.search import Judge
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import uniform_points
from optuna_pdp._analysis.doubt import N_DRAWS, can_draw, drawn_values
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._arrays import Floats, Ints, signed_log, spans_magnitudes
from optuna_pdp._trials.trials import Trials

_BEYOND_THE_NADIR = 0.25  # in spans of the front, so that its ends are worth extending


def losses_of(trials: Trials) -> Floats:
    signs = [-1 if objective.direction == "maximize" else 1 for objective in trials.objectives]
    return np.column_stack([objective.values for objective in trials.objectives]) * signs


def pareto_front(
    trials: Trials, objectives: Sequence[int] | None = None, among: Ints | None = None
) -> Ints:
    """The feasible rows, or those `among` these, that no other beats in every objective. They are
    in the order of the first objective, without ties."""
    losses = losses_of(trials) if objectives is None else losses_of(trials)[:, objectives]
    rest = np.flatnonzero(trials.feasible) if among is None else np.sort(among)
    rest = rest[np.isfinite(losses[rest]).all(axis=1)]
    rest, front = rest[np.lexsort(losses[rest].T[::-1])], []
    while len(rest):
        front.append(rest[0])
        rest = rest[(losses[rest] < losses[rest[0]]).any(axis=1)]
    return np.array(front, dtype=np.intp)


def spread_along(trials: Trials, front: Ints, count: int) -> Ints:
    """The best in each objective, then those farthest from all chosen, in ranks."""
    ranks = losses_of(trials)[front].argsort(axis=0).argsort(axis=0)
    chosen = list(dict.fromkeys(ranks.argmin(axis=0).tolist()))
    while len(chosen) < min(count, len(front)):
        distances = np.linalg.norm(ranks[:, None] - ranks[chosen], axis=2)
        chosen.append(int(distances.min(axis=1).argmax()))
    return front[np.sort(chosen)]


def knee_of(trials: Trials, front: Ints) -> int:
    """The row of the front that is nearest to being best at everything, in spans of the front."""
    losses = losses_of(trials)[front]
    losses = np.column_stack(
        [signed_log(one, int(np.sign(one[0])) * spans_magnitudes(one)) for one in losses.T]
    )
    spans = np.ptp(losses, axis=0)
    return int(
        front[
            np.linalg.norm(
                (losses - losses.min(axis=0)) / np.where(spans, spans, 1), axis=1
            ).argmin()
        ]
    )


def hypervolume_losses(analysis: Analysis, objectives: Sequence[int], front: Ints) -> Judge | None:
    """Each draw looks from a poor reference point in a direction of its own. The mean of its best
    over a set of rows is then in proportion to the set's hypervolume, negated (Zhang and Golovin,
    2020). None if an objective has no draws."""

    from scipy.special import erfinv

    def losses_at(rows: Floats) -> Floats:
        lengths = np.full((N_DRAWS, len(rows)), np.inf)
        for place, model in enumerate(models):
            own = model.table.space.translated(analysis.table.space, rows)
            # Models with one seed share their random numbers, which would tie their errors.
            losses = model.table.sign * np.roll(
                drawn_values(model.fitted, own, is_calibrated=False), 37 * place, axis=0
            )
            gains = (reference[place] - losses) / (reference[place] - ideal[place])
            lengths = np.minimum(lengths, gains / directions[:, [place]])
        return -np.sign(lengths) * np.abs(lengths) ** len(models)

    found = [objective_model(analysis, index) for index in objectives]
    models = [
        model for model in found if model and can_draw(model.fitted) and not model.fitted.is_flat
    ]
    if len(models) < len(found):
        return None
    losses = losses_of(analysis.table.trials)[:, objectives]
    ideal, nadir = losses[front].min(axis=0), losses[front].max(axis=0)
    spans = np.where(nadir > ideal, nadir - ideal, np.nanstd(losses, axis=0))
    reference = nadir + _BEYOND_THE_NADIR * spans
    uniform = uniform_points(256, len(models), analysis.config.seed)[:N_DRAWS]
    directions = np.sqrt(2) * erfinv(np.clip(uniform, 1e-3, 1 - 1e-3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    return losses_at
