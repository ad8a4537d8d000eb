"""The one setting to use for several studies, and the parameters on which they disagree.

A *candidate* is a setting that one of the studies has run and could recommend. Each study *judges*
every candidate: whether it is legal there, how likely a run is to pass, and its *rank*, which is
the fraction of the study's space that is predicted to do better. Ranks have no units, so every
study counts the same, whatever its scale or direction.
"""

from __future__ import annotations

import json
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import compare
from optuna_pdp._advice.incumbent import (
    check_has_goal,
    incumbent_of,
    is_safe_to_rerun,
    tolerance_of,
)
from optuna_pdp._advice.legal import is_legal, params_at
from optuna_pdp._advice.profiles import Profile, retuned_profile
from optuna_pdp._analysis.across import CrossFit, naming_the_study
from optuna_pdp._analysis.background import background_of
from optuna_pdp._analysis.feasibility import LEAST_CHANCE_TO_RECOMMEND, LEAST_CHANCE_TO_TRY
from optuna_pdp._analysis.model import Estimate, NoAnswerError, TargetModel
from optuna_pdp._analysis.related import divergence_model
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import ABSENT, Categorical, Numeric, Parameter, choice_key
from optuna_pdp._data.space import Space
from optuna_pdp._data.untuned import as_value_of
from optuna_pdp._utils.arrays import Bools, Floats, Ints, point_ids
from optuna_pdp._utils.messages import Note, caution, info
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import Displayed

# Shared among the studies. Every study judges every candidate, so without a bound the cost would
# grow with the square of their number.
_MOST_CANDIDATES = 1000
_FEWEST_OF_A_STUDY = 10  # candidates, so that one lucky trial does not speak for its study
_MOST_FINALISTS = 200  # bounds the candidates at which each posterior is sampled
_MOST_COST = 1e12  # in tolerances; stands for an unsafe value's infinity, to interpolate

MAY_NOT_PASS = caution(
    "No tried setting is safe in every study. This one may fail or break a constraint in {studies}."
)
COMPLETED = caution(
    "No study has tried a setting that suits all. So the values of {names} come from other studies."
)
DIVERGES = caution(
    "The common setting probably diverges in {studies}, so its cost there may be far higher."
)
CHOICE_NOT_SHARED = info(
    "{name} = {value} is best for {studies:4}. It is ruled out for all, since there is no result "
    "with it in {lacking:4}."
)


@dataclass(frozen=True, repr=False)
class CommonSetting(Displayed):
    """One setting for several studies. :meth:`CrossStudyModel.recommend` returns one.

    Attributes:
        params: The setting, as ``study.enqueue_trial`` takes it. It has every parameter that any
            of the studies tunes.
        costs: By the study's name, what the setting loses against that study's own
            recommendation, with a 95% interval. A cost is in the study's own units, and positive
            where the common setting is worse, whatever the direction.
    """

    params: dict[str, Any]
    costs: dict[str, Estimate]


class Candidate(NamedTuple):
    """A setting, and the trial that it comes from."""

    params: dict[str, Any]
    study: str
    trial_number: int
    borrowed: tuple[str, ...] = ()  # parameters that its study lacks, with values from others
    defaulted: tuple[str, ...] = ()  # those that it lacks, with the defaults that it ran with


@dataclass(frozen=True, eq=False)
class CommonChoice:
    """The candidate that suits the studies best."""

    candidate: Candidate
    params_by_study: dict[str, dict[str, Any]]  # as much of it as each study uses
    notes: tuple[Note, ...]


class _Judgement(NamedTuple):
    """What one study makes of each candidate."""

    rows: Floats  # in the study's codes; they mean nothing where it is not legal
    is_legal: Bools
    chances: Floats  # that a run passes; 0 where it is not legal


# The common setting


@cached
def common_choice(cross_fit: CrossFit) -> CommonChoice:
    """Return the candidate with the best mean rank, among those that are legal and safe in all.

    Raises a `NoAnswerError` if a study has no recommendation, or if there is no such candidate.
    """
    advisors = {study: Advisor(model) for study, model in cross_fit.models.items()}
    for study, advisor in advisors.items():
        with naming_the_study(cross_fit.labels[study]):
            check_has_goal(advisor.dataset, "common setting")
            advisor.model.require_covariance("common setting")
            incumbent_of(advisor)

    for candidates in _lists_of_candidates(cross_fit, advisors):
        judgements = _judgements(advisors, candidates)
        if _is_legal_in_all(judgements).any():
            break
    else:
        raise _none_is_legal(cross_fit, judgements)

    least_chances = np.min([judgement.chances for judgement in judgements.values()], axis=0)
    is_eligible = least_chances >= LEAST_CHANCE_TO_RECOMMEND
    if not is_eligible.any():
        is_eligible = least_chances >= LEAST_CHANCE_TO_TRY
    if not is_eligible.any():
        raise NoAnswerError(
            "No common setting: each tried one probably fails, or breaks a constraint, in some "
            "study. Enqueue each study's recommendation in the others, or use one for each study."
        )

    winner = _best_by_rank(cross_fit, judgements, np.flatnonzero(is_eligible))
    return _choice_of(cross_fit, candidates[winner], judgements, winner)


