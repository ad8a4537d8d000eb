"""The summary's words on how far a model can be trusted, and on what to do if it cannot."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.notes import spoiling_option
from optuna_pdp._words import counted

AIMS = {"minimize": " (lower is better)", "maximize": " (higher is better)", None: ""}


def title_of(analysis: Analysis) -> str:
    table = analysis.table
    aim = "" if table.response.kind == "placeholder" else AIMS[table.direction]
    return f"{table.target_name}{aim}, from {counted_trials(analysis)}"


def counted_trials(analysis: Analysis) -> str:
    table = analysis.table
    n_infeasible = np.sum(~table.feasible & table.is_final)
    return counted(len(table.rows), "trial") + f", {n_infeasible:,} of them infeasible" * bool(
        n_infeasible
    )


def trust_line(analysis: Analysis) -> str:
    verdict = analysis.verdict
    if verdict.r2 is None:
        return f"Trust: {verdict.level}, since {verdict.why_undefined}."
    best = "" if verdict.is_probability else ", where 1 is perfect and 0 a blind guess"
    but = f"; {verdict.caveat}" if verdict.caveat else ""
    return f"Trust: {verdict.level}. {_capitalised(verdict.score())}{best}{but}."


def remedy_for_poor_fit(analysis: Analysis) -> str:
    if spoiling_option(analysis):
        return "Next: change that option, and look again."
    n_trials = len(analysis.table.rows)
    line = f"Next: run about {max(20, n_trials):,} more trials in the same space, and look again."
    if n_trials >= 50 and not analysis.fitted.is_flat:
        line += " Run the best setting a few times, too: if its values scatter, average runs."
    return line


def _capitalised(text: str) -> str:
    return text[0].upper() + text[1:]
