"""The tables of a summary, and what a summary says as data that strict JSON can hold.

One target gets a row for each parameter: its value, its leeway and its importance. Several
objectives get a column for each trusted one's best setting, and one for a compromise.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none, is_safe_to_rerun
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.pareto import knee_of, pareto_front
from optuna_pdp._advice.recommendation import RecommendationDetails
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import (
    AMONG_OPTIONS,
    Shares,
    shares_in_space,
    shares_of,
)
from optuna_pdp._analysis.model import Estimate, NoAnswerError, TargetModel
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._analysis.reruns import predict_new_run
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._summary.answer import best_so_far, what_rules_out_better
from optuna_pdp._summary.render import Part, Rows
from optuna_pdp._summary.results import (
    ANY_VALUE,
    SAFE_RANGE,
    describe_range,
    explain_safe_range,
    with_own_numbers,
)
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import BOUND_THE_OTHERS, SEE_EVERY_VALUE, Reader
from optuna_pdp._utils.text import labels_told_apart, listing, share_label, value_text

Data = dict[str, Any]

# What the two kinds of importance are called in a table, and in the data:
_IMPORTANCE_HEADINGS = {"space": "Importance", "best": "Near the best"}
_IMPORTANCE_KEYS = {"space": "importances", "best": "importances_near_best"}

_IMPORTANCE_EXPLAINED = "Importance is a parameter's share of the effect on the result"

_WIDEST_TITLE = 28  # characters; keeps a long condition from widening the whole table
_LEAST_SHOWN_SHARE = 0.005  # an interval that ends below it would be printed as 0–0
_SHARE_DECIMALS = 6  # shares that agree so far tie, so rounding errors do not order parameters
_MOST_HIDDEN_NAMED = 5  # of the parameters for which one screen has no room


# One target


@dataclass(frozen=True, eq=False)
class ParameterTable:
    """The table of one target's parameters, which can be laid out with any number of rows."""

    model: TargetModel
    details: RecommendationDetails | None  # None if nothing is recommended
    advice_cells: dict[int, tuple[str, str]]  # the value to use and its leeway, by column
    shares: dict[str, Shares]  # by the kind of importance

    @classmethod
    def of(cls, model: TargetModel, details: RecommendationDetails | None) -> ParameterTable:
        """Work out the contents once, since a summary tries many layouts."""
        advice_cells = _advice_cells(model.space, details) if details else {}
        return cls(model, details, advice_cells, _shares_by_kind(model))

    def part(self, n_rows: int, reader: Reader) -> Part:
        """Return the table with the `n_rows` most important parameters, and a row for the rest."""
        space = self.model.space
        columns = _ranked_columns(space, [shares.values for shares in self.shares.values()])
        # A single further parameter takes no more room than a row for the rest.
        n_shown = len(columns) if len(columns) <= n_rows + 1 else n_rows
        rest = columns[n_shown:]

        rows = [self._header()]
        for column in columns[:n_shown]:
            advice = self.advice_cells.get(column, ())
            rows.append((_row_title(space, column), *advice, *self._importance_cells([column])))
        if rest:
            rows.append(self._row_of_rest(rest))
        return Part(table=tuple(rows), legend=self._legend(reader, hides_parameters=bool(rest)))

    def _header(self) -> tuple[str, ...]:
        headings = ["Parameter"]
        if self.details:
            headings += ["Use", SAFE_RANGE]
        headings += [_IMPORTANCE_HEADINGS[kind] for kind in self.shares]
        return tuple(headings)

    def _row_of_rest(self, columns: list[int]) -> tuple[str, ...]:
        """Return the one row that stands for several minor parameters."""
        cells = [f"{len(columns)} more"]
        if self.details:
            leeways = {self.advice_cells[column][1] for column in columns}
            all_are_free = leeways <= {ANY_VALUE, ""}
            cells += ["", ANY_VALUE if all_are_free else ""]
        return (*cells, *self._importance_cells(columns))

    def _importance_cells(self, columns: Sequence[int]) -> list[str]:
        """Return each kind of importance of these columns together, with its interval if known."""
        change = self.model.target.change
        if change and set(columns) & set(change.confounded):
            return ["not known" for _ in self.shares]
        cells = []
        for shares in self.shares.values():
            share = shares.estimate_of(columns)
            cell = share_label(share.value)
            if shares.has_intervals and share.upper >= _LEAST_SHOWN_SHARE:
                cell += f" ({100 * share.lower:.0f}–{100 * share.upper:.0f})"
            cells.append(cell)
        return cells

    def _legend(self, reader: Reader, hides_parameters: bool) -> tuple[str, ...]:
        """Return the lines that explain the table's columns."""
        importance = f"{_IMPORTANCE_EXPLAINED}, over the whole search space."
        if "best" in self.shares:
            importance += " “Near the best” is that share among the best trials."
        if self.shares["space"].has_intervals:
            importance += " Brackets are 95% intervals."
        if self.details is None:
            return (importance,)

        is_untried = self.details.recommendation.trial_number is None
        if hides_parameters and is_untried:  # No trial has the hidden values to look up.
            importance = SEE_EVERY_VALUE.appended_to(importance, reader)
        return (explain_safe_range(self.details.tolerance), importance)


