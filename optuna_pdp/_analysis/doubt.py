"""Functions drawn from a model. A question is put to each, and the spread of their answers is
its interval."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._surrogates.base import Draws
from optuna_pdp._utils.arrays import Floats, blocks
from optuna_pdp._utils.messages import USE_DEFAULT_MODEL, InputError
from optuna_pdp._utils.runtime import cached, pause, single_blas_thread

N_DRAWS = 200
QUANTILE_OF_SCORE = 0.7  # of its draws, by which a setting is judged
_POINTS_AT_ONCE = 4096


class NoAnswerError(InputError):
    """The study or the surrogate cannot answer this question."""


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number with its doubt.

    Attributes:
        value: The best estimate.
        lower: The lower end of its 95% interval.
        upper: The upper end.
    """

    value: float
    lower: float
    upper: float

    def __repr__(self) -> str:
        return f"<Estimate: {self.value:.4g} (95%: {self.lower:.4g} to {self.upper:.4g})>"


def estimate_from_samples(answers: Floats, value: float) -> Estimate:
    """`value`, with the interval of the draws' answers."""
    lower, upper = np.quantile(answers, [0.025, 0.975])
    return Estimate(float(value), float(min(lower, value)), float(max(upper, value)))


def can_draw(fitted: Fitted) -> bool:
    """Whether the draws tell how settings differ, and not only how unsure each one is."""
    return fitted.surrogate.has_covariance


def require_variance(fitted: Fitted, answer: str) -> None:
    lack = "has no variance, so it cannot tell a safe prediction from a guess"
    _require(fitted, fitted.surrogate.has_variance, answer, lack)


def require_covariance(fitted: Fitted, answer: str) -> None:
    lack = "has no covariances, so it cannot tell what one setting says of another"
    _require(fitted, fitted.surrogate.has_covariance, answer, lack)


def _require(fitted: Fitted, is_able: bool, answer: str, lack: str) -> None:
    if fitted.is_flat:
        raise NoAnswerError(f"No {answer}: nothing varies yet. Run trials at other settings.")
    if not is_able:
        label = fitted.config.family.label
        raise NoAnswerError(f"No {answer}: {label} {lack}.", USE_DEFAULT_MODEL)


def drawn(
    fitted: Fitted, rows: Floats, base: Floats | None = None, is_calibrated: bool = True
) -> Floats:
    """Each draw at each row, in the surrogate's units; shape (draws, rows). Rows may be filled.

    If `rows` is several copies of `base` with few columns changed, passing `base` is quicker.
    Draws that are not calibrated have the model's own variance, which is too small for intervals.
    """
    space, size = fitted.dataset.space, 1 if base is None else len(base)
    x = space.inputs(rows)
    base = None if base is None else space.inputs(base)
    found, n_hidden = np.empty((N_DRAWS, len(x))), len(fitted.target.observations.fixed_features)
    with single_blas_thread():
        for copies in blocks(len(x) // size, size * n_hidden, _POINTS_AT_ONCE):
            pause()
            part = slice(copies.start * size, copies.stop * size)
            found[:, part] = _functions(fitted, is_calibrated)(x[part], base)
    return found


def drawn_values(
    fitted: Fitted, rows: Floats, base: Floats | None = None, is_calibrated: bool = True
) -> Floats:
    """As `drawn`, in the user's units."""
    return fitted.units.restore(drawn(fitted, rows, base, is_calibrated))


def drawn_losses(fitted: Fitted, rows: Floats, base: Floats | None = None) -> Floats:
    """As `drawn_values`, but lower where better."""
    return fitted.dataset.sign * drawn_values(fitted, rows, base)


def predicted(fitted: Fitted, rows: Floats) -> Floats:
    """The model's own value at each row, in the user's units. Rows may be filled."""
    space = fitted.dataset.space
    if not len(rows):
        return np.empty(0)
    return fitted.regression.predict(space.inputs(rows))


@cached
def _functions(fitted: Fitted, is_calibrated: bool) -> Draws:
    surrogate = fitted.surrogate if is_calibrated else fitted.surrogate.uncalibrated()
    return surrogate.draws(N_DRAWS, int(fitted.config.seed))
