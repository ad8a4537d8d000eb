"""The fences beyond which trials may be capped."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._arrays import Floats

_MOST_DIVERGED = 0.45  # share of the trials
_FEWEST_KEPT = 4
_MOST_GAPS = 3
# Distances, in spreads of the remaining values:
_APART = 5  # a gap this wide sets the worst values apart
_FAR = 100  # values this far beyond the better 70% are apart even without a gap
_SENTINEL = 1000  # a gap this wide flattens the picture however well the model fits


@dataclass(frozen=True)
class Fence:
    low: float
    high: float
    overwhelming: bool  # the values beyond are so far off that no fit could show the rest
    ordinary: tuple[float, float]  # the range of the values that do not lie apart

    @property
    def sparing(self) -> tuple[float, float]:
        """Caps that leave alone the trials that are merely bad."""
        return min(self.low, self.ordinary[0]), max(self.high, self.ordinary[1])


def find_fence(values: Floats, direction: str | None) -> Fence:
    """q98 - q2 beyond those percentiles, on the bad side or on both.

    In a small study, or where many trials diverged, those would be the percentiles themselves.
    So values that lie far apart from the rest are set aside first.
    """
    size = float(np.abs(values).max()) or 1.0
    ordered = np.sort(values) / size
    # Without a direction either tail may be wild, so neither can measure the spread.
    margin = 0 if direction else int(0.1 * len(ordered))
    n_high, gap_high = _count_apart(ordered[margin:]) if direction != "maximize" else (0, 0.0)
    n_low, gap_low = _count_apart(-ordered[::-1][margin:]) if direction != "minimize" else (0, 0.0)
    q2, q98 = np.percentile(ordered[n_low : len(ordered) - n_high], [2, 98]).tolist()
    if q2 == q98:
        return Fence(-np.inf, np.inf, False, (-np.inf, np.inf))
    return Fence(
        low=-np.inf if direction == "minimize" else size * (2 * q2 - q98),
        high=np.inf if direction == "maximize" else size * (2 * q98 - q2),
        overwhelming=max(gap_high, gap_low) > _SENTINEL,
        ordinary=tuple(np.sort(values)[[n_low, -1 - n_high]].tolist()),
    )


def bounds_at_gaps(values: Floats, fence: Fence) -> list[tuple[float, float]]:
    """Caps that touch only the values beyond a gap as wide as all before it, the mildest first."""
    levels = np.unique(values)
    with np.errstate(over="ignore"):
        gaps = np.diff(levels)
        tops = (gaps > levels[:-1] - max(fence.low, levels[0])) & (levels[1:] > fence.high)
        bottoms = (gaps > min(fence.high, levels[-1]) - levels[1:]) & (levels[:-1] < fence.low)
    low, high = fence.sparing
    # A gap among the first few values sets nothing apart.
    tops &= levels[:-1] >= np.quantile(values, 1 - _MOST_DIVERGED)
    bottoms &= levels[1:] <= np.quantile(values, _MOST_DIVERGED)
    tops[:_FEWEST_KEPT] = bottoms[-_FEWEST_KEPT:] = False
    highs = levels[:-1][tops][:_MOST_GAPS][::-1].tolist()
    lows = levels[1:][bottoms][-_MOST_GAPS:].tolist()
    return [(low, top) for top in highs] + [(bottom, high) for bottom in lows]


def _count_apart(ordered: Floats) -> tuple[int, float]:
    """How many of the largest values lie apart from the rest, and the widest gap below one."""
    n = len(ordered)
    n_kept = np.arange(max(_FEWEST_KEPT, int(np.ceil(n * (1 - _MOST_DIVERGED)))), n)
    spreads = ordered[n_kept - 1] - ordered[0]
    n_kept, spreads = n_kept[spreads > 0], spreads[spreads > 0]
    if not len(n_kept):
        return 0, 0.0
    with np.errstate(over="ignore"):
        gaps = (ordered[n_kept] - ordered[n_kept - 1]) / spreads
    after_gap = n - n_kept[gaps > _APART].min(initial=n)
    bulk = ordered[int(0.7 * n)]
    far = np.count_nonzero(ordered > bulk + _FAR * (bulk - ordered[0])) if bulk > ordered[0] else 0
    return int(max(after_gap, far)), float(gaps.max())