def _advice_cells(space: Space, details: RecommendationDetails) -> dict[int, tuple[str, str]]:
    """Return the recommended value and its leeway as text, for each modelled column."""
    params = details.recommendation.params
    [row] = space.mask_inactive(space.encode([params]))
    cells = {}
    for name, columns in space.columns_by_name.items():
        for column in columns:
            if np.isnan(row[column]):
                cells[column] = ("not used", "")
                continue
            parameter = space.parameters[column]
            [position] = parameter.positions([params[name]])
            cells[column] = (parameter.label(position), describe_range(details.leeway[name]))
    return cells


def _shares_by_kind(model: TargetModel, kinds: Sequence[str] = AMONG_OPTIONS) -> dict[str, Shares]:
    """Return those kinds of importance that the model can give.

    A surrogate without draws has only its total Sobol indices, and no intervals.
    """
    shares_by_kind = {}
    for kind in kinds:
        with contextlib.suppress(NoAnswerError):
            shares_by_kind[kind] = shares_of(model, kind)
    return {"space": shares_in_space(model)} | shares_by_kind


def _ranked_columns(space: Space, importances: Sequence[Floats]) -> list[int]:
    """Return the modelled columns, ordered by the largest of their `importances`."""
    largest = np.max([np.zeros(len(space.parameters)), *importances], axis=0)
    largest = np.round(largest, _SHARE_DECIMALS)
    columns = [column for branches in space.columns_by_name.values() for column in branches]
    return sorted(columns, key=lambda column: -largest[column])


def _row_title(space: Space, column: int) -> str:
    """Return a parameter's name, with its condition if that is short or tells it from a twin."""
    condition = space.condition(column)
    with_condition = f"{space.names[column]} (if {condition})"
    if condition and len(with_condition) <= _WIDEST_TITLE:
        return with_condition
    return space.title(column)


# Several objectives


@dataclass(frozen=True)
class TradeOffTable:
    """The table of several objectives with its sentences, for any number of parameters' rows."""

    lines: tuple[str, ...]
    result_rows: Rows = ()  # the header first; none if there is no setting to show
    parameter_rows: Rows = ()  # the most important first
    legend: tuple[str, ...] = ()

    def part(self, n_rows: int) -> Part:
        """Return the table with the `n_rows` most important parameters, and name the rest."""
        if not self.result_rows:
            return Part(self.lines, is_warning=True)
        # A single further parameter takes no more room than the line that names it.
        n_shown = len(self.parameter_rows) if len(self.parameter_rows) <= n_rows + 1 else n_rows
        legend = self.legend
        hidden_titles = [row[0] for row in self.parameter_rows[n_shown:]]
        if hidden_titles:
            legend = (f"Not shown: {listing(hidden_titles, _MOST_HIDDEN_NAMED)}.", *legend)
        return Part(self.lines, self.result_rows + self.parameter_rows[:n_shown], legend)


