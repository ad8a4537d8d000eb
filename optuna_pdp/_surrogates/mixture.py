"""A mixture of FITC experts: Gaussian-mixture clusters, and a logistic gate that blends them."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture

from optuna_pdp._surrogates.base import (
    Average,
    Columns,
    Draws,
    Surrogate,
    TrainingData,
    assign_folds,
)
from optuna_pdp._surrogates.gp.fit import fit_fitc
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.linear import Additive, Features
from optuna_pdp._utils.arrays import Bools, Floats, Ints, sample_indices

_MOST_EXPERTS = 3
_FEWEST_ROWS = 12  # for one expert
_N_FOLDS = 3
_SELECTION_ROWS = 1500
_MOST_GATE_COLUMNS = 8
_GAIN_NEEDED = 0.1  # the share of the held-out error that one more expert must remove


class Mixture(Surrogate):
    """f = Σ_k g_k f_k. Expert k models (y - offset_k) / scale_k."""

    has_variance = True

    def __init__(
        self, gate: Additive, experts: list[Posterior], offsets: Floats, scales: Floats
    ) -> None:
        self.gate, self.experts, self.offsets, self.scales = gate, experts, offsets, scales

    def predict(self, x: Floats) -> Floats:
        return (softmax(self.gate(x), axis=1) * self._expert_means(x)).sum(axis=1)

    def variance(self, x: Floats) -> Floats:
        """By the law of total variance, so that doubt about the regime widens the band."""
        shares, means = softmax(self.gate(x), axis=1), self._expert_means(x)
        within = np.column_stack([expert.variance(x) for expert in self.experts]) * self.scales**2
        between = (means - (shares * means).sum(axis=1, keepdims=True)) ** 2
        return (shares * (within + between)).sum(axis=1)

    def run_variance(self, x: Floats) -> Floats:
        noises = [expert.kernel.noise for expert in self.experts] * self.scales**2
        return softmax(self.gate(x), axis=1) @ noises

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        """The gate is taken as known."""
        each = [expert.draws(count, seed + k, of_runs) for k, expert in enumerate(self.experts)]

        def blended(x: Floats, base: Floats | None = None) -> Floats:
            values = self.offsets + self.scales * np.stack([one(x, base) for one in each], axis=2)
            return (softmax(self.gate(x), axis=1) * values).sum(axis=2)

        return blended

    def over(self, rows: Floats) -> Average:
        return _MixtureAverage(self, rows)

    def _expert_means(self, x: Floats) -> Floats:
        return self.offsets + self.scales * np.column_stack([e.predict(x) for e in self.experts])


class _MixtureAverage(Average):
    def __init__(self, mixture: Mixture, rows: Floats) -> None:
        super().__init__(mixture, rows)
        self._mixture = mixture
        self._logits = mixture.gate(rows)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        mixture = self._mixture
        others = self._logits - mixture.gate.terms(columns, self.rows[:, list(columns)])
        logits = others.T[:, :, None] + mixture.gate.terms(columns, points).T[:, None, :]
        means = [
            offset + scale * expert.over(self.rows).individual(columns, points)
            for expert, offset, scale in zip(
                mixture.experts, mixture.offsets, mixture.scales, strict=True
            )
        ]
        return (softmax(logits, axis=0) * np.array(means)).sum(axis=0)


def fit_mixture(problem: TrainingData) -> Surrogate:
    single = fit_fitc(problem)
    rates = single.kernel.rates
    relevant = np.argsort(-rates, kind="stable")[:_MOST_GATE_COLUMNS]
    relevant = relevant[rates[relevant] > 0.02 * rates.max()]
    n_experts = _choose_n_experts(problem, relevant)
    return (n_experts > 1 and _fit_experts(problem, relevant, n_experts)) or single


def _choose_n_experts(problem: TrainingData, relevant: Ints) -> int:
    """Add experts while cross-validation shows a clear gain."""
    problem = _subset(problem, sample_indices(len(problem.y), _SELECTION_ROWS, problem.seed))
    folds = assign_folds(problem.x, _N_FOLDS, problem.seed)
    if np.bincount(folds, minlength=_N_FOLDS).min() < _FEWEST_ROWS:
        return 1

    def held_out_error(n_experts: int) -> float:
        error = 0.0
        for fold in range(_N_FOLDS):
            train, test = _subset(problem, folds != fold), _subset(problem, folds == fold)
            model = _fit_experts(train, relevant, n_experts) if n_experts > 1 else fit_fitc(train)
            if model is None:
                return np.inf
            # Squares would let the one or two points on the wrong side of a step decide.
            error += np.abs(model.predict(test.x) - test.y).sum()
        return error

    best, best_error = 1, held_out_error(1)
    for n_experts in range(2, _MOST_EXPERTS + 1):
        if (error := held_out_error(n_experts)) < (1 - _GAIN_NEEDED) * best_error:
            best, best_error = n_experts, error
    return best


def _fit_experts(problem: TrainingData, relevant: Ints, n_experts: int) -> Mixture | None:
    """None if the data do not split into that many clusters of a useful size."""
    labels = _cluster(problem, relevant, n_experts)
    if np.bincount(labels, minlength=n_experts).min() < _FEWEST_ROWS:
        return None
    clusters = [_subset(problem, labels == label) for label in range(n_experts)]
    offsets = np.array([cluster.y.mean() for cluster in clusters])
    scales = np.array([max(cluster.y.std(), 1e-6) for cluster in clusters])
    experts = [
        fit_fitc(replace(cluster, y=(cluster.y - offset) / scale))
        for cluster, offset, scale in zip(clusters, offsets, scales, strict=True)
    ]
    return Mixture(_fit_gate(problem, relevant, labels), experts, offsets, scales)


def _cluster(problem: TrainingData, relevant: Ints, n_clusters: int) -> Ints:
    """Cluster inputs and target together, starting from the levels of the target alone."""
    numeric = relevant[problem.n_choices[relevant] == 0]
    joint = np.round(np.column_stack([problem.x[:, numeric], problem.y]), 7)
    centres = np.quantile(problem.y, np.linspace(0.02, 0.98, n_clusters))
    for _ in range(10):
        labels = np.abs(problem.y[:, None] - centres).argmin(axis=1)
        counts = np.bincount(labels, minlength=n_clusters)
        if counts.min() < _FEWEST_ROWS:
            return labels
        centres = np.bincount(labels, problem.y) / counts
    groups = [joint[labels == label] for label in range(n_clusters)]
    ridge = 1e-3 * np.eye(joint.shape[1])
    return GaussianMixture(
        n_clusters,
        reg_covar=1e-3,
        max_iter=1000,
        init_params="random",  # never used, but the default would run k-means first
        weights_init=counts / counts.sum(),
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[np.linalg.inv(np.cov(group.T) + ridge) for group in groups],
        random_state=problem.seed,
    ).fit_predict(joint)


def _fit_gate(problem: TrainingData, relevant: Ints, labels: Ints) -> Additive:
    """The clusters' own densities blur a boundary that a classifier keeps sharp."""
    features = Features(problem.x, problem.n_choices, relevant, degree=2)
    classifier = LogisticRegression(C=100.0, max_iter=10_000).fit(features.matrix, labels)
    weights, intercept = classifier.coef_.T, classifier.intercept_
    if len(intercept) == 1:  # two classes share one logit
        weights, intercept = np.hstack([0 * weights, weights]), np.append(0.0, intercept)
    return features.function(weights, intercept)


def _subset(problem: TrainingData, rows: Ints | Bools) -> TrainingData:
    return replace(problem, x=problem.x[rows], y=problem.y[rows])
