"""Good ranges as a table of plain text."""

from __future__ import annotations

from optuna_pdp._advice.pick import NOTHING_MORE, tolerance_of
from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._advice.ranges import GoodRange, describe, ranges_by_column
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._views.axes import parameter_axis
from optuna_pdp._views.caption import caption
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import Row, TableRecord
from optuna_pdp._views.wording import percent
from optuna_pdp._words import listing

_ADVICE = {None: "", "low": "Try lower values", "high": "Try higher values"}


def ranges_record(analysis: Analysis, options: Options) -> TableRecord:
    table, verdict = analysis.table, analysis.verdict
    if table.direction is None:
        reason = "This target has no direction, so no value of it is good or bad."
        return TableRecord(table.target_name, caption(analysis), reason, "", ())
    average_over = "trials" if why_no_best(analysis.target) else "retuned"
    found = ranges_by_column(analysis, None, average_over)
    rows = [("Parameter", "Nearly as good as the best", "Widen the search?")]
    values: list[Row] = [("parameter", "best", "low", "high", "choices", "widen", "matters")]
    for column in analysis.sobol.ranked_columns():
        if column in found:
            good, axis = found[column][0], parameter_axis(table, column)
            parameter, condition = table.space.parameters[column], table.space.condition(column)
            name = f"{parameter.name} (if {condition})" if condition else parameter.name
            rows.append((name, _describe(parameter, good), _ADVICE[good.widen]))
            choices = "; ".join(map(parameter.label, parameter.positions(good.choices or ())))
            best = axis.value(parameter.positions([good.best])[0])
            values.append((name, best, good.low, good.high, choices, good.widen, int(good.matters)))
    explanation = (
        f"The values that very probably cost under {tolerance_of(analysis, NOTHING_MORE):.2g}, one "
        "parameter at a time; "
        f"{averager_of(analysis, average_over).background.description}."
    )
    explanation += " Values from different rows need not be good together."
    doubt = f"These ranges may mean nothing ({verdict.describe()})."
    warning = "" if verdict.trusted else doubt
    words = caption(analysis)
    return TableRecord(table.target_name, words, explanation, warning, tuple(rows), tuple(values))


def _describe(parameter: Parameter, good: GoodRange) -> str:
    text = describe(parameter, good)
    if not (good.chances and good.matters):
        return text
    likeliest = (f"{choice} {percent(chance)}" for choice, chance in good.chances.items())
    return f"{text} (chance of being the best: {listing(likeliest, 3)})"
