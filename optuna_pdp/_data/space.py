"""The search space as the modelled trials show it: ranges, and rules for conditional parameters.

*Rows* hold one code per parameter, NaN where it is absent. *Inputs* are rows made ready for a
surrogate: no NaN, and a last few columns that flag parameters which come and go without a rule.

Settings as users give them: dicts, or a DataFrame.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from optuna_pdp._data.conditions import Bound, Rule, infer_rules
from optuna_pdp._data.mixtures import Mixture
from optuna_pdp._data.parameters import ABSENT, Categorical, Numeric, Parameter
from optuna_pdp._utils.arrays import (
    Bools,
    Floats,
    Ints,
    column_ranks,
    most_frequent,
    resampled,
    row_hashes,
)
from optuna_pdp._utils.checks import MAX_PARAMETERS, check_known
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame


_ANOTHER_REMAINDER = Remedy(
    "To ask about it, leave another share out of study_from_table(params=[...]).",
    "To ask about it, leave another share out of --params.",
)


@dataclass(frozen=True, eq=False)
class Space:
    parameters: tuple[Parameter, ...]
    rules: dict[int, Rule]  # by column, parents first
    irregular: tuple[int, ...]  # columns that some trials lack for no reason that we can see
    flagged: tuple[int, ...]  # one varying irregular column for each pattern of presence
    stand_ins: Floats  # what a surrogate sees in place of an absent parameter
    unmodelled: tuple[int, ...]  # columns that none of these trials has; they hold a constant
    nuisance: tuple[str, ...]  # their columns are among the unmodelled
    bounds: tuple[Bound, ...]
    ranks: Ints  # by column, a place that does not depend on names: random numbers go by it
    mixtures: tuple[Mixture, ...] = ()  # whose remainders are in a setting, but have no column

    @classmethod
    def of(
        cls,
        parameters: Sequence[Parameter],
        positions: Floats,
        order: Ints,
        whole: Bools | None = None,
        nuisance: tuple[str, ...] = (),
        bounds: Sequence[Bound] = (),
    ) -> Space:
        """The part of the study's parameters that the trials at these positions cover. Only the
        `whole` trials tell when a parameter exists. Choices are coded as they come in `order`."""
        telling = slice(None) if whole is None else whole
        exists = np.asarray(~np.isnan(positions[telling]).all(axis=0))
        exists &= np.array([p.name not in nuisance for p in parameters], dtype=bool)
        seen = [
            at[~np.isnan(at) & kept] for at, kept in zip(positions[order].T, exists, strict=True)
        ]
        unmodelled = tuple(column for column, values in enumerate(seen) if not len(values))
        if (n_seen := len(seen) - len(unmodelled)) > MAX_PARAMETERS:
            raise ValueError(
                f"The trials have {n_seen:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
                "Copy the parameters of interest into a new study."
            )
        parameters = [p.narrowed(values) for p, values in zip(parameters, seen, strict=True)]
        rows = _codes(parameters, positions[telling], unmodelled)
        absent = np.isnan(rows)
        rules = infer_rules(parameters, rows)
        irregular = [int(c) for c in np.flatnonzero(absent.any(axis=0)) if c not in rules]
        patterns = {absent[:, c].tobytes(): c for c in irregular if parameters[c].varies}
        # A stand-in among the real values keeps a child from taking on its parent's effect.
        stand_ins = [
            most_frequent(rows[~absent[:, c], c]) if isinstance(p, Categorical) else p.varies / 2
            for c, p in enumerate(parameters)
        ]
        return cls(
            parameters=tuple(parameters),
            rules=rules,
            irregular=tuple(irregular),
            flagged=tuple(patterns.values()),
            stand_ins=np.array(stand_ins),
            unmodelled=unmodelled,
            nuisance=nuisance,
            bounds=_parents_first([b for b in bounds if exists[[b.column, *b.parents]].all()]),
            ranks=column_ranks(_codes(parameters, positions[order[:100]], unmodelled)),
        )

    @property
    def names(self) -> list[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def columns_by_name(self) -> dict[str, list[int]]:
        """The columns that some of these trials have, by name: one, or one for each branch."""
        found: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            if column not in self.unmodelled:
                found.setdefault(name, []).append(column)
        return found

    @property
    def remainders(self) -> list[str]:
        return [mixture.remainder for mixture in self.mixtures]

    @property
    def digits(self) -> dict[str, int]:
        """For each name of a number, the significant digits with which its values are written."""
        numbers = (p for p in self.parameters if isinstance(p, Numeric))
        return {p.name: p.digits for p in sorted(numbers, key=lambda p: p.digits)}

    @property
    def varying(self) -> list[int]:
        return [column for column, parameter in enumerate(self.parameters) if parameter.varies]

    @property
    def bounded(self) -> set[int]:
        """The columns that take part in a bound."""
        return {column for bound in self.bounds for column in (bound.column, *bound.parents)}

    @property
    def is_conditional(self) -> bool:
        return bool(self.rules or self.irregular)

    @property
    def n_choices(self) -> Ints:
        """For each input column its number of choices, or 0 if it is a number."""
        own = [p.n_codes if isinstance(p, Categorical) else 0 for p in self.parameters]
        return np.array(own + [2] * len(self.flagged), dtype=np.intp)

    def check_known(self, names: Iterable[str]) -> None:
        for name in set(names := list(names)).intersection(self.nuisance):
            raise ValueError(f"{name!r} is averaged out as a nuisance. Pick another parameter.")
        for mixture in (one for one in self.mixtures if one.remainder in names):
            raise InputError(
                f"{mixture.remainder!r} is the remainder, and follows {listing(mixture.shares)}.",
                _ANOTHER_REMAINDER,
            )
        check_known(names, self.columns_by_name)

    def title(self, column: int) -> str:
        """The name, with its branch if it has several."""
        name, condition = self.parameters[column].name, self.condition(column)
        return f"{name} (if {condition})" if condition and self.names.count(name) > 1 else name

    def codes(self, positions: Floats) -> Floats:
        return _codes(self.parameters, positions, self.unmodelled)

    def positions(self, rows: Floats) -> Floats:
        positions = np.full(rows.shape, np.nan)
        for column, parameter in enumerate(self.parameters):
            present = ~np.isnan(rows[:, column]) & (column not in self.unmodelled)
            positions[present, column] = parameter.position_of_code(rows[present, column])
        return positions

    def codes_from(self, other: Space, rows: Floats) -> Floats:
        """Rows of another space of the same study."""
        if other is self:
            return rows
        rows = self.codes(other.positions(rows))
        is_optional = np.isin(np.arange(rows.shape[1]), [*self.rules, *self.irregular])
        return np.where(np.isnan(rows) & ~is_optional, self.stand_ins, rows)

    def is_possible(self, rows: Floats) -> Bools:
        positions = self.positions(rows) if self.bounds else rows
        broken = [bound.is_broken(positions) for bound in self.bounds]
        return ~np.any([np.zeros(len(rows), dtype=bool), *broken], axis=0)

    def from_fractions(self, shares: Floats, declared: bool = False) -> Floats:
        """A bounded column holds a share of the stretch that is open to it, and gets its code.
        That stretch ends with the values seen, or with the `declared` range."""
        rows = shares.copy() if self.bounds else shares
        for column in dict.fromkeys(bound.column for bound in self.bounds):
            parameter, (low, high) = self.parameters[column], self._open(rows, column, declared)
            codes = low + rows[:, column] * (high - low)
            moved = parameter.codes(parameter.legal(parameter.position_of_code(codes)))
            rows[:, column] = np.where(np.isnan(codes), np.nan, moved)
        return rows

    def to_fractions(self, rows: Floats) -> Floats:
        """The way back from `within_bounds`, for the declared ranges."""
        shares = rows.copy()
        for column in {bound.column for bound in self.bounds}:
            low, high = self._open(rows, column, declared=True)
            shares[:, column] = np.clip(
                (rows[:, column] - low) / np.maximum(high - low, 1e-12), 0, 1
            )
        return shares

    def _open(self, rows: Floats, column: int, declared: bool) -> Floats:
        parameter, positions = self.parameters[column], self.positions(rows)
        assert isinstance(parameter, Numeric)
        reach = parameter.codes(np.array(parameter.declared, dtype=float))
        reach = np.where(np.isfinite(reach) & declared, reach, [0.0, 1.0])
        ends = np.tile(reach[:, None], len(rows))
        for bound in (bound for bound in self.bounds if bound.column == column):
            at, side = np.clip(parameter.codes(bound.at(positions)), *reach), int(bound.is_upper)
            ends[side] = np.nan_to_num(at, nan=reach[side])
        return ends

    def condition(self, column: int) -> str | None:
        rule = self.rules.get(column)
        return rule.describe(self.parameters) if rule else None

    def mask_inactive(self, rows: Floats) -> Floats:
        """The rows without the parameters that the rules exclude."""
        if self.rules:
            rows = rows.copy()
        for column, rule in self.rules.items():
            rows[~rule.holds(rows), column] = np.nan
        return rows

    def impute_unasked(self, rows: Floats, whole: Bools) -> Floats:
        """Rows that are not `whole` get seeded draws for what they never came to ask for.
        Else the very lack of a parameter would seem to predict a crash."""
        given, rows = rows, rows.copy()
        for column in set(range(rows.shape[1])).difference(self.irregular):
            codes, lacking = rows[:, column], np.isnan(rows[:, column])
            uniform = row_hashes(given[lacking & ~whole], self.ranks[column])
            codes[lacking & ~whole] = resampled(codes[~lacking], uniform)
        return self.mask_inactive(rows)

    def inputs(self, rows: Floats) -> Floats:
        """Return what a surrogate takes for these rows, whether or not they are imputed."""
        return self.unmasked_inputs(self.mask_inactive(rows))

    def unmasked_inputs(self, rows: Floats) -> Floats:
        """As `inputs`, but a parameter keeps its value even where its condition fails."""
        if not self.is_conditional:
            return rows
        absent = np.isnan(rows)
        return np.hstack([np.where(absent, self.stand_ins, rows), absent[:, list(self.flagged)]])

    def checked_positions(self, column: int, values: Sequence[Any]) -> Floats:
        """The positions of a user's values, checked."""
        parameter = self.parameters[column]
        positions = parameter.positions(values)
        for index in np.flatnonzero(np.isnan(parameter.codes(positions))).tolist():
            if values[index] is not ABSENT:
                raise ValueError(
                    f"The model cannot place {parameter.name!r} = {values[index]!r}. "
                    f"Give {_legal_values(parameter)}."
                )
        return positions

    def encode(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """Rows for parameter dicts, which may lack only parameters that some trials lack."""
        given = dict.fromkeys(name for point in points for name in point)
        check_known(given, [*self.columns_by_name, *self.nuisance, *self.remainders])
        rows, names = np.zeros((len(points), len(self.parameters))), self.names
        for column, parameter in enumerate(self.parameters):
            if column in self.unmodelled:
                continue
            values = [point.get(parameter.name, ABSENT) for point in points]
            rows[:, column] = parameter.codes(self.checked_positions(column, values))
            if column not in self.rules and column not in self.irregular:
                if parameter.varies and np.isnan(rows[:, column]).any():
                    raise ValueError(
                        f"A point lacks {parameter.name!r}, which every completed trial has. "
                        f"Give it {_legal_values(parameter)}."
                    )
                rows[:, column] = np.nan_to_num(rows[:, column])
        for column, parameter in enumerate(self.parameters):
            if isinstance(parameter, Numeric) and names.count(parameter.name) > 1:
                rows[~self._in_branch(rows, column, parameter), column] = np.nan
        for mixture in (one for one in self.mixtures if not all(map(one.admits, points))):
            raise ValueError(
                f"{listing(mixture.shares)} and {mixture.remainder} must sum to {mixture.total:g}. "
                f"Leave {mixture.remainder!r} out, and it follows the others."
            )
        return rows

    def _in_branch(self, rows: Floats, column: int, parameter: Numeric) -> Bools:
        if column in self.irregular:
            low, high = parameter.codes(np.array(parameter.declared, dtype=float))
            return (rows[:, column] >= low) & (rows[:, column] <= high)
        return self.rules[column].holds(rows) if column in self.rules else np.ones(len(rows), bool)


def _parents_first(bounds: Sequence[Bound]) -> tuple[Bound, ...]:
    depths: dict[int, int] = {}
    for bound in [*bounds] * len(bounds):
        deepest = max(depths.get(parent, 0) for parent in bound.parents)
        depths[bound.column] = max(depths.get(bound.column, 0), deepest + 1)
    return tuple(sorted(bounds, key=lambda bound: depths[bound.column]))


def _codes(parameters: Sequence[Parameter], positions: Floats, unmodelled: Sequence[int]) -> Floats:
    rows = np.zeros_like(positions)
    for column, parameter in enumerate(parameters):
        if column not in unmodelled:
            rows[:, column] = parameter.codes(positions[:, column])
    return rows


def _legal_values(parameter: Parameter) -> str:
    if isinstance(parameter, Numeric):
        return "a positive number" if parameter.log else "a finite number"
    taken = (repr(parameter.value(position)) for position in parameter.grid(0))
    return f"a choice that a completed trial took: {listing(taken, 20)}"


Points: TypeAlias = "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame"


def as_dicts(space: Space, points: Any) -> list[Mapping[str, Any]]:
    if hasattr(points, "columns") and hasattr(points, "to_dict"):
        return _rows_of_frame(space, points)
    dicts = [points] if isinstance(points, Mapping) else list(points)
    if not all(isinstance(point, Mapping) for point in dicts):
        raise TypeError("Points are parameter dicts or a DataFrame, as in predict([trial.params]).")
    return dicts


def _rows_of_frame(space: Space, frame: DataFrame) -> list[Mapping[str, Any]]:
    """Other columns are ignored. An empty cell is an absent parameter, or else the choice None."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name, columns in space.columns_by_name.items():
        labels = [label for label in (f"params_{name}", name, ("params", name)) if label in frame]
        if not labels:
            continue
        parameter, cells = space.parameters[columns[0]], frame[labels[0]]
        takes_none = isinstance(parameter, Categorical) and None in map(
            parameter.value, parameter.grid(0)
        )
        for row, value, is_empty in zip(rows, cells.tolist(), cells.isna(), strict=True):
            if takes_none or not is_empty:
                row[name] = None if is_empty else value
    return list(rows)
