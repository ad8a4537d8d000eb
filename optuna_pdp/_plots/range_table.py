"""Good ranges as a table of plain text, for the page and the report."""

from __future__ import annotations

from dataclasses import dataclass

from optuna_pdp._analysis.background import AverageOver, background_of
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.ranges import default_tolerance, good_ranges

_ADVICE = {None: "", "low": "Try lower values", "high": "Try higher values"}


@dataclass(frozen=True)
class RangeTable:
    explanation: str
    warning: str
    rows: list[list[str]]  # a header first


def range_table(fitted: Fitted, average_over: AverageOver = "trials") -> RangeTable:
    if fitted.table.direction is None:
        return RangeTable("This target has no direction, so no value of it is good or bad.", "", [])
    space, found = fitted.table.space, good_ranges(fitted, None, average_over)
    rows = [["Parameter", "Best", "Nearly as good", "Widen the search?"]]
    for column in ranked_columns(fitted):
        parameter = space.parameters[column]
        if (good := found.get(parameter.name)) is None:
            continue
        values = [good.low, good.high] if good.choices is None else good.choices
        best, *others = map(parameter.label, parameter.positions([good.best, *values]))
        stretch = (" to " if good.choices is None else ", ").join(dict.fromkeys(others))
        condition = space.condition(column)
        name = f"{parameter.name} (if {condition})" if condition else parameter.name
        rows.append([name, best, stretch, _ADVICE[good.widen]])
    explanation = (
        f"Where each curve is within {default_tolerance(fitted):.3g} of its optimum, one parameter "
        f"at a time; {background_of(fitted, average_over).description}."
    )
    if fitted.table.constraints:
        explanation += " Constraints are not considered, so these values may be infeasible."
    doubt = f"These ranges may mean nothing ({fitted.validation.describe()})."
    return RangeTable(explanation, "" if fitted.validation.trusted else doubt, rows)
