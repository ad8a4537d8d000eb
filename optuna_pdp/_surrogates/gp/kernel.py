"""The product Matérn kernel, and its gradient over a fixed list of pairs.

The choice of inducing points among the rows.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, Ints, blocks, sample_indices

_SQRT3, _SQRT5 = math.sqrt(3), math.sqrt(5)
_FOLD_EVERY = 16  # columns; a longer product of the polynomials could overflow
_LARGEST_EXPONENT = 600.0  # beyond it lie subnormal numbers, which are slow
_FARTHEST = 1e3  # in scaled ranges; keeps a wild extrapolation from overflowing
_PAIRS_PER_BLOCK = 21_000  # stays in a core's cache
_MOST_STORED_DISTANCES = 25_000_000


@dataclass(frozen=True, eq=False)
class Kernel:
    rates: Floats
    categorical: Bools  # where the distance is 0 or 1
    signal: float
    noise: float
    mean: float = 0.0  # the level to which predictions return far from all rows
    spans: Ints | int = 1  # each column's width, where codes are taken as numbers
    rough: bool = False  # Matérn 3/2 in place of 5/2
    bends: Floats | None = None  # by column; see `bend`
    luck: float = 0.0  # the variance of a further noise, which all rows of one run share

    @property
    def relevance(self) -> Floats:
        """ARD's θ = 1/ℓ², with ℓ in units of each column's range."""
        return (self.rates * self.spans) ** 2

    @property
    def active(self) -> list[int]:
        return np.flatnonzero(self.rates).tolist()

    def bent(self, values: Floats, columns: int | list[int] | slice = slice(None)) -> Floats:
        """These columns' values, on the axes along which distances are measured."""
        return values if self.bends is None else bend(values, self.bends[columns])

    def correlation(self, a: Floats, b: Floats, columns: Iterable[int] | None = None) -> Floats:
        """c(a, b) through the given columns, or all; shape (len(a), len(b))."""
        used = self.active if columns is None else [c for c in columns if self.rates[c]]
        a_by_column, b_by_column = (_by_column(self.bent(x[:, used], used)) for x in (a, b))
        categorical = self.categorical[used]
        result = np.empty((len(a), len(b)))
        for part in blocks(len(a), len(b)):
            distances = (
                _distance(a_by_column[d, part, None], b_by_column[d], categorical[d])
                for d in range(len(used))
            )
            result[part] = _product(distances, self.rates[used], result[part].shape, self.rough)
        return result

    def factor(self, column: int, a: Floats, b: Floats) -> Floats:
        """One column's factor of the correlation, between its values `a` and `b`."""
        a, b = self.bent(a, column), self.bent(b, column)
        distance = _distance(a[:, None], b, self.categorical[column])
        return _product([distance], self.rates[[column]], distance.shape, self.rough)

    def partial(self, columns: Iterable[int], points: Floats, b: Floats) -> Floats:
        """c through `columns`, for `points` that hold only those columns."""
        factors = (self.factor(c, points[:, i], b[:, c]) for i, c in enumerate(columns))
        return math.prod(factors, start=np.ones((len(points), len(b))))


