"""Reads a table's parameters: their values, their distributions, and whether each really is one.

A table declares nothing. So the values' types, the meaning of a blank, the bounds and the scale are
all inferred. Where it does not even mark its parameters, a second result may be among them.
"""

from __future__ import annotations

import math
import re
import shlex
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from optuna_pdp._data.conditions import infer_rules
from optuna_pdp._data.counts import as_counts_and_fractions, has_a_written_count
from optuna_pdp._data.distributions import read_parameter
from optuna_pdp._data.mixtures import complete_blank_components, find_mixtures
from optuna_pdp._data.parameters import ABSENT, choice_key, distribution_of_choices, hashable_choice
from optuna_pdp._tables.cells import (
    MOST_CHOICES,
    are_finite_numbers,
    check_no_stray_word,
    holds_durations,
    is_number,
    parse_cells,
    read_identifiers,
    read_literals,
    read_results,
)
from optuna_pdp._tables.choices import common_step
from optuna_pdp._tables.roles import SCIKIT_LEARN, Layout
from optuna_pdp._tables.source import EXACT_INTEGERS_BELOW, Column, Sheet, key_of, tidy
from optuna_pdp._utils.arrays import Bools, Floats, rank_correlation, sample_indices, standard_ranks
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import listing

# Values:
_LONGEST_SYMBOL = 3  # letters; in so short a word the case may matter, as in "Co" and "CO"
_FEWEST_FOR_AN_EDIT = 5  # rows before and after it; fewer may be in that order by chance

# Distributions:
_FEWEST_FOR_A_STEP = 5  # Fewer values often share a divisor by chance.
_LEAST_RATIO = 7.5  # the largest value over the smallest; below it the two axes hardly differ
_MOST_GRID_LEVELS = 12  # up to so many distinct values are judged as a grid, and not as a sample
_RANDOM_TRIALS = 10  # Most of Optuna's samplers start with at least as many.
_KOLMOGOROV_99 = 1.63  # the critical value of Kolmogorov's test at the level of 1%
_LOG_ODDS_OF_LINEAR = 1.0  # nats that a log axis must gain, so that a near tie stays linear
_DECISIVE = 4.0  # nats for a log axis in the first trials, which later ones cannot overrule

# Second results:
_MOST_ROWS = 400  # bounds the hat matrix of each regression, which is square in the rows
_MOST_COLUMNS = 60  # among more, no regressions are tried, since each column costs one
_MOST_INDICATORS = 12  # a column's most frequent choices; bounds the features that it adds
_FEWEST_VALUES = 8  # A design's factors have fewer levels, and are not suspected.
_FEWEST_VALUES_OF_A_TRACKER = 3  # A tracker's results may have as few levels as a factor.
_PREDICTED = 0.7  # held-out R² of ranks, above which a column seems to follow from the others
_PARTLY_PREDICTED = 0.5  # the same, for a column that closely follows a target
_LIKE_A_TARGET = 0.8  # the squared rank correlation with a target, above which it does so

_METRIC_NAME = re.compile(
    r"(.* )?(loss|acc|accuracy|err|error|score|f1|auc|r?mse|mae|r2|precision|recall|perplexity"
    r"|reward|runtime|latency|(train|training|fit|wall|elapsed) time|best (step|epoch))"
)
_LETTERS = re.compile(r"[^\W\d_]+")
_LETTERS_AND_DIGITS = re.compile(r"[^\W_]+")
_BRACKETS_OR_CAMEL_HUMP = re.compile(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])")


def read_params(
    sheet: Sheet, layout: Layout, columns: Mapping[str, Column], finished_rows: Sequence[int]
) -> tuple[dict[str, list[Any]], list[str]]:
    """Return each parameter's values by row, and notes on what was mended or assumed.

    A value is `ABSENT` where a run lacks the parameter. `finished_rows` are those that ran to the
    end, in the order of the trials.
    """
    params = {
        name: as_counts_and_fractions(name, _read_values(name, column, layout))
        for name, column in columns.items()
    }
    notes = _mend_slips(params, columns, layout)

    if layout is SCIKIT_LEARN:
        for record_column in sheet.matching("params"):
            records = read_literals(record_column)
            params = _as_recorded(params, columns, records)
            if all(isinstance(record, dict) for record in records):
                return params, notes  # The records have told what each blank is.

    if layout.is_by_hand and any(ABSENT in values for values in params.values()):
        params |= complete_blank_components(params)
    names_with_blanks = [name for name, values in params.items() if ABSENT in values]
    if not names_with_blanks:
        return params, notes
    if layout.is_by_hand or layout.is_tracker or not layout.param_prefixes:
        notes.append(f"Taken as absent where it has no value: {listing(names_with_blanks, 4)}.")
        return params, notes

    is_in_time = bool(sheet.matching("number"))
    names_with_none = _names_whose_blanks_are_none(params, finished_rows, is_in_time)
    for name in names_with_none:
        params[name] = [None if value is ABSENT else value for value in params[name]]
    if names_with_none:
        notes.append(f"A blank is read as the choice None in {listing(names_with_none)}.")
    return params, notes


