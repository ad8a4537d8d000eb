"""Reads a sheet into runs: how each ended and when, with its setting and its results."""

from __future__ import annotations

import functools
import math
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import numpy as np
from optuna.trial import TrialState

from optuna_pdp._data.learning_curves import table_runs_cut_short
from optuna_pdp._data.parameters import ABSENT
from optuna_pdp._tables.cells import (
    holds_dates,
    holds_durations,
    read_attribute,
    read_dates,
    read_literals,
    read_results,
    read_seconds,
)
from optuna_pdp._tables.parameters import check_no_second_result, read_params
from optuna_pdp._tables.roles import (
    AX,
    OPTUNA,
    Layout,
    bookkeeping_columns,
    column_of_row_names,
    earlier_report_rows,
    error_columns,
    holds_distributions,
    holds_states,
    is_running_number,
    layout_of,
    logged_state_columns,
    params_of,
    parent_rows,
    state_of,
    targets_of,
)
from optuna_pdp._tables.source import (
    EXACT_INTEGERS_BELOW,
    Column,
    Sheet,
    by_short_name,
    is_numeral,
    key_of,
    whole_number,
    with_prefix,
)
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.messages import InputError, file_remedy
from optuna_pdp._utils.text import counted, listing

_MOST_PARAMS_SHOWN = 50  # in the note that lets the user check the inferred ones
_DONE_FRACTION = 1 / 3  # of the short rows; with fewer, the rows are not where the runs ended
_LEAST_RUNG_RATIO = 2  # Hyperband at least doubles a run's steps from one rung to the next.
_DURATION_KEY = "duration|_?runtime|time_total_s|mean_fit_time"
_TRACKER_STEP_KEY = r"(metrics\.)?epoch|_step"

# Each list is in the order of the sheet's rows, with `ABSENT` where a row has no value.
ValuesByKey = dict[Any, list[Any]]


def read_runs(
    sheet: Sheet,
    target_names: list[str],
    direction: Any,
    param_names: list[str],
    attribute_names: Container[Any],
) -> Runs:
    """Read a sheet's rows as runs. Where a list of names is empty, the table decides."""
    layout = layout_of(sheet)
    if layout.guards_cells:
        sheet = sheet.unguarded()
    direction_by_target = targets_of(sheet, layout, target_names, direction)
    targets = list(direction_by_target)
    errors = error_columns(sheet, layout, targets, attribute_names)
    param_columns = params_of(sheet, layout, param_names, targets, errors)

    trimmed = _without_rows_that_are_no_runs(sheet, layout, param_columns)
    if trimmed is not None:
        # Without those rows, other columns may vary.
        return read_runs(trimmed, target_names, direction, param_names, attribute_names)

    runs = Runs(
        objectives=_read_objectives(targets, layout),
        directions=list(direction_by_target.values()),
        notes=list(sheet.notes),
        is_from_optuna=layout.is_from_optuna,
    )
    taken = {*targets, *param_columns.values()}
    other_columns = [column for column in sheet.columns if column not in taken]
    _add_states(runs, sheet, layout, other_columns)
    _add_times(runs, other_columns)
    _add_order(runs, sheet, layout, other_columns)

    finished_rows = [row for row in runs.order if runs.states[row] == TrialState.COMPLETE]
    runs.params, param_notes = read_params(sheet, layout, param_columns, finished_rows)
    runs.notes.extend(param_notes)
    _add_declared_kinds(runs, sheet)
    are_params_inferred = not param_names and not layout.param_prefixes
    if are_params_inferred:
        _check_inferred_params(runs, sheet, layout, targets, param_columns)
        if errors:
            error_names = listing(column.name for column in errors)
            runs.notes.insert(1, f"Taken as a result's error, and no parameter: {error_names}.")

    _add_user_attrs(runs, sheet, layout, other_columns, errors)
    _add_row_numbers(runs, sheet)
    for step_column in sheet.matching(layout.step_pattern):
        if step_column in other_columns:
            _prune_short_runs(runs, sheet, step_column)
    if layout.is_tracker:
        _note_unequal_steps(runs, sheet, other_columns, finished_rows)
    if layout is AX:
        _add_ax_feasibility(runs, sheet)
    if layout is OPTUNA:
        # Reports belong to the study's own objective, and not to another column as the target.
        if targets == sheet.matching(layout.target_pattern):
            _add_optuna_reports(runs, other_columns)
        _add_optuna_system_attrs(runs, other_columns)
    return runs


