"""Rules that say when a conditional parameter exists, and their inference from the trials.

A range of one parameter that depends on others, as in `suggest_float("b", 0, 1 - a)`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._data.parameters import Categorical, Numeric, Parameter
from optuna_pdp._utils.arrays import Bools, Floats, point_ids
from optuna_pdp._utils.text import listing

_MOST_CLAUSES = 3
_MOST_LEVELS_IN_A_SET = 20  # for a numeric parent; a categorical one has no such limit
_CHANCE = 0.05  # how likely a rule may be to fit by luck
_SAME_CODE = 1e-9


@dataclass(frozen=True)
class Clause:
    """A test of one parent's code. It fails where the parent is absent."""

    column: int
    relation: str  # "in", "≥" or "≤"
    codes: tuple[float, ...]

    def holds(self, codes: Floats) -> Bools:
        if self.relation == "≥":
            return codes >= self.codes[0] - _SAME_CODE
        if self.relation == "≤":
            return codes <= self.codes[0] + _SAME_CODE
        return np.isin(np.round(codes, 9), np.round(self.codes, 9))

    def describe(self, parent: Parameter) -> str:
        positions = np.sort(parent.position_of_code(np.array(self.codes)))
        if isinstance(parent, Numeric) and parent.integer:
            positions = np.round(positions)
        labels = [parent.label(position) for position in positions]
        if len(labels) > 1:
            return f"{parent.name} in {{{listing(labels)}}}"
        return f"{parent.name} {'=' if self.relation == 'in' else self.relation} {labels[0]}"


@dataclass(frozen=True)
class Rule:
    clauses: tuple[Clause, ...]
    needs_all: bool  # or any one of them

    def holds(self, rows: Floats) -> Bools:
        results = [clause.holds(rows[:, clause.column]) for clause in self.clauses]
        return np.all(results, axis=0) if self.needs_all else np.any(results, axis=0)

    def describe(self, parameters: Sequence[Parameter]) -> str:
        joint = " and " if self.needs_all else " or "
        return joint.join(clause.describe(parameters[clause.column]) for clause in self.clauses)


def infer_rules(parameters: Sequence[Parameter], rows: Floats) -> dict[int, Rule]:
    """The simplest faultless rule for each column that has one, parents before children."""
    present = ~np.isnan(rows)
    counts = present.sum(axis=0)
    by_frequency = [int(column) for column in np.argsort(-counts, kind="stable")]
    siblings: dict[bytes, list[int]] = {}
    for column in by_frequency:
        if counts[column] < len(rows):
            siblings.setdefault(present[:, column].tobytes(), []).append(column)

    rules: dict[int, Rule] = {}
    ancestors: dict[int, set[int]] = {column: set() for column in by_frequency}
    for group in siblings.values():
        parents = [
            column
            for column in by_frequency
            if parameters[column].varies and ({column} | ancestors[column]).isdisjoint(group)
        ]
        rule = simplest_rule(parameters, rows, present[:, group[0]], parents)
        if rule is None:
            continue
        rules.update(dict.fromkeys(group, rule))
        above = set().union(*({c.column} | ancestors[c.column] for c in rule.clauses))
        for column, known in ancestors.items():
            if column in group or not known.isdisjoint(group):
                known |= above
    return dict(sorted(rules.items(), key=lambda item: len(ancestors[item[0]])))


@dataclass(frozen=True)
class _Candidate:
    clause: Clause
    holds: Bools
    cost: float  # the log of how many clauses of its kind could have been picked


