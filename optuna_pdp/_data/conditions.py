"""How one parameter depends on others, its *parents*, as inferred from the trials.

Optuna stores neither the `if` around a `suggest_*` call nor where that call's arguments come from.

- A `Rule` says when a conditional parameter exists, as under `if kernel == "rbf":`.
- A `Bound` is an end of a range that follows others, as in `suggest_float("b", 0, 1 - a)`.
- `ObservedRanges` stand in where a range varies and no bound explains it.

Rules are tested on rows of codes, and bounds on positions. `space.py` defines both.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._utils.arrays import Bools, Floats, point_ids
from optuna_pdp._utils.text import listing

_MOST_CLAUSES = 3  # keeps a rule readable, and ends the search where there is none
_MOST_LEVELS_IN_A_SET = 20  # a numeric parent with more values is tested by thresholds only
_MOST_CHANCE_OF_LUCK = 0.05  # a rule that is likelier to fit by luck is rejected
_CODE_ROUNDING = 1e-9  # so that a code on a threshold passes it, despite rounding
_BOUND_ROUNDING = 1e-9  # a fraction of a bound's size; a smaller miss is rounding error
_FEWEST_REPEATS = 10  # of the other parameters' values, to show that one makes no difference
_FAR_AWAY = -1e6  # in ranges; where an absent parent is put, to match only another absent one


@dataclass(frozen=True)
class Clause:
    """A test of one parent's code. It fails where the parent is absent."""

    column: int  # the parent's
    relation: str  # "in", "≥" or "≤"
    codes: tuple[float, ...]  # those that pass, or the one threshold

    def holds(self, codes: Floats) -> Bools:
        """Tell which of the parent's codes pass the test."""
        if self.relation == "≥":
            return codes >= self.codes[0] - _CODE_ROUNDING
        if self.relation == "≤":
            return codes <= self.codes[0] + _CODE_ROUNDING
        return np.isin(np.round(codes, 9), np.round(self.codes, 9))

    def describe(self, parent: Parameter) -> str:
        """Write the test in the parent's own values, as in "kernel in {poly, rbf}"."""
        positions = np.sort(parent.position_of_code(np.array(self.codes)))
        if isinstance(parent, Numeric) and parent.integer:
            positions = np.round(positions)
        labels = [parent.label(position) for position in positions]
        if len(labels) > 1:
            return f"{parent.name} in {{{listing(labels)}}}"
        symbol = "=" if self.relation == "in" else self.relation
        return f"{parent.name} {symbol} {labels[0]}"


@dataclass(frozen=True)
class Rule:
    """The condition under which a parameter exists: a few clauses, joined by "and" or by "or"."""

    clauses: tuple[Clause, ...]
    needs_all: bool  # or any one of them

    def holds(self, rows: Floats) -> Bools:
        """Tell in which rows the condition is met."""
        results = [clause.holds(rows[:, clause.column]) for clause in self.clauses]
        return np.all(results, axis=0) if self.needs_all else np.any(results, axis=0)

    def describe(self, parameters: Sequence[Parameter]) -> str:
        """Write the condition for a reader, as in "kernel = poly and degree ≥ 3"."""
        conjunction = " and " if self.needs_all else " or "
        tests = [clause.describe(parameters[clause.column]) for clause in self.clauses]
        return conjunction.join(tests)


