"""The product Matérn kernel, its derivatives, and two ways to choose inducing points with it."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, sample_indices

_SQRT3 = math.sqrt(3)
_COLUMNS_PER_EXP = 16  # a longer product of the polynomials could overflow
_LARGEST_EXPONENT = 600.0  # beyond it lie subnormal numbers, which are slow
_LEAST_CORRELATION = 1e-100  # above zero, so that a column's factor can be divided out again
_FARTHEST = 1e3  # in scaled ranges; keeps a wild extrapolation from overflowing
_PAIRS_PER_BLOCK = 21_000  # stays in a core's cache
_MOST_STORED_DISTANCES = 25_000_000  # 200 MB; those of further columns are computed each time
_REDUNDANT = 1e-9  # a row with less of its prior variance unexplained is no inducing point


@dataclass(frozen=True, eq=False)
class Kernel:
    """A process's hyperparameters, and the correlations that they give.

    The package's docstring has the formulas.
    """

    inverse_lengthscales: Floats  # by column; 0 switches one off
    categorical: Bools  # where the distance is 0 or 1
    outputscale: float  # the prior variance
    noise: float  # the variance of an observation about the function
    mean: float = 0.0  # the level to which predictions return far from all rows
    spans: Ints | int = 1  # each column's width, where codes are taken as numbers
    nu: float = 2.5  # Matérn's smoothness: 1.5 or 2.5
    input_warp: Floats | None = None  # by column; see `warp_inputs`
    shared_noise: float = 0.0  # the variance of a further noise, common to all rows of one run

    @property
    def relevance(self) -> Floats:
        """ARD's θ = 1/ℓ², with ℓ in units of each column's range."""
        return (self.inverse_lengthscales * self.spans) ** 2

    @property
    def total_noise(self) -> float:
        """The variance of a new run's result about the function."""
        return self.noise + self.shared_noise

    @property
    def active(self) -> list[int]:
        """The columns that are switched on."""
        return np.flatnonzero(self.inverse_lengthscales).tolist()

    def active_except(self, columns: tuple[int, ...]) -> list[int]:
        """Return the columns that are switched on, without the given ones."""
        return [column for column in self.active if column not in columns]

    def warped(self, values: Floats, columns: int | list[int] | slice = slice(None)) -> Floats:
        """Return these columns' values on the axes along which distances are measured."""
        if self.input_warp is None:
            return values
        return warp_inputs(values, self.input_warp[columns])

    def correlation(self, a: Floats, b: Floats, columns: Iterable[int] | None = None) -> Floats:
        """Return c(a, b) through the given columns, by default all; shape (len(a), len(b))."""
        if columns is None:
            used = self.active
        else:
            used = [column for column in columns if self.inverse_lengthscales[column]]
        a_by_column = _by_column(self.warped(a[:, used], used))
        b_by_column = _by_column(self.warped(b[:, used], used))
        categorical = self.categorical[used]
        inverse_lengthscales = self.inverse_lengthscales[used]

        result = np.empty((len(a), len(b)))
        for part in blocks(len(a), len(b)):
            distances = (
                _distance(a_by_column[index, part, None], b_by_column[index], categorical[index])
                for index in range(len(used))
            )
            shape = result[part].shape
            result[part] = _matern_product(distances, inverse_lengthscales, shape, self.nu)
        return result

    def factor(self, column: int, a: Floats, b: Floats) -> Floats:
        """Return one column's factor of the correlation between its values `a` and `b`."""
        a = self.warped(a, column)
        b = self.warped(b, column)
        distance = _distance(a[:, None], b, self.categorical[column])
        inverse_lengthscales = self.inverse_lengthscales[[column]]
        return _matern_product([distance], inverse_lengthscales, distance.shape, self.nu)

    def correlation_of_points(self, columns: Iterable[int], points: Floats, b: Floats) -> Floats:
        """Return c_S(points, b), where `points` holds only the columns S and `b` holds all."""
        product = np.ones((len(points), len(b)))
        for index, column in enumerate(columns):
            product *= self.factor(column, points[:, index], b[:, column])
        return product


def warp_inputs(values: Floats, input_warp: Floats) -> Floats:
    """Return (e^(wx) - 1) / (e^w - 1) for x from 0 to 1, continued in a straight line beyond.

    A positive w stretches the upper end of the range, a negative one the lower end, and 0 leaves
    it as it is.
    """
    w = np.where(input_warp == 0, 1e-100, input_warp)  # gives the limit, in place of 0 / 0
    inside = np.minimum(np.maximum(values, 0.0), 1.0)
    rise = np.expm1(w * inside)
    rise_beyond = (values - inside) * w * (1 + rise)
    return (rise + rise_beyond) / np.expm1(w)


