"""One parameter, numeric or categorical: its axis, its legal values, and its codes.

A value has two numeric forms, and NaN stands for an absent parameter in both:

| Form       | Use                   | `Numeric`                        | `Categorical`         |
|------------|-----------------------|----------------------------------|-----------------------|
| *position* | where it is drawn     | the number itself                | its place on the axis |
| *code*     | what a surrogate sees | the range seen, scaled to [0, 1] | 0, 1, 2, ...          |

Choices are coded from that of the best trial on, so that no surrogate can depend on the order in
which they were declared or tried. Both classes have the same methods for converting and sampling.
"""

from __future__ import annotations

import contextlib
import json
import math
import warnings
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, IntDistribution

from optuna_pdp._data.targets import as_number
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.checks import MAX_CHOICES
from optuna_pdp._utils.messages import SELECT_FEWER, InputError
from optuna_pdp._utils.text import digits_across, digits_apart, number_label, numbered_if_equal

ABSENT = object()  # None is a legal choice, so it cannot mark a trial without the parameter

_CONTAINERS = (tuple, list, dict)  # the choices that a storage may give back in another form
_STEP_ROUNDING = 1e-6  # in steps; a value this near to a step is on it, but for rounding
_END_ROUNDING = 1e-12  # relative; Optuna's own 0.6000000000000001 lies in a range up to 0.6
_CODE_DECIMALS = 13  # so that values which differ only by rounding get one code
_QUADRATURE_NODES = 128  # bounds the cost of an integral over one number
_MOST_UNTRIED_SHOWN = 30  # more untried choices would crowd the axis, and are only counted
_WIDENING = 0.5  # how far each end of a range moves out, as a fraction of it on its own scale
_MOST_WIDENING_FACTOR = 10.0  # keeps an end within a decade, on a log scale or on its way to zero


