"""The layout of `cv_results_`, which scikit-learn's searches have."""

from __future__ import annotations

import re

from optuna_pdp._tables.blanks import restore_none_in_search
from optuna_pdp._tables.cells import is_number, read_results
from optuna_pdp._tables.names import find, look_up
from optuna_pdp._tables.remedies import CORRECT_TARGET
from optuna_pdp._tables.results import (
    Results,
    Wishes,
    checked_directions,
    chosen_params,
    with_prefix,
)
from optuna_pdp._tables.sheet import Column, Sheet

# The cells of "params" are no literals where they hold an estimator, but their keys are.
_KEY = re.compile(r"""['"]([^'"]+)['"]\s*:""")


def matches(sheet: Sheet) -> bool:
    return bool(with_prefix(sheet, "param") and with_prefix(sheet, "mean_test"))


def read(sheet: Sheet, wishes: Wishes) -> Results:
    scores = with_prefix(sheet, "mean_test")
    known = {**sheet.columns, **scores}
    computed = [column for column in scores.values() if any(column.cells)]  # A scorer may fail.
    targets = look_up(wishes.targets, known, CORRECT_TARGET) or computed or list(scores.values())
    directions = wishes.directions
    if not directions and set(targets) <= set(scores.values()):
        directions = ["maximize"] * len(targets)  # Every scorer is, as "neg_log_loss" shows.
    directions = checked_directions(directions, targets)
    results = Results({_name(column): read_results(column) for column in targets}, directions)
    keys = _keys_by_row(sheet)
    own = _own_params(sheet, keys)
    results.add_params(chosen_params(sheet, wishes, own, targets), False)
    restore_none_in_search(results, keys)
    means = [c for c in sheet.columns.values() if c.key.startswith(("mean_", "std_test_"))]
    results.add_user_attrs({_name(column): column for column in means if column not in targets})
    if (fit_times := results.user_attrs.get("mean_fit_time")) is not None:
        results.seconds = [time if is_number(time) else float("nan") for time in fit_times]
    results.numbers = sheet.index
    return results


def _name(column: Column) -> str:
    return column.name if column.name.startswith("mean_") else column.key


def _keys_by_row(sheet: Sheet) -> list[frozenset[str] | None]:
    """The parameters that each row was given, where the table tells."""
    column = sheet.get("params")
    cells = column.cells if column else [""] * len(sheet.row_labels)
    shared: dict[frozenset[str], frozenset[str]] = {}
    keys = (frozenset(_KEY.findall(cell)) if cell.startswith("{") else None for cell in cells)
    return [None if own is None else shared.setdefault(own, own) for own in keys]


def _own_params(sheet: Sheet, keys: list[frozenset[str] | None]) -> dict[str, Column]:
    spelt = {name: name for own in set(keys) for name in own or ()}
    own = {find(name, spelt) or name: c for name, c in with_prefix(sheet, "param").items()}
    # Successive halving scores one setting with several budgets, which may be a parameter already.
    budget = sheet.get("n_resources")
    if budget and len(set(budget.cells)) > 1 and all(c.cells != budget.cells for c in own.values()):
        own["n_resources"] = budget
    return own
