"""Reads several studies at once, and pools the trials of those that share their objective.

A pooled study is called a *round*. Its trials get numbers that go on from those of the round
before, so that all else can treat the pool as one study. Users see only their own numbers.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from itertools import combinations
from typing import Any

from optuna.distributions import (
    BaseDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._data.counts import mixes_counts_and_fractions
from optuna_pdp._data.parameters import choice_key, distribution_of_choices
from optuna_pdp._data.snapshot import AlteredTrial, Round, Snapshot
from optuna_pdp._utils.messages import FIT_ACROSS, InputError, Note, info
from optuna_pdp._utils.text import listing, numbered_if_equal

POOLED = info("The trials of {names} are modelled together, as runs of one objective.")
COPIED = info(
    "Left out {count:#trial} with the very setting and result of an earlier study's, as copies."
)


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


def study_labels(snapshots: Sequence[Snapshot]) -> dict[str, str]:
    """Return each study's name, or its place if Optuna has named it "no-name-" and a UUID."""
    names = [snapshot.name for snapshot in snapshots]
    labels = {}
    for place, name in enumerate(names, start=1):
        by_place = f"study #{place}"
        is_unnamed = name.startswith("no-name-") and by_place not in names
        labels[name] = by_place if is_unnamed else name
    return labels


def pool(snapshots: Sequence[Snapshot], names_with_default: Iterable[str] = ()) -> Snapshot:
    """Return one snapshot with the trials of all these studies, in order.

    Args:
        snapshots: Those of `snapshots_of`. A single one is returned as it is.
        names_with_default: Parameters that have a value even in a study that did not tune them.

    Raises:
        InputError: If the studies differ in their objectives, or one shares no parameter.
    """
    if len(snapshots) == 1:
        return snapshots[0]
    _check_same_objectives(snapshots)
    _check_share_parameters(snapshots, set(names_with_default))

    rounds = _rounds_of(snapshots)
    covering = _covering_distributions(snapshots)
    trials: list[Any] = []
    durations_by_run: dict[str, set[timedelta | None]] = {}
    for snapshot, this_round in zip(snapshots, rounds, strict=True):
        new_trials = [trial for trial in snapshot.trials if not _is_copy(trial, durations_by_run)]
        # A table declares no ranges, so its own values must not seem to narrow the earlier ones.
        distributions = covering if snapshot.is_from_a_table else {}
        trials += _renumbered(new_trials, this_round, snapshot.row_names(), distributions)
        for trial in new_trials:
            durations_by_run.setdefault(_run_key(trial), set()).add(trial.duration)

    metric_names = [snapshot.metric_names for snapshot in snapshots if snapshot.metric_names]
    return PooledSnapshot(
        name=listing(this_round.label for this_round in rounds),
        trials=trials,
        directions=snapshots[-1].directions,
        metric_names=metric_names[-1] if metric_names else None,
        system_attrs={},
        rounds=rounds,
        parts=tuple(snapshots),
    )


@dataclass(frozen=True)
class PooledSnapshot(Snapshot):
    """The trials of several studies as one. What it says of itself comes from its `parts`."""

    parts: tuple[Snapshot, ...] = ()

    @property
    def is_from_a_table(self) -> bool:
        return any(part.is_from_a_table for part in self.parts)

    @property
    def is_preferential(self) -> bool:
        return any(part.is_preferential for part in self.parts)

    @property
    def is_chronological(self) -> bool:
        return all(part.is_chronological for part in self.parts)

    @property
    def table_scales(self) -> dict[str, str]:
        scales: dict[str, str] = {}
        for part in self.parts:
            scales |= part.table_scales
        # Another study may have a value that the table's scale cannot hold.
        return {
            name: scale
            for name, scale in scales.items()
            if all(_fits_scale(trial.params.get(name, 1), scale) for trial in self.trials)
        }

    @property
    def source_notes(self) -> list[Note]:
        notes = [POOLED(names=[this_round.label for this_round in self.rounds])]
        n_copies = sum(len(part.trials) for part in self.parts) - len(self.trials)
        if n_copies:
            notes.append(COPIED(count=n_copies))
        for part, this_round in zip(self.parts, self.rounds, strict=True):
            for note in part.source_notes:
                notes.append(note.kind(sentence=f"{this_round.label}: {note.finding}"))
        return notes

    def row_names(self) -> dict[int, str]:
        return {trial.number: AlteredTrial.label_of(trial) for trial in self.trials}


def _fits_scale(value: Any, scale: str) -> bool:
    """Tell whether a parameter's value has a place on a "linear" or a "log" axis."""
    return type(value) in (int, float) and (scale != "log" or value > 0)


def _check_same_objectives(snapshots: Sequence[Snapshot]) -> None:
    """Raise an `InputError` if the directions differ, or a named objective has another place."""
    for first, second in combinations(snapshots, 2):
        if first.directions != second.directions:
            raise InputError(
                f"The studies cannot share one objective: {first.name!r} is set to "
                f"{listing(first.directions)}, and {second.name!r} to "
                f"{listing(second.directions)}.",
                FIT_ACROSS,
            )
        first_names = first.metric_names or ()
        second_names = second.metric_names or ()
        for index, name in enumerate(first_names):
            if name in second_names and second_names.index(name) != index:
                raise InputError(
                    f"The studies have their objectives in different orders: {name!r} is number "
                    f"{index} in {first.name!r}, and {second_names.index(name)} in "
                    f"{second.name!r}.",
                    FIT_ACROSS,
                )


