"""How the tried setting stands to the reader's demands: its leeway, and its yield."""

from __future__ import annotations

from collections.abc import Iterator

from optuna_pdp._advice.goal import check_has_goal
from optuna_pdp._advice.good_range import GoodRange
from optuna_pdp._advice.leeway import leeway_of
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._views.options import Demands
from optuna_pdp._views.profiler.setting import Setting
from optuna_pdp._views.recommended import making_of
from optuna_pdp._views.wording import percent


def leeway_by_name(analysis: Analysis, demands: Demands, setting: Setting) -> dict[str, GoodRange]:
    """Empty where the summary would give none either."""
    try:
        check_has_goal(analysis.table, "leeway")
    except NoAnswerError:
        return {}
    if not (analysis.verdict.trusted and setting.is_possible):
        return {}
    return leeway_of(analysis, setting.row, setting.params, making_of(analysis, demands))


def stretches_of(parameter: Parameter, good: GoodRange | None) -> tuple[tuple[float, float], ...]:
    if good is None:
        return ()
    if good.choices is not None:
        return tuple((place, place) for place in parameter.positions(good.choices).tolist())
    low, high = parameter.positions([good.low, good.high]).tolist()
    return ((low, high),)


def yield_in_words(analysis: Analysis, demands: Demands, setting: Setting) -> Iterator[str]:
    making = making_of(analysis, demands)
    if not making.demands:
        if making.half_widths:
            yield "Tolerances matter only once there is a bound to meet."
    elif setting.is_possible:
        subject = "Its chance" if making.is_exact else "Made within the tolerances, its chance"
        yield f"{subject} of meeting every limit is {percent(making.yields(setting.row[None])[0])}."
