"""Weak priors, as terms of an objective. A point holds the logarithms of the rates, the signal
and the noise."""

from __future__ import annotations

import numpy as np

from optuna_pdp._surrogates.gp.objective import Evaluation
from optuna_pdp._utils.arrays import Floats

# An optimiser's trials are better than the rest of the space, so their mean is not its level.
MEAN_VARIANCE = 100.0

_RATE_PENALTY = 2.5  # times Σ 1/ℓ: prefers smooth functions of few parameters
_RATE_SUPPORT = 0.3  # times -Σ log 1/ℓ: a parameter switched off on no evidence has no band
_NOISE_SUPPORT = 2.0  # times -log η²: a few trials must not be interpolated as if exact
_LOG_SIGNAL_CENTRE, _LOG_SIGNAL_VARIANCE = 2.5, 4.0


def add_priors(found: Evaluation, point: Floats, n_rows: int) -> Evaluation:
    value, gradient, bends = _kernel_terms(point[:-1])
    # Never more than a tenth of the data's say.
    noise_support = min(_NOISE_SUPPORT, n_rows / 20)
    curvature = found.curvature
    return Evaluation(
        found.value + (value - noise_support * point[-1]),
        found.gradient + np.append(gradient, -noise_support),
        None if curvature is None else curvature + np.diag(np.append(bends, 0.0)),
        found.mean,
    )


def _kernel_terms(point: Floats) -> tuple[float, Floats, Floats]:
    log_rates = point[:-1]
    penalties = _RATE_PENALTY * np.exp(log_rates)
    # Shared among many columns, so that the inert ones together stay negligible.
    support = _RATE_SUPPORT * min(1.0, 10 / len(log_rates))
    signal_pull = (point[-1] - _LOG_SIGNAL_CENTRE) / _LOG_SIGNAL_VARIANCE
    value = (
        penalties.sum() - support * log_rates.sum() + 0.5 * _LOG_SIGNAL_VARIANCE * signal_pull**2
    )
    # The average information misses the bend near a rate of zero, where support balances it.
    bends = np.append(penalties + 2 * support, 1 / _LOG_SIGNAL_VARIANCE)
    return value, np.append(penalties - support, signal_pull), bends