@dataclass(frozen=True, eq=False)
class Bound:
    """One end of a parameter's range, as a function of its parents' positions.

    It is linear in its parents. With `knots` it is monotone in one parent, and known only there.
    """

    column: int  # of the bounded parameter
    is_upper: bool
    parents: tuple[int, ...]
    terms: Floats  # the intercept and the slopes; or the bound at each knot
    knots: Floats | None = None  # the parent's positions that trials have shown, in rising order

    def value_at(self, positions: Floats) -> Floats:
        """Return the bound for each row of positions. Between knots it is interpolated."""
        parent_positions = positions[:, list(self.parents)]
        if self.knots is not None:
            return np.interp(parent_positions[:, 0], self.knots, self.terms)
        return self.terms[0] + parent_positions @ self.terms[1:]

    def strictest_value_at(self, positions: Floats) -> Floats:
        """Return for each row of positions a bound that is sure to be kept.

        Between two knots that is the stricter of theirs. Beyond the knots nothing is open.
        """
        if self.knots is None:
            return self.value_at(positions)
        parent = positions[:, self.parents[0]]
        closed = -np.inf if self.is_upper else np.inf
        padded_bounds = np.r_[closed, self.terms, closed]
        slack = _BOUND_ROUNDING * np.abs(parent)
        at_knot_below = padded_bounds[np.searchsorted(self.knots, parent + slack, "right")]
        at_knot_above = padded_bounds[np.searchsorted(self.knots, parent - slack) + 1]
        stricter = np.minimum if self.is_upper else np.maximum
        return stricter(at_knot_below, at_knot_above)

    def is_broken(self, positions: Floats) -> Bools:
        """Tell which rows of positions lie beyond the bound, by more than rounding error."""
        values = positions[:, self.column]
        bound = self.value_at(positions)
        excess = values - bound if self.is_upper else bound - values
        return excess > _BOUND_ROUNDING * (np.abs(values) + np.abs(bound))

    def formula(self, names: Sequence[str], times: str = "×") -> str | None:
        """Write a linear bound with these names of the columns, as in "1 - 2 × a". Else None."""
        if self.knots is not None:
            return None
        intercept = self.terms[0]
        text = f"{intercept:.9g}" if intercept else ""
        for parent, slope in zip(self.parents, self.terms[1:], strict=True):
            sign = "+" if slope > 0 else "-"
            factor = "" if abs(slope) == 1 else f"{abs(slope):.9g} {times} "
            text += f" {sign} {factor}{names[parent]}"
        return text.removeprefix(" + ").strip()

    def describe(self, names: Sequence[str]) -> str:
        """Write the bound for a reader, as in "b ≤ 1 - a"."""
        formula = self.formula(names) or f"a function of {names[self.parents[0]]}"
        relation = "≤" if self.is_upper else "≥"
        return f"{names[self.column]} {relation} {formula}"


@dataclass(frozen=True, eq=False)
class ObservedRanges:
    """A range that varies by no known rule. It is known only where a trial has shown it."""

    parents: list[int]  # the columns that the range may depend on
    parent_positions: Floats  # (trials that have the parameter, parents)
    ends: Floats  # (those trials, 2): the low and the high end

    @classmethod
    def of(cls, column: int, ends: Floats, positions: Floats) -> ObservedRanges:
        """Record the ranges of the trials that have the parameter, and its possible parents.

        A column is ruled out as a parent if trials that agree in the remaining ones always had the
        same range.
        """
        n_distinct = [len(np.unique(values)) for values in positions.T]
        parents = [other for other in range(positions.shape[1]) if other != column]
        # Those with many values hide all repeats, so they are the first to be left out.
        parents.sort(key=lambda other: n_distinct[other])
        for n_parents in range(1, len(parents)):
            if _determine_range(positions[:, parents[:n_parents]], ends):
                parents = parents[:n_parents]
                break
        return cls(parents, positions[:, parents], ends)

    def nearest(self, positions: Floats) -> tuple[Floats, Floats]:
        """Return for each row the parents' positions and the range in the trial most like it."""
        from scipy.spatial import cKDTree

        spans = np.maximum(np.ptp(np.nan_to_num(self.parent_positions), axis=0), 1e-300)
        known = np.nan_to_num(self.parent_positions / spans, nan=_FAR_AWAY)
        asked = np.nan_to_num(positions[:, self.parents] / spans, nan=_FAR_AWAY)
        _, nearest_trials = cKDTree(known).query(asked)
        return self.parent_positions[nearest_trials], self.ends[nearest_trials]


def infer_rules(
    parameters: Sequence[Parameter], rows: Floats, edited_columns: Container[int] = ()
) -> dict[int, Rule]:
    """Return the simplest faultless rule for each column that has one, parents before children.

    The range of the `edited_columns` changed during the study, so their values may only tell the
    time. They are no parents of a parameter that came or went once and for all.
    """
    is_present = ~np.isnan(rows)
    n_present = is_present.sum(axis=0)
    by_frequency = [int(column) for column in np.argsort(-n_present, kind="stable")]
    # Siblings are present in the same trials, so one rule serves them all.
    siblings_by_pattern: dict[bytes, list[int]] = {}
    for column in by_frequency:
        if n_present[column] < len(rows):
            siblings_by_pattern.setdefault(is_present[:, column].tobytes(), []).append(column)

    rules: dict[int, Rule] = {}
    ancestors: dict[int, set[int]] = {column: set() for column in by_frequency}

    def is_or_descends_from(column: int, group: list[int]) -> bool:
        return column in group or not ancestors[column].isdisjoint(group)

    for siblings in siblings_by_pattern.values():
        possible_parents = [
            column
            for column in by_frequency
            if parameters[column].varies and not is_or_descends_from(column, siblings)
        ]
        exists = is_present[:, siblings[0]]
        if _switches_once(exists):
            possible_parents = [
                column for column in possible_parents if column not in edited_columns
            ]
        rule = simplest_rule(parameters, rows, exists, possible_parents)
        if rule is None:
            continue
        rules.update(dict.fromkeys(siblings, rule))
        new_ancestors: set[int] = set()
        for clause in rule.clauses:
            new_ancestors |= {clause.column} | ancestors[clause.column]
        for column in by_frequency:
            if is_or_descends_from(column, siblings):
                ancestors[column] |= new_ancestors
    parents_first = sorted(rules, key=lambda column: len(ancestors[column]))
    return {column: rules[column] for column in parents_first}


