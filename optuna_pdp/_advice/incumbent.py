"""The incumbent, which is the one setting to use, and the tolerance by which others are as good.

Settings are ranked by their *score*: a quantile of their drawn losses that lies above the median,
so that the model's doubt counts against them. A setting is *safe* if a run very probably passes.

We recommend what has been run. Only where the user has requirements may the incumbent be untried.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.legal import positions_of
from optuna_pdp._advice.pareto import pareto_front
from optuna_pdp._advice.search import search, start_points_of
from optuna_pdp._analysis.feasibility import (
    LEAST_CHANCE_TO_RECOMMEND,
    LEAST_CHANCE_TO_TRY,
    OutcomeConstraint,
)
from optuna_pdp._analysis.model import QUANTILE_OF_SCORE, NoAnswerError, TargetModel
from optuna_pdp._analysis.related import is_target, predict_noise
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._analysis.reruns import (
    denoised_means,
    finished_runs_at,
    predict_new_run,
    rerun_losses,
    setting_ids,
    unexplained_scatter,
)
from optuna_pdp._analysis.training import FEWEST_TRIALS
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._preprocessing.transform import lead_of
from optuna_pdp._utils.arrays import Bools, Floats, Ints
from optuna_pdp._utils.messages import GIVE_DIRECTION
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import listing

_MOST_CONTENDERS = 500  # bounds the trials at which the posterior is sampled
_SEARCH_SIZE = 1200  # about how many untried settings are scored
_MOST_OPTIMA = 200  # bounds the untried settings that each retuned curve must predict
_CLEARLY_BETTER = 0.95  # the fraction of the draws in which an untried setting must win
_FRACTION_OF_LEAD = 0.05  # the default tolerance, of the best trial's lead over the median one
_SAME_VALUE = 1e-9  # relative; values that differ by rounding errors are a tie
_LEAST_SINGULAR_VALUE = 0.01  # of the largest; below it, a table's numbers are tied by a sum


class Reason(enum.Enum):
    """Why the incumbent is or is not the trial with the best value."""

    BEST = enum.auto()
    UNCHECKED = enum.auto()  # It is the best trial, since the model cannot tell better.
    BEST_WAS_LUCKY = enum.auto()
    BEST_IS_UNSAFE = enum.auto()
    BEST_IS_OUT_OF_RANGE = enum.auto()  # The study no longer declares, or never did, its values.
    UNTRIED_IS_BETTER = enum.auto()
    NONE_WAS_TRIED = enum.auto()


class NothingQualifiesError(NoAnswerError):
    """No setting is likely enough to meet every bound and constraint."""

    nearest_trial_number: int | None = None  # the number of the trial that comes closest


@dataclass(frozen=True, eq=False)
class Incumbent:
    """The setting to use, and how it relates to the trial with the best value."""

    positions: Floats
    row: Floats
    dataset_row: int | None  # None if it is untried
    reason: Reason
    best_dataset_row: int | None  # of the best qualifying trial; of tied ones, the strongest


@dataclass(frozen=True, eq=False)
class _Contest:
    """How the qualifying trials fare as the setting to use."""

    dataset_rows: Ints  # from the best value to the worst
    losses: Floats  # of a rerun; shape (draws, trials)
    is_safe: Bools
    # Indices into those:
    winner: int | None  # the safe trial with the best score; None if none is safe
    best: int | None  # the strongest of the trials with the best value; None without trials


def check_has_goal(dataset: Dataset, advice: str, of_probabilities: bool = False) -> None:
    """Raise a `NoAnswerError` that names `advice`, unless the target can be improved.

    A probability counts as such a target only if `of_probabilities`.
    """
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
    """Return the safe trial with the best score, among those within the declared ranges.

    Under the user's requirements, an untried setting takes its place if no trial is safe, or if it
    clearly beats them all. Raises a `NothingQualifiesError` if there is no safe setting.
    """
    model = advisor.model
    contest = _contest_of_trials(advisor)
    if advisor.requirements != NO_REQUIREMENTS:
        untried = _untried_incumbent(advisor, contest)
        if untried is not None:
            return untried
    if contest.winner is None or contest.best is None:
        raise _nothing_qualifies(advisor)

    dataset_row = int(contest.dataset_rows[contest.winner])
    best_dataset_row = int(contest.dataset_rows[contest.best])
    ids = setting_ids(model)
    if ids[dataset_row] == ids[best_dataset_row]:
        dataset_row = best_dataset_row
        reason = Reason.BEST if _can_score(model) else Reason.UNCHECKED
    elif contest.is_safe[contest.best]:
        reason = Reason.BEST_WAS_LUCKY
    else:
        reason = _why_best_is_ruled_out(advisor, best_dataset_row)
    positions = model.dataset.positions[dataset_row]
    row = model.dataset.rows[dataset_row]
    return Incumbent(positions, row, dataset_row, reason, best_dataset_row)


def incumbent_or_none(advisor: Advisor) -> Incumbent | None:
    """Return the incumbent, or None if the target has no goal or no setting is safe."""
    try:
        check_has_goal(advisor.dataset, "recommendation")
        return incumbent_of(advisor)
    except NoAnswerError:
        return None


@cached
def clearly_better_untried(advisor: Advisor) -> Floats | None:
    """Return the row of a safe, untried setting that clearly beats all safe trials, or None."""
    model = advisor.model
    if not (model.is_trusted and model.options.family.fits_warp and _can_score(model)):
        return None
    contest = _contest_of_trials(advisor)
    if contest.winner is None or not len(untried_optima(advisor)):
        return None
    row = untried_optima(advisor)[0]
    return row if _clearly_beats_winner(model, row, contest) else None


@cached
def untried_optima(advisor: Advisor) -> Floats:
    """Return the rows of safe untried settings within the tried ranges, the best score first."""
    model = advisor.model
    dataset = advisor.dataset
    if model.is_flat or not _knows_what_is_possible(dataset):
        return dataset.rows[:0]

    def acquisition(rows: Floats) -> Floats:
        is_safe = advisor.chance_of_passing(rows) >= LEAST_CHANCE_TO_RECOMMEND
        is_safe &= advisor.requirements.stays_within_tried_ranges(dataset, rows)
        scores = np.full(len(rows), np.inf)
        scores[is_safe] = _score(model.sample_losses(rows[is_safe]))
        return scores[None]

    start_points = start_points_of(advisor)
    rows, [scores] = search(advisor, acquisition, start_points, _SEARCH_SIZE, most_extrapolation=0)
    n_kept = min(np.isfinite(scores).sum(), _MOST_OPTIMA)
    return rows[np.argsort(scores, kind="stable")[:n_kept]]


def tied_for_best(model: TargetModel, ranked: Ints) -> Ints:
    """Return those of the dataset rows `ranked` whose value equals that of the first."""
    values = model.target.uncapped_values[ranked]
    return ranked[np.isclose(values, values[:1], rtol=_SAME_VALUE, atol=0)]


@cached
def _contest_of_trials(advisor: Advisor) -> _Contest:
    """Rank the qualifying trials by whether a rerun is safe, and then by its score."""
    model = advisor.model
    dataset_rows = _contenders(advisor)
    losses = rerun_losses(model, dataset_rows)
    is_safe = is_safe_to_rerun(advisor, dataset_rows)
    if model.dataset.is_noise_free:
        scores = model.dataset.sign * model.target.uncapped_values[dataset_rows]
    elif _can_score(model):
        scores = _score(losses)
    else:
        scores = np.arange(len(dataset_rows), dtype=float)
    # Where reruns would give equal values, the model alone decides between them.
    tie_breakers = _score(model.sample_losses(model.dataset.rows[dataset_rows]))
    strongest_first = np.lexsort((tie_breakers, scores, ~is_safe))

    has_best_value = np.isin(dataset_rows, tied_for_best(model, dataset_rows))
    best = next((index for index in strongest_first if has_best_value[index]), None)
    winner = strongest_first[0] if is_safe.any() else None
    return _Contest(dataset_rows, losses, is_safe, winner, best)


def _contenders(advisor: Advisor) -> Ints:
    """Return the dataset rows of the trials that may be recommended, from best to worst."""
    dataset = advisor.dataset
    ranked = advisor.qualifying_trials()
    if dataset.is_one_of_several_objectives:  # It must not be beaten in every objective.
        trial_rows = dataset.trial_rows[ranked]
        is_on_front = np.isin(trial_rows, pareto_front(dataset.trials, among=trial_rows))
        if is_on_front.any():
            ranked = ranked[is_on_front]
    # Trials that cannot be run any more must not crowd out those that can.
    can_be_run = dataset.is_within_declared_ranges[ranked]
    places = np.where(can_be_run, np.cumsum(can_be_run), np.cumsum(~can_be_run))
    return ranked[places <= _MOST_CONTENDERS]


def is_safe_to_rerun(advisor: Advisor, dataset_rows: Ints) -> Bools:
    """Return whether each qualifying trial can be run again, and is likely enough to pass."""
    dataset = advisor.dataset
    rows = dataset.rows[dataset_rows]
    can_be_run = dataset.is_within_declared_ranges[dataset_rows]
    can_be_run &= advisor.requirements.stays_within_tried_ranges(dataset, rows)
    chances = chance_of_passing_again(advisor, dataset_rows, advisor.outcome_constraints())
    is_safe = can_be_run & (chances >= LEAST_CHANCE_TO_RECOMMEND)
    if is_safe.any() or advisor.requirements != NO_REQUIREMENTS:
        return is_safe
    # No untried setting stands in here. So where no rerun is sure, a likely one must do, or any.
    is_likely = can_be_run & (chances >= LEAST_CHANCE_TO_TRY)
    return is_likely if is_likely.any() else can_be_run


def chance_of_passing_again(
    advisor: Advisor, dataset_rows: Ints, constraints: list[OutcomeConstraint]
) -> Floats:
    """Return the probability that a rerun of each qualifying trial keeps these constraints.

    Without noise, a rerun finishes and is feasible as before. Only another result that the user
    has bounded, such as the duration, may still vary.
    """
    if advisor.dataset.is_noise_free and not advisor.requirements.tolerances:
        constraints = [
            constraint
            for constraint in constraints
            if constraint.kind == "bound" and not is_target(advisor.dataset, constraint.result)
        ]
    return advisor.chance_of_rerun(dataset_rows, constraints)


def _why_best_is_ruled_out(advisor: Advisor, best_dataset_row: int) -> Reason:
    """Return why the trial with the best value, which is not safe, cannot be the incumbent."""
    if advisor.dataset.is_within_declared_ranges[best_dataset_row]:
        return Reason.BEST_IS_UNSAFE
    return Reason.BEST_IS_OUT_OF_RANGE


def _can_score(model: TargetModel) -> bool:
    """Return whether the model may overrule the order of the trials' own values."""
    evidence = model.surrogate.evidence
    if model.beats_noise or evidence is None:
        is_of_use = model.is_trusted
    else:
        # Weak evidence still ranks noisy trials better than their own values do. Even without any,
        # a known noise tells which values to doubt.
        is_of_use = evidence > 0 or model.target.is_known_to_be_noisy
    return is_of_use and model.surrogate.has_variance and model.tells_finished_apart