@cached
def costs_of(cross_fit: CrossFit) -> dict[str, Estimate]:
    """Return what the common setting loses in each study, against that study's own."""
    choice = common_choice(cross_fit)
    costs = {}
    for study, model in cross_fit.models.items():
        with naming_the_study(cross_fit.labels[study]):
            details = compare(model, choice.params_by_study[study], own_params(model))
        costs[study] = details.comparison.gain
    return costs


def own_params(model: TargetModel) -> dict[str, Any]:
    """Return the setting that a study recommends for itself."""
    return params_at(model.space, incumbent_of(Advisor(model)).positions)


def _lists_of_candidates(
    cross_fit: CrossFit, advisors: Mapping[str, Advisor]
) -> Iterator[list[Candidate]]:
    """Yield the candidates as they ran, and then with ever more values from other studies."""
    tuned = _candidates(advisors)
    as_run = _with_defaults(tuned, cross_fit, advisors)
    yield as_run
    # Where each study has parameters of its own, no trial has all.
    yield _completed(as_run, advisors)
    if any(candidate.defaulted for candidate in as_run):
        yield _completed(tuned, advisors)  # A default may be illegal where it is tuned.


def _with_defaults(
    candidates: Sequence[Candidate], cross_fit: CrossFit, advisors: Mapping[str, Advisor]
) -> list[Candidate]:
    """Give each candidate the defaults of the parameters that only other studies have."""
    own_constants = _own_constants(advisors)
    parameter_by_name = {
        name: advisor.space.parameters[columns[0]]
        for advisor in advisors.values()
        for name, columns in advisor.space.columns_by_name.items()
        if name not in own_constants
    }
    filled = []
    for candidate in candidates:
        defaults = {
            name: as_value_of(parameter_by_name[name], value)
            for name, value in cross_fit.untuned[candidate.study].items()
            if name in parameter_by_name
        }
        params = candidate.params | defaults
        filled.append(candidate._replace(params=params, defaulted=tuple(defaults)))
    return filled


