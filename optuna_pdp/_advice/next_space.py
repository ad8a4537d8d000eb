"""The space to search next: where the optimum very probably is."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution

from optuna_pdp._advice.code import suggest_lines
from optuna_pdp._advice.demands import chance_of_meeting, origins_of
from optuna_pdp._advice.goal import check_has_goal, default_tolerance
from optuna_pdp._advice.hopes import hopeful_settings, tempered
from optuna_pdp._advice.leeway import moves_from
from optuna_pdp._advice.legal import reach
from optuna_pdp._advice.pick import held_positions, plain_making
from optuna_pdp._advice.ranges import stretches
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError, check_able, drawn_losses
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._trials.rules import Clause, Parameter
from optuna_pdp._trials.space import Space
from optuna_pdp._trials.table import Table
from optuna_pdp._trials.target import as_number
from optuna_pdp._trials.widening import widened

_SEARCHED, _MOST_TRIED = 2000, 300
_TAIL = 0.04  # the share of the optima that may lie beyond each bound
_HOPE = 0.78  # see `tempered`
_MARGIN = 0.04  # in ranges; optima are drawn among candidates, and lie between them
_LEAST_CHANCE = 0.05  # of being feasible and finishing
_NEARLY_ALL = 0.8  # of the optima
_NOTICEABLE = 0.25  # a share of the good ranges' tolerance


def next_search_space(analysis: Analysis, widen: bool) -> dict[str, BaseDistribution]:
    space, boxes = analysis.table.space, _next_box(analysis, widen, keeps_choices=widen)
    found = {}
    for name, columns in space.columns_by_name.items():
        if own := [boxes[column] for column in columns if column in boxes]:
            found[name] = _covering(own) if len(own) > 1 else own[0]
    return found


def next_space_code(analysis: Analysis) -> str:
    """Lines for the objective of a new study, with the nuisances as they were declared."""
    table, boxes = analysis.table, _next_box(analysis, widen=True, keeps_choices=False)
    space, trials = table.space, table.trials
    if space.nuisance:
        space = Space.of(trials.parameters, table.positions, table.order, bounds=trials.bounds)
        nuisances = set(table.space.unmodelled).difference(space.unmodelled)
        boxes |= {column: space.parameters[column].distribution for column in nuisances}
    return suggest_lines(space, dict(sorted(boxes.items())), trials.unexplained)


def _next_box(analysis: Analysis, widen: bool, keeps_choices: bool) -> dict[int, BaseDistribution]:
    """By column."""
    table, space = analysis.table, analysis.table.space
    check_has_goal(table, "next search space")
    check_able(analysis.fitted, Ability.COVARIANCE, "next search space")
    optima, idle = _likely_optima(analysis), _idle_columns(analysis)
    boxes = _box_around(table, optima, held_positions(analysis), idle, keeps_choices)
    pressed = [
        column
        for column in space.varying
        if widen and column in boxes and column not in idle
        if isinstance(space.parameters[column], Numeric)
        if np.mean(np.abs(optima[:, column] - 0.5) > 0.4) > 0.25
    ]
    for column, stretch in stretches(analysis, columns=pressed).items() if pressed else ():
        parameter, box = space.parameters[column], boxes[column]
        outwards = optima[:, column] if stretch.leans == "high" else 1 - optima[:, column]
        side = (
            stretch.leans if np.mean(outwards > 1 - _MARGIN) > _NEARLY_ALL else stretch.good.widen
        )
        if side and isinstance(parameter, Numeric):
            ends = {**vars(box), side: widened(parameter)[side == "high"]}
            boxes[column] = _rounded_outwards(
                parameter, ends["low"], ends["high"], widened(parameter)
            )
    return boxes


@remembered
def _likely_optima(analysis: Analysis) -> Floats:
    """The feasible optimum of each draw, as rows."""

    def losses_at(rows: Floats) -> Floats:
        return tempered(drawn_losses(analysis.fitted, rows), _HOPE)

    demands, tried = plain_making(analysis).demands, analysis.target.best_first()[:_MOST_TRIED]
    origins, known = origins_of(analysis, demands), analysis.table.rows[tried]
    rows, losses = hopeful_settings(analysis, demands, losses_at, origins, _SEARCHED, _LEAST_CHANCE)
    if (
        not len(tried)
        and chance_of_meeting(analysis.table, demands, rows).max(initial=0) <= _LEAST_CHANCE
    ):
        raise NoAnswerError(
            "No next search space: no trial is feasible, and no setting seems to be. "
            "Widen the ranges, or loosen the constraints."
        )
    losses = np.hstack([losses_at(known), losses])
    return np.vstack([known, rows])[losses[np.isfinite(losses).any(axis=1)].argmin(axis=1)]


@remembered
def _idle_columns(analysis: Analysis) -> set[int]:
    """Those that make no noticeable difference to the recommendation. Each draw still has its
    optimum somewhere along them, by chance."""
    table, least = analysis.table, _NOTICEABLE * default_tolerance(analysis.fitted)
    idle = set()
    for row in table.space.codes(held_positions(analysis)[:1]):
        for moves in moves_from(analysis, row, plain_making(analysis)):
            if moves.is_open.all() and np.ptp(moves.costs.mean(axis=0)) <= least:
                idle.add(moves.column)
    return idle


def _box_around(
    table: Table, rows: Floats, held: Floats, idle: set[int], keeps_choices: bool
) -> dict[int, BaseDistribution]:
    """Holds all the positions `held`, and `rows` but for their tails. Parents come first."""
    space, held_rows = table.space, table.space.codes(held)
    boxes: dict[int, BaseDistribution] = {}
    columns = [column for own in space.columns_by_name.values() for column in own]
    for column in sorted(
        columns, key=lambda c: [-1, *space.rules].index(c if c in space.rules else -1)
    ):
        parameter, edit = space.parameters[column], table.edits.get(column)
        codes, kept = (part[~np.isnan(part[:, column]), column] for part in (rows, held_rows))
        if edit and not edit.is_added:
            continue
        if len(codes) <= _TAIL * len(rows) and not len(kept):  # Its branch is hopeless.
            if keeps_choices or column not in space.rules or _is_reached(space, column, boxes):
                boxes[column] = parameter.distribution
        elif isinstance(parameter, Numeric):
            inside = np.append(np.quantile(codes, [_TAIL, 1 - _TAIL]) if len(codes) else [], kept)
            ends = _stretch_around(
                table, column, np.append(inside, [0, 1] if column in idle else [])
            )
            ends += _next_steps(parameter, held[~np.isnan(held[:, column]), column])
            boxes[column] = _distribution(parameter, [min(ends), max(ends)], keeps_choices)
        else:
            shares = np.bincount(codes.astype(int), minlength=parameter.n_codes) / max(
                len(codes), 1
            )
            rarest = np.argsort(shares, kind="stable")
            likely = np.union1d(
                rarest[(np.cumsum(shares[rarest]) > _TAIL) | (column in idle)], kept
            )
            positions = np.sort(parameter.position_of_code(likely))
            boxes[column] = _distribution(parameter, positions.tolist(), keeps_choices)
    return dict(sorted(boxes.items()))


def _is_reached(space: Space, column: int, boxes: Mapping[int, Any]) -> bool:
    """Whether the boxes of its parents leave a way into its branch."""

    def may_hold(clause: Clause) -> bool:
        parent, box = space.parameters[clause.column], boxes.get(clause.column)
        if box is None:
            return False
        if isinstance(box, CategoricalDistribution):
            positions = parent.positions(box.choices)
        else:
            positions = parent.grid(1000)
            positions = np.r_[
                box.low, box.high, positions[(box.low <= positions) & (positions <= box.high)]
            ]
        rows = np.zeros((len(positions), len(space.parameters)))
        rows[:, clause.column] = parent.codes(positions)
        return bool(clause.holds(rows).any())

    rule = space.rules[column]
    return (all if rule.needs_all else any)(map(may_hold, rule.clauses))


def _stretch_around(table: Table, column: int, codes: Floats) -> list[float]:
    """At the end of the trials it goes on to the declared bound, unless others failed there. A
    stepped number keeps its neighbours, since noise may hide that one of them is better."""
    parameter = table.space.parameters[column]
    assert isinstance(parameter, Numeric)
    if not parameter.varies:
        return [parameter.low, parameter.low]
    margin = 0.0 if parameter.discrete else _MARGIN
    ends = np.array([codes.min() - margin, codes.max() + margin])
    low, high = parameter.position_of_code(np.clip(ends, min(0, codes.min()), max(1, codes.max())))
    if parameter.discrete and np.ptp(codes) < 1e-9:
        [only] = parameter.legal(np.array([low]))
        around = np.array([only - (parameter.step or 0), only + (parameter.step or 0)])
        if (levels := parameter.levels) is not None:
            around = levels.take(np.searchsorted(levels, only) + np.array([-1, 1]), mode="clip")
        low, high = np.clip(around, min(only, parameter.low), max(only, parameter.high))
    farthest = reach(table, column, farthest=np.inf)
    return [
        min(low, farthest[0]) if ends[0] <= 1e-9 else low,
        max(high, farthest[1]) if ends[1] >= 1 - 1e-9 else high,
    ]


def _next_steps(parameter: Numeric, positions: Floats) -> list[float]:
    """The steps beyond positions that lie just off theirs. To Optuna, its own 0.6000000000000001
    is outside a range that ends at 0.6."""
    steps = parameter.legal(positions)
    return parameter.legal(steps + np.sign(positions - steps) * (parameter.step or 0)).tolist()


def _distribution(
    parameter: Parameter, positions: Sequence[float], keeps_choices: bool
) -> BaseDistribution:
    """Of the declared type."""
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
    # A logarithmic scale that the objective lacks is worth declaring, where Optuna allows it.
    is_log = declared.log or (
        isinstance(parameter, Numeric) and parameter.log and limits[0] > 0 and not declared.step
    )
    for end, outwards, slack in ((low, math.floor, 1e-9), (high, math.ceil, -1e-9)):
        unit, origin = declared.step, declared.low
        if not unit:
            size = min(high - low, abs(end)) if is_log else high - low
            unit, origin = 10.0 ** (math.floor(math.log10(size or abs(end) or 1)) - 1), 0.0
        rounded = origin + unit * outwards((end - origin) / unit + slack)
        rounded = rounded if isinstance(rounded, int) else float(f"{rounded:.14g}")
        # A limit keeps all its digits, since the best trial may lie on it.
        ends.append(rounded if declared.step else float(min(max(rounded, limits[0]), limits[1])))
    return type(declared)(*ends, log=is_log, step=declared.step)


def _covering(boxes: Sequence[Any]) -> BaseDistribution:
    """One name has one distribution, which must serve all its branches."""
    first, low, high = boxes[0], min(box.low for box in boxes), max(box.high for box in boxes)
    return type(first)(low, high, log=first.log, step=1 if isinstance(first.low, int) else None)
