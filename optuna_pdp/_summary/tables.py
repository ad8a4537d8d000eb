"""The summary's table: for each parameter its value, its leeway and its importance.

The summary's tables for several objectives: the setting to use for each, and a compromise.

What the summary says, as data that strict JSON can hold.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none, tolerance_of
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.pareto import knee_of, pareto_front
from optuna_pdp._advice.ranges import ANY_VALUE, Recommendation
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import AMONG, Shares, shares_of, sobol_of
from optuna_pdp._analysis.model import Estimate, NoAnswerError, TargetModel
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._data.space import Space
from optuna_pdp._summary.answer import best_so_far, binding_constraints
from optuna_pdp._summary.render import Part
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import BOUND_THE_OTHERS, SEE_EVERY_VALUE, Reader
from optuna_pdp._utils.text import listing, share_label, short, told_apart

_HEADINGS = {"space": "Importance", "best": "Importance near the best"}
_WIDEST_TITLE = 28


@dataclass(frozen=True, eq=False)
class ParameterTable:
    model: TargetModel
    chosen: Recommendation | None
    used: Floats  # the recommendation's positions
    shares: dict[str, Shares]  # by heading

    @classmethod
    def of(cls, model: TargetModel, chosen: Recommendation | None) -> ParameterTable:
        space = model.space
        used = (
            space.positions(space.mask_inactive(space.encode([chosen.params])))[0]
            if chosen
            else np.empty(0)
        )
        return cls(model, chosen, used, {_HEADINGS[k]: v for k, v in shares_by_kind(model).items()})

    def part(self, n_rows: int, reader: Reader) -> Part:
        """The most important parameters, and one row for the rest."""
        space, weights = self.model.space, [s.values for s in self.shares.values()]
        columns = ranked_columns(space, weights)
        shown, rest = (
            (columns, []) if len(columns) <= n_rows + 1 else (columns[:n_rows], columns[n_rows:])
        )
        tolerance = f"{self.chosen._tolerance:.2g}" if self.chosen else ""
        rows = [
            (
                "Parameter",
                *(("Use", f"Costs under {tolerance}") if self.chosen else ()),
                *self.shares,
            )
        ]
        rows += [(title(space, c), *self._advice(c), *self._shares([c])) for c in shown]
        if rest:
            is_free = self.chosen and all(self._advice(c)[1] in (ANY_VALUE, "") for c in rest)
            advice = ("", ANY_VALUE if is_free else "") if self.chosen else ()
            rows.append((f"{len(rest)} more", *advice, *self._shares(rest)))
        is_hidden = rest and self.chosen and self.chosen.trial_number is None
        key = f"One change within its range costs under the tolerance, {tolerance}."
        key += " Brackets are 95% intervals." * (len(self.shares["Importance"].by_draw) > 1)
        return Part(
            (SEE_EVERY_VALUE.after(key, reader) if is_hidden else key,) if self.chosen else (),
            tuple(rows),
        )

    def _advice(self, column: int) -> tuple[str, ...]:
        parameter = self.model.space.parameters[column]
        if self.chosen is None:
            return ()
        if np.isnan(self.used[column]):
            return "not used", ""
        [position] = parameter.positions([self.chosen.params[parameter.name]])
        return parameter.label(position), self.chosen._leeway_words[parameter.name]

    def _shares(self, columns: Sequence[int]) -> list[str]:
        change = self.model.target.change
        if change and set(columns) & set(change.confounded):
            return ["unknown"] * len(self.shares)
        cells = []
        for shares in self.shares.values():
            share = shares.of(columns)
            interval = f" ({100 * share.lower:.0f}–{100 * share.upper:.0f})"
            is_known = len(shares.by_draw) > 1 and share.upper >= 0.005
            cells.append(f"{share_label(share.value)}{interval if is_known else ''}")
        return cells


def shares_by_kind(model: TargetModel, kinds: Sequence[str] = AMONG) -> dict[str, Shares]:
    """A surrogate without draws has only its Sobol indices, and no interval."""
    found = {}
    for among in kinds:
        with contextlib.suppress(NoAnswerError):
            found[among] = shares_of(model, among)
    if "space" in found:
        return found
    total = sobol_of(model).total
    return {"space": Shares(total[None] / (total.sum() or 1.0))}


def ranked_columns(space: Space, weights: Sequence[Floats]) -> list[int]:
    """By the largest of their weights."""
    largest = np.round(np.max([np.zeros(len(space.parameters)), *weights], axis=0), 6)
    columns = [column for own in space.columns_by_name.values() for column in own]
    return sorted(columns, key=lambda column: -largest[column])


def title(space: Space, column: int) -> str:
    """With its condition, if that is short or tells it from a namesake."""
    condition = space.condition(column)
    text = f"{space.names[column]} (if {condition})"
    return text if condition and len(text) <= _WIDEST_TITLE else space.title(column)


_MOST_ROWS = 8


def trade_off_parts(
    advisor: Advisor, models: Sequence[TargetModel], reader: Reader
) -> tuple[list[Part], list[Part]]:
    """With only the most important parameters, and with all."""
    model = advisor.model
    trials, space = model.dataset.trials, model.space
    if not len(front := _front(advisor)):
        parts = [Part((best_so_far(advisor),), is_warning=True)]
        return parts, parts
    settings: list[tuple[str, int | None, Floats]] = [
        (
            f"For {other_model.dataset.target_name}",
            None if pick.dataset_row is None else other_model.dataset.trial_rows[pick.dataset_row],
            pick.positions,
        )
        for other_model in models
        if (pick := incumbent_or_none(advisor.for_model(other_model)))
    ]
    line = "One feasible trial is best in every objective."
    if len(front) > 1:
        settings.append(("Compromise", knee := knee_of(trials, front), trials.positions[knee]))
        line = BOUND_THE_OTHERS.after(
            f"No setting is best at everything. The compromise is the nearest to that, of the "
            f"{len(front):,} feasible trials that no other beats in every objective.",
            reader,
        )
    trusted = {
        m.dataset.target_name: shares_by_kind(m, ["space"])["space"].values
        for m in models
        if m.is_trusted
    }
    blank = [""] * bool(trusted)
    rows = [
        (
            "",
            *(heading for heading, *_ in settings),
            *[f"Importance for {'; '.join(trusted)}"] * bool(trusted),
        )
    ]
    rows.append(
        (
            "Trial",
            *(
                "untried"
                if row is None
                else trials.label(trials.trial_numbers[row]).removeprefix("trial ")
                for _, row, _ in settings
            ),
            *blank,
        )
    )
    for other_model in models:
        own = other_model.dataset
        values = [
            new_run(other_model, own.space.codes_from(space, space.codes(at[None]))).mean[0]
            if row is None
            else own.response.values[row]
            for _, row, at in settings
        ]
        texts = (
            f"{'about ' * (row is None)}{text}"
            for (_, row, _), text in zip(settings, told_apart(values), strict=True)
        )
        rows.append((own.target_name, *texts, *blank))
    for name in space.remainders:
        rests = (short(params_at(space, at).get(name)) for *_, at in settings)
        rows.append((f"{name} (the remainder)", *rests, *blank))
    n_fixed, columns = len(rows), ranked_columns(space, list(trusted.values()))
    for column in columns:
        labels = (
            "" if np.isnan(at[column]) else space.parameters[column].label(at[column])
            for *_, at in settings
        )
        shares = "; ".join(share_label(shares[column]) for shares in trusted.values())
        rows.append((space.title(column), *labels, *[shares] * bool(trusted)))
    binding = [
        f"{listing(names)} for {m.dataset.target_name}"
        for m in models
        if m.is_trusted and (names := binding_constraints(advisor.for_model(m)))
    ]
    lines = (
        line,
        *[f"Constraints that hold the best setting back: {'; '.join(binding)}."] * bool(binding),
    )
    hidden = [Part((f"Not shown: {listing(map(space.title, columns[_MOST_ROWS:]), 5)}.",))] * (
        len(columns) > _MOST_ROWS
    )
    return [Part(lines, tuple(rows[: n_fixed + _MOST_ROWS])), *hidden], [Part(lines, tuple(rows))]


def compromise_data(advisor: Advisor) -> Data | None:
    model = advisor.model
    trials = model.dataset.trials
    if not len(front := _front(advisor)):
        return None
    knee = knee_of(trials, front)
    return {
        "trial_number": int(trials.trial_numbers[knee]),
        "params": plain(params_at(model.space, trials.positions[knee])),
        "values": [float(objective.values[knee]) for objective in trials.objectives],
    }


def _front(advisor: Advisor) -> Ints:
    model = advisor.model
    dataset = model.dataset
    return pareto_front(dataset.trials, among=dataset.trial_rows[advisor.best_meeting()])


Data = dict[str, Any]
_KEYS = {"space": "importances", "best": "importances_near_best"}


def plain(value: Any) -> Any:
    """A parameter's value in its own type, or as text if JSON has no such value."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    is_number = isinstance(value, float) and math.isfinite(value)
    return value if is_number or value is None or isinstance(value, (int, str)) else str(value)


