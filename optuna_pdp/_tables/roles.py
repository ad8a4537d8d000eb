"""Decides what a table's columns and rows are for: the targets, the parameters, or neither.

The user's arguments come first. Next comes the table's `Layout`, which says how the program that
wrote it names its columns. What both leave open is inferred from the names and the cells.
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from optuna.trial import TrialState

from optuna_pdp._tables.cells import holds_dates, holds_durations
from optuna_pdp._tables.source import (
    Column,
    Sheet,
    by_short_name,
    is_numeral,
    key_of,
    look_up,
    quoted_names,
    whole_number,
    with_prefix,
)
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import MOST_ITEMS_LISTED, counted

_FEWEST_TO_TELL = 8  # With fewer rows, any parameter may have a new value in each.
_MOST_TO_TELL = 1000  # cells from all over a column; bounds the time that telling a label takes
_MOST_TARGETS_SHOWN = 20  # in a message

_DIRECTION_BY_WORD = {
    "min": "minimize",
    "minimize": "minimize",
    "minimise": "minimize",
    "max": "maximize",
    "maximize": "maximize",
    "maximise": "maximize",
}
_WORDS_BY_STATE = {
    TrialState.COMPLETE: "complete completed finished terminated done ok success succeeded",
    TrialState.PRUNED: "pruned killed stopped earlystopped preempted cancelled canceled abandoned",
    TrialState.FAIL: "fail failed crashed error invalid stale",
    TrialState.RUNNING: "running paused unfinished dispatched",
    TrialState.WAITING: "waiting scheduled pending queued idle candidate staged",
}
_STATE_BY_WORD = {word: state for state, words in _WORDS_BY_STATE.items() for word in words.split()}

_COUNTER_KEY = re.compile(
    r"((run|trial|row|exp|experiment|sample|test)_?)?(#|no\.?|nr\.?|number|idx|index)"
    r"|run|trial|row|exp|experiment"
)
# Trackers start the names of their own columns with an underscore.
_LABEL_KEY = re.compile(r"((run|trial|job|sample|exp)_?)?(uu)?id|notes?|comments?|remarks?|_.+")
_NAME_KEY = "((run|trial|job|sample|exp|experiment)_?)?name"
_ID_KEY = rf"(.+_|run|trial|job|sample|exp)?(uu)?id|{_COUNTER_KEY.pattern}|sample|specimen|job"
_ERROR_KEY = r"sem|sd|std|st(d_?)?(dev|err|error)|standard_(error|deviation)"
_OPTUNA_STATE = re.compile(r"(?i)(trialstate\.)?(complete|pruned|fail)")
_OPTUNA_DISTRIBUTION = re.compile(r"\w+Distribution\(.*\)")
_STARTS_WITH_NUMBER = re.compile(r"\W?[+-]?[.,]?\d[\d.,eE+-]*($|\W)")

_GIVE_ONE_DIRECTION = Remedy(
    script='Give direction="minimize" or direction="maximize".',
    command="Add --direction minimize or --direction maximize.",
)
_GIVE_TARGET = Remedy(script="Name it with target=.", command="Name it with --target.")
_GIVE_PARAMS = Remedy(
    script="Name the parameters with params=[...].", command="Name them with --params."
)


@dataclass(frozen=True)
class Layout:
    """How one program names the columns of its table.

    A prefix is plain text. A pattern is a regular expression for a column's whole key, which is its
    name in lower case, with "_" for a space. An empty pattern matches no column.
    """

    required_patterns: tuple[str, ...]  # a table has this layout if each matches some column
    param_prefixes: tuple[str, ...] = ()  # without them, the parameters are inferred
    result_prefixes: tuple[str, ...] = ()
    target_pattern: str = ""  # of the default targets
    bookkeeping_pattern: str = ""  # of the columns that are neither parameters nor results
    capitalised_pattern: str = ""  # of more such columns, whose names in lower case are the user's
    step_pattern: str = ""  # of the column that tells how far a run got
    id_patterns: tuple[str, ...] = (_NAME_KEY, _ID_KEY)  # of what names a row, the best first
    guards_cells: bool = False  # An apostrophe may stand before -1.5, for a spreadsheet's sake.
    is_by_hand: bool = False  # People may have typed its cells, with units and slips.
    is_search: bool = False  # It lists what was tuned, where a tracker logs a whole configuration.
    is_from_optuna: bool = False  # Its objective refuses a number that was not declared.
    is_tracker: bool = False  # A row may stand for a search, and even a DataFrame has only text.
    lists_results_last: bool = False


SCIKIT_LEARN = Layout(
    required_patterns=("param_.+", "mean_test_.+"),
    param_prefixes=("param_",),
    target_pattern="mean_test_.+",
    bookkeeping_pattern=r"params|iter|(split\d+|rank)_.+|std_.+_time",
    id_patterns=("number",),
    is_search=True,
)
OPTUNA = Layout(
    required_patterns=("params_.+", "number|state|value|values?_.+"),
    param_prefixes=("params_",),
    result_prefixes=("values_", "value_", "user_attrs_"),
    target_pattern="value|values?_.+",
    bookkeeping_pattern=(
        "number|duration|(datetime|system_attrs|intermediate_values|constraints|distributions)_.+"
    ),
    id_patterns=("number",),
    is_from_optuna=True,
    is_search=True,
)
OPTUNA_DASHBOARD = Layout(
    required_patterns=("param_.+", "state|userattribute_.+", "number|value"),
    param_prefixes=("Param ",),
    result_prefixes=("UserAttribute ",),
    target_pattern="(?!number$|state$|param_|userattribute_).+",
    bookkeeping_pattern="number",
    id_patterns=("number",),
    is_from_optuna=True,
    is_search=True,
)
MLFLOW = Layout(
    required_patterns=(r"params\..+", r"metrics\..+"),
    param_prefixes=("params.",),
    result_prefixes=("metrics.",),
    target_pattern=r"metrics\..+",
    bookkeeping_pattern="experiment_id|artifact_uri",
    id_patterns=(r"tags\.mlflow\.runname", "run_id"),
    is_tracker=True,
)
RAY_TUNE = Layout(
    required_patterns=("config[/.].+", "training_iteration|trial_id"),
    param_prefixes=("config/", "config."),
    step_pattern="training_iteration",
    id_patterns=("trial_id",),
)
DESIGN_EXPLORER = Layout(
    required_patterns=("in:.+",),
    param_prefixes=("in:",),
    result_prefixes=("out:",),
    target_pattern="out:.+",
    is_by_hand=True,
)
KERAS_TUNER = Layout(
    required_patterns=(".*tuner/.+",),
    bookkeeping_pattern=".*tuner/.+",
    step_pattern=".*tuner/epochs",
    id_patterns=("trial_id",),
)
AX = Layout(
    required_patterns=("trial_index|arm_name", "trial_status|generation_(method|node)"),
    bookkeeping_pattern=(
        "arm_name|trial_status|generation_(method|node)|((status|fail)_)?reason|is_feasible"
    ),
    id_patterns=("arm_name", "trial_index"),
)
MLFLOW_DOWNLOAD = Layout(
    required_patterns=("start_time|run_id", "source_(type|name)"),
    bookkeeping_pattern="start_time|duration|source_(type|name)|user",
    id_patterns=("name", "run_id"),
    guards_cells=True,
    is_tracker=True,
    lists_results_last=True,
)
WANDB = Layout(
    required_patterns=("name|sweep|_timestamp", "created|_?runtime", "state|sweep|tags|_step"),
    bookkeeping_pattern=(
        "user|tags|runtime|sweep|group|job_type|hostname|description|commit|github"
        "|gpu_(count|type)|created|updated|end_time|(.*global_)?step"
    ),
    capitalised_pattern="agent",
    id_patterns=("name", "(run_)?id"),
    is_tracker=True,
    lists_results_last=True,
)
PLAIN = Layout(required_patterns=(), guards_cells=True, is_by_hand=True)

# In the order in which they are tried. The trackers' downloads come first, since a nested
# configuration has prefixes of its own.
_LAYOUTS = (
    MLFLOW_DOWNLOAD,
    WANDB,
    SCIKIT_LEARN,
    OPTUNA,
    MLFLOW,
    RAY_TUNE,
    OPTUNA_DASHBOARD,
    DESIGN_EXPLORER,
    KERAS_TUNER,
    AX,
)
# Their first required pattern is that of the parameters, and is distinctive enough by itself.
_LAYOUTS_KNOWN_BY_PREFIX = (OPTUNA, MLFLOW, RAY_TUNE)


def layout_of(sheet: Sheet) -> Layout:
    """Recognise the program that wrote a table by its columns' names, or return `PLAIN`."""
    for layout in _LAYOUTS:
        if all(sheet.matching(pattern) for pattern in layout.required_patterns):
            return layout
    # A table that was cut down still has its prefixes, but one "params_M" is a model's size.
    fewest_params = 2 if len(sheet.columns) > 2 else 1
    for layout in _LAYOUTS_KNOWN_BY_PREFIX:
        param_pattern = layout.required_patterns[0]
        if len(sheet.matching(param_pattern)) >= fewest_params:
            return layout
    return PLAIN


