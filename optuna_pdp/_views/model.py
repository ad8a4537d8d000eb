"""Views of the model itself: what it holds, and how well it predicts."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._arrays import sample_indices
from optuna_pdp._views.caption import caption, nothing_to_draw
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import ModelRecord, QualityRecord, Record

_MOST_POINTS = 2000


def model_record(analysis: Analysis, options: Options) -> ModelRecord:
    table, ranked = analysis.table, analysis.sobol.ranked_columns()
    present = np.isfinite(table.rows[:, ranked]).astype(np.float32)
    best = table.best_first()[:1]
    return ModelRecord(
        target_name=table.target_name,
        caption=caption(analysis),
        params=tuple(table.space.names[column] for column in ranked),
        apart=tuple(tuple(np.flatnonzero(row == 0).tolist()) for row in present.T @ present),
        why_no_best=why_no_best(table),
        notable_trial=int(table.trial_numbers[best[0] if len(best) else 0]),
    )


def quality_record(analysis: Analysis, options: Options) -> Record:
    table, fitted = analysis.table, analysis.fitted
    held_out, owners = analysis.validation.held_out, analysis.validation.rows
    if held_out is None or owners is None:
        return nothing_to_draw(analysis, "No trial could be held out.")
    rows = sample_indices(len(held_out), _MOST_POINTS, analysis.settings.seed)
    modelled, owners = fitted.transform.apply(table.values[owners[rows]]), owners[rows]
    observed, predicted = map(fitted.transform.restore, (modelled, held_out[rows]))
    remarks = ["Each trial is predicted by a model that never saw it. The line marks no error."]
    if len(rows) < len(held_out):
        remarks.append(f"Points are a sample of {len(rows):,} of the {len(held_out):,} trials.")
    words = caption(analysis, *remarks)
    return QualityRecord(table.target_name, words, table.trial_numbers[owners], observed, predicted)
