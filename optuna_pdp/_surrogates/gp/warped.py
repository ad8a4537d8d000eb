"""The default model once it is fitted: a process behind a link, and its partial dependence."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._surrogates.base import Z_95, Average, Band, BandSpec, Columns, Draws, Surrogate
from optuna_pdp._surrogates.gp.posterior import Posterior, ProcessAverage
from optuna_pdp._surrogates.linear import Trend
from optuna_pdp._utils.arrays import Floats, Ints, blocks

_N_SEGMENTS = 4096  # the straight pieces of a link: so many that their corners do not show
# Gauss and Hermite's rule, for the mean over normal noise:
_NOISE_NODES, _NOISE_MASSES = np.polynomial.hermite_e.hermegauss(15)

_MOST_BAND_ROWS = 200  # the variance of an average costs the square of this
_MOST_KEPT_CORRELATIONS = 1 << 20  # 8 MB; more are computed anew for each curve
_BAND_LATENTS_AT_ONCE = 1 << 18  # keeps a block of the band's curves to 2 MB
_POINTS_AT_ONCE = 1024  # leaves room for many rows in a block, however fine the grid


@dataclass(frozen=True, eq=False)
class WarpedProcess(Surrogate):
    """The model f = link(z), where the *latent* value z is a process plus any extra term."""

    process: Posterior
    link: Link
    inflation: float = 1.0  # of the process's variance, in every band, interval and draw
    extra_term: Surrogate | None = None  # for what the process's inducing points cannot hold
    evidence: float | None = None

    has_variance = True
    has_covariance = True

    def latent(self, x: Floats) -> Floats:
        """Return the mean of z."""
        z = self.process.predict(x)
        if self.extra_term is not None:
            z += self.extra_term.predict(x)
        return z

    def latent_variance(self, x: Floats) -> Floats:
        """Return the variance of z, without the noise of a run."""
        variance = self.inflation * self.process.variance(x)
        if self.extra_term is not None:
            variance += self.extra_term.variance(x)
        return variance

    def predict(self, x: Floats) -> Floats:
        return self.link(self.latent(x))

    def variance(self, x: Floats) -> Floats:
        """Return the variance of f, with the link taken as straight around the mean of z."""
        return self.link.slope(self.latent(x)) ** 2 * self.latent_variance(x)

    def run_variance(self, x: Floats) -> Floats:
        """Return the variance of a run, from its results one standard deviation to either side."""
        z = self.latent(x)
        deviation = np.sqrt(self.process.run_variance(x))
        above = self.link.of_a_run(z + deviation)
        below = self.link.of_a_run(z - deviation)
        return ((above - below) / 2) ** 2

    def interval(self, x: Floats, of_a_run: bool) -> Band:
        """Return the 95% interval of z, passed through the link and widened to hold the mean."""
        z = self.latent(x)
        variance = self.latent_variance(x)
        link = self.link
        if of_a_run:
            variance += self.process.run_variance(x)
            link = self.link.of_a_run
        half_width = Z_95 * np.sqrt(variance)
        mean = self.link(z)  # Under skewed noise it may lie beyond nearly all runs.
        return np.minimum(link(z - half_width), mean), np.maximum(link(z + half_width), mean)

    def draws(self, count: int, seed: int) -> Draws:
        paths = self.process.draws(count, seed, self.inflation)
        if self.extra_term is None:
            return lambda x, base=None: self.link(paths(x, base))
        extra_draws = self.extra_term.draws(count, seed)
        return lambda x, base=None: self.link(paths(x, base) + extra_draws(x))

    def uncalibrated(self) -> Surrogate:
        return replace(self, inflation=1.0)

    def gaussian_process(self) -> Surrogate:
        return self.process

    def relevance(self) -> Floats:
        """Return ARD's θ, or beside a trend, which has no length scale, each column's variance.

        The process's own variance is then divided among the columns in proportion to θ.
        """
        relevance = self.process.relevance()
        if not isinstance(self.extra_term, Trend):
            return relevance
        shares = relevance / max(relevance.sum(), 1e-300)
        process_variance = self.process.predict(self.process.inducing).var()
        return self.extra_term.term_variances + shares * process_variance

    def predict_mixed(self, a: Floats, b: Floats, column_sets: Sequence[Columns]) -> Floats:
        z = self.process.predict_mixed(a, b, column_sets)
        if self.extra_term is not None:
            z += self.extra_term.predict_mixed(a, b, column_sets)
        return self.link(z)

    def average_over(self, background: Floats) -> Average:
        return _WarpedAverage(self, background)

    def ignores(self, column: int) -> bool:
        return self.process.ignores(column) and self.extra_term is None


class Link:
    """The function from a latent value to the mean of the target, with the noise averaged out.

    It interpolates between precomputed values, which is far quicker than an integral at each call.

    Attributes:
        of_a_run: The link to one run's result, for a latent value that includes the run's noise.
    """

    def __init__(
        self, restore: Callable[[Floats], Floats], domain: tuple[float, float], noise: float = 0.0
    ) -> None:
        """Precompute the link.

        Args:
            restore: The rising function from a run's latent value to its result.
            domain: The lowest and the highest latent value. Beyond them the link is level.
            noise: The variance of a run's latent value.
        """
        knots = np.linspace(*domain, _N_SEGMENTS + 1)
        self._first_knot = domain[0]
        self._spacing = knots[1] - knots[0]
        self.of_a_run: Link
        if noise:
            results = restore(knots[:, None] + np.sqrt(noise) * _NOISE_NODES)
            means = results @ (_NOISE_MASSES / _NOISE_MASSES.sum())
            # Rounding error must not carry a mean past a natural limit.
            self._values = np.clip(means, results[:, 0], results[:, -1])
            self.of_a_run = Link(restore, domain)
        else:
            self._values = restore(knots)
            self.of_a_run = self
        self._rises = np.append(np.diff(self._values), 0.0)

    def __call__(self, z: Floats) -> Floats:
        # In place, since this runs on every row at every point of every curve.
        work, segments = self._locate(z)
        work -= segments
        work *= self._rises.take(segments)
        work += self._values.take(segments)
        return work

    def slope(self, z: Floats) -> Floats:
        """Return the link's derivative at z."""
        _, segments = self._locate(z)
        return self._rises.take(segments) / self._spacing

    def inverse(self, values: Floats) -> Floats:
        """Return the least z that leads to each value; for the link's lowest value, the largest."""
        levels, knot_numbers = np.unique(self._values, return_index=True)
        # The link may start level, so the lowest value belongs to the knot before the first rise.
        knot_numbers[0] = knot_numbers[min(1, len(knot_numbers) - 1)] - 1
        return self._first_knot + self._spacing * np.interp(values, levels, knot_numbers)

    def _locate(self, z: Floats) -> tuple[Floats, Ints]:
        """Return z in units of segments from the first knot, and the segment that each lies in."""
        in_segments = z - self._first_knot
        in_segments /= self._spacing
        in_segments.clip(0, _N_SEGMENTS, out=in_segments)
        return in_segments, in_segments.astype(np.intp)


