"""The search space as the modelled trials show it, and every conversion of a point in it.

Users give a point as a dict of parameters. Inside the package, points are the rows of an array with
one column for each parameter, in one of five forms:

- `positions` lie on each parameter's own axis: a number itself, or a choice's place in its list.
  NaN stands for an absent parameter.
- `rows` hold codes: a number's observed range is scaled to [0, 1], and choices are 0, 1, 2, ...
  NaN stands for an absent parameter.
- `imputed_rows` are rows in which a conditional parameter has a code even where its condition
  fails, so that its parent can be changed.
- `fractions` are imputed rows in which a bounded column holds its fraction of the stretch that is
  open to it, so that it stays within its bounds when its parents are changed.
- `inputs` are what a surrogate takes. They have a stand-in for each NaN, and a last few columns
  that flag the absence of parameters which come and go without a rule.

| From                 | To           | By                                                   |
|----------------------|--------------|------------------------------------------------------|
| dicts                | rows         | `Space.encode`, after `as_dicts` for a DataFrame     |
| positions            | rows         | `Space.codes`                                        |
| rows                 | positions    | `Space.positions`                                    |
| another space's rows | rows         | `Space.rows_from`                                   |
| rows                 | imputed rows | `impute_inactive` in `_analysis/background.py`       |
| imputed rows         | rows         | `Space.mask_inactive`                                |
| imputed rows         | fractions    | `Space.to_fractions`                                 |
| fractions            | imputed rows | `Space.from_fractions`                               |
| rows or imputed rows | inputs       | `Space.inputs`, which masks inactive parameters      |
| rows, as they stand  | inputs       | `Space.unmasked_inputs`, where nothing may be masked |
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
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
    draws_from_values,
    most_frequent,
    row_hashes,
)
from optuna_pdp._utils.checks import MAX_PARAMETERS, check_known
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import listing

if TYPE_CHECKING:
    from pandas import DataFrame

Points: TypeAlias = "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame"

_TRIALS_FOR_RANKS = 100  # only the best are coded to rank the columns, which bounds the time
_MOST_CHOICES_LISTED = 20  # keeps the message on a wrong choice readable

_ANOTHER_REMAINDER = Remedy(
    "To ask about it, leave another share out of study_from_table(params=[...]).",
    "To ask about it, leave another share out of --params.",
)


@dataclass(frozen=True, eq=False)
class Space:
    """The parameters of some trials: their ranges, when each exists, and how they bound each other.

    Every space of a study has the same columns and positions, but codes of its own.
    """

    parameters: tuple[Parameter, ...]  # by column
    rules: dict[int, Rule]  # by column, when a conditional parameter exists; parents come first
    irregular: tuple[int, ...]  # columns that some trials lack for no reason that we can see
    flagged: tuple[int, ...]  # one varying column for each pattern of presence that no rule gives
    stand_ins: Floats  # by column, the code that a surrogate sees in place of an absent parameter
    unmodelled: tuple[int, ...]  # columns that none of these trials has; their code is always 0
    nuisance: tuple[str, ...]  # names that are averaged out; their columns are among the unmodelled
    bounds: tuple[Bound, ...]  # parents come first
    name_free_ranks: (
        Ints  # by column, a place that does not depend on names: random numbers go by it
    )
    mixtures: tuple[Mixture, ...] = ()  # whose remainders are in a setting, but have no column

    @classmethod
    def of(
        cls,
        parameters: Sequence[Parameter],
        positions: Floats,
        order: Ints,
        asked_for_all: Bools | None = None,
        nuisance: tuple[str, ...] = (),
        bounds: Sequence[Bound] = (),
        mixtures: Sequence[Mixture] = (),
        edited_columns: Container[int] = (),
        is_untuned: Bools | None = None,
    ) -> Space:
        """Make the space that some trials cover, and infer its rules from them.

        Args:
            parameters: All of the study's.
            positions: Those of the trials.
            order: The trials' indices from best to worst. Choices are coded as they come in it.
            asked_for_all: Which trials ran long enough to ask for all their parameters, by default
                all. Only these tell when a parameter exists.
            nuisance: The names of the parameters that are averaged out.
            bounds: The study's. Those on or by an unmodelled parameter are dropped.
            mixtures: The study's. Those with a nuisance, or an attribute as remainder, are dropped.
            edited_columns: Those whose range changed during the study.
            is_untuned: Like `positions`: where a parameter is absent since it was not yet tuned.
        """
        trusted_positions = positions if asked_for_all is None else positions[asked_for_all]
        is_never_present = np.isnan(trusted_positions).all(axis=0)
        is_nuisance = np.array([parameter.name in nuisance for parameter in parameters], dtype=bool)
        is_modelled = ~is_never_present & ~is_nuisance
        parameters = _narrowed(parameters, positions[order], is_modelled)
        unmodelled = tuple(np.flatnonzero(~is_modelled).tolist())

        rows = _codes(parameters, trusted_positions, unmodelled)
        is_absent = np.isnan(rows)
        if is_untuned is None:
            is_untuned = np.zeros(positions.shape, dtype=bool)
        if asked_for_all is not None:
            is_untuned = is_untuned[asked_for_all]
        # A conditional parameter that came later would seem to depend on whatever came with it.
        is_conditional = (is_absent & ~is_untuned).any(axis=0)
        would_be_present = is_absent & is_untuned & is_conditional
        rules = infer_rules(parameters, np.where(would_be_present, 0.0, rows), edited_columns)
        sometimes_absent = np.flatnonzero(is_absent.any(axis=0)).tolist()
        irregular = tuple(column for column in sometimes_absent if column not in rules)
        flagged_by_pattern = {
            is_absent[:, column].tobytes(): column
            for column in sometimes_absent
            if parameters[column].varies
            and (column in irregular or would_be_present[:, column].any())
        }
        stand_ins = [
            _stand_in(parameter, rows[:, column]) for column, parameter in enumerate(parameters)
        ]

        kept_bounds = [
            bound for bound in bounds if is_modelled[[bound.column, *bound.parents]].all()
        ]
        kept_mixtures = [
            mixture
            for mixture in mixtures
            if mixture.is_parameter and set(mixture.components).isdisjoint(nuisance)
        ]
        best_rows = _codes(parameters, positions[order[:_TRIALS_FOR_RANKS]], unmodelled)
        return cls(
            parameters=tuple(parameters),
            rules=rules,
            irregular=irregular,
            flagged=tuple(flagged_by_pattern.values()),
            stand_ins=np.array(stand_ins),
            unmodelled=unmodelled,
            nuisance=nuisance,
            bounds=_parents_first(kept_bounds),
            name_free_ranks=column_ranks(best_rows),
            mixtures=tuple(kept_mixtures),
        )

    @property
    def names(self) -> list[str]:
        """The name of each column. A name with a range for each branch occurs several times."""
        return [parameter.name for parameter in self.parameters]

    @property
    def columns_by_name(self) -> dict[str, list[int]]:
        """The modelled columns, by name: one, or one for each branch."""
        columns: dict[str, list[int]] = {}
        for column, name in enumerate(self.names):
            if column not in self.unmodelled:
                columns.setdefault(name, []).append(column)
        return columns

    @property
    def remainders(self) -> list[str]:
        """The names of the mixtures' remainders."""
        return [mixture.remainder for mixture in self.mixtures]

    @property
    def digits(self) -> dict[str, int]:
        """The significant digits with which each number is written, by name."""
        numbers = [parameter for parameter in self.parameters if isinstance(parameter, Numeric)]
        # Of a name's branches, the one that needs the most comes last, and wins.
        numbers.sort(key=lambda parameter: parameter.digits)
        return {parameter.name: parameter.digits for parameter in numbers}

    @property
    def varying(self) -> list[int]:
        """The columns that took more than one value."""
        return [column for column, parameter in enumerate(self.parameters) if parameter.varies]

    @property
    def columns_in_bounds(self) -> set[int]:
        """The columns that take part in a bound, as the bounded one or as a parent."""
        return {column for bound in self.bounds for column in (bound.column, *bound.parents)}

    @property
    def is_conditional(self) -> bool:
        """Whether any parameter can be absent, by a rule or without one."""
        return bool(self.rules or self.irregular)

    @property
    def n_choices(self) -> Ints:
        """The number of choices in each column of the inputs, or 0 for a number."""
        counts = [
            parameter.n_codes if isinstance(parameter, Categorical) else 0
            for parameter in self.parameters
        ]
        counts += [2 for _ in self.flagged]
        return np.array(counts, dtype=np.intp)

    def condition(self, column: int) -> str | None:
        """Return the condition under which a column exists as text, or None if it has no rule."""
        rule = self.rules.get(column)
        return rule.describe(self.parameters) if rule else None

    def title(self, column: int) -> str:
        """Return a column's name, with its branch if the name has several."""
        name = self.parameters[column].name
        condition = self.condition(column)
        if condition and self.names.count(name) > 1:
            return f"{name} (if {condition})"
        return name

    def is_possible(self, rows: Floats) -> Bools:
        """Tell which rows keep all bounds."""
        is_possible = np.ones(len(rows), dtype=bool)
        if self.bounds:
            positions = self.positions(rows)
            for bound in self.bounds:
                is_possible &= ~bound.is_broken(positions)
        return is_possible

    def codes(self, positions: Floats) -> Floats:
        """Turn positions into rows. An unmodelled column holds 0."""
        return _codes(self.parameters, positions, self.unmodelled)

    def positions(self, rows: Floats) -> Floats:
        """Turn rows into positions. An unmodelled column holds NaN."""
        positions = np.full(rows.shape, np.nan)
        for column, parameter in enumerate(self.parameters):
            if column in self.unmodelled:
                continue
            is_present = ~np.isnan(rows[:, column])
            positions[is_present, column] = parameter.position_of_code(rows[is_present, column])
        return positions

    def rows_from(self, other: Space, rows: Floats) -> Floats:
        """Turn the rows of another space of the same study into rows of this one.

        A parameter that always exists here gets its stand-in where it would have no code.
        """
        if other is self:
            return rows
        rows = self.codes(other.positions(rows))
        may_be_absent = np.isin(np.arange(rows.shape[1]), [*self.rules, *self.irregular])
        return np.where(np.isnan(rows) & ~may_be_absent, self.stand_ins, rows)

    def mask_inactive(self, imputed_rows: Floats) -> Floats:
        """Turn imputed rows into rows, with NaN for the parameters that the rules exclude."""
        if not self.rules:
            return imputed_rows
        rows = imputed_rows.copy()
        for column, rule in self.rules.items():
            rows[~rule.holds(rows), column] = np.nan
        return rows

    def impute_unasked(self, rows: Floats, asked_for_all: Bools) -> Floats:
        """Give trials that ended early repeatable draws for the parameters they never asked for.

        Otherwise the very lack of a parameter would seem to predict a crash. Returns rows, in which
        inactive parameters are masked. Irregular columns stay as they are.
        """
        imputed_rows = rows.copy()
        for column in range(rows.shape[1]):
            if column in self.irregular:
                continue
            is_absent = np.isnan(rows[:, column])
            is_unasked = is_absent & ~asked_for_all
            uniform = row_hashes(rows[is_unasked], self.name_free_ranks[column])
            imputed_rows[is_unasked, column] = draws_from_values(rows[~is_absent, column], uniform)
        return self.mask_inactive(imputed_rows)

    def to_fractions(self, imputed_rows: Floats) -> Floats:
        """Turn imputed rows into fractions of the stretches that the declared ranges leave open."""
        fractions = imputed_rows.copy()
        for column in self._bounded_columns():
            low, high = self._open_stretch(imputed_rows, column, declared=True)
            width = np.maximum(high - low, 1e-12)
            fractions[:, column] = np.clip((imputed_rows[:, column] - low) / width, 0, 1)
        return fractions

    def from_fractions(self, fractions: Floats, declared: bool = False) -> Floats:
        """Turn fractions into imputed rows, with a legal value in each bounded column.

        The open stretches end with the values seen, or else with the `declared` ranges.
        """
        if not self.bounds:
            return fractions
        imputed_rows = fractions.copy()
        for column in self._bounded_columns():
            parameter = self.parameters[column]
            low, high = self._open_stretch(imputed_rows, column, declared)
            codes = low + imputed_rows[:, column] * (high - low)
            legal_codes = parameter.codes(
                parameter.nearest_legal(parameter.position_of_code(codes))
            )
            imputed_rows[:, column] = np.where(np.isnan(codes), np.nan, legal_codes)
        return imputed_rows

    def inputs(self, rows: Floats) -> Floats:
        """Turn rows, imputed or not, into a surrogate's inputs, masking inactive parameters."""
        return self.unmasked_inputs(self.mask_inactive(rows))

    def unmasked_inputs(self, rows: Floats) -> Floats:
        """Turn rows into inputs in which a parameter keeps its code even where its condition fails.

        Use `inputs` unless the rows must be taken as they stand.
        """
        if not self.is_conditional:
            return rows
        is_absent = np.isnan(rows)
        codes = np.where(is_absent, self.stand_ins, rows)
        flags = is_absent[:, list(self.flagged)]
        return np.hstack([codes, flags])

    def check_known(self, names: Iterable[str]) -> None:
        """Raise a `ValueError` unless each of the user's names is that of a modelled parameter."""
        names = list(names)
        for name in self.nuisance:
            if name in names:
                raise ValueError(f"{name!r} is averaged out as a nuisance. Pick another parameter.")
        for mixture in self.mixtures:
            if mixture.remainder in names:
                components = listing(mixture.components)
                problem = f"{mixture.remainder!r} is the remainder, and follows {components}."
                raise InputError(problem, _ANOTHER_REMAINDER)
        check_known(names, self.columns_by_name)

    def checked_positions(self, column: int, values: Sequence[Any]) -> Floats:
        """Return the positions of a user's values, or raise a `ValueError` if one has no code."""
        parameter = self.parameters[column]
        positions = parameter.positions(values)
        has_no_code = np.isnan(parameter.codes(positions))
        for index in np.flatnonzero(has_no_code).tolist():
            if values[index] is not ABSENT:
                raise ValueError(
                    f"The model cannot place {parameter.name!r} = {values[index]!r}. "
                    f"Give {_describe_legal_values(parameter)}."
                )
        return positions

    def encode(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        """Turn a user's dicts of parameters into rows, or raise a `ValueError` if one is wrong.

        A point may lack only the parameters that some trials lack, and those that never varied.
        """
        given_names = dict.fromkeys(name for point in points for name in point)
        check_known(given_names, [*self.columns_by_name, *self.nuisance, *self.remainders])
        rows = np.zeros((len(points), len(self.parameters)))
        for column in range(len(self.parameters)):
            if column not in self.unmodelled:
                rows[:, column] = self._encode_column(column, points)
        # Each branch of a name has been given its value, which belongs to only one of them.
        names = self.names
        for column, parameter in enumerate(self.parameters):
            if isinstance(parameter, Numeric) and names.count(parameter.name) > 1:
                rows[~self._is_in_branch(rows, column, parameter), column] = np.nan
        for mixture in self.mixtures:
            if not all(mixture.admits(point) for point in points):
                raise ValueError(
                    f"{listing(mixture.components)} and {mixture.remainder} must sum to "
                    f"{mixture.total:g}. "
                    f"Leave {mixture.remainder!r} out, and it follows the others."
                )
        return rows

    def _encode_column(self, column: int, points: Sequence[Mapping[str, Any]]) -> Floats:
        """Return the points' codes in one column, or raise if one lacks a value that it needs."""
        parameter = self.parameters[column]
        values = [point.get(parameter.name, ABSENT) for point in points]
        codes = parameter.codes(self.checked_positions(column, values))
        if column in self.rules or column in self.irregular:
            return codes
        if parameter.varies and np.isnan(codes).any():
            raise ValueError(
                f"A point lacks {parameter.name!r}, which every completed trial has. "
                f"Give it {_describe_legal_values(parameter)}."
            )
        return np.nan_to_num(codes)

    def _is_in_branch(self, rows: Floats, column: int, parameter: Numeric) -> Bools:
        """Tell which rows belong to a column's branch: by its rule, or else by its range."""
        if column in self.rules:
            return self.rules[column].holds(rows)
        if column in self.irregular:
            low, high = parameter.codes(np.array(parameter.declared_range, dtype=float))
            return (rows[:, column] >= low) & (rows[:, column] <= high)
        return np.ones(len(rows), dtype=bool)

    def _bounded_columns(self) -> list[int]:
        """Return the columns that have a bound, each once, with parents first."""
        return list(dict.fromkeys(bound.column for bound in self.bounds))

    def _open_stretch(self, rows: Floats, column: int, declared: bool) -> Floats:
        """Return the lowest and the highest code that a column's bounds allow, as (2, rows).

        They lie within the values seen, or else within the `declared` range.
        """
        parameter = self.parameters[column]
        assert isinstance(parameter, Numeric)
        widest = np.array([0.0, 1.0])
        if declared:
            declared_codes = parameter.codes(np.array(parameter.declared_range, dtype=float))
            widest = np.where(np.isfinite(declared_codes), declared_codes, widest)
        ends = np.tile(widest[:, None], len(rows))
        positions = self.positions(rows)
        for bound in self.bounds:
            if bound.column == column:
                side = 1 if bound.is_upper else 0
                codes = np.clip(parameter.codes(bound.value_at(positions)), *widest)
                ends[side] = np.nan_to_num(codes, nan=widest[side])
        return ends


def as_dicts(space: Space, points: Any) -> list[Mapping[str, Any]]:
    """Return a user's points, given as one dict, several, or a DataFrame, as a list of dicts."""
    if hasattr(points, "columns") and hasattr(points, "to_dict"):
        return _dicts_of_frame(space, points)
    dicts = [points] if isinstance(points, Mapping) else list(points)
    if not all(isinstance(point, Mapping) for point in dicts):
        raise TypeError("Points are parameter dicts or a DataFrame, as in predict([trial.params]).")
    return dicts


def _dicts_of_frame(space: Space, frame: DataFrame) -> list[Mapping[str, Any]]:
    """Return the parameters in each row of a DataFrame, whose other columns are ignored.

    An empty cell is the choice None if a trial took that, and else an absent parameter.
    """
    points: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name, columns in space.columns_by_name.items():
        labels = [label for label in (f"params_{name}", name, ("params", name)) if label in frame]
        if not labels:
            continue
        cells = frame[labels[0]]
        parameter = space.parameters[columns[0]]
        takes_none = isinstance(parameter, Categorical) and None in _taken_choices(parameter)
        for point, value, is_empty in zip(points, cells.tolist(), cells.isna(), strict=True):
            if not is_empty:
                point[name] = value
            elif takes_none:
                point[name] = None
    return list(points)


def _narrowed(
    parameters: Sequence[Parameter], positions: Floats, is_modelled: Bools
) -> list[Parameter]:
    """Narrow each modelled parameter to these positions, and each other one to nothing."""
    n_modelled = int(is_modelled.sum())
    if n_modelled > MAX_PARAMETERS:
        raise ValueError(
            f"The trials have {n_modelled:,} parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Copy the parameters of interest into a new study."
        )
    narrowed = []
    for parameter, values, is_kept in zip(parameters, positions.T, is_modelled, strict=True):
        seen = values[~np.isnan(values)] if is_kept else np.empty(0)
        narrowed.append(parameter.narrowed(seen))
    return narrowed


def _stand_in(parameter: Parameter, codes: Floats) -> float:
    """Return the code for where a parameter is absent: its commonest choice, or mid-range.

    A stand-in among the real values keeps a child from taking on its parent's effect.
    """
    if isinstance(parameter, Categorical):
        return most_frequent(codes[~np.isnan(codes)])
    return 0.5 if parameter.varies else 0.0


def _parents_first(bounds: Sequence[Bound]) -> tuple[Bound, ...]:
    """Sort the bounds so that each comes after those on its parents."""
    depths: dict[int, int] = {}
    for _ in range(len(bounds)):  # Each pass settles at least one more generation.
        for bound in bounds:
            deepest_parent = max(depths.get(parent, 0) for parent in bound.parents)
            depths[bound.column] = max(depths.get(bound.column, 0), deepest_parent + 1)
    return tuple(sorted(bounds, key=lambda bound: depths[bound.column]))


def _codes(parameters: Sequence[Parameter], positions: Floats, unmodelled: Sequence[int]) -> Floats:
    """Turn positions into rows, with 0 in the unmodelled columns."""
    rows = np.zeros_like(positions)
    for column, parameter in enumerate(parameters):
        if column not in unmodelled:
            rows[:, column] = parameter.codes(positions[:, column])
    return rows


def _taken_choices(parameter: Categorical) -> list[Any]:
    """Return the choices that a modelled trial took."""
    return [parameter.value(position) for position in parameter.grid(parameter.n_codes)]


def _describe_legal_values(parameter: Parameter) -> str:
    """Say which values the model can place, in words that follow "Give"."""
    if isinstance(parameter, Numeric):
        return "a positive number" if parameter.log else "a finite number"
    choices = listing(map(repr, _taken_choices(parameter)), _MOST_CHOICES_LISTED)
    return f"a choice that a completed trial took: {choices}"
