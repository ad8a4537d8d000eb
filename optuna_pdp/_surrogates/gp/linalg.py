"""Triangular algebra straight from LAPACK: SciPy's checks cost as much as a 100 × 100 solve."""

from __future__ import annotations

import numpy as np
from scipy.linalg import blas, lapack

from optuna_pdp._utils.arrays import Floats

JITTER = 1e-10  # added to the diagonal of a correlation matrix


def cholesky(matrix: Floats, diagonal: Floats | float = 0.0) -> Floats:
    """The lower factor of the matrix with more on its diagonal, from its lower triangle."""
    shifted = np.array(matrix, order="F")
    shifted[np.diag_indices(len(shifted))] += diagonal
    factor, failed = lapack.dpotrf(shifted, lower=True, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    return factor


def solve(factor: Floats, right: Floats, transposed: bool = False) -> Floats:
    """L⁻¹ right, or L⁻ᵀ right."""
    if right.ndim == 1:
        return blas.dtrsv(factor, right, lower=True, trans=transposed)
    if right.flags.c_contiguous:
        return blas.dtrsm(1.0, factor, right.T, side=1, lower=True, trans_a=not transposed).T
    return blas.dtrsm(1.0, factor, right, lower=True, trans_a=transposed)


def invert(factor: Floats) -> Floats:
    """L⁻¹. The search multiplies by it, which is quicker than solving and exact enough there."""
    return lapack.dtrtri(factor, lower=True)[0]


def squared_norms(matrix: Floats) -> Floats:
    """Of the columns."""
    return np.einsum("ij,ij->j", matrix, matrix)
