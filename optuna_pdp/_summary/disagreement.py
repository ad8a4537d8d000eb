"""Says why a curve seems to disagree with the recommendation or with the importances.

A curve averages over the other parameters. The recommendation tunes them, and an importance
includes what a parameter does together with them.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import Incumbent, incumbent_or_none, tolerance_of
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._analysis.diagnostics import span_of, where_supported
from optuna_pdp._analysis.feasibility import LEAST_CHANCE_TO_RECOMMEND
from optuna_pdp._analysis.importance import shares_in_space, sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import DependenceOnGrid
from optuna_pdp._data.parameters import Numeric, Parameter, is_declared
from optuna_pdp._data.space import Space
from optuna_pdp._utils.messages import Note, caution

_VISIBLE = 0.15  # of the curves' span; a smaller lead raises no question
_FLAT = 0.08  # of the curves' span; a curve that rises less looks level
_LEAST_IMPORTANCE = 0.1  # nobody expects a parameter with less to have a steep curve
_MOST_ALONE = 0.5  # of a parameter's effect; with less of it alone, the rest is the explanation

# They are cautions, so that the shortest caption keeps them.
TUNED_IS_AS_GOOD = caution(
    "{name} = {best} is best on average, but {used} is recommended: "
    "it does as well or better once the rest is tuned.",
    "{name} = {best} is best on average, but {used} is no worse once the rest is tuned.",
)
BEST_IS_RULED_OUT = caution(
    "{name} = {best} is best on average, but {used} is recommended: "
    "with the other recommended values, {best} may be infeasible or fail.",
    "{name} = {best} is best on average, but may be infeasible or fail.",
)
BEST_IS_CUT_OFF = caution(
    "{name} = {best} is best on average, but {used} is recommended: "
    "{best} lies outside the range that the study declares now.",
    "{name} = {best} is best on average, but lies outside its present range.",
)
BEST_IS_UNPROVEN = caution(
    "{name} = {best} is best on average, but {used} is recommended: "
    "no trial has shown that {best} does better.",
    "{name} = {best} is best on average, but no trial has shown that it beats {used}.",
)
FLAT_BUT_IMPORTANT = caution(
    "The effect of {names} averages out, but it matters: it depends on other parameters.",
)


def why_not_the_curves_best(
    advisor: Advisor, curves: Sequence[DependenceOnGrid], labelled_space: Space | None = None
) -> Note | None:
    """Say why the recommendation lies clearly off a curve's best point, or None if it does not.

    Args:
        advisor: Its model must be trusted.
        curves: Averages of one parameter each. Only the one that disagrees most is explained.
        labelled_space: The model's space under other names, if the reader sees those.
    """
    model = advisor.model
    incumbent = incumbent_or_none(advisor)
    if incumbent is None or not curves:
        return None
    span = span_of(model, curves)
    leads = [_lead_over_incumbent(model, curve, incumbent, span) for curve in curves]
    index = max(range(len(curves)), key=lambda index: leads[index][0])
    lead, best_position = leads[index]
    if lead < _VISIBLE * span:
        return None

    [column] = curves[index].grid.columns
    parameter = (labelled_space or model.space).parameters[column]
    moved = impute_inactive(model.dataset, incumbent.row[None].copy(), model.options.seed)
    moved[:, column] = parameter.codes(np.array([best_position]))
    moved = model.space.mask_inactive(moved)
    gain = -model.dataset.sign * (model.predict(moved) - model.predict(incumbent.row[None]))[0]

    is_possible = model.space.is_possible(moved)[0]
    if not is_declared(parameter, np.array([best_position]))[0]:
        reason = BEST_IS_CUT_OFF
    elif not is_possible or advisor.chance_of_passing(moved)[0] < LEAST_CHANCE_TO_RECOMMEND:
        reason = BEST_IS_RULED_OUT
    elif gain <= tolerance_of(advisor):
        reason = TUNED_IS_AS_GOOD
    else:
        reason = BEST_IS_UNPROVEN
    return reason(
        name=parameter.name,
        best=_rough_label(parameter, best_position),
        used=_rough_label(parameter, incumbent.positions[column]),
    )


def _lead_over_incumbent(
    model: TargetModel, curve: DependenceOnGrid, incumbent: Incumbent, span: float
) -> tuple[float, float]:
    """Return how far a curve's best point leads the incumbent's value, and that point's position.

    The lead is on the target's scale. A dotted part of the curve claims nothing, so it has none.
    """
    [column] = curve.grid.columns
    [positions] = curve.grid.positions
    losses = model.scale.losses(curve.result.mean)
    exists = ~np.isnan(losses)
    is_firm = where_supported(model, curve, span) & exists
    if np.isnan(incumbent.row[column]) or not is_firm.any():
        return 0.0, np.nan
    best = np.where(is_firm, losses, np.inf).argmin()
    incumbents_loss = np.interp(incumbent.positions[column], positions[exists], losses[exists])
    return float(incumbents_loss - losses[best]), float(positions[best])


def _rough_label(parameter: Parameter, position: float) -> str:
    """Return a value as a text, with no more digits than one reads off a curve."""
    if isinstance(parameter, Numeric) and not parameter.discrete:
        position = float(f"{position:.{parameter.digits - 1}g}")
    return parameter.label(position)


def why_flat_curves_matter(
    model: TargetModel, curves: Sequence[DependenceOnGrid], labelled_space: Space | None = None
) -> Note | None:
    """Name the important parameters whose curves are flat because they act through interactions.

    The arguments are as for `why_not_the_curves_best`. The result is None if there are none.
    """
    if not curves:
        return None
    span = span_of(model, curves)
    importances = shares_in_space(model).values
    names = []
    for curve in curves:
        [column] = curve.grid.columns
        transformed = model.scale.transform(curve.result.mean)
        is_flat = np.nanmax(transformed) - np.nanmin(transformed) < _FLAT * span
        if not is_flat or importances[column] < _LEAST_IMPORTANCE:
            continue
        indices = sobol_of(model)
        if indices.first[column] < _MOST_ALONE * indices.total[column]:
            names.append((labelled_space or model.space).names[column])
    return FLAT_BUT_IMPORTANT(names=list(dict.fromkeys(names))) if names else None
