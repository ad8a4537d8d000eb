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
from optuna_pdp._utils.arrays import Floats, Ints, sample_indices

_MOST_EXPERTS = 3  # each further one costs another cross-validation
_FEWEST_ROWS = 12  # in a cluster or a fold; fewer are too few to fit or to score a process
_N_FOLDS = 3  # every fold fits every expert again
_MOST_SELECTION_ROWS = 1500  # bounds the time of the cross-validation
_GAIN_NEEDED = 0.1  # the fraction of the held-out error that one more expert must remove
_MOST_GATE_COLUMNS = 8  # keeps the clusters' covariances and the gate to few unknowns
_LEAST_RELEVANCE = 0.02  # of the largest 1/ℓ; keeps idle columns out of the clusters and the gate
_K_MEANS_ROUNDS = 10  # they only give the Gaussian mixture its start
_COVARIANCE_FLOOR = 1e-3  # keeps a cluster's covariance invertible where a column is constant


def fit_mixture(data: TrainingData) -> Surrogate:
    """Fit a mixture of experts, or a single process where more would not predict clearly better."""
    single = fit_fitc(data)
    gate_columns = _most_relevant(single.kernel.inverse_lengthscales)
    n_experts = _choose_n_experts(data, gate_columns)
    if n_experts == 1:
        return single
    mixture = _fit_experts(data, gate_columns, n_experts)
    return single if mixture is None else mixture


class Mixture(Surrogate):
    """The blend f = Σ_k g_k f_k of the experts f_k, where g is the softmax of the gate."""

    has_variance = True

    def __init__(
        self, gate: Additive, experts: list[Posterior], offsets: Floats, scales: Floats
    ) -> None:
        """Take the gate's logits and the experts. Expert k has learnt (y - offset_k) / scale_k."""
        self.gate = gate
        self.experts = experts
        self.offsets = offsets
        self.scales = scales

    def predict(self, x: Floats) -> Floats:
        return (self._weights(x) * self._expert_means(x)).sum(axis=1)

    def variance(self, x: Floats) -> Floats:
        """Return the experts' own variance plus their disagreement, by the law of total variance.

        So the band widens where it is unsure which expert applies.
        """
        weights = self._weights(x)
        means = self._expert_means(x)
        blended_mean = (weights * means).sum(axis=1, keepdims=True)
        within = np.column_stack([expert.variance(x) for expert in self.experts]) * self.scales**2
        between = (means - blended_mean) ** 2
        return (weights * (within + between)).sum(axis=1)

    def run_variance(self, x: Floats) -> Floats:
        noises = np.array([expert.kernel.noise for expert in self.experts])
        return self._weights(x) @ (noises * self.scales**2)

    def draws(self, count: int, seed: int) -> Draws:
        """Return blends of the experts' draws. The gate is taken as known."""
        draws_by_expert = [
            expert.draws(count, seed + index) for index, expert in enumerate(self.experts)
        ]

        def blended(x: Floats, base: Floats | None = None) -> Floats:
            values = np.stack([draws(x, base) for draws in draws_by_expert], axis=2)
            values = self.offsets + self.scales * values
            return (self._weights(x) * values).sum(axis=2)

        return blended

    def average_over(self, background: Floats) -> Average:
        return _MixtureAverage(self, background)

    def _weights(self, x: Floats) -> Floats:
        """Return each expert's weight g_k(x), shape (n, experts)."""
        return softmax(self.gate(x), axis=1)

    def _expert_means(self, x: Floats) -> Floats:
        """Return each expert's prediction f_k(x) in the units of y, shape (n, experts)."""
        standardised = np.column_stack([expert.predict(x) for expert in self.experts])
        return self.offsets + self.scales * standardised


class _MixtureAverage(Average):
    """Blends the experts' curves for each row, which their closed forms give quickly."""

    def __init__(self, mixture: Mixture, background: Floats) -> None:
        super().__init__(mixture, background)
        self._mixture = mixture
        self._logits = mixture.gate(background)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        mixture = self._mixture
        of_others = self._logits - mixture.gate.terms(columns, self.background[:, list(columns)])
        of_set = mixture.gate.terms(columns, points)
        logits = of_others.T[:, :, None] + of_set.T[:, None, :]  # (experts, n, G)
        experts = zip(mixture.experts, mixture.offsets, mixture.scales, strict=True)
        curves = [
            offset + scale * expert.average_over(self.background).individual(columns, points)
            for expert, offset, scale in experts
        ]
        return (softmax(logits, axis=0) * np.array(curves)).sum(axis=0)


def _most_relevant(inverse_lengthscales: Floats) -> Ints:
    """Return the few columns with the shortest length scales, the shortest first."""
    ranked = np.argsort(-inverse_lengthscales, kind="stable")[:_MOST_GATE_COLUMNS]
    least = _LEAST_RELEVANCE * inverse_lengthscales.max()
    return ranked[inverse_lengthscales[ranked] > least]