def simplest_rule(
    parameters: Sequence[Parameter], rows: Floats, exists: Bools, parents: list[int]
) -> Rule | None:
    """Return the shortest rule on `parents` that holds in just the rows where `exists` is true.

    Returns None if there is no such rule, or if it may well fit by luck.
    """
    n_rows = len(exists)
    n_present = int(exists.sum())
    # The log of the number of ways in which so many trials could hold the parameter.
    evidence = (
        math.lgamma(n_rows + 1) - math.lgamma(n_present + 1) - math.lgamma(n_rows - n_present + 1)
    )
    accepted = []
    for needs_all in (True, False):
        candidates = [
            candidate
            for column in parents
            for candidate in _candidate_clauses(parameters[column], column, rows, exists, needs_all)
        ]
        chosen = _choose_clauses(candidates, exists, needs_all)
        if not chosen:
            continue
        rule = Rule(tuple(candidate.clause for candidate in chosen), needs_all)
        cost = sum(candidate.cost + math.log(len(parents)) for candidate in chosen)
        is_proven = cost - evidence < math.log(_MOST_CHANCE_OF_LUCK)
        if is_proven or _is_ordinary_branch(rule, parameters, rows, exists):
            accepted.append(_ScoredRule(rule, cost))
    if not accepted:
        return None
    return min(accepted, key=lambda scored: (len(scored.rule.clauses), scored.cost)).rule


def infer_bound(column: int, is_upper: bool, bounds: Floats, positions: Floats) -> Bound | None:
    """Explain one end of a range as linear in other numbers, or as monotone in one. Else None.

    `bounds` has that end in each trial that has the parameter, and `positions` has those trials,
    with NaN in the columns that are no numbers.
    """
    # A column that some of these trials lack has a span of NaN, and drops out too.
    parents = [
        other
        for other in range(positions.shape[1])
        if other != column and np.ptp(positions[:, other]) > 0
    ]
    terms = _exact_linear_fit(bounds, positions[:, parents])
    if terms is not None:
        used = np.flatnonzero(terms[1:])
        used_parents = tuple(parents[index] for index in used)
        return Bound(column, is_upper, used_parents, terms[[0, *(used + 1)]])
    for parent in parents:
        knots, first_trials, knot_of_trial = np.unique(
            positions[:, parent], return_index=True, return_inverse=True
        )
        bound_at_knot = bounds[first_trials]
        rises = np.diff(bound_at_knot)
        follows_parent = (bounds == bound_at_knot[knot_of_trial]).all()
        if follows_parent and rises.min() * rises.max() >= 0:  # It never both rises and falls.
            return Bound(column, is_upper, (parent,), bound_at_knot, knots)
    return None


class _Candidate(NamedTuple):
    """A clause that may become part of a rule."""

    clause: Clause
    holds: Bools  # by row
    cost: float  # the log of how many clauses of its kind could have been picked


class _ScoredRule(NamedTuple):
    """A rule that fits the trials."""

    rule: Rule
    cost: float  # the log of how many rules of its kind could have been picked


