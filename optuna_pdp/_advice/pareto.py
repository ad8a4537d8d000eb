"""Several objectives: the Pareto front of the trials, and how much a setting would add to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from optuna_pdp._analysis.background import uniform_points
from optuna_pdp._analysis.model import N_DRAWS, TargetModel
from optuna_pdp._analysis.reruns import (
    expected_rerun_losses,
    seen_losses,
)
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Bools, Floats, Ints, signed_log, spans_magnitudes

_BEYOND_THE_NADIR = 0.25  # in spans of the front, so that its ends are worth extending
_N_SOBOL_POINTS = 256  # a direction for each draw, rounded up to a power of two, as Sobol needs
_EDGE_OF_UNIFORM = 1e-3  # keeps each component of a direction positive and finite
_DIRECTIONS_OF_A_VOLUME = 64  # bounds the cost of measuring each draw's hypervolume
_SHIFT_OF_DRAWS = 37  # pairs each draw of one objective with another draw of the next


def pareto_front(trials: Trials, among: Ints | None = None) -> Ints:
    """Return the trial rows that no other beats in every objective.

    They are taken from the feasible trials, or else from the trial rows `among`. They come in the
    order of the first objective, without ties.
    """
    trial_rows = np.flatnonzero(trials.feasible) if among is None else np.sort(among)
    return trial_rows[_non_dominated(_objective_losses(trials)[trial_rows])]


def spread_along(trials: Trials, front: Ints, count: int) -> Ints:
    """Return about `count` of the front's trial rows, spread evenly along it.

    It takes the best in each objective, and then each time the farthest from all taken, in ranks.
    """
    ranks = _objective_losses(trials)[front].argsort(axis=0).argsort(axis=0)
    best_in_each_objective = ranks.argmin(axis=0).tolist()
    taken = list(dict.fromkeys(best_in_each_objective))
    while len(taken) < min(count, len(front)):
        distances = np.linalg.norm(ranks[:, None] - ranks[taken], axis=2)
        taken.append(int(distances.min(axis=1).argmax()))
    return front[np.sort(taken)]


def knee_of(trials: Trials, front: Ints) -> int:
    """Return the front's trial row that is nearest to being best at everything.

    Distances are in spans of the front, and in logarithms where it spans orders of magnitude.
    """
    losses = _objective_losses(trials)[front]
    losses = np.column_stack([_on_suitable_scale(column) for column in losses.T])
    spans = np.ptp(losses, axis=0)
    from_ideal = (losses - losses.min(axis=0)) / np.where(spans, spans, 1)
    distances = np.linalg.norm(from_ideal, axis=1)
    return int(front[distances.argmin()])


class Front:
    """The Pareto front of some trials, and what new settings would add to its hypervolume.

    The search goes by what a rerun of each trial is expected to give. A front of lucky runs would
    lie where the models see no setting at all.

    Seen from a poor reference point, the hypervolume is in proportion to the mean over directions
    of the farthest reach, to the power of the number of objectives (Zhang and Golovin, 2020).

    Attributes:
        trial_rows: The trials on the front.
    """

    def __init__(self, space: Space, models: Sequence[TargetModel], among: Ints, seed: int) -> None:
        """Find the front of the trial rows `among`, with one of `models` for each objective.

        The methods take rows of `space`. The seed fixes the directions.
        """
        self._space = space
        self._models = models
        self._among = among
        losses = np.column_stack(
            [expected_rerun_losses(model, _dataset_rows(model, among)) for model in models]
        )
        on_front = _non_dominated(losses)
        self.trial_rows = among[on_front]

        ideal = losses[on_front].min(axis=0)
        nadir = losses[on_front].max(axis=0)
        deviations = [model.target.values.std() for model in models]
        front_spans = np.where(nadir > ideal, nadir - ideal, deviations)
        self._reference = nadir + _BEYOND_THE_NADIR * front_spans
        self._spans = self._reference - ideal
        self._directions = _positive_directions(len(models), seed)

    def scalarised_losses(self, rows: Floats) -> Floats:
        """Return one loss for all objectives, for a search; shape (draws, rows).

        Each draw looks in a direction of its own. The draws are not calibrated.
        """
        losses = []
        for model in self._models:
            values = model.sample_posterior(self._rows_for(model, rows), is_calibrated=False)
            losses.append(model.dataset.sign * values)
        leads = self._leads_over_reference(losses)
        reaches = (leads / self._directions.T[:, :, None]).min(axis=0)
        return -np.sign(reaches) * np.abs(reaches) ** len(self._models)

    def losses_by_direction(self, rows: Floats, passes: Bools) -> Iterator[tuple[Floats, Floats]]:
        """Yield, for each of many directions, the losses of the tried settings and of new ones.

        A loss is minus the reach from the reference point, to the power of the number of
        objectives. So the sum of the directions' least losses is minus the hypervolume, up to a
        factor. The tried settings' losses are those that were seen, the least first. The new ones
        are each draw's least among the rows that pass in it; `passes` has the shape (draws, rows).
        """
        seen = [seen_losses(model, _dataset_rows(model, self._among)) for model in self._models]
        distinct_seen = np.unique(seen, axis=1)
        seen_leads = self._leads_over_reference([losses[None] for losses in distinct_seen])
        drawn = [model.sample_losses(self._rows_for(model, rows)) for model in self._models]
        new_leads = passes * self._leads_over_reference(drawn)

        n_objectives = len(self._models)
        for direction in self._directions[:_DIRECTIONS_OF_A_VOLUME]:
            [seen_reaches] = _reaches(seen_leads, direction)
            new_reaches = _reaches(new_leads, direction).max(axis=1)
            yield np.sort(-(seen_reaches**n_objectives)), -(new_reaches**n_objectives)

    def _rows_for(self, model: TargetModel, rows: Floats) -> Floats:
        """Return the rows in the codes of that model's space."""
        return model.space.rows_from(self._space, rows)

    def _leads_over_reference(self, losses_by_objective: list[Floats]) -> Floats:
        """Return how far losses beat the reference, in spans; shape (objectives, draws, rows)."""
        # Models with one seed share their random numbers, which would tie their errors.
        shifted = [
            np.roll(losses, _SHIFT_OF_DRAWS * index, axis=0)
            for index, losses in enumerate(losses_by_objective)
        ]
        return (self._reference[:, None, None] - shifted) / self._spans[:, None, None]