@dataclass
class Runs:
    """All that a table tells of its runs. Whatever is by row is in the sheet's order."""

    objectives: ValuesByKey  # by name; NaN where a run gave no result
    directions: list[str]  # by objective
    notes: list[str]  # on what was inferred, mended or left out
    states: list[TrialState] = field(default_factory=list)
    params: ValuesByKey = field(default_factory=dict)
    user_attrs: ValuesByKey = field(default_factory=dict)
    system_attrs: ValuesByKey = field(default_factory=dict)
    reports: ValuesByKey = field(default_factory=dict)  # by step
    starts: list[datetime | None] | None = None
    seconds: list[float] | None = None  # that each run took; NaN where unknown
    order: Sequence[int] = ()  # the rows by trial number
    is_sampler_order: bool = False  # a sampler chose the settings in that order
    is_from_optuna: bool = False  # so a parameter's numbers may have been a list of choices
    has_choices: dict[str, bool] = field(default_factory=dict)  # by parameter, if the table says
    is_renumbered: bool = True  # the trials' numbers are not the table's own
    naming: tuple[str, str] | None = None  # a word, and the attribute after it in a row's name


def _without_rows_that_are_no_runs(
    sheet: Sheet, layout: Layout, param_columns: Mapping[str, Column]
) -> Sheet | None:
    """Return the sheet without parents of runs or earlier reports, or None if it has none."""
    if layout.is_tracker:
        parents = parent_rows(sheet, param_columns)
        if parents:
            return sheet.without(parents, "parents of runs, or without parameters")
    if layout.step_pattern:
        earlier_reports = earlier_report_rows(sheet, layout.step_pattern)
        if earlier_reports:
            return sheet.without(earlier_reports, "earlier reports")
    return None


def _read_objectives(targets: Sequence[Column], layout: Layout) -> ValuesByKey:
    """Return the targets' results by name, without a prefix unless only a number would be left."""
    objectives = {}
    for short_name, column in by_short_name(targets, *layout.result_prefixes).items():
        name = column.name if short_name.isdigit() else short_name
        objectives[name] = read_results(column)
    return objectives


def _add_states(runs: Runs, sheet: Sheet, layout: Layout, other_columns: list[Column]) -> None:
    """Set each run's state: the table's or else complete, but failed if complete without a result.

    Raises an `InputError` if no run is complete.
    """
    lacks_result = np.isnan(np.array(list(runs.objectives.values()))).any(axis=0)
    state_columns = [column for column in other_columns if holds_states(column)]
    if not layout.is_by_hand:  # A program means nothing else by these names.
        state_columns += sheet.matching("state|status|trial_status")
    if state_columns:
        runs.states = _read_states(state_columns[0])
    else:
        runs.states = [TrialState.COMPLETE] * len(sheet.row_labels)
    if layout.is_tracker:
        for column in logged_state_columns(sheet):
            _add_logged_states(runs, column)

    n_failed = _change_complete_runs(runs, np.flatnonzero(lacks_result), TrialState.FAIL)
    if n_failed:
        runs.notes.append(f"Counted as failed: {counted(n_failed, 'row')} without a result.")
    if TrialState.COMPLETE not in runs.states:
        problem = f"No row finished with a value of {listing(map(repr, runs.objectives))}."
        raise InputError(problem, file_remedy("Find out why the runs failed, and run some again."))


def _read_states(column: Column) -> list[TrialState]:
    """Return the state in each cell, or raise an `InputError` at a cell that names none."""
    cached_state_of = functools.cache(state_of)
    states = []
    for cell in column.cells:
        state = cached_state_of(cell)
        if state is None:
            remedy = file_remedy(f"Write one of {listing(TrialState.__members__)}.")
            raise InputError(f"{column.place_of(cell)}.", remedy)
        states.append(state)
    return states


