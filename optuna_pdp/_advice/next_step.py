"""The summary's last lines: the action, with its reason and its number."""

from __future__ import annotations

from optuna_pdp._advice.acquisition import aims_of
from optuna_pdp._advice.outlook import FRONT_TOLERANCE, Grounds, Outlook
from optuna_pdp._advice.pick import tolerance_of
from optuna_pdp._analysis.feasibility import best_meeting
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.notes import spoiling_option
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._utils.messages import RUN_PROMISING, RUN_PROMISING_UNPRUNED, Reader
from optuna_pdp._utils.text import counted, listing, plain_number, share_label

LONG_SHOTS = "A long shot will probably do worse than the best so far, but may do far better."
_MANY_TRIALS = 50  # If these earn no trust, noise is a likely cause.


def has_pruner(model: TargetModel) -> bool:
    """Whether trials were pruned, or cut short in another way."""
    return bool((model.dataset.trials.states == "pruned").any() or not model.dataset.is_final.all())


def next_lines(
    model: TargetModel, outlook: Outlook | None, count: int, required: Requirements, reader: Reader
) -> list[str]:
    """On the next `count` trials. There is no `outlook` from a surrogate without draws."""
    aims = aims_of(model, required)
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
    return [*lines, f"Next: {_action(model, outlook, count, required, reader)}"]


def _explore(aims: list[TargetModel]) -> str:
    for model in (model for model in aims if not model.is_trusted):
        n_trials = len(model.dataset.rows)
        line = f"Next: explore. Run about {max(20, n_trials):,} more trials with your own sampler."
        scatter = " Run the best setting a few times, too: if its values scatter, average runs."
        return line + scatter * (n_trials >= _MANY_TRIALS and not model.is_flat)
    return "Next: run more trials. This surrogate cannot tell what they would gain."


def _action(
    model: TargetModel, outlook: Outlook, count: int, required: Requirements, reader: Reader
) -> str:
    run = RUN_PROMISING_UNPRUNED if has_pruner(model) else RUN_PROMISING
    if outlook._grounds is Grounds.AT_THE_LIMIT:
        best = model.dataset.values[best_meeting(model, required)[0]]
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
        tolerance = f"the tolerance, {plain_number(tolerance_of(model, required), 2)}"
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
