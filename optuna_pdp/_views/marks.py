"""What a view draws besides its curves: trials, the star, a slice's setting, hatched regions.

The axes of parameters and of the target.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import incumbent_or_none
from optuna_pdp._advice.profiles import Retuner
from optuna_pdp._analysis.feasibility import excluded_regions
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import Averager, Grid
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._data.space import Space
from optuna_pdp._surrogates.base import Columns
from optuna_pdp._utils.arrays import Floats, has_columns, moments, sample_indices
from optuna_pdp._utils.text import counted
from optuna_pdp._views.records import (
    ChoiceAxis,
    Curve,
    NumberAxis,
    ParameterAxis,
    Presence,
    Region,
    SettingMark,
    Surface,
    TargetAxis,
    TrialMarks,
)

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
    space, background = averager.model.space, averager.background
    if not (
        background.is_slice and has_columns(space.mask_inactive(background.rows), columns).all()
    ):
        return None
    positions = [space.parameters[c].position_of_code(background.rows[:, c])[0] for c in columns]
    prediction = averager.model.predict_interval(background.rows).mean[0]
    return SettingMark(np.array(positions), float(prediction))


def _star(model: TargetModel) -> TrialMarks | None:
    """The recommendation; or the best trial, where no model can vouch for a setting."""
    dataset, status = model.dataset, "recommended"
    is_advised = model.surrogate.has_variance and model.is_trusted
    pick = incumbent_or_none(Advisor(model)) if is_advised else None
    if pick and pick.dataset_row is None:
        expected = model.predict_interval(pick.row[None]).mean
        return TrialMarks(status, np.array([-1]), pick.positions[None], expected)
    if pick:
        rows = np.array([pick.dataset_row])
    else:
        rows, status = model.target.best_first()[:1], "best"
    return (
        TrialMarks(
            status, dataset.trial_numbers[rows], dataset.positions[rows], dataset.values[rows]
        )
        if len(rows)
        else None
    )


class DrawnTrials:
    """One seeded sample, which serves every panel of a figure."""

    def __init__(
        self, model: TargetModel, averager: Averager, panels: Sequence[Columns], most_points: int
    ) -> None:
        model = averager.model
        self._table = dataset = model.dataset
        most = min(max(most_points // len(panels), _FEWEST_IN_A_PANEL), _MOST_IN_A_PANEL)
        trials, seed = dataset.trials, model.options.seed
        ended = np.where(trials.failed & (trials.states != "pruned"), "failed", trials.states)
        is_result = np.isfinite(dataset.response.values) & (ended == "complete")
        if not dataset.response.is_probability:  # A value is a result unless it is a last report.
            is_result[dataset.trial_rows[dataset.is_final]] = True
        kinds = {"trials": is_result} | {f"{s} trials": (ended == s) & ~is_result for s in _STOPPED}
        has_a_place = np.any([has_columns(trials.positions, columns) for columns in panels], axis=0)
        self._every = {noun: np.flatnonzero(own & has_a_place) for noun, own in kinds.items()}
        # At one rate, or failures would look more frequent than they are.
        rate = most / max(1, *map(len, self._every.values()))
        self._drawn = {
            noun: rows[sample_indices(len(rows), max(round(rate * len(rows)), _RARE), seed)]
            for noun, rows in self._every.items()
        }
        # On a slice, a star would be taken for the slice's own setting.
        self._star = None if averager.background.is_slice else _star(model)
        results, feasible = self._drawn["trials"], trials.feasible
        self._by_status = {
            "infeasible": results[~feasible[results]],
            "feasible": results[feasible[results]],
            **{state: self._drawn[f"{state} trials"] for state in _STOPPED},
        }

    def marks(self, columns: Columns) -> tuple[TrialMarks, ...]:
        trials, response, marks = self._table.trials, self._table.response, []
        for status, rows in self._by_status.items():
            rows = rows[has_columns(trials.positions[rows], columns)]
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
        if self._star and has_columns(self._star.positions, columns).all():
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


def regions_of(model: TargetModel, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    regions = []
    for (kind, limits), margin in excluded_regions(model, averager.background, grid):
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


_MOST_LEVELS = 9


def parameter_axis(
    dataset: Dataset, column: int, also: Sequence[float] = (), beside: Columns = ()
) -> ParameterAxis:
    """It holds the trials, and `also` these positions. It counts only the trials that have the
    parameters `beside` it too."""
    parameter, everywhere = dataset.space.parameters[column], dataset.trials.positions[:, column]
    modelled = everywhere[dataset.trial_rows]
    modelled = modelled[~np.isnan(modelled)]
    counted = dataset.positions[has_columns(dataset.rows, (column, *beside)), column]
    presence = None
    if len(modelled) < len(dataset.rows):
        condition = dataset.space.condition(column)
        presence = Presence(f"if {condition}" if condition else "not in every trial", len(counted))
    if isinstance(parameter, Categorical):
        values = tuple(
            choice if isinstance(choice, (int, float)) and choice == choice else label
            for choice, label in zip(parameter.choices, parameter.labels, strict=True)
        )
        counts = np.bincount(counted.astype(int), minlength=len(values)).tolist()
        return ChoiceAxis(parameter.name, presence, parameter.labels, values, tuple(counts))

    # Pruned and failed trials often lie beyond all completed ones.
    drawn = np.concatenate([modelled, everywhere[dataset.trials.states != "complete"], also])
    drawn = drawn[drawn > (0 if parameter.log else -np.inf)]
    extent = (float(drawn.min()), float(drawn.max()))
    is_covered = parameter.discrete and extent == (parameter.low, parameter.high)
    levels = parameter.grid(4 * _MOST_LEVELS).tolist() if is_covered else []
    return NumberAxis(
        name=parameter.name,
        presence=presence,
        log=parameter.log,
        integer=parameter.integer,
        discrete=parameter.discrete,
        digits=parameter.digits,
        extent=extent,
        levels=tuple(levels) if len(levels) <= _MOST_LEVELS else (),
    )


def panel_axis(
    averager: Averager, column: int, named: Space, beside: Columns = ()
) -> ParameterAxis:
    """With the names of the space `named`. A slice may run through a setting beyond all trials."""
    setting = setting_mark(averager, (column,))
    also = list(setting.positions) if setting else []
    return parameter_axis(replace(averager.model.dataset, space=named), column, also, beside)


def target_axis(
    model: TargetModel, means: Sequence[Floats], others: Sequence[Floats] = (), least: float = 0.0
) -> TargetAxis:
    """A range that the `means` set. Finished trials and the `others` widen it, but cannot squash
    the means. `least` is a height worth showing, if that is less than the trials' spread."""
    dataset, log, geometric = model.dataset, model.scale.log_sign > 0, model.scale.is_geometric
    axis = TargetAxis(dataset.target_name, dataset.direction, log, geometric, (0, 0), (0, 0), 0)
    is_result = dataset.is_final | ~dataset.is_final.any()  # An early value is on another level.
    curves, modelled = axis.heights(_finite(means)), axis.heights(model.target.values[is_result])
    low, high = float(curves.min()), float(curves.max())
    spread, trials = moments(modelled)[1] / 2, axis.heights(dataset.values[is_result])
    usual = least or np.ptp(np.percentile(modelled, [25, 75]))
    least = min(least or spread, spread) or abs(low) / 10 or 1.0
    reach = max(high - low, least, usual)
    best = axis.heights(dataset.values[model.target.best_first()[:1]])
    shown = np.concatenate(
        [
            np.clip(axis.heights(_finite([*means, *others])), low - reach / 2, high + reach / 2),
            trials[(trials >= low - reach) & (trials <= high + reach)],
            best[(best >= low - 1.5 * reach) & (best <= high + 1.5 * reach)],
        ]
    )
    ends = (float(shown.min()), float(shown.max()))
    return replace(axis, shown=ends, of_curves=(low, high), least_span=least)


