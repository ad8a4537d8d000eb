"""Which trials a view draws."""

from __future__ import annotations

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import having, sample_indices
from optuna_pdp._surrogates.protocol import Columns
from optuna_pdp._views.elements import TargetAxis, TrialMarks
from optuna_pdp._words import counted

_FEWEST_IN_A_PANEL, _MOST_IN_A_PANEL = 100, 500
_STOPPED = ("pruned", "failed")


class DrawnTrials:
    """One seeded sample, which serves every panel of a figure."""

    def __init__(self, fitted: Fitted, points_per_panel: int) -> None:
        self._table = table = fitted.table
        most = min(max(points_per_panel, _FEWEST_IN_A_PANEL), _MOST_IN_A_PANEL)
        self._every = {"trials": table.indices}
        self._every |= {f"{s} trials": np.flatnonzero(table.trials.states == s) for s in _STOPPED}
        self._drawn = {
            noun: rows[sample_indices(len(rows), most, fitted.settings.seed)]
            for noun, rows in self._every.items()
        }
        modelled, feasible = self._drawn["trials"], table.trials.feasible
        self._by_status = {
            "infeasible": modelled[~feasible[modelled]],
            "feasible": modelled[feasible[modelled]],
            "best": table.indices[table.best_first()[:1]],
            **{state: self._drawn[f"{state} trials"] for state in _STOPPED},
        }

    def marks(self, columns: Columns) -> tuple[TrialMarks, ...]:
        trials, marks = self._table.trials, []
        for status, rows in self._by_status.items():
            rows = rows[having(trials.positions[rows], columns)]
            values = None if status in _STOPPED else self._table.response.values[rows]
            if len(rows):
                positions = trials.positions[rows][:, list(columns)]
                marks.append(TrialMarks(status, trials.trial_numbers[rows], positions, values))
        return tuple(marks)

    def remark(self, scale: TargetAxis | None) -> str:
        samples = {
            noun: f"{len(drawn):,} of the {len(self._every[noun]):,} {noun}"
            for noun, drawn in self._drawn.items()
            if len(drawn) < len(self._every[noun])
        }
        uses_all = "; the model uses every completed one" if "trials" in samples else ""
        which = " and ".join(samples.values())
        remark = f"Points are a sample of {which}{uses_all}. " if samples else ""
        if scale and (count := np.count_nonzero(scale.clamp(self._table.values)[1])):
            remark += f"Off the scale, and drawn at its edge: {counted(int(count), 'trial')}."
        return remark.strip()
