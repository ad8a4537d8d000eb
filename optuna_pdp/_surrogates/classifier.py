"""The default model of a probability: a Gaussian process behind a probit link.

Laplace's approximation is quick, and chooses the length scales. It would leave the probability
wide open amid trials that all worked, so expectation propagation finishes (Rasmussen and
Williams, 2006, chapter 3).

Both work on *features* L⁻¹ c(Z, X), shape (M, N): the latent function at the rows is a constant
level plus a weighted sum of them, and the weights have independent normal priors.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.kernel import Kernel, select_distant_rows
from optuna_pdp._surrogates.gp.likelihood import JITTER, cholesky, solve, squared_norms
from optuna_pdp._surrogates.gp.optimize import MAX_SEARCH_ROWS, drop_last_bits, effect_p_values
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.warped import Link, WarpedProcess
from optuna_pdp._utils.arrays import Floats, Ints, sample_indices

_PROBIT_SCALE = 1.7  # Φ(z / 1.7) is within 0.01 of the logistic function
_LINK_REACH = 6 * _PROBIT_SCALE  # beyond it, the probability is within 1e-9 of 0 or 1

# The search for the kernel fits the model once for each move, so these three bound its time:
_MOST_SEARCHED_COLUMNS = 12  # the others are switched off
_MOST_SEARCH_ROWS = 600
_MOST_SEARCH_INDUCING = 60

_FIRST_INVERSE_LENGTHSCALE = 0.4  # where the search starts: a smooth function
_FIRST_DEVIATION = 4.0  # of the logit, before any data
_LARGEST_OUTPUTSCALE = 1e4  # keeps the logit finite where the outcomes can be told apart exactly
_STRIDE = 3.0  # the factor by which the search moves a hyperparameter
_MOST_STRIDES = 3  # of one hyperparameter in one direction
_LEAST_GAIN = 0.1  # nats; a move that gains less is not made
_ROUGHNESS_COST = 1.5  # nats, times Σ 1/ℓ: prefers smooth functions of few parameters

_MOST_NEWTON_STEPS = 25  # bounds the time of one Laplace approximation
_NEWTON_TOLERANCE = 1e-3  # twice the nats that a step must promise
_STEP_LENGTHS = (1, 0.3, 0.05)  # the best is taken, since a whole step may overshoot
_N_SWEEPS = 16  # of expectation propagation, which has no other test of convergence
_DAMPING = 0.5  # all sites are updated at once, so whole updates could oscillate


class _Sites(NamedTuple):
    """The normal observations that stand in for the outcomes, one for each row."""

    precisions: Floats
    shifts: Floats  # each precision, times the observed value less the level


class _LaplaceFit(NamedTuple):
    """The most probable weights of the features, and how well the model explains the outcomes."""

    weights: Floats
    log_evidence: float


def fit_classifier(data: TrainingData) -> WarpedProcess:
    """Fit the probability that `data.y` is 1."""
    kernel, evidence = _search_kernel(data)
    sample = data.subset(sample_indices(len(data.y), 2 * MAX_SEARCH_ROWS, data.seed))
    inducing_rows = select_distant_rows(kernel, sample.x, data.n_inducing, least_unexplained=1e-6)
    inducing = sample.x[inducing_rows]
    cross = kernel.correlation(inducing, sample.x)
    features = np.sqrt(kernel.outputscale) * _features(cross, inducing_rows)
    sites = _propagate_expectations(features, sample.y, kernel.mean)

    # A regression on the sites, each with its own noise, has the approximate posterior.
    noises = 1 / np.maximum(sites.precisions, 1e-9)
    site_values = kernel.mean + sites.shifts * noises
    process = Posterior(kernel, inducing, sample.x, site_values, "vfe", noises)
    link = Link(lambda z: ndtr(z / _PROBIT_SCALE), (-_LINK_REACH, _LINK_REACH))
    return WarpedProcess(process, link, evidence=evidence)


def _search_kernel(data: TrainingData) -> tuple[Kernel, float]:
    """Return a kernel, and the nats by which it beats one probability for all settings.

    The search moves one hyperparameter at a time, in large steps.
    """
    sample = data.subset(sample_indices(len(data.y), _MOST_SEARCH_ROWS, seed=0))
    x = drop_last_bits(sample.x)
    columns = _likeliest_columns(data)
    kernel = _first_kernel(data, columns)
    n_inducing = min(data.n_inducing, _MOST_SEARCH_INDUCING)
    inducing_rows = select_distant_rows(kernel, x, n_inducing, least_unexplained=1e-4)
    inducing = x[inducing_rows]

    def penalised_fit(candidate: Kernel, cross: Floats, first_weights: Floats) -> _LaplaceFit:
        data.on_step()
        features = _features(cross, inducing_rows)
        deviation = np.sqrt(candidate.outputscale)
        fit = _fit_laplace(features, sample.y, candidate.mean, deviation, first_weights)
        penalty = _ROUGHNESS_COST * candidate.inverse_lengthscales.sum()
        return _LaplaceFit(fit.weights, fit.log_evidence - penalty)

    cross = kernel.correlation(inducing, x)
    best = penalised_fit(kernel, cross, np.zeros(len(inducing)))
    for column in (None, *columns):
        # A move changes one column's factor of c(Z, X), so the others' product is kept.
        moved = [] if column is None else [column]
        of_others = cross / kernel.correlation(inducing, x, moved)
        for factor in (1 / _STRIDE, _STRIDE):
            for _ in range(_MOST_STRIDES):
                candidate = _scaled(kernel, column, factor)
                candidate_cross = of_others * candidate.correlation(inducing, x, moved)
                fit = penalised_fit(candidate, candidate_cross, best.weights)
                if fit.log_evidence < best.log_evidence + _LEAST_GAIN:
                    break
                kernel = candidate
                cross = candidate_cross
                best = fit

    return kernel, best.log_evidence - float(_log_likelihood(sample.y, kernel.mean))


def _likeliest_columns(data: TrainingData) -> list[int]:
    """Return the varying columns that show the plainest effects, the plainest first."""
    p_values = effect_p_values(data.x, data.y, data.categorical)
    ranked = np.argsort(p_values, kind="stable")
    return ranked[data.varying[ranked]][:_MOST_SEARCHED_COLUMNS].tolist()


def _first_kernel(data: TrainingData, columns: list[int]) -> Kernel:
    """Return the kernel that the search starts from, with only these columns switched on."""
    inverse_lengthscales = np.zeros(data.x.shape[1])
    inverse_lengthscales[columns] = _FIRST_INVERSE_LENGTHSCALE
    frequency = (data.y.sum() + 0.5) / (len(data.y) + 1)  # never quite 0 or 1
    return Kernel(
        inverse_lengthscales,
        data.categorical,
        outputscale=_FIRST_DEVIATION**2,
        noise=1.0,
        mean=float(logit(frequency)),
    )


def _scaled(kernel: Kernel, column: int | None, factor: float) -> Kernel:
    """Multiply a column's 1/ℓ by `factor`, or with no column the prior standard deviation."""
    if column is None:
        outputscale = min(kernel.outputscale * factor**2, _LARGEST_OUTPUTSCALE)
        return replace(kernel, outputscale=outputscale)
    inverse_lengthscales = kernel.inverse_lengthscales.copy()
    inverse_lengthscales[column] *= factor
    return replace(kernel, inverse_lengthscales=inverse_lengthscales)


