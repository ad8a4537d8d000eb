"""The summary's first lines: which setting to use, what to expect of it, and what it gained.

The summary's last lines: the action, with its reason and its number.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._advice.acquisition import aims_of
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import compare
from optuna_pdp._advice.incumbent import (
    Incumbent,
    Reason,
    incumbent_of,
    incumbent_or_none,
    tolerance_of,
)
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import FRONT_TOLERANCE, Grounds, Outlook
from optuna_pdp._advice.profiles import leeway_profiles
from optuna_pdp._advice.ranges import Recommendation
from optuna_pdp._analysis.diagnostics import spoiling_option
from optuna_pdp._analysis.feasibility import TO_TRY
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._analysis.reruns import persistence, seen_means, setting_ids
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import RUN_PROMISING, RUN_PROMISING_UNPRUNED, Reader
from optuna_pdp._utils.text import (
    counted,
    digits_apart,
    listing,
    opening,
    plain_number,
    share_label,
    short,
)

_MOST_NAMED = 8  # parameters
_LUCKY = 0.5  # a share of the way from the expected value to the end of its interval
_MOSTLY = 0.5  # a share of the gain
_CLOSE = 0.15  # in ranges: a constraint binds if a move of so much would gain, but break it


def answer_lines(advisor: Advisor, chosen: Recommendation) -> Iterator[str]:
    model = advisor.model
    pick = incumbent_of(advisor)
    ranked = advisor.best_meeting()
    yield f"{_which(model, chosen, pick, ranked)} {_expectation(model, chosen, pick)}"
    for name in (name for name in model.space.remainders if name in chosen.params):
        yield f"The shares below leave {short(round(chosen.params[name], 6))} for {name}."
    yield from _passed_over(model, chosen, pick, ranked)
    yield from _alternative(model, chosen, pick, ranked)
    if binding := binding_constraints(advisor):
        yield f"Constraints that hold it back: {listing(binding)}."
    yield from _gain(model, chosen)


def binding_constraints(advisor: Advisor) -> list[str]:
    """Those that a small move of the recommendation would break, although it would gain."""
    model = advisor.model
    space, pick, moves = model.space, incumbent_or_none(advisor), []
    for column, profile in leeway_profiles(advisor).items():
        assert pick is not None
        codes, usual = (
            space.parameters[column].codes(profile.positions),
            profile.losses.mean(axis=0),
        )
        is_near = (np.abs(codes - codes[profile.own]) <= _CLOSE) & (usual < usual[profile.own])
        moves += [
            np.where(np.arange(len(pick.row)) == column, code, pick.row) for code in codes[is_near]
        ]
    limits = [limit for limit in advisor.outcome_constraints() if limit.kind != "failure" and moves]
    return [one.result.name for one in limits if one.chance(space, np.array(moves)).min() < TO_TRY]


def _tied_for_best(model: TargetModel, ranked: Ints) -> Ints:
    values = model.target.values
    return ranked[np.isclose(values[ranked], values[ranked[:1]], rtol=1e-9, atol=0)]


def best_so_far(advisor: Advisor) -> str:
    model = advisor.model
    dataset, best = model.dataset, advisor.best_meeting()
    if not len(best):
        lack = (
            "is feasible" if advisor.requirements == NO_REQUIREMENTS else "has met the requirements"
        )
        return f"No trial {lack if dataset.is_final.any() else 'has finished'} yet."
    params, digits = params_at(dataset.space, dataset.positions[best[0]]), dataset.space.digits
    named = (f"{name}={short(value, digits.get(name))}" for name, value in params.items())
    setting = listing(named, _MOST_NAMED)
    n_tied = len(_tied_for_best(model, best))
    number = dataset.trial_numbers[best[0]]
    name = dataset.trials.row_names.get(number, f"number {number}" if n_tied > 1 else number)
    which = (
        f"Of {n_tied:,} trials tied for best, {name}" if n_tied > 1 else f"The best trial, {name},"
    )
    luck = "" if persistence(model) == 1 or n_tied > 1 else " It may have been lucky."
    return (
        f"{which} gave "
        f"{_value(model, dataset.values[best[0]])}{f' with {setting}' if setting else ''}.{luck}"
    )


def _value(model: TargetModel, value: float, chosen: Recommendation | None = None) -> str:
    """With the digits that tell the best trial from a middling one and from the chosen one, and
    the ends of its interval from its middle."""
    dataset, ranked = model.dataset, model.target.best_first()
    rows = [*ranked[:1], *ranked[len(ranked) // 2 :][:1]]
    values = dataset.values[rows].tolist()
    values += (
        dataset.values[dataset.trial_numbers == chosen.trial_number].tolist() if chosen else []
    )
    values += [0.9 * values[0] + 0.1 * values[1]] if values else []
    digits = digits_apart(values)
    if chosen is not None and persistence(model) != 1:
        digits = digits_apart([chosen.lower, chosen.mean, chosen.upper], digits)
    return plain_number(float(value), digits)


def _runs(model: TargetModel, row: int) -> Floats:
    """The values of the finished runs of that row's setting."""
    ids = setting_ids(model)
    return model.dataset.values[(ids == ids[row]) & model.dataset.is_final]


