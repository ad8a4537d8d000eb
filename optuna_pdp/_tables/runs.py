"""A parameter's values in their own types, and what a blank among them means.

Reads a sheet into runs: how each ended and when, with its setting and its results.
"""

from __future__ import annotations

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from optuna.trial import TrialState

from optuna_pdp._data.conditions import infer_rules
from optuna_pdp._data.distributions import read_parameter
from optuna_pdp._data.learning_curves import stopped_short
from optuna_pdp._data.mixtures import with_blank_shares
from optuna_pdp._data.parameters import ABSENT, choice_key
from optuna_pdp._tables import cells
from optuna_pdp._tables import cells as times
from optuna_pdp._tables import roles as inferring
from optuna_pdp._tables.cells import has_twins, holds_durations, infer
from optuna_pdp._tables.roles import (
    OPTUNA,
    SCIKIT_LEARN,
    Layout,
    check_no_second_result,
    layout_of,
    params_of,
    targets_of,
)
from optuna_pdp._tables.source import (
    Column,
    Sheet,
    by_short_name,
    is_numeral,
    key_of,
    whole_number,
    with_prefix,
)
from optuna_pdp._utils.messages import InputError, for_all
from optuna_pdp._utils.text import counted, listing

_FEWEST_FOR_AN_EDIT = 5  # rows before and after it; fewer may be in that order by chance


def read_params(
    sheet: Sheet, layout: Layout, columns: Mapping[str, Column], finished: Sequence[int]
) -> dict[str, list[Any]]:
    """`finished` has the rows that ran to the end, in order."""
    params = {name: _values(column, layout) for name, column in columns.items()}
    for name, values in params.items():
        may_have_slips = layout.is_by_hand or not columns[name].values
        if may_have_slips and (slips := _slips(values, layout.is_by_hand)):
            params[name] = [slips.get(v, v) if isinstance(v, str) else v for v in values]
            sheet.notes.append(f"Read {listing((f'{a!r} as {b!r}' for a, b in slips.items()), 3)}.")
    for column in sheet.matching("params") if layout is SCIKIT_LEARN else ():
        records = cells.read_literals(column)
        params = _as_recorded(params, columns, [r if isinstance(r, dict) else {} for r in records])
        if all(isinstance(record, dict) for record in records):
            return params
    if layout.is_by_hand and any(ABSENT in values for values in params.values()):
        params |= with_blank_shares(params)
    gappy = [name for name, values in params.items() if ABSENT in values]
    if gappy and (layout.is_by_hand or layout.is_text or not layout.params):
        sheet.notes.append(f"Taken as absent where it has no value: {listing(gappy, 4)}.")
    elif gappy and (names := _with_none(params, finished, bool(sheet.matching("number")))):
        params |= {name: [None if v is ABSENT else v for v in params[name]] for name in names}
        sheet.notes.append(f"A blank is read as the choice None in {listing(names)}.")
    return params


def _values(column: Column, layout: Layout) -> list[Any]:
    """A DataFrame's text is parsed only where it cannot be a choice: a tracker's, or in a plain
    table "n/a" among numbers, or one of many."""
    own, is_by_hand = column.values, layout.is_by_hand
    if is_by_hand and holds_durations(column):
        return [ABSENT if math.isnan(s) else s for s in cells.read_results(column)]
    if own is None or layout.is_text:
        values = cells.codes(column) or cells.parsed(column, is_by_hand)
    elif not is_by_hand:
        return _in_one_type([ABSENT if value is None else value for value in own], True)
    elif str not in map(type, own):
        return _in_one_type(own, True)
    else:
        is_many = column.n_distinct > cells.FEW
        values = [
            v if not isinstance(v, str) else read if is_many or read is ABSENT else cells.tidy(v)
            for v, read in zip(own, cells.parsed(column, True), strict=True)
        ]
    cells.check_no_stray_word(column, values)
    return _in_one_type(values, not is_by_hand and has_twins(values))


def _in_one_type(values: list[Any], is_mix_meant: bool) -> list[Any]:
    """Numbers become all integers or all floats where their own types say nothing: a spreadsheet
    saves 1.0 as 1, and pandas turns the integers beside a blank into floats."""
    kinds = set(map(type, values))
    if kinds - {type(ABSENT)} not in ({float}, {float} if is_mix_meant else {int, float}):
        return values
    is_whole = all(v is ABSENT or (abs(v) < 2**53 and v % 1 == 0) for v in values)
    kind = int if is_whole and (len(kinds) > 1 or len(set(values)) > cells.FEW) else float
    return [value if value is ABSENT else kind(value) for value in values]


def _slips(values: list[Any], is_by_hand: bool) -> dict[str, str]:
    """Maps "Water." to "water". Short words that recur, such as "Co" and "CO", stay apart."""
    words, usual, slips = Counter(v for v in values if isinstance(v, str)), dict[str, str](), {}
    for word, count in words.most_common():
        first = usual.setdefault(key_of(word).rstrip("."), word)
        if first != word and (count == 1 < words[first] or (is_by_hand and len(word) > 3)):
            slips[word] = first
    return slips


def _as_recorded(
    params: Mapping[str, list[Any]], columns: Mapping[str, Column], settings: Sequence[Any]
) -> dict[str, list[Any]]:
    """scikit-learn's column of dicts tells 1 from 1.0, and None from a blank. A cell that says
    something else was edited, and stays."""

    def chosen(value: Any, cell: str, recorded: Any) -> Any:
        recorded = recorded.tolist() if isinstance(recorded, (np.generic, np.ndarray)) else recorded
        return recorded if not cell or cell == str(recorded) or value == recorded else value

    found, keys = {}, {key_of(str(key)): key for setting in settings for key in setting}
    for name, values in params.items():
        key = name if name in keys.values() else keys.get(key_of(name), name)
        recorded = (setting.get(key, ABSENT) for setting in settings)
        found[key] = list(map(chosen, values, columns[name].cells, recorded))
    return found


def _with_none(params: Mapping[str, list[Any]], rows: Sequence[int], is_in_time: bool) -> list[str]:
    """pandas saves None and an absent parameter alike. It is None among choices, unless a rule
    explains the blanks, or the parameter was added or dropped on the way."""
    own = {name: [values[row] for row in rows] for name, values in params.items()}
    seen = {name: [v for v in values if v is not ABSENT] for name, values in own.items()}
    read = (read_parameter(n, values, [infer(values)]) for n, values in seen.items() if values)
    parameters, names = list(filter(None, read)), []
    codes = np.array([p.codes(p.positions(own[p.name])) for p in parameters]).T
    rules = infer_rules(parameters, codes) if parameters else {}
    for column, parameter in enumerate(parameters):
        blanks, values = np.isnan(codes[:, column]), seen[parameter.name]
        n_choices, n_fewer = len(set(map(choice_key, values))), min(blanks.sum(), len(values))
        never_recurs = n_choices == len(values) and float in map(type, values)
        is_drawn = n_choices > cells.FEW or never_recurs
        is_edit = is_in_time and np.diff(blanks).sum() == 1 and n_fewer >= _FEWEST_FOR_AN_EDIT
        if blanks.any() and not (column in rules or is_drawn or is_edit):
            names.append(parameter.name)
    return names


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
