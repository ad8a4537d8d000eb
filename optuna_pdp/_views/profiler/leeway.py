"""How the tried setting stands to the reader's requirements: its leeway, and its yield."""

from __future__ import annotations

from collections.abc import Iterator

from optuna_pdp._advice.pick import check_has_goal, tolerance_of
from optuna_pdp._advice.profiles import held_profiles
from optuna_pdp._advice.ranges import GoodRange, leeway_from
from optuna_pdp._advice.recommend import Recommendation
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._analysis.feasibility import chance_to_state, limits_of
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.parameters import Parameter
from optuna_pdp._views.profiler.setting import Setting
from optuna_pdp._views.recommended import applicable, recommended
from optuna_pdp._views.wording import percent


def leeway_by_name(
    analysis: Analysis, required: Requirements, setting: Setting
) -> dict[str, GoodRange]:
    """Empty where the summary would give none either."""
    try:
        check_has_goal(analysis.table, "leeway")
    except NoAnswerError:
        return {}
    if not (analysis.verdict.trusted and setting.is_possible):
        return {}
    required = applicable(analysis, required)
    profiles = held_profiles(analysis, required, setting.row)
    return leeway_from(analysis, profiles, setting.params, tolerance_of(analysis, required))


def stretches_of(parameter: Parameter, good: GoodRange | None) -> tuple[tuple[float, float], ...]:
    if good is None:
        return ()
    if good.choices is not None:
        return tuple((place, place) for place in parameter.positions(good.choices).tolist())
    low, high = parameter.positions([good.low, good.high]).tolist()
    return ((low, high),)


def yield_in_words(analysis: Analysis, required: Requirements, setting: Setting) -> Iterator[str]:
    advice, required = recommended(analysis, required), applicable(analysis, required)
    limits = [limit for limit in limits_of(analysis, required.bounds) if limit.kind != "failure"]
    if not limits:
        if required.tolerances:
            yield "Tolerances matter only once there is a bound to meet."
    elif setting.is_possible:
        subject = "Made within the tolerances, its chance" if required.tolerances else "Its chance"
        if isinstance(advice, Recommendation) and advice.params == setting.params:
            chance = advice.p_feasible
        else:
            chance = chance_to_state(analysis, required, setting.row, limits)
        yield f"{subject} of meeting every limit is {percent(chance)}."
