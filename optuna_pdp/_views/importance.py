"""Importances of single parameters, and of pairs."""

from __future__ import annotations

from dataclasses import astuple

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.importance import MOST_PAIRED, ard_shares
from optuna_pdp._analysis.shares import AMONG, shares_of
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._views.caption import caption, nothing_to_draw
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import ImportanceRecord, InteractionsRecord, Record
from optuna_pdp._views.selection import labelled, select_columns

_LEAST_INTERACTION = 0.005

_SOME = caution(
    "Showing the {count} {which} of {total:,} parameters; the shares are of all.",
    "Showing the {count} {which} of {total:,} parameters.",
)
_NO_INTERACTION = caution("No interaction was found.")


def importance_record(analysis: Analysis, options: Options) -> Record:
    """A name with a range for each branch has bars for each, as it has rows in the summary."""
    table, space = analysis.table, analysis.table.space
    ard, sobol = ard_shares(analysis.fitted), analysis.sobol.total
    every = [column for own in space.columns_by_name.values() for column in own]
    chosen = [c for c in every if options.names is None or space.names[c] in options.names]
    if not (ard.any() and chosen):
        return nothing_to_draw(analysis, "Nothing varies, so no importance is shown.")
    shares = {"space": _without_interval(sobol / (sobol.sum() or 1.0))}
    remarks: list[str | Note] = []
    try:
        for among in AMONG:
            found = shares_of(analysis, among)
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
        table.target_name,
        caption(analysis, *remarks),
        tuple(map(labelled(analysis, options).title, shown)),
        {kind: values[:, shown] for kind, values in shares.items()},
        sobol[shown],
    )


def _without_interval(shares: Floats) -> Floats:
    return np.vstack([shares, np.full((2, len(shares)), np.nan)])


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
    names = tuple(map(labelled(analysis, options).title, columns))
    return InteractionsRecord(
        table.target_name, words, names, tuple(table.space.names[c] for c in columns), shares
    )
