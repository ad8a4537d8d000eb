"""The rows that an average runs over. No impossible configuration is among them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from optuna.trial import FrozenTrial

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import Bools, Floats, Ints, having, most_frequent
from optuna_pdp._checks import counted, suggestion
from optuna_pdp._surrogates.protocol import Average, Columns
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.table import Table

AverageOver = str | FrozenTrial

_NAMED = ("trials", "space", "best")
_SPACE_ROWS = 2048


class Branch:
    """Rows in which the same parameters exist at every grid point that the branch serves."""

    def __init__(self, fitted: Fitted, rows: Floats, kept: Bools) -> None:
        self._space = space = fitted.table.space
        self.kept = kept
        rows = rows if kept.all() else rows[kept]
        self.average: Average = fitted.regression.surrogate.over(space.inputs(rows))
        self._centroid = _centroid(space, rows)

    def centroid_inputs(self, columns: Columns, points: Floats) -> Floats:
        rows = np.tile(self._centroid, (len(points), 1))
        rows[:, list(columns)] = points
        rows = self._space.blanked(rows)
        rows[:, list(columns)] = points
        return self._space.inputs(rows)


@dataclass(frozen=True, eq=False)
class Background:
    description: str
    rows: Floats  # filled: a conditional parameter has a value even where its rule fails
    table_rows: Ints | None  # where the rows are trials of the table
    whole: Branch

    def branches(
        self, fitted: Fitted, columns: Columns, points: Floats
    ) -> Iterator[tuple[Bools, Branch]]:
        """Grid points grouped by which rules they switch on. Impossible points are skipped."""
        space = fitted.table.space
        switches = [
            clause.holds(points[:, columns.index(clause.column)])
            for rule in dict.fromkeys(space.rules.values())
            for clause in rule.clauses
            if clause.column in columns
        ]
        if not switches and not any(c in space.rules or c in space.irregular for c in columns):
            yield np.ones(len(points), dtype=bool), self.whole
            return
        signatures = np.column_stack([np.zeros(len(points), dtype=bool), *switches])
        groups = np.unique(signatures, axis=0, return_inverse=True)[1].ravel()
        for group in range(groups.max() + 1):
            members = groups == group
            rows = self.rows.copy()
            absent = np.isnan(rows[:, list(columns)])
            rows[:, list(columns)] = np.where(absent, np.nan, points[members.argmax()])
            rows = space.blanked(rows)
            kept = having(rows, columns)
            if kept.any():
                yield members, Branch(fitted, rows, kept)


def check_average_over(average_over: object) -> None:
    if not isinstance(average_over, FrozenTrial) and average_over not in _NAMED:
        raise ValueError(
            "average_over must be 'trials', 'space', 'best' or one trial, such as "
            f"study.best_trial, not {average_over!r}.{suggestion(average_over, _NAMED)}"
        )


def background_of(fitted: Fitted, average_over: AverageOver) -> Background:
    check_average_over(average_over)
    if isinstance(average_over, FrozenTrial):
        return _build(fitted, average_over)
    return fitted.remember(("background", average_over), lambda: _build(fitted, average_over))


def filled(table: Table, rows: Floats, seed: int) -> Floats:
    """The rows, with seeded draws from the trials for each absent parameter that has a rule."""
    if table.space.rules:
        rows = rows.copy()
    for column in table.space.rules:
        seen = table.rows[~np.isnan(table.rows[:, column]), column]
        draws = np.random.default_rng([seed, column]).choice(seen, len(rows))
        rows[:, column] = np.where(np.isnan(rows[:, column]), draws, rows[:, column])
    return rows


def uniform_points(n_points: int, n_columns: int, seed: int) -> Floats:
    from scipy.stats import qmc

    return qmc.Sobol(n_columns, seed=seed).random(n_points)


def uniform_codes(space: Space, uniform: Floats) -> Floats:
    """Codes for uniform numbers. One further column passes through, for `with_presence`."""
    codes = [p.from_uniform(uniform[:, column]) for column, p in enumerate(space.parameters)]
    return np.column_stack([*codes, uniform[:, -1]])


def with_presence(table: Table, codes: Floats) -> Floats:
    """Rows that lack the irregular parameters which one trial lacks; the last column picks it."""
    rows, irregular = codes[:, :-1].copy(), list(table.space.irregular)
    if irregular:
        trials = (codes[:, -1] * len(table.rows)).astype(int)
        absent = np.isnan(table.rows[:, irregular][trials])
        rows[:, irregular] = np.where(absent, np.nan, rows[:, irregular])
    return rows


def _build(fitted: Fitted, average_over: AverageOver) -> Background:
    table, space, seed = fitted.table, fitted.table.space, fitted.settings.seed
    table_rows = None
    if isinstance(average_over, FrozenTrial):
        description = f"slice through trial {average_over.number}"
        try:
            rows = filled(table, space.encode([average_over.params]), seed)
        except ValueError as error:
            raise ValueError(f"Cannot take a {description}. {error}") from None
    elif average_over == "space":
        description = "averaged over the whole search space, uniformly"
        uniform = uniform_points(_SPACE_ROWS, len(space.parameters) + 1, seed)
        rows = with_presence(table, uniform_codes(space, uniform))
    else:
        rows, table_rows = filled(table, table.rows, seed), np.arange(len(table.rows))
        description = "averaged over all trials"
        if average_over == "best":
            table_rows = _best_tenth(table)
            rows = rows[table_rows]
            description = f"averaged over the best {counted(len(rows), 'trial')}"
    whole = Branch(fitted, space.blanked(rows), np.ones(len(rows), dtype=bool))
    return Background(description, rows, table_rows, whole)


def why_no_best(table: Table) -> str | None:
    if table.direction is None:
        return "the target has no direction"
    return None if table.feasible.any() else "no trial is feasible"


def _best_tenth(table: Table) -> Ints:
    if reason := why_no_best(table):
        remedy = "Use 'trials'" if table.direction else "Give one with fit(study, direction=...)"
        raise ValueError(f"average_over='best' needs best trials, but {reason}. {remedy}.")
    return np.sort(table.best_first()[: -(-len(table.rows) // 10)])


def _centroid(space: Space, rows: Floats) -> Floats:
    centroid = np.full(len(space.parameters), np.nan)
    for column, parameter in enumerate(space.parameters):
        codes = rows[:, column]
        codes = codes[~np.isnan(codes)]
        if len(codes) > (len(rows) / 2 if column in space.irregular else 0):
            is_choice = isinstance(parameter, Categorical)
            centroid[column] = most_frequent(codes) if is_choice else codes.mean()
    return centroid
