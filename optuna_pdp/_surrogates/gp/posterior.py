"""The posterior given a kernel and inducing points, and its averages in closed form.

The kernel is a product, c((v, x_C), z) = c_S(v, z) · c_C(x_C, z), so an average over rows needs
only an average of c_C.

The variance of a posterior's mean by source, exactly, for independent inputs.

The mean is Σ_m w_m Π_d c_d(x_d, z_m), so every term is a product of one-dimensional integrals.

Functions drawn from a posterior by pathwise conditioning (Wilson et al., 2020).

A function g is drawn from the prior, as a sum of F random cosines. Adding c(x, Z) times some
weights then moves it onto values at the inducing points that are drawn from their posterior.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from optuna_pdp._surrogates.base import Anova, Average, Columns, Draws, Surrogate
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.likelihood import JITTER, Noise, cholesky, solve, squared_norms
from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, column_ranks, sample_indices

MAX_PAIRED_ROWS = 2000  # the prior variance of an average costs the square of this
_ALGEBRA_BLOCK = 1 << 18


class Posterior(Surrogate):
    """Factorised once, from all rows, a block at a time. Its mean is μ + c(x, Z) · weights."""

    has_variance = True
    has_covariance = True
    has_exact_anova = True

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
        """`noises` gives each row a noise of its own. Neighbouring rows with the same number in
        `runs` share the kernel's luck."""
        noises = np.full(len(y), kernel.noise) if noises is None else noises
        self.kernel, self.inducing = kernel, inducing
        self._factor = cholesky(kernel.correlation(inducing, inducing), JITTER)
        scale = np.sqrt(kernel.signal)
        gram, projection = np.zeros((len(inducing), len(inducing))), np.zeros(len(inducing))
        for part in self.blocks(len(x)):
            v = scale * solve(self._factor, kernel.correlation(inducing, x[part]))
            unexplained = np.maximum(kernel.signal - squared_norms(v), 0.0)
            diagonal = noises[part] + unexplained * (method == "fitc")
            noise = Noise(diagonal, None if runs is None else runs[part], kernel.luck)
            v = noise.whiten(v)
            gram += v @ v.T
            projection += v @ noise.whiten(y[part] - kernel.mean)
        self._b_factor = cholesky(gram, 1.0)
        beta = solve(self._b_factor, solve(self._b_factor, projection), transposed=True)
        self.weights = scale * solve(self._factor, beta, transposed=True)

    def blocks(self, n_rows: int) -> Iterator[slice]:
        return blocks(n_rows, len(self.inducing), _ALGEBRA_BLOCK)

    def predict(self, x: Floats) -> Floats:
        means = np.empty(len(x))
        for part in self.blocks(len(x)):
            means[part] = self.weights @ self.kernel.correlation(self.inducing, x[part])
        return self.kernel.mean + means

    def variance(self, x: Floats) -> Floats:
        variances = np.empty(len(x))
        for part in self.blocks(len(x)):
            explained, uncertain = self.split(self.kernel.correlation(x[part], self.inducing))
            variances[part] = np.maximum(1 - explained, 0.0) + uncertain
        return self.kernel.signal * variances

    def run_variance(self, x: Floats) -> Floats:
        return np.full(len(x), self.kernel.noise + self.kernel.luck)

    def draws(self, count: int, seed: int, of_runs: bool = False, inflation: float = 1.0) -> Draws:
        """`inflation` multiplies the variance of the functions."""

        def condition(normal: Floats, prior: Floats) -> Floats:
            """L⁻ᵀ (B⁻ᵀ ε - L⁻¹ g(Z)), where B stands for its own factor."""
            whitened = solve(self._b_factor, normal, transposed=True) - solve(self._factor, prior)
            return solve(self._factor, whitened, transposed=True)

        paths = Paths(self.kernel, self.inducing, self.weights, condition, count, seed, inflation)
        if not of_runs:
            return paths
        noise = noise_of_runs(self.kernel.noise + self.kernel.luck, count, seed)
        return lambda x, base=None: paths(x, base) + noise

    def gaussian_process(self) -> Surrogate:
        return self

    def covariance(self, prior: Floats, a: Floats, b: Floats) -> Floats:
        """Of two sets of functionals, from their correlations with each other and with Z."""
        left, right = solve(self._factor, a.T), solve(self._factor, b.T)
        returned = solve(self._b_factor, left).T @ solve(self._b_factor, right)
        return self.kernel.signal * (prior - left.T @ right + returned)

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        """A column from `b` multiplies the kernel by one ratio, whichever set it is in."""
        kernel, z, means = self.kernel, self.inducing, np.empty((len(taken), len(a)))
        changed = {column for columns in taken for column in columns if kernel.rates[column]}
        for part in blocks(len(a), len(z)):
            whole = kernel.correlation(a[part], z)
            ratios = {
                c: kernel.factor(c, b[part, c], z[:, c]) / kernel.factor(c, a[part, c], z[:, c])
                for c in changed
            }
            for index, columns in enumerate(taken):
                mixed = math.prod((ratios[c] for c in columns if c in changed), start=whole)
                means[index, part] = mixed @ self.weights
        return kernel.mean + means

    def relevance(self) -> Floats:
        return self.kernel.relevance

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        return ExactAnova(self.kernel, self.inducing, self.weights, quadratures)

    def split(self, correlations: Floats) -> tuple[Floats, Floats]:
        """For rows of correlations with Z: the share of the prior variance that the inducing
        values explain, and the share that returns because those values are uncertain.

        Triangular solves, since an explicit inverse loses the variance on clustered rows.
        """
        whitened = solve(self._factor, correlations.T)
        return squared_norms(whitened), squared_norms(solve(self._b_factor, whitened))

    def over(self, rows: Floats) -> Average:
        return _ClosedFormAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return not self.kernel.rates[column]


