"""The values of a parameter that are fine, unsure and worse, with the rest retuned."""

from __future__ import annotations

import numpy as np

from optuna_pdp._advice.pick import NOTHING_MORE, tolerance_of
from optuna_pdp._advice.profiles import Profile, leeway_profiles, retuned_profile
from optuna_pdp._advice.ranges import describe_ends
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._views.records import Stretch

_HALF_A_CHOICE = 0.42


def graded(analysis: Analysis, column: int) -> tuple[Stretch, ...]:
    """From left to right. They are read from the profile that gives the good range."""
    if (profile := retuned_profile(analysis, column)) is None:
        return ()
    tolerance, positions = tolerance_of(analysis, NOTHING_MORE), profile.positions
    parameter = analysis.table.space.parameters[column]
    meanings = {"fine": f"Fine: costs under {tolerance:.2g}", "unsure": "Unsure", "worse": "Worse"}
    if column in analysis.table.space.rules and column not in leeway_profiles(
        analysis, NOTHING_MORE
    ):
        meanings["fine"] = "Fine within its branch"  # which may be far behind the recommended one
    grades = np.select(
        [profile.is_fine(tolerance), profile.is_worse(tolerance)], ["fine", "worse"], "unsure"
    ).tolist()
    if not isinstance(parameter, Numeric):
        return tuple(
            Stretch(g, meanings[g], parameter.label(at), (at - _HALF_A_CHOICE, at + _HALF_A_CHOICE))
            for g, at in zip(grades, positions.tolist(), strict=True)
        )
    found, start, first = [], float(positions[0]), 0
    for last, grade in enumerate(grades):
        if grades[last + 1 : last + 2] != [grade]:
            end = _border(parameter, profile, tolerance, last)
            ends = positions[[first, last]] if parameter.discrete else [start, end]
            values = describe_ends([parameter.value(at) for at in ends], parameter.digits)
            found.append(Stretch(grade, meanings[grade], values, (start, end)))
            start, first = end, last + 1
    return tuple(found)


def _border(parameter: Numeric, profile: Profile, tolerance: float, last: int) -> float:
    """After the place `last`: where the cost crosses the tolerance, or between two steps."""
    pair = slice(last, last + 2)
    if len(positions := profile.positions[pair]) < 2:
        return float(positions[0])
    before, after = (profile.most if profile.is_fine(tolerance)[pair].any() else profile.least)[
        pair
    ]
    if parameter.discrete:
        share = 0.5
    elif np.isinf(before) or np.isinf(after):
        share = float(np.isinf(before))
    else:
        share = (tolerance - before) / (after - before)
    code = np.interp(share, [0, 1], parameter.codes(positions))
    return float(parameter.position_of_code(np.array(code)))