def _read_values(name: str, column: Column, layout: Layout) -> list[Any]:
    """Return one parameter's values in their own types.

    A file's text is parsed. A DataFrame's is parsed only where it cannot be a choice: in a
    tracker's table, or as `_parse_text_in_frame` says in one that people may have typed.
    """
    if layout.is_by_hand and holds_durations(column):
        return [ABSENT if math.isnan(seconds) else seconds for seconds in read_results(column)]

    if column.values is None or layout.is_tracker:
        values = read_identifiers(column) or parse_cells(column, layout.is_by_hand)
    elif not layout.is_by_hand:
        values = [ABSENT if value is None else value for value in column.values]
        return _in_one_type(values, is_mix_meant=True)
    elif str in map(type, column.values):
        values = _parse_text_in_frame(column, column.values)
    else:
        return _in_one_type(column.values, is_mix_meant=True)

    check_no_stray_word(column, values)
    is_mix_meant = not layout.is_by_hand and has_a_written_count(name, values)
    return _in_one_type(values, is_mix_meant)


def _parse_text_in_frame(column: Column, frame_values: list[Any]) -> list[Any]:
    """Parse a DataFrame's text where it is a blank, such as "n/a" among numbers, or one of many."""
    has_many_values = column.n_distinct > MOST_CHOICES
    values = []
    for value, parsed in zip(frame_values, parse_cells(column, is_by_hand=True), strict=True):
        if not isinstance(value, str):
            values.append(value)
        elif has_many_values or parsed is ABSENT:
            values.append(parsed)
        else:
            values.append(tidy(value))
    return values


def _in_one_type(values: list[Any], is_mix_meant: bool) -> list[Any]:
    """Make a column of numbers all integers or all floats, where its own types say nothing.

    A spreadsheet saves 1.0 as 1, and pandas turns the integers beside a blank into floats. With
    `is_mix_meant`, a column that has both types stays as it is.
    """
    types = set(map(type, values))
    has_blanks = type(ABSENT) in types
    types.discard(type(ABSENT))
    is_stray_mix = types == {int, float} and not is_mix_meant
    if types != {float} and not is_stray_mix:
        return values

    are_whole = all(
        value is ABSENT or (abs(value) < EXACT_INTEGERS_BELOW and value % 1 == 0)
        for value in values
    )
    # A few whole floats, such as 1.0 and 10.0, may well be meant as floats.
    are_integers = are_whole and (is_stray_mix or has_blanks or len(set(values)) > MOST_CHOICES)
    number_type = int if are_integers else float
    return [value if value is ABSENT else number_type(value) for value in values]


def _mend_slips(
    params: dict[str, list[Any]], columns: Mapping[str, Column], layout: Layout
) -> list[str]:
    """Give each mistyped choice in `params` its usual spelling, and return notes on that.

    A program's own DataFrame has no slips.
    """
    notes = []
    for name, values in params.items():
        may_have_slips = layout.is_by_hand or columns[name].values is None
        if not may_have_slips:
            continue
        usual_by_slip = _find_slips(values, layout.is_by_hand)
        if not usual_by_slip:
            continue
        params[name] = [
            usual_by_slip.get(value, value) if isinstance(value, str) else value for value in values
        ]
        corrections = (f"{slip!r} as {usual!r}" for slip, usual in usual_by_slip.items())
        notes.append(f"Read {listing(corrections, 3)}.")
    return notes


def _find_slips(values: list[Any], is_by_hand: bool) -> dict[str, str]:
    """Return the usual spelling of each word that is a variant of it, as "Water." is of "water".

    A variant that recurs is a slip only if people may have typed it, and if it is no short word.
    """
    counts = Counter(value for value in values if isinstance(value, str))
    usual_by_key: dict[str, str] = {}
    usual_by_slip = {}
    for word, count in counts.most_common():
        usual = usual_by_key.setdefault(key_of(word).rstrip("."), word)
        if word == usual:
            continue
        is_exception = count == 1 and counts[usual] > 1
        if is_exception or (is_by_hand and len(word) > _LONGEST_SYMBOL):
            usual_by_slip[word] = usual
    return usual_by_slip


