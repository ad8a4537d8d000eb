"""The way back from a process to the target, as a table: one look-up is far quicker than an
integral.

A process behind a link, and its averages over rows.

Terms beside the process, for what a hundred inducing points cannot hold.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.base import (
    Z_95,
    Average,
    Band,
    BandSpec,
    Columns,
    Draws,
    Surrogate,
    TrainingData,
)
from optuna_pdp._surrogates.gp.fit import MAX_SEARCH_ROWS
from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.linear import Additive, Features, Line, LineAverage
from optuna_pdp._utils.arrays import Floats, Ints, blocks, group_means, sample_indices

_SIZE = 4096
_NODES, _MASSES = np.polynomial.hermite_e.hermegauss(15)


class Link:
    """From a process's value to the mean of the target, with the process's noise averaged out.

    It is level beyond `reach`.
    """

    def __init__(
        self, restore: Callable[[Floats], Floats], reach: tuple[float, float], noise: float = 0.0
    ) -> None:
        z = np.linspace(*reach, _SIZE + 1)
        self._start, self._pitch = reach[0], z[1] - z[0]
        means = restore(z)
        if noise:
            runs = restore(z[:, None] + np.sqrt(noise) * _NODES)
            means = np.clip(runs @ (_MASSES / _MASSES.sum()), runs[:, 0], runs[:, -1])
        self.run: Link = Link(restore, reach) if noise else self  # to one run's value
        self._values, self._rises = means, np.append(np.diff(means), 0.0)

    def __call__(self, z: Floats) -> Floats:
        place, cell = self._locate(z)
        place -= cell
        place *= self._rises.take(cell)
        place += self._values.take(cell)
        return place

    def slope(self, z: Floats) -> Floats:
        return self._rises.take(self._locate(z)[1]) / self._pitch

    def inverse(self, values: Floats) -> Floats:
        """The least z that leads to each value."""
        levels, firsts = np.unique(self._values, return_index=True)
        firsts[0] = firsts[min(1, len(firsts) - 1)] - 1
        return self._start + self._pitch * np.interp(values, levels, firsts)

    def _locate(self, z: Floats) -> tuple[Floats, np.ndarray]:
        place = z - self._start
        place /= self._pitch
        place.clip(0, _SIZE, out=place)
        return place, place.astype(np.intp)


_BAND_ROWS = 200  # the variance of an average costs the square of this
_BLOCK = 1 << 16
_MOST_KEPT_CORRELATIONS = 1 << 20


@dataclass(frozen=True, eq=False)
class WarpedProcess(Surrogate):
    """f = link(z), where the *latent* value z is that of the process plus the offsets."""

    process: Posterior
    link: Link
    inflation: float = 1.0  # of the process's variance, in every band, interval and draw
    offsets: Surrogate | None = None
    evidence: float | None = None

    has_variance = True
    has_covariance = True

    def latent(self, x: Floats) -> Floats:
        return self.process.predict(x) + (self.offsets.predict(x) if self.offsets else 0.0)

    def latent_variance(self, x: Floats) -> Floats:
        own = self.inflation * self.process.variance(x)
        return own + (self.offsets.variance(x) if self.offsets else 0.0)

    def predict(self, x: Floats) -> Floats:
        return self.link(self.latent(x))

    def variance(self, x: Floats) -> Floats:
        return self.link.slope(self.latent(x)) ** 2 * self.latent_variance(x)

    def run_variance(self, x: Floats) -> Floats:
        z, deviation = self.latent(x), np.sqrt(self.process.run_variance(x))
        return ((self.link.run(z + deviation) - self.link.run(z - deviation)) / 2) ** 2

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        z, link = self.latent(x), self.link.run if of_a_run else self.link
        reach = Z_95 * np.sqrt(self.latent_variance(x) + of_a_run * self.process.run_variance(x))
        mean = self.link(z)  # Under skewed noise it may lie beyond nearly all runs.
        return np.minimum(link(z - reach), mean), np.maximum(link(z + reach), mean)

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        paths = self.process.draws(count, seed, of_runs, self.inflation)
        offsets = self.offsets.draws(count, seed) if self.offsets else lambda x: 0.0
        link = self.link.run if of_runs else self.link
        return lambda x, base=None: link(paths(x, base) + offsets(x))

    def uncalibrated(self) -> Surrogate:
        return replace(self, inflation=1.0)

    def gaussian_process(self) -> Surrogate:
        return self.process

    def relevance(self) -> Floats:
        """A trend has no length scale, so beside one each column counts by its variance."""
        own = self.process.relevance()
        if not isinstance(self.offsets, Trend):
            return own
        variance = self.process.predict(self.process.inducing).var()
        return self.offsets.spreads + own / max(own.sum(), 1e-300) * variance

    def predict_mixed(self, a: Floats, b: Floats, taken: Sequence[Columns]) -> Floats:
        offsets = self.offsets.predict_mixed(a, b, taken) if self.offsets else 0.0
        return self.link(self.process.predict_mixed(a, b, taken) + offsets)

    def over(self, rows: Floats) -> Average:
        return _WarpedAverage(self, rows)

    def ignores(self, column: int) -> bool:
        return self.process.ignores(column) and not self.offsets


class _Correlations:
    """c_C(rows, others). The whole product is kept, and the set columns are divided out of it."""

    def __init__(self, kernel: Kernel, rows: Floats, others: Floats) -> None:
        self._kernel, self._rows, self._others = kernel, rows, others
        self._whole: Floats | None = None

    def without(self, columns: Columns, part: slice = slice(None)) -> Floats:
        kernel, rows, others = self._kernel, self._rows[part], self._others
        if len(self._rows) * len(others) > _MOST_KEPT_CORRELATIONS:
            return kernel.correlation(rows, others, set(kernel.active).difference(columns))
        if self._whole is None:
            self._whole = kernel.correlation(self._rows, others)
        factors = (kernel.factor(c, rows[:, c], others[:, c]) for c in columns)
        return self._whole[part] / math.prod(factors)


class _WarpedAverage(Average):
    def __init__(self, model: WarpedProcess, rows: Floats) -> None:
        super().__init__(model, rows)
        self._model, self._process = model, model.process
        self._sample = sample = rows[sample_indices(len(rows), _BAND_ROWS, seed=0)]
        kernel, inducing = model.process.kernel, model.process.inducing
        self._with_inducing = self._sample_with_inducing = _Correlations(kernel, rows, inducing)
        if len(sample) < len(rows):
            self._sample_with_inducing = _Correlations(kernel, sample, inducing)
        self._sample_with_itself = _Correlations(kernel, sample, sample)

    def individual(self, columns: Columns, points: Floats) -> Floats:
        return np.vstack(list(self._in_blocks(columns, points)))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        sums = [
            np.sum([block.sum(axis=0) for block in self._in_blocks(columns, points[part])], axis=0)
            for part in blocks(len(points), 1, 1024)
        ]
        return np.hstack(sums) / len(self.rows)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        parts = blocks(len(points), _BAND_ROWS, 4 * _BLOCK)
        lower, upper = np.hstack(
            [self._edges(spec.at(p), columns, points[p], mean[p]) for p in parts]
        )
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def _in_blocks(self, columns: Columns, points: Floats) -> Iterator[Floats]:
        process = self._process
        weighted = (process.kernel.partial(columns, points, process.inducing) * process.weights).T
        for part in blocks(len(self.rows), max(weighted.shape), _BLOCK):
            z = self._with_inducing.without(columns, part) @ weighted
            yield self._model.link(z + self._level(self.rows[part], columns, points))

    def _edges(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Floats:
        """The curve when every row's latent value moves by 1.96 of the curve's deviations."""
        model, process, link = self._model, self._process, self._model.link
        at_rows = self._sample_with_inducing.without(columns)
        at_points = process.kernel.partial(columns, points, process.inducing)
        z = at_rows @ (at_points * process.weights).T + self._level(self._sample, columns, points)
        if spec.kind == "posterior":
            # A row counts in the curve's variance as steeply as the link rises there.
            shares = link.slope(z) + 1e-300
            shares /= shares.sum(axis=0)
            prior = ((self._sample_with_itself.without(columns) @ shares) * shares).sum(axis=0)
            explained, uncertain = process.split(at_points * (shares.T @ at_rows))
            variance = process.kernel.signal * (np.maximum(prior - explained, 0.0) + uncertain)
        else:
            variance = process.over(self.rows).variance(spec, columns, points)
        variance = model.inflation * variance
        if model.offsets:
            variance += model.offsets.over(self.rows).variance(spec, columns, points)
        reach = Z_95 * np.sqrt(variance)
        moved = np.array([link(z + side * reach).mean(axis=0) for side in (-1, 0, 1)])
        # From the sample's level to that of all rows: each edge keeps its share of the way to
        # its end of the link, and so never passes a limit.
        ends = link(np.array([[-np.inf], [np.inf]]))
        room = ends - moved[1]
        shares = np.divide(moved[::2] - moved[1], room, out=np.zeros_like(room), where=room != 0)
        return np.clip(mean + shares * (ends - mean), *ends)

    def _level(self, rows: Floats, columns: Columns, points: Floats) -> Floats | float:
        """The latent value without the kernel's part."""
        offsets, mean = self._model.offsets, self._process.kernel.mean
        return mean + offsets.over(rows).individual(columns, points) if offsets else mean


