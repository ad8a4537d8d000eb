"""A function whose level shifts or drifts over a sequence of observations.

A *shape* is a step or a ramp over the rows. The values are a function of the inputs, plus some
chosen shapes, each times its *size*.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.gp.linalg import solve, squared_norms
from optuna_pdp._surrogates.gp.pilot import Pilot
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._utils.arrays import Floats

_ROUNDS = 2  # of fitting the sizes and the length scales in turn


class ShiftModel:
    def __init__(
        self, problem: Problem, shapes: Floats, chosen: tuple[int, ...], sizes: Floats
    ) -> None:
        """`shapes` has a row for each shape on offer, and `chosen` indexes those in use."""
        self.problem, self.shapes, self.chosen, self.sizes = problem, shapes, chosen, sizes
        self._rest = problem.y - sizes @ shapes[list(chosen)]
        self.pilot = Pilot(replace(problem, y=self._rest))

    def held_out_error(self) -> float:
        """The mean square, as a share of the variance of the values."""
        unexplained = np.mean(self.pilot.held_out_errors() ** 2)
        return float(unexplained * self._rest.var() / self.problem.y.var())

    def likely_gains(self) -> Floats:
        """The nats of evidence that each shape would gain at the present length scales."""
        whitened = solve(self.pilot.factor, np.ascontiguousarray(self.shapes.T))
        return 0.5 * (self.pilot.whitened_values() @ whitened) ** 2 / squared_norms(whitened)

    def with_shape(self, index: int) -> ShiftModel:
        """The sizes start from plain means, since the present process may have blamed the shift
        on a parameter."""
        chosen, y = (*self.chosen, index), self.problem.y
        design = np.column_stack([self.shapes[list(chosen)].T, np.ones(len(y))])
        tried: list[ShiftModel] = []
        factor = np.eye(len(y), order="F")
        for _ in range(_ROUNDS):
            sizes = np.linalg.lstsq(solve(factor, design), solve(factor, y), rcond=None)[0][:-1]
            tried.append(ShiftModel(self.problem, self.shapes, chosen, sizes.astype(float)))
            factor = tried[-1].pilot.factor
        return min(tried, key=lambda model: model.pilot.misfit)
