"""How each program names the columns of its table.

What a column or a row is for, where the table does not say.

Which columns are the targets and the parameters, by the user's arguments and the layout.

Finds the columns that may be results. As a parameter, one would explain the target, and hide
its true causes.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.trial import TrialState

from optuna_pdp._data.mixtures import find_mixtures
from optuna_pdp._data.parameters import ABSENT
from optuna_pdp._tables.cells import holds_dates, holds_durations, is_number
from optuna_pdp._tables.source import (
    Column,
    Sheet,
    by_short_name,
    is_numeral,
    key_of,
    look_up,
    whole_number,
    with_prefix,
)
from optuna_pdp._utils.arrays import Floats, rank_correlation, sample_indices, standard_ranks
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import counted, listing


@dataclass(frozen=True)
class Layout:
    """A prefix is plain text. A pattern is for a name in lower case, with "_" for a space."""

    marks: tuple[str, ...]  # patterns, each of which some column must match
    params: tuple[str, ...] = ()  # prefixes; without them, the parameters are inferred
    results: tuple[str, ...] = ()  # prefixes
    targets: str = ""  # the pattern of the default ones
    bookkeeping: str = ""  # the pattern of columns that are neither parameters nor results
    step: str = ""  # the pattern of the column that tells how far a run got
    is_by_hand: bool = False  # People may have typed its cells, with units and slips.
    is_search: bool = False  # It lists what was tuned, where a tracker logs a whole configuration.
    is_text: bool = False  # Its DataFrame has only the text of each parameter.
    lists_results_last: bool = False


SCIKIT_LEARN = Layout(
    marks=("param_.+", "mean_test_.+"),
    params=("param_",),
    targets="mean_test_.+",
    bookkeeping=r"params|iter|(split\d+|rank)_.+|std_.+_time",
    is_search=True,
)
OPTUNA = Layout(
    marks=("params_.+", "number|state|value|values?_.+"),
    params=("params_",),
    results=("values_", "value_", "user_attrs_"),
    targets="value|values?_.+",
    bookkeeping="number|duration|(datetime|system_attrs|intermediate_values|constraints"
    "|distributions)_.+",
    is_search=True,
)
OPTUNA_DASHBOARD = Layout(
    marks=("param_.+", "state|userattribute_.+", "number|value"),
    params=("Param ",),
    results=("UserAttribute ",),
    targets="(?!number$|state$|param_|userattribute_).+",
    bookkeeping="number",
    is_search=True,
)
MLFLOW = Layout(
    marks=(r"params\..+", r"metrics\..+"),
    params=("params.",),
    results=("metrics.",),
    targets=r"metrics\..+",
    bookkeeping="experiment_id|artifact_uri",
    is_text=True,
)
RAY_TUNE = Layout(
    marks=("config[/.].+", "training_iteration|trial_id"),
    params=("config/", "config."),
    step="training_iteration",
)
DESIGN_EXPLORER = Layout(
    marks=("in:.+",), params=("in:",), results=("out:",), targets="out:.+", is_by_hand=True
)
KERAS_TUNER = Layout(marks=(".*tuner/.+",), bookkeeping=".*tuner/.+", step=".*tuner/epochs")
MLFLOW_DOWNLOAD = Layout(
    marks=("start_time|run_id", "source_(type|name)"),
    bookkeeping="start_time|duration|source_(type|name)|user",
    is_text=True,
    lists_results_last=True,
)
WANDB = Layout(
    marks=("name|sweep|_timestamp", "created|_?runtime", "state|sweep|tags|_step"),
    bookkeeping="user|tags|runtime|sweep|group|job_type|hostname|description|commit|github"
    "|gpu_(count|type)|created|updated|end_time|(.*global_)?step",
    is_text=True,
    lists_results_last=True,
)
PLAIN = Layout(marks=(), is_by_hand=True)
_BY_PREFIX, _OTHERS = (OPTUNA, MLFLOW, RAY_TUNE), (OPTUNA_DASHBOARD, DESIGN_EXPLORER, KERAS_TUNER)


def layout_of(sheet: Sheet) -> Layout:
    """A table that was cut down still has its prefixes, but one "params_M" is a model's size."""
    # The downloads come first, since a nested configuration has prefixes of its own.
    layouts = (MLFLOW_DOWNLOAD, WANDB, SCIKIT_LEARN, *_BY_PREFIX, *_OTHERS)
    whole = [layout for layout in layouts if all(map(sheet.matching, layout.marks))]
    fewest = 2 if len(sheet.columns) > 2 else 1
    cut = [layout for layout in _BY_PREFIX if len(sheet.matching(layout.marks[0])) >= fewest]
    return [*whole, *cut, PLAIN][0]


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