class Pairs:
    """Pairs of rows whose correlation the search evaluates again and again."""

    def __init__(self, x: Floats, categorical: Bools, left: Ints, right: Ints) -> None:
        self._by_column, self._categorical = np.ascontiguousarray(x.T), categorical
        self._left, self._right = left, right
        self._parts = list(blocks(len(left), 1, _PAIRS_PER_BLOCK))
        n_stored = min(x.shape[1], _MOST_STORED_DISTANCES // len(left))
        self._stored = [self._measure(column, slice(None)) for column in range(n_stored)]

    def correlation(self, rates: Floats, rough: bool = False) -> Floats:
        result = np.empty(len(self._left))
        for part in self._parts:
            distances = (self._distances(column, part) for column in range(len(rates)))
            result[part] = _product(distances, rates, result[part].shape, rough)
        return result

    def derivatives(
        self, rates: Floats, weights: Floats, rough: bool = False, part: slice = slice(None)
    ) -> Iterator[Floats]:
        """For each column, weight · ∂ log c / ∂ log rate, which is -u² (1 + u) / (3 + 3u + u²),
        or if rough -u² / (1 + u).

        Each array is overwritten by the next.
        """
        negated = -weights[part]
        u, work = np.empty((2, len(negated)))
        for column, rate in enumerate(rates.tolist()):
            np.multiply(self._distances(column, part), (_SQRT3 if rough else _SQRT5) * rate, out=u)
            np.add(u, 1.0 if rough else 1.5, out=work)
            if not rough:
                work *= work
                work += 0.75
            np.divide(negated, work, out=work)
            work *= u
            work *= u
            if not rough:
                u += 1.0
                work *= u
            yield work

    def gradient(self, rates: Floats, weights: Floats, rough: bool) -> Floats:
        """The sums of `derivatives` over all pairs."""
        sums = [
            [d.sum() for d in self.derivatives(rates, weights, rough, part)] for part in self._parts
        ]
        return np.sum(sums, axis=0)

    def _distances(self, column: int, part: slice) -> Floats:
        stored = column < len(self._stored)
        return self._stored[column][part] if stored else self._measure(column, part)

    def _measure(self, column: int, part: slice) -> Floats:
        values = self._by_column[column]
        left, right = values.take(self._left[part]), values.take(self._right[part])
        return _distance(left, right, self._categorical[column])


def bend(values: Floats, bends: Floats) -> Floats:
    """(e^(bu) - 1) / (e^b - 1) for u from 0 to 1, and straight on beyond. A positive b stretches
    the upper end of the range, a negative one the lower end, and 0 leaves it as it is."""
    bends = np.where(bends == 0, 1e-100, bends)
    inside = np.minimum(np.maximum(values, 0.0), 1.0)
    rises = np.expm1(bends * inside)
    return (rises + (values - inside) * bends * (1 + rises)) / np.expm1(bends)


def _by_column(x: Floats) -> Floats:
    return np.ascontiguousarray(np.clip(x.T, -_FARTHEST, _FARTHEST))


def _distance(a: Floats, b: Floats, categorical: bool) -> Floats:
    if categorical:
        return (a != b).astype(float)
    difference = a - b
    return np.abs(difference, out=difference)


def _product(
    distances: Iterable[Floats], rates: Floats, shape: tuple[int, ...], rough: bool
) -> Floats:
    """Π_d (1 + u + u²/3) exp(-u), or if rough Π_d (1 + u) exp(-u), with one exp for many columns
    and no temporary arrays."""
    product, exponent, work = np.ones(shape), np.zeros(shape), np.empty(shape)
    for d, (distance, rate) in enumerate(zip(distances, rates.tolist(), strict=True), start=1):
        np.multiply(distance, rate * (_SQRT3 if rough else math.sqrt(5 / 3)), out=work)
        exponent += work
        if rough:
            work += 1.0
        else:  # With t = u/√3 the polynomial is (t + √3/2)² + 1/4.
            work += _SQRT3 / 2
            work *= work
            work += 0.25
        product *= work
        if d % _FOLD_EVERY == 0 or d == len(rates):
            exponent *= -1.0 if rough else -_SQRT3
            np.maximum(exponent, -_LARGEST_EXPONENT, out=exponent)
            product *= np.exp(exponent, out=exponent)
            np.maximum(product, 1e-100, out=product)
            exponent.fill(0.0)
    return product


_REDUNDANT = 1e-9  # the unexplained share of a row's prior variance


class _PivotedCholesky:
    """A factorisation that grows by one chosen row at a time."""

    def __init__(self, diagonal: Floats, most_steps: int) -> None:
        self.remaining = diagonal.copy()  # the diagonal, less what the chosen rows explain
        self._factor = np.empty((most_steps, len(diagonal)))
        self._steps = 0

    def eliminate(self, pivot: int, row: Floats) -> Floats:
        done = self._factor[: self._steps]
        new = (row - done[:, pivot] @ done) / np.sqrt(self.remaining[pivot])
        self._factor[self._steps] = new
        self._steps += 1
        self.remaining -= new * new
        return new


def spread_out(kernel: Kernel, x: Floats, count: int, redundant: float) -> Ints:
    """Always the row that those chosen so far explain least."""
    prior = _PivotedCholesky(np.ones(len(x)), min(count, len(x)))
    chosen: list[int] = []
    while len(chosen) < min(count, len(x)) and prior.remaining.max() >= redundant:
        chosen.append(int(prior.remaining.argmax()))
        prior.eliminate(chosen[-1], kernel.correlation(x[chosen[-1:]], x)[0])
    return np.array(chosen)


def most_useful(kernel: Kernel, x: Floats, y: Floats, count: int, seed: int) -> Ints:
    """Always the row that removes the most squared error and unexplained variance together.

    The first term is the forward selection of Smola and Bartlett (2001). The second keeps out the
    near-duplicates that an optimiser makes.
    """
    candidates, cross = _candidates(kernel, x, count, seed)
    among = cross[:, candidates]
    gram = cross @ cross.T + (kernel.noise / kernel.signal) * among
    alignment = cross @ (y - kernel.mean) / np.sqrt(kernel.signal)
    prior = _PivotedCholesky(np.ones(len(candidates)), count)
    fit = _PivotedCholesky(gram.diagonal(), count)
    rounding = 1e-11 * gram.diagonal()
    chosen: list[int] = []
    for _ in range(count):
        score = alignment**2 / (np.abs(fit.remaining) + rounding) + prior.remaining
        pivot = int((score * (prior.remaining > _REDUNDANT)).argmax())
        if prior.remaining[pivot] <= _REDUNDANT:
            break
        chosen.append(pivot)
        prior.eliminate(pivot, among[pivot])
        if fit.remaining[pivot] > rounding[pivot]:
            step = alignment[pivot] / np.sqrt(fit.remaining[pivot])
            alignment -= step * fit.eliminate(pivot, gram[pivot])
    return candidates[chosen]


def _candidates(kernel: Kernel, x: Floats, count: int, seed: int) -> tuple[Ints, Floats]:
    """A sample of the rows and the loneliest of the rest, with their correlations to all."""
    sample = sample_indices(len(x), 2 * count, seed)
    cross = kernel.correlation(x[sample], x)
    rest = np.setdiff1d(np.arange(len(x)), sample)
    lonely = rest[np.argsort(cross.max(axis=0)[rest], kind="stable")[:count]]
    return np.append(sample, lonely), np.vstack([cross, kernel.correlation(x[lonely], x)])
