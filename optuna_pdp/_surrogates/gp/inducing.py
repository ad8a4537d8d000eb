"""The choice of inducing points among the rows."""

from __future__ import annotations

import numpy as np

from optuna_pdp._arrays import Floats, Ints
from optuna_pdp._surrogates.gp.kernel import Kernel


def choose_inducing(kernel: Kernel, x: Floats, count: int, explained: float = 1e-9) -> Ints:
    """Pivoted Cholesky: always the row that those chosen so far explain least."""
    count = min(count, len(x))
    unexplained = np.ones(len(x))
    factor = np.empty((count, len(x)))
    chosen: list[int] = []
    for step in range(count):
        pivot = int(unexplained.argmax())
        if unexplained[pivot] < explained:
            break
        row = kernel.correlation(x[[pivot]], x)[0] - factor[:step, pivot] @ factor[:step]
        factor[step] = row / np.sqrt(unexplained[pivot])
        unexplained -= factor[step] ** 2
        chosen.append(pivot)
    return np.array(chosen)