@dataclass(frozen=True, eq=False)
class Numeric:
    """A float or integer parameter, with the range that the trials cover."""

    name: str
    low: float  # the smallest value seen, which has the code 0
    high: float  # the largest, which has the code 1
    declared_range: tuple[float, float]  # the range that holds all of its distributions
    log: bool
    integer: bool
    step: float | None  # if all of its distributions have the same steps
    step_origin: float  # one legal value, from which `step` counts
    levels: Floats | None  # the values seen, on a grid or where the steps changed in the study
    distribution: Any  # the latest
    has_one_range: bool  # all of its distributions have the same ends
    given_as_integers: frozenset[int] = frozenset()  # among floats, as the 2 of [0.5, 1.0, 2]
    is_dependent: bool = False  # its distribution varies with other parameters, and not over time

    @classmethod
    def of(cls, name: str, seen: Floats, distributions: Sequence[Any]) -> Numeric:
        """Merge the distributions that `name` had, latest last, with the values that it took."""
        latest = distributions[-1]
        is_stepped = all(distribution.step is not None for distribution in distributions)
        has_same_steps = is_stepped and all(
            _have_same_steps(distribution, latest) for distribution in distributions
        )
        ranges = [(distribution.low, distribution.high) for distribution in distributions]
        smallest = float(seen.min())
        return cls(
            name=name,
            low=smallest,
            high=float(seen.max()),
            declared_range=(min(low for low, _ in ranges), max(high for _, high in ranges)),
            log=any(distribution.log for distribution in distributions) and smallest > 0,
            integer=all(
                isinstance(distribution, IntDistribution) for distribution in distributions
            ),
            step=latest.step if has_same_steps else None,
            step_origin=latest.low,
            levels=np.unique(seen) if is_stepped and not has_same_steps else None,
            distribution=latest,
            has_one_range=len(set(ranges)) == 1,
        )

    def narrowed(self, seen: Floats) -> Numeric:
        """Return the same axis, with codes and grids that span only these positions."""
        if not len(seen):
            return replace(self, high=self.low)
        levels = None if self.levels is None else np.unique(seen)
        return replace(self, low=float(seen.min()), high=float(seen.max()), levels=levels)

    @property
    def varies(self) -> bool:
        """Whether it took more than one value."""
        # One stepped value can be stored as both 0.3 and 0.30000000000000004.
        return self.high - self.low > 1e-15 * max(abs(self.low), abs(self.high))

    @property
    def discrete(self) -> bool:
        """Whether it has steps or levels, and not every value of its range."""
        return self.step is not None or self.levels is not None

    @property
    def keeps_to_levels(self) -> bool:
        """Whether the values seen are all that the objective is known to accept."""
        knows_steps = hasattr(self.distribution, "step") and self.step == self.distribution.step
        return self.levels is not None and not knows_steps

    @property
    def current_range(self) -> tuple[float, float]:
        """The range that holds now: the latest, or all of them if they follow other parameters."""
        if self.is_dependent or not hasattr(self.distribution, "low"):
            return self.declared_range
        return self.distribution.low, self.distribution.high

    @cached_property
    def digits(self) -> int:
        """The significant digits that tell its values apart, and an end such as 0.99999 from 1."""
        fewest = digits_across(self.low, self.high)
        return max(digits_apart([end, 1.0], fewest) for end in self.declared_range)

    @cached_property
    def _choice_by_position(self) -> dict[float, Any]:
        """Its numbers in their own types, if it was declared as a list of them."""
        choices = getattr(self.distribution, "choices", ())
        return {float(choice): choice for choice in choices if type(choice) in (int, float)}

    def positions(self, values: Sequence[Any]) -> Floats:
        """Return the positions of a user's values, with NaN for any that is no finite number."""
        return finite_numbers(values)

    def codes(self, positions: Floats) -> Floats:
        """Return the codes of these positions, with NaN for any outside a logarithm's domain."""
        if not self.varies:
            return positions * 0.0  # NaN stays.
        start, end = self._on_scale(np.array([self.low, self.high]))
        return np.round((self._on_scale(positions) - start) / (end - start), _CODE_DECIMALS)

    def position_of_code(self, codes: Floats) -> Floats:
        """Return the positions of these codes, without moving them to legal values."""
        start, end = self._on_scale(np.array([self.low, self.high]))
        on_scale = start + codes * (end - start)
        return np.exp(on_scale) if self.log else on_scale

    def value(self, position: float) -> Any:
        """Return the value at a position, as the int or float that the objective would get."""
        if position in self._choice_by_position:
            return self._choice_by_position[position]
        is_integer = self.integer and float(position).is_integer()
        if is_integer or position in self.given_as_integers:
            return int(position)
        return float(position)

    def label(self, position: float) -> str:
        """Return the value at a position as text."""
        return number_label(self.value(position), self.digits)

    def grid(self, size: int) -> Floats:
        """Return at most `size` distinct legal positions, from the smallest seen to the largest."""
        if not self.varies:
            return np.array([self.low])
        if self.levels is not None and len(self.levels) <= size:
            return self.levels
        if self.step is not None and (self.high - self.low) / self.step < size:
            inner = np.arange(self.low, self.high, self.step)
        else:
            inner = self.position_of_code(np.linspace(0, 1, size))[1:-1]
        inner = self._snap(inner)
        margin = _STEP_ROUNDING * (self.step or 0)
        inner = inner[(inner > self.low + margin) & (inner < self.high - margin)]
        ends = [self._without_rounding_error(self.low), self._without_rounding_error(self.high)]
        return np.unique([*ends, *inner])

    def nearest_legal(self, positions: Floats) -> Floats:
        """Return the nearest positions that the objective accepts, also between a grid's levels."""
        declared_low, declared_high = self.declared_range
        snapped = self._snap(positions, to_levels=self.keeps_to_levels)
        return np.clip(snapped, min(declared_low, self.low), max(declared_high, self.high))

    def from_uniform(self, uniform: Floats) -> Floats:
        """Turn numbers in [0, 1] into the codes of legal values, spread evenly over the scale."""
        if not self.varies:
            return uniform * 0.0
        if not self.discrete:
            return uniform
        if self.levels is not None:
            indices = (uniform * len(self.levels)).astype(int)
            return self.codes(self.levels.take(indices, mode="clip"))
        # Half a step beyond each end gives the end values their full probability.
        half_step = (self.step or 0) / 2
        start, end = self.codes(np.array([self.low - half_step, self.high + half_step]))
        positions = self._snap(self.position_of_code(start + uniform * (end - start)))
        return self.codes(np.clip(positions, self.low, self.high))

    def quadrature(self) -> tuple[Floats, Floats]:
        """Return the codes and weights that integrate over the distribution of `from_uniform`."""
        has_few_values = (
            self.discrete and len(self.grid(_QUADRATURE_NODES + 1)) <= _QUADRATURE_NODES // 2
        )
        # Equal codes are merged, so with few values a finer sample only makes the weights exact.
        n_samples = 32 * _QUADRATURE_NODES if has_few_values else _QUADRATURE_NODES
        midpoints = (np.arange(n_samples) + 0.5) / n_samples
        nodes, counts = np.unique(self.from_uniform(midpoints), return_counts=True)
        return nodes, counts / n_samples

    def _on_scale(self, positions: Floats) -> Floats:
        """Return the positions, or on a log scale their logarithms, with NaN where none exists."""
        if not self.log:
            return positions
        return np.log(np.where(positions > 0, positions, np.nan))

    def _snap(self, positions: Floats, to_levels: bool = True) -> Floats:
        """Move each position to the nearest level, or else to the nearest step, if there is any."""
        if self.levels is not None and to_levels:
            midpoints = (self.levels[1:] + self.levels[:-1]) / 2
            return self.levels[np.searchsorted(midpoints, positions)]
        if self.step is None:
            return positions
        n_steps = np.round((positions - self.step_origin) / self.step)
        snapped = self.step_origin + n_steps * self.step
        if self.integer:
            return snapped
        decimals = 11 - math.floor(math.log10(self.step))  # twelve significant digits of the step
        return np.round(snapped, decimals)

    def _without_rounding_error(self, position: float) -> float:
        """Drop a stepped value's rounding error, but keep a value enqueued between steps."""
        snapped = float(self._snap(np.array([position]))[0])
        is_on_a_step = abs(snapped - position) <= _STEP_ROUNDING * (self.step or 0)
        return snapped if is_on_a_step else position


