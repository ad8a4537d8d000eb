"""The variance of a posterior's mean by source, exactly, for independent inputs.

The mean is Σ_m w_m Π_d c_d(x_d, z_m), so every term is a product of one-dimensional integrals.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._utils.arrays import Floats


class ExactAnova:
    def __init__(
        self,
        kernel: Kernel,
        inducing: Floats,
        weights: Floats,
        quadratures: Sequence[tuple[Floats, Floats]],
    ) -> None:
        """`quadratures` holds nodes and weights for each column."""
        self._n_columns = len(quadratures)
        self._means: dict[int, Floats] = {}
        # Centred before they are multiplied: the weights are large and cancel each other.
        self._deviations: dict[int, Floats] = {}
        for column in kernel.active:
            nodes, masses = quadratures[column]
            factor = kernel.factor(column, nodes, inducing[:, column])
            self._means[column] = masses @ factor
            deviations = np.sqrt(masses)[:, None] * (factor - self._means[column])
            self._deviations[column] = deviations / self._means[column]
        self._weights = weights * np.prod(list(self._means.values()), axis=0)

    def effects(self) -> tuple[float, Floats, Floats]:
        weights = self._weights
        first, total = np.zeros(self._n_columns), np.zeros(self._n_columns)
        excess = np.zeros((len(weights), len(weights)))  # Π_d (1 + covariance_d) - 1
        for column in self._deviations:
            excess += self._covariance(column) * (1 + excess)
        for column, deviations in self._deviations.items():
            covariance = self._covariance(column)
            others = (1 + excess) / np.maximum(1 + covariance, 1e-12)
            first[column] = np.sum((deviations @ weights) ** 2)
            total[column] = weights @ (covariance * others) @ weights
        return float(weights @ excess @ weights), first, total

    def pairs(self, pairs: Sequence[tuple[int, int]]) -> Floats:
        return np.array([self._pair(a, b) for a, b in pairs])

    def _pair(self, a: int, b: int) -> float:
        if a not in self._deviations or b not in self._deviations:
            return 0.0
        return float(np.sum(((self._deviations[a] * self._weights) @ self._deviations[b].T) ** 2))

    def _covariance(self, column: int) -> Floats:
        return self._deviations[column].T @ self._deviations[column]