def _which(model: TargetModel, chosen: Recommendation, pick: Incumbent, ranked: Ints) -> str:
    if pick.dataset_row is None:
        return "Use the setting in the table, which no trial has run."
    runs, tied = _runs(model, pick.dataset_row), _tied_for_best(model, ranked)
    use = f"Use {chosen._origin}"
    if np.ptp(runs):
        mean = _value(model, runs.mean(), chosen)
        return f"{use}, whose {len(runs):,} runs gave {mean} on average."
    tie = f" and is one of {len(tied):,} tied for best" * (
        len(tied) > 1 and pick.dataset_row in tied
    )
    return f"{use}, which gave {_value(model, runs[0], chosen)}{tie}."


def _expectation(model: TargetModel, chosen: Recommendation, pick: Incumbent) -> str:
    dataset, lasting = model.dataset, persistence(model)
    ends, of = [chosen.lower, chosen.upper], "of a new run"
    if dataset.space.nuisance:
        average = model.predict_interval(pick.row[None])
        ends = [average.lower[0], average.upper[0]]
        of = f"on average over {listing(dataset.space.nuisance)}"
    mean, lower, upper = (_value(model, value, chosen) for value in (chosen.mean, *ends))
    text = f"Expect {mean} {of} (95%: {lower} to {upper})"
    if pick.dataset_row is not None and not dataset.space.nuisance:
        best_end = chosen.lower if dataset.sign > 0 else chosen.upper
        luck = dataset.sign * (chosen.mean - model.target.values[pick.dataset_row])
        if lasting == 1:
            text = "Expect the same again: repeated settings gave equal values"
        elif len(_runs(model, pick.dataset_row)) == 1 and luck > _LUCKY * abs(
            chosen.mean - best_end
        ):
            text += (
                ": it was lucky, if runs are noisy"
                if lasting is None
                else ": it was probably lucky"
            )
    chance = f" It is feasible with a chance of {chosen.p_feasible:.0%}."
    return f"{text}.{chance if chosen.p_feasible < 0.995 else ''}"


def _passed_over(
    model: TargetModel, chosen: Recommendation, pick: Incumbent, ranked: Ints
) -> Iterator[str]:
    dataset, best = model.dataset, pick.best_row
    if best is None or pick.reason is Reason.BEST or dataset.space.nuisance:
        return
    lead = (
        np.inf
        if pick.dataset_row is None
        else abs(np.ptp(dataset.values[[best, pick.dataset_row]]))
    )
    if pick.reason is Reason.BEST_WAS_LUCKY and lead <= chosen._tolerance:
        return
    runs, [expected] = _runs(model, best), model.predict(dataset.rows[[best]])
    if pick.reason is Reason.BEST_IS_UNSAFE:
        why = "a rerun may well fail or break a constraint"
    elif pick.reason is Reason.UNTRIED_IS_BETTER:
        why = "the model expects this setting to do better"
    elif np.ptp(runs) and dataset.sign * (runs.mean() - chosen.mean) > 0:
        why = f"its {len(runs):,} runs gave {_value(model, runs.mean(), chosen)} on average"
    elif dataset.sign * (expected - chosen.mean) > 0:
        why = f"similar trials suggest {_value(model, expected, chosen)} for a new run of it"
    else:
        why = "fewer trials are like it, so the model is less sure of it"
    n_tied = len(_tied_for_best(model, ranked))
    tie = f", one of {n_tied:,} tied for best," if n_tied > 1 else ""
    seen = _value(model, dataset.values[best], chosen)
    label = opening(dataset.trials.label(dataset.trial_numbers[best]))
    yield f"{label}{tie} gave {seen}, but {why}."


def _alternative(
    model: TargetModel, chosen: Recommendation, pick: Incumbent, ranked: Ints
) -> Iterator[str]:
    """A trial that did as well with a choice outside the leeway. Important parameters go first."""
    dataset, seen = model.dataset, seen_means(model)
    own = chosen.mean if pick.dataset_row is None else seen[pick.dataset_row]
    tied = ranked[np.abs(seen[ranked] - own) <= chosen._tolerance]
    for column in sobol_of(model).ranked_columns() if not dataset.space.nuisance else ():
        parameter = dataset.space.parameters[column]
        if isinstance(parameter, Categorical) and parameter.name in chosen.leeway:
            fine, at = (
                parameter.positions(chosen.leeway[parameter.name].choices or ()),
                dataset.positions[tied, column],
            )
            for row in tied[~np.isin(at, fine) & ~np.isnan(at)][:1]:
                label = opening(dataset.trials.label(dataset.trial_numbers[row]))
                yield (
                    f"{label}, with {parameter.name} = "
                    f"{parameter.label(dataset.positions[row, column])} and the rest "
                    f"tuned for that, "
                    f"ties with it: it gave {_value(model, seen[row], chosen)}."
                )
                return