def _score(losses: Floats) -> Floats:
    """Return each setting's score, from losses of the shape (draws, settings)."""
    return np.quantile(losses, QUANTILE_OF_SCORE, axis=0)


def _untried_incumbent(advisor: Advisor, contest: _Contest) -> Incumbent | None:
    """Return the best untried setting, if no trial is safe or if it clearly beats the winner."""
    best_dataset_row = None if contest.best is None else int(contest.dataset_rows[contest.best])
    if contest.winner is not None:
        row = clearly_better_untried(advisor)
    else:
        row = next(iter(untried_optima(advisor)), None)
    if row is None:
        return None

    if best_dataset_row is None:
        reason = Reason.NONE_WAS_TRIED
    elif contest.winner is None:
        reason = _why_best_is_ruled_out(advisor, best_dataset_row)
    else:
        reason = Reason.UNTRIED_IS_BETTER
    [positions] = positions_of(advisor.dataset, row[None])
    return Incumbent(positions, row, None, reason, best_dataset_row)


def _clearly_beats_winner(model: TargetModel, row: Floats, contest: _Contest) -> bool:
    """Return whether an untried row beats the winning trial in nearly all draws.

    With several objectives it must also reach the best value, or a trial might beat it in all.
    """
    [losses] = model.sample_losses(row[None]).T
    best_loss = model.dataset.sign * model.target.values[contest.dataset_rows[0]]
    if model.dataset.is_one_of_several_objectives and losses.mean() > best_loss:
        return False
    return bool(np.mean(losses < contest.losses[:, contest.winner]) >= _CLEARLY_BETTER)


