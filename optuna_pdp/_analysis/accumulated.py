"""Curves along which rows drop out, because a bound makes them impossible.

The mean of those that remain would mix in the effect of whatever made them remain. So the mean
steps between neighbouring cells are added up, as accumulated local effects do.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from optuna_pdp._utils.arrays import Floats

_ANCHOR = 1e-6  # the weight of the plain means, which settle only the level


def accumulated(curves: Floats, shape: tuple[int, ...]) -> Floats:
    """From (rows, cells), with NaN where impossible. On a surface the steps along the two axes
    need not agree, so they are met by least squares."""
    possible = ~np.isnan(curves)
    counts, cells = possible.sum(axis=0), np.arange(curves.shape[1]).reshape(shape)
    means = np.nansum(curves, axis=0) / np.maximum(counts, 1)
    lines = [np.moveaxis(cells, axis, 0) for axis in range(len(shape))]
    before = np.concatenate([line[:-1].ravel() for line in lines])
    after = np.concatenate([line[1:].ravel() for line in lines])
    steps, identity = (
        curves[:, after] - curves[:, before],
        sparse.identity(cells.size, format="csr"),
    )
    difference, anchors = identity[after] - identity[before], _ANCHOR * np.maximum(counts, 1)
    matrix = difference.T @ sparse.diags(1.0 * np.isfinite(steps).sum(axis=0)) @ difference
    pulls = difference.T @ np.nansum(steps, axis=0) + anchors * means
    curve = np.where(counts > 0, spsolve((matrix + sparse.diags(anchors)).tocsc(), pulls), np.nan)
    # Steps alone have no level. Keep it where some possible setting is.
    low, high = np.nanmin(curves), np.nanmax(curves)
    curve += max(0.0, low - np.nanmin(curve)) - max(0.0, np.nanmax(curve) - high)
    return np.clip(curve, low, high)
