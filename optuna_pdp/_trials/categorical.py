"""A categorical parameter: its choices, their labels and their order.

A choice's *position* is its place on the axis. Its *code* numbers the choices from that of the best
trial on, so that no surrogate can depend on the order in which they were declared or tried.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import MAX_CHOICES
from optuna_pdp._utils.messages import SELECT_FEWER, InputError
from optuna_pdp._utils.text import numbered_if_equal

ABSENT = object()  # None is a legal choice, so it cannot mark a trial without the parameter
_MOST_UNTRIED_SHOWN = 30


class ObjectText(str):
    """A choice that a file gives only as an object's text, such as "StandardScaler()"."""

    __slots__ = ()


@dataclass(frozen=True, eq=False)
class Categorical:
    name: str
    choices: tuple[Any, ...]  # by position, with those that no trial took
    labels: tuple[str, ...]
    code_of_position: Floats  # NaN for a choice that was not taken
    n_unlisted: int  # untried choices that are too many for an axis
    merged: tuple[str, ...]  # choices that Optuna stores as an equal one, such as True beside 1
    distribution: Any  # the latest

    @classmethod
    def of(cls, name: str, seen: Sequence[Any], distributions: Sequence[Any]) -> Categorical:
        declared = [choice for d in distributions for choice in getattr(d, "choices", ())]
        taken = {choice_key(value): value for value in seen}
        known = {choice_key(value): value for value in declared} | taken
        numbers = {value for value in taken.values() if isinstance(value, (int, float))}
        merged = [
            key
            for key, value in known.items()
            if key not in taken and isinstance(value, (int, float)) and value in numbers
        ]
        untried = [key for key in known if key not in taken and key not in merged]
        unlisted = untried if len(untried) > _MOST_UNTRIED_SHOWN else []
        hidden = {*merged, *unlisted}
        choices = _in_axis_order([value for key, value in known.items() if key not in hidden])
        codes = {key: code for code, key in enumerate(taken)}
        return cls(
            name=name,
            choices=choices,
            labels=_distinct_labels(choices),
            code_of_position=np.array(
                [codes.get(choice_key(value), np.nan) for value in choices], float
            ),
            n_unlisted=len(unlisted),
            merged=tuple(repr(known[key]) for key in merged),
            distribution=distributions[-1],
        )

    def narrowed(self, seen: Floats) -> Categorical:
        """The same axis, with codes only for the choices at these positions."""
        taken, first_seen = np.unique(seen.astype(int), return_index=True)
        if len(taken) > MAX_CHOICES:
            raise InputError(
                f"Parameter {self.name!r} took {len(taken):,} choices, and the limit is "
                f"{MAX_CHOICES:,}.",
                SELECT_FEWER,
            )
        codes = np.full(len(self.choices), np.nan)
        codes[taken[np.argsort(first_seen)]] = np.arange(len(taken))
        return replace(self, code_of_position=codes)

    @property
    def n_codes(self) -> int:
        return max(1, int(np.isfinite(self.code_of_position).sum()))

    @property
    def varies(self) -> bool:
        return self.n_codes > 1

    @property
    def discrete(self) -> bool:
        return True

    def positions(self, values: Sequence[Any]) -> Floats:
        # A number that is not a choice itself, such as 1.0, finds an equal choice, as in Optuna.
        by_number = {c: i for i, c in enumerate(self.choices) if isinstance(c, (int, float))}
        by_key = {choice_key(choice): i for i, choice in enumerate(self.choices)}

        def position(value: Any) -> float:
            found = by_key.get(choice_key(value))
            if found is None and isinstance(value, (int, float, np.number)):
                found = by_number.get(value)  # type: ignore[arg-type]
            return math.nan if found is None else found

        return np.array([position(value) for value in values], float)

    def codes(self, positions: Floats) -> Floats:
        codes = self.code_of_position[np.nan_to_num(positions).astype(int)]
        return np.where(np.isnan(positions), np.nan, codes)

    def position_of_code(self, codes: Floats) -> Floats:
        return np.argsort(self.code_of_position)[codes.astype(int)].astype(float)

    def value(self, position: float) -> Any:
        return self.choices[int(position)]

    def label(self, position: float) -> str:
        return self.labels[int(position)]

    def grid(self, size: int) -> Floats:
        """Every choice that has a code, whatever the size."""
        return np.flatnonzero(np.isfinite(self.code_of_position)).astype(float)

    def legal(self, positions: Floats) -> Floats:
        return positions

    def from_uniform(self, uniform: Floats) -> Floats:
        return np.minimum(np.floor(uniform * self.n_codes), self.n_codes - 1)

    def quadrature(self) -> tuple[Floats, Floats]:
        return np.arange(self.n_codes, dtype=float), np.full(self.n_codes, 1 / self.n_codes)


def choice_key(value: Any) -> Hashable:
    """Tells 1 from "1" and True, matches NaN with itself, and takes unhashable choices."""
    if isinstance(value, str) or value is ABSENT:
        return value
    if isinstance(value, np.generic):
        return choice_key(value.item())
    return (type(value).__name__, repr(value))


def _in_axis_order(choices: list[Any]) -> tuple[Any, ...]:
    numeric = all(
        isinstance(c, (int, float, np.number)) and not isinstance(c, bool) and c == c
        for c in choices
    )
    return tuple(sorted(choices) if numeric else choices)


def _distinct_labels(choices: Sequence[Any]) -> tuple[str, ...]:
    """Each choice as typed. Text is quoted only where it could be mistaken or missed."""
    plain = [str(choice) for choice in choices]
    counts = Counter(plain)
    labels = [
        f'"{text}"'
        if isinstance(choice, str) and (counts[text] > 1 or not text or text != text.strip())
        else text
        for choice, text in zip(choices, plain, strict=True)
    ]
    return numbered_if_equal(labels)
