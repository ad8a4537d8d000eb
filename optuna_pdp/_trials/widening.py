"""How far a declared range may be moved out, without passing what looks like a natural limit."""

from __future__ import annotations

import math

from optuna_pdp._trials.numeric import Numeric

_SHARE = 0.5  # of the range, on its own scale
_MOST_FACTOR = 10.0


def widened(parameter: Numeric) -> tuple[float, float]:
    """Zero is a limit, and 1 for a fraction; a float only nears them. A count stops at 2, below
    which many are invalid."""
    low, high = parameter.declared
    if not hasattr(parameter.distribution, "low"):
        return low, high
    if parameter.log and low > 0:
        factor = min((high / low) ** _SHARE, _MOST_FACTOR)
        lower, higher = low / factor, high * factor
    else:
        lower, higher = low - _SHARE * (high - low), high + _SHARE * (high - low)
    if parameter.integer:
        lower = max(math.floor(lower), min(low, 2)) if low >= 0 else math.floor(lower)
        higher = min(math.ceil(higher), max(high, -1)) if high <= 0 else math.ceil(higher)
    else:
        lower = max(lower, low / _MOST_FACTOR) if low >= 0 else lower
        higher = min(higher, high / _MOST_FACTOR) if high <= 0 else higher
        higher = min(higher, (1 + high) / 2) if low >= 0 and high <= 1 else higher
    if step := parameter.distribution.step:
        lower = low - math.floor((low - lower) / step + 1e-9) * step
        higher = high + math.floor((higher - high) / step + 1e-9) * step
    return lower, higher