def _is_ordinary_branch(
    rule: Rule, parameters: Sequence[Parameter], rows: Floats, exists: Bools
) -> bool:
    """Tell whether the rule is one test of a parent with few values, and so needs no proof.

    A small study cannot prove `if kernel == "rbf"`, yet that is far the likeliest cause, unless the
    parameter looks added or dropped mid-study.
    """
    parent = rule.clauses[0].column
    if len(rule.clauses) > 1 or not parameters[parent].discrete:
        return False
    has_few_values = len(np.unique(rows[:, parent])) <= max(2, len(exists) // 2)
    return has_few_values and not _switches_once(exists)


def _switches_once(exists: Bools) -> bool:
    """Tell whether a parameter is in all trials up to one and in none after it, or the reverse."""
    return bool(np.count_nonzero(np.diff(exists)) == 1)


def _candidate_clauses(
    parent: Parameter, column: int, rows: Floats, exists: Bools, needs_all: bool
) -> Iterator[_Candidate]:
    """Yield the clauses on one parent that could be part of a faultless rule.

    With `needs_all` they are the tightest that every row with the child passes. Otherwise they are
    the widest that no row without the child passes.
    """
    codes = rows[:, column]
    has_parent = ~np.isnan(codes)
    if needs_all and not has_parent[exists].all():
        return
    levels = np.unique(codes[has_parent])
    if needs_all:
        passes = np.isin(levels, codes[exists])
    else:
        passes = ~np.isin(levels, codes[~exists & has_parent])
    if passes.all() or not passes.any():
        return

    if isinstance(parent, Numeric):
        for relation, threshold in _thresholds(levels, passes, needs_all, parent.discrete):
            clause = Clause(column, relation, (threshold,))
            yield _Candidate(clause, clause.holds(codes), cost=math.log(len(levels)))
    has_few_levels = parent.discrete and len(levels) <= _MOST_LEVELS_IN_A_SET
    if isinstance(parent, Categorical) or has_few_levels:
        clause = Clause(column, "in", tuple(levels[passes].tolist()))
        yield _Candidate(clause, clause.holds(codes), cost=len(levels) * math.log(2))


def _thresholds(
    levels: Floats, passes: Bools, needs_all: bool, is_discrete: bool
) -> Iterator[tuple[str, float]]:
    """Yield "≥" and "≤", each with its threshold, if that lies among a parent's sorted codes.

    With `needs_all` they let in every level that passes. Otherwise they keep out all the others.
    """
    if needs_all:
        passing = np.flatnonzero(passes)
        lowest_inside = passing[0]
        highest_inside = passing[-1]
    else:
        failing = np.flatnonzero(~passes)
        lowest_inside = failing[-1] + 1
        highest_inside = failing[0] - 1

    def threshold(inside: int, outside: int) -> float:
        if is_discrete:
            return float(levels[inside])
        return float((levels[inside] + levels[outside]) / 2)

    if 0 < lowest_inside < len(levels):
        yield "≥", threshold(lowest_inside, lowest_inside - 1)
    if 0 <= highest_inside < len(levels) - 1:
        yield "≤", threshold(highest_inside, highest_inside + 1)


def _choose_clauses(
    candidates: list[_Candidate], exists: Bools, needs_all: bool
) -> list[_Candidate]:
    """Add the clause that settles most rows until none is wrong. Return none if that fails."""
    if not candidates:
        return []
    # Without clauses, an "and" holds everywhere and an "or" nowhere.
    is_wrong = ~exists if needs_all else exists
    chosen = []
    for _ in range(_MOST_CLAUSES):
        if needs_all:
            still_wrong = [is_wrong & candidate.holds for candidate in candidates]
        else:
            still_wrong = [is_wrong & ~candidate.holds for candidate in candidates]
        scores = [
            (wrong.sum(), candidate.cost)
            for wrong, candidate in zip(still_wrong, candidates, strict=True)
        ]
        best = scores.index(min(scores))
        chosen.append(candidates[best])
        is_wrong = still_wrong[best]
        if not is_wrong.any():
            return chosen
    return []


def _exact_linear_fit(bounds: Floats, parent_positions: Floats) -> Floats | None:
    """Return the intercept and the slopes that give the bounds exactly, or None if none do."""
    n_trials, n_parents = parent_positions.shape
    if not 0 < n_parents < n_trials - 2:  # With too few trials, anything fits.
        return None
    design = np.column_stack([np.ones(n_trials), parent_positions])
    column_sizes = np.abs(design).max(axis=0)
    bound_size = np.abs(bounds).max()
    scaled_design = design / column_sizes
    scaled_bounds = bounds / bound_size
    scaled_terms = np.linalg.lstsq(scaled_design, scaled_bounds, rcond=None)[0]
    if np.abs(scaled_design @ scaled_terms - scaled_bounds).max() > _BOUND_ROUNDING:
        return None
    is_used = np.abs(scaled_terms) > _BOUND_ROUNDING
    terms = np.where(is_used, scaled_terms * bound_size / column_sizes, 0.0)
    # Rounding gives back the numbers that were typed.
    return np.array([float(f"{term:.11g}") for term in terms])


def _determine_range(parent_positions: Floats, ends: Floats) -> bool:
    """Tell whether trials that agree in these parents always had one range, and enough agree."""
    points = point_ids(parent_positions)
    _, first_trials, point_of_trial = np.unique(points, return_index=True, return_inverse=True)
    n_repeats = len(points) - len(first_trials)
    if n_repeats < _FEWEST_REPEATS:
        return False
    return bool((ends == ends[first_trials][point_of_trial]).all())
