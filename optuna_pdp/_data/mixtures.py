"""Finds the columns of a table that have a constant sum, such as the parts of a recipe.

Such columns are the *components* of a *mixture*, and one of them is its *remainder*. No model sees
the remainder: it follows the others, which get the bounds that keep it within its tried range.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._data.conditions import Bound
from optuna_pdp._data.parameters import ABSENT, Numeric, Parameter, finite_numbers
from optuna_pdp._utils.arrays import Floats, sample_indices
from optuna_pdp._utils.messages import Note, caution

_MOST_ROWS = 200  # bounds the time of the regression that proposes the components
_MOST_COLUMNS = 60  # a wider table is not searched, since each column costs a regression
_ROUNDING = 0.011  # a fraction of the total: three thirds may be typed as 33 each
_AGREEING_FRACTION = 0.9  # of the rows must have the total; the others may hold a slip
_MOST_RELATIVE_ERROR = 0.1  # in the remainder's deviations; columns that hardly vary are no mixture

_REMAINDER = caution(
    "{components} and {remainder} sum to {total:g}. So when another share grows, "
    "{remainder} shrinks. Curves and importances show the effect of that exchange.",
    "{remainder} makes up the rest, to a sum of {total:g}.",
)


@dataclass(frozen=True)
class Mixture:
    """Some parameters and a remainder, which together always have the same total."""

    components: tuple[str, ...]  # the names of the components, without the remainder
    remainder: str
    total: float
    remainder_range: tuple[float, float]  # as tried
    is_parameter: bool  # Else the remainder is an attribute, and no part of a setting.

    def note(self) -> Note:
        """Return the note that tells the user which column is the remainder."""
        return _REMAINDER(components=self.components, remainder=self.remainder, total=self.total)

    def remainder_of(self, params: Mapping[str, Any]) -> int | float:
        """Return the remainder that a setting leaves. It is an int if the components are."""
        amounts = [params[name] for name in self.components]
        remainder = max(self.total - sum(amounts), 0.0)
        if remainder.is_integer() and all(isinstance(amount, int) for amount in amounts):
            return int(remainder)
        return round(remainder, 12)

    def admits(self, params: Mapping[str, Any]) -> bool:
        """Tell whether a setting has the total, or else leaves out a component or the remainder."""
        names = (*self.components, self.remainder)
        if any(name not in params for name in names):
            return True
        total = sum(params[name] for name in names)
        return abs(total - self.total) <= _ROUNDING * self.total

    def bounds(self, parameters: Sequence[Parameter]) -> Iterator[Bound]:
        """Yield the bounds on the components that keep the remainder within its tried range.

        Each component takes from what the earlier ones left, and leaves enough for the later.
        """
        components = {
            column: parameter
            for column, parameter in enumerate(parameters)
            if parameter.name in self.components and isinstance(parameter, Numeric)
        }
        columns = sorted(
            components, key=lambda column: self.components.index(components[column].name)
        )
        least_remainder, most_remainder = self.remainder_range
        for index in range(1, len(columns)):
            earlier_columns = tuple(columns[:index])
            later = [components[column] for column in columns[index + 1 :]]
            most = self.total - least_remainder - sum(component.low for component in later)
            least = self.total - most_remainder - sum(component.high for component in later)
            slopes = -np.ones(len(earlier_columns))
            for is_upper, intercept in ((True, most), (False, least)):
                yield Bound(columns[index], is_upper, earlier_columns, np.r_[intercept, slopes])


def find_mixtures(
    params: Mapping[str, Floats], attributes: Mapping[str, Floats] | None = None
) -> list[Mixture]:
    """Return the mixtures among a table's columns of parameters and attributes, given by name.

    The remainder is the component that is no parameter. If all are parameters it is the last one,
    of those that vary enough to make up for the others.
    """
    unassigned = _possible_components(params)
    possible_remainders = [
        *_possible_components(attributes or {}).items(),
        *reversed(unassigned.items()),
    ]
    mixtures = []
    for name, values in possible_remainders:
        others = {other: column for other, column in unassigned.items() if other != name}
        mixture = _mixture_around(name, values, others, is_parameter=params.get(name) is values)
        if mixture is not None:
            mixtures.append(mixture)
            unassigned = {
                other: column for other, column in others.items() if other not in mixture.components
            }
    return mixtures


def complete_blank_components(params: Mapping[str, list[Any]]) -> dict[str, list[Any]]:
    """Return a table's columns of components, with each blank as what the total leaves for it.

    That is mostly 0, since people leave out what a recipe lacks.
    """
    numbers = {}
    for name, cells in params.items():
        if not any(isinstance(cell, str) for cell in cells):
            numbers[name] = finite_numbers([0 if cell is ABSENT else cell for cell in cells])
    completed = {}
    for mixture in find_mixtures(numbers):
        names = [*mixture.components, mixture.remainder]
        shortfall = mixture.total - np.sum([numbers[name] for name in names], axis=0)
        shortfall[shortfall < _ROUNDING * mixture.total] = 0
        is_blank = [[cell is ABSENT for cell in params[name]] for name in names]
        n_blanks = np.sum(is_blank, axis=0)
        amounts_per_blank = np.round(shortfall / np.maximum(n_blanks, 1), 9).tolist()
        for name in names:
            completed[name] = [
                amount if cell is ABSENT else float(cell)
                for cell, amount in zip(params[name], amounts_per_blank, strict=True)
            ]
    return completed


def _possible_components(columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """Return the columns that vary, are finite, and are never negative."""
    return {
        name: values
        for name, values in columns.items()
        if len(values) and values.min() >= 0 and 0 < np.ptp(values) < np.inf
    }


def _mixture_around(
    name: str, remainder: Floats, others: Mapping[str, Floats], is_parameter: bool
) -> Mixture | None:
    """Return the mixture that has this column as its remainder, or None if there is none."""
    if not 0 < len(others) <= _MOST_COLUMNS:
        return None
    components = _complement(remainder, others)
    if not components:
        return None
    if is_parameter:
        widest_span = max(np.ptp(others[component]) for component in components)
        if 2 * np.ptp(remainder) < widest_span:
            return None
    elif len(components) == 1:  # A row's number beside a falling sweep, say.
        return None
    component_sums = sum(others[component] for component in components)
    total = float(f"{np.median(component_sums + remainder):.9g}")
    least_remainder = max(total - float(np.max(component_sums)), 0.0)
    most_remainder = total - float(np.min(component_sums))
    return Mixture(components, name, total, (least_remainder, most_remainder), is_parameter)


def _complement(remainder: Floats, others: Mapping[str, Floats]) -> tuple[str, ...]:
    """Return the names of the other columns with which this one has a constant sum, if any.

    A regression proposes them: they are those with a slope of -1.
    """
    sample = sample_indices(len(remainder), _MOST_ROWS, seed=0)
    x = np.column_stack([values[sample] for values in others.values()])
    y = remainder[sample]
    slopes = np.linalg.lstsq(x - x.mean(axis=0), y - y.mean(), rcond=None)[0]
    is_component = np.round(slopes) == -1
    sums = y + x[:, is_component].sum(axis=1)
    total = np.median(sums)
    error = np.quantile(np.abs(sums - total), _AGREEING_FRACTION)
    # Any columns have a constant sum in a few rows, and any that hardly vary nearly have one.
    n_distinct_rows = len(np.unique(x[:, is_component], axis=0))
    if n_distinct_rows <= is_component.sum() + 1:
        return ()
    if error > min(_ROUNDING * total, _MOST_RELATIVE_ERROR * y.std()):
        return ()
    return tuple(name for name, is_kept in zip(others, is_component, strict=True) if is_kept)
