"""Cross-validation folds that keep repeats of a point together."""

from __future__ import annotations

import numpy as np

from optuna_pdp._utils.arrays import Floats, Ints, point_ids


def assign_folds(x: Floats, n_folds: int, seed: int) -> Ints:
    ids = point_ids(x)
    return (np.random.default_rng(seed).permutation(ids.max() + 1) % n_folds)[ids]
