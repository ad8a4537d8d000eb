"""Several objectives: the Pareto front of the trials, and how much a setting would add to it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from optuna_pdp._analysis.background import uniform_points
from optuna_pdp._analysis.model import N_DRAWS, TargetModel
from optuna_pdp._analysis.reruns import expected_rerun_losses, first_run_losses, rerun_losses
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Bools, Floats, Ints, signed_log, spans_magnitudes

_BEYOND_THE_NADIR = 0.25  # in spans of the front, so that its ends are worth extending
_DIRECTIONS = 64


def losses_of(trials: Trials) -> Floats:
    signs = [-1 if objective.direction == "maximize" else 1 for objective in trials.objectives]
    return np.column_stack([objective.values for objective in trials.objectives]) * signs


def pareto_front(trials: Trials, among: Ints | None = None) -> Ints:
    """The feasible rows, or those `among` these, that no other beats in every objective. They are
    in the order of the first objective, without ties."""
    rest = np.flatnonzero(trials.feasible) if among is None else np.sort(among)
    return rest[_unbeaten(losses_of(trials)[rest])]


def _unbeaten(losses: Floats) -> Ints:
    rest = np.flatnonzero(np.isfinite(losses).all(axis=1))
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


class Front:
    """The hypervolume of the trials `among`, by what a rerun of each is expected to give. A front
    of lucky runs would lie where the `models` see no setting at all.

    Seen from a poor reference point, the hypervolume is in proportion to the mean over directions
    of the farthest reach, to the power of the number of objectives (Zhang and Golovin, 2020)."""

    def __init__(self, model: TargetModel, models: Sequence[TargetModel], among: Ints) -> None:
        from scipy.special import erfinv

        losses = np.column_stack(
            [expected_rerun_losses(m, m.dataset.trial_rows.searchsorted(among)) for m in models]
        )
        front = _unbeaten(losses)
        self.rows, self._space, self._models = among[front], model.space, models
        ideal, nadir = losses[front].min(axis=0), losses[front].max(axis=0)
        spans = np.where(nadir > ideal, nadir - ideal, [m.target.values.std() for m in models])
        self._reference = nadir + _BEYOND_THE_NADIR * spans
        self._spans = self._reference - ideal
        uniform = uniform_points(256, len(models), model.options.seed)[:N_DRAWS]
        directions = erfinv(np.clip(uniform, 1e-3, 1 - 1e-3))
        self._directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)

    def losses_at(self, rows: Floats) -> Floats:
        """For a search. Each draw looks in one direction of its own."""
        leads = self._leads(
            lambda m: m.dataset.sign * m.sample_posterior(self._own(m, rows), is_calibrated=False)
        )
        lengths = (leads / self._directions.T[:, :, None]).min(axis=0)
        return -np.sign(lengths) * np.abs(lengths) ** len(self._models)

    def gains(self, rows: Floats, is_run: Bools, is_calibrated: bool) -> Floats:
        """By draw, the share by which those of the rows that are run in it add to the volume."""
        old = self._leads(
            lambda m: rerun_losses(
                m, np.searchsorted(m.dataset.trial_rows, self.rows), is_calibrated
            )
        )
        new = is_run * self._leads(lambda m: first_run_losses(m, self._own(m, rows), is_calibrated))
        volumes = np.zeros((2, N_DRAWS))
        for direction in self._directions[:_DIRECTIONS, :, None, None]:
            reaches = [(one / direction).min(axis=0).max(axis=1, initial=0) for one in (old, new)]
            volumes += np.maximum.accumulate(reaches) ** len(self._models)
        return (volumes[1] - volumes[0]) / volumes[0].mean()

    def _own(self, model: TargetModel, rows: Floats) -> Floats:
        return model.space.codes_from(self._space, rows)

    def _leads(self, draw: Callable[[TargetModel], Floats]) -> Floats:
        """Over the reference point, in spans; shape (objectives, draws, rows)."""
        # Models with one seed share their random numbers, which would tie their errors.
        losses = [np.roll(draw(m), 37 * place, axis=0) for place, m in enumerate(self._models)]
        return (self._reference[:, None, None] - losses) / self._spans[:, None, None]