class _Candidate(NamedTuple):
    """A setting that gets a column in the table of several objectives."""

    heading: str
    trial_row: int | None  # None if it is untried
    positions: Floats


def trade_off_table(
    advisor: Advisor, models: Sequence[TargetModel], reader: Reader
) -> TradeOffTable:
    """Return the table of the best setting for each of the objectives' `models`, and a compromise.

    If there is no setting to show, it only tells of the best trial so far.
    """
    trials = advisor.dataset.trials
    space = advisor.space
    front = _front(advisor)
    advisors = [advisor.for_model(model) for model in models]
    candidates = _best_for_each(advisors)
    compromise = compromise_row(advisor)
    if compromise is not None and (len(front) > 1 or not candidates):
        candidates.append(_Candidate("Compromise", compromise, trials.positions[compromise]))
    if not (len(front) and candidates):
        return TradeOffTable((best_so_far(advisor),))

    importances = {
        model.dataset.target_name: _shares_by_kind(model, ["space"])["space"].values
        for model in models
        if model.is_trusted
    }
    columns = _ranked_columns(space, list(importances.values()))
    top_rows = _result_rows(advisor, models, candidates)
    parameter_rows = [_parameter_row(space, column, candidates) for column in columns]
    header, trial_row, *value_rows = top_rows
    for target_name, shares in importances.items():
        # The heading takes two rows, which keeps the column narrow.
        header.append("Importance")
        trial_row.append(f"for {target_name}")
        for row in value_rows:
            row.append("")
        for row, column in zip(parameter_rows, columns, strict=True):
            row.append(share_label(shares[column]))

    legend = []
    if candidates[0].heading.startswith("For "):
        heading = candidates[0].heading
        legend.append(f"“{heading}” is the setting to use if only that objective counts.")
    if importances:
        legend.append(f"{_IMPORTANCE_EXPLAINED}.")
    return TradeOffTable(
        lines=_trade_off_lines(advisors, len(front), compromise is not None, reader),
        result_rows=tuple(map(tuple, top_rows)),
        parameter_rows=tuple(map(tuple, parameter_rows)),
        legend=tuple(legend),
    )


def _front(advisor: Advisor) -> Ints:
    """Return the trial rows of the qualifying trials that no other beats in every objective."""
    dataset = advisor.dataset
    return pareto_front(dataset.trials, among=dataset.trial_rows[advisor.qualifying_trials()])


def compromise_row(advisor: Advisor) -> int | None:
    """Return the trial row of the knee among the trials that could be recommended, if any could.

    They qualify, and are safe to rerun. None beats a column in that column's own objective, since
    it has then been passed over for a reason, such as luck.
    """
    dataset = advisor.dataset
    trials = dataset.trials
    qualifying = advisor.qualifying_trials()
    if not len(qualifying):
        return None
    trial_rows = dataset.trial_rows[qualifying[is_safe_to_rerun(advisor, qualifying)]]

    for index, objective in enumerate(trials.objectives):
        model = objective_model(advisor.model, index)
        if model is None:
            continue
        sign = model.dataset.sign
        for candidate in _best_for_each([advisor.for_model(model)]):
            columns_loss = sign * _value_of(model.space, model, candidate)
            trial_rows = trial_rows[sign * objective.values[trial_rows] >= columns_loss]

    front = pareto_front(trials, among=trial_rows)
    return knee_of(trials, front) if len(front) else None