_METRIC = re.compile(
    r"(.* )?(loss|acc|accuracy|err|error|score|f1|auc|r?mse|mae|r2|precision|recall|perplexity"
    r"|reward|runtime|latency|(train|training|fit|wall|elapsed) time|best (step|epoch))"
)
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHOICES = 400, 60, 12
_FEWEST_VALUES = 8  # A design's factors have fewer levels, but so may a tracker's results.
_PREDICTED, _PARTLY_PREDICTED, _LIKE_A_TARGET = 0.7, 0.5, 0.8  # each an R² of ranks


def check_no_second_result(
    params: Mapping[str, list[Any]], objectives: Mapping[str, list[float]], listed: Sequence[str]
) -> None:
    """`listed` has the names of both in order, if the table has its results last."""
    late = _listed_as_results(listed, objectives)
    targets = np.array(list(objectives.values()))
    rows = np.flatnonzero(np.isfinite(targets).all(axis=0))
    rows = rows[sample_indices(len(rows), _MOST_ROWS, seed=0)]
    words = {word for name in objectives for word in _words(name, r"[^\W\d_]+")}
    found, bases, rich = [], {}, dict[str, Floats]()
    for name, column in params.items():
        values = [column[row] for row in rows]
        if not all(is_number(value) or value is ABSENT for value in values):
            codes = np.unique(list(map(repr, values)), return_inverse=True)[1]
            bases[name] = 2.0 * (codes[:, None] == np.argsort(-np.bincount(codes))[:_MOST_CHOICES])
            continue
        numbers = np.array([np.nan if value is ABSENT else value for value in values], float)
        n_values, ranks = len(np.unique(numbers)), standard_ranks(numbers)
        is_named = _METRIC.fullmatch(" ".join(_words(name, r"[^\W_]+")))
        is_metric = is_named and n_values >= min(_FEWEST_VALUES, len(rows))
        if is_metric or name in late or words.intersection(_words(name, r"[^\W\d_]+")):
            found.append(name)
        else:
            bases[name] = np.nan_to_num(np.column_stack([ranks, ranks**2 - 1]))
            rich |= {name: numbers} if n_values >= (3 if listed else _FEWEST_VALUES) else {}
    found += _predicted(bases, rich, targets[:, rows]) if len(bases) <= _MOST_COLUMNS else []
    if found:
        rest = [name for name in params if name not in found] or ["..."]
        problem = f"{listing(map(repr, found))} may be measured and not set, and would then hide"
        advice = "Name the parameters, after a look at this list:"
        quoted = shlex.quote(",".join(rest))
        remedy = Remedy(f"{advice} params={rest}", f"{advice} --params {quoted}")
        raise InputError(f"{problem} what causes {listing(map(repr, objectives))}.", remedy)


def _listed_as_results(names: Sequence[str], targets: Container[str]) -> set[str]:
    """A tracker lists the parameters and then the results, each by the alphabet. Many log the
    epoch that a run reached."""
    first = next((place for place, name in enumerate(names) if name in targets), 0)
    starts = [place + 1 for place in range(first) if names[place] > names[place + 1]]
    start = starts[0] if len(starts) == 1 and starts[0] > 1 else first
    return {"epoch", *(names[start:] if start else ())}.intersection(names)


def _predicted(bases: dict[str, Floats], rich: dict[str, Floats], targets: Floats) -> list[str]:
    """The columns that an additive ridge regression on the others predicts, with each row left out
    in turn. The targets are no inputs: they would give away the parameter that matters most."""
    mixtures = [{*mixture.shares, mixture.remainder} for mixture in find_mixtures(rich)]

    def is_predicted(name: str) -> bool:
        rows, fellows = ~np.isnan(rich[name]), {name}.union(*(m for m in mixtures if name in m))
        own, others = standard_ranks(rich[name][rows]), sorted(bases.keys() - fellows)
        x = np.hstack([np.ones((len(own), 1)), *(bases[other][rows] for other in others)])
        hat = x @ np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
        r2 = 1 - np.mean(((own - hat @ own) / (1 - hat.diagonal())) ** 2)
        likeness = max(rank_correlation(own, target[rows]) ** 2 for target in targets)
        return bool(r2 > (_PARTLY_PREDICTED if likeness > _LIKE_A_TARGET else _PREDICTED))

    # A cause and its result predict each other. Results stand further right, so they go first, and
    # the rest are judged without them.
    found = []
    for name in filter(is_predicted, reversed(rich)):
        found.append(name)
        del bases[name]
    return found[::-1]


def _words(name: str, word: str) -> list[str]:
    """Without a unit in brackets, which a parameter may share with the target."""
    return re.findall(word, re.sub(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])", " ", name).lower())
