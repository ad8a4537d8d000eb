"""Where a model's values stand at a cap, and the words that then make them a bound.

Diverged trials enter the fit at a cap. So where the model reaches that cap, the truth may lie far
beyond it, and a figure says "at least", or at a lower cap "at most".
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.runtime import cached
from optuna_pdp._views.appearance import cap_at
from optuna_pdp._views.records import Cap

# Of the range of the modelled values. An average stays a little short of the capped trials in it.
_REACH = 0.1

_READ_AS_A_BOUND = caution(
    "Estimates {beyond} {start:.3g} may be far too {side}, since diverged trials are capped.",
    "Estimates {beyond} {start:.3g} may be too {side}.",
)


@cached
def caps_of(model: TargetModel) -> tuple[Cap, ...]:
    """Return the model's caps: usually none, and two at most.

    A value stands at a cap if it is about as bad as the model's own at the capped trials. That may
    be well short of the cap, since a few such trials count as noisy.
    """
    target = model.target
    scale = model.scale
    span = np.ptp(scale.transform(target.values))
    caps = []
    for side, level in ((-1, target.caps.low), (1, target.caps.high)):
        if not np.isfinite(level):
            continue
        capped_rows = model.dataset.rows[target.values == level]
        transformed_level = scale.transform(np.array(level))
        shortfalls = side * (transformed_level - scale.transform(model.predict(capped_rows)))
        # A capped trial that the model takes for an ordinary one says nothing of where it diverges.
        shortfalls = shortfalls[shortfalls < span / 2]
        reach = _REACH * span + (np.median(shortfalls) if len(shortfalls) else 0.0)
        start = scale.inverse_transform(transformed_level - side * reach)
        caps.append(Cap(float(level), float(start), side))
    return tuple(caps)


def cap_remarks(caps: Iterable[Cap]) -> list[Note]:
    """Say how to read the values at each of these caps."""
    return [
        _READ_AS_A_BOUND(
            beyond="above" if cap.side > 0 else "below",
            start=cap.start,
            side="low" if cap.side > 0 else "high",
        )
        for cap in caps
    ]


def bounded_gain(
    gain: tuple[float, ...], old: float, new: float, caps: Sequence[Cap]
) -> tuple[float, ...]:
    """Return a gain and its interval, allowing for the two values between which it lies.

    If one of them stands at a cap, the true difference may be far larger, so the interval has no
    end on that side. If both do, nothing is known, and the result is empty.
    """
    old_cap = cap_at(old, caps)
    new_cap = cap_at(new, caps)
    if old_cap is None and new_cap is None:
        return gain
    if old_cap == new_cap:
        return ()
    value = gain[0]
    return (value, value, np.inf) if value > 0 else (value, -np.inf, value)
