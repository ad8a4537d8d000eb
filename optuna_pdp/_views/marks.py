"""What a view draws besides its curves: trials, the star, a slice's setting, hatched regions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._advice.pick import pick_or_none
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.regions import excluded_regions
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._surrogates.base import Ability, Columns
from optuna_pdp._utils.arrays import having, sample_indices
from optuna_pdp._utils.text import counted
from optuna_pdp._views.elements import Region, SettingMark, TargetAxis, TrialMarks

_FEWEST_IN_A_PANEL, _MOST_IN_A_PANEL = 100, 500
_RARE = 20  # So few trials of a kind are all drawn.
_STOPPED = ("pruned", "failed")
_LABELS = {
    "infeasible": "Infeasible: {}",
    "unsure": "Perhaps infeasible: {}",
    "failing": "Runs probably fail",
}


def setting_mark(averager: Averager, columns: Columns) -> SettingMark | None:
    """None unless this is a slice, through a setting that has these parameters."""
    space, background = averager.fitted.table.space, averager.background
    if not (background.is_slice and having(space.blanked(background.rows), columns).all()):
        return None
    positions = [space.parameters[c].position_of_code(background.rows[:, c])[0] for c in columns]
    prediction = estimate(averager.fitted, background.rows).mean[0]
    return SettingMark(np.array(positions), float(prediction))


def _star(analysis: Analysis) -> TrialMarks | None:
    """The recommendation; or the best trial, where no model can vouch for a setting."""
    table, status = analysis.table, "recommended"
    is_advised = Ability.VARIANCE in analysis.fitted.surrogate.offers and analysis.is_trusted
    pick = pick_or_none(analysis) if is_advised else None
    if pick and pick.table_row is None:
        expected = estimate(analysis.fitted, pick.row[None]).mean
        return TrialMarks(status, np.array([-1]), pick.positions[None], expected)
    if pick:
        rows = np.array([pick.table_row])
    else:
        rows, status = analysis.target.best_first()[:1], "best"
    return (
        TrialMarks(status, table.trial_numbers[rows], table.positions[rows], table.values[rows])
        if len(rows)
        else None
    )


class DrawnTrials:
    """One seeded sample, which serves every panel of a figure."""

    def __init__(
        self, analysis: Analysis, averager: Averager, panels: Sequence[Columns], most_points: int
    ) -> None:
        fitted = averager.fitted
        self._table = table = fitted.table
        most = min(max(most_points // len(panels), _FEWEST_IN_A_PANEL), _MOST_IN_A_PANEL)
        trials, seed = table.trials, fitted.config.seed
        ended = np.where(trials.failed & (trials.states != "pruned"), "failed", trials.states)
        is_result = np.isfinite(table.response.values) & (ended == "complete")
        if not table.response.is_probability:  # A value is a result unless it is a last report.
            is_result[table.indices[table.is_final]] = True
        kinds = {"trials": is_result} | {f"{s} trials": (ended == s) & ~is_result for s in _STOPPED}
        has_a_place = np.any([having(trials.positions, columns) for columns in panels], axis=0)
        self._every = {noun: np.flatnonzero(own & has_a_place) for noun, own in kinds.items()}
        # At one rate, or failures would look more frequent than they are.
        rate = most / max(1, *map(len, self._every.values()))
        self._drawn = {
            noun: rows[sample_indices(len(rows), max(round(rate * len(rows)), _RARE), seed)]
            for noun, rows in self._every.items()
        }
        # On a slice, a star would be taken for the slice's own setting.
        self._star = None if averager.background.is_slice else _star(analysis)
        results, feasible = self._drawn["trials"], trials.feasible
        self._by_status = {
            "infeasible": results[~feasible[results]],
            "feasible": results[feasible[results]],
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
        if self._star and having(self._star.positions, columns).all():
            marks.append(replace(self._star, positions=self._star.positions[:, list(columns)]))
        return tuple(marks)

    def remark(self) -> str:
        samples = {
            noun: f"{len(drawn):,} of the {len(self._every[noun]):,} {noun}"
            for noun, drawn in self._drawn.items()
            if len(drawn) < len(self._every[noun])
        }
        uses_all = "; the model uses them all" if "trials" in samples else ""
        which = " and ".join(samples.values())
        return f"Points are a sample of {which}{uses_all}." if samples else ""


def off_scale_remark(drawn: Iterable[TrialMarks], scale: TargetAxis) -> str:
    moved = {
        number
        for marks in drawn
        if marks.values is not None
        for number in marks.trial_numbers[scale.clamp(marks.values)[1] != 0]
    }
    return f"Off the scale, and drawn at its edge: {counted(len(moved), 'trial')}." if moved else ""


def regions_of(analysis: Analysis, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    regions = []
    for (kind, limits), margin in excluded_regions(analysis, averager.background, grid):
        name = limits[0].result.name if len(limits) == 1 else "constraints together"
        regions.append(Region(_LABELS[kind].format(name), margin, kind))
    return tuple(regions)


def hatching_remark(regions: Iterable[Region], averager: Averager) -> str:
    meanings = {
        "infeasible": "hatched where no tried setting of the other parameters is feasible",
        "unsure": "dotted where the model is unsure that it is feasible",
        "failing": "hatched where runs probably fail",
    }
    if averager.background.is_slice:
        meanings["infeasible"] = "hatched where this slice is infeasible"
    causes = dict.fromkeys(meanings[region.kind] for region in regions)
    return f"{', and '.join(causes)}.".capitalize() if causes else ""


def blank_remark(averager: Averager) -> str:
    """It speaks only of the settings that were looked at, since trials may lie in a blank."""
    if isinstance(averager, Retuner):
        return (
            "Blank where no setting of the other parameters was found that is allowed, feasible "
            "and likely to finish."
        )
    if averager.background.is_slice:
        return "Blank where this setting cannot take these values."
    return "Blank where none of the averaged settings can take these values."