# The targets and their directions


def targets_of(sheet: Sheet, layout: Layout, names: list[str], direction: Any) -> dict[Column, str]:
    """Return the targets' columns, each with its direction.

    They are those with these `names`, or else those that `direction` names or the layout marks.
    Raises an `InputError` if there is none, or if a direction is missing or in doubt.
    """
    marked = sheet.matching(layout.target_pattern)
    aliases = {str(index): column for index, column in enumerate(marked)}
    aliases |= with_prefix(sheet.columns, *layout.result_prefixes, "mean_test_")

    listed_directions, direction_by_name = _parse_directions(direction)
    directed = look_up(direction_by_name, sheet.columns, aliases, "direction")
    direction_by_column = dict(zip(directed, direction_by_name.values(), strict=False))

    targets = look_up(names, sheet.columns, aliases, "target")
    if not targets:
        targets = _default_targets(layout, marked, directed)
    if not targets:
        problem = f"The table marks no column as the result: {quoted_names(sheet.columns)}."
        raise InputError(problem, _GIVE_TARGET)
    shown = quoted_names(targets, _MOST_TARGETS_SHOWN)

    if not listed_directions:
        if layout is SCIKIT_LEARN:  # Every scorer is maximised, as "neg_log_loss" shows.
            direction_by_column = dict.fromkeys(marked, "maximize") | direction_by_column
        if any(column not in direction_by_column for column in targets):
            problem = f"The table does not say whether low or high is better for {shown}."
            raise InputError(problem, _direction_remedy(targets, layout))
        return {column: direction_by_column[column] for column in targets}

    if direction_by_column or len(listed_directions) != len(targets):
        n_directions = counted(len(listed_directions), "direction")
        problem = f"Got {n_directions} for {counted(len(targets), 'target')}: {shown}."
        raise InputError(problem, _direction_remedy(targets, layout))
    does_order_matter = len(set(listed_directions)) > 1
    if layout is OPTUNA and not names and does_order_matter and _may_be_sorted(targets):
        problem = "Optuna 4 sorts the metrics of an export, so their order may not be the study's."
        raise InputError(problem, _direction_remedy(targets, layout))
    return dict(zip(targets, listed_directions, strict=True))