@dataclass(frozen=True, eq=False)
class Categorical:
    """A parameter with a list of choices. Only those that some trial took have a code."""

    name: str
    choices: tuple[Any, ...]  # by position, with those that no trial took
    labels: tuple[str, ...]  # by position, all different
    code_of_position: Floats  # NaN for a choice that was not taken
    n_unlisted: int  # untried choices that are too many for an axis
    merged_choices: tuple[
        str, ...
    ]  # choices that Optuna stores as an equal one, such as True beside 1
    distribution: Any  # the latest
    is_dependent: bool = False  # its distribution varies with other parameters, and not over time

    @classmethod
    def of(cls, name: str, seen: Sequence[Any], distributions: Sequence[Any]) -> Categorical:
        """Merge the distributions that `name` had, latest last, with the values that it took."""
        distributions = [_with_plain_choices(distribution) for distribution in distributions]
        offers = [getattr(distribution, "choices", ()) for distribution in distributions]
        key_of = _exact_key if any(map(_has_choices_stored_alike, offers)) else choice_key
        declared = {key_of(choice): choice for offer in offers for choice in offer}
        taken = {key_of(value): _plain_choice(value) for value in seen}
        taken_numbers = {value for value in taken.values() if isinstance(value, (int, float))}
        choice_by_key = declared | taken
        # The latest declaration decides between a tuple and the list that a storage makes of it.
        choice_by_key |= {
            key: choice for key, choice in declared.items() if isinstance(choice, _CONTAINERS)
        }

        merged_keys = []
        untried_keys = []
        for key, choice in choice_by_key.items():
            if key in taken:
                continue
            if isinstance(choice, (int, float)) and choice in taken_numbers:
                merged_keys.append(key)
            else:
                untried_keys.append(key)
        unlisted_keys = untried_keys if len(untried_keys) > _MOST_UNTRIED_SHOWN else []

        off_axis = {*merged_keys, *unlisted_keys}
        on_axis = [choice for key, choice in choice_by_key.items() if key not in off_axis]
        choices = _in_axis_order(on_axis)
        code_by_key = {key: code for code, key in enumerate(taken)}
        codes = [code_by_key.get(key_of(choice), np.nan) for choice in choices]
        return cls(
            name=name,
            choices=choices,
            labels=_distinct_labels(choices),
            code_of_position=np.array(codes, float),
            n_unlisted=len(unlisted_keys),
            merged_choices=tuple(repr(choice_by_key[key]) for key in merged_keys),
            distribution=distributions[-1],
        )

    def narrowed(self, seen: Floats) -> Categorical:
        """Return the same axis, with codes only for these positions, in their order."""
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
        """The number of choices that were taken, and at least 1."""
        return max(1, int(np.isfinite(self.code_of_position).sum()))

    @property
    def varies(self) -> bool:
        """Whether it took more than one choice."""
        return self.n_codes > 1

    @property
    def discrete(self) -> bool:
        return True

    def positions(self, values: Sequence[Any]) -> Floats:
        """Return the positions of a user's values, with NaN for any that is no choice.

        A number that is not a choice itself, such as 1.0, finds an equal choice, as in Optuna.
        So does a tuple where a storage has made a list of it, and the other way round.
        """
        position_by_exact_key = {}
        position_by_key = {}
        position_by_number: dict[Any, int] = {}
        for position, choice in enumerate(self.choices):
            position_by_exact_key[_exact_key(choice)] = position
            position_by_key[choice_key(choice)] = position
            if isinstance(choice, (int, float)):
                position_by_number[choice] = position

        def position_of(value: Any) -> float:
            position = position_by_exact_key.get(_exact_key(value))
            if position is None:
                position = position_by_key.get(choice_key(value))
            if position is None and isinstance(value, (int, float, np.number)):
                position = position_by_number.get(value)
            return math.nan if position is None else position

        return np.array([position_of(value) for value in values], float)

    def codes(self, positions: Floats) -> Floats:
        """Return the codes of these positions, with NaN for a choice that was not taken."""
        codes = self.code_of_position[np.nan_to_num(positions).astype(int)]
        return np.where(np.isnan(positions), np.nan, codes)

    def position_of_code(self, codes: Floats) -> Floats:
        """Return the positions of these codes, of which none may be NaN."""
        position_by_code = np.argsort(self.code_of_position)  # NaN sorts last.
        return position_by_code[codes.astype(int)].astype(float)

    def value(self, position: float) -> Any:
        """Return the choice at a position."""
        return self.choices[int(position)]

    def label(self, position: float) -> str:
        """Return the choice at a position as text."""
        return self.labels[int(position)]

    def grid(self, size: int) -> Floats:
        """Return the position of every choice that has a code, whatever the size."""
        return np.flatnonzero(np.isfinite(self.code_of_position)).astype(float)

    def nearest_legal(self, positions: Floats) -> Floats:
        """Return the positions as they are, since every choice is legal."""
        return positions

    def from_uniform(self, uniform: Floats) -> Floats:
        """Turn numbers in [0, 1] into codes, each as likely as the others."""
        return np.minimum(np.floor(uniform * self.n_codes), self.n_codes - 1)

    def quadrature(self) -> tuple[Floats, Floats]:
        """Return all codes, and equal weights that sum to one."""
        codes = np.arange(self.n_codes, dtype=float)
        return codes, np.full(self.n_codes, 1 / self.n_codes)


