"""A parameter's values in their own types, and what a blank among them means."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from optuna_pdp._tables import cells
from optuna_pdp._tables.distributions import has_twins, infer
from optuna_pdp._tables.layouts import SCIKIT_LEARN, Layout
from optuna_pdp._tables.sheet import Sheet
from optuna_pdp._tables.source import Column, key_of
from optuna_pdp._tables.times import holds_durations
from optuna_pdp._trials.categorical import ABSENT, choice_key
from optuna_pdp._trials.mixtures import with_blank_shares
from optuna_pdp._trials.parameters import read_parameter
from optuna_pdp._trials.rules import infer_rules
from optuna_pdp._utils.text import listing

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