def _gain(model: TargetModel, chosen: Recommendation) -> Iterator[str]:
    baseline = model.dataset.trials.baseline
    if baseline is None or not model.surrogate.has_covariance:
        return
    try:
        found = compare(model, baseline, chosen.params)
    except ValueError:  # It has a choice, say, with which no trial finished.
        return
    if found._notes or model.dataset.trials.failed[0] or not model.dataset.trials.feasible[0]:
        return
    if not found.contributions:
        yield "That is your first setting."
        return
    gain, (name, part) = found.gain, next(iter(found.contributions.items()))
    interval = f"(95%: {gain.lower:.3g} to {gain.upper:.3g})"
    if gain.lower <= 0:
        yield f"It may be no better than your first setting: a gain of {gain.value:.3g} {interval}."
        return
    is_mostly = part.lower > 0 and part.value > _MOSTLY * gain.value
    through = f", mostly through {name} ({part.value:.3g})" if is_mostly else ""
    yield f"That is {gain.value:.3g} better than your first setting {interval}{through}."


LONG_SHOTS = "A long shot will probably do worse than the best so far, but may do far better."
_MANY_TRIALS = 50  # If these earn no trust, noise is a likely cause.


def has_pruner(model: TargetModel) -> bool:
    """Whether trials were pruned, or cut short in another way."""
    return bool((model.dataset.trials.states == "pruned").any() or not model.dataset.is_final.all())


def next_lines(advisor: Advisor, outlook: Outlook | None, count: int, reader: Reader) -> list[str]:
    """On the next `count` trials. There is no `outlook` from a surrogate without draws."""
    model = advisor.model
    aims = aims_of(advisor)
    if any(map(spoiling_option, aims)):
        return ["Next: change that option, and look again."]
    if outlook is None or outlook._grounds is Grounds.NO_TRUST:
        return [_explore(aims)]
    lines = []
    if outlook.pruned:
        which = "trials" if len(outlook.pruned) > 1 else "trial"
        names = model.dataset.trials.row_names
        numbers = listing(names.get(number, str(number)) for number in outlook.pruned)
        lines = [f"Pruned {which} {numbers} may beat the best if run to the end."]
    return [*lines, f"Next: {_action(advisor, outlook, count, reader)}"]


def _explore(aims: list[TargetModel]) -> str:
    for model in (model for model in aims if not model.is_trusted):
        n_trials = len(model.dataset.rows)
        line = f"Next: explore. Run about {max(20, n_trials):,} more trials with your own sampler."
        scatter = " Run the best setting a few times, too: if its values scatter, average runs."
        return line + scatter * (n_trials >= _MANY_TRIALS and not model.is_flat)
    return "Next: run more trials. This surrogate cannot tell what they would gain."


def _action(advisor: Advisor, outlook: Outlook, count: int, reader: Reader) -> str:
    model = advisor.model
    run = RUN_PROMISING_UNPRUNED if has_pruner(model) else RUN_PROMISING
    if outlook._grounds is Grounds.AT_THE_LIMIT:
        best = model.dataset.values[advisor.best_meeting()[0]]
        return f"stop. The best value, {best:g}, looks like the limit of what is possible."
    if outlook._grounds is Grounds.NONE_QUALIFIES:
        if outlook.action == "continue":
            return run.after("continue. No trial has finished within every limit yet.", reader)
        return "explore. No setting is likely to meet every limit: loosen one, or widen the ranges."
    if outlook._is_of_a_front:
        gain = f"add up to {share_label(outlook.gain.upper)} to the front's hypervolume"
        tolerance = f"{FRONT_TOLERANCE:.0%}"
    else:
        gain = f"gain up to {plain_number(outlook.gain.upper, 2)}"
        tolerance = f"the tolerance, {plain_number(tolerance_of(advisor), 2)}"
    trials = counted(count, "more trial")
    bounds = listing(
        f"{name} {'downwards' if side == 'low' else 'upwards'}"
        for name, side in outlook.widen.items()
    )
    if outlook.action == "continue":
        pressed = f" It may also pay to widen {bounds}." if bounds else ""
        return run.after(f"continue. {trials} may {gain}.{pressed}", reader)
    within = " in these ranges" * (outlook.action == "widen")
    if outlook._grounds is Grounds.ALL_TRIED:
        reason = f"No setting worth a run is left untried{within}."
    elif outlook.gain.upper == 0:
        reason = f"{trials}{within} would very probably gain nothing."
    else:
        reason = f"{trials}{within} may {gain}, but probably less than {tolerance}."
    if outlook.action == "widen":
        return f"widen {bounds}, where the results still improve. {reason}"
    return f"stop. {reason}"