def _add_logged_states(runs: Runs, column: Column) -> None:
    """Set the state of each run of which the column says that it did not complete."""
    state_by_cell = {cell: state_of(cell) for cell in set(column.cells)}
    for row, cell in enumerate(column.cells):
        state = state_by_cell[cell]
        if state is not None and state != TrialState.COMPLETE:
            runs.states[row] = state


def _change_complete_runs(runs: Runs, rows: Iterable[Any], new_state: TrialState) -> int:
    """Give a new state to the complete runs among these rows, and return how many they are."""
    complete_rows = [row for row in rows if runs.states[row] == TrialState.COMPLETE]
    for row in complete_rows:
        runs.states[row] = new_state
    return len(complete_rows)


def _add_times(runs: Runs, other_columns: list[Column]) -> None:
    """Set when each run started and how long it took, as far as the table tells."""
    date_columns = [column for column in other_columns if holds_dates(column)]
    # Those that are named like a start come first.
    date_columns.sort(key=lambda column: not re.search("start|created|stamp", column.key))
    if date_columns:
        start_column = date_columns[0]
        runs.starts = read_dates(start_column.cells)
        if not runs.starts:
            runs.notes.append(
                f"{start_column.name} is not used: write times as in 2025-01-31 14:30."
            )

    duration_columns = [
        column
        for column in other_columns
        if re.fullmatch(_DURATION_KEY, column.key) or holds_durations(column)
    ]
    end_columns = [column for column in date_columns[1:] if re.search("complete|end", column.key)]
    if duration_columns:
        runs.seconds = read_seconds(duration_columns[0].cells)
    elif end_columns:
        ends = read_dates(end_columns[0].cells)
        if runs.starts and ends:
            runs.seconds = [
                (end - start).total_seconds() if start and end else math.nan
                for start, end in zip(runs.starts, ends, strict=True)
            ]


def _add_order(runs: Runs, sheet: Sheet, layout: Layout, other_columns: list[Column]) -> None:
    """Set the order of the trials: by a search's own numbers, or else by time, count or row.

    Optuna counts from 0 without a gap, so only such numbers can stay as they are.
    """
    trial_number_columns = sheet.matching("number") if layout.is_search else []
    runs.is_sampler_order = bool(trial_number_columns)

    numbering_columns = list(trial_number_columns)
    if not layout.param_prefixes:
        numbering_columns += [column for column in other_columns if is_running_number(column)]
    if sheet.index is not None:
        numbering_columns.append(sheet.index)
    numbers: list[Any] = []  # by row; None where a cell is no whole number
    if numbering_columns:
        numbers = [whole_number(cell) for cell in numbering_columns[0].cells]

    runs.order = range(len(runs.states))
    if numbers and None not in numbers:
        has_no_gap = max(numbers) - min(numbers) == len(numbers) - 1
        if runs.is_sampler_order or has_no_gap:
            runs.order = sorted(runs.order, key=numbers.__getitem__)
    # A search's numbers outrank its times, since the clocks of several workers may disagree.
    starts = runs.starts
    if starts and not runs.is_sampler_order:
        runs.order = sorted(runs.order, key=lambda row: starts[row] or datetime.max)

    runs.is_renumbered = not numbers or any(
        numbers[row] != trial_number for trial_number, row in enumerate(runs.order)
    )


def _add_declared_kinds(runs: Runs, sheet: Sheet) -> None:
    """Note which parameters had choices, if Optuna's export or its callback for MLflow says so."""
    for name in runs.params:
        key = re.escape(key_of(name))
        for column in sheet.matching(rf"distributions_{key}|(tags\.)?{key}_distribution"):
            if holds_distributions(column):
                runs.is_from_optuna = True
                runs.has_choices[name] = any(cell.startswith("Categ") for cell in set(column.cells))