class RowPairs:
    """Fixed pairs of rows, whose correlations a search evaluates again and again."""

    def __init__(self, x: Floats, categorical: Bools, left: Ints, right: Ints) -> None:
        """Pair each row `x[left[k]]` with `x[right[k]]`."""
        self._x_by_column = np.ascontiguousarray(x.T)
        self._categorical = categorical
        self._left = left
        self._right = right
        self._parts = list(blocks(len(left), 1, _PAIRS_PER_BLOCK))
        n_stored = min(x.shape[1], _MOST_STORED_DISTANCES // len(left))
        self._stored = [self._measure(column, slice(None)) for column in range(n_stored)]

    def correlation(self, inverse_lengthscales: Floats, nu: float = 2.5) -> Floats:
        """Return each pair's correlation."""
        columns = range(len(inverse_lengthscales))
        result = np.empty(len(self._left))
        for part in self._parts:
            distances = (self._distances(column, part) for column in columns)
            result[part] = _matern_product(distances, inverse_lengthscales, result[part].shape, nu)
        return result

    def derivatives(
        self,
        inverse_lengthscales: Floats,
        weights: Floats,
        nu: float = 2.5,
        part: slice = slice(None),
    ) -> Iterator[Floats]:
        """Yield, for each column, each pair's weight times ∂ log c / ∂ log(1/ℓ).

        That derivative is -u² / (1 + u) for ν = 1.5, and -u² (1 + u) / (3 + 3u + u²) for ν = 2.5.
        Each array is overwritten by the next.
        """
        negated = -weights[part]
        u, work = np.empty((2, len(negated)))
        root_of_2_nu = math.sqrt(2 * nu)
        for column, inverse_lengthscale in enumerate(inverse_lengthscales.tolist()):
            np.multiply(self._distances(column, part), root_of_2_nu * inverse_lengthscale, out=u)
            if nu == 1.5:
                np.add(u, 1.0, out=work)
            else:  # 3 + 3u + u² = (u + 3/2)² + 3/4
                np.add(u, 1.5, out=work)
                work *= work
                work += 0.75
            np.divide(negated, work, out=work)
            work *= u
            work *= u
            if nu == 2.5:
                u += 1.0
                work *= u
            yield work

    def gradient(self, inverse_lengthscales: Floats, weights: Floats, nu: float) -> Floats:
        """Return, for each column, the sum of `derivatives` over all pairs."""
        sums_by_part = []
        for part in self._parts:
            by_column = self.derivatives(inverse_lengthscales, weights, nu, part)
            sums_by_part.append([derivatives.sum() for derivatives in by_column])
        return np.sum(sums_by_part, axis=0)

    def _distances(self, column: int, part: slice) -> Floats:
        """Return some pairs' distances along a column, from the store if they are there."""
        if column < len(self._stored):
            return self._stored[column][part]
        return self._measure(column, part)

    def _measure(self, column: int, part: slice) -> Floats:
        """Compute some pairs' distances along a column."""
        values = self._x_by_column[column]
        left = values.take(self._left[part])
        right = values.take(self._right[part])
        return _distance(left, right, self._categorical[column])


def _by_column(x: Floats) -> Floats:
    """Return `x` transposed, so that each column is contiguous, and with wild values clipped."""
    return np.ascontiguousarray(np.clip(x.T, -_FARTHEST, _FARTHEST))


def _distance(a: Floats, b: Floats, is_categorical: bool) -> Floats:
    """Return |a - b| for numbers; for choices, 0 where they are equal and 1 elsewhere."""
    if is_categorical:
        return (a != b).astype(float)
    difference = a - b
    return np.abs(difference, out=difference)


def _matern_product(
    distances: Iterable[Floats], inverse_lengthscales: Floats, shape: tuple[int, ...], nu: float
) -> Floats:
    """Return the product of the columns' Matérn correlations, given their distances.

    This is the hottest loop of a fit, so it takes one exp for many columns, and works in place.
    """
    if nu == 1.5:  # `work` starts as u, and becomes 1 + u.
        work_per_distance = _SQRT3
        u_per_work = 1.0
    else:  # `work` starts as t = u/√3, and becomes 1 + u + u²/3 = (t + √3/2)² + 1/4.
        work_per_distance = math.sqrt(5 / 3)
        u_per_work = _SQRT3

    product = np.ones(shape)
    exponent = np.zeros(shape)
    work = np.empty(shape)
    by_column = zip(distances, inverse_lengthscales.tolist(), strict=True)
    for n_done, (distance, inverse_lengthscale) in enumerate(by_column, start=1):
        np.multiply(distance, inverse_lengthscale * work_per_distance, out=work)
        exponent += work
        if nu == 1.5:
            work += 1.0
        else:
            work += _SQRT3 / 2
            work *= work
            work += 0.25
        product *= work
        if n_done % _COLUMNS_PER_EXP == 0 or n_done == len(inverse_lengthscales):
            exponent *= -u_per_work
            # With both limits, `clip` takes a third of the time of `np.maximum`.
            exponent.clip(-_LARGEST_EXPONENT, np.inf, out=exponent)
            product *= np.exp(exponent, out=exponent)
            product.clip(_LEAST_CORRELATION, np.inf, out=product)
            exponent.fill(0.0)
    return product


# The choice of inducing points among the rows


def select_distant_rows(kernel: Kernel, x: Floats, count: int, least_unexplained: float) -> Ints:
    """Return the indices of up to `count` rows that lie far apart.

    Each is the row that those before it explain least. The choice ends early once no row has the
    share `least_unexplained` of its prior variance left.
    """
    count = min(count, len(x))
    prior = _PivotedCholesky(np.ones(len(x)), count)
    active = kernel.active
    x_by_column = _by_column(kernel.warped(x[:, active], active))
    is_categorical = kernel.categorical[active]
    inverse_lengthscales = kernel.inverse_lengthscales[active]
    chosen: list[int] = []
    while len(chosen) < count and prior.remaining.max() >= least_unexplained:
        pivot = int(prior.remaining.argmax())
        chosen.append(pivot)
        # For a single row, measuring all columns at once is quicker than `kernel.correlation`.
        distances = np.abs(x_by_column - x_by_column[:, [pivot]])
        distances[is_categorical] = distances[is_categorical] > 0
        correlations = _matern_product(distances, inverse_lengthscales, (len(x),), kernel.nu)
        prior.eliminate(pivot, correlations)
    return np.array(chosen)


def select_inducing_rows(kernel: Kernel, x: Floats, y: Floats, count: int, seed: int) -> Ints:
    """Return the indices of up to `count` rows that serve best as inducing points for `y`.

    Each is the row that removes the most squared error and unexplained variance together. The
    first term is the forward selection of Smola and Bartlett (2001). The second keeps out the
    near-duplicates that an optimiser makes.
    """
    candidates, with_all = _candidates(kernel, x, count, seed)
    among_candidates = with_all[:, candidates]
    # The normal equations of a regularised regression of y on the candidates' correlations:
    gram = with_all @ with_all.T + (kernel.noise / kernel.outputscale) * among_candidates
    alignment = with_all @ (y - kernel.mean) / np.sqrt(kernel.outputscale)
    rounding_error = 1e-11 * gram.diagonal()

    prior = _PivotedCholesky(np.ones(len(candidates)), count)
    regression = _PivotedCholesky(gram.diagonal(), count)
    chosen: list[int] = []
    for _ in range(count):
        error_removed = alignment**2 / (np.abs(regression.remaining) + rounding_error)
        scores = np.where(prior.remaining > _REDUNDANT, error_removed + prior.remaining, 0.0)
        pivot = int(scores.argmax())
        if prior.remaining[pivot] <= _REDUNDANT:
            break
        chosen.append(pivot)
        prior.eliminate(pivot, among_candidates[pivot])
        if regression.remaining[pivot] > rounding_error[pivot]:
            step = alignment[pivot] / np.sqrt(regression.remaining[pivot])
            alignment -= step * regression.eliminate(pivot, gram[pivot])
    return candidates[chosen]


def _candidates(kernel: Kernel, x: Floats, count: int, seed: int) -> tuple[Ints, Floats]:
    """Return the indices of possible inducing rows, and their correlations with all rows.

    They are a sample of twice `count` rows, and the `count` rows that lie farthest from it.
    """
    sample = sample_indices(len(x), 2 * count, seed)
    of_sample = kernel.correlation(x[sample], x)
    rest = np.setdiff1d(np.arange(len(x)), sample)
    closeness = of_sample.max(axis=0)[rest]
    farthest = rest[np.argsort(closeness, kind="stable")[:count]]
    of_farthest = kernel.correlation(x[farthest], x)
    return np.append(sample, farthest), np.vstack([of_sample, of_farthest])


class _PivotedCholesky:
    """A Cholesky factorisation that grows by one chosen row of the matrix at a time."""

    def __init__(self, diagonal: Floats, most_steps: int) -> None:
        self.remaining = diagonal.copy()  # the diagonal, less what the chosen rows explain
        self._factor = np.empty((most_steps, len(diagonal)))
        self._n_steps = 0

    def eliminate(self, pivot: int, matrix_row: Floats) -> Floats:
        """Take in the matrix's row number `pivot`, and return the factor's new row."""
        so_far = self._factor[: self._n_steps]
        factor_row = (matrix_row - so_far[:, pivot] @ so_far) / np.sqrt(self.remaining[pivot])
        self._factor[self._n_steps] = factor_row
        self._n_steps += 1
        self.remaining -= factor_row * factor_row
        return factor_row