def _best_for_each(advisors: Sequence[Advisor]) -> list[_Candidate]:
    """Return the incumbent of each objective that has one, and a trusted model."""
    candidates = []
    for advisor in advisors:
        incumbent = incumbent_or_none(advisor) if advisor.model.is_trusted else None
        if incumbent is None:
            continue
        dataset = advisor.dataset
        trial_row = None
        if incumbent.dataset_row is not None:
            trial_row = dataset.trial_rows[incumbent.dataset_row]
        candidates.append(_Candidate(f"For {dataset.target_name}", trial_row, incumbent.positions))
    return candidates


def _result_rows(
    advisor: Advisor, models: Sequence[TargetModel], candidates: list[_Candidate]
) -> list[list[str]]:
    """Return the rows above the parameters: the header, the trials, the objectives, remainders."""
    space = advisor.space
    headings = [candidate.heading for candidate in candidates]
    trial_cells = [_trial_cell(advisor.dataset.trials, candidate) for candidate in candidates]
    rows = [["", *headings], ["Trial", *trial_cells]]
    for model in models:
        rows.append([model.dataset.target_name, *_value_cells(space, model, candidates)])
    for name in space.remainders:
        remainders = [params_at(space, candidate.positions).get(name) for candidate in candidates]
        rows.append([f"{name} (the remainder)", *map(value_text, remainders)])
    return rows


def _trial_cell(trials: Trials, candidate: _Candidate) -> str:
    """Return a candidate's trial number, or its row's name, or "untried"."""
    if candidate.trial_row is None:
        return "untried"
    return trials.label(trials.trial_numbers[candidate.trial_row]).removeprefix("trial ")


def _value_cells(space: Space, model: TargetModel, candidates: list[_Candidate]) -> list[str]:
    """Return what each candidate gave in one objective, or about what an untried one will give."""
    values = [_value_of(space, model, candidate) for candidate in candidates]
    return [
        f"about {text}" if candidate.trial_row is None else text
        for candidate, text in zip(candidates, labels_told_apart(values), strict=True)
    ]


def _value_of(space: Space, model: TargetModel, candidate: _Candidate) -> float:
    """Return what a candidate gave in one objective, or what an untried one is expected to."""
    if candidate.trial_row is not None:
        return float(model.dataset.response.values[candidate.trial_row])
    rows = model.space.rows_from(space, space.codes(candidate.positions[None]))
    return float(predict_new_run(model, rows).mean[0])


def _parameter_row(space: Space, column: int, candidates: list[_Candidate]) -> list[str]:
    """Return a parameter's title and its value in each candidate, blank where that lacks it."""
    cells = [space.title(column)]
    for candidate in candidates:
        position = candidate.positions[column]
        cells.append("" if np.isnan(position) else space.parameters[column].label(position))
    return cells


def _trade_off_lines(
    advisors: Sequence[Advisor], n_on_front: int, has_compromise: bool, reader: Reader
) -> tuple[str, ...]:
    """Return the sentences above the table: on the front, on trust, and on binding constraints."""
    if advisors[0].requirements != NO_REQUIREMENTS:
        trial = "trial that meets your conditions"
    elif advisors[0].dataset.feasible.all():
        trial = "trial"
    else:
        trial = "feasible trial"

    if n_on_front > 1:
        on_front = f"No {trial} is best in every objective: {n_on_front:,} are on the Pareto front."
        if has_compromise:
            on_front += " The compromise is the most balanced trial that we can recommend."
        lines = [BOUND_THE_OTHERS.appended_to(on_front, reader)]
    else:
        lines = [f"One {trial} is best in every objective."]

    untrusted = [one.dataset.target_name for one in advisors if not one.model.is_trusted]
    if untrusted:
        lines.append(f"No advice yet for {listing(untrusted)}, which the model cannot predict.")

    for advisor in advisors:
        ruled_out = what_rules_out_better(advisor) if advisor.model.is_trusted else None
        if ruled_out:
            lines.append(f"{ruled_out} for {advisor.dataset.target_name}.")
    return tuple(lines)


# The summary as data


