"""What is ruled out in a panel, and the remarks on what is hatched or blank."""

from __future__ import annotations

from collections.abc import Iterable

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.feasibility import Limit
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.regions import excluded_regions
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._arrays import Floats
from optuna_pdp._views.elements import Region


def regions_of(analysis: Analysis, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    found = excluded_regions(analysis, averager.background, grid)
    return tuple(_region(limits, margin) for limits, margin in found)


def _region(limits: list[Limit], margin: Floats) -> Region:
    if limits[0].kind == "failure":
        return Region("Runs probably fail", margin, is_infeasible=False)
    cause = limits[0].result.name if len(limits) == 1 else "constraints together"
    doubt = "" if all(limit.model.is_trusted for limit in limits) else " (poorly modelled)"
    return Region(f"Infeasible: {cause}{doubt}", margin, is_infeasible=True)


def hatching_remark(regions: Iterable[Region], averager: Averager) -> str:
    infeasible = "no tried setting of the other parameters is feasible"
    if averager.background.is_slice:
        infeasible = "this slice is infeasible"
    causes = dict.fromkeys(infeasible if r.is_infeasible else "runs probably fail" for r in regions)
    return f"Hatched where {', and where '.join(causes)}." if causes else ""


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
