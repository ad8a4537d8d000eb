"""Functions drawn from a posterior by pathwise conditioning (Wilson et al., 2020).

A function g is drawn from the prior, as a sum of F random cosines. Adding c(x, Z) times some
weights then moves it onto values at the inducing points that are drawn from their posterior.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._utils.arrays import Bools, Floats, blocks, column_ranks

N_FEATURES = 384  # the draws' covariances are then right to about a tenth
_SLOWEST, _FASTEST = 0.5, 150.0  # the frequencies, by range, that are sampled on purpose


class Paths:
    """Draws of one process. The second half mirrors the first about the mean."""

    def __init__(
        self,
        kernel: Kernel,
        inducing: Floats,
        weights: Floats,
        condition: Callable[[Floats, Floats], Floats],
        count: int,
        seed: int,
        inflation: float,
    ) -> None:
        """`weights` are those of the mean. `condition` gives those of the draws, from standard
        normal numbers and from g(Z). `inflation` multiplies the variance."""
        rng, scale = np.random.default_rng(seed), math.sqrt(inflation * kernel.signal)
        self._kernel, self._inducing = kernel, inducing
        self._frequencies, masses = _spectrum(kernel, inducing, rng)
        self._phases = rng.uniform(0, 2 * np.pi, N_FEATURES)
        amplitudes = np.sqrt(2 * masses)[:, None] * rng.standard_normal((N_FEATURES, count // 2))
        at_inducing = np.cos(kernel.bent(inducing) @ self._frequencies + self._phases) @ amplitudes
        updates = condition(rng.standard_normal(at_inducing.shape), at_inducing)
        self._amplitudes = (scale * amplitudes).astype(np.float32)
        self._weights = np.column_stack([weights, scale * updates])
        self._latest: tuple[bytes, Floats] = (b"", np.empty(0))

    def __call__(self, x: Floats, base: Floats | None = None) -> Floats:
        half = self._amplitudes.shape[1]
        found, size = np.empty((2 * half, len(x))), 1 if base is None else len(base)
        for copies in blocks(len(x) // size, size, 256):
            part = slice(copies.start * size, copies.stop * size)
            sums = self._correlations(x[part], base) @ self._weights
            angles = self._kernel.bent(x[part]) @ self._frequencies + self._phases
            angles = angles.astype(np.float32)
            deviations = (np.cos(angles, out=angles) @ self._amplitudes + sums[:, 1:]).T
            mean = self._kernel.mean + sums[:, 0]
            found[:half, part], found[half:, part] = mean + deviations, mean - deviations
        return found

    def _correlations(self, x: Floats, base: Floats | None) -> Floats:
        """c(x, Z). From those of `base`, the changed columns' factors are exchanged."""
        kernel, inducing = self._kernel, self._inducing
        if base is None:
            return kernel.correlation(x, inducing)
        copies = x.reshape(-1, *base.shape)
        changed = np.flatnonzero((copies != base).any(axis=(0, 1)) & (kernel.rates > 0)).tolist()
        key, whole = self._latest
        if key != base.tobytes():
            whole = kernel.correlation(base, inducing)
            self._latest = (base.tobytes(), whole)
        found = np.tile(whole / kernel.correlation(base, inducing, changed), (len(copies), 1))
        for column in changed:
            codes, places = np.unique(x[:, column], return_inverse=True)
            found *= kernel.factor(column, codes, inducing[:, column])[places]
        return found


def _spectrum(kernel: Kernel, inducing: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Frequencies (D, F) of the kernel, and the share of the variance that each feature carries.

    What the trials leave unknown is fine detail, of which a smooth kernel's own spectrum would
    give hardly a sample. So half of the features vary quickly along a column or two, and
    importance weights undo that.
    """
    ranks = column_ranks(inducing)
    columns = sorted(kernel.active, key=lambda column: ranks[column])
    frequencies = np.zeros((len(kernel.rates), N_FEATURES))
    odds, chance = np.ones(N_FEATURES), min(0.7, 1.5 / max(len(columns), 1))
    for column in columns:
        is_forced = (np.arange(N_FEATURES) % 2 == 0) & (rng.random(N_FEATURES) < chance)
        sample = _choice_frequencies if kernel.categorical[column] else _number_frequencies
        frequencies[column], ratios = sample(kernel, column, is_forced, rng)
        odds *= 1 - chance + chance * ratios
    masses = 1 / (1 + odds)
    return frequencies, masses / masses.sum()


def _number_frequencies(
    kernel: Kernel, column: int, is_forced: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """A Matérn kernel's spectrum is Student's t. With each frequency comes the ratio of its
    density among the forced features to its density there."""
    rate, freedom, span = kernel.rates[column], 3 if kernel.rough else 5, _FASTEST / _SLOWEST
    forced = _SLOWEST * span ** rng.random(N_FEATURES) * rng.choice([-1, 1], N_FEATURES)
    frequencies = np.where(is_forced, forced, rate * rng.standard_t(freedom, N_FEATURES))
    peak = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    density = peak / rate * (1 + (frequencies / rate) ** 2 / freedom) ** (-(freedom + 1) / 2)
    sizes = np.abs(frequencies)
    is_within = (sizes >= _SLOWEST) & (sizes <= _FASTEST)
    return frequencies, is_within / (2 * math.log(span) * np.maximum(sizes, _SLOWEST) * density)


def _choice_frequencies(
    kernel: Kernel, column: int, is_forced: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """As for a number. Codes are whole, so a frequency that is uniform up to 2π makes any two
    choices uncorrelated; it is 0 as often as they correlate."""
    apart = max(1 - float(kernel.factor(column, np.zeros(1), np.ones(1))[0, 0]), 1e-15)
    varies = is_forced | (rng.random(N_FEATURES) < apart)
    return varies * rng.uniform(0, 2 * np.pi, N_FEATURES), varies / apart


def noise_of_runs(variance: float, count: int, seed: int) -> Floats:
    """One deviation for each draw, at evenly spaced quantiles; shape (count, 1)."""
    from scipy.special import ndtri

    quantiles = np.random.default_rng([seed, 1]).permutation((np.arange(count) + 0.5) / count)
    return math.sqrt(variance) * ndtri(quantiles)[:, None]
