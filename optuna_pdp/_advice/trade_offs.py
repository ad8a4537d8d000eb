"""The summary's tables for several objectives: the setting to use for each, and a compromise."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._advice.answer import best_so_far, binding_constraints
from optuna_pdp._advice.data import Data, plain
from optuna_pdp._advice.front import knee_of, pareto_front
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.parameter_table import ranked_columns, shares_by_kind
from optuna_pdp._advice.pick import incumbent_or_none
from optuna_pdp._advice.render import Part
from optuna_pdp._analysis.feasibility import best_meeting
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._utils.arrays import Floats, Ints
from optuna_pdp._utils.messages import BOUND_THE_OTHERS, Reader
from optuna_pdp._utils.text import listing, share_label, short, told_apart

_MOST_ROWS = 8


def trade_off_parts(
    model: TargetModel, models: Sequence[TargetModel], required: Requirements, reader: Reader
) -> tuple[list[Part], list[Part]]:
    """With only the most important parameters, and with all."""
    trials, space = model.dataset.trials, model.space
    if not len(front := _front(model, required)):
        parts = [Part((best_so_far(model, required),), is_warning=True)]
        return parts, parts
    settings: list[tuple[str, int | None, Floats]] = [
        (
            f"For {other_model.dataset.target_name}",
            None if pick.dataset_row is None else other_model.dataset.trial_rows[pick.dataset_row],
            pick.positions,
        )
        for other_model in models
        if (pick := incumbent_or_none(other_model, required))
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
        if m.is_trusted and (names := binding_constraints(m, required))
    ]
    lines = (
        line,
        *[f"Constraints that hold the best setting back: {'; '.join(binding)}."] * bool(binding),
    )
    hidden = [Part((f"Not shown: {listing(map(space.title, columns[_MOST_ROWS:]), 5)}.",))] * (
        len(columns) > _MOST_ROWS
    )
    return [Part(lines, tuple(rows[: n_fixed + _MOST_ROWS])), *hidden], [Part(lines, tuple(rows))]


def compromise_data(model: TargetModel, required: Requirements) -> Data | None:
    trials = model.dataset.trials
    if not len(front := _front(model, required)):
        return None
    knee = knee_of(trials, front)
    return {
        "trial_number": int(trials.trial_numbers[knee]),
        "params": plain(params_at(model.space, trials.positions[knee])),
        "values": [float(objective.values[knee]) for objective in trials.objectives],
    }


def _front(model: TargetModel, required: Requirements) -> Ints:
    dataset = model.dataset
    return pareto_front(dataset.trials, among=dataset.trial_rows[best_meeting(model, required)])
