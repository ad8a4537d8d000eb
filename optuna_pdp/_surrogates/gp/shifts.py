"""Whether the level of a function shifted or drifted over a sequence of observations."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._arrays import Floats
from optuna_pdp._surrogates.gp.fit import coarse
from optuna_pdp._surrogates.gp.linalg import solve, squared_norms
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.search import Search
from optuna_pdp._surrogates.protocol import Problem

_TOLERANCE = 0.2  # in nats
_ROUNDS = 3


@dataclass(frozen=True, eq=False)
class Levelled:
    """A process of y - shapes · sizes, where a *shape* is a step or a ramp over the rows."""

    problem: Problem
    chosen: tuple[int, ...]  # shapes
    sizes: Floats
    search: Search
    misfit: float  # the negative log posterior in the scale of y

    @classmethod
    def of(
        cls, problem: Problem, shapes: Floats, chosen: tuple[int, ...], sizes: Floats
    ) -> Levelled:
        rest = problem.y - sizes @ shapes[list(chosen)]
        spread = float(rest.std()) or 1e-9
        search = Search(replace(problem, y=coarse((rest - rest.mean()) / spread)))
        search.explore(_TOLERANCE, n_starts=1)
        return cls(problem, chosen, sizes, search, search.value + len(rest) * np.log(spread))

    def rest(self, shapes: Floats) -> Floats:
        return self.problem.y - self.sizes @ shapes[list(self.chosen)]

    def promise(self, shapes: Floats) -> Floats:
        """The nats that each shape would gain at the present length scales."""
        rest, factor = self.rest(shapes), self.search.first_factor()
        whitened = solve(factor, np.ascontiguousarray(shapes.T))
        residuals = solve(factor, (rest - rest.mean()) / (rest.std() or 1.0))
        return 0.5 * (residuals @ whitened) ** 2 / squared_norms(whitened)

    def extended(self, shapes: Floats, index: int) -> Levelled:
        """Sizes and length scales in turn. They start from plain means, since the present process
        may have blamed the shift on a parameter."""
        chosen, y = (*self.chosen, index), self.problem.y
        design = np.column_stack([shapes[list(chosen)].T, np.ones(len(y))])
        tried: list[Levelled] = []
        factor = np.eye(len(y), order="F")
        for _ in range(_ROUNDS):
            sizes = np.linalg.lstsq(solve(factor, design), solve(factor, y), rcond=None)[0][:-1]
            tried.append(Levelled.of(self.problem, shapes, chosen, sizes.astype(float)))
            factor = tried[-1].search.first_factor()
        return min(tried, key=lambda one: one.misfit)

    def gain_without_oddest(self, shapes: Floats, index: int, count: int) -> float:
        """The nats that a shape gains without the rows that the others predict worst."""
        problem, rest = self.problem, self.rest(shapes)
        inverse = solve(self.search.first_factor(), np.eye(len(rest)))
        oddness = (inverse @ (rest - rest.mean()) @ inverse) ** 2 / squared_norms(inverse)
        kept = np.sort(np.argsort(oddness, kind="stable")[:-count])
        fewer = replace(problem, x=problem.x[kept], y=problem.y[kept])
        before = Levelled.of(fewer, shapes[:, kept], self.chosen, self.sizes)
        return before.misfit - before.extended(shapes[:, kept], index).misfit

    def predictor(self, shapes: Floats) -> Callable[[Floats], Floats]:
        """Of y where every shape is zero."""
        rest, x = self.rest(shapes), self.problem.x
        mean, spread = rest.mean(), rest.std() or 1.0
        process = Posterior(self.search.kernel_of_all(), x, x, (rest - mean) / spread, "fitc")
        return lambda at: mean + spread * process.predict(at)