def _check_inferred_params(
    runs: Runs,
    sheet: Sheet,
    layout: Layout,
    targets: Sequence[Column],
    param_columns: Mapping[str, Column],
) -> None:
    """Raise an `InputError` if an inferred parameter may be a result. Else list all in a note."""
    tracker_order = []
    if layout.lists_results_last:
        tracker_order = [
            column.name
            for column in sheet.columns
            if column in targets or column.name in param_columns
        ]
    check_no_second_result(runs.params, runs.objectives, tracker_order)
    runs.notes.insert(0, f"Taken as parameters: {listing(param_columns, _MOST_PARAMS_SHOWN)}.")


def _add_user_attrs(
    runs: Runs, sheet: Sheet, layout: Layout, other_columns: list[Column], errors: list[Column]
) -> None:
    """Keep as user attributes the other results, and the ids that name the rows."""
    name_column = None
    if runs.is_renumbered or not layout.is_search:
        name_column = column_of_row_names(other_columns, layout)

    kept = list(with_prefix(other_columns, *layout.result_prefixes).values())
    kept += [column for column in errors if column in other_columns]  # even if they never vary
    if name_column is not None:
        kept.append(name_column)
    bookkeeping = bookkeeping_columns(sheet, layout)
    for column in other_columns:
        if column.n_distinct > 1 and column not in bookkeeping and not holds_states(column):
            kept.append(column)
    kept = list(dict.fromkeys(kept))

    prefixes = (*layout.result_prefixes, *layout.param_prefixes)
    for name, column in by_short_name(kept, *prefixes).items():
        if column is name_column:
            _add_ids(runs, name, column)
        else:
            runs.user_attrs[name] = read_attribute(column)


def _add_ids(runs: Runs, name: str, column: Column) -> None:
    """Name the rows by a column, whose cells are kept as they are written."""
    numbers = [whole_number(cell) for cell in column.cells]
    are_plain_integers = list(map(str, numbers)) == column.cells
    runs.user_attrs[name] = numbers if are_plain_integers else column.cells
    # A number needs a word, as in "Run 3", and a name such as "run-07" does not.
    word = ""
    if all(map(is_numeral, column.cells)):
        word = "run " if column.key.startswith("tags.") else f"{name} "
    runs.naming = (word, name)


def _add_row_numbers(runs: Runs, sheet: Sheet) -> None:
    """Keep each row's place, unless it is the trial's number. It names a row that has no id."""
    if not runs.is_renumbered:
        return
    attribute = "row"
    while attribute in runs.user_attrs:
        attribute = f"table_{attribute}"
    labels = list(map(str, sheet.row_labels))
    runs.user_attrs[attribute] = labels
    are_distinct = len(set(labels)) == len(labels)  # A joined frame may repeat its index.
    if runs.naming is None and are_distinct:
        runs.naming = ("row ", attribute)


def _prune_short_runs(runs: Runs, sheet: Sheet, step_column: Column) -> None:
    """Count as pruned the complete runs that a scheduler seems to have stopped at an early step.

    Such a row holds an early report. If there are any, and only one objective, each row's value
    becomes a report at its step.
    """
    results = next(iter(runs.objectives.values()))
    sign = -1 if runs.directions[0] == "maximize" else 1
    losses = sign * np.array(results)
    is_complete = np.array(runs.states) == TrialState.COMPLETE
    steps = np.where(is_complete, read_results(step_column), np.nan)
    steps[np.abs(steps) >= EXACT_INTEGERS_BELOW] = np.nan  # Infinity counts no steps.
    is_cut_short = table_runs_cut_short(steps, losses, runs.params)
    if not is_cut_short.any():
        return
    if _holds_best_reports(sheet, steps, is_cut_short):
        runs.notes.append(
            f"Rows differ in {step_column.name}, but the short ones are not marked as done. "
            "Each is taken as its run's best result. Take out any runs that were stopped."
        )
        return

    short_rows = np.flatnonzero(is_cut_short)
    n_pruned = _change_complete_runs(runs, short_rows, TrialState.PRUNED)
    runs.notes.append(
        f"Counted as pruned: {counted(n_pruned, 'row')} "
        f"that ended before {step_column.name} {np.nanmax(steps):g}."
    )
    if len(runs.objectives) == 1:
        for step in np.unique(steps[steps >= 0]):
            runs.reports[int(step)] = np.where(steps == step, results, np.array(ABSENT)).tolist()


