"""The posterior of a sparse process: its predictions, averages and draws.

The kernel is a product, c((v, x_C), z) = c_S(v, z) · c_C(x_C, z). So an average over rows needs
only an average of c_C.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from optuna_pdp._surrogates.base import Average, Columns, Draws, Surrogate
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.likelihood import (
    JITTER,
    NoiseCovariance,
    cholesky,
    solve,
    squared_norms,
)
from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, column_ranks, sample_indices

_MOST_PAIRED_ROWS = 2000  # the prior variance of an average costs the square of this
_CORRELATIONS_AT_ONCE = 1 << 18  # keeps a block of correlations to 2 MB
_CURVE_VALUES_AT_ONCE = 1 << 16  # keeps a block of the rows' curves to half a megabyte
_ROWS_PER_QR = 4096  # bounds the matrix that one QR decomposition takes

_N_FEATURES = 384  # the draws' covariances are then right to about a tenth
_ROWS_PER_DRAWN_BLOCK = 256  # keeps the features of a block of rows below a megabyte
_SLOWEST = 0.5  # the lowest frequency that is sampled on purpose, in radians over a column's range
_FASTEST = 150.0  # the highest


class VarianceParts(NamedTuple):
    """How the data change a variance, in units of the outputscale."""

    explained: Floats  # what knowing the values at the inducing points would remove
    uncertain: Floats  # what returns because those values are not known exactly

    def remaining(self, prior: Floats | float = 1.0) -> Floats:
        """Return the posterior variance, given the prior one in the same units."""
        return np.maximum(prior - self.explained, 0.0) + self.uncertain


class Posterior(Surrogate):
    """A sparse Gaussian process, conditioned on all rows. Its mean is μ + c(x, Z) · weights."""

    has_variance = True
    has_covariance = True

    def __init__(
        self,
        kernel: Kernel,
        inducing: Floats,
        x: Floats,
        y: Floats,
        method: str,
        noises: Floats | None = None,
        runs: Ints | None = None,
    ) -> None:
        """Condition on the values `y` at `x`, a block of rows at a time.

        Args:
            kernel: The hyperparameters.
            inducing: The inducing points Z. If they are all of `x`, the process is exact.
            x: The inputs.
            y: The values.
            method: "fitc" or "vfe".
            noises: Each row's noise variance, in place of the kernel's.
            runs: Neighbouring rows with the same number have the kernel's shared noise in common.
        """
        if noises is None:
            noises = np.full(len(y), kernel.noise)
        self.kernel = kernel
        self.inducing = inducing
        self._factor = cholesky(kernel.correlation(inducing, inducing), JITTER)  # L

        scale = np.sqrt(kernel.outputscale)
        gram = np.zeros((len(inducing), len(inducing)))  # V Λ⁻¹ Vᵀ
        projection = np.zeros(len(inducing))  # V Λ⁻¹ (y - μ)
        for part in self.blocks(len(x)):
            v = scale * solve(self._factor, kernel.correlation(inducing, x[part]))
            diagonal = noises[part]
            if method == "fitc":
                diagonal = diagonal + np.maximum(kernel.outputscale - squared_norms(v), 0.0)
            block_runs = None if runs is None else runs[part]
            covariance = NoiseCovariance(diagonal, block_runs, kernel.shared_noise)
            v = covariance.whiten(v)
            gram += v @ v.T
            projection += v @ covariance.whiten(y[part] - kernel.mean)

        self._b_factor = cholesky(gram, 1.0)
        beta = solve(self._b_factor, solve(self._b_factor, projection), transposed=True)
        self.weights = scale * solve(self._factor, beta, transposed=True)

    def predict(self, x: Floats) -> Floats:
        means = np.empty(len(x))
        for part in self.blocks(len(x)):
            means[part] = self.weights @ self.kernel.correlation(self.inducing, x[part])
        return self.kernel.mean + means

    def variance(self, x: Floats) -> Floats:
        variances = np.empty(len(x))
        for part in self.blocks(len(x)):
            with_inducing = self.kernel.correlation(x[part], self.inducing)
            variances[part] = self.variance_parts(with_inducing).remaining()
        return self.kernel.outputscale * variances

    def run_variance(self, x: Floats) -> Floats:
        return np.full(len(x), self.kernel.total_noise)

    def draws(self, count: int, seed: int, inflation: float = 1.0) -> Draws:
        """Return functions from the posterior, with their variance multiplied by `inflation`."""
        return _Paths(self, count, seed, inflation)

    def gaussian_process(self) -> Surrogate:
        return self

    def relevance(self) -> Floats:
        return self.kernel.relevance

    def predict_mixed(self, a: Floats, b: Floats, column_sets: Sequence[Columns]) -> Floats:
        """Predict at `a` with some columns taken from `b`, once for each set; shape (sets, n).

        A column from `b` multiplies the correlations by one ratio, whichever set it is in.
        """
        kernel = self.kernel
        inducing = self.inducing
        changed = set(kernel.active) & set().union(*column_sets)
        means = np.empty((len(column_sets), len(a)))
        for part in blocks(len(a), len(inducing)):
            at_a = kernel.correlation(a[part], inducing)
            ratios = {}
            for column in changed:
                factor_at_a = kernel.factor(column, a[part, column], inducing[:, column])
                factor_at_b = kernel.factor(column, b[part, column], inducing[:, column])
                ratios[column] = factor_at_b / factor_at_a
            for index, columns in enumerate(column_sets):
                set_ratios = (ratios[column] for column in columns if column in changed)
                means[index, part] = math.prod(set_ratios, start=at_a) @ self.weights
        return kernel.mean + means

    def average_over(self, background: Floats) -> Average:
        return ProcessAverage(self, background)

    def ignores(self, column: int) -> bool:
        return not self.kernel.inverse_lengthscales[column]

    def covariance(self, prior: Floats, a_with_inducing: Floats, b_with_inducing: Floats) -> Floats:
        """Return the posterior covariances between two sets a and b of values or averages.

        The arguments are prior correlations: of a with b, of a with Z, and of b with Z.
        """
        a_whitened = solve(self._factor, a_with_inducing.T)
        b_whitened = solve(self._factor, b_with_inducing.T)
        uncertain = solve(self._b_factor, a_whitened).T @ solve(self._b_factor, b_whitened)
        return self.kernel.outputscale * (prior - a_whitened.T @ b_whitened + uncertain)

    def variance_parts(self, with_inducing: Floats) -> VarianceParts:
        """Return how the data change the variance, for each row of prior correlations with Z.

        It takes triangular solves, since an explicit inverse loses the variance on clustered rows.
        """
        whitened = solve(self._factor, with_inducing.T)
        explained = squared_norms(whitened)
        uncertain = squared_norms(solve(self._b_factor, whitened))
        return VarianceParts(explained, uncertain)

    def update_weights(self, normal: Floats, prior_at_inducing: Floats) -> Floats:
        """Return the weights of c(x, Z) that turn prior draws g into deviations of the posterior.

        They are L⁻ᵀ (R⁻ᵀ ε - L⁻¹ g(Z)), where R is the Cholesky factor of B, and ε is `normal`:
        standard normal numbers. Both arguments have a column for each draw.
        """
        wanted = solve(self._b_factor, normal, transposed=True)
        present = solve(self._factor, prior_at_inducing)
        return solve(self._factor, wanted - present, transposed=True)

    def blocks(self, n_rows: int) -> Iterator[slice]:
        """Split rows into slices whose correlations with Z take little memory."""
        return blocks(n_rows, len(self.inducing), _CORRELATIONS_AT_ONCE)


# Averages in closed form


class ProcessAverage(Average):
    """A process's partial dependence in closed form. The default model adds its link to this.

    The curves of all background rows are one matrix product, and their mean costs one pass over
    the background whatever the points.
    """

    def __init__(
        self,
        posterior: Posterior,
        background: Floats,
        most_paired_rows: int = _MOST_PAIRED_ROWS,
        most_kept: int = 0,
    ) -> None:
        """Prepare the averages over `background`.

        Args:
            posterior: The process.
            background: The inputs to average over.
            most_paired_rows: The size of the sample that gives the prior variance of an average.
            most_kept: The most correlations of one matrix that are kept from curve to curve. That
                pays only where every curve needs each row's own.
        """
        super().__init__(posterior, background)
        self._posterior = posterior
        kernel = posterior.kernel
        inducing = posterior.inducing
        self._sample = background[sample_indices(len(background), most_paired_rows, seed=0)]
        self._with_inducing = _Correlations(kernel, background, inducing, most_kept)
        self._sample_with_itself = _Correlations(kernel, self._sample, self._sample, most_kept)
        self._sample_with_inducing = self._with_inducing
        if len(self._sample) < len(background):
            self._sample_with_inducing = _Correlations(kernel, self._sample, inducing, most_kept)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        curves = np.empty((len(self.background), len(points)))
        for part, block in self._curves_in_blocks(columns, points):
            curves[part] = block
        return curves

    def mean(self, columns: Columns, points: Floats) -> Floats:
        weights = self._with_inducing.mean_without(columns) * self._posterior.weights
        pieces = [at_points @ weights for at_points in self._at_points(columns, points)]
        return self._posterior.kernel.mean + np.concatenate(pieces)

    def mean_variance(self, columns: Columns, points: Floats) -> Floats:
        posterior = self._posterior
        condensed = self._condensed_background(columns)
        n_condensed, n_inducing = condensed.shape
        variances = []
        for at_points in self._at_points(columns, points):
            for part in blocks(len(at_points), condensed.size, _CORRELATIONS_AT_ONCE):
                with_inducing = (at_points[part, None, :] * condensed).reshape(-1, n_inducing)
                by_row = posterior.variance_parts(with_inducing)
                explained = by_row.explained.reshape(-1, n_condensed).sum(axis=1)
                uncertain = by_row.uncertain.reshape(-1, n_condensed).sum(axis=1)
                variances.append(VarianceParts(explained, uncertain).remaining())
        return posterior.kernel.outputscale * np.concatenate(variances)

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        posterior = self._posterior
        # `prior` and `explained` nearly cancel, so both come from the same rows.
        prior = self._sample_with_itself.mean_without(columns).mean()
        of_sample = self._sample_with_inducing.mean_without(columns)
        of_all = self._with_inducing.mean_without(columns)
        variances = []
        for at_points in self._at_points(columns, points):
            explained = posterior.variance_parts(at_points * of_sample).explained
            uncertain = posterior.variance_parts(at_points * of_all).uncertain
            variances.append(VarianceParts(explained, uncertain).remaining(prior))
        return posterior.kernel.outputscale * np.concatenate(variances)

    def _curves_in_blocks(self, columns: Columns, points: Floats) -> Iterator[tuple[slice, Floats]]:
        """Yield slices of the background, each with its rows' own curves."""
        posterior = self._posterior
        at_points = posterior.kernel.correlation_of_points(columns, points, posterior.inducing)
        weighted = (at_points * posterior.weights).T
        for part in blocks(len(self.background), max(weighted.shape), _CURVE_VALUES_AT_ONCE):
            curves = self._with_inducing.without(columns, part) @ weighted
            curves += self._prior_mean(self.background[part], columns, points)
            yield part, curves

    def _prior_mean(self, x: Floats, columns: Columns, points: Floats) -> Floats | float:
        """Return the curves of `x` without the kernel's part."""
        return self._posterior.kernel.mean

    def _condensed_background(self, columns: Columns) -> Floats:
        """Return at most M rows over which a quadratic form sums to its mean over c_C(x_i, Z).

        A quadratic form has the same sum over the rows of a matrix and of its QR factor.
        """
        condensed = np.empty((0, len(self._posterior.inducing)))
        for part in blocks(len(self.background), 1, _ROWS_PER_QR):
            stacked = np.vstack([condensed, self._with_inducing.without(columns, part)])
            condensed = np.asarray(np.linalg.qr(stacked, mode="r"))
        condensed /= np.sqrt(len(self.background))
        return condensed

    def _at_points(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        """Yield c_S(points, Z), in blocks of points."""
        posterior = self._posterior
        for part in posterior.blocks(len(points)):
            yield posterior.kernel.correlation_of_points(columns, points[part], posterior.inducing)


class _Correlations:
    """The correlations c_C(a, b) through all columns but the set ones, and their mean over `a`."""

    def __init__(self, kernel: Kernel, a: Floats, b: Floats, most_kept: int) -> None:
        self._kernel = kernel
        self._a = a
        self._b = b
        self._keeps_whole = len(a) * len(b) <= most_kept
        self._whole: Floats | None = None
        self._mean_by_left_out_column: Floats | None = None

    def without(self, columns: Columns, part: slice = slice(None)) -> Floats:
        """Return c_C(a[part], b), where C is all but these columns.

        If the product over all columns is kept, these are divided out of it.
        """
        kernel = self._kernel
        a = self._a[part]
        b = self._b
        if not self._keeps_whole:
            return kernel.correlation(a, b, kernel.active_except(columns))
        if self._whole is None:
            self._whole = kernel.correlation(self._a, b)
        factors = (kernel.factor(column, a[:, column], b[:, column]) for column in columns)
        return self._whole[part] / math.prod(factors)

    def mean_without(self, columns: Columns) -> Floats:
        """Return the mean of `without` over all rows of `a`, shape (len(b),)."""
        if len(columns) == 1:
            if self._mean_by_left_out_column is None:
                self._mean_by_left_out_column = self._mean_without_each_column()
            return self._mean_by_left_out_column[columns[0]]
        total = np.zeros(len(self._b))
        for part in blocks(len(self._a), len(self._b)):
            total += self.without(columns, part).sum(axis=0)
        return total / len(self._a)

    def _mean_without_each_column(self) -> Floats:
        """Return the mean correlations without each column in turn, shape (D, len(b)).

        Dividing each factor out of the whole product serves all D curves in one pass.
        """
        kernel = self._kernel
        a = self._a
        b = self._b
        sums = np.zeros((a.shape[1], len(b)))
        sum_of_whole = np.zeros(len(b))
        for part in blocks(len(a), len(b)):
            whole = kernel.correlation(a[part], b)
            sum_of_whole += whole.sum(axis=0)
            for column in kernel.active:
                factor = kernel.factor(column, a[part, column], b[:, column])
                sums[column] += (whole / factor).sum(axis=0)
        sums[kernel.inverse_lengthscales == 0] = sum_of_whole
        return sums / len(a)


# Draws


class _Paths:
    """Functions drawn from a posterior by pathwise conditioning (Wilson et al., 2020).

    A function g is drawn from the prior, as a sum of F random cosines, the *features*. Adding
    c(x, Z) times some weights then moves it onto values at the inducing points that are drawn from
    their posterior. The second half of the draws mirrors the first about the mean.
    """

    def __init__(self, posterior: Posterior, count: int, seed: int, inflation: float) -> None:
        kernel = posterior.kernel
        self._kernel = kernel
        self._inducing = posterior.inducing

        rng = np.random.default_rng(seed)
        self._frequencies, shares = _sample_spectrum(kernel, posterior.inducing, rng)
        self._phases = rng.uniform(0, 2 * np.pi, _N_FEATURES)
        amplitudes = np.sqrt(2 * shares)[:, None] * rng.standard_normal((_N_FEATURES, count // 2))
        prior_at_inducing = np.cos(self._angles(posterior.inducing)) @ amplitudes
        normal = rng.standard_normal(prior_at_inducing.shape)
        updates = posterior.update_weights(normal, prior_at_inducing)

        scale = math.sqrt(inflation * kernel.outputscale)
        self._amplitudes = (scale * amplitudes).astype(np.float32)
        # The weights of the mean, and then those of each draw's deviation from it:
        self._weights = np.column_stack([posterior.weights, scale * updates])
        # The latest base and its correlations, as one value, so that threads see them together:
        self._latest_base: tuple[bytes, Floats] = (b"", np.empty(0))

    def __call__(self, x: Floats, base: Floats | None = None) -> Floats:
        half = self._amplitudes.shape[1]
        copy_size = 1 if base is None else len(base)
        values = np.empty((2 * half, len(x)))
        for copies in blocks(len(x) // copy_size, copy_size, _ROWS_PER_DRAWN_BLOCK):
            part = slice(copies.start * copy_size, copies.stop * copy_size)
            weighted_sums = self._with_inducing(x[part], base) @ self._weights
            mean = self._kernel.mean + weighted_sums[:, 0]
            angles = self._angles(x[part]).astype(np.float32)
            prior = np.cos(angles, out=angles) @ self._amplitudes
            deviations = (prior + weighted_sums[:, 1:]).T
            values[:half, part] = mean + deviations
            values[half:, part] = mean - deviations
        return values

    def _angles(self, x: Floats) -> Floats:
        """Return the argument of each feature's cosine, shape (n, F)."""
        return self._kernel.warped(x) @ self._frequencies + self._phases

    def _with_inducing(self, x: Floats, base: Floats | None) -> Floats:
        """Return c(x, Z). Given a `base`, only the changed columns' factors are computed."""
        kernel = self._kernel
        inducing = self._inducing
        if base is None:
            return kernel.correlation(x, inducing)

        copies = x.reshape(-1, *base.shape)
        is_changed = (copies != base).any(axis=(0, 1))
        changed = np.flatnonzero(is_changed & (kernel.inverse_lengthscales > 0)).tolist()
        of_unchanged = self._base_with_inducing(base) / kernel.correlation(base, inducing, changed)
        correlations = np.tile(of_unchanged, (len(copies), 1))
        for column in changed:
            codes, code_by_row = np.unique(x[:, column], return_inverse=True)
            correlations *= kernel.factor(column, codes, inducing[:, column])[code_by_row]
        return correlations

    def _base_with_inducing(self, base: Floats) -> Floats:
        """Return c(base, Z), which is kept for as long as the base stays the same."""
        key, correlations = self._latest_base
        if key != base.tobytes():
            correlations = self._kernel.correlation(base, self._inducing)
            self._latest_base = (base.tobytes(), correlations)
        return correlations


def _sample_spectrum(
    kernel: Kernel, inducing: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the features' frequencies (D, F), and the share of the variance that each carries.

    What the trials leave unknown is fine detail, of which a smooth kernel's own spectrum would
    give hardly a sample. So half of the features are *forced* to vary quickly along a column or
    two, and importance weights undo that.
    """
    # In an order that does not depend on the parameters' names:
    ranks = column_ranks(inducing)
    columns = sorted(kernel.active, key=lambda column: ranks[column])
    may_be_forced = np.arange(_N_FEATURES) % 2 == 0
    chance_of_forcing = min(0.7, 1.5 / max(len(columns), 1))

    frequencies = np.zeros((len(kernel.inverse_lengthscales), _N_FEATURES))
    odds = np.ones(_N_FEATURES)  # a feature's density in the forced half, over that in the other
    for column in columns:
        is_forced = may_be_forced & (rng.random(_N_FEATURES) < chance_of_forcing)
        sample = _choice_frequencies if kernel.categorical[column] else _number_frequencies
        frequencies[column], density_ratios = sample(kernel, column, is_forced, rng)
        odds *= 1 - chance_of_forcing + chance_of_forcing * density_ratios
    importance_weights = 1 / (1 + odds)
    return frequencies, importance_weights / importance_weights.sum()


def _number_frequencies(
    kernel: Kernel, column: int, is_forced: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return a numeric column's frequencies, and each one's forced density over its natural one.

    A Matérn kernel's spectrum is Student's t with 2ν degrees of freedom. A forced frequency is
    log-uniform, with either sign.
    """
    scale = kernel.inverse_lengthscales[column]
    freedom = 2 * kernel.nu
    span = _FASTEST / _SLOWEST
    forced_sizes = _SLOWEST * span ** rng.random(_N_FEATURES)
    forced = forced_sizes * rng.choice([-1, 1], _N_FEATURES)
    natural = scale * rng.standard_t(freedom, _N_FEATURES)
    frequencies = np.where(is_forced, forced, natural)

    peak = math.gamma((freedom + 1) / 2) / math.gamma(freedom / 2) / math.sqrt(freedom * math.pi)
    density = peak / scale * (1 + (frequencies / scale) ** 2 / freedom) ** (-(freedom + 1) / 2)
    sizes = np.abs(frequencies)
    could_be_forced = (sizes >= _SLOWEST) & (sizes <= _FASTEST)
    ratios = 1 / (2 * math.log(span) * np.maximum(sizes, _SLOWEST) * density)
    return frequencies, np.where(could_be_forced, ratios, 0.0)


def _choice_frequencies(
    kernel: Kernel, column: int, is_forced: Bools, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return a categorical's frequencies, and each one's forced density over its natural one.

    Codes are whole numbers, so a frequency that is uniform up to 2π makes any two choices
    uncorrelated. It is 0 as often as they correlate, and never when it is forced.
    """
    correlation = float(kernel.factor(column, np.zeros(1), np.ones(1))[0, 0])
    chance_of_varying = max(1 - correlation, 1e-15)
    varies = is_forced | (rng.random(_N_FEATURES) < chance_of_varying)
    frequencies = np.where(varies, rng.uniform(0, 2 * np.pi, _N_FEATURES), 0.0)
    return frequencies, np.where(varies, 1 / chance_of_varying, 0.0)