def names_in(argument: Any) -> list[str]:
    """Return an argument that is None, one name or several as a list of texts.

    A DataFrame's columns may be numbered, and a `StudyDirection` gives its own name.
    """
    if argument is None:
        return []
    is_collection = isinstance(argument, Iterable) and not isinstance(argument, str)
    items = argument if is_collection else [argument]
    return [str(getattr(item, "name", item)) for item in items]


def _parse_directions(direction: Any) -> tuple[list[str], dict[str, str]]:
    """Return the directions that the user gave as a list, and those given by a target's name.

    The command has "minimize,maximize" for the former, and "loss=minimize" for the latter.
    """
    if isinstance(direction, Mapping):
        entries = list(zip(names_in(direction), names_in(direction.values()), strict=True))
    else:
        entries = []
        for text in names_in(direction):
            for part in text.split(","):
                name, _, word = part.rpartition("=")
                entries.append((name, word))

    listed_directions = []
    direction_by_name = {}
    for name, word in entries:
        parsed = _DIRECTION_BY_WORD.get(word.strip().lower())
        if parsed is None:
            whose = f" for {name.strip()!r}" if name.strip() else ""
            raise InputError(f"{word!r} is no direction{whose}.", _GIVE_ONE_DIRECTION)
        if name.strip():
            direction_by_name[name.strip()] = parsed
        else:
            listed_directions.append(parsed)
    return listed_directions, direction_by_name


def _default_targets(layout: Layout, marked: list[Column], directed: list[Column]) -> list[Column]:
    """Return the targets where the user named none: those given a direction, or the marked ones."""
    # A search's objectives belong together, and of a tracker's metrics the user picks some.
    if directed and not layout.is_search:
        return directed
    filled = [column for column in marked if any(column.cells)]  # A scorer may have failed.
    return filled or marked


def _may_be_sorted(objectives: Sequence[Column]) -> bool:
    """Tell whether the objectives of Optuna's export have names, in alphabetical order."""
    names = list(by_short_name(objectives, "values_"))
    are_numbered = all(name.isdigit() for name in names)
    return names == sorted(names) and not are_numbered


