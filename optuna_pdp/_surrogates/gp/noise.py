"""The covariance Λ of the rows' noise: a diagonal, and the luck that a run's rows share."""

from __future__ import annotations

import numpy as np

from optuna_pdp._utils.arrays import Floats, Ints


class Noise:
    """Λ = D + luck Σ_g 1_g 1_gᵀ, where 1_g marks the rows of run g, which must be neighbours.

    With p_g = 1_gᵀ D⁻¹ 1_g, a run's block has the determinant |D| (1 + luck p_g), and an inverse
    by Sherman and Morrison's formula. Methods act on the last axis of their argument.
    """

    def __init__(self, diagonal: Floats, runs: Ints | None = None, luck: float = 0.0) -> None:
        self._diagonal, self._luck = diagonal, 0.0 if runs is None else luck
        if runs is not None and luck:
            is_first = np.append(True, runs[1:] != runs[:-1])
            self._starts, self._run_of = np.flatnonzero(is_first), np.cumsum(is_first) - 1
            self._growths = 1 + luck * self.sums_by_run(1 / diagonal)

    def sums_by_run(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts, axis=-1)

    def log_determinant(self) -> float:
        own = np.log(self._diagonal).sum()
        return float(own + np.log(self._growths).sum() if self._luck else own)

    def inverse_diagonal(self) -> Floats:
        shared = self._luck / self._growths[self._run_of] / self._diagonal if self._luck else 0.0
        return (1 - shared) / self._diagonal

    def solve(self, values: Floats) -> Floats:
        """Λ⁻¹ values."""
        if self._luck:
            values = values - self._shared(values, self._growths)
        return values / self._diagonal

    def whiten(self, values: Floats) -> Floats:
        """W values, where Wᵀ W = Λ⁻¹."""
        if self._luck:
            values = values - self._shared(values, self._growths + np.sqrt(self._growths))
        return values / np.sqrt(self._diagonal)

    def _shared(self, values: Floats, divisors: Floats) -> Floats:
        sums = self.sums_by_run(values / self._diagonal)
        return (self._luck * sums / divisors)[..., self._run_of]