def _as_recorded(
    params: Mapping[str, list[Any]], columns: Mapping[str, Column], records: Sequence[Any]
) -> dict[str, list[Any]]:
    """Return the parameters as scikit-learn's column of dicts has them, under its names.

    Those `records` tell 1 from 1.0, and None from a blank.
    """
    settings = [record if isinstance(record, dict) else {} for record in records]
    recorded_name_by_key = {key_of(str(name)): name for setting in settings for name in setting}
    recorded_params = {}
    for name, values in params.items():
        recorded_name = name
        if name not in recorded_name_by_key.values():
            recorded_name = recorded_name_by_key.get(key_of(name), name)
        recorded_params[recorded_name] = [
            _recorded_unless_edited(value, cell, setting.get(recorded_name, ABSENT))
            for value, cell, setting in zip(values, columns[name].cells, settings, strict=True)
        ]
    return recorded_params


def _recorded_unless_edited(value: Any, cell: str, recorded: Any) -> Any:
    """Return the recorded value, or the cell's `value` if it was edited to say something else."""
    if isinstance(recorded, (np.generic, np.ndarray)):
        recorded = recorded.tolist()
    if not cell or cell == str(recorded) or value == recorded:
        return recorded
    return value


def _names_whose_blanks_are_none(
    params: Mapping[str, list[Any]], finished_rows: Sequence[int], is_in_time: bool
) -> list[str]:
    """Return the parameters whose blanks stand for the choice None.

    pandas saves None and an absent parameter alike. A blank is None among choices, unless a rule on
    the other parameters explains it, or the parameter was added or dropped on the way. The latter
    shows only if the rows are in the order of time.
    """
    parameters = []
    code_columns = []
    present_by_name = {}
    for name, values in params.items():
        finished_values = [values[row] for row in finished_rows]
        present = [value for value in finished_values if value is not ABSENT]
        if not present:
            continue
        parameter = read_parameter(name, present, [infer_distribution(present)])
        if parameter:
            parameters.append(parameter)
            code_columns.append(parameter.codes(parameter.positions(finished_values)))
            present_by_name[name] = present
    if not parameters:
        return []

    rows = np.array(code_columns).T
    rule_by_column = infer_rules(parameters, rows)
    names = []
    for column, (name, present) in enumerate(present_by_name.items()):
        is_blank = np.isnan(rows[:, column])
        if not is_blank.any() or column in rule_by_column or _is_drawn_from_a_range(present):
            continue
        if is_in_time and _was_added_or_dropped(is_blank, len(present)):
            continue
        names.append(name)
    return names


def _is_drawn_from_a_range(values: list[Any]) -> bool:
    """Tell whether values are too many for choices, or have floats and never recur."""
    n_distinct = len(set(map(choice_key, values)))
    never_recurs = n_distinct == len(values) and float in map(type, values)
    return n_distinct > MOST_CHOICES or never_recurs


def _was_added_or_dropped(is_blank: Bools, n_present: int) -> bool:
    """Tell whether all blanks come before all values, or after them, with enough rows of each."""
    n_switches = np.count_nonzero(is_blank[1:] != is_blank[:-1])
    return n_switches == 1 and min(int(is_blank.sum()), n_present) >= _FEWEST_FOR_AN_EDIT


# Distributions


def infer_distribution(
    values: list[Any], is_sampler_order: bool = False, is_from_optuna: bool = False
) -> BaseDistribution:
    """Return a distribution that just covers a parameter's values, none of which is `ABSENT`.

    `is_sampler_order` says that they stand in the order in which a sampler chose them. If the
    table `is_from_optuna`, a common step is rather declared than chance.
    """
    if not are_finite_numbers(values):
        return categorical_distribution(values)

    low = min(values)
    high = max(values)
    is_log = is_logarithmic(np.array(values, dtype=float), is_sampler_order)
    if float in map(type, values):
        return FloatDistribution(low, high, log=is_log)
    step = common_step(values)
    if step > 1 and is_from_optuna and len(values) >= _RANDOM_TRIALS:
        return IntDistribution(low, high, step=step)
    if is_log or len(set(values)) < _FEWEST_FOR_A_STEP:
        return IntDistribution(low, high, log=is_log)
    return IntDistribution(low, high, step=step)


