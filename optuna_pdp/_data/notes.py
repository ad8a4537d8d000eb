"""The notes that tell which trials a dataset leaves out, and what is odd about its parameters."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from optuna_pdp._data.distributions import Edit
from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import AVERAGE_OUT, KEEP_OUTLIERS, USE_PRUNED, Note, caution, info

_MANY_STOPPED = 0.2  # of the trials; from here on, the reader is warned of survivorship bias
_FAR_FROM_AN_END = 0.4  # of a range; TPE often leaves a smaller part untried at a bad end
_MOST_CHANCE_OF_GAP = (
    0.01  # under even sampling; a few trials leave wide gaps as a matter of course
)

# The names of parameters that nobody can choose, such as "seed", "model.random_state" or "cv_fold".
_NUISANCE_NAME = re.compile(
    r"(^|[\W_])(seed|random_state)$|^(cv_?)?(fold|repeat|repetition|replicate)(_?(id|idx|index))?$",
    re.IGNORECASE,
)

# Each reason for leaving a trial out, in the order of the note.
_WORDS_BY_REASON = {
    "pruned": "pruned",
    "failed": "failed",
    "duplicate": "pruned as duplicates",
    "retried": "failed and run again",
    "running": "running",
    "waiting": "waiting",
    "infinite": "with an infinite value",
    "valueless": "with no number for the target",
    "filtered": "rejected by trial_filter",
}

# On trials:
LEFT_OUT = info("Left out {count:#trial} ({reasons:20}).")
LEFT_OUT_INFINITE = caution(LEFT_OUT.template)
SURVIVORS = caution(
    "{share:.0%} of the trials {how}, and the model describes only the survivors. It may look too "
    "good where few survived.",
    "{share:.0%} {how}: the model describes only the survivors.",
)
SURVIVORS_BY_CHOICE = replace(SURVIVORS, remedy=USE_PRUNED)
PENALTY = caution(
    "{count:#trial} returned exactly {values}, far from all other values. That looks like a "
    "penalty, so such trials count as failed.",
    "{values} looks like a penalty: {count:#trial} counted as failed.",
    KEEP_OUTLIERS,
)

# On parameters:
CONSTANT = info("Only one value was tried, so there is no curve and the importance is 0: {items}.")
UNTRIED = info("Nothing is predicted for {items}, which no trial with a result has.")
PARTLY_TRIED = info("Importances cover only the part of a range that has results: {items}.")
_MERGED = info("Optuna cannot tell {items} from an equal choice, so the two count as one.")
IRREGULAR = info(
    "Only some trials have {items}, and we found no rule for which. Averages use those trials."
)
_ADDED = info("Added mid-study: {items}. Averages use the trials that have it.")
DROPPED = info("Dropped mid-study: {items}. Averages use the trials that had it.")
_UNMODELLED = info("The model leaves out {items}, which no trial with a result has.")
_AVERAGED_OUT = info("All results are averages over the values of {items}.")
LIKE_A_NUISANCE = info(
    "Is {items} a matter of chance, rather than something to tune?", remedy=AVERAGE_OUT
)


def left_out_notes(trials: Trials, response: Response) -> list[Note]:
    """Return the notes on the trials that have no finite value of this response.

    They give the counts by reason, then any penalties, then a warning if many trials were stopped.
    """
    n_left_out = _count_left_out(trials, response)
    notes = [
        _counts_note(n_left_out),
        _penalty_note(response),
        _survivors_note(trials, response, n_left_out),
    ]
    return [note for note in notes if note is not None]


def space_notes(
    space: Space, rows: Floats, edits: Mapping[int, Edit], trials: Trials
) -> list[Note]:
    """Return one note for each way in which some of the parameters are not modelled as usual."""
    names = space.names
    modelled = [
        space.parameters[column] for columns in space.columns_by_name.values() for column in columns
    ]
    constant = []
    like_a_nuisance = []
    for parameter in modelled:
        if not parameter.varies:
            only_position = parameter.grid(2)[0]
            constant.append(f"{parameter.name} = {parameter.label(only_position)}")
        elif _NUISANCE_NAME.search(parameter.name):
            like_a_nuisance.append(parameter.name)

    irregular = []
    for column in space.irregular:
        if column not in edits:
            n_present = np.isfinite(rows[:, column]).sum()
            irregular.append(f"{names[column]} ({n_present:,} of {len(rows):,})")

    added = []
    dropped = []
    for column, edit in edits.items():
        if edit.is_added:
            added.append(f"{names[column]} (from {trials.label(edit.trial_number)})")
        else:
            dropped.append(f"{names[column]} (up to {trials.label(edit.trial_number)})")

    unmodelled = [names[column] for column in space.unmodelled]
    items_by_kind = {
        CONSTANT: constant,
        UNTRIED: list(_untried_choices(modelled)),
        PARTLY_TRIED: list(_partly_tried_ranges(space, rows)),
        _MERGED: list(_merged_choices(space.parameters)),
        IRREGULAR: irregular,
        _ADDED: added,
        DROPPED: dropped,
        _UNMODELLED: [name for name in unmodelled if name not in space.nuisance],
        _AVERAGED_OUT: list(space.nuisance),
        LIKE_A_NUISANCE: like_a_nuisance,
    }
    return [kind(items=items) for kind, items in items_by_kind.items() if items]


def _count_left_out(trials: Trials, response: Response) -> Counter[str]:
    """Count the study's trials that have no finite value, by the keys of `_WORDS_BY_REASON`."""
    reasons = np.where(np.isnan(response.values), "valueless", "infinite")
    if response.kind != "report":  # A trial may have a report, however it ended.
        reasons = np.where(trials.states == "complete", reasons, trials.states)
        reasons = np.where((reasons == "pruned") & trials.failed, "failed", reasons)
    if response.penalties is not None:
        reasons = np.where(np.isnan(response.penalties), reasons, "failed")
    is_left_out = ~np.isfinite(response.values)
    return Counter(reasons[is_left_out].tolist()) + Counter(trials.n_without_row)


