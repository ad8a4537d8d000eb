"""Tells the choice None from an absent parameter. pandas saves both as a blank."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import Any

from optuna_pdp._tables.results import Results
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._words import listing

_MOST_BRANCHES = 12


def restore_none_in_search(results: Results, keys: Sequence[frozenset[str] | None]) -> None:
    """`keys` has the parameters that each row was given, where the table tells."""
    read, guessed = dict(results.params), []
    for name, values in read.items():
        blanks = [value is ABSENT for value in values]
        if not any(blanks):
            continue
        told = {name in own for own in compress(keys, blanks) if own}
        is_none = True in told if told else not _is_conditional(name, read)
        if is_none and not told:
            guessed.append(name)
        results.params[name] = [
            None if blank and (is_none if own is None else name in own) else value
            for value, blank, own in zip(values, blanks, keys, strict=True)
        ]
    _note(results, guessed)


def restore_none_in_export(results: Results) -> None:
    """Only beside a lone word, as in [None, "balanced"], which would else be a constant."""
    has_value = [not lacks for lacks in results.lacks_value()]  # Other runs may have broken off.
    read = {name: list(compress(values, has_value)) for name, values in results.params.items()}
    guessed = []
    for name, values in read.items():
        seen = set(values)
        is_lone_word = len(seen) == 2 and set(map(type, seen)) == {str, type(ABSENT)}
        if is_lone_word and not _is_conditional(name, read):
            guessed.append(name)
            results.params[name] = [None if v is ABSENT else v for v in results.params[name]]
    _note(results, guessed)


def _is_conditional(name: str, params: Mapping[str, list[Any]]) -> bool:
    """Whether a few choices of another parameter tell where this one is blank."""
    blanks = [value is ABSENT for value in params[name]]
    for other, values in params.items():
        n_choices = len(set(values))
        is_few = other != name and n_choices <= min(_MOST_BRANCHES, len(values) / 2)
        if is_few and len(set(zip(values, blanks, strict=True))) == n_choices:
            return True
    return False


def _note(results: Results, guessed: list[str]) -> None:
    if guessed:
        results.notes.append(f"A blank is read as the choice None in {listing(guessed)}.")