def _direction_remedy(targets: Sequence[Column], layout: Layout) -> Remedy:
    """Return the advice on how to give the directions of these targets."""
    names = list(by_short_name(targets, *layout.result_prefixes))[:MOST_ITEMS_LISTED]
    if len(names) <= 1:
        return _GIVE_ONE_DIRECTION
    # The example has no real directions, since somebody would paste them.
    dict_entries = ", ".join(f"{name!r}: ..." for name in names)
    flag_entries = ",".join(f"{name}=..." for name in names)
    advice = "Give minimize or maximize for each in"
    return Remedy(
        script=f"{advice} direction={{{dict_entries}}}, or pick one with target=.",
        command=f"{advice} --direction '{flag_entries}', or pick one with --target.",
    )


# The parameters


def params_of(
    sheet: Sheet,
    layout: Layout,
    names: list[str],
    targets: Sequence[Column],
    errors: Sequence[Column],
) -> dict[str, Column]:
    """Return the parameters' columns, by their names without the layout's prefix.

    They are those with these `names`, or else those that the layout marks, or else all that could
    be parameters and are no `errors`. Raises an `InputError` if there is none, or if one is a
    target.
    """
    marked = with_prefix(sheet.columns, *layout.param_prefixes)
    if names:
        columns = look_up(names, sheet.columns, marked, "params")
    else:
        columns = _default_params(sheet, layout, list(marked.values()), [*targets, *errors])
    for column in columns:
        if column in targets:
            raise InputError(f"{column.name!r} is both a target and a parameter.", _GIVE_PARAMS)
    if not columns:
        raise InputError("No column of the table varies beside the target.", _GIVE_PARAMS)
    return by_short_name(columns, *layout.param_prefixes)


def _default_params(
    sheet: Sheet, layout: Layout, marked: list[Column], results: Sequence[Column]
) -> list[Column]:
    """Return the parameters' columns where the user named none."""
    taken = [*results, *bookkeeping_columns(sheet, layout)]
    candidates = marked or sheet.columns
    columns = [column for column in candidates if column not in taken]
    if not layout.is_search:
        columns = _possible_params(columns)
    if layout is SCIKIT_LEARN:
        # Successive halving scores a setting with several budgets, which a parameter may hold too.
        for budget in sheet.matching("n_resources"):
            is_a_param_already = any(budget.cells == column.cells for column in columns)
            if budget.n_distinct > 1 and not is_a_param_already:
                columns.append(budget)
    return columns


def _possible_params(columns: Iterable[Column]) -> list[Column]:
    """Return the columns that vary, and are no state, time, label or running number."""
    candidates = []
    for column in columns:
        if column.n_distinct <= 1 or holds_states(column):
            continue
        if holds_dates(column) or holds_durations(column) or _is_label(column):
            continue
        candidates.append(column)
    without_counters = [
        column
        for column in candidates
        if len(column.cells) < _FEWEST_TO_TELL or not is_running_number(column)
    ]
    # A sweep over 1, 2, 3 ... looks like a running number, but leaves no other parameter.
    return without_counters or candidates


# Columns that describe a run


def error_columns(
    sheet: Sheet, layout: Layout, targets: Sequence[Column], given_names: Container[Any]
) -> list[Column]:
    """Return the columns that hold the results' errors: those that the user names, and others.

    Those are named like "sem" or "loss_std". A name such as "init_std" is rather a parameter's.
    """
    prefixes = (*layout.result_prefixes, *layout.param_prefixes)
    columns = [
        column
        for name, column in by_short_name(sheet.columns, *prefixes).items()
        if name in given_names
    ]
    if not layout.param_prefixes:
        any_target = "|".join(re.escape(target.key) for target in targets)
        columns += sheet.matching(rf"(({any_target})[_./])?({_ERROR_KEY})([_./]({any_target}))?")
    return [column for column in dict.fromkeys(columns) if column not in targets]


def bookkeeping_columns(sheet: Sheet, layout: Layout) -> list[Column]:
    """Return the columns that a program keeps for itself: neither parameters nor results."""
    columns = sheet.matching(layout.bookkeeping_pattern)
    has_capitals = any(not column.name.islower() for column in sheet.matching("name|state"))
    for column in sheet.matching(layout.capitalised_pattern):
        if not (has_capitals and column.name.islower()):
            columns.append(column)
    if layout.is_tracker:
        columns += logged_state_columns(sheet)
        columns += filter(holds_distributions, sheet.matching(".+_distribution"))
    return columns


def logged_state_columns(sheet: Sheet) -> list[Column]:
    """Return a tracker's columns in which Optuna's callback may have logged the trials' states.

    To the tracker, such a run has finished even if its trial was pruned.
    """
    return [
        column
        for column in sheet.matching(r"(tags\.)?state")
        if any(map(_OPTUNA_STATE.fullmatch, set(column.cells)))
    ]