class _MeanCorrelation:
    """The mean over `rows` of their correlation with each of `others`, less some columns."""

    def __init__(self, kernel: Kernel, rows: Floats, others: Floats) -> None:
        self._kernel, self._rows, self._others = kernel, rows, others
        self._without_one: Floats | None = None

    def without(self, columns: Columns) -> Floats:
        kernel, rows, others = self._kernel, self._rows, self._others
        if len(columns) > 1:
            kept = [column for column in kernel.active if column not in columns]
            parts = (
                kernel.correlation(rows[p], others, kept) for p in blocks(len(rows), len(others))
            )
            return sum((part.sum(axis=0) for part in parts), np.zeros(len(others))) / len(rows)
        if self._without_one is None:
            # Dividing each factor out of the whole product serves all D curves in one pass.
            sums, whole_sum = np.zeros((rows.shape[1], len(others))), np.zeros(len(others))
            for part in blocks(len(rows), len(others)):
                whole = kernel.correlation(rows[part], others)
                whole_sum += whole.sum(axis=0)
                for c in kernel.active:
                    sums[c] += (whole / kernel.factor(c, rows[part, c], others[:, c])).sum(axis=0)
            sums[kernel.rates == 0] = whole_sum
            self._without_one = sums / len(rows)
        return self._without_one[columns[0]]


class _ClosedFormAverage(Average):
    def __init__(self, posterior: Posterior, rows: Floats) -> None:
        super().__init__(posterior, rows)
        self._posterior = posterior
        kernel, inducing = posterior.kernel, posterior.inducing
        self._with_inducing = self._sample_with_inducing = _MeanCorrelation(kernel, rows, inducing)
        sample = rows[sample_indices(len(rows), MAX_PAIRED_ROWS, seed=0)]
        self._sample_with_itself = _MeanCorrelation(kernel, sample, sample)
        if len(sample) < len(rows):
            self._sample_with_inducing = _MeanCorrelation(kernel, sample, inducing)

    def mean(self, columns: Columns, points: Floats) -> Floats:
        weights = self._with_inducing.without(columns) * self._posterior.weights
        parts = [at_set @ weights for at_set in self._at_points(columns, points)]
        return self._posterior.kernel.mean + np.concatenate(parts)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        result = np.empty((len(self.rows), len(points)))
        for part in self._posterior.blocks(len(self.rows)):
            weighted = self._at_rows(columns, part) * self._posterior.weights
            result[part] = np.hstack([weighted @ s.T for s in self._at_points(columns, points)])
        result += self._posterior.kernel.mean
        return result

    def mean_variance(self, columns: Columns, points: Floats) -> Floats:
        # A quadratic form has the same sum over the rows of a matrix and of its QR factor.
        posterior = self._posterior
        summary = np.empty((0, len(posterior.inducing)))
        for part in blocks(len(self.rows), 1, 4096):
            stacked = np.vstack([summary, self._at_rows(columns, part)])
            summary = np.asarray(np.linalg.qr(stacked, mode="r"))
        summary /= np.sqrt(len(self.rows))
        variances = []
        for at_set in self._at_points(columns, points):
            for part in blocks(len(at_set), summary.size, _ALGEBRA_BLOCK):
                stacked = (at_set[part, None, :] * summary).reshape(-1, summary.shape[1])
                shares = np.reshape(posterior.split(stacked), (2, -1, len(summary)))
                explained, uncertain = shares.sum(axis=2)
                variances.append(np.maximum(1 - explained, 0.0) + uncertain)
        return posterior.kernel.signal * np.concatenate(variances)

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        posterior = self._posterior
        # `prior` and `explained` nearly cancel, so both come from the same rows.
        prior = self._sample_with_itself.without(columns).mean()
        of_sample = self._sample_with_inducing.without(columns)
        of_all = self._with_inducing.without(columns)
        variances = []
        for at_set in self._at_points(columns, points):
            explained = posterior.split(at_set * of_sample)[0]
            uncertain = posterior.split(at_set * of_all)[1]
            variances.append(np.maximum(prior - explained, 0.0) + uncertain)
        return posterior.kernel.signal * np.concatenate(variances)

    def _at_points(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        """c_S(points, Z), in blocks of points."""
        posterior = self._posterior
        for part in posterior.blocks(len(points)):
            yield posterior.kernel.partial(columns, points[part], posterior.inducing)

    def _at_rows(self, columns: Columns, part: slice) -> Floats:
        """c_C(rows, Z)."""
        kernel = self._posterior.kernel
        kept = [column for column in kernel.active if column not in columns]
        return kernel.correlation(self.rows[part], self._posterior.inducing, kept)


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
