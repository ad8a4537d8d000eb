"""Reads a sheet into runs: how each ended and when, with its setting and its results."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from optuna.trial import TrialState

from optuna_pdp._tables import cells, inferring, times
from optuna_pdp._tables.layouts import OPTUNA, Layout, layout_of
from optuna_pdp._tables.numerals import is_numeral, whole_number
from optuna_pdp._tables.roles import params_of, targets_of
from optuna_pdp._tables.second_results import check_no_second_result
from optuna_pdp._tables.settings import read_params
from optuna_pdp._tables.sheet import Sheet, by_short_name, with_prefix
from optuna_pdp._tables.source import Column
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._trials.stopping import stopped_short
from optuna_pdp._utils.messages import InputError, for_all
from optuna_pdp._utils.text import counted, listing

Columns = dict[Any, list[Any]]  # in the table's order, with `ABSENT` where a row has no value
_SECONDS = "duration|_?runtime|time_total_s|mean_fit_time"
_PROGRESS = r"(metrics\.)?epoch|_step"
_UNEQUAL = "Finished runs differ in {}. Take out any that a scheduler stopped: they are no results."


@dataclass
class Runs:
    objectives: Columns
    directions: list[str]
    notes: list[str]
    states: list[TrialState] = field(default_factory=list)
    params: Columns = field(default_factory=dict)
    user_attrs: Columns = field(default_factory=dict)
    system_attrs: Columns = field(default_factory=dict)
    reports: Columns = field(default_factory=dict)  # by step
    starts: list[datetime | None] | None = None
    seconds: list[float] | None = None
    order: Sequence[int] = ()  # the rows by trial number
    is_sampler_order: bool = False
    is_renumbered: bool = True
    naming: tuple[str, str] | None = None  # a word, and the attribute after it in a row's name


def read_runs(sheet: Sheet, target: list[str], direction: Any, params: list[str]) -> Runs:
    layout = layout_of(sheet)
    targets = targets_of(sheet, layout, target, direction)
    columns = params_of(sheet, layout, params, list(targets))
    if layout.is_text and (rows := inferring.parents(sheet, columns)):
        sheet = sheet.without(rows, "parents of runs, or without parameters")
        return read_runs(sheet, target, direction, params)
    if layout.step and (rows := inferring.earlier_reports(sheet, layout.step)):
        return read_runs(sheet.without(rows, "earlier reports"), target, direction, params)
    named = by_short_name(list(targets), *layout.results).items()
    objectives = {c.name if name.isdigit() else name: cells.read_results(c) for name, c in named}
    runs = Runs(objectives, list(targets.values()), sheet.notes)
    others = [column for column in sheet.columns if column not in (*targets, *columns.values())]
    _add_states(runs, sheet, layout, others)
    _add_times(runs, others)
    _add_order(runs, sheet, layout, others)
    finished = [row for row in runs.order if runs.states[row] == TrialState.COMPLETE]
    runs.params = read_params(sheet, layout, columns, finished)
    if not (params or layout.params):
        names = [c.name for c in sheet.columns if c in targets or c.name in columns]
        check_no_second_result(runs.params, objectives, names if layout.lists_results_last else [])
        runs.notes.insert(0, f"Taken as parameters: {listing(columns, 50)}.")
    _add_attributes(runs, layout, others)
    if runs.is_renumbered:
        runs.user_attrs.setdefault("row", list(map(str, sheet.columns[0].row_labels)))
        runs.naming = runs.naming or ("row ", "row")
    for column in set(sheet.matching(layout.step)).intersection(others):
        _add_steps(runs, column)
    for column in sheet.matching(_PROGRESS if layout.is_text else "")[:1]:
        if column in others and len({column.cells[row] for row in finished}) > 1:
            runs.notes.append(_UNEQUAL.format(column.name))
    if layout is OPTUNA:
        _add_optunas_own(runs, others, [*targets] == sheet.matching(layout.targets))
    return runs


def _add_states(runs: Runs, sheet: Sheet, layout: Layout, others: list[Column]) -> None:
    lacks_value: Any = np.isnan(np.array(list(runs.objectives.values()))).any(axis=0).tolist()
    runs.states = [TrialState.COMPLETE] * len(lacks_value)
    named = [] if layout.is_by_hand else sheet.matching("state|status")
    for column in [*filter(inferring.holds_states, others), *named][:1]:
        states: list[Any] = list(map(functools.cache(inferring.state_of), column.cells))
        if None in states:
            place, words = column.place_of(column.cells[states.index(None)]), TrialState.__members__
            raise InputError(f"{place}.", for_all(f"Write one of {listing(words)}."))
        runs.states = states
    _restate(runs, np.flatnonzero(lacks_value), TrialState.FAIL, "failed: {} without a result")
    if TrialState.COMPLETE not in runs.states:
        problem = f"No row finished with a value of {listing(map(repr, runs.objectives))}."
        raise InputError(problem, for_all("Find out why the runs failed, and run some again."))


def _restate(runs: Runs, rows: Any, state: TrialState, note: str) -> None:
    if rows := [row for row in rows if runs.states[row] == TrialState.COMPLETE]:
        runs.notes.append(f"Counted as {note.replace('{}', counted(len(rows), 'row'))}.")
    for row in rows:
        runs.states[row] = state


def _add_times(runs: Runs, others: list[Column]) -> None:
    dated = list(filter(times.holds_dates, others))
    dated.sort(key=lambda column: not re.search("start|created|stamp", column.key))
    runs.starts = times.read_dates(dated[0].cells) if dated else None
    if dated and not runs.starts:
        runs.notes.append(f"{dated[0].name} is not used: write times as in 2025-01-31 14:30.")
    if timed := [c for c in others if re.fullmatch(_SECONDS, c.key) or times.holds_durations(c)]:
        runs.seconds = times.read_seconds(timed[0].cells)
    elif ends := [column for column in dated[1:] if re.search("complete|end", column.key)]:
        pairs = zip(runs.starts or (), times.read_dates(ends[0].cells) or (), strict=False)
        runs.seconds = [(b - a).total_seconds() if a and b else math.nan for a, b in pairs]


def _add_order(runs: Runs, sheet: Sheet, layout: Layout, others: list[Column]) -> None:
    """Optuna counts from 0 without a gap, so only such numbers can stay as they are."""
    numbers = sheet.matching("number") if layout.is_search else []
    counters = [] if layout.params else filter(inferring.counts_rows, others)
    runs.order, runs.is_sampler_order = range(len(runs.states)), bool(numbers)
    column = next(iter([*numbers, *counters, *sheet.index]), None)
    own: list[Any] = list(map(whole_number, column.cells if column else ()))
    if own and None not in own and (numbers or max(own) - min(own) == len(own) - 1):
        runs.order = sorted(runs.order, key=own.__getitem__)
    if (starts := runs.starts) and not numbers:  # The clocks of several workers may disagree.
        runs.order = sorted(runs.order, key=lambda row: starts[row] or datetime.max)
    runs.is_renumbered = not own or any(own[row] != at for at, row in enumerate(runs.order))


def _add_attributes(runs: Runs, layout: Layout, others: list[Column]) -> None:
    """The other results, and what leads back from a trial to its row."""
    label = inferring.name_of_rows(c for c in others if c.key == "number" or not layout.is_search)
    label = label if runs.is_renumbered or not layout.is_search else None
    marked = [*with_prefix(others, *layout.results).values(), label]
    varying = (c for c in others if c.n_distinct > 1 and not inferring.holds_states(c))
    varying = (column for column in varying if not re.fullmatch(layout.bookkeeping, column.key))
    kept = [column for column in dict.fromkeys([*marked, *varying]) if column]
    for name, column in by_short_name(kept, *layout.results, *layout.params).items():
        runs.user_attrs[name] = cells.read_attribute(column)
        if column is label:
            runs.naming = (f"{name} " if is_numeral(column.cells[0]) else "", name)


def _add_steps(runs: Runs, column: Column) -> None:
    """A row that stopped short holds an early report."""
    values = next(iter(runs.objectives.values()))
    sign = -1 if runs.directions[0] == "maximize" else 1
    is_complete = np.array(runs.states) == TrialState.COMPLETE
    steps = np.where(is_complete, cells.read_results(column), np.nan)
    if len(short := np.flatnonzero(stopped_short(steps, sign * np.array(values), runs.params))):
        note = f"pruned: {{}} that ended before {column.name} {np.nanmax(steps):g}"
        _restate(runs, short, TrialState.PRUNED, note)
        for step in np.unique(steps[steps >= 0]) if len(runs.objectives) == 1 else ():
            runs.reports[int(step)] = np.where(steps == step, values, np.array(ABSENT)).tolist()


def _add_optunas_own(runs: Runs, others: list[Column], has_reports: bool) -> None:
    """Reports, and the system attributes that bear on the analysis."""

    def numbers(column: Column) -> list[Any]:
        pairs = zip(column.cells, cells.read_results(column), strict=True)
        return [number if cell else ABSENT for cell, number in pairs]

    steps = with_prefix(others if has_reports else [], "intermediate_values_").items()
    runs.reports = {int(step): numbers(column) for step, column in steps if step.isdecimal()}
    stored = {f"constraints:{name}": c for name, c in with_prefix(others, "constraints_").items()}
    for name, column in (stored | with_prefix(others, "system_attrs_")).items():
        if runs.is_renumbered and name in ("failed_trial", "retry_history"):  # trials' numbers
            continue
        if name.startswith("constraints:") or name == "failed_trial":
            runs.system_attrs[name] = numbers(column)
        elif name in ("constraints", "fixed_params", "retry_history"):
            kind = dict if name == "fixed_params" else (list, tuple)
            own = cells.read_literals(column)
            runs.system_attrs[name] = [v if isinstance(v, kind) else ABSENT for v in own]
