"""What is ruled out in a panel, and the remarks on what is hatched or blank."""

from __future__ import annotations

from collections.abc import Iterable

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.feasibility import Excluded, excluded_regions
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._views.elements import Region


def regions_of(analysis: Analysis, averager: Averager, grid: Grid) -> tuple[Region, ...]:
    return tuple(map(_region, excluded_regions(analysis, averager.background, grid)))


def _region(found: Excluded) -> Region:
    if found.cause is None:
        return Region("Runs probably fail", found.margin, is_infeasible=False)
    doubt = "" if found.trusted else " (poorly modelled)"
    return Region(f"Infeasible: {found.cause}{doubt}", found.margin, is_infeasible=True)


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