def _candidates(advisors: Mapping[str, Advisor]) -> list[Candidate]:
    """Return the distinct settings of each study's trials that are safe to run again."""
    n_of_each = max(_FEWEST_OF_A_STUDY, _MOST_CANDIDATES // len(advisors))
    own_constants = _own_constants(advisors)
    candidates = []
    for study, advisor in advisors.items():
        dataset = advisor.dataset
        ranked = advisor.qualifying_trials()
        _, first_runs = np.unique(point_ids(dataset.rows[ranked]), return_index=True)
        distinct = ranked[first_runs]
        kept = _thinned(distinct[is_safe_to_rerun(advisor, distinct)], n_of_each)
        for positions, number in zip(
            dataset.positions[kept], dataset.trial_numbers[kept].tolist(), strict=True
        ):
            params = params_at(dataset.space, positions)
            params = {name: value for name, value in params.items() if name not in own_constants}
            candidates.append(Candidate(params, study, number))
    return candidates


def _thinned(best_first: Ints, n_kept: int) -> Ints:
    """Return at most `n_kept` trials: half from the top, and half evenly from the rest.

    Where the studies disagree, what suits them all is among the best trials of none.
    """
    if len(best_first) <= n_kept:
        return best_first
    n_best = n_kept // 2
    others = np.linspace(n_best, len(best_first), n_kept - n_best, endpoint=False).astype(int)
    return np.append(best_first[:n_best], best_first[others])


def _own_constants(advisors: Mapping[str, Advisor]) -> set[str]:
    """Return the parameters that no study tunes and that differ between them, such as "fold"."""
    varying = set()
    keys_by_name: dict[str, set[Hashable]] = {}
    for advisor in advisors.values():
        space = advisor.space
        varying |= {space.parameters[column].name for column in space.varying}
        varying |= set(space.remainders)
        for name, value in own_params(advisor.model).items():
            keys_by_name.setdefault(name, set()).add(choice_key(value))
    return {name for name, keys in keys_by_name.items() if len(keys) > 1} - varying


def _completed(candidates: Sequence[Candidate], advisors: Mapping[str, Advisor]) -> list[Candidate]:
    """Give each candidate the parameters that its study lacks, from the others' best trials."""
    # The recommendations come first. A conditional parameter may be in none of them.
    settings = [own_params(advisor.model) for advisor in advisors.values()]
    settings += [candidate.params for candidate in candidates]
    spare_values: dict[str, Any] = {}
    for params in reversed(settings):
        spare_values |= params
    for name in _own_constants(advisors):
        del spare_values[name]

    completed = []
    for candidate in candidates:
        space = advisors[candidate.study].space
        known_names = {*space.names, *space.remainders, *candidate.defaulted}
        borrowed = {name: value for name, value in spare_values.items() if name not in known_names}
        params = candidate.params | borrowed
        completed.append(candidate._replace(params=params, borrowed=tuple(sorted(borrowed))))
    return completed


def _judgements(
    advisors: Mapping[str, Advisor], candidates: Sequence[Candidate]
) -> dict[str, _Judgement]:
    settings = [candidate.params for candidate in candidates]
    return {study: _judge(advisor, settings) for study, advisor in advisors.items()}


def _is_legal_in_all(judgements: Mapping[str, _Judgement]) -> Bools:
    return np.all([judgement.is_legal for judgement in judgements.values()], axis=0)


def _judge(advisor: Advisor, settings: Sequence[Mapping[str, Any]]) -> _Judgement:
    """Return which settings are legal in a study, and how likely a run of each is to pass."""
    dataset = advisor.dataset
    space = advisor.space
    own_row = incumbent_of(advisor).row
    dropped = {space.names[column] for column, edit in dataset.edits.items() if not edit.is_added}
    names = [name for name in space.columns_by_name if name not in dropped]

    placed = np.flatnonzero(_can_be_placed(dataset, names, settings))
    points = [
        {name: settings[index][name] for name in names if name in settings[index]}
        for index in placed.tolist()
    ]
    rows = np.tile(own_row, (len(settings), 1))
    rows[placed] = space.mask_inactive(space.encode(points))

    is_allowed = np.zeros(len(settings), dtype=bool)
    is_allowed[placed] = is_legal(dataset, rows[placed], own_row)
    chances = np.zeros(len(settings))
    if is_allowed.any():
        chances[is_allowed] = _chances_of_passing(advisor, rows[is_allowed])
    return _Judgement(rows, is_allowed, chances)


def _can_be_placed(
    dataset: Dataset, names: Sequence[str], settings: Sequence[Mapping[str, Any]]
) -> Bools:
    """Tell which settings have all that a study always needs, and only values that its model knows.

    It knows no choice that the study has not tried, and no other value of a number that was fixed.
    """
    space = dataset.space
    can_be_placed = np.ones(len(settings), dtype=bool)
    for name in names:
        values = [setting.get(name, ABSENT) for setting in settings]
        is_absent = np.array([value is ABSENT for value in values])
        columns = space.columns_by_name[name]
        for column in columns:
            parameter = space.parameters[column]
            positions = parameter.positions(values)
            is_known = ~np.isnan(parameter.codes(positions))
            if isinstance(parameter, Numeric) and not parameter.varies and len(columns) == 1:
                is_known &= np.isclose(positions, parameter.low, atol=0)
            may_be_absent = (
                column in space.rules or column in space.irregular or not parameter.varies
            )
            can_be_placed &= np.where(is_absent, may_be_absent, is_known)
    return can_be_placed


def _chances_of_passing(advisor: Advisor, rows: Floats) -> Floats:
    """Return the chance that a run of each row passes. The study's own runs outrank its models."""
    dataset = advisor.dataset
    trials = dataset.trials
    ids = point_ids(np.vstack([rows, dataset.space.codes(trials.positions)]))
    row_ids = ids[: len(rows)]
    trial_ids = ids[len(rows) :]

    # By the id of a setting:
    chance_by_id = np.full(ids.max() + 1, np.nan)
    chance_by_id[trial_ids[trials.failed]] = 0.0
    is_infeasible = ~dataset.feasible & dataset.is_final
    chance_by_id[trial_ids[dataset.trial_rows[is_infeasible]]] = 0.0
    passed = advisor.qualifying_trials()
    chance_by_id[trial_ids[dataset.trial_rows[passed]]] = advisor.chance_of_rerun(passed)

    chances = chance_by_id[row_ids]
    is_untried = np.isnan(chances)
    if is_untried.any():
        chances[is_untried] = advisor.chance_of_passing(rows[is_untried])
    return chances


def _best_by_rank(cross_fit: CrossFit, judgements: Mapping[str, _Judgement], eligible: Ints) -> int:
    """Return the index of the eligible candidate with the best mean rank.

    The mean is over the studies, and over each model's draws. So a model's doubt counts against a
    setting, since one near the top has far more rank to lose than to gain.
    """
    models = cross_fit.models
    space_losses = {study: _sorted_losses_in_space(model) for study, model in models.items()}

    summed_ranks = np.zeros(len(eligible))
    for study, model in models.items():
        losses = model.dataset.sign * model.predict(judgements[study].rows[eligible])
        summed_ranks += _ranks(losses, space_losses[study])
    finalists = eligible[np.argsort(summed_ranks, kind="stable")[:_MOST_FINALISTS]]

    summed_ranks = np.zeros(len(finalists))
    for study, model in models.items():
        drawn_losses = model.sample_losses(judgements[study].rows[finalists])
        summed_ranks += _ranks(drawn_losses, space_losses[study]).mean(axis=0)
    return int(finalists[summed_ranks.argmin()])


def _sorted_losses_in_space(model: TargetModel) -> Floats:
    """Return the predicted losses of settings that cover the space evenly, the least first."""
    rows = background_of(model.target, "space", model.options.seed).rows
    return np.sort(model.dataset.sign * model.predict(rows))


def _ranks(losses: Floats, space_losses: Floats) -> Floats:
    """Return for each loss the fraction of the space that is predicted to do better.

    The losses are also ranked among themselves, so that those which beat all the space do not tie.
    """
    n_better = np.searchsorted(space_losses, losses)
    fraction_among_themselves = np.searchsorted(np.sort(losses, axis=None), losses) / losses.size
    return (n_better + fraction_among_themselves) / len(space_losses)


def _choice_of(
    cross_fit: CrossFit, candidate: Candidate, judgements: Mapping[str, _Judgement], index: int
) -> CommonChoice:
    """Return the winning candidate, without what no study uses, and with any notes on it."""
    params_by_study = {}
    risky_labels = []
    diverging_labels = []
    for study, model in cross_fit.models.items():
        judgement = judgements[study]
        row = judgement.rows[index]
        values = own_params(model) | candidate.params  # The study keeps its own constants.
        params_by_study[study] = {
            name: values[name]
            for name, columns in model.space.columns_by_name.items()
            if not np.isnan(row[columns]).all()
        }
        if judgement.chances[index] < LEAST_CHANCE_TO_RECOMMEND:
            risky_labels.append(cross_fit.labels[study])
        if model.target.is_capped.any() and divergence_model(model).predict(row[None])[0] > 0.5:
            diverging_labels.append(cross_fit.labels[study])

    used_names = {name for params in params_by_study.values() for name in params}
    unused = {*candidate.borrowed, *candidate.defaulted} - used_names
    candidate = candidate._replace(
        params={
            name: _as_the_objective_has_it(cross_fit, name, value)
            for name, value in candidate.params.items()
            if name not in unused
        },
        defaulted=tuple(name for name in candidate.defaulted if name in used_names),
        borrowed=tuple(name for name in candidate.borrowed if name in used_names),
    )
    notes = []
    if candidate.borrowed:
        notes.append(COMPLETED(names=candidate.borrowed))
    if risky_labels:
        notes.append(MAY_NOT_PASS(studies=risky_labels))
    if diverging_labels:
        notes.append(DIVERGES(studies=diverging_labels))
    notes.extend(_notes_on_unshared_choices(cross_fit))
    return CommonChoice(candidate, params_by_study, tuple(notes))


def _as_the_objective_has_it(cross_fit: CrossFit, name: str, value: Any) -> Any:
    """Return a choice with its tuples, if some study has them where a storage has made lists."""
    if not isinstance(value, (list, dict)):
        return value
    forms = [
        choice
        for model in cross_fit.models.values()
        for column in model.space.columns_by_name.get(name, [])
        for choice in getattr(model.space.parameters[column], "choices", ())
        if choice_key(choice) == choice_key(value) and repr(choice) != repr(value)
    ]
    # A form that a storage would change has not come from one.
    originals = [form for form in forms if form != json.loads(json.dumps(form))]
    return originals[0] if originals else value


def _notes_on_unshared_choices(cross_fit: CrossFit) -> Iterator[Note]:
    """Yield a note on each choice that one study recommends, and that another has not tried."""
    wishes: dict[Hashable, tuple[str, Any, list[str]]] = {}
    for study, model in cross_fit.models.items():
        tuned = [model.space.parameters[column] for column in model.space.varying]
        names = {parameter.name for parameter in tuned if isinstance(parameter, Categorical)}
        for name, value in own_params(model).items():
            if name not in names:
                continue
            *_, labels = wishes.setdefault((name, choice_key(value)), (name, value, []))
            labels.append(cross_fit.labels[study])

    for name, value, labels in wishes.values():
        lacking = [
            cross_fit.labels[study]
            for study, model in cross_fit.models.items()
            if _lacks_choice(model.space, name, value)
        ]
        if lacking:
            yield CHOICE_NOT_SHARED(name=name, value=repr(value), studies=labels, lacking=lacking)


def _lacks_choice(space: Space, name: str, value: Any) -> bool:
    """Tell whether a space has a categorical of this name, but no trial with this value."""
    parameters = [space.parameters[column] for column in space.columns_by_name.get(name, [])]
    return bool(parameters) and all(
        isinstance(parameter, Categorical)
        and np.isnan(parameter.codes(parameter.positions([value]))[0])
        for parameter in parameters
    )


def _none_is_legal(cross_fit: CrossFit, judgements: Mapping[str, _Judgement]) -> NoAnswerError:
    """Return the error for when no candidate is legal in all. It names the strictest study."""
    strictest = min(judgements, key=lambda study: judgements[study].is_legal.sum())
    return NoAnswerError(
        "No common setting: no tried one lies within every study's ranges and tried choices. "
        f"The fewest do in {cross_fit.labels[strictest]}. Leave that study out, or run trials "
        "where the ranges overlap."
    )


# Where the studies disagree


class _StudyProfile(NamedTuple):
    """What each value of a parameter costs in one study, with the other parameters retuned."""

    parameter: Parameter
    profile: Profile
    tolerance: float

    @property
    def values(self) -> list[Any]:
        return [self.parameter.value(position) for position in self.profile.positions]

    @property
    def best_value(self) -> Any:
        return self.values[int(np.median(self.profile.losses, axis=0).argmin())]

    def costs_in_tolerances(self, values: Sequence[Any]) -> Floats:
        """Return what each value costs at least and at most, or NaN if unexplored; (2, values)."""
        profile = self.profile
        positions = self.parameter.positions(values)
        known_costs = np.array([profile.low_costs, profile.high_costs]) / (self.tolerance or 1.0)
        costs = np.array(
            [
                np.interp(positions, profile.positions, known, left=np.nan, right=np.nan)
                for known in np.minimum(known_costs, _MOST_COST)
            ]
        )
        if isinstance(self.parameter, Categorical):  # Nothing lies between two choices.
            costs[:, ~np.isin(positions, profile.positions)] = np.nan
        return costs


def wishes_if_disputed(cross_fit: CrossFit, name: str) -> dict[str, Any]:
    """Return each study's best value of a parameter if they disagree on it, and else nothing.

    They disagree if every value that all have explored very probably costs one of them more than
    its tolerance, however the other parameters are tuned.
    """
    profiles = {}
    for study, model in cross_fit.models.items():
        columns = model.space.columns_by_name.get(name, [])
        # A name with a range for each branch has no one best value.
        if len(columns) != 1 or columns[0] not in model.space.varying:
            continue
        advisor = Advisor(model)
        profile = retuned_profile(advisor, columns[0])
        if profile is not None:
            parameter = model.space.parameters[columns[0]]
            profiles[study] = _StudyProfile(parameter, profile, tolerance_of(advisor))
    if len(profiles) < 2:
        return {}

    values = [value for profile in profiles.values() for value in profile.values]
    costs = np.array([profile.costs_in_tolerances(values) for profile in profiles.values()])
    is_shared = ~np.isnan(costs).any(axis=(0, 1))
    if not is_shared.any():
        return {}
    # A study that wants what another does not offer has no quarrel with it. So a cost counts from
    # the best of the shared values.
    low_costs, high_costs = costs[:, :, is_shared].swapaxes(0, 1)
    least_costs = np.maximum(high_costs.min(axis=1, keepdims=True), 0)
    is_opposed = (low_costs - least_costs > 1).any(axis=0)
    if not is_opposed.all():
        return {}
    return {study: profile.best_value for study, profile in profiles.items()}
