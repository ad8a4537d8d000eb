"""Views of the model itself: what it holds, and how well it predicts."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._utils.arrays import sample_indices
from optuna_pdp._views.caption import caption, nothing_to_draw
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import ModelRecord, QualityRecord, Record

_MOST_POINTS = 2000


def model_record(analysis: Analysis, options: Options) -> ModelRecord:
    table, ranked = analysis.table, analysis.sobol.ranked_columns()
    named, names = table.space.columns_by_name, table.space.names
    params = tuple(dict.fromkeys(names[column] for column in ranked))
    has = [np.isfinite(table.rows[:, named[name]]).any(axis=1) for name in params]
    present = np.array(has, dtype=np.float32).reshape(len(params), len(table.rows)).T
    best = analysis.target.best_first()[:1]
    return ModelRecord(
        target_name=table.target_name,
        caption=caption(analysis),
        params=params,
        apart=tuple(tuple(np.flatnonzero(row == 0).tolist()) for row in present.T @ present),
        why_no_best=why_no_best(analysis.target),
        notable_trial=int(table.trial_numbers[best[0] if len(best) else 0]),
    )


def quality_record(analysis: Analysis, options: Options) -> Record:
    table, fitted = analysis.table, analysis.fitted
    held_out, owners = analysis.validation.held_out, analysis.validation.rows
    if held_out is None or owners is None:
        return nothing_to_draw(analysis, "No trial could be held out.")
    rows = sample_indices(len(held_out), _MOST_POINTS, analysis.config.seed)
    rows = rows[np.argsort(owners[rows])]
    owners, predicted = owners[rows], held_out[rows]
    modelled = fitted.target.values[owners]
    remarks = ["Each trial is predicted by a model that never saw it. The line marks no error."]
    score, is_pruned = analysis.verdict.score(), ~table.is_final[owners]
    remarks.insert(0, f"{score[0].upper()}{score[1:]}.")
    if is_pruned.any():
        remarks.append("A pruned trial's last report is compared with the prediction at that step.")
    if len(rows) < len(held_out):
        remarks.append(f"Points are a sample of {len(rows):,} of the {len(held_out):,} trials.")
    observed = table.values[owners]
    if not np.allclose(modelled, observed, rtol=1e-9, atol=0):
        remarks.append("Triangles are drawn at the value that was modelled; hover for their own.")
    numbers, words = table.trial_numbers[owners], caption(analysis, *remarks)
    log = fitted.scale.side > 0
    return QualityRecord(
        table.target_name, words, numbers, observed, modelled, predicted, is_pruned, log
    )
