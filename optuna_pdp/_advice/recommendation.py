"""One whole setting to use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from optuna_pdp._advice import candidates
from optuna_pdp._advice.candidates import NoAdviceError
from optuna_pdp._advice.demands import Demand, SubjectTo, demands_of
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.related import constraint_models, risks_of, trusted_outcome_model
from optuna_pdp._arrays import Floats, Ints, group_means, point_ids
from optuna_pdp._surrogates.protocol import Ability
from optuna_pdp._trials.table import Table
from optuna_pdp._words import html_table, listing, short

_MOST_TRIED, _ORIGINS, _NEARBY, _ANYWHERE = 1000, 10, 1000, 500
_VERY_PROBABLY, _SAFE_IF_UNTRIED = 0.9, 0.98
# In standard deviations towards the bad side. The best of many guesses is flattered by chance.
_CAUTION, _CAUTION_IF_UNTRIED = 0.5, 2.0
_WIDER_IF_UNTRIED = 1.5
# What the model takes for noise may be detail that a rerun would show again.
_LASTING = 0.5


@dataclass(frozen=True, repr=False)
class Recommendation:
    """One whole setting, and what to expect of it.

    Attributes:
        params: The setting, as ``study.enqueue_trial`` takes it.
        mean: The predicted value.
        lower: The lower end of the 95% interval for one new run.
        upper: Its upper end.
        p_feasible: The probability that a run meets the constraints and ``subject_to``.
        trial_number: The trial that has this setting, or None for an untried one.
    """

    params: dict[str, Any]
    mean: float
    lower: float
    upper: float
    p_feasible: float
    trial_number: int | None

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={short(value)}" for name, value in self.params.items())
        return f"<Recommendation: {params}; {self._expectation()}>"

    def _repr_html_(self) -> str:
        rows = [(name, short(value)) for name, value in self.params.items()]
        return html_table([("Parameter", "Value"), *rows], f"Recommended: {self._expectation()}")

    def _expectation(self) -> str:
        origin = "untried" if self.trial_number is None else f"trial {self.trial_number}"
        chance = f", {self.p_feasible:.0%} feasible" if self.p_feasible < 1 else ""
        return f"{origin}, expect {self.mean:.4g} ({self.lower:.4g} to {self.upper:.4g}){chance}"


@dataclass(frozen=True, eq=False)
class _Pick:
    row: Floats
    loss: float
    p_feasible: float
    table_row: int | None = None


def recommend(analysis: Analysis, subject_to: SubjectTo | None = None) -> Recommendation:
    table = analysis.table
    candidates.check_has_goal(table, "recommendation")
    candidates.check_able(analysis, Ability.VARIANCE, "recommendation")
    demands = demands_of(analysis, subject_to)
    ranked = analysis.target.best_first()
    for demand in demands[len(constraint_models(analysis)) :]:
        ranked = ranked[demand.misses(table)[ranked] == 0]
    origins = ranked[:_ORIGINS] if len(ranked) else _nearest_first(table, demands)[:_ORIGINS]
    picks = [*_best_tried(analysis, demands, ranked), *_best_untried(analysis, demands, origins)]
    if not picks:
        raise NoAdviceError(_why_nothing(table, demands))
    pick = min(picks, key=lambda one: one.loss)
    run = estimate(analysis.fitted, pick.row[None], of_a_run=True)
    mean, lower, upper = (float(part[0]) for part in (run.mean, run.lower, run.upper))
    if (row := pick.table_row) is None:
        [params] = candidates.params_of(table.space, pick.row[None])
        # It won among many guesses, where the model is surest of itself. So its interval is too
        # narrow, and it may well be no better than the best trial.
        centre, *edges = analysis.fitted.scale.heights(np.array([mean, lower, upper]))
        wider = centre + _WIDER_IF_UNTRIED * (np.array(edges) - centre)
        wider = analysis.fitted.scale.values_at(wider)
        ends = [*wider.tolist(), *analysis.target.values[ranked[:1]].tolist()]
        return Recommendation(params, mean, min(ends), max(ends), pick.p_feasible, None)
    params, seen = (
        candidates.params_at(table.space, table.positions[row]),
        analysis.target.values[row],
    )
    ends, number = [lower, upper, float(seen)], int(table.trial_numbers[row])
    return Recommendation(params, mean, min(ends), max(ends), pick.p_feasible, number)


def lasting_share(table: Table) -> float:
    """How much of a trial's distance from the model a rerun would show again. Repeats tell."""
    positions, values = table.positions[table.is_final], table.values[table.is_final]
    points = point_ids(np.nan_to_num(positions, nan=np.inf))
    if len(points) - len(np.unique(points)) < 2:
        return _LASTING
    return float(np.allclose(values, group_means(points, values)[points], rtol=1e-9, atol=0))