class _WarpedAverage(ProcessAverage):
    """The process's average, with each row's curve passed through the link before the mean.

    The band is computed on a sample of the background, and moved to the mean of all of it. The
    inherited variances stay those of the process alone.
    """

    def __init__(self, model: WarpedProcess, background: Floats) -> None:
        super().__init__(model.process, background, _MOST_BAND_ROWS, _MOST_KEPT_CORRELATIONS)
        self._model = model

    def mean(self, columns: Columns, points: Floats) -> Floats:
        totals = []
        for part in blocks(len(points), 1, _POINTS_AT_ONCE):
            in_blocks = self._curves_in_blocks(columns, points[part])
            totals.append(np.sum([curves.sum(axis=0) for _, curves in in_blocks], axis=0))
        return np.hstack(totals) / len(self.background)

    def band(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Band:
        edges = [
            self._edges(spec.for_points(part), columns, points[part], mean[part])
            for part in blocks(len(points), _MOST_BAND_ROWS, _BAND_LATENTS_AT_ONCE)
        ]
        lower, upper = np.hstack(edges)
        return np.minimum(lower, mean), np.maximum(upper, mean)

    def _curves_in_blocks(self, columns: Columns, points: Floats) -> Iterator[tuple[slice, Floats]]:
        for part, z in super()._curves_in_blocks(columns, points):
            yield part, self._model.link(z)

    def _edges(self, spec: BandSpec, columns: Columns, points: Floats, mean: Floats) -> Floats:
        """Return the band's edges, shape (2, G).

        They are the curve when every row's latent value moves by 1.96 standard deviations of the
        latent curve.
        """
        model = self._model
        process = self._posterior
        at_sample = self._sample_with_inducing.without(columns)
        at_points = process.kernel.correlation_of_points(columns, points, process.inducing)
        z = at_sample @ (at_points * process.weights).T
        z += self._prior_mean(self._sample, columns, points)

        if spec.kind == "posterior":
            variance = self._variance_of_weighted_mean(columns, z, at_sample, at_points)
        else:
            variance = self.variance(spec, columns, points)
        variance = model.inflation * variance
        if model.extra_term is not None:
            variance += model.extra_term.average_over(self.background).variance(
                spec, columns, points
            )

        half_width = Z_95 * np.sqrt(variance)
        sample_mean = model.link(z).mean(axis=0)
        sample_lower = model.link(z - half_width).mean(axis=0)
        sample_upper = model.link(z + half_width).mean(axis=0)
        return self._recentre(np.array([sample_lower, sample_upper]), sample_mean, mean)

    def _variance_of_weighted_mean(
        self, columns: Columns, z: Floats, at_sample: Floats, at_points: Floats
    ) -> Floats:
        """Return the variance of the process's mean over the sample, shape (G,).

        A row counts in the curve's variance as steeply as the link rises at its latent value `z`.
        `at_sample` is c_C(sample, Z), and `at_points` is c_S(points, Z).
        """
        weights = self._model.link.slope(z) + 1e-300  # equal, where the link is level at all rows
        weights /= weights.sum(axis=0)
        prior = ((self._sample_with_itself.without(columns) @ weights) * weights).sum(axis=0)
        parts = self._posterior.variance_parts(at_points * (weights.T @ at_sample))
        return self._posterior.kernel.outputscale * parts.remaining(prior)

    def _recentre(self, sample_edges: Floats, sample_mean: Floats, mean: Floats) -> Floats:
        """Move a band from around the sample's mean to around that of the whole background.

        Each edge keeps its fraction of the way to its end of the link, and so never passes a limit.
        """
        ends = self._model.link(np.array([[-np.inf], [np.inf]]))
        room = ends - sample_mean
        fractions = np.zeros_like(room)
        np.divide(sample_edges - sample_mean, room, out=fractions, where=room != 0)
        return np.clip(mean + fractions * (ends - mean), *ends)

    def _prior_mean(self, x: Floats, columns: Columns, points: Floats) -> Floats | float:
        """Return the latent curves of `x` without the kernel's part: μ plus any extra term."""
        level = self._posterior.kernel.mean
        if self._model.extra_term is None:
            return level
        return level + self._model.extra_term.average_over(x).individual(columns, points)
