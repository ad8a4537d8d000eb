"""How far to trust the curves. The evidence tells whether the parameters explain anything. Then R²
tells of where the sampler went, and the bands tell of the rest.

All notes on a model: those of its fit, and those that need its cross-validation.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.background import background_of
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    Dependence,
    Grid,
    partial_dependence,
)
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._analysis.training import GOOD_R2, POOR_R2, cross_validate
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import prepare_target
from optuna_pdp._utils.arrays import Bools, sample_indices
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

MOST_JUDGED = 12  # curves
_ROWS, _GRID = 200, 12
_WIDEST_GOOD = 0.12  # the bands' mean width, in spans
_WIDEST_SUPPORTED = 0.5
_LEAST_SUPPORTED = 0.9  # the share of the curves, where they have no band to judge by
_FEWEST_NEAR, _NEAR = 4, 0.1  # trials, within this share of the range
_GOOD_SKILL = 0.6
_EARLY_VALUES = "pruned ones' early values"


@dataclass(frozen=True)
class Verdict:
    r2: float | None  # for a probability this is Brier's skill score
    trusted: bool = False
    why_undefined: str = ""
    is_probability: bool = False
    caveat: str = ""  # why the verdict is not what the R² alone suggests
    is_pending: bool = False
    r2_of_finished: float | None = None  # these two where some trials were stopped early
    r2_of_stopped: float | None = None

    @property
    def is_good(self) -> bool:
        enough = _GOOD_SKILL if self.is_probability else GOOD_R2
        return self.trusted and self.r2 is not None and self.r2 >= enough and not self.caveat

    @property
    def level(self) -> str:
        return "good" if self.is_good else "fair" if self.trusted else "none"

    def score(self, briefly: bool = False) -> str:
        """Rounded down, so that the number never contradicts the verdict."""
        measure = "R²" if briefly else "cross-validated R²"
        measure = "score on unseen trials" if self.is_probability else measure
        if self.r2 is None:
            return f"no {measure}"
        if self.r2_of_finished is None or self.r2_of_stopped is None:
            return f"{measure} {_rounded_down(self.r2)}"
        return (
            f"{measure} {_rounded_down(self.r2_of_finished)} on finished trials, "
            f"{_rounded_down(self.r2_of_stopped)} on {'pruned' if briefly else _EARLY_VALUES}"
        )

    def describe(self, briefly: bool = False) -> str:
        score = self.score(briefly)
        if self.is_pending:
            return "unchecked, while the cross-validation runs"
        if self.r2 is None:
            advice = "fair fit" if self.trusted else "do not trust this"
            return f"{score}: {self.why_undefined}; {advice}"
        if not self.trusted:
            why = (
                "no parameter predicts it, so it looks random"
                if self.is_probability
                else "poor fit"
            )
            return f"{score}: {why if self.r2 < POOR_R2 else 'it may be luck'}, do not trust this"
        if self.is_good:
            return f"{score}: good fit"
        but = f", but {self.caveat}" if self.caveat else ""
        return f"{score}{but}: fair fit{'' if briefly else ', read only the trends'}"


def _rounded_down(r2: float) -> str:
    return f"{np.floor(r2 * 100) / 100 + 0:.2f}" if r2 >= -1 else "below -1"


def verdict_of(model: TargetModel) -> Verdict:
    """Return how far to trust the model. This runs its cross-validation, unless it is unchecked."""
    return Verdict(None, is_pending=True) if model.is_unchecked else _judge(model)


@cached
def _judge(model: TargetModel) -> Verdict:
    validation = model.validation
    r2 = validation.r2
    trusted = model.is_trusted
    is_probability = model.dataset.response.is_probability
    columns = model.space.varying
    if len(columns) > MOST_JUDGED:
        columns = sobol_of(model).ranked_columns()[:MOST_JUDGED]
    verdict = Verdict(
        r2,
        trusted,
        validation.why_undefined,
        is_probability,
        r2_of_finished=validation.r2_of_finished,
        r2_of_stopped=validation.r2_of_stopped,
    )
    if trusted and not is_probability and r2 is not None and r2 < POOR_R2:
        return replace(verdict, caveat="the parameters explain more than noise would")
    if not verdict.is_good:
        return verdict
    if model.dataset.is_blind_to_pruned:
        return replace(verdict, caveat="only of the few trials that were not pruned")
    if validation.r2_of_finished is not None and validation.r2_of_finished < GOOD_R2:
        return replace(verdict, caveat="less sure of final results")
    if model.target.change and model.target.change.confounded:
        return replace(verdict, caveat="the cause of a jump is unknown")
    is_vague = _is_vague(model, columns)
    return replace(verdict, caveat="unsure away from the trials") if is_vague else verdict


def span_of(model: TargetModel, curves: Sequence[Dependence]) -> float:
    """The height that a figure of these curves covers."""
    swings = [
        np.nanmax(h) - np.nanmin(h) for h in (model.scale.transform(c.result.mean) for c in curves)
    ]
    return max(2 * model.target.spread, *swings)


def supported(model: TargetModel, curve: Dependence, span: float) -> Bools:
    """Where a curve has trials nearby, and a band that is narrow beside `span`."""
    dataset, [column], result = model.dataset, curve.grid.columns, curve.result
    parameter = dataset.space.parameters[column]
    tried, at = np.sort(dataset.rows[:, column]), parameter.codes(curve.grid.positions[0])
    reach = 0.5 if isinstance(parameter, Categorical) else _NEAR
    is_near = (
        np.searchsorted(tried, at + reach) - np.searchsorted(tried, at - reach) >= _FEWEST_NEAR
    )
    if result.lower is None or result.upper is None:
        return is_near
    widths = model.scale.transform(result.upper) - model.scale.transform(result.lower)
    return is_near & (widths <= _WIDEST_SUPPORTED * span)


def _is_vague(model: TargetModel, columns: Sequence[int]) -> bool:
    everything = background_of(model.target, "trials", model.options.seed)
    rows = everything.rows[sample_indices(len(everything.rows), _ROWS, model.options.seed)]
    averager = Averager(model, replace(everything, rows=rows, dataset_rows=None))
    band = "posterior" if "posterior" in model.options.family.bands else None
    curves = []
    for column in columns:
        with contextlib.suppress(AbsentError):
            curves.append(partial_dependence(averager, Grid.of(model, (column,), _GRID), band=band))
    if not curves:
        return False
    span, heights = span_of(model, curves), model.scale.transform
    edges = [(c.result.lower, c.result.upper) for c in curves]
    widths = [
        np.nanmean(heights(b) - heights(a)) for a, b in edges if a is not None and b is not None
    ]
    if widths:
        return bool(np.mean(widths) > _WIDEST_GOOD * span)
    return bool(np.mean([supported(model, c, span).mean() for c in curves]) < _LEAST_SUPPORTED)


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