def _objective_losses(trials: Trials) -> Floats:
    """Return the values with the signs that make lower better; shape (trials, objectives)."""
    signs = [-1 if objective.direction == "maximize" else 1 for objective in trials.objectives]
    return np.column_stack([objective.values for objective in trials.objectives]) * signs


def _non_dominated(losses: Floats) -> Ints:
    """Return the indices of the finite rows that no other beats in every column, without ties."""
    remaining = np.flatnonzero(np.isfinite(losses).all(axis=1))
    remaining = remaining[np.lexsort(losses[remaining].T[::-1])]
    front = []
    while len(remaining):
        first = remaining[0]
        front.append(first)
        is_better_somewhere = (losses[remaining] < losses[first]).any(axis=1)
        remaining = remaining[is_better_somewhere]
    return np.array(front, dtype=np.intp)


def _on_suitable_scale(losses: Floats) -> Floats:
    """Return the losses' logarithms if they span orders of magnitude, or else the losses."""
    if spans_magnitudes(losses):
        return signed_log(losses, int(np.sign(losses[0])))
    return losses


def _dataset_rows(model: TargetModel, trial_rows: Ints) -> Ints:
    """Return where these trials stand in the model's dataset, which must have them all."""
    return model.dataset.trial_rows.searchsorted(trial_rows)


def _positive_directions(n_objectives: int, seed: int) -> Floats:
    """Return a quasi-random unit vector with positive components for each draw."""
    from scipy.special import erfinv

    uniform = uniform_points(_N_SOBOL_POINTS, n_objectives, seed)[:N_DRAWS]
    half_normal = erfinv(np.clip(uniform, _EDGE_OF_UNIFORM, 1 - _EDGE_OF_UNIFORM))
    return half_normal / np.linalg.norm(half_normal, axis=1, keepdims=True)


def _reaches(leads: Floats, direction: Floats) -> Floats:
    """Return how far from the reference each row dominates along a direction; (draws, rows)."""
    return np.maximum((leads / direction[:, None, None]).min(axis=0), 0.0)