Parameter = Numeric | Categorical


class ObjectText(str):
    """A choice that a file gives only as an object's text, such as "StandardScaler()"."""

    __slots__ = ()


class _HashableDict(dict[Any, Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return len(self)


class _HashableList(list[Any]):
    def __hash__(self) -> int:  # type: ignore[override]
        return len(self)


class _HashableTuple(tuple[Any, ...]):  # It may hold a dict or a list.
    def __hash__(self) -> int:
        return len(self)


_HASHABLE_BY_TYPE: dict[type, type] = {
    dict: _HashableDict,
    list: _HashableList,
    tuple: _HashableTuple,
}
_PLAIN_BY_TYPE = {hashable: plain for plain, hashable in _HASHABLE_BY_TYPE.items()}


def distribution_of_choices(choices: Sequence[Any]) -> CategoricalDistribution:
    """Return the distribution of a user's own choices, without Optuna's warning on their types."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a database could not store a tuple
        return CategoricalDistribution(choices)


def hashable_choice(choice: Any) -> Any:
    """Return an equal choice for a distribution, which optuna-dashboard and Optuna can hash."""
    try:
        hash(choice)
    except TypeError:
        hashable_type = _HASHABLE_BY_TYPE.get(type(choice))
        return hashable_type(choice) if hashable_type else choice
    return choice


def _plain_choice(choice: Any) -> Any:
    """Return the dict, list or tuple that `hashable_choice` was given."""
    plain_type = _PLAIN_BY_TYPE.get(type(choice))
    return plain_type(choice) if plain_type else choice


def _with_plain_choices(distribution: Any) -> Any:
    """Return the distribution with its choices as the user had them."""
    choices = getattr(distribution, "choices", ())
    if _PLAIN_BY_TYPE.keys().isdisjoint(map(type, choices)):
        return distribution
    return distribution_of_choices([_plain_choice(choice) for choice in choices])


def is_declared(parameter: Parameter, positions: Floats) -> Bools:
    """Tell which positions the latest distribution holds. An absent parameter passes.

    So do all positions if the distribution follows other parameters, since it is then no limit.
    """
    is_held = np.ones(len(positions), dtype=bool)
    if parameter.is_dependent:
        return is_held
    is_present = ~np.isnan(positions)
    distribution = parameter.distribution
    if hasattr(distribution, "choices"):
        is_held[is_present] = np.isin(
            positions[is_present], parameter.positions(distribution.choices)
        )
        return is_held

    numbers = positions[is_present]
    if isinstance(parameter, Categorical):
        numbers = finite_numbers(parameter.choices)[numbers.astype(int)]
    is_held[is_present] = is_between(numbers, distribution.low, distribution.high)
    if distribution.step:
        n_steps = (numbers - distribution.low) / distribution.step
        slack = _STEP_ROUNDING + _END_ROUNDING * np.abs(n_steps)
        is_held[is_present] &= np.abs(n_steps - np.round(n_steps)) <= slack
    return is_held


def is_between(numbers: Floats, low: Floats | float, high: Floats | float) -> Bools:
    """Tell which numbers lie from `low` to `high`, but for rounding."""
    slack = _END_ROUNDING * np.abs(numbers)
    return (numbers >= low - slack) & (numbers <= high + slack)


def widest_range(parameter: Numeric) -> tuple[float, float]:
    """Return how far the current range may be moved out, without passing a natural end.

    Zero is such an end, and so is 1 for a fraction; a float only nears them. A count stops at 2,
    below which many are invalid. An end that was moved in during the study stays, since somebody
    gave up what lies beyond it. The new ends lie on the parameter's steps.
    """
    low, high = parameter.current_range
    if not hasattr(parameter.distribution, "low"):  # It was declared as a list of choices.
        return low, high
    if parameter.log and low > 0:
        factor = min((high / low) ** _WIDENING, _MOST_WIDENING_FACTOR)
        new_low = low / factor
        new_high = high * factor
    else:
        margin = _WIDENING * (high - low)
        new_low = low - margin
        new_high = high + margin

    if parameter.integer:
        new_low = math.floor(new_low)
        new_high = math.ceil(new_high)
        if low >= 0:
            new_low = max(new_low, min(low, 2))
        if high <= 0:
            new_high = min(new_high, max(high, -1))
    else:
        if low >= 0:
            new_low = max(new_low, low / _MOST_WIDENING_FACTOR)
        if high <= 0:
            new_high = min(new_high, high / _MOST_WIDENING_FACTOR)
        if low >= 0 and high <= 1:
            new_high = min(new_high, (1 + high) / 2)

    if step := parameter.distribution.step:
        new_low = low - _whole_steps(low - new_low, step) * step
        new_high = high + _whole_steps(new_high - high, step) * step
    lowest_ever, highest_ever = parameter.declared_range
    return (low if low > lowest_ever else new_low), (high if high < highest_ever else new_high)


def finite_numbers(values: Sequence[Any]) -> Floats:
    """Return the values as floats, with NaN for those that are no finite number."""
    try:
        numbers = np.array(values, dtype=float).reshape(len(values))
    except (TypeError, ValueError):
        numbers = np.array([as_number(value) for value in values])
    return np.where(np.isfinite(numbers), numbers, np.nan)


def choice_key(value: Any) -> Hashable:
    """Return a key by which a choice can be looked up, even if it is not hashable itself.

    The keys tell 1 from "1" and True, and match NaN with itself. A tuple matches the list that
    a storage makes of it.
    """
    if isinstance(value, _CONTAINERS):
        with contextlib.suppress(TypeError):  # No storage can hold it.
            return ("json", json.dumps(value))
    return _exact_key(value)


def _exact_key(value: Any) -> Hashable:
    """Return a key like that of `choice_key`, which also tells a tuple from a list."""
    if isinstance(value, str) or value is ABSENT:
        return value
    if isinstance(value, np.generic):
        return _exact_key(value.item())
    return (_PLAIN_BY_TYPE.get(type(value), type(value)).__name__, repr(value))


def _has_choices_stored_alike(choices: Sequence[Any]) -> bool:
    """Tell whether two of these choices differ only in what a storage would lose."""
    containers = [choice for choice in choices if isinstance(choice, _CONTAINERS)]
    return len(set(map(choice_key, containers))) < len(set(map(_exact_key, containers)))


def _whole_steps(distance: float, step: float) -> int:
    """Count the steps that fit into a distance, with one that fails only by rounding."""
    return math.floor(distance / step + 1e-9)


def _have_same_steps(first: Any, second: Any) -> bool:
    """Tell whether two stepped distributions have the same legal values where they overlap."""
    if first.step != second.step:
        return False
    offset_in_steps = (first.low - second.low) / first.step
    return abs(math.remainder(offset_in_steps, 1)) < _STEP_ROUNDING


def _in_axis_order(choices: list[Any]) -> tuple[Any, ...]:
    """Sort the choices if all are numbers, and else keep their order."""

    def is_sortable(choice: Any) -> bool:
        is_number = isinstance(choice, (int, float, np.number)) and not isinstance(choice, bool)
        return is_number and choice == choice  # NaN has no place in an order.

    if all(map(is_sortable, choices)):
        return tuple(sorted(choices))
    return tuple(choices)


def _distinct_labels(choices: Sequence[Any]) -> tuple[str, ...]:
    """Label each choice as typed. Text is quoted only where it could be mistaken or missed."""
    texts = [str(choice) for choice in choices]
    counts = Counter(texts)
    labels = []
    for choice, text in zip(choices, texts, strict=True):
        is_unclear = counts[text] > 1 or not text or text != text.strip()
        labels.append(f'"{text}"' if isinstance(choice, str) and is_unclear else text)
    return numbered_if_equal(labels)