def _knows_what_is_possible(dataset: Dataset) -> bool:
    """Return whether we can tell which untried settings could be run.

    We cannot if parameters come and go by no rule, nor if a table's numbers are tied by a sum.
    """
    space = dataset.space
    if set(space.irregular).difference(dataset.edits):
        return False
    is_number = space.n_choices == 0
    numeric_columns = [column for column in space.varying if is_number[column]]
    columns = [column for column in numeric_columns if not np.isnan(dataset.rows[:, column]).any()]
    if not (dataset.trials.is_from_a_table and columns):
        return True
    codes = dataset.rows[:, columns]
    singular_values = np.linalg.svd(codes - codes.mean(axis=0), compute_uv=False)
    return bool(singular_values[-1] > _LEAST_SINGULAR_VALUE * singular_values[0])


def _nothing_qualifies(advisor: Advisor) -> NothingQualifiesError:
    """Return the error that says that no setting is safe, and which trial comes nearest."""
    dataset = advisor.dataset
    problem = "No recommendation: no setting is likely enough to meet every bound and constraint"
    if advisor.requirements.tolerances:
        problem += " when it is made within the tolerances"
        remedy = "Loosen a bound, tighten a tolerance, or search further there."
    else:
        remedy = "Loosen a bound, or search further there."

    nearest_first = advisor.nearest_to_qualifying()
    if not len(nearest_first):
        return NothingQualifiesError(f"{problem}. Run trials until one completes.")
    dataset_row = nearest_first[0]
    number = int(dataset.trial_numbers[dataset_row])

    constraints = advisor.feasibility_constraints()
    missed = [
        constraint for constraint in constraints if constraint.violations(dataset)[dataset_row] != 0
    ]
    nearest = f"Nearest is {dataset.trials.label(number)}"
    if constraints:
        trial_row = dataset.trial_rows[dataset_row]
        results = [constraint.result for constraint in missed or constraints]
        values = listing(f"{result.name} = {result.values[trial_row]:.4g}" for result in results)
        nearest += f", with {values}"
        if not missed:
            nearest += ", which a rerun may well miss"

    error = NothingQualifiesError(f"{problem}. {nearest}. {remedy}")
    error.nearest_trial_number = number
    return error


