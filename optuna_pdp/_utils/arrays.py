"""Array types, and blocks that keep temporary arrays small."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]


def blocks(n_rows: int, row_size: int, budget: int = 1 << 15) -> Iterator[slice]:
    """Split rows into slices of about `budget` numbers. The default fits a core's cache."""
    step = max(1, budget // max(1, row_size))
    return (slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step))


def sample_indices(n_rows: int, at_most: int, seed: int) -> Ints:
    """All row indices, or a seeded and sorted sample of them."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:at_most])


def has_columns(rows: Floats, columns: Sequence[int]) -> Bools:
    """Which rows have a value in all these columns."""
    return np.asarray(~np.isnan(rows[:, list(columns)]).any(axis=1))


def most_frequent(values: Floats) -> float:
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def spans_magnitudes(values: Floats) -> bool:
    """Whether all have one sign, and the largest is over thirty times the smallest."""
    sizes = np.abs(values)
    one_sign = values.min() > 0 or values.max() < 0
    return bool(one_sign and 1e-100 * sizes.max() < sizes.min() < sizes.max() / 30)


def signed_log(values: Floats, side: int) -> Floats:
    """For values of the sign `side`, the logarithm that keeps their order; with 0, the values."""
    return side * np.log(np.maximum(side * values, 1e-300)) if side else values


def point_ids(x: Floats) -> Ints:
    """Number the distinct rows in the order of their first appearance. NaN equals NaN."""
    ids: dict[bytes, int] = {}
    # Equal numbers need equal bytes: adding zero turns -0.0 into 0.0, and NaN has many forms.
    rounded = np.ascontiguousarray(np.where(np.isnan(x), np.inf, np.round(x, 9) + 0.0))
    return np.array([ids.setdefault(row.tobytes(), len(ids)) for row in rounded], dtype=np.intp)


def group_means(groups: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """By group; 0 for one without members."""
    counts = np.bincount(groups, minlength=n_groups)
    return np.bincount(groups, values, minlength=n_groups) / np.maximum(counts, 1)


def column_ranks(matrix: Floats) -> Ints:
    """Each column's place when the columns are sorted by their contents.

    Random numbers that are dealt out by this rank do not depend on the parameters' names.
    """
    return np.argsort(np.lexsort(np.round(np.nan_to_num(matrix[:50][::-1], nan=-1.0), 6)))


def moments(values: Floats) -> tuple[float, float]:
    """Mean and standard deviation, without overflow. Mere rounding error counts as no spread."""
    size = float(np.abs(values).max())
    if size == 0 or np.ptp(values / size) < 1e-15:
        return float(values[0]), 0.0
    return size * float(np.mean(values / size)), size * float(np.std(values / size))


def row_hashes(matrix: Floats, salt: int = 0) -> Floats:
    """A number from 0 to 1 for each row, which looks random but depends on its entries alone,
    and not on their order. So equal rows get equal numbers, wherever they stand."""
    entries = np.round(np.nan_to_num(matrix, nan=-0.7), 6)
    return np.sin(entries * 12345.678 + 0.37 * (salt % 10**6)).sum(axis=1) * 4321.0 % 1.0


def resampled(values: Floats, uniform: Floats) -> Floats:
    """One of the values for each uniform number, each as often as it occurs."""
    return np.sort(values).take((uniform * len(values)).astype(int), mode="clip")


def standard_ranks(values: Floats) -> Floats:
    """With a mean of 0 and a variance of 1, unless they are all equal. NaN stays."""
    ordered = np.sort(values[~np.isnan(values)])
    ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    ranks = np.where(np.isnan(values), np.nan, ranks - len(ordered))
    return ranks / (np.sqrt(np.nansum(ranks**2) / max(len(ordered), 1)) or 1.0)


def rank_correlation(a: Floats, b: Floats) -> float:
    """Spearman's; 0 if either is constant."""
    return float(np.mean(standard_ranks(a) * standard_ranks(b)))
