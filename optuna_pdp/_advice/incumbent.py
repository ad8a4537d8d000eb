"""Picks one whole setting, and the tolerance by which others are as good."""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.advisor import (
    Advisor,
)
from optuna_pdp._advice.legal import positions_of
from optuna_pdp._advice.pareto import pareto_front
from optuna_pdp._advice.search import search, start_points_of
from optuna_pdp._analysis.feasibility import TO_RECOMMEND, TO_TRY
from optuna_pdp._analysis.model import QUANTILE_OF_SCORE, NoAnswerError
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._analysis.reruns import new_run, rerun_losses, seen_means, setting_ids
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import GIVE_DIRECTION
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import listing

_MOST_TRIED, _SEARCHED, _MOST_KEPT = 500, 1200, 200
_CLEARLY_BETTER = 0.95  # a share of the draws
_SHARE_OF_LEAD = 0.05


class Reason(enum.Enum):
    """Why the pick is or is not the trial with the best value."""

    BEST = enum.auto()
    UNCHECKED = enum.auto()  # It is the best trial, since the model cannot tell better.
    BEST_WAS_LUCKY = enum.auto()
    BEST_IS_UNSAFE = enum.auto()
    UNTRIED_IS_BETTER = enum.auto()
    NONE_WAS_TRIED = enum.auto()


class NothingQualifiesError(NoAnswerError):
    nearest: int | None = None  # the number of the trial that comes closest


@dataclass(frozen=True, eq=False)
class Incumbent:
    positions: Floats
    row: Floats
    dataset_row: int | None  # None if it is untried
    reason: Reason
    best_row: int | None  # of the best trial that met the requirements; of tied ones, the strongest


def check_has_goal(dataset: Dataset, advice: str, of_probabilities: bool = False) -> None:
    if dataset.direction is None:
        raise NoAnswerError(
            f"No {advice}: {dataset.target_name!r} has no direction.", GIVE_DIRECTION
        )
    if dataset.response.kind == "placeholder":
        raise NoAnswerError(f"No {advice}: a preferential study's values are placeholders.")
    if dataset.response.is_probability and not of_probabilities:
        raise NoAnswerError(
            f"No {advice} for a probability. Ask that of an objective, which avoids failures too."
        )


@cached
def incumbent_of(advisor: Advisor) -> Incumbent:
    """The safe setting with the best score. An untried one must beat all tried ones clearly."""
    model = advisor.model
    dataset, ranked = model.dataset, advisor.best_meeting()
    if dataset.is_one_of_several:  # It must not be beaten in every objective.
        on_front = np.isin(
            dataset.trial_rows[ranked],
            pareto_front(dataset.trials, among=dataset.trial_rows[ranked]),
        )
        ranked = ranked[on_front] if on_front.any() else ranked
    ranked = ranked[:_MOST_TRIED]
    evidence = model.surrogate.evidence
    beats_noise = model.is_trusted if evidence is None else evidence > 0
    is_modelled = beats_noise and model.surrogate.has_variance
    losses, chances = rerun_losses(model, ranked), advisor.chance_of_rerun(ranked)
    # If the study's own constraints are too unsure for any rerun to be safe, a likely one must do.
    is_lenient = advisor.requirements == NO_REQUIREMENTS and not (chances >= TO_RECOMMEND).any()
    is_safe = chances >= (TO_TRY if is_lenient else TO_RECOMMEND)
    is_safe &= advisor.requirements.keeps_within_trials(dataset, dataset.rows[ranked])
    scores = _score(losses) if is_modelled else np.arange(len(ranked))
    # Where equal values last, the model decides between them.
    order = np.lexsort((_score(model.sample_losses(dataset.rows[ranked])), scores, ~is_safe))
    values = model.target.values[ranked]
    best = next((at for at in order if np.isclose(values[at], values[0], rtol=1e-9, atol=0)), None)
    best_row, own = None if best is None else int(ranked[best]), order[0] if is_safe.any() else None

    if (model.is_trusted and model.options.family.warps) or own is None:
        for row in untried_optima(advisor)[:1]:
            [rival] = model.sample_losses(row[None]).T
            is_beaten = (
                dataset.is_one_of_several
                and len(ranked)
                and rival.mean() > dataset.sign * values[0]
            )
            if own is None or (
                np.mean(rival < losses[:, own]) >= _CLEARLY_BETTER and not is_beaten
            ):
                reason = (
                    Reason.UNTRIED_IS_BETTER
                    if own is not None
                    else Reason.NONE_WAS_TRIED
                    if best is None
                    else Reason.BEST_IS_UNSAFE
                )
                return Incumbent(positions_of(dataset, row[None])[0], row, None, reason, best_row)
    if own is None or best is None:
        raise _nothing_qualifies(advisor)
    ids, own_row = setting_ids(model), int(ranked[own])
    reason = Reason.BEST if is_modelled else Reason.UNCHECKED
    if ids[own_row] != ids[ranked[best]]:
        reason = Reason.BEST_WAS_LUCKY if is_safe[best] else Reason.BEST_IS_UNSAFE
    else:
        own_row = int(ranked[best])
    return Incumbent(dataset.positions[own_row], dataset.rows[own_row], own_row, reason, best_row)


