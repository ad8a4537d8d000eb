"""What needs the covariances between points: joint draws, and what a new run would teach."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from optuna_pdp._arrays import Floats, Ints
from optuna_pdp._surrogates.gp.linalg import cholesky

if TYPE_CHECKING:
    from optuna_pdp._surrogates.ensemble.link import Link
    from optuna_pdp._surrogates.gp.posterior import Posterior
    from optuna_pdp._surrogates.protocol import Surrogate

_MOST_TEACHERS = 4  # processes

# A column, its grid of codes, and the inputs that its curve averages over.
CurveInputs = tuple[int, Floats, Floats]


@dataclass(frozen=True, eq=False)
class Process:
    weight: float
    posterior: Posterior
    link: Link | None = None
    inflation: float = 1.0
    hidden: Floats = field(default_factory=lambda: np.empty(0))  # the inputs after the visible

    def extended(self, x: Floats) -> Floats:
        return np.hstack([x, np.tile(self.hidden, (len(x), 1))])

    def restore(self, z: Floats) -> Floats:
        return self.link(z) if self.link else z

    def among(self, x: Floats) -> Floats:
        kernel = self.posterior.kernel
        with_inducing = kernel.correlation(x, self.posterior.inducing)
        return self.posterior.covariance(kernel.correlation(x, x), with_inducing, with_inducing)


def joint_draws(surrogate: Surrogate, x: Floats, count: int, seed: int) -> Floats:
    """Whole functions that agree with the data, shape (about `count`, n)."""
    rng, draws, centre = np.random.default_rng(seed), [], np.zeros(len(x))
    for process in surrogate.processes():
        inputs = process.extended(x)
        mean, covariance = process.posterior.predict(inputs), process.among(inputs)
        centre += process.weight * process.restore(mean)
        if size := round(count * process.weight):
            root = np.tril(cholesky(covariance, 1e-8 * process.posterior.kernel.signal))
            normal = np.sqrt(process.inflation) * rng.standard_normal((size, len(x)))
            draws.append(process.restore(mean + normal @ root.T))
    # The surrogate may hold more than its processes, such as an effect for each choice.
    return np.vstack(draws) + (surrogate.predict(x) - centre)


def most_telling(
    surrogate: Surrogate, curves: Sequence[CurveInputs], candidates: Floats, count: int
) -> Ints:
    """The candidates that, one after another, remove most of the curves' summed variance."""
    leaders = sorted(surrogate.processes(), key=lambda process: -process.weight)[:_MOST_TEACHERS]
    lessons = [_Lesson(process, curves, candidates) for process in leaders]
    chosen: list[int] = []
    for _ in range(min(count, len(candidates))):
        gains = np.sum([p.weight * one.gains() for p, one in zip(leaders, lessons, strict=True)], 0)
        gains[chosen] = -1.0
        chosen.append(int(gains.argmax()))
        for lesson in lessons:
            lesson.learn(chosen[-1])
    return np.array(chosen, dtype=np.intp)


class _Lesson:
    """The covariances of the curves' points with the candidates, given those chosen so far."""

    def __init__(self, process: Process, curves: Sequence[CurveInputs], candidates: Floats) -> None:
        self._posterior = posterior = process.posterior
        self._x = x = process.extended(candidates)
        self._with_inducing = posterior.kernel.correlation(x, posterior.inducing)
        parts = [_functionals(process, curve, x) for curve in curves]
        prior, at_inducing = (np.vstack(part) for part in zip(*parts, strict=True))
        self._cross = posterior.covariance(prior, at_inducing, self._with_inducing)
        self._variances = posterior.variance(x) + posterior.kernel.noise
        self._learnt = np.empty((0, len(x)))

    def gains(self) -> Floats:
        return np.sum(self._cross**2, axis=0) / np.maximum(self._variances, 1e-12)

    def learn(self, index: int) -> None:
        prior = self._posterior.kernel.correlation(self._x[[index]], self._x)
        row = self._posterior.covariance(prior, self._with_inducing[[index]], self._with_inducing)[
            0
        ]
        deviation = np.sqrt(max(self._variances[index], 1e-12))
        row = (row - self._learnt[:, index] @ self._learnt) / deviation
        self._cross -= np.outer(self._cross[:, index] / deviation, row)
        self._variances -= row**2
        self._learnt = np.vstack([self._learnt, row])


def _functionals(process: Process, curve: CurveInputs, x: Floats) -> tuple[Floats, Floats]:
    """The correlations of a curve's points with `x`, and with the inducing points."""
    (column, grid, rows), posterior = curve, process.posterior
    kernel, rows = posterior.kernel, process.extended(rows)
    others = [other for other in kernel.active if other != column]
    first, second = (
        kernel.correlation(rows, b, others).mean(axis=0) * kernel.factor(column, grid, b[:, column])
        for b in (x, posterior.inducing)
    )
    return first, second