def describe_distributions(distributions: Mapping[str, BaseDistribution]) -> str:
    """Write the note that says which parameters were taken as logarithmic, integers or choices."""
    names_by_kind: dict[str, list[str]] = {"logarithmic": [], "integers": [], "choices": []}
    for name, distribution in distributions.items():
        if distribution.single():
            continue
        if getattr(distribution, "log", False):
            names_by_kind["logarithmic"].append(name)
        if isinstance(distribution, IntDistribution):
            names_by_kind["integers"].append(name)
        if isinstance(distribution, CategoricalDistribution):
            names_by_kind["choices"].append(name)
    parts = [f"{kind} ({listing(names, 4)})" for kind, names in names_by_kind.items() if names]
    return f"Inferred from the values: {', '.join(parts) or 'linear scales'}."


def categorical_distribution(values: list[Any]) -> CategoricalDistribution:
    """Return the distinct values as choices: the numbers in rising order, then the rest by text.

    They are sorted, so that the order of the rows does not show in the order of the choices.
    """

    def sort_key(choice: Any) -> tuple[float, str]:
        number = choice if is_number(choice) else math.inf
        return number, str(choice)

    choice_by_key = {choice_key(value): value for value in values}
    choices = sorted(choice_by_key.values(), key=sort_key)
    return distribution_of_choices([hashable_choice(choice) for choice in choices])


def is_logarithmic(values: Floats, is_sampler_order: bool) -> bool:
    """Tell whether a parameter's values were chosen on a log axis.

    A grid was if its gaps are more even on that axis, and a sample if it is more likely there. A
    sampler's later trials crowd where results are good, which says nothing of the axis. So its
    first trials decide, unless they leave doubt and all the values are even on one axis.
    """
    levels = np.unique(values)
    if len(levels) < 3 or levels[0] <= 0 or levels[-1] < _LEAST_RATIO * levels[0]:
        return False
    if len(levels) <= _MOST_GRID_LEVELS:
        return _unevenness(np.log(levels)) < _unevenness(levels)

    # The densities are 1 / (x × the span of log x), and 1 / the span of x.
    log_likelihood_ratios = np.log(np.ptp(levels) / np.ptp(np.log(levels))) - np.log(values)
    evidence = log_likelihood_ratios.sum()
    if is_sampler_order:
        early_evidence = log_likelihood_ratios[:_RANDOM_TRIALS].sum()
        if early_evidence > _DECISIVE or not (_is_uniform(values) or _is_uniform(np.log(values))):
            evidence = early_evidence
    return bool(evidence > _LOG_ODDS_OF_LINEAR)


def _unevenness(levels: Floats) -> float:
    """Return Greenwood's statistic of sorted levels: the sum of their squared relative gaps."""
    relative_gaps = np.diff(levels) / np.ptp(levels)
    return float(np.sum(relative_gaps**2))


def _is_uniform(values: Floats) -> bool:
    """Tell by Kolmogorov's test whether values may be uniform between their extremes."""
    scaled = (np.sort(values) - values.min()) / np.ptp(values)
    distance = np.abs(scaled - np.linspace(0, 1, len(values))).max()
    return bool(distance * np.sqrt(len(values)) < _KOLMOGOROV_99)


# Second results


def check_no_second_result(
    params: Mapping[str, list[Any]],
    objectives: Mapping[str, list[float]],
    tracker_order: Sequence[str],
) -> None:
    """Raise an `InputError` if a column that was inferred to be a parameter may be a result.

    As a parameter it would explain the target, and hide its true causes. The error gives the list
    of the other parameters to paste. `tracker_order` has the names of the parameters and the
    objectives from left to right if the table lists its results last, and is otherwise empty.
    """
    suspects = _suspected_results(params, objectives, tracker_order)
    if not suspects:
        return
    other_names = [name for name in params if name not in suspects] or ["..."]
    advice = "Name the parameters, after a look at this list:"
    raise InputError(
        f"{listing(map(repr, suspects))} may be measured and not set, "
        f"and would then hide what causes {listing(map(repr, objectives))}.",
        Remedy(
            script=f"{advice} params={other_names}",
            command=f"{advice} --params {shlex.quote(','.join(other_names))}",
        ),
    )