def holds_distributions(column: Column) -> bool:
    """Tell whether a column holds Optuna's distributions as text."""
    filled_cells = set(column.cells) - {""}
    return bool(filled_cells) and all(map(_OPTUNA_DISTRIBUTION.fullmatch, filled_cells))


def state_of(cell: str) -> TrialState | None:
    """Return the state that a word such as "Finished" or "TrialState.FAIL" stands for, or None."""
    word = re.sub(r"[\W_]|^trialstate", "", key_of(cell))
    return _STATE_BY_WORD.get(word)


def holds_states(column: Column) -> bool:
    """Tell whether a column is named like a state, and mostly holds the states of runs.

    The name alone does not tell: a "State" may also be solid or liquid.
    """
    if not re.fullmatch("(.+_)?(state|status)", column.key):
        return False
    n_states = sum(1 for cell in column.cells if state_of(cell) is not None)
    return 2 * n_states > len(column.cells)


def is_running_number(column: Column) -> bool:
    """Tell whether a column holds each number from 0 or 1 on, once and in any order."""
    n_rows = len(column.cells)
    if column.n_distinct < n_rows or whole_number(column.cells[0]) is None:
        return False
    numbers = set(map(whole_number, column.cells))
    return numbers == set(range(n_rows)) or numbers == set(range(1, n_rows + 1))


def column_of_row_names(columns: Sequence[Column], layout: Layout) -> Column | None:
    """Return the column of ids that tells the rows apart, if there is one.

    Only its name shows that, since text that a run logged may differ in each row too. In a table
    of no known program, a running number under any name will do.
    """
    unique = [
        column for column in columns if column.n_distinct == len(column.cells) and all(column.cells)
    ]
    for pattern in layout.id_patterns:
        for column in unique:
            if not re.fullmatch(pattern, column.key) or holds_dates(column):
                continue
            has_sentences = any(cell.count(" ") > 1 for cell in column.cells)
            if column.key.endswith("name") or not has_sentences:
                return column
    if layout.is_by_hand:
        for column in unique:
            if is_running_number(column) and not re.match("_|rank", column.key):
                return column
    return None


def _is_label(column: Column) -> bool:
    """Tell whether a column names, counts or comments on the runs, by its name or by its cells."""
    if _LABEL_KEY.fullmatch(column.key):
        return True
    filled = [cell for cell in column.cells if cell]
    if _COUNTER_KEY.fullmatch(column.key):
        has_decimals = any(is_numeral(cell) and whole_number(cell) is None for cell in filled)
        return not has_decimals  # "NO" with decimals is a gas.
    if len(set(filled)) < len(filled):
        return False
    if re.fullmatch(r"(run_?)?name|.+_(uu)?id", column.key):
        return True
    # Text that never recurs is a label, unless it is numbers with a unit.
    sample = filled[:: 1 + len(filled) // _MOST_TO_TELL]
    n_numbers = sum(1 for cell in sample if _STARTS_WITH_NUMBER.match(cell))
    return len(filled) >= _FEWEST_TO_TELL and 2 * n_numbers < len(sample)


# Rows that are no runs


def parent_rows(sheet: Sheet, param_columns: Mapping[str, Column]) -> set[int]:
    """Return a tracker's rows that stand for a whole search.

    Such a row has no tuned parameter, or another row names it as its parent.
    """
    # A parent may log the outcome of its search under names such as "best_lr".
    tuned = [
        column.cells
        for name, column in param_columns.items()
        if len(set(column.cells) - {""}) > 1 and not name.startswith("best_")
    ]
    rows = {row for row, cells in enumerate(zip(*tuned, strict=True)) if not any(cells)}

    parent_ids: set[str] = set()
    for column in sheet.matching(r".*\.parentrunid"):
        parent_ids.update(cell for cell in column.cells if cell)
    id_columns = sheet.matching("run_id")
    if id_columns:
        rows.update(row for row, run_id in enumerate(id_columns[0].cells) if run_id in parent_ids)
    return rows


def earlier_report_rows(sheet: Sheet, step_pattern: str) -> set[int]:
    """Return the rows of each trial but the one at its last step, as in Ray Tune's progress.csv."""
    id_columns = sheet.matching("trial_id")
    step_columns = sheet.matching(step_pattern)
    if not id_columns or not step_columns:
        return set()
    trial_ids = id_columns[0].cells
    steps = step_columns[0].cells
    rows_by_step = sorted(range(len(steps)), key=lambda row: whole_number(steps[row]) or 0)
    # A row without an id is a trial of its own.
    last_row_by_trial = {trial_ids[row] or row: row for row in rows_by_step}
    return set(rows_by_step).difference(last_row_by_trial.values())
