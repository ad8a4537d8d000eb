"""What is ruled out in a panel, and the remarks on what is hatched or blank."""

from __future__ import annotations

from collections.abc import Iterable

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.regions import excluded_regions
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._views.elements import Region

_LABELS = {
    "infeasible": "Infeasible: {}",
    "unsure": "Perhaps infeasible: {}",
    "failing": "Runs probably fail",
}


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