def _check_share_parameters(snapshots: Sequence[Snapshot], names_with_default: set[str]) -> None:
    """Raise an `InputError` if a study has parameters, but none that another study has too."""
    names_by_study = {
        snapshot.name: {name for trial in snapshot.trials for name in trial.params}
        for snapshot in snapshots
    }
    for study_name, names in names_by_study.items():
        other_names = set().union(
            *(theirs for other, theirs in names_by_study.items() if other != study_name)
        )
        shared = names & (other_names | names_with_default)
        if names and other_names and not shared:
            raise InputError(
                f"{study_name!r} shares no parameter with the other studies. It has "
                f"{listing(sorted(names))}, and they have {listing(sorted(other_names))}. "
                "Parameters are matched by name. Leave that study out."
            )


def _rounds_of(snapshots: Sequence[Snapshot]) -> tuple[Round, ...]:
    """Give each study its stretch of the pool's trial numbers."""
    rounds = []
    first_number = 0
    labels = study_labels(snapshots)
    for snapshot in snapshots:
        rounds.append(Round(snapshot.name, labels[snapshot.name], first_number))
        first_number += max((trial.number for trial in snapshot.trials), default=-1) + 1
    return tuple(rounds)


def _is_copy(trial: FrozenTrial, durations_by_run: Mapping[str, set[timedelta | None]]) -> bool:
    """Tell whether a trial was added from an earlier study, as for a warm start, and not run again.

    `Study.add_trial` keeps a trial's times, and `create_trial` gives it no duration.
    """
    if not trial.state.is_finished():
        return False
    earlier_durations = durations_by_run.get(_run_key(trial))
    if earlier_durations is None:
        return False
    return not trial.duration or trial.duration in earlier_durations


def _renumbered(
    trials: Iterable[FrozenTrial],
    this_round: Round,
    row_names: Mapping[int, str],
    distributions: Mapping[str, BaseDistribution],
) -> Iterator[AlteredTrial]:
    """Yield a study's trials with the pool's numbers, and with these distributions for theirs."""
    offset = this_round.first_number
    for trial in trials:
        own_label = row_names.get(trial.number, f"trial {trial.number}")
        pooled = AlteredTrial.of(trial)
        pooled.number = offset + trial.number
        pooled.label = f"{this_round.label}, {own_label}"
        pooled.system_attrs = _with_retries_renumbered(trial.system_attrs, offset)
        if distributions:
            pooled.distributions = {
                name: distributions.get(name, own) for name, own in trial.distributions.items()
            }
        yield pooled


def _with_retries_renumbered(system_attrs: dict[str, Any], offset: int) -> dict[str, Any]:
    """Return a trial's system attributes, with the numbers of its earlier attempts moved on."""
    if "failed_trial" not in system_attrs:
        return system_attrs
    first_attempt = offset + system_attrs["failed_trial"]
    attempts = [offset + number for number in system_attrs.get("retry_history", ())]
    return {**system_attrs, "failed_trial": first_attempt, "retry_history": attempts}


def _covering_distributions(snapshots: Sequence[Snapshot]) -> dict[str, BaseDistribution]:
    """Return for each parameter of the tables a distribution that covers it in all of them."""
    inferred_by_name: dict[str, list[BaseDistribution]] = {}
    values_by_name: dict[str, list[Any]] = {}
    for snapshot in snapshots:
        if not snapshot.is_from_a_table:
            continue
        inferred: dict[str, BaseDistribution] = {}
        for trial in snapshot.trials:
            inferred |= trial.distributions
            for name, value in trial.params.items():
                values_by_name.setdefault(name, []).append(value)
        for name, distribution in inferred.items():
            inferred_by_name.setdefault(name, []).append(distribution)
    return {
        name: _covering(name, inferred, values_by_name[name])
        for name, inferred in inferred_by_name.items()
    }


def _covering(name: str, distributions: Sequence[Any], values: list[Any]) -> BaseDistribution:
    """Return one distribution for a parameter's values, from those that its tables gave it.

    If any table shows that it takes only certain values, all that were tried are its choices.
    """
    if all(distribution == distributions[0] for distribution in distributions):
        return distributions[0]
    has_choices = any(hasattr(distribution, "choices") for distribution in distributions)
    if has_choices or mixes_counts_and_fractions(name, values):
        distinct = {choice_key(value): value for value in values}
        return distribution_of_choices(list(distinct.values()))
    low = min(values)
    high = max(values)
    is_log = any(distribution.log for distribution in distributions) and low > 0
    if not all(isinstance(value, int) for value in values):
        return FloatDistribution(low, high, log=is_log)
    if is_log:
        return IntDistribution(low, high, log=True)
    steps = [distribution.step for distribution in distributions]
    offsets = [distribution.low - low for distribution in distributions]
    return IntDistribution(low, high, step=math.gcd(*steps, *offsets))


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
    params = [(name, choice_key(trial.params[name])) for name in sorted(trial.params)]
    return repr((params, trial.state, list(trial.values or ())))