def _holds_best_reports(sheet: Sheet, steps: Floats, is_short: Bools) -> bool:
    """Tell whether Ray Tune's rows are the runs' best reports, whose steps are not their last.

    Ray marks as done the report at which a scheduler stops a run. But Hyperband pauses a run at a
    rung and drops it later, so then only the longest runs have that mark.
    """
    done_columns = sheet.matching("done")
    if not done_columns:
        return False
    is_done = np.array([cell.lower() in ("true", "1", "1.0") for cell in done_columns[0].cells])
    if is_done[is_short].mean() >= _DONE_FRACTION:
        return False
    distinct_steps = np.unique(steps[~np.isnan(steps)])
    are_rungs = (distinct_steps[1:] >= _LEAST_RUNG_RATIO * distinct_steps[:-1]).all()
    return not (are_rungs and is_done.any())


def _note_unequal_steps(
    runs: Runs, sheet: Sheet, other_columns: list[Column], finished_rows: Sequence[int]
) -> None:
    """Add a note if a tracker's finished runs ended at different steps, as under a scheduler."""
    step_columns = sheet.matching(_TRACKER_STEP_KEY)
    if not step_columns or step_columns[0] not in other_columns:
        return
    column = step_columns[0]
    last_steps = {column.cells[row] for row in finished_rows}
    if len(last_steps) > 1:
        runs.notes.append(
            f"Finished runs differ in {column.name}. "
            "Take out any that a scheduler stopped: they are no results."
        )


def _add_ax_feasibility(runs: Runs, sheet: Sheet) -> None:
    """Keep as a constraint whether a run met the constraints of Ax's experiment."""
    violation_by_word = {"true": 0.0, "false": 1.0}
    for column in sheet.matching("is_feasible"):
        violations = [violation_by_word.get(cell.lower(), ABSENT) for cell in column.cells]
        runs.system_attrs["constraints:infeasible"] = violations


def _add_optuna_reports(runs: Runs, other_columns: list[Column]) -> None:
    """Keep the intermediate values of Optuna's export."""
    for step, column in with_prefix(other_columns, "intermediate_values_").items():
        if step.isdecimal():
            runs.reports[int(step)] = _numbers_or_absent(column)


def _add_optuna_system_attrs(runs: Runs, other_columns: list[Column]) -> None:
    """Keep the system attributes of Optuna's export that bear on the analysis.

    They tell of constraints, of retries, and of the parameters with which a trial was enqueued.
    """
    constraints = with_prefix(other_columns, "constraints_")
    column_by_key = {f"constraints:{name}": column for name, column in constraints.items()}
    column_by_key |= with_prefix(other_columns, "system_attrs_")
    for key, column in column_by_key.items():
        refers_to_trial_numbers = key in ("failed_trial", "retry_history")
        if refers_to_trial_numbers and runs.is_renumbered:
            continue
        if key.startswith("constraints:") or key == "failed_trial":
            runs.system_attrs[key] = _numbers_or_absent(column)
        elif key in ("constraints", "retry_history"):
            runs.system_attrs[key] = _literals_or_absent(column, (list, tuple))
        elif key == "fixed_params":
            runs.system_attrs[key] = _literals_or_absent(column, (dict,))


def _numbers_or_absent(column: Column) -> list[Any]:
    """Return a column's numbers, with `ABSENT` for a blank. A NaN that is written out stays."""
    numbers = read_results(column)
    return [number if cell else ABSENT for cell, number in zip(column.cells, numbers, strict=True)]


def _literals_or_absent(column: Column, types: tuple[type, ...]) -> list[Any]:
    """Return a column's Python values, with `ABSENT` for each that has none of these types."""
    return [value if isinstance(value, types) else ABSENT for value in read_literals(column)]