_PENALTIES = np.logspace(-3, 4, 29)
_OVERFIT_GUARD = 1.4  # on generalised cross-validation's degrees of freedom


class Trend(Line):
    """A slope for each number and an effect for each choice, with independent errors."""

    has_variance = True

    def __init__(self, function: Additive, errors: Additive, x: Floats) -> None:
        """`errors` holds the standard deviation of each slope and effect, and `x` the rows."""
        super().__init__(function)
        self.errors = errors
        self.spreads = np.array([function.terms((c,), x[:, [c]]).var() for c in range(x.shape[1])])
        squares = np.concatenate([0 * errors.coefficients, errors.coefficients**2])
        self.variances = Additive(np.zeros(1), squares, {c: t**2 for c, t in errors.tables.items()})

    def variance(self, x: Floats) -> Floats:
        return self.variances(x)[:, 0]

    def draws(self, count: int, seed: int, of_runs: bool = False) -> Draws:
        def drawn(deviations: Floats) -> Floats:
            half = deviations * rng.standard_normal((*deviations.shape[:-1], count // 2))
            return np.concatenate([half, -half], axis=-1)

        rng = np.random.default_rng([seed, 2])
        tables = {column: drawn(table) for column, table in self.errors.tables.items()}
        errors = Additive(np.zeros(count), drawn(self.errors.coefficients), tables)
        return lambda x, base=None: (self.function(x) + errors(x)).T

    def over(self, rows: Floats) -> Average:
        return _TrendAverage(self, rows)


class _TrendAverage(LineAverage):
    def __init__(self, trend: Trend, rows: Floats) -> None:
        super().__init__(trend, rows)
        self._variances = trend.variances

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        variances, rows = self._variances, self.rows
        others = variances(rows) - variances.terms(columns, rows[:, list(columns)])
        return variances.terms(columns, points)[:, 0] + max(0.0, others.mean()) / len(rows)


def choice_effects(problem: TrainingData, columns: Ints, residuals: Floats) -> Trend:
    """An effect for each choice of these columns, shrunk as far as noise explains their spread."""
    codes = {int(column): problem.x[:, column].astype(np.intp) for column in columns}
    effects = {column: np.zeros(problem.n_choices[column]) for column in codes}
    errors, left = dict(effects), residuals - residuals.mean()
    for column, at in 3 * list(codes.items()):  # Backfitting settles within a few rounds.
        left = left + effects[column][at]
        effects[column], errors[column] = _shrunk_means(at, left, len(effects[column]))
        left = left - effects[column][at]
    nothing = Additive(np.zeros(1), np.zeros((1, problem.x.shape[1], 1)), {})
    function, deviations = (
        replace(nothing, tables={column: table[:, None] for column, table in tables.items()})
        for tables in (effects, errors)
    )
    return Trend(function, deviations, problem.x)


def _shrunk_means(groups: Ints, values: Floats, n_groups: int) -> tuple[Floats, Floats]:
    """Posterior means and standard deviations in a one-way model of random effects."""
    counts, means = np.bincount(groups, minlength=n_groups), group_means(groups, values, n_groups)
    spare = len(values) - np.count_nonzero(counts)
    within = np.sum((values - means[groups]) ** 2) / spare if spare else values.var()
    within = max(float(within), 1e-12)
    excess = float(np.mean(means[counts > 0] ** 2 - within / counts[counts > 0]))
    between = max(excess, 1e-3 * within)
    variances = 1 / (1 / between + counts / within)
    return variances * counts / within * means, np.sqrt(variances)


def beside_choices(problem: TrainingData, columns: Ints) -> Floats:
    """The part of the values that a cubic in each other column explains, by least squares with a
    mean for each choice of these columns."""
    others = np.setdiff1d(np.flatnonzero(problem.varying), columns)
    if not len(others):
        return np.zeros(len(problem.y))
    features = Features(problem.x, problem.n_choices, others, degree=3).matrix
    within = np.vstack([problem.y, features.T])
    for codes in 3 * list(problem.x[:, columns].T.astype(np.intp)):
        within -= np.array([group_means(codes, row)[codes] for row in within])
    own, design = within[0], within[1:]
    return features @ np.linalg.solve(design @ design.T + 1e-6 * np.eye(len(design)), design @ own)


def linear_trend(problem: TrainingData) -> tuple[Trend, float]:
    """Ridge regression at the penalty that generalised cross-validation picks, and its error."""
    rows = sample_indices(len(problem.y), 2 * MAX_SEARCH_ROWS, problem.seed)
    x, y, columns = problem.x[rows], problem.y[rows], np.flatnonzero(problem.varying)
    features = Features(x, problem.n_choices, columns, degree=1)
    left, singular, right = np.linalg.svd(features.matrix, full_matrices=False)
    projected = left.T @ (y - y.mean())
    kept = singular**2 / (singular**2 + _PENALTIES[:, None])
    squares = np.sum((y[:, None] - y.mean() - left @ (kept * projected).T) ** 2, axis=0)
    spare = np.maximum(len(y) - 1 - _OVERFIT_GUARD * kept.sum(axis=1), 1e-3)
    errors = squares * len(y) / spare**2
    best = errors.argmin()
    inverse = 1 / (singular**2 + _PENALTIES[best])
    weights = right.T @ (inverse * singular * projected)
    deviations = np.sqrt(errors[best] * (right.T**2 @ inverse))
    function = features.function(weights[:, None], y.mean()[None])
    spread = features.function(deviations[:, None], np.zeros(1))
    # A choice's indicator lies at most half a unit from its middle.
    halves = {column: table / 2 for column, table in spread.tables.items()}
    return Trend(function, replace(spread, tables=halves), x), float(errors[best])
