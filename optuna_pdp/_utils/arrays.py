"""The package's array types, and small operations on arrays that several layers need."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_NUMBERS_IN_CACHE = 1 << 15  # a block of this many floats fits a core's cache
_LEAST_SPAN = 30  # the largest size over the smallest, above which a logarithm is considered
_LEAST_RELATIVE_SIZE = 1e-100  # of the smallest size to the largest; below it, it counts as zero
_SMALLEST_LOG_ARGUMENT = 1e-300  # keeps the logarithm finite at zero and beyond it
_ROUNDING_ERROR = 1e-15  # relative; values that differ by less count as constant
_POINT_DECIMALS = 9  # points that differ only by rounding error get one id
_CONTENT_DECIMALS = 6  # keeps rounding error from changing a row's hash or a column's rank
_ROWS_TO_RANK_BY = 50  # bounds the number of keys by which columns are sorted


def blocks(n_rows: int, row_size: int, budget: int = _NUMBERS_IN_CACHE) -> Iterator[slice]:
    """Split rows of `row_size` numbers into slices of about `budget` numbers, or of one row."""
    rows_per_block = max(1, budget // max(1, row_size))
    for start in range(0, n_rows, rows_per_block):
        yield slice(start, min(start + rows_per_block, n_rows))


def sample_indices(n_rows: int, at_most: int, seed: int) -> Ints:
    """Return the indices of all rows, or of a seeded sample of `at_most`, in rising order."""
    if n_rows <= at_most:
        return np.arange(n_rows)
    shuffled = np.random.default_rng(seed).permutation(n_rows)
    return np.sort(shuffled[:at_most])


def has_columns(rows: Floats, columns: Sequence[int]) -> Bools:
    """Tell for each row whether it has a value, and not NaN, in all of these columns."""
    is_absent = np.isnan(rows[:, list(columns)])
    return np.asarray(~is_absent.any(axis=1))


def point_ids(x: Floats) -> Ints:
    """Give equal rows one id, counting from 0 in the order of first appearance. NaN equals NaN."""
    # Equal numbers need equal bytes: adding zero turns -0.0 into 0.0, and NaN has many forms.
    canonical = np.where(np.isnan(x), np.inf, np.round(x, _POINT_DECIMALS) + 0.0)
    if not canonical.size:
        return np.zeros(len(x), dtype=np.intp)
    flat = canonical.ravel()
    rows_as_bytes = flat.view(f"V{flat.nbytes // len(x)}").tolist()
    id_by_bytes: dict[bytes, int] = {}
    ids = [id_by_bytes.setdefault(row, len(id_by_bytes)) for row in rows_as_bytes]
    return np.array(ids, dtype=np.intp)


def moments(values: Floats) -> tuple[float, float]:
    """Return the mean and the standard deviation, without overflow even for huge values.

    The deviation is exactly 0 if the values differ only by rounding error.
    """
    largest = float(np.abs(values).max())
    if largest == 0:
        return float(values[0]), 0.0
    scaled = values / largest
    if np.ptp(scaled) < _ROUNDING_ERROR:
        return float(values[0]), 0.0
    return largest * float(np.mean(scaled)), largest * float(np.std(scaled))


def most_frequent(values: Floats) -> float:
    """Return the value that occurs most often, or the smallest of several such."""
    distinct, counts = np.unique(values, return_counts=True)
    return float(distinct[counts.argmax()])


def group_means(groups: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """Return the mean of each group's values, or 0 for a group without members.

    `groups` has each value's group, counted from 0. The result has at least `n_groups` entries.
    """
    counts = np.bincount(groups, minlength=n_groups)
    sums = np.bincount(groups, values, minlength=n_groups)
    return sums / np.maximum(counts, 1)


def spans_magnitudes(values: Floats) -> bool:
    """Tell whether all values have one sign, and the largest is over 30 times the smallest."""
    has_one_sign = values.min() > 0 or values.max() < 0
    if not has_one_sign:
        return False
    sizes = np.abs(values)
    largest = sizes.max()
    return bool(_LEAST_RELATIVE_SIZE * largest < sizes.min() < largest / _LEAST_SPAN)


def signed_log(values: Floats, log_sign: int) -> Floats:
    """Return the logarithm of values that all have the sign `log_sign`, keeping their order.

    That is log(v) for a sign of 1, and -log(-v) for -1. A sign of 0 leaves the values as they are.
    """
    if not log_sign:
        return values
    return log_sign * np.log(np.maximum(log_sign * values, _SMALLEST_LOG_ARGUMENT))


def standard_ranks(values: Floats) -> Floats:
    """Return the values' ranks, scaled to a mean of 0 and a variance of 1.

    Equal values get their mean rank, so a constant gives zeros. NaN stays NaN.
    """
    is_absent = np.isnan(values)
    ordered = np.sort(values[~is_absent])
    doubled_ranks = np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")
    centred = np.where(is_absent, np.nan, doubled_ranks - len(ordered))
    deviation = np.sqrt(np.nansum(centred**2) / max(len(ordered), 1))
    return centred / (deviation or 1.0)


def rank_correlation(a: Floats, b: Floats) -> float:
    """Return Spearman's rank correlation, or 0 if either array is constant."""
    return float(np.mean(standard_ranks(a) * standard_ranks(b)))


def column_ranks(matrix: Floats) -> Ints:
    """Return each column's place when the columns are sorted by their first entries.

    Random numbers that are dealt out by this rank do not depend on the parameters' names.
    """
    first_rows = np.nan_to_num(matrix[:_ROWS_TO_RANK_BY], nan=-1.0)
    keys = np.round(first_rows, _CONTENT_DECIMALS)
    order = np.lexsort(keys[::-1])  # It sorts by the last key first.
    return np.argsort(order)


def row_hashes(matrix: Floats, salt: int = 0) -> Floats:
    """Return for each row a number from 0 to 1 that looks random, but depends only on its entries.

    So equal rows get equal numbers wherever they stand, and the order of the columns does not
    matter. Another `salt` gives other numbers.
    """
    # The constants are arbitrary. The large factors send nearby entries far apart.
    entries = np.round(np.nan_to_num(matrix, nan=-0.7), _CONTENT_DECIMALS)
    phase = 0.37 * (salt % 10**6)
    scrambled = np.sin(entries * 12345.678 + phase).sum(axis=1)
    return scrambled * 4321.0 % 1.0


def draws_from_values(values: Floats, uniform: Floats) -> Floats:
    """Turn uniform numbers from 0 to 1 into draws from the distribution of `values`."""
    places = (uniform * len(values)).astype(int)
    return np.sort(values).take(places, mode="clip")
