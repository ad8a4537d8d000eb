"""Cross-validation folds that keep repeats of a point together."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Floats, Ints


def point_ids(x: Floats) -> Ints:
    """Number the distinct rows in the order of their first appearance."""
    ids: dict[bytes, int] = {}
    rounded = np.ascontiguousarray(np.round(x, 9) + 0.0)  # adding zero turns -0.0 into 0.0
    return np.array([ids.setdefault(row.tobytes(), len(ids)) for row in rounded], dtype=np.intp)


def assign_folds(x: Floats, n_folds: int, seed: int) -> Ints:
    ids = point_ids(x)
    return (np.random.default_rng(seed).permutation(ids.max() + 1) % n_folds)[ids]
