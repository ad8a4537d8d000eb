"""What a column or a row is for, where the table does not say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from optuna.trial import TrialState

from optuna_pdp._tables.numerals import is_numeral, whole_number
from optuna_pdp._tables.sheet import Sheet
from optuna_pdp._tables.source import Column, key_of
from optuna_pdp._tables.times import holds_dates, holds_durations

_STATE_WORDS = {
    TrialState.COMPLETE: "complete completed finished terminated done ok success succeeded",
    TrialState.PRUNED: "pruned killed stopped earlystopped preempted cancelled canceled abandoned",
    TrialState.FAIL: "fail failed crashed error invalid",
    TrialState.RUNNING: "running paused unfinished",
    TrialState.WAITING: "waiting scheduled pending queued idle",
}
_STATES = {word: state for state, words in _STATE_WORDS.items() for word in words.split()}
_COUNTER_NAME = re.compile(
    r"((run|trial|row|exp|experiment|sample|test)_?)?(#|no\.?|nr\.?|number|idx|index)"
    r"|run|trial|row|exp|experiment"
)
# Trackers start the names of their own columns with an underscore.
_NO_PARAMETER = re.compile(r"((run|trial|job|sample|exp)_?)?(uu)?id|notes?|comments?|remarks?|_.+")
_STARTS_WITH_NUMBER = re.compile(r"\W?[+-]?[.,]?\d[\d.,eE+-]*($|\W)")
_FEWEST_TO_TELL = 8  # With fewer rows, any parameter may have a new value in each.


def state_of(cell: str) -> TrialState | None:
    return _STATES.get(re.sub(r"[\W_]|^trialstate", "", key_of(cell)))


def holds_states(column: Column) -> bool:
    """A "State" may also be solid or liquid."""
    states = map(state_of, column.cells if re.fullmatch("(.+_)?(state|status)", column.key) else ())
    return 2 * sum(state is not None for state in states) > len(column.cells)


def could_be_parameters(columns: Iterable[Column]) -> list[Column]:
    """Those that vary, and are no state, time or label."""
    tests = (holds_states, holds_dates, holds_durations, _is_label)
    kept = [c for c in columns if c.n_distinct > 1 and not any(test(c) for test in tests)]
    # A sweep over 1, 2, 3 ... looks like a running number, but leaves no other parameter.
    return [c for c in kept if len(c.cells) < _FEWEST_TO_TELL or not counts_rows(c)] or kept


def counts_rows(column: Column) -> bool:
    """Whether it holds each number from 0 or 1 on, once."""
    if column.n_distinct < len(column.cells) or whole_number(column.cells[0]) is None:
        return False
    numbers, n_rows = set(map(whole_number, column.cells)), len(column.cells)
    return numbers in (set(range(n_rows)), set(range(1, n_rows + 1)))


def name_of_rows(columns: Iterable[Column]) -> Column | None:
    """The column that tells the rows apart. People know a run by its name, and not by its id."""
    labels = (c for c in columns if c.n_distinct == len(c.cells) and all(c.cells))
    found = [c for c in labels if (_is_label(c) or counts_rows(c)) and not holds_dates(c)]
    found = [c for c in found if not re.match("_|note|comment|remark|rank|img", c.key)]
    return min(found, key=lambda column: not column.key.endswith("name"), default=None)


def parents(sheet: Sheet, params: Mapping[str, Column]) -> set[int]:
    """The rows that stand for a whole search. Another names them, or they have nothing tuned."""
    named = {cell for c in sheet.matching(r".*\.parentrunid") for cell in c.cells if cell}
    ids = (enumerate(column.cells) for column in sheet.matching("run_id"))
    tuned = [c.cells for n, c in params.items() if len({"", *c.cells}) > 2 and n[:5] != "best_"]
    bare = {row for row, cells in enumerate(zip(*tuned, strict=True)) if not any(cells)}
    return bare.union(row for row, cell in next(ids, ()) if cell in named)


def earlier_reports(sheet: Sheet, step: str) -> set[int]:
    """The rows of a trial that a later row takes further, as in Ray Tune's progress.csv."""
    for ids, steps in zip(sheet.matching("trial_id"), sheet.matching(step), strict=False):
        rows = sorted(range(len(ids.cells)), key=lambda row: whole_number(steps.cells[row]) or 0)
        return set(rows).difference({ids.cells[row] or row: row for row in rows}.values())
    return set()


def _is_label(column: Column) -> bool:
    cells = [cell for cell in column.cells if cell]
    if _NO_PARAMETER.fullmatch(column.key):
        return True
    if _COUNTER_NAME.fullmatch(column.key):  # "NO" with decimals is a gas.
        return not any(is_numeral(cell) and whole_number(cell) is None for cell in cells)
    if len(set(cells)) < len(cells):
        return False
    if re.fullmatch(r"(run_?)?name|.+_(uu)?id", column.key):
        return True
    # Text that never recurs, unless it is numbers with a unit.
    n_numbers = sum(bool(_STARTS_WITH_NUMBER.match(cell)) for cell in cells)
    return len(cells) >= _FEWEST_TO_TELL and 2 * n_numbers < len(cells)
