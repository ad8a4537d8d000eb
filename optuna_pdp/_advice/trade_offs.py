"""The summary of several objectives: the front first, then one table for all of them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from optuna_pdp._advice.front import losses_of, pareto_front, spread_along
from optuna_pdp._advice.good_range import GoodRange, describe_values
from optuna_pdp._advice.leeway import leeway_at
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.parameter_table import (
    describe_leeway,
    ranked_columns,
    shares_by_kind,
    title,
)
from optuna_pdp._advice.text import Chapter, Part, Rows
from optuna_pdp._advice.trust import AIMS, counted_trials, remedy_for_poor_fit
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import can_draw
from optuna_pdp._analysis.notes import notes_of
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._arrays import Ints
from optuna_pdp._remedies import BOUND_THE_OTHERS, RUN_PROMISING, Reader
from optuna_pdp._words import listing, share_label, told_apart

_ON_THE_FRONT, _MOST_ROWS = 5, 10

Leeways = Mapping[Analysis, Mapping[str, GoodRange]]


def trade_offs(analysis: Analysis, reader: Reader) -> tuple[Chapter, Chapter]:
    """One that is abridged to the most important parameters, and the whole."""

    def chapter(shown: Sequence[int]) -> Chapter:
        parts = [_front(analysis, front, shown, reader)]
        if trusted and len(front):
            parts.append(Part(tuple(_findings(leeways)), _table(leeways, shown)))
        hidden = f"Not shown: {listing(map(space.title, columns[len(shown) :]), 5)}."
        return Chapter(heading, (*parts, Part((*[hidden] * (len(shown) < len(columns)), *closing))))

    trials, space = analysis.table.trials, analysis.table.space
    found = (objective_model(analysis, index) for index in range(len(trials.objectives)))
    models = {index: model for index, model in enumerate(found) if model}
    trusted = {index: model for index, model in models.items() if model.verdict.trusted}
    front, weights = (
        pareto_front(trials),
        [shares_by_kind(m, ["space"])["space"].values for m in trusted.values()],
    )
    leeways = {
        model: leeway_at(model, params_at(model.table.space, trials.positions[row]))
        for index, model in trusted.items()
        for row in front[np.argsort(losses_of(trials)[front, index], kind="stable")[:1]]
    }
    names = (f"{one.name}{AIMS[one.direction]}" for one in trials.objectives)
    heading, columns = (
        f"{listing(names)}, from {counted_trials(analysis)}",
        ranked_columns(space, weights),
    )
    closing = list(_trust(list(models.values()), reader))
    if len(trusted) == len(trials.objectives) and can_draw(analysis.fitted):
        closing.append(RUN_PROMISING.after("Next: to improve the front,", reader))
    else:
        closing.append(
            remedy_for_poor_fit(
                next((m for m in models.values() if not m.verdict.trusted), analysis)
            )
        )
    return chapter(columns[:_MOST_ROWS]), chapter(columns)


def _front(analysis: Analysis, front: Ints, columns: Sequence[int], reader: Reader) -> Part:
    trials, space = analysis.table.trials, analysis.table.space
    if not len(front):
        return Part(("No trial is feasible yet.",), is_warning=True)
    shown = spread_along(trials, front, _ON_THE_FRONT)
    rows = [("", *(f"Trial {number}" for number in trials.trial_numbers[shown]))]
    rows += [(one.name, *told_apart(one.values[shown].tolist())) for one in trials.objectives]
    for column in columns:
        label, positions = space.parameters[column].label, trials.positions[shown, column]
        rows.append((space.title(column), *("" if np.isnan(at) else label(at) for at in positions)))
    if len(front) == 1:
        return Part(("One feasible trial is best in every objective.",), tuple(rows))
    some = "the" if len(shown) == len(front) else f"{len(shown)} of the"
    line = (
        f"No trial is best at everything. These are {some} {len(front):,} feasible trials that no "
        "other beats in every objective."
    )
    return Part((BOUND_THE_OTHERS.after(line, reader),), tuple(rows))


def _table(leeways: Leeways, columns: Sequence[int]) -> Rows:
    space = next(iter(leeways)).table.space
    header, rows = ["Parameter"], [[title(space, column)] for column in columns]
    for model, leeway in leeways.items():
        header += [f"Fine for {model.table.target_name}", "Importance"]
        shares = shares_by_kind(model, ["space"])["space"].values
        for row, column in zip(rows, columns, strict=True):
            parameter, good = model.table.space.parameters[column], leeway.get(space.names[column])
            cell = (
                describe_leeway(model, column, good, describe_values(parameter, good))
                if good
                else "not used"
            )
            row += [cell, share_label(shares[column])]
    return tuple(map(tuple, [header, *rows]))


def _findings(leeways: Leeways) -> Iterator[str]:
    """Read from the same leeways as the table, so that the two agree."""
    names = dict.fromkeys(name for leeway in leeways.values() for name in leeway)
    opposed = [n for n in names if not _overlap([own[n] for own in leeways.values() if n in own])]
    line = (
        "Each objective's best trial stays as good while one parameter moves within these values."
    )
    yield f"{line} No value of {listing(opposed)} suits all." if opposed else line


def _overlap(ranges: Sequence[GoodRange]) -> bool:
    if ranges[0].choices is not None:
        return bool(set.intersection(*({*map(repr, good.choices or ())} for good in ranges)))
    return max(good.low or 0 for good in ranges) <= min(good.high or 0 for good in ranges)


def _trust(models: Sequence[Analysis], reader: Reader) -> Iterator[str]:
    """Each note once, with the objectives that it concerns unless it concerns all."""
    levels = (
        f"{m.verdict.level} for {m.table.target_name} ({m.verdict.score(briefly=True)})"
        for m in models
    )
    yield f"Trust: {listing(levels)}. An R² of 1 is perfect, and 0 a blind guess."
    concerned: dict[str, list[str]] = {}
    for model in models:
        for note in notes_of(model):
            concerned.setdefault(note.text(reader), []).append(model.table.target_name)
    for text, names in concerned.items():
        yield f"Note{'' if len(names) == len(models) else f' on {listing(names)}'}: {text}"
