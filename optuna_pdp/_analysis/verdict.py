"""How far to trust the curves. The evidence tells whether the parameters explain anything. Then R²
tells of where the sampler went, and the bands tell of the rest."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import background_of
from optuna_pdp._analysis.dependence import AbsentError, Dependence, partial_dependence
from optuna_pdp._analysis.grid import Grid
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.training import GOOD_R2, POOR_R2
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._utils.arrays import Bools, sample_indices
from optuna_pdp._utils.runtime import cached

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
