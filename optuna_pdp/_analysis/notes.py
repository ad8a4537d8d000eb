"""All notes on a model: those of its fit, and those that need its cross-validation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._analysis.training import GOOD_R2, POOR_R2, cross_validate
from optuna_pdp._analysis.verdict import verdict_of
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import prepare_target
from optuna_pdp._utils.messages import (
    DEFAULT_CHANGES,
    DEFAULT_OUTLIERS,
    DEFAULT_SCALE,
    SEE_FAILURES,
    USE_DEFAULT_MODEL,
    Note,
    caution,
    info,
)
from optuna_pdp._utils.runtime import cached, is_cached

_FAR_BEHIND = 0.15  # in R²; less than this can come from the split into folds
_A_CAUSE = 0.2  # the least importance of a named cause of failures, beside the largest

RANDOM_FAILURES = info("No parameter predicts the {count:#failure} ({score}): they look random.")
CAUSED_FAILURES = info("The {count:#failure} depend on {names:4} ({score}).", remedy=SEE_FAILURES)
_RIDGE_IS_BETTER = caution(
    "Plain ridge regression predicts these trials better (R² {r2:.2f}), so read only the curves' "
    "overall slopes.",
    "Ridge predicts better (R² {r2:.2f}).",
)
_SPOILERS = {
    option: caution(
        f"{what} predicts these trials better (R² {{r2:.2f}}).",
        f"{what} predicts better (R² {{r2:.2f}}).",
        remedy,
    )
    for option, what, remedy in (
        ("outliers", "Capping diverged trials", DEFAULT_OUTLIERS),
        ("changes", "Allowing for a change over time", DEFAULT_CHANGES),
        ("log_target", "The automatic scale", DEFAULT_SCALE),
        ("surrogate", "The default surrogate", USE_DEFAULT_MODEL),
    )
}


def notes_of(model: TargetModel) -> tuple[Note, ...]:
    return model.notes + (() if model.is_unchecked else _later_notes(model))


def is_checked(model: TargetModel) -> bool:
    """Whether the verdict and the notes can be read without waiting."""
    return is_cached(_later_notes, model)


@cached
def _later_notes(model: TargetModel) -> tuple[Note, ...]:
    return (*_failure_notes(model), *_rival_notes(model))


def _failure_notes(model: TargetModel) -> Iterator[Note]:
    failure = outcome_model(model, "failed")
    if failure is None or (verdict := verdict_of(failure)).r2 is None:
        return
    count = model.dataset.trials.failed.sum()
    if not verdict.trusted:
        yield RANDOM_FAILURES(count=count, score=verdict.score())
        return
    total, names = sobol_of(failure).total, failure.dataset.space.names
    causes = [c for c in sobol_of(failure).ranked_columns() if total[c] >= _A_CAUSE * total.max()]
    yield CAUSED_FAILURES(count=count, names=[names[c] for c in causes], score=verdict.score())


@cached
def spoiling_option(model: TargetModel) -> Note | None:
    """A note on the first option without which the fit is clearly better."""
    config, default, own = model.options, FitOptions(), verdict_of(model).r2
    if (
        own is None
        or own >= GOOD_R2
        or model.dataset.response.kind in ("constraint", "probability")
    ):
        return None
    for option, kind in _SPOILERS.items():
        if getattr(config, option) != getattr(default, option):
            changes = {option: getattr(default, option)}
            changes |= {"backend": default.backend} if option == "surrogate" else {}
            other = replace(config, show_progress_bar=False, **changes)
            r2 = cross_validate(prepare_target(model.dataset, other), other).r2
            if r2 is not None and r2 >= max(POOR_R2, own + _FAR_BEHIND):
                return kind(r2=r2)
    return None


def _rival_notes(model: TargetModel) -> Iterator[Note]:
    config, own = model.options, verdict_of(model).r2
    if note := spoiling_option(model):
        yield note
    elif own is not None and own < GOOD_R2 and config.surrogate != "ridge":
        target = model.target  # Ridge can take the logarithm only by modelling it.
        target = replace(target, scale=replace(target.scale, is_geometric=target.scale.is_log))
        r2 = cross_validate(target, FitOptions(surrogate="ridge", seed=config.seed)).r2
        if r2 is not None and r2 >= max(POOR_R2, own + _FAR_BEHIND):
            yield _RIDGE_IS_BETTER(r2=r2)