def _features(cross: Floats, inducing_rows: Ints) -> Floats:
    """Return L⁻¹ c(Z, X), shape (M, N), given c(Z, X) and the rows of X that make up Z."""
    factor = cholesky(cross[:, inducing_rows], JITTER)
    return solve(factor, cross)


def _log_likelihood(y: Floats, logits: Floats | float) -> float:
    """Return the log probability of the outcomes `y` under a logistic link."""
    margins = (2 * y - 1) * logits
    return -np.logaddexp(0, -margins).sum()


def _fit_laplace(
    features: Floats, y: Floats, level: float, deviation: float, weights: Floats
) -> _LaplaceFit:
    """Find the most probable weights by Newton's steps, starting from `weights`.

    `deviation` is the standard deviation of each weight's prior.
    """

    def log_joint(candidate: Floats) -> float:
        log_likelihood = _log_likelihood(y, level + candidate @ features)
        return float(log_likelihood - 0.5 * candidate @ candidate / deviation**2)

    for _ in range(_MOST_NEWTON_STEPS):
        logits = level + weights @ features
        probabilities = expit(logits)
        scaled = features * np.sqrt(probabilities * expit(-logits))
        hessian_factor = cholesky(scaled @ scaled.T, deviation**-2)
        gradient = features @ (y - probabilities) - weights / deviation**2
        step = solve(hessian_factor, solve(hessian_factor, gradient), transposed=True)
        if step @ gradient < _NEWTON_TOLERANCE:
            break
        candidates = [weights + length * step for length in _STEP_LENGTHS]
        weights = max(candidates, key=log_joint)

    complexity = float(np.log(deviation * hessian_factor.diagonal()).sum())
    return _LaplaceFit(weights, log_joint(weights) - complexity)


def _propagate_expectations(features: Floats, y: Floats, level: float) -> _Sites:
    """Replace each outcome by the normal observation that moves the posterior as it does."""
    signs = 2 * y - 1
    precisions = np.zeros(len(y))
    shifts = np.zeros(len(y))
    for _ in range(_N_SWEEPS):
        # The posterior at each row, given all sites:
        scaled = features * np.sqrt(precisions)
        whitened = solve(cholesky(scaled @ scaled.T, 1.0), features)
        variances = np.maximum(squared_norms(whitened), 1e-12)
        means = (whitened @ shifts) @ whitened

        # The cavity, which is what the other rows say of each:
        cavity_variances = 1 / np.maximum(1 / variances - precisions, 1e-9)
        cavity_means = cavity_variances * (means / variances - shifts)

        # The moments of the cavity times the row's own likelihood:
        spread = np.sqrt(_PROBIT_SCALE**2 + cavity_variances)
        z = signs * (level + cavity_means) / spread
        ratio = np.exp(-0.5 * z**2 - 0.5 * np.log(2 * np.pi) - log_ndtr(z))  # φ(z) / Φ(z)
        tilted_means = cavity_means + signs * cavity_variances * ratio / spread
        shrinkage = cavity_variances * ratio * (z + ratio) / spread**2
        tilted_variances = cavity_variances * (1 - shrinkage)

        # The sites that would give those moments:
        new_precisions = np.maximum(1 / tilted_variances - 1 / cavity_variances, 0.0)
        new_shifts = tilted_means / tilted_variances - cavity_means / cavity_variances
        precisions += _DAMPING * (new_precisions - precisions)
        shifts += _DAMPING * (new_shifts - shifts)
    return _Sites(precisions, shifts)
