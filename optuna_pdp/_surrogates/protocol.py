"""What a surrogate must do, and the brute-force averages that follow from it.

Inputs `x` are (n, D): numbers scaled to [0, 1], and for a categorical its code 0, 1, 2, ...
Targets are standardised. `columns` names the S inputs that are set, and `points` (G, S) holds
the values that they are set to.
"""

from __future__ import annotations

import abc
import enum
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from optuna_pdp._arrays import Bools, Floats, Ints, blocks

Columns = tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """Training data, and the options that a surrogate may read."""

    x: Floats
    y: Floats
    n_choices: Ints  # by column; 0 for a number
    backend: str = "numpy"
    n_inducing: int = 100
    seed: int = 0
    on_step: Callable[[], object] = lambda: None  # called as work advances

    @property
    def varying(self) -> Bools:
        return np.ptp(self.x, axis=0) > 0


class Ability(enum.Flag):
    """The optional methods of `Surrogate`."""

    NONE = 0
    VARIANCE = enum.auto()
    RELEVANCE = enum.auto()
    ANOVA = enum.auto()


class Anova(Protocol):
    """A function's variance by source."""

    def effects(self) -> tuple[float, Floats, Floats]:
        """The whole variance, and each column's first-order and total part of it."""

    def pair(self, a: int, b: int) -> float:
        """The part that only the two columns together explain."""


class Surrogate(abc.ABC):
    offers = Ability.NONE

    @abc.abstractmethod
    def predict(self, x: Floats) -> Floats:
        """The mean f(x), shape (n,)."""

    def variance(self, x: Floats) -> Floats:
        """The latent variance σ²(x), without observation noise."""
        raise NotImplementedError

    def relevance(self) -> Floats:
        """ARD's θ = 1/ℓ² by column, with ℓ in units of the column's range."""
        raise NotImplementedError

    def anova(self, quadratures: Sequence[tuple[Floats, Floats]]) -> Anova:
        """Exact, for independent columns with these nodes and weights."""
        raise NotImplementedError

    def over(self, rows: Floats) -> Average:
        """Averages over these background rows. Override it with something quicker."""
        return Average(self, rows)

    def ignores(self, column: int) -> bool:
        """True if predictions are known not to depend on the column."""
        return False


class Average:
    """Averages by their definitions: the fallback of every surrogate, and the tests' oracle."""

    def __init__(self, surrogate: Surrogate, rows: Floats) -> None:
        self._surrogate = surrogate
        self.rows = rows

    def individual(self, columns: Columns, points: Floats) -> Floats:
        """f(v, x_C,i), shape (n, G)."""
        return np.hstack(list(self._evaluate(self._surrogate.predict, columns, points)))

    def mean(self, columns: Columns, points: Floats) -> Floats:
        """(1/n) Σ_i f(v, x_C,i), shape (G,)."""
        parts = blocks(len(points), len(self.rows), 1 << 22)
        return np.concatenate([self.individual(columns, points[p]).mean(axis=0) for p in parts])

    def mean_variance(self, columns: Columns, points: Floats) -> Floats:
        """(1/n) Σ_i σ²(v, x_C,i), shape (G,)."""
        parts = self._evaluate(self._surrogate.variance, columns, points)
        return np.concatenate([part.mean(axis=0) for part in parts])

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        """Var[(1/n) Σ_i f(v, x_C,i)], shape (G,), where the model has covariances."""
        raise NotImplementedError

    def _evaluate(
        self, function: Callable[[Floats], Floats], columns: Columns, points: Floats
    ) -> Iterator[Floats]:
        for part in blocks(len(points), self.rows.size, 1 << 21):
            x = np.repeat(self.rows[:, None, :], len(points[part]), axis=1)
            x[:, :, list(columns)] = points[part]
            yield function(x.reshape(-1, x.shape[2])).reshape(len(self.rows), -1)


class Flat(Surrogate):
    """The model where nothing varies, in the target or in the inputs: the mean, everywhere."""

    offers = Ability.RELEVANCE

    def __init__(self, n_columns: int) -> None:
        self._n_columns = n_columns

    def relevance(self) -> Floats:
        return np.zeros(self._n_columns)

    def predict(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def ignores(self, column: int) -> bool:
        return True
