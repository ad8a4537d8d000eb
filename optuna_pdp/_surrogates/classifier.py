"""A probability: a process behind a probit link.

Laplace's approximation is quick, and chooses the length scales. It would leave the probability
wide open amid trials that all worked, so expectation propagation finishes (Rasmussen and
Williams, 2006, chapter 3).
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import expit, log_ndtr, logit, ndtr

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS, coarse
from optuna_pdp._surrogates.gp.kernel import Kernel, spread_out
from optuna_pdp._surrogates.gp.likelihood import JITTER, cholesky, solve, squared_norms
from optuna_pdp._surrogates.gp.optimize import chance_of_effect
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.warped import Link, WarpedProcess
from optuna_pdp._utils.arrays import Floats, sample_indices

_MOST_SEARCHED = 12  # columns
_SEARCH_ROWS = 600
_FIRST_RATE, _FIRST_DEVIATION = 0.4, 4.0  # the latter of the logit, before any data
_STRIDE = 3.0  # the factor by which the search moves a hyperparameter
_RATE_COST = 1.5  # in nats, times Σ 1/ℓ
_PROBIT_SCALE = 1.7  # Φ(z / 1.7) is within 0.01 of the logistic function
_MOST_STEPS, _SWEEPS, _DAMPING = 25, 16, 0.5


def fit_classifier(problem: TrainingData) -> WarpedProcess:
    kernel, evidence = _search(problem)
    rows = sample_indices(len(problem.y), 2 * MAX_SEARCH_ROWS, problem.seed)
    x, y = problem.x[rows], problem.y[rows]
    inducing = x[spread_out(kernel, x, problem.n_inducing, 1e-6)]
    features = np.sqrt(kernel.signal) * _features(kernel, inducing, x)
    precisions, shifts = _propagate(features, y, kernel.mean)
    noises = 1 / np.maximum(precisions, 1e-9)
    process = Posterior(kernel, inducing, x, kernel.mean + shifts * noises, "vfe", noises)
    link = Link(lambda z: ndtr(z / _PROBIT_SCALE), (-6 * _PROBIT_SCALE, 6 * _PROBIT_SCALE))
    return WarpedProcess(process, link, evidence=evidence)


def _search(problem: TrainingData) -> tuple[Kernel, float]:
    """One hyperparameter at a time, in large steps. With the kernel come the nats by which it
    beats one probability for all settings."""
    rows = sample_indices(len(problem.y), _SEARCH_ROWS, seed=0)
    x, y, categorical = coarse(problem.x[rows]), problem.y[rows], problem.n_choices > 0
    chances = chance_of_effect(problem.x, problem.y, categorical)
    columns = [c for c in np.argsort(chances, kind="stable") if problem.varying[c]][:_MOST_SEARCHED]
    rates = np.where(np.isin(np.arange(x.shape[1]), columns), _FIRST_RATE, 0.0)
    level = float(logit((problem.y.sum() + 0.5) / (len(problem.y) + 1)))
    kernel = Kernel(rates, categorical, _FIRST_DEVIATION**2, 1.0, level)
    inducing = x[spread_out(kernel, x, min(problem.n_inducing, 60), 1e-4)]
    weights = np.zeros(len(inducing))

    def score(tried: Kernel) -> tuple[float, Floats]:
        problem.on_step()
        features = _features(tried, inducing, x)
        found, evidence = _most_probable(features, y, level, np.sqrt(tried.signal), weights)
        return evidence - _RATE_COST * tried.rates.sum(), found

    best, weights = score(kernel)
    for column in (None, *columns):
        for factor in (1 / _STRIDE, _STRIDE):
            for _ in range(3):
                tried = _scaled(kernel, column, factor)
                value, found = score(tried)
                if value < best + 0.1:
                    break
                kernel, best, weights = tried, value, found
    return kernel, best + float(np.logaddexp(0, -(2 * y - 1) * level).sum())


def _scaled(kernel: Kernel, column: int | None, factor: float) -> Kernel:
    if column is None:
        return replace(kernel, signal=min(kernel.signal * factor**2, 1e4))
    rates = kernel.rates.copy()
    rates[column] *= factor
    return replace(kernel, rates=rates)


def _features(kernel: Kernel, inducing: Floats, x: Floats) -> Floats:
    root = cholesky(kernel.correlation(inducing, inducing), JITTER)
    return solve(root, kernel.correlation(inducing, x))


def _propagate(features: Floats, y: Floats, level: float) -> tuple[Floats, Floats]:
    """Each outcome as a normal observation: its precision, and that times its value less the
    level."""
    signs, (precisions, shifts) = 2 * y - 1, np.zeros((2, len(y)))
    for _ in range(_SWEEPS):
        scaled = features * np.sqrt(precisions)
        whitened = solve(cholesky(scaled @ scaled.T, 1.0), features)
        variances = np.maximum(squared_norms(whitened), 1e-12)
        means = (whitened @ shifts) @ whitened
        # What the other rows say of each:
        doubt = 1 / np.maximum(1 / variances - precisions, 1e-9)
        guess = doubt * (means / variances - shifts)
        spread = np.sqrt(_PROBIT_SCALE**2 + doubt)
        z = signs * (level + guess) / spread
        ratio = np.exp(-0.5 * z**2 - 0.5 * np.log(2 * np.pi) - log_ndtr(z))
        new_means = guess + signs * doubt * ratio / spread
        new_variances = doubt * (1 - doubt * ratio * (z + ratio) / spread**2)
        precisions += _DAMPING * (np.maximum(1 / new_variances - 1 / doubt, 0.0) - precisions)
        shifts += _DAMPING * (new_means / new_variances - guess / doubt - shifts)
    return precisions, shifts


def _most_probable(
    features: Floats, y: Floats, level: float, deviation: float, weights: Floats
) -> tuple[Floats, float]:
    """Newton's steps for weights with a normal prior. Returns them, and the log evidence."""

    def log_joint(at: Floats) -> float:
        margins = (2 * y - 1) * (level + at @ features)
        return float(-np.logaddexp(0, -margins).sum() - 0.5 * at @ at / deviation**2)

    value = log_joint(weights)
    for _ in range(_MOST_STEPS):
        logits = level + weights @ features
        scaled = features * np.sqrt(expit(logits) * expit(-logits))
        root = cholesky(scaled @ scaled.T, deviation**-2)
        gradient = features @ (y - expit(logits)) - weights / deviation**2
        step = solve(root, solve(root, gradient), transposed=True)
        if step @ gradient < 1e-3:
            break
        weights = max((weights + length * step for length in (1, 0.3, 0.05)), key=log_joint)
        value = log_joint(weights)
    return weights, value - float(np.log(deviation * root.diagonal()).sum())