# The tolerance


@cached
def tolerance_of(advisor: Advisor) -> float:
    """Return the difference that counts as none, in the target's units and at the incumbent.

    An attribute that the user named gives it at the best trial. Unless the user gave one, it is a
    twentieth of the best trial's lead over the median one, and at least half the scatter of a run
    there.
    """
    model = advisor.model
    dataset = advisor.dataset
    ranked = model.target.best_first()
    best_dataset_row = ranked[0] if len(ranked) else dataset.best_to_worst[0]
    if dataset.response.tolerances is not None:
        return float(dataset.response.tolerances[dataset.trial_rows[best_dataset_row]])
    if model.options.tolerance is not None:
        return float(model.options.tolerance)
    if model.is_flat:
        return 0.0

    incumbent = incumbent_or_none(advisor)
    row = incumbent.row if incumbent else dataset.rows[best_dataset_row]

    # The lead is on the target's scale, which may be logarithmic.
    lead = lead_of_study(model)
    expected = predict_new_run(model, row[None]).mean
    transformed_worse = model.scale.transform(expected) + dataset.sign * _FRACTION_OF_LEAD * lead
    [by_lead] = abs(model.scale.inverse_transform(transformed_worse) - expected)
    return float(max(by_lead, _scatter_of_run(model, row) / 2))


@cached
def lead_of_study(model: TargetModel) -> float:
    """Return how far the best result lies ahead of the median one, on the target's scale."""
    dataset_rows = model.target.best_first()
    if len(dataset_rows) < FEWEST_TRIALS:  # So few feasible ones show no typical result.
        has_result = model.target.has_result
        dataset_rows = np.flatnonzero(has_result | ~has_result.any())
    capped_means = model.target.caps.clip(denoised_means(model))
    return lead_of(model.scale.losses(capped_means[dataset_rows]))


def _scatter_of_run(model: TargetModel, row: Floats) -> float:
    """Return the standard deviation of a run at the row, in the target's units."""
    rows = row[None]
    if model.target.noise is None:
        return unexplained_scatter(model, rows)[0]
    runs = finished_runs_at(model, rows).get(0)
    if runs is None:
        return predict_noise(model, rows)[0]
    return model.target.noise[runs].mean()
