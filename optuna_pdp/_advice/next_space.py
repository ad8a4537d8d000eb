"""The space to search next: where the optimum very probably is."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution

from optuna_pdp._advice import candidates
from optuna_pdp._advice.candidates import NoAdviceError
from optuna_pdp._advice.recommendation import recommend
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._analysis.ranges import default_tolerance, stretches
from optuna_pdp._analysis.related import obstacles_of
from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._surrogates.threads import single_blas_thread
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Parameter
from optuna_pdp._trials.table import Table
from optuna_pdp._trials.target import as_number
from optuna_pdp._trials.widening import widened

_ANYWHERE, _NEARBY, _ORIGINS, _HOPEFUL, _DRAWS = 2000, 300, 10, 300, 400
_TAIL = 0.015  # the share of the optima that may lie beyond each bound
_MARGIN = 0.04  # in ranges; optima are drawn among candidates, and lie between them
# In standard deviations. With more, some of the many unexplored points would always look best.
_HOPE = 1.2
_AS_GOOD = 0.1  # a share of the good ranges' tolerance
_NEARLY_ALL = 0.8  # of the optima
_LEAST_CHANCE = 0.05  # of being feasible


def next_search_space(analysis: Analysis, widen: bool) -> dict[str, BaseDistribution]:
    space, boxes = analysis.table.space, next_box(analysis, widen)
    found = {}
    for name, columns in space.columns_by_name.items():
        if own := [boxes[column] for column in columns if column in boxes]:
            found[name] = _covering(own) if len(own) > 1 else own[0]
    return found


def next_box(analysis: Analysis, widen: bool) -> dict[int, BaseDistribution]:
    """By column. With `widen` every choice stays, since Optuna lets no study change its choices."""
    table, space = analysis.table, analysis.table.space
    candidates.check_has_goal(table, "next search space")
    candidates.check_able(analysis, Ability.COVARIANCE, "next search space")
    optima = likely_optima(analysis)
    boxes = box_around(table, optima, _held(analysis), _TAIL, keeps_choices=widen)
    pressed = [
        column
        for column in space.varying
        if widen and np.mean(np.abs(optima[:, column] - 0.5) > 0.4) > 0.25
    ]
    for column, stretch in stretches(analysis, columns=pressed).items() if pressed else ():
        parameter, box = space.parameters[column], boxes[column]
        at_bound = np.abs(optima[:, column] - (stretch.leans == "high")) < _MARGIN
        side = stretch.leans if at_bound.mean() > _NEARLY_ALL else stretch.good.widen
        if side and isinstance(parameter, Numeric):
            ends = {**vars(box), side: widened(parameter)[side == "high"]}
            boxes[column] = _rounded_outwards(
                parameter, ends["low"], ends["high"], widened(parameter)
            )
    return boxes


def _held(analysis: Analysis) -> Floats:
    """The best trial and the recommendation; and of trials that are as good, their choices."""
    table, fitted, best = analysis.table, analysis.fitted, analysis.target.best_first()
    if not len(best):
        return table.rows[best]
    losses = table.sign * fitted.scale.heights(analysis.target.values[best])
    rivals = table.rows[best[losses <= losses[0] + _AS_GOOD * default_tolerance(fitted)]]
    rivals = np.where(table.space.n_choices[: rivals.shape[1]] > 0, rivals, np.nan)
    chosen = table.space.encode([recommend(analysis).params])
    return np.vstack([table.rows[best[:1]], chosen, rivals])


@remembered
def likely_optima(analysis: Analysis) -> Floats:
    """The feasible optimum of each of some functions that agree with the trials, as rows."""

    def compute() -> Floats:
        pool = [table.rows[best[:_HOPEFUL]], candidates.everywhere(table, _ANYWHERE, rng)]
        pool += [candidates.nearby(table, best[:_ORIGINS], _NEARBY, rng)] if len(best) else []
        rows = np.vstack(pool)
        chances = np.ones(len(rows))
        for obstacle in obstacles_of(analysis):
            chances *= obstacle.chance_of_passing(table.space, rows)
        chances[: len(pool[0])] = 1.0
        if not (is_open := chances > _LEAST_CHANCE).any():
            raise NoAdviceError(
                "No next search space: no trial is feasible, and no setting seems to be. "
                "Widen the ranges, or loosen the constraints."
            )
        hopes = estimate(analysis.fitted, rows[is_open]).cautious(-table.sign, _HOPE)
        hopeful = np.flatnonzero(is_open)[np.argsort(-hopes, kind="stable")[:_HOPEFUL]]
        hopeful = np.union1d(hopeful, [chances.argmax()])
        x, chances = table.space.inputs(rows[hopeful]), chances[hopeful]
        with single_blas_thread():
            draws = analysis.fitted.surrogate.draws(_DRAWS, seed)(x)
        is_allowed = chances >= rng.uniform(_LEAST_CHANCE, chances.max(), (len(draws), 1))
        return rows[hopeful[np.where(is_allowed, table.sign * draws, np.inf).argmin(axis=1)]]

    table, seed = analysis.table, analysis.config.seed
    best, rng = analysis.target.best_first(), np.random.default_rng(seed)
    return compute()


def box_around(
    table: Table, rows: Floats, held: Floats, tail: float, keeps_choices: bool
) -> dict[int, BaseDistribution]:
    """Holds all of `held`, and `rows` but for their tails."""

    def is_reached(column: int) -> bool:
        rule = table.space.rules.get(column)
        return rule is not None and bool(rule.holds(held).any())

    boxes = {}
    for column in (column for own in table.space.columns_by_name.values() for column in own):
        parameter = table.space.parameters[column]
        codes, kept = (part[~np.isnan(part[:, column]), column] for part in (rows, held))
        if len(codes) <= tail * len(rows) and not len(kept):  # Its branch is hopeless.
            if keeps_choices or column in table.space.irregular or is_reached(column):
                boxes[column] = parameter.distribution
        elif isinstance(parameter, Numeric):
            inside = np.append(np.quantile(codes, [tail, 1 - tail]) if len(codes) else [], kept)
            low, high = _stretch_around(table, column, parameter, inside)
            boxes[column] = _distribution(parameter, [low, high], keeps_choices)
        else:
            shares = np.bincount(codes.astype(int), minlength=parameter.n_codes) / max(
                len(codes), 1
            )
            rarest = np.argsort(shares, kind="stable")
            likely = np.union1d(rarest[np.cumsum(shares[rarest]) > tail], kept)
            positions = np.sort(parameter.position_of_code(likely))
            boxes[column] = _distribution(parameter, positions.tolist(), keeps_choices)
    return boxes


def _stretch_around(table: Table, column: int, parameter: Numeric, codes: Floats) -> list[float]:
    """At the end of the trials it goes on to the declared bound, unless others failed there."""
    if not parameter.varies:
        return [parameter.low, parameter.low]
    margin = 0.0 if parameter.discrete else _MARGIN
    ends = np.array([codes.min() - margin, codes.max() + margin])
    low, high = parameter.position_of_code(np.clip(ends, min(0, codes.min()), max(1, codes.max())))
    others = table.trials.positions[:, column]
    if ends[0] <= 1e-9 and not (others < parameter.low).any():
        low = min(low, parameter.declared[0])
    if ends[1] >= 1 - 1e-9 and not (others > parameter.high).any():
        high = max(high, parameter.declared[1])
    return [low, high]


def _distribution(
    parameter: Parameter, positions: Sequence[float], keeps_choices: bool
) -> BaseDistribution:
    """Of the declared type, whatever scale the model gave the parameter."""
    declared: Any = parameter.distribution
    if isinstance(parameter, Numeric):
        low, high = positions
        if not isinstance(declared, CategoricalDistribution):
            limits = (
                min(parameter.declared[0], parameter.low),
                max(parameter.declared[1], parameter.high),
            )
            return _rounded_outwards(parameter, low, high, limits)
        inside = parameter.legal(np.array([low, high]))
        values: list[Any] = [
            choice for choice in declared.choices if inside[0] <= as_number(choice) <= inside[1]
        ]
    else:
        values = [parameter.value(position) for position in positions]
        if not isinstance(declared, CategoricalDistribution):
            return _rounded_outwards(
                parameter, min(values), max(values), (min(values), max(values))
            )
        # A choice that no trial took is not known to be bad.
        tried = map(parameter.value, parameter.grid(0))
        known = [*map(repr, tried), *parameter.merged]
        values += [choice for choice in declared.choices if repr(choice) not in known]
    return declared if keeps_choices else CategoricalDistribution(values)


def _rounded_outwards(
    parameter: Parameter, low: float, high: float, limits: tuple[float, float]
) -> BaseDistribution:
    declared, ends = parameter.distribution, []
    for end, outwards, slack in ((low, math.floor, 1e-9), (high, math.ceil, -1e-9)):
        unit, origin = declared.step, declared.low
        if not unit:
            size = min(high - low, abs(end)) if declared.log else high - low
            unit, origin = 10.0 ** (math.floor(math.log10(size or abs(end) or 1)) - 1), 0.0
        rounded = origin + unit * outwards((end - origin) / unit + slack)
        rounded = rounded if declared.step else min(max(rounded, limits[0]), limits[1])
        ends.append(rounded if isinstance(rounded, int) else float(f"{rounded:.14g}"))
    return type(declared)(*ends, log=declared.log, step=declared.step)


def _covering(boxes: Sequence[Any]) -> BaseDistribution:
    """One name has one distribution, which must serve all its branches."""
    first, low, high = boxes[0], min(box.low for box in boxes), max(box.high for box in boxes)
    return type(first)(low, high, log=first.log, step=1 if isinstance(first.low, int) else None)