def target_data(
    advisor: Advisor,
    chosen: Recommendation | None,
    reader: Reader,
    kinds: Sequence[str] = AMONG,
) -> Data:
    model = advisor.model
    dataset, columns = model.dataset, model.space.columns_by_name
    data = without_trials([note.text(reader) for note in notes_of(model)]) | {
        "target": dataset.target_name,
        "direction": dataset.direction,
        "n_trials": len(dataset.rows),
        "trust": verdict_of(model).level,
        "cv_r2": _number(verdict_of(model).r2),
    }
    for kind, shares in shares_by_kind(model, kinds).items() if model.is_trusted else ():
        found = {name: _estimate(shares.of(own)) for name, own in columns.items()}
        data[_KEYS[kind]] = dict(sorted(found.items(), key=lambda pair: -pair[1]["value"]))
    if chosen:
        data["tolerance"] = tolerance_of(advisor)
        row = {"row": chosen._origin} if chosen.trial_number in dataset.trials.row_names else {}
        data["recommendation"] = _public(chosen, "leeway") | row
        data["leeway"] = {
            name: _public(good, "widen", "chances") for name, good in chosen.leeway.items()
        }
    return data


def without_trials(notes: list[str]) -> Data:
    """Every key, for a study of which nothing is known but these notes."""
    return {
        "target": None,
        "direction": None,
        "n_trials": 0,
        "trust": "none",
        "cv_r2": None,
        "tolerance": None,
        "recommendation": None,
        "leeway": {},
        **{key: {} for key in _KEYS.values()},
        "outlook": None,
        "notes": notes,
    }


def outlook_data(outlook: Outlook | None) -> Data | None:
    return _public(outlook) | {"gain": _estimate(outlook.gain)} if outlook else None


def _public(record: Any, *left_out: str) -> Data:
    names = (f.name for f in fields(record) if f.name[0] != "_" and f.name not in left_out)
    return {name: plain(getattr(record, name)) for name in names}


def _estimate(estimate: Estimate) -> Data:
    return {name: _number(number) for name, number in vars(estimate).items()}


def _number(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None