def _suspected_results(
    params: Mapping[str, list[Any]],
    objectives: Mapping[str, list[float]],
    tracker_order: Sequence[str],
) -> list[str]:
    """Return the columns of numbers that may be results: by name or place, and then by values."""
    target_values = np.array(list(objectives.values()))
    rows = np.flatnonzero(np.isfinite(target_values).all(axis=0))
    rows = rows[sample_indices(len(rows), _MOST_ROWS, seed=0)]
    target_words = {word for name in objectives for word in _words_in(name, _LETTERS)}
    listed_as_results = _listed_as_results(tracker_order, objectives)
    fewest_values = _FEWEST_VALUES_OF_A_TRACKER if tracker_order else _FEWEST_VALUES

    suspects = []
    features_by_name = {}  # of each column that may be a cause
    candidates = {}  # those among them that have enough distinct numbers to be a result
    for name, all_values in params.items():
        values = [all_values[row] for row in rows]
        if not all(is_number(value) or value is ABSENT for value in values):
            features_by_name[name] = _choice_features(values)
            continue
        numbers = np.array([np.nan if value is ABSENT else value for value in values], float)
        n_distinct = len(np.unique(numbers))
        has_metric_name = _METRIC_NAME.fullmatch(" ".join(_words_in(name, _LETTERS_AND_DIGITS)))
        is_metric = has_metric_name and n_distinct >= min(_FEWEST_VALUES, len(rows))
        is_named_like_a_target = not target_words.isdisjoint(_words_in(name, _LETTERS))
        if is_metric or is_named_like_a_target or name in listed_as_results:
            suspects.append(name)
            continue
        features_by_name[name] = _number_features(numbers)
        if n_distinct >= fewest_values:
            candidates[name] = numbers

    if len(features_by_name) <= _MOST_COLUMNS:
        suspects += _predicted_columns(candidates, features_by_name, target_values[:, rows])
    return suspects


def _words_in(name: str, word_pattern: re.Pattern[str]) -> list[str]:
    """Split a name such as "valLoss (%)" into words in lower case.

    A unit in brackets is dropped, since a parameter may have the same one as the target.
    """
    spaced = _BRACKETS_OR_CAMEL_HUMP.sub(" ", name)
    return word_pattern.findall(spaced.lower())


def _listed_as_results(names: Sequence[str], target_names: Container[str]) -> set[str]:
    """Return the names, given from left to right, that a tracker seems to list as results.

    A tracker lists the parameters and then the results, each by the alphabet. So the results begin
    where the alphabet starts again, and at the latest with the first target.
    """
    first_target = next((place for place, name in enumerate(names) if name in target_names), 0)
    restarts = [place for place in range(1, first_target + 1) if names[place - 1] > names[place]]
    first_result = first_target
    if len(restarts) == 1 and restarts[0] > 1:
        first_result = restarts[0]
    results = set(names[first_result:]) if first_result else set()
    if "epoch" in names:  # Many log the epoch that a run reached.
        results.add("epoch")
    return results


def _choice_features(values: list[Any]) -> Floats:
    """Return a column of 0 and 2 for each of the most frequent choices, for a regression."""
    _, codes = np.unique([repr(value) for value in values], return_inverse=True)
    most_frequent_codes = np.argsort(-np.bincount(codes))[:_MOST_INDICATORS]
    return np.where(codes[:, None] == most_frequent_codes, 2.0, 0.0)


def _number_features(numbers: Floats) -> Floats:
    """Return the numbers' ranks and their centred squares, for a regression. A blank gets 0."""
    ranks = standard_ranks(numbers)
    return np.nan_to_num(np.column_stack([ranks, ranks**2 - 1]))


def _predicted_columns(
    candidates: dict[str, Floats], features_by_name: dict[str, Floats], target_values: Floats
) -> list[str]:
    """Return the candidates that the other columns predict, from left to right.

    The targets, which have a row each in `target_values`, are no predictors: they would give away
    the parameter that matters most. Nor are the other components of a candidate's own mixture.
    """
    mixtures = [{*mixture.components, mixture.remainder} for mixture in find_mixtures(candidates)]
    predicted: list[str] = []
    # A cause and its result predict each other. Results stand further right, so they go first, and
    # the rest are judged without them.
    for name, numbers in reversed(candidates.items()):
        excluded = {name, *predicted}
        for components in mixtures:
            if name in components:
                excluded |= components
        predictors = sorted(features_by_name.keys() - excluded)

        is_present = ~np.isnan(numbers)
        ranks = standard_ranks(numbers[is_present])
        r2 = _leave_one_out_r2(ranks, [features_by_name[other][is_present] for other in predictors])
        likeness = max(rank_correlation(ranks, values[is_present]) ** 2 for values in target_values)
        needed_r2 = _PARTLY_PREDICTED if likeness > _LIKE_A_TARGET else _PREDICTED
        if r2 > needed_r2:
            predicted.append(name)
    return predicted[::-1]


def _leave_one_out_r2(y: Floats, features: list[Floats]) -> float:
    """Return the R² of a ridge regression of standardised `y`, with each row left out in turn."""
    design = np.hstack([np.ones((len(y), 1)), *features])
    penalty = np.eye(design.shape[1])
    hat = design @ np.linalg.solve(design.T @ design + penalty, design.T)
    held_out_errors = (y - hat @ y) / (1 - hat.diagonal())
    return float(1 - np.mean(held_out_errors**2))
