"""Sentences on what reading a study left out."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from optuna_pdp._data.distributions import Edit
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Response
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import AVERAGE_OUT, KEEP_OUTLIERS, USE_PRUNED, Note, caution, info

_MANY_STOPPED = 0.2
_NUISANCE = re.compile(
    r"(^|[\W_])(seed|random_state)$|^(cv_?)?(fold|repeat|repetition|replicate)(_?(id|idx|index))?$",
    re.IGNORECASE,
)
_REASONS = {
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

LEFT_OUT = info("Left out {count:#trial} ({reasons:20}).")
LEFT_OUT_INFINITE = caution(LEFT_OUT.template)
_SURVIVORS = caution(
    "{share:.0%} of the trials {how}, so the curves describe the survivors and may look too good "
    "where many were stopped.",
    "{share:.0%} {how}: curves describe the survivors.",
)
SURVIVORS_BY_CHOICE = replace(_SURVIVORS, remedy=USE_PRUNED)
PENALTY = caution(
    "{count:#trial} returned exactly {values}, far from all other values: taken for a penalty, "
    "and counted as failed.",
    "{count:#trial} at {values} taken for a penalty.",
    KEEP_OUTLIERS,
)
CONSTANT = info("Only one value was seen, so there is no curve and the importance is 0: {items}.")
UNTRIED = info("No completed trial to model, so no value, for: {items}.")
_MERGED = info("Stored by Optuna as an equal choice, and counted with it: {items}.")
IRREGULAR = info(
    "Missing from some trials by no rule, and averaged over those that have it: {items}."
)
_ADDED = info("Added mid-study, and averaged over the trials that have it: {items}.")
DROPPED = info("Dropped mid-study, and averaged over the trials that had it: {items}.")
_UNMODELLED = info("Only in trials that were left out, so not modelled: {items}.")
_AVERAGED_OUT = info("Averaged out evenly, as a nuisance: {items}.")
LIKE_A_NUISANCE = info("Is {items} something that nobody can choose?", remedy=AVERAGE_OUT)


def left_out_notes(trials: Trials, response: Response) -> list[Note]:
    lacking = ~np.isfinite(response.values)
    why = np.where(np.isnan(response.values), "valueless", "infinite")
    if response.kind != "report":
        why = np.where(trials.states == "complete", why, trials.states)
        why = np.where((why == "pruned") & trials.failed, "failed", why)
    penalties = np.full(len(lacking), np.nan) if response.penalties is None else response.penalties
    why = np.where(np.isnan(penalties), why, "failed")
    left_out = Counter(why[lacking].tolist()) + Counter(trials.n_without_row)
    notes = list(_penalty_notes(penalties))
    if not left_out:
        return notes
    parts = [f"{left_out[key]:,} {reason}" for key, reason in _REASONS.items() if key in left_out]
    parts = parts if len(parts) > 1 else [_REASONS[key] for key in left_out]
    kind = LEFT_OUT_INFINITE if "infinite" in left_out else LEFT_OUT
    notes.insert(0, kind(count=left_out.total(), reasons=parts))
    stopped = {key: left_out[key] for key in ("pruned", "failed") if key in left_out}
    n_stopped, n_kept = sum(stopped.values()), int(np.sum(~lacking))
    share = n_stopped / max(1, n_stopped + n_kept)
    if share >= _MANY_STOPPED and not response.is_probability:
        how = " or ".join("were pruned" if key == "pruned" else key for key in stopped)
        is_chosen = "pruned" in stopped and trials.options.pruned == "ignore"
        notes.append((SURVIVORS_BY_CHOICE if is_chosen else _SURVIVORS)(share=share, how=how))
    return notes


def _penalty_notes(penalties: Floats) -> Iterator[Note]:
    if len(found := penalties[~np.isnan(penalties)]):
        values = " or ".join(f"{value:.6g}" for value in np.unique(found))
        yield PENALTY(count=len(found), values=values)


def space_notes(space: Space, rows: Floats, edits: Mapping[int, Edit]) -> list[Note]:
    parameters = space.parameters
    modelled = [
        parameters[column] for columns in space.columns_by_name.values() for column in columns
    ]
    subjects = {
        CONSTANT: [f"{p.name} = {p.label(p.grid(2)[0])}" for p in modelled if not p.varies],
        UNTRIED: [text for p in modelled if isinstance(p, Categorical) for text in _untried(p)],
        _MERGED: [
            f"{p.name} = {text}"
            for p in parameters
            if isinstance(p, Categorical)
            for text in p.merged
        ],
        IRREGULAR: [
            f"{parameters[c].name} ({np.isfinite(rows[:, c]).sum():,} of {len(rows):,})"
            for c in space.irregular
            if c not in edits
        ],
        _ADDED: [
            f"{parameters[c].name} (from trial {e.number})" for c, e in edits.items() if e.is_added
        ],
        DROPPED: [
            f"{parameters[c].name} (up to trial {e.number})"
            for c, e in edits.items()
            if not e.is_added
        ],
        _UNMODELLED: [
            parameters[c].name for c in space.unmodelled if parameters[c].name not in space.nuisance
        ],
        _AVERAGED_OUT: list(space.nuisance),
        LIKE_A_NUISANCE: [p.name for p in modelled if p.varies and _NUISANCE.search(p.name)],
    }
    return [kind(items=items) for kind, items in subjects.items() if items]


def _untried(parameter: Categorical) -> Iterator[str]:
    for position in np.flatnonzero(np.isnan(parameter.code_of_position)):
        yield f"{parameter.name} = {parameter.labels[position]}"
    if parameter.n_unlisted:
        yield f"{parameter.n_unlisted:,} choices of {parameter.name}"