def _choose_n_experts(data: TrainingData, gate_columns: Ints) -> int:
    """Return the number of experts. More must show a clear gain in cross-validation."""
    sample = data.subset(sample_indices(len(data.y), _MOST_SELECTION_ROWS, data.seed))
    folds = assign_folds(sample.x, _N_FOLDS, data.seed)
    if np.bincount(folds, minlength=_N_FOLDS).min() < _FEWEST_ROWS:
        return 1

    best_n_experts = 1
    best_error = _held_out_error(sample, folds, gate_columns, n_experts=1)
    for n_experts in range(2, _MOST_EXPERTS + 1):
        error = _held_out_error(sample, folds, gate_columns, n_experts)
        if error < (1 - _GAIN_NEEDED) * best_error:
            best_n_experts = n_experts
            best_error = error
    return best_n_experts


def _held_out_error(data: TrainingData, folds: Ints, gate_columns: Ints, n_experts: int) -> float:
    """Return the summed absolute error over the folds, or infinity if one cannot be fitted."""
    error = 0.0
    for fold in range(_N_FOLDS):
        training = data.subset(folds != fold)
        held_out = data.subset(folds == fold)
        model: Surrogate | None
        if n_experts == 1:
            model = fit_fitc(training)
        else:
            model = _fit_experts(training, gate_columns, n_experts)
        if model is None:
            return np.inf
        # Squares would let the one or two points on the wrong side of a step decide.
        error += np.abs(model.predict(held_out.x) - held_out.y).sum()
    return error


def _fit_experts(data: TrainingData, gate_columns: Ints, n_experts: int) -> Mixture | None:
    """Fit a mixture, or return None if the data lack that many clusters of a useful size."""
    labels = _cluster(data, gate_columns, n_experts)
    if np.bincount(labels, minlength=n_experts).min() < _FEWEST_ROWS:
        return None
    clusters = [data.subset(labels == label) for label in range(n_experts)]
    offsets = np.array([cluster.y.mean() for cluster in clusters])
    scales = np.array([max(cluster.y.std(), 1e-6) for cluster in clusters])
    experts = [
        fit_fitc(replace(cluster, y=(cluster.y - offset) / scale))
        for cluster, offset, scale in zip(clusters, offsets, scales, strict=True)
    ]
    return Mixture(_fit_gate(data, gate_columns, labels), experts, offsets, scales)


def _cluster(data: TrainingData, gate_columns: Ints, n_clusters: int) -> Ints:
    """Return each row's cluster, by a Gaussian mixture of the numeric inputs and the target."""
    labels = _cluster_values(data.y, n_clusters)
    counts = np.bincount(labels, minlength=n_clusters)
    if counts.min() < _FEWEST_ROWS:
        return labels

    numeric_columns = gate_columns[~data.categorical[gate_columns]]
    joint = np.round(np.column_stack([data.x[:, numeric_columns], data.y]), 7)
    groups = [joint[labels == label] for label in range(n_clusters)]
    floor = _COVARIANCE_FLOOR * np.eye(joint.shape[1])
    return GaussianMixture(
        n_clusters,
        reg_covar=_COVARIANCE_FLOOR,
        max_iter=1000,
        init_params="random",  # never used, but the default would run k-means first
        weights_init=counts / counts.sum(),
        means_init=[group.mean(axis=0) for group in groups],
        precisions_init=[np.linalg.inv(np.cov(group.T) + floor) for group in groups],
        random_state=data.seed,
    ).fit_predict(joint)


def _cluster_values(y: Floats, n_clusters: int) -> Ints:
    """Return each value's cluster by k-means, which stops as soon as a cluster is too small."""
    centres = np.quantile(y, np.linspace(0.02, 0.98, n_clusters))
    for _ in range(_K_MEANS_ROUNDS):
        labels = np.abs(y[:, None] - centres).argmin(axis=1)
        counts = np.bincount(labels, minlength=n_clusters)
        if counts.min() < _FEWEST_ROWS:
            break
        centres = np.bincount(labels, y) / counts
    return labels


def _fit_gate(data: TrainingData, gate_columns: Ints, labels: Ints) -> Additive:
    """Fit a logit for each cluster, by logistic regression on a quadratic in each column.

    The clusters' own densities would blur a boundary that a classifier keeps sharp.
    """
    features = Features(data, gate_columns, degree=2)
    classifier = LogisticRegression(C=100.0, max_iter=10_000).fit(features.matrix, labels)
    weights = classifier.coef_.T
    intercept = classifier.intercept_
    if len(intercept) == 1:  # Of two classes only the second has a logit, and the first's is 0.
        weights = np.hstack([np.zeros_like(weights), weights])
        intercept = np.append(0.0, intercept)
    return features.to_function(weights, intercept)