def _counts_note(n_left_out: Counter[str]) -> Note | None:
    """Return the note on how many trials were left out and why, if any were."""
    if not n_left_out:
        return None
    if len(n_left_out) == 1:
        reasons = [_WORDS_BY_REASON[reason] for reason in n_left_out]
    else:
        reasons = [
            f"{n_left_out[reason]:,} {words}"
            for reason, words in _WORDS_BY_REASON.items()
            if reason in n_left_out
        ]
    kind = LEFT_OUT_INFINITE if "infinite" in n_left_out else LEFT_OUT
    return kind(count=n_left_out.total(), reasons=reasons)


def _penalty_note(response: Response) -> Note | None:
    """Return the note on the values that were taken for penalties, if any were."""
    if response.penalties is None:
        return None
    penalties = response.penalties[~np.isnan(response.penalties)]
    if not len(penalties):
        return None
    values = " or ".join(f"{value:.6g}" for value in np.unique(penalties))
    return PENALTY(count=len(penalties), values=values)


def _survivors_note(trials: Trials, response: Response, n_left_out: Counter[str]) -> Note | None:
    """Return the warning that the curves describe the survivors, if many trials were stopped."""
    n_pruned = n_left_out["pruned"]
    n_failed = n_left_out["failed"]
    n_stopped = n_pruned + n_failed
    n_kept = int(np.isfinite(response.values).sum())
    stopped_fraction = n_stopped / max(1, n_stopped + n_kept)
    if stopped_fraction < _MANY_STOPPED or response.is_probability:
        return None
    endings = []
    if n_pruned:
        endings.append("were pruned")
    if n_failed:
        endings.append("failed")
    is_by_choice = n_pruned > 0 and trials.options.pruned == "ignore"
    kind = SURVIVORS_BY_CHOICE if is_by_choice else SURVIVORS
    return kind(share=stopped_fraction, how=" or ".join(endings))


def _untried_choices(parameters: Iterable[Parameter]) -> Iterator[str]:
    """Name each choice that no modelled trial took, or count them where they are too many."""
    for parameter in parameters:
        if not isinstance(parameter, Categorical):
            continue
        for position in np.flatnonzero(np.isnan(parameter.code_of_position)):
            yield f"{parameter.name} = {parameter.labels[position]}"
        if parameter.n_unlisted:
            yield f"{parameter.n_unlisted:,} choices of {parameter.name}"


def _partly_tried_ranges(space: Space, rows: Floats) -> Iterator[str]:
    """Name each number whose trials all lie far from an end of its range, with both ranges."""
    for column in space.varying:
        parameter = space.parameters[column]
        if not isinstance(parameter, Numeric) or not hasattr(parameter.distribution, "low"):
            continue
        low, high = parameter.current_range
        if parameter.is_dependent or low == high:
            continue
        as_declared = replace(parameter, low=low, high=high, log=parameter.distribution.log)
        lowest, highest = as_declared.codes(np.array([parameter.low, parameter.high]))
        gap = min(max(lowest, 1 - highest), 1.0)
        n_trials = np.isfinite(rows[:, column]).sum()
        if gap >= _FAR_FROM_AN_END and (1 - gap) ** n_trials < _MOST_CHANCE_OF_GAP:
            tried = f"{parameter.label(parameter.low)} to {parameter.label(parameter.high)}"
            declared = f"{parameter.label(low)} to {parameter.label(high)}"
            yield f"{space.title(column)} from {tried} (declared {declared})"


def _merged_choices(parameters: Iterable[Parameter]) -> Iterator[str]:
    """Name each choice that Optuna stores as an equal one."""
    for parameter in parameters:
        if isinstance(parameter, Categorical):
            for choice in parameter.merged_choices:
                yield f"{parameter.name} = {choice}"
