"""Good ranges as a table of plain text."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.goal import default_tolerance
from optuna_pdp._advice.ranges import Stretch, describe_stretch, stretches
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.related import averager_of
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
    found = stretches(analysis, None, average_over)
    rows = [("Parameter", "Nearly as good as the best", "Widen the search?")]
    values: list[Row] = [("parameter", "best", "low", "high", "choices", "widen", "matters")]
    for column in analysis.sobol.ranked_columns():
        if (stretch := found.get(column)) is not None:
            parameter, condition = table.space.parameters[column], table.space.condition(column)
            name = f"{parameter.name} (if {condition})" if condition else parameter.name
            rows.append((name, _describe(parameter, stretch), _ADVICE[stretch.good.widen]))
            good, axis = stretch.good, parameter_axis(table, column)
            choices = "; ".join(map(parameter.label, parameter.positions(good.choices or ())))
            best = axis.value(parameter.positions([good.best])[0])
            values.append((name, best, good.low, good.high, choices, good.widen, int(good.matters)))
    tolerance = default_tolerance(analysis.fitted)
    reach = f"{np.expm1(tolerance):.0%}" if analysis.fitted.scale.is_log else f"{tolerance:.3g}"
    explanation = (
        f"Where each curve is within {reach} of its optimum, one "
        "parameter at a time; "
        f"{averager_of(analysis, average_over).background.description}."
    )
    explanation += " Values from different rows need not be good together."
    doubt = f"These ranges may mean nothing ({verdict.describe()})."
    warning = "" if verdict.trusted else doubt
    words = caption(analysis)
    return TableRecord(table.target_name, words, explanation, warning, tuple(rows), tuple(values))


def _describe(parameter: Parameter, stretch: Stretch) -> str:
    text, good = describe_stretch(parameter, stretch), stretch.good
    if not (good.chances and good.matters):
        return text
    likeliest = (f"{choice} {percent(chance)}" for choice, chance in good.chances.items())
    return f"{text} (chance of being the best: {listing(likeliest, 3)})"