@cached
def untried_optima(advisor: Advisor) -> Floats:
    """Safe untried settings within the tried ranges, the best first."""
    model = advisor.model

    def judge(rows: Floats) -> Floats:
        scores = np.full(len(rows), np.inf)
        is_safe = advisor.chance_of_passing(rows) >= TO_RECOMMEND
        is_safe &= advisor.requirements.keeps_within_trials(dataset, rows)
        scores[is_safe] = _score(model.sample_losses(rows[is_safe]))
        return scores[None]

    dataset = model.dataset
    if model.is_flat or not _knows_what_is_possible(dataset):
        return dataset.rows[:0]
    origins = start_points_of(advisor)
    rows, [scores] = search(
        dataset, judge, origins, _SEARCHED, model.options.seed, advisor.requirements, farthest=0
    )
    return rows[np.argsort(scores, kind="stable")[: min(np.isfinite(scores).sum(), _MOST_KEPT)]]


def incumbent_or_none(advisor: Advisor) -> Incumbent | None:
    model = advisor.model
    try:
        check_has_goal(model.dataset, "recommendation")
        return incumbent_of(advisor)
    except NoAnswerError:
        return None


@cached
def tolerance_of(advisor: Advisor) -> float:
    """In the target's units, at the recommendation. Unless the user gave one, it is a twentieth of
    the best trial's lead over the median one, and at least half the scatter of a run there."""
    model = advisor.model
    dataset, scale = model.dataset, model.scale
    if model.options.tolerance is not None:
        return float(model.options.tolerance)
    if model.is_flat:
        return 0.0
    pick, losses = incumbent_or_none(advisor), scale.losses(seen_means(model))
    ranked = model.target.best_first()
    best = ranked[0] if len(ranked) else dataset.order[0]
    results = losses[dataset.is_final] if dataset.is_final.any() else losses
    # Where most trials tie for best, the median of the distinct values stands in.
    lead = abs(np.median(results) - losses[best]) or abs(
        np.median(np.unique(results)) - losses[best]
    )
    row = (pick.row if pick else dataset.rows[best])[None]
    value = new_run(model, row).mean
    worse = scale.inverse_transform(scale.transform(value) + dataset.sign * _SHARE_OF_LEAD * lead)
    x = dataset.space.unmasked_inputs(row)
    mean, scatter = model.surrogate.predict(x), np.sqrt(model.surrogate.run_variance(x))
    spread = np.ptp(model.units.restore(mean + np.append(-scatter, scatter)))
    return float(max(abs(worse - value)[0], spread / 4))


def _score(losses: Floats) -> Floats:
    return np.quantile(losses, QUANTILE_OF_SCORE, axis=0)


def _knows_what_is_possible(dataset: Dataset) -> bool:
    """Not if parameters come and go by no rule, nor if a table's numbers are tied by a sum."""
    space = dataset.space
    if set(space.irregular).difference(dataset.edits):
        return False
    numbers = [
        c for c in space.varying if not (space.n_choices[c] or np.isnan(dataset.rows[:, c]).any())
    ]
    if not (dataset.trials.is_from_a_table and numbers):
        return True
    sizes = np.linalg.svd(
        dataset.rows[:, numbers] - dataset.rows[:, numbers].mean(axis=0), compute_uv=False
    )
    return bool(sizes[-1] > 0.01 * sizes[0])


def _nothing_qualifies(advisor: Advisor) -> NothingQualifiesError:
    model = advisor.model
    dataset, nearest = model.dataset, advisor.nearest_first()
    problem = "No recommendation: no setting is likely enough to meet every bound and constraint"
    problem += " when it is made within the tolerances." if advisor.requirements.tolerances else "."
    if not len(nearest):
        return NothingQualifiesError(f"{problem} Run trials until one completes.")
    limits = [limit for limit in advisor.outcome_constraints() if limit.kind != "failure"]
    missed = [limit for limit in limits if limit.misses(dataset)[nearest[0]] != 0]
    results = listing(
        f"{one.result.name} = {one.result.values[dataset.trial_rows[nearest[0]]]:.4g}"
        for one in missed or limits
    )
    number = int(dataset.trial_numbers[nearest[0]])
    label = dataset.trials.label(number)
    luck = ", which a rerun may well miss" if limits and not missed else ""
    tighten = "tighten a tolerance, " if advisor.requirements.tolerances else ""
    error = NothingQualifiesError(
        f"{problem} Nearest is {label}{results and f', with {results}'}{luck}. "
        f"Loosen a bound, {tighten}or search further there."
    )
    error.nearest = number
    return error
