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
        trials, seed = table.trials, fitted.config.seed
        ended = np.where(trials.failed, "failed", trials.states)
        is_result = np.isfinite(table.response.values) & (ended == "complete")
        if not table.response.is_probability:  # A value is a result unless it is a last report.
            is_result[table.indices[table.is_final]] = True
        self._every = {"trials": np.flatnonzero(is_result)}
        self._every |= {f"{s} trials": np.flatnonzero((ended == s) & ~is_result) for s in _STOPPED}
        self._drawn = {
            noun: rows[sample_indices(len(rows), most, seed)] for noun, rows in self._every.items()
        }
        best = table.indices[fitted.target.best_first()[:1]]
        results, feasible = self._drawn["trials"], trials.feasible
        self._by_status = {
            "infeasible": results[~feasible[results]],
            "feasible": results[feasible[results]],
            "best": best,
            **{state: self._drawn[f"{state} trials"] for state in _STOPPED},
        }

    def marks(self, columns: Columns) -> tuple[TrialMarks, ...]:
        trials, response, marks = self._table.trials, self._table.response, []
        for status, rows in self._by_status.items():
            rows = rows[having(trials.positions[rows], columns)]
            has_value = np.isfinite(response.values[rows])
            for part in filter(len, (rows[has_value], rows[~has_value])):
                values, steps = response.values[part], None
                if status == "pruned" and response.curves and np.isfinite(values[0]):
                    steps = response.curves.last_steps[part]
                positions = trials.positions[part][:, list(columns)]
                known = values if np.isfinite(values[0]) else None
                marks.append(
                    TrialMarks(status, trials.trial_numbers[part], positions, known, steps)
                )
        return tuple(marks)

    def remark(self, scale: TargetAxis | None) -> str:
        samples = {
            noun: f"{len(drawn):,} of the {len(self._every[noun]):,} {noun}"
            for noun, drawn in self._drawn.items()
            if len(drawn) < len(self._every[noun])
        }
        uses_all = "; the model uses them all" if "trials" in samples else ""
        which = " and ".join(samples.values())
        remark = f"Points are a sample of {which}{uses_all}. " if samples else ""
        if scale and (count := np.count_nonzero(scale.clamp(self._table.values)[1])):
            remark += f"Off the scale, and drawn at its edge: {counted(int(count), 'trial')}."
        return remark.strip()
