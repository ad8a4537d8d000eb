"""Which columns are the targets and the parameters, by the user's arguments and the layout."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from optuna_pdp._tables.inferring import could_be_parameters
from optuna_pdp._tables.layouts import OPTUNA, SCIKIT_LEARN, Layout
from optuna_pdp._tables.sheet import Sheet, by_short_name, look_up, with_prefix
from optuna_pdp._tables.source import Column
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import counted, listing

_DIRECTIONS = {s + end: f"{s}imize" for s in ("min", "max") for end in ("", "imize", "imise")}
_ONE_DIRECTION = Remedy(
    'Give direction="minimize" or direction="maximize".',
    "Add --direction minimize or --direction maximize.",
)
_GIVE_TARGET = Remedy("Name it with target=.", "Name it with --target.")
_GIVE_PARAMS = Remedy("Name the parameters with params=[...].", "Name them with --params.")


def names_in(given: Any) -> list[str]:
    """Of an argument that takes one name or several. A DataFrame's columns may be numbered."""
    names = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return [str(getattr(name, "name", name)) for name in names if name is not None]


def targets_of(sheet: Sheet, layout: Layout, names: list[str], direction: Any) -> dict[Column, str]:
    """Each with its direction."""
    own, (listed, by_name) = sheet.matching(layout.targets), _directions(direction)
    aliases = {str(index): column for index, column in enumerate(own)}
    aliases |= with_prefix(sheet.columns, *layout.results, "mean_test_")
    named = look_up(by_name, sheet.columns, aliases, "direction")
    given = dict(zip(named, by_name.values(), strict=False))
    # A search's objectives belong together, and of a tracker's metrics the user picks some.
    default = [column for column in own if any(column.cells)] or own  # A scorer may have failed.
    default = default if layout.is_search else named or default
    if not (targets := look_up(names, sheet.columns, aliases, "target") or default):
        shown = listing((repr(column.name) for column in sheet.columns), 30)
        raise InputError(f"The table marks no column as the result: {shown}.", _GIVE_TARGET)
    shown = listing((repr(column.name) for column in targets), 20)
    if not listed:
        # Every scorer of scikit-learn is maximised, as "neg_log_loss" shows.
        given = dict.fromkeys(own if layout is SCIKIT_LEARN else (), "maximize") | given
        if set(targets) <= set(given):
            return {column: given[column] for column in targets}
        problem = f"The table does not say whether low or high is better for {shown}."
    elif given or len(listed) != len(targets):
        counts = counted(len(listed), "direction"), counted(len(targets), "target")
        problem = f"Got {' for '.join(counts)}: {shown}."
    elif layout is OPTUNA and not names and len(set(listed)) > 1 and _may_be_sorted(targets):
        problem = "Optuna 4 sorts the metrics of an export, so their order may not be the study's."
    else:
        return dict(zip(targets, listed, strict=True))
    # The example has no real directions, since somebody would paste them.
    short = list(by_short_name(targets, *layout.results))[:8]
    advice = "Give minimize or maximize for each in {}, or pick one with {}."
    remedy = Remedy(
        advice.format(f"direction={{{listing(f'{name!r}: ...' for name in short)}}}", "target="),
        advice.format(f"--direction '{'=...,'.join(short)}=...'", "--target"),
    )
    raise InputError(problem, remedy if short[1:] else _ONE_DIRECTION)


def params_of(
    sheet: Sheet, layout: Layout, names: list[str], targets: Sequence[Column]
) -> dict[str, Column]:
    """Those that the user named, or the layout marks, or else all that could be."""
    marked = with_prefix(sheet.columns, *layout.params)
    taken = [*targets, *sheet.matching(layout.bookkeeping)]
    columns = [column for column in marked.values() or sheet.columns if column not in taken]
    if names:
        columns = look_up(names, sheet.columns, marked, "params")
    elif not layout.is_search:
        columns = could_be_parameters(columns)
    # Successive halving scores a setting with several budgets, which may be a parameter already.
    for budget in sheet.matching("n_resources") if layout is SCIKIT_LEARN and not names else ():
        if budget.n_distinct > 1 and all(budget.cells != other.cells for other in columns):
            columns.append(budget)
    for column in set(columns).intersection(targets):
        raise InputError(f"{column.name!r} is both a target and a parameter.", _GIVE_PARAMS)
    if not columns:
        raise InputError("No column of the table varies beside the target.", _GIVE_PARAMS)
    return by_short_name(columns, *layout.params)


def _directions(given: Any) -> tuple[list[str], dict[str, str]]:
    """Those in a list, and those by name. The command has "loss=minimize" for the latter."""
    pairs = [part.rpartition("=")[::2] for text in names_in(given) for part in text.split(",")]
    if isinstance(given, Mapping):
        pairs = list(zip(names_in(given), names_in(given.values()), strict=False))
    for word in (word for _, word in pairs if word.strip().lower() not in _DIRECTIONS):
        raise InputError(f"{word!r} is no direction.", _ONE_DIRECTION)
    pairs = [(name.strip(), _DIRECTIONS[word.strip().lower()]) for name, word in pairs]
    return [word for name, word in pairs if not name], {name: word for name, word in pairs if name}


def _may_be_sorted(values: Sequence[Column]) -> bool:
    names = list(by_short_name(values, "values_"))
    return names == sorted(names) and not all(map(str.isdigit, names))
