"""Rules that say when a conditional parameter exists, and their inference from the trials."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._utils.arrays import Bools, Floats
from optuna_pdp._utils.text import listing

Parameter = Numeric | Categorical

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