def _best_tried(analysis: Analysis, demands: list[Demand], ranked: Ints) -> list[_Pick]:
    table, ranked = analysis.table, ranked[:_MOST_TRIED]
    if not len(ranked):
        return []
    rows, chances = table.rows[ranked], np.ones(len(ranked))
    for demand in demands:
        passing = demand.obstacle.chance_of_passing(table.space, rows)
        chances *= np.where(demand.is_shown_by(table)[ranked], 1.0, passing)
    is_safe = chances >= min(_VERY_PROBABLY, chances.max())
    if failure := trusted_outcome_model(
        analysis, "failed"
    ):  # It ran once, but its neighbours may know better.
        risks = estimate(failure.fitted, failure.table.space.translated(table.space, rows)).mean
        is_safe &= risks <= max(0.5, risks[is_safe].min())
    found, lasting = estimate(analysis.fitted, rows), lasting_share(table)
    observed = table.sign * analysis.target.values[ranked]
    losses = (1 - lasting) * found.cautious(table.sign, _CAUTION) + lasting * observed
    best = int(np.where(is_safe, losses, np.inf).argmin())
    return [_Pick(rows[best], losses[best], float(chances[best]), int(ranked[best]))]


def _best_untried(analysis: Analysis, demands: list[Demand], origins: Ints) -> list[_Pick]:
    table, rng = analysis.table, np.random.default_rng(analysis.config.seed)
    if table.is_blind_to_pruned or table.space.irregular or not len(origins):
        return []
    pool = [
        candidates.nearby(table, origins, _NEARBY, rng),
        candidates.everywhere(table, _ANYWHERE, rng),
    ]
    rows = candidates.untried(table, np.vstack(pool))
    chances, running = np.ones((2, len(rows)))
    for demand in demands:
        chances *= demand.obstacle.chance_of_passing(table.space, rows)
    for risk in risks_of(analysis):
        running *= risk.chance_of_passing(table.space, rows)
    if not (is_safe := chances * running >= _SAFE_IF_UNTRIED).any():
        return []
    found = estimate(analysis.fitted, rows[is_safe], of_a_run=True)
    losses = found.cautious(table.sign, _CAUTION_IF_UNTRIED)
    best = losses.argmin()
    return [_Pick(rows[is_safe][best], losses[best], float(chances[is_safe][best]))]


def _nearest_first(table: Table, demands: list[Demand]) -> Ints:
    misses = np.sum([np.zeros(len(table.rows)), *(one.misses(table) for one in demands)], axis=0)
    order = np.argsort(misses, kind="stable")
    return order[table.is_final[order]]


def _why_nothing(table: Table, demands: list[Demand]) -> str:
    problem = "No recommendation: no setting very probably meets every bound and constraint."
    if not len(nearest := _nearest_first(table, demands)):
        return f"{problem} Run trials until one completes."
    missed = [
        f"{demand.response.name} = {demand.response.values[table.indices[nearest[0]]]:.4g}"
        for demand in demands
        if demand.misses(table)[nearest[0]] != 0
    ]
    return (
        f"{problem} Nearest is trial {table.trial_numbers[nearest[0]]}"
        f"{f', with {listing(missed)}' if missed else ''}. Loosen a bound, or search further there."
    )
