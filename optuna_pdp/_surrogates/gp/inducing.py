"""The choice of inducing points among the rows."""

from __future__ import annotations

import numpy as np

from optuna_pdp._surrogates.gp.kernel import Kernel
from optuna_pdp._utils.arrays import Floats, Ints, sample_indices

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
