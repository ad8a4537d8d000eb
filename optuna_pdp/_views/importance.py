"""Importances of single parameters, and of pairs."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.importance import MOST_PAIRED, ard_shares, most_underrated
from optuna_pdp._notes import Note, caution
from optuna_pdp._views.caption import caption, nothing_to_draw
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import ImportanceRecord, InteractionsRecord, Record
from optuna_pdp._views.selection import select_columns

_LEAST_INTERACTION = 0.005

_UNDERRATED = caution(
    "The rankings disagree: ARD measures how fast the surface bends, so it underrates {name}, "
    "whose effect is smooth but large. For size, read Sobol.",
    "ARD underrates {name}: for size, read Sobol.",
)
_NO_INTERACTION = caution("No interaction was found.")


def importance_record(analysis: Analysis, options: Options) -> Record:
    table, named = analysis.table, analysis.table.space.columns_by_name
    ard, sobol = ard_shares(analysis.fitted), analysis.sobol.total
    every = [column for own in named.values() for column in own]
    columns = [c for c in every if options.names is None or table.space.names[c] in options.names]
    if not (ard.any() and columns):
        return nothing_to_draw(analysis, "Nothing varies, so no importance is shown.")
    shown = sorted(columns, key=lambda c: -max(ard[c], sobol[c]))[: options.most_bars]
    shown = sorted(shown, key=lambda c: (sobol[c], ard[c]))[::-1]
    remarks: list[str | Note] = []
    if len(shown) < len(every):
        which = "most important" if len(shown) < len(columns) else "chosen"
        remarks.append(
            f"Showing the {len(shown)} {which} of {len(every):,} parameters; the shares are of all."
        )
    if (column := most_underrated(ard, sobol, shown)) is not None:
        remarks.append(_UNDERRATED(name=table.space.names[column]))
    names = tuple(map(table.space.title, shown))
    words = caption(analysis, *remarks)
    return ImportanceRecord(table.target_name, words, names, ard[shown], sobol[shown])


def interactions_record(analysis: Analysis, options: Options) -> Record:
    table = analysis.table
    columns, omitted = select_columns(analysis, options.names, MOST_PAIRED)
    if len(columns) < 2 or analysis.fitted.is_flat:
        return nothing_to_draw(analysis, "Interactions need two parameters and a target that vary.")
    shares = analysis.sobol.pair_matrix(columns)
    words = caption(
        analysis,
        "Each cell is the share of the variance that only the two parameters together explain "
        "(the pairwise Sobol index).",
        _NO_INTERACTION() if not (shares >= _LEAST_INTERACTION).any() else "",
        omitted,
        "Blank pairs never occur together." if np.isnan(shares).sum() > len(columns) else "",
    )
    names = tuple(map(table.space.title, columns))
    return InteractionsRecord(
        table.target_name, words, names, tuple(table.space.names[c] for c in columns), shares
    )
