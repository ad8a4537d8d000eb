"""The default fit: the ensemble, with offsets where it needs them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._arrays import Ints, group_means, sample_indices
from optuna_pdp._surrogates.ensemble.cells import Cells, CellTable
from optuna_pdp._surrogates.ensemble.classifier import fit_classifier
from optuna_pdp._surrogates.ensemble.diverged import fit_with_explanations
from optuna_pdp._surrogates.ensemble.model import Ensemble
from optuna_pdp._surrogates.ensemble.offsets import beside_choices, choice_effects, linear_trend
from optuna_pdp._surrogates.ensemble.search import fit_around, fit_warped
from optuna_pdp._surrogates.ensemble.warps import candidates
from optuna_pdp._surrogates.protocol import Problem

_FEWEST_CROWDED = 20  # choices or columns, however few the inducing points are
_NOISELESS = 0.02  # a share of the variance; what is left unexplained below it is fine detail


def fit_auto(problem: Problem) -> Ensemble:
    if problem.is_probability:
        return fit_classifier(problem)
    return fit_with_explanations(problem, _fit_regression)


def _fit_regression(problem: Problem) -> Ensemble:
    room = max(_FEWEST_CROWDED, problem.n_inducing // 3)
    crowded = np.flatnonzero(problem.varying & (problem.n_choices > room))
    if len(crowded) and len(problem.y) > problem.n_inducing and np.ptp(problem.y):
        return _with_choice_effects(problem, crowded)
    ensemble = fit_warped(problem)
    if problem.varying.sum() > room:
        [plain, *_] = candidates(problem.y, problem.is_multiplicative)
        targets = plain.apply(problem.y)
        trend, error = linear_trend(problem, targets)
        x = problem.x[sample_indices(len(problem.y), 200, problem.seed)]
        left = [m.process.kernel.noise + m.process.variance(x).mean() for m in ensemble.members]
        if error < targets.var() * (ensemble.weights @ left):
            return fit_around(problem, plain, trend)
    return _through_cells(ensemble, problem)


def _with_choice_effects(problem: Problem, columns: Ints) -> Ensemble:
    """The effects add up on the warp under which a simple additive model fits best."""
    warps = candidates(problem.y, problem.is_multiplicative)
    targets = np.array([warp.apply(problem.y) for warp in warps])
    smooth, residuals = beside_choices(problem, columns, targets)
    costs = [warp.cost(problem.y) for warp in warps]
    best = int(np.argmin(np.log(residuals.std(axis=1) + 1e-6 * targets.std(axis=1)) + costs))
    others = problem.x.copy()
    others[:, columns] = 0.0
    effects = choice_effects(problem, columns, targets[best] - smooth[best])
    rest = replace(problem, x=others, y=targets[best] - effects.predict(problem.x))
    explained = fit_warped(replace(rest, is_multiplicative=False)).predict(others)
    effects = choice_effects(problem, columns, targets[best] - explained)
    return fit_around(problem, warps[best], effects)


def _through_cells(ensemble: Ensemble, problem: Problem) -> Ensemble:
    """On a full grid without noise, every member passes exactly through each cell's value."""
    cells = Cells.of(problem)
    noise = ensemble.weights @ [member.process.kernel.noise for member in ensemble.members]
    if cells is None or noise > _NOISELESS:
        return ensemble
    index, members = cells.index(problem.x), []
    for member in ensemble.members:
        wanted = member.link.inverse(group_means(index, problem.y))
        residuals = wanted - group_means(index, member.process.predict(problem.x))
        members.append(replace(member, offsets=CellTable(cells, residuals)))
    return Ensemble(members, ensemble.inflation)