def empty_summary_data(notes: list[str]) -> Data:
    """Return the data with every key, for a study of which nothing is known but these notes."""
    return {
        "target": None,
        "direction": None,
        "n_trials": 0,
        "trust": "none",
        "cv_r2": None,
        "tolerance": None,
        "recommendation": None,
        "leeway": {},
        **{key: {} for key in _IMPORTANCE_KEYS.values()},
        "outlook": None,
        "notes": notes,
    }


def target_data(
    model: TargetModel,
    details: RecommendationDetails | None,
    reader: Reader,
    kinds: Sequence[str] = AMONG_OPTIONS,
) -> Data:
    """Return what the summary says of one target, with these kinds of importance and no outlook."""
    dataset = model.dataset
    data = empty_summary_data([note.text(reader) for note in notes_of(model)])
    verdict = verdict_of(model)
    data["target"] = dataset.target_name
    data["direction"] = dataset.direction
    data["n_trials"] = len(dataset.rows)
    data["trust"] = verdict.level
    data["cv_r2"] = _finite_or_none(verdict.r2)

    if model.is_trusted:
        for kind, shares in _shares_by_kind(model, kinds).items():
            data[_IMPORTANCE_KEYS[kind]] = _importances_data(model.space, shares)

    if details:
        recommendation = details.recommendation
        data["tolerance"] = details.tolerance
        data["recommendation"] = _fields_data(recommendation, without=["leeway", "study_name"])
        data["recommendation"] |= _trial_data(dataset.trials, recommendation.trial_number)
        if recommendation.trial_number in dataset.trials.row_names:
            data["recommendation"]["row"] = dataset.trials.row_names[recommendation.trial_number]
        data["leeway"] = {
            name: _fields_data(good_range, without=["widen", "chances"])
            for name, good_range in recommendation.leeway.items()
        }
    return data


def compromise_data(advisor: Advisor) -> Data | None:
    """Return the compromise between several objectives, or None if no trial will do."""
    trials = advisor.dataset.trials
    knee = compromise_row(advisor)
    if knee is None:
        return None
    return {
        **_trial_data(trials, int(trials.trial_numbers[knee])),
        "params": json_safe(params_at(advisor.space, trials.positions[knee])),
        "values": [float(objective.values[knee]) for objective in trials.objectives],
    }


def _trial_data(trials: Trials, number: int | None) -> Data:
    """Return a trial's number. Among pooled studies it is its own, beside its study's name."""
    if not trials.rounds:
        return {"trial_number": number}
    study_name, own_number = (None, None) if number is None else trials.origin(number)
    return {"trial_number": own_number, "study_name": study_name}


def outlook_data(trials: Trials, outlook: Outlook | None) -> Data | None:
    """Return an outlook's fields as data, or None without an outlook."""
    if outlook is None:
        return None
    return _fields_data(with_own_numbers(trials, outlook)) | {"gain": _estimate_data(outlook.gain)}


def json_safe(value: Any) -> Any:
    """Return a value, or a dict or list of them, for JSON. What JSON cannot hold becomes text."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, Mapping):
        return {str(key): json_safe(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [json_safe(item) for item in value]
    is_finite_float = isinstance(value, float) and math.isfinite(value)
    if is_finite_float or value is None or isinstance(value, (int, str)):
        return value
    return str(value)


def _importances_data(space: Space, shares: Shares) -> Data:
    """Return each parameter's share with its interval, the largest first."""
    by_name = {name: shares.estimate_of(columns) for name, columns in space.columns_by_name.items()}
    largest_first = sorted(by_name, key=lambda name: -by_name[name].value)
    return {name: _estimate_data(by_name[name]) for name in largest_first}


def _fields_data(result: Any, without: Sequence[str] = ()) -> Data:
    """Return the fields of a public result, apart from some."""
    names = [field.name for field in fields(result) if field.name not in without]
    return {name: json_safe(getattr(result, name)) for name in names}


def _estimate_data(estimate: Estimate) -> Data:
    return {name: _finite_or_none(number) for name, number in vars(estimate).items()}


def _finite_or_none(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None