def axis_of_curves(model: TargetModel, curves: Sequence[Curve], least: float = 0.0) -> TargetAxis:
    around = [line for c in curves for line in (c.mean, c.lower, c.upper) if line is not None]
    around += [curve.ice.lines for curve in curves if curve.ice]
    return target_axis(model, [_firm_part(model.dataset, c) for c in curves], around, least)


def _firm_part(dataset: Dataset, curve: Curve) -> Floats:
    """What the axis must hold. Where a line is a guess it may run off the bad end, but a choice's
    point would vanish there."""
    losses, is_firm = dataset.sign * curve.mean, curve.supported & ~np.isnan(curve.mean)
    if isinstance(curve.axis, ChoiceAxis) or dataset.direction is None or not is_firm.any():
        return curve.mean
    return curve.mean[losses <= losses[is_firm].max()]


def axis_of_surfaces(model: TargetModel, surfaces: Iterable[Surface]) -> TargetAxis:
    """The best quarter of the feasible cells gets at least a quarter of the colours, and the better
    half at least half. A bad corner would otherwise leave one colour for all that is good."""
    means = [surface.feasible_mean for surface in surfaces]
    axis, sign = target_axis(model, means), model.dataset.sign
    if axis.direction is None:
        return axis
    losses, shares = sign * axis.heights(_finite(means)), np.array([0.25, 0.5])
    best = losses.min()
    span = np.min((np.quantile(losses, shares) - best) / shares)
    worst = min(losses.max(), best + max(span, axis.least_span))
    low, high = sorted((float(sign * best), float(sign * worst)))
    return replace(axis, of_curves=(low, high))


def _finite(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate([array.ravel() for array in arrays])
    return values[np.isfinite(values)]
