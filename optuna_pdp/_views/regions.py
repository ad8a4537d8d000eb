"""What is ruled out in a panel, and the remarks on what is hatched or blank."""

from __future__ import annotations

from collections.abc import Iterable

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.regions import Cause, excluded_regions
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._arrays import Floats
from optuna_pdp._views.elements import Region
from optuna_pdp._views.records import PERHAPS


def regions_of(analysis: Analysis, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    found = excluded_regions(analysis, averager.background, grid)
    return tuple(_region(cause, margin) for cause, margin in found)


def _region(cause: Cause, margin: Floats) -> Region:
    if cause.limits[0].kind == "failure":
        return Region("Runs probably fail", margin, is_infeasible=False)
    name = cause.limits[0].result.name if len(cause.limits) == 1 else "constraints together"
    return Region(
        f"{'Infeasible' if cause.is_sure else PERHAPS}: {name}", margin, is_infeasible=True
    )


def hatching_remark(regions: Iterable[Region], averager: Averager) -> str:
    infeasible = "no tried setting of the other parameters is feasible"
    if averager.background.is_slice:
        infeasible = "this slice is infeasible"
    causes = dict.fromkeys(
        "dotted where the model is unsure that it is feasible"
        if region.label.startswith(PERHAPS)
        else f"hatched where {infeasible if region.is_infeasible else 'runs probably fail'}"
        for region in regions
    )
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
