"""Importances of single parameters, and of pairs.

Views of the model itself: what it holds, and how well it predicts.
"""

from __future__ import annotations

from dataclasses import astuple

import numpy as np

from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.importance import AMONG, MOST_PAIRED, ard_shares, shares_of, sobol_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._utils.arrays import Floats, sample_indices
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._views.captions import caption, nothing_to_draw
from optuna_pdp._views.options import ViewOptions, labelled, select_columns
from optuna_pdp._views.records import (
    ImportanceRecord,
    InteractionsRecord,
    ModelRecord,
    QualityRecord,
    Record,
)

_LEAST_INTERACTION = 0.005

_SOME = caution(
    "Showing the {count} {which} of {total:,} parameters; the shares are of all.",
    "Showing the {count} {which} of {total:,} parameters.",
)
_NO_INTERACTION = caution("No interaction was found.")


def importance_record(model: TargetModel, options: ViewOptions) -> Record:
    """A name with a range for each branch has bars for each, as it has rows in the summary."""
    dataset, space = model.dataset, model.space
    ard, sobol = ard_shares(model), sobol_of(model).total
    every = [column for own in space.columns_by_name.values() for column in own]
    chosen = [c for c in every if options.names is None or space.names[c] in options.names]
    if not (ard.any() and chosen):
        return nothing_to_draw(model, "Nothing varies, so no importance is shown.")
    shares = {"space": _without_interval(sobol / (sobol.sum() or 1.0))}
    remarks: list[str | Note] = []
    try:
        for among in AMONG:
            found = shares_of(model, among)
            shares[among] = np.array([astuple(found.of([c])) for c in range(len(ard))]).T
    except NoAnswerError as reason:
        remarks.append(reason.problem)
    shares["ard"] = _without_interval(ard)
    largest = np.max([kind[0] for kind in shares.values()], axis=0)
    shown = sorted(chosen, key=lambda i: -largest[i])[: options.most_bars]
    shown.sort(key=lambda i: (-shares["space"][0, i], -ard[i]))
    if len(shown) < len(every):
        which = "most important" if len(shown) < len(chosen) else "chosen"
        remarks.append(_SOME(count=len(shown), which=which, total=len(every)))
    if np.isfinite(shares["space"]).all():
        remarks.append("Lines are 95% intervals.")
    return ImportanceRecord(
        dataset.target_name,
        caption(model, *remarks),
        tuple(map(labelled(model, options).title, shown)),
        {kind: values[:, shown] for kind, values in shares.items()},
        sobol[shown],
    )


def _without_interval(shares: Floats) -> Floats:
    return np.vstack([shares, np.full((2, len(shares)), np.nan)])


def interactions_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset = model.dataset
    columns, omitted = select_columns(model, options.names, MOST_PAIRED)
    if len(columns) < 2 or model.is_flat:
        return nothing_to_draw(model, "Interactions need two parameters and a target that vary.")
    shares = sobol_of(model).pair_matrix(columns)
    words = caption(
        model,
        "Each cell is the share of the variance that only the two parameters together explain "
        "(the pairwise Sobol index).",
        _NO_INTERACTION() if not (shares >= _LEAST_INTERACTION).any() else "",
        omitted,
        "Blank pairs never occur together." if np.isnan(shares).sum() > len(columns) else "",
    )
    names = tuple(map(labelled(model, options).title, columns))
    return InteractionsRecord(
        dataset.target_name, words, names, tuple(dataset.space.names[c] for c in columns), shares
    )


_MOST_POINTS = 2000


def model_record(model: TargetModel, options: ViewOptions) -> ModelRecord:
    dataset, ranked = model.dataset, sobol_of(model).ranked_columns()
    named, names = dataset.space.columns_by_name, dataset.space.names
    params = tuple(dict.fromkeys(names[column] for column in ranked))
    has = [np.isfinite(dataset.rows[:, named[name]]).any(axis=1) for name in params]
    present = np.array(has, dtype=np.float32).reshape(len(params), len(dataset.rows)).T
    best = model.target.best_first()[:1]
    return ModelRecord(
        target_name=dataset.target_name,
        caption=caption(model),
        params=params,
        apart=tuple(tuple(np.flatnonzero(row == 0).tolist()) for row in present.T @ present),
        why_no_best=why_no_best(model.target),
        notable_trial=int(dataset.trial_numbers[best[0] if len(best) else 0]),
    )


def quality_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset = model.dataset
    held_out, owners = model.validation.held_out, model.validation.rows
    if held_out is None or owners is None:
        return nothing_to_draw(model, "No trial could be held out.")
    rows = sample_indices(len(held_out), _MOST_POINTS, model.options.seed)
    rows = rows[np.argsort(owners[rows])]
    owners, predicted = owners[rows], held_out[rows]
    modelled = model.target.values[owners]
    remarks = ["Each trial is predicted by a model that never saw it. The line marks no error."]
    score, is_pruned = verdict_of(model).score(), ~dataset.is_final[owners]
    remarks.insert(0, f"{score[0].upper()}{score[1:]}.")
    if is_pruned.any():
        remarks.append("A pruned trial's last report is compared with the prediction at that step.")
    if len(rows) < len(held_out):
        remarks.append(f"Points are a sample of {len(rows):,} of the {len(held_out):,} trials.")
    observed = dataset.values[owners]
    if not np.allclose(modelled, observed, rtol=1e-9, atol=0):
        remarks.append("Triangles are drawn at the value that was modelled; hover for their own.")
    numbers, words = dataset.trial_numbers[owners], caption(model, *remarks)
    log = model.scale.log_sign > 0
    return QualityRecord(
        dataset.target_name, words, numbers, observed, modelled, predicted, is_pruned, log
    )