def simplest_rule(
    parameters: Sequence[Parameter], rows: Floats, exists: Bools, parents: list[int]
) -> Rule | None:
    n_rows, n_present = len(exists), int(exists.sum())
    # The log of the number of ways in which so many trials could hold the parameter.
    evidence = (
        math.lgamma(n_rows + 1) - math.lgamma(n_present + 1) - math.lgamma(n_rows - n_present + 1)
    )
    switched_once = np.count_nonzero(np.diff(exists)) == 1
    found = []
    for needs_all in (True, False):
        candidates = [
            candidate
            for column in parents
            for candidate in _candidates(parameters[column], column, rows, exists, needs_all)
        ]
        chosen = _cover(candidates, exists, needs_all)
        if not chosen:
            continue
        cost = sum(c.cost + math.log(len(parents)) for c in chosen)
        # A small study cannot prove `if kernel == "rbf"`, yet that is far the likeliest cause,
        # unless the parameter looks added or dropped mid-study.
        parent = chosen[0].clause.column
        usual = (
            len(chosen) == 1
            and parameters[parent].discrete
            and len(np.unique(rows[:, parent])) <= max(2, n_rows // 2)
            and not switched_once
        )
        if usual or cost - evidence < math.log(_CHANCE):
            found.append((len(chosen), cost, Rule(tuple(c.clause for c in chosen), needs_all)))
    return min(found, key=lambda item: item[:2])[2] if found else None


def _candidates(
    parent: Parameter, column: int, rows: Floats, exists: Bools, needs_all: bool
) -> Iterator[_Candidate]:
    """The tightest clauses that every row with the child passes, or if not `needs_all`, the
    widest that no row without it passes."""
    codes = rows[:, column]
    known = ~np.isnan(codes)
    if needs_all and not known[exists].all():
        return
    levels = np.unique(codes[known])
    if needs_all:
        inside = np.isin(levels, codes[exists])
    else:
        inside = ~np.isin(levels, codes[~exists & known])
    if inside.all() or not inside.any():
        return

    clauses = []
    if isinstance(parent, Numeric):
        marks = np.flatnonzero(inside if needs_all else ~inside)
        first, last = (marks[0], marks[-1]) if needs_all else (marks[-1] + 1, marks[0] - 1)
        for relation, edge, beyond in (("≥", first, first - 1), ("≤", last, last + 1)):
            if min(edge, beyond) >= 0 and max(edge, beyond) < len(levels):
                bound = levels[edge] if parent.discrete else (levels[edge] + levels[beyond]) / 2
                clauses.append((Clause(column, relation, (float(bound),)), math.log(len(levels))))
    if isinstance(parent, Categorical) or (
        parent.discrete and len(levels) <= _MOST_LEVELS_IN_A_SET
    ):
        cost = len(levels) * math.log(2)
        clauses.append((Clause(column, "in", tuple(levels[inside].tolist())), cost))
    for clause, cost in clauses:
        yield _Candidate(clause, clause.holds(codes), cost)


def _cover(candidates: list[_Candidate], exists: Bools, needs_all: bool) -> list[_Candidate]:
    """Add the clause that settles most rows until none is wrong. Empty if that fails."""
    wrong = ~exists if needs_all else exists
    chosen: list[_Candidate] = []
    while candidates and len(chosen) < _MOST_CLAUSES:
        left = [wrong & (c.holds if needs_all else ~c.holds) for c in candidates]
        best = min(range(len(left)), key=lambda i: (left[i].sum(), candidates[i].cost))
        chosen.append(candidates[best])
        wrong = left[best]
        if not wrong.any():
            return chosen
    return []


_EXACT = 1e-9  # a share of the bound's size
_FEWEST_REPEATS = 10  # of the other parameters' values, to show that one makes no difference


@dataclass(frozen=True, eq=False)
class Bound:
    """In positions: linear in its parents, or with `knots` monotone in one."""

    column: int
    is_upper: bool
    parents: tuple[int, ...]
    terms: Floats  # the intercept and the slopes; or the bound at each knot
    knots: Floats | None = None

    def at(self, positions: Floats) -> Floats:
        parents = positions[:, list(self.parents)]
        if self.knots is not None:
            return np.interp(parents[:, 0], self.knots, self.terms)
        return self.terms[0] + parents @ self.terms[1:]

    def surely_at(self, positions: Floats) -> Floats:
        """As `at`, but the stricter of the two knots around. Beyond the knots nothing is open."""
        if self.knots is None:
            return self.at(positions)
        parent, closed = positions[:, self.parents[0]], -np.inf if self.is_upper else np.inf
        terms, slack = np.r_[closed, self.terms, closed], _EXACT * np.abs(parent)
        below = terms[np.searchsorted(self.knots, parent + slack, "right")]
        above = terms[np.searchsorted(self.knots, parent - slack) + 1]
        return np.minimum(below, above) if self.is_upper else np.maximum(below, above)

    def is_broken(self, positions: Floats) -> Bools:
        own, bound = positions[:, self.column], self.at(positions)
        excess = own - bound if self.is_upper else bound - own
        return excess > _EXACT * (np.abs(own) + np.abs(bound))

    def formula(self, names: Sequence[str], times: str = "×") -> str | None:
        if self.knots is not None:
            return None
        text = f"{self.terms[0]:.9g}" if self.terms[0] else ""
        for parent, slope in zip(self.parents, self.terms[1:], strict=True):
            factor = "" if abs(slope) == 1 else f"{abs(slope):.9g} {times} "
            text += f" {'+' if slope > 0 else '-'} {factor}{names[parent]}"
        return text.removeprefix(" + ").strip()

    def describe(self, names: Sequence[str]) -> str:
        formula = self.formula(names) or f"a function of {names[self.parents[0]]}"
        return f"{names[self.column]} {'≤' if self.is_upper else '≥'} {formula}"


@dataclass(frozen=True, eq=False)
class ShownRanges:
    """A range that varies by no known rule. It is known only where a trial has shown it."""

    parents: list[int]  # the columns that the range may depend on
    keys: Floats  # their positions, in each trial that has the parameter
    ends: Floats  # (trials, 2)

    @classmethod
    def of(cls, column: int, ends: Floats, positions: Floats) -> ShownRanges:
        """A column is ruled out as a parent if trials that agree in the remaining ones always
        had the same range."""

        def suffice(columns: list[int]) -> bool:
            ids = point_ids(positions[:, columns])
            firsts, places = np.unique(ids, return_index=True, return_inverse=True)[1:]
            is_tested = len(ids) - len(firsts) >= _FEWEST_REPEATS
            return is_tested and bool((ends == ends[firsts][places]).all())

        counts = [len(np.unique(values)) for values in positions.T]
        others = sorted(set(range(len(counts))) - {column}, key=counts.__getitem__)
        # Those with many values hide all repeats, so they are the first to be left out.
        parents = next((others[:n] for n in range(1, len(others)) if suffice(others[:n])), others)
        return cls(parents, positions[:, parents], ends)

    def nearest(self, positions: Floats) -> tuple[Floats, Floats]:
        """For each row, the parents' positions and the range in the trial most like it."""
        from scipy.spatial import cKDTree

        sizes = np.maximum(np.ptp(np.nan_to_num(self.keys), axis=0), 1e-300)
        known, asked = (
            np.nan_to_num(keys / sizes, nan=-1e6)
            for keys in (self.keys, positions[:, self.parents])
        )
        trials = cKDTree(known).query(asked)[1]
        return self.keys[trials], self.ends[trials]


def infer_bound(
    column: int, is_upper: bool, bounds: Floats, positions: Floats, numeric: Sequence[int]
) -> Bound | None:
    """From the trials that have the parameter; `numeric` lists its possible parents."""
    parents = [c for c in numeric if c != column and np.ptp(positions[:, c]) > 0]  # and no NaN
    if (terms := _linear(bounds, positions[:, parents])) is not None:
        used = np.flatnonzero(terms[1:])
        return Bound(column, is_upper, tuple(parents[i] for i in used), terms[[0, *(used + 1)]])
    for parent in parents:
        knots, first, places = np.unique(positions[:, parent], True, True)
        rises = np.diff(bounds[first])
        if (bounds == bounds[first][places]).all() and rises.min() * rises.max() >= 0:
            return Bound(column, is_upper, (parent,), bounds[first], knots)
    return None


def _linear(bounds: Floats, parents: Floats) -> Floats | None:
    if not 0 < parents.shape[1] < len(bounds) - 2:
        return None
    design = np.column_stack([np.ones(len(bounds)), parents])
    sizes, size = np.abs(design).max(axis=0), np.abs(bounds).max()
    scaled = np.linalg.lstsq(design / sizes, bounds / size, rcond=None)[0]
    if np.abs(design / sizes @ scaled - bounds / size).max() > _EXACT:
        return None
    terms = np.where(np.abs(scaled) > _EXACT, scaled * size / sizes, 0.0)
    return np.array([float(f"{term:.11g}") for term in terms])
