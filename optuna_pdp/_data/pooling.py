"""Reads several studies at once."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations

from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._utils.messages import InputError
from optuna_pdp._utils.text import numbered_if_equal


def snapshots_of(
    studies: Iterable[Study], needs_frozen_trials: bool = False, with_reports: bool = False
) -> list[Snapshot]:
    """Take a snapshot of each study, as `Snapshot.of` does. Equal names are numbered: "a #1".

    Raises:
        TypeError: If `studies` is no collection of studies.
        InputError: If it is empty, or has a study twice.
    """
    if isinstance(studies, (str, Mapping)) or not isinstance(studies, Iterable):
        raise TypeError(f"Expected a list of studies, not {type(studies).__name__}.")
    snapshots = [Snapshot.of(study, needs_frozen_trials, with_reports) for study in studies]
    return with_distinct_names(snapshots)


def with_distinct_names(snapshots: Sequence[Snapshot]) -> list[Snapshot]:
    """Number the snapshots that share a name. Raises if there is none, or if two are one study."""
    if not snapshots:
        raise InputError("The list of studies is empty. Give at least one.")
    for first, second in combinations(snapshots, 2):
        if _are_one_study(first, second):
            raise InputError(
                f"The study {first.name!r} is given twice, so its trials would count double. "
                "Give each study once."
            )
    names = numbered_if_equal([snapshot.name for snapshot in snapshots])
    return [replace(snapshot, name=name) for snapshot, name in zip(snapshots, names, strict=True)]


def _are_one_study(first: Snapshot, second: Snapshot) -> bool:
    """Tell whether two snapshots are of one study, even if it was loaded twice or has grown."""
    if first.name != second.name:
        return False
    pairs = [
        (one, other)
        for one, other in zip(first.trials, second.trials, strict=False)
        if one.state.is_finished() and other.state.is_finished()
    ]
    if not pairs:
        return len(first.trials) == len(second.trials)
    return all(
        one.duration == other.duration and _run_key(one) == _run_key(other) for one, other in pairs
    )


def _run_key(trial: FrozenTrial) -> str:
    """Return a text that is equal for trials with the same parameters, state and values."""
    return repr((sorted(trial.params.items()), trial.state, list(trial.values or ())))
