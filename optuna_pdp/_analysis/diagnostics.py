"""How far to trust a model, and the notes that need its cross-validation.

The verdict asks three questions in turn. Do the parameters explain more than noise would? Are
unseen trials predicted well, by their R²? That tells only of where the sampler went, so last: are
the curves' bands narrow everywhere?

The notes say what the failures depend on.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._analysis.background import background_of
from optuna_pdp._analysis.importance import ranked_columns, shares_in_space
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import (
    AbsentError,
    Averager,
    DependenceOnGrid,
    Grid,
    partial_dependence,
)
from optuna_pdp._analysis.related import outcome_model
from optuna_pdp._analysis.reruns import predict_any_run
from optuna_pdp._analysis.training import GOOD_R2, POOR_R2
from optuna_pdp._data.learning_curves import how_they_ended
from optuna_pdp._data.parameters import Categorical
from optuna_pdp._preprocessing.transform import natural_limits
from optuna_pdp._utils.arrays import Bools, Floats, sample_indices
from optuna_pdp._utils.messages import (
    SEE_FAILURES,
    Note,
    info,
)
from optuna_pdp._utils.runtime import cached, is_cached

_GOOD_SKILL = 0.6  # Brier's skill score; what a probability needs in place of a good R²
_MOST_JUDGED_CURVES = 12  # keeps the verdict on a study of many parameters quick
_MOST_JUDGED_ROWS = 200  # keeps the verdict on a study of many trials quick
_JUDGED_GRID_SIZE = 12  # coarse, since only a band's mean width is read
_WIDEST_GOOD_BANDS = 0.12  # their mean width over the span; wider ones hide the curves' details
_WIDEST_SUPPORTED_BAND = 0.5  # over the span; where a band is wider, its curve is dotted
_LEAST_SUPPORTED_FRACTION = 0.9  # of the curves' points; judges a surrogate that has no bands
_FEWEST_NEAR_TRIALS = 4  # with fewer, a curve is dotted however sure the model is
_NEAR = 0.1  # of a number's range; how far a trial's support reaches
_BEST_TRIALS_AT_A_LIMIT = 10  # whose intervals stand for those that the advice will state
_LEAST_CAUSE = 0.2  # of the largest importance; keeps idle parameters from being blamed

CANNOT_RANK_THE_GOOD = "it tells good settings from bad ones, but not the good ones apart"

CUT_AT_A_LIMIT = info(
    "No trial went {side} {limit:g}, so we assume that none can. Intervals and gains end there.",
    "Intervals and gains end at {limit:g}.",
)
RANDOM_FAILURES = info("No parameter predicts the {count:#failure}. They look random.")
CAUSED_FAILURES = info("The {count:#failure} depend on {names:4}.", remedy=SEE_FAILURES)


# The verdict


@dataclass(frozen=True)
class Verdict:
    """How far to trust a model, and the words in which users are told."""

    r2: float | None  # for a probability this is Brier's skill score
    is_trusted: bool = False  # The parameters explain more than noise would.
    why_undefined: str = ""  # where `r2` is None
    is_probability: bool = False
    is_noise_free: bool = False  # as the user says
    caveat: str = ""  # why the verdict is not what the R² suggests; it can be a sentence
    is_pending: bool = False  # The cross-validation has not run yet.
    # Only where some trials were stopped early:
    r2_of_finished: float | None = None
    r2_of_stopped: float | None = None
    stopped_as: str = "pruned"  # or "failed", or "pruned or failed"

    @property
    def is_good(self) -> bool:
        """Whether the curves' details can be read, and not only their trends."""
        if not self.is_trusted or self.r2 is None or self.caveat:
            return False
        least_score = _GOOD_SKILL if self.is_probability else GOOD_R2
        return self.r2 >= least_score

    @property
    def level(self) -> str:
        """The verdict in a word: "good", "fair" or "none"."""
        if self.is_good:
            return "good"
        return "fair" if self.is_trusted else "none"

    def describe_score(self, briefly: bool = False) -> str:
        """Return the score in words, as in "R² 0.91 on unseen trials" or, briefly, "R² 0.91"."""
        measure = "prediction score" if self.is_probability else "R²"
        if self.r2 is None:
            return f"no {measure}"
        if self.r2_of_finished is None or self.r2_of_stopped is None:
            score = f"{measure} {_rounded_down(self.r2)}"
            return score if briefly else f"{score} on unseen trials"
        finished = "finished trials" if briefly else "unseen finished trials"
        return (
            f"{measure} {_rounded_down(self.r2_of_finished)} on {finished}, "
            f"{_rounded_down(self.r2_of_stopped)} on {self.stopped_as} ones"
        )

    def score_sentence(self) -> str:
        """Return the score in whole sentences, which say what it measures."""
        if self.r2 is None:
            return f"The model cannot be checked: {self.why_undefined}."
        measure = "a score" if self.is_probability else "an R²"
        if self.r2_of_finished is None or self.r2_of_stopped is None:
            score = _rounded_down(self.r2)
            return f"The model predicts unseen trials with {measure} of {score} (1 is perfect)."
        return (
            f"The model predicts unseen finished trials with {measure} of "
            f"{_rounded_down(self.r2_of_finished)} (1 is perfect). "
            f"For the last values of {self.stopped_as} ones, "
            f"that is {_rounded_down(self.r2_of_stopped)}."
        )

    def describe(self, briefly: bool = False) -> str:
        """Return the score and what follows from it, as in "R² 0.91: good fit"."""
        if self.is_pending:
            return "not checked yet, while the cross-validation runs"
        score = self.describe_score(briefly)
        if self.r2 is None:
            advice = "fair fit" if self.is_trusted else "do not trust this"
            return f"{score}: {self.why_undefined}; {advice}"
        if not self.is_trusted:
            return f"{score}: {self._why_untrusted(self.r2)}, do not trust this"
        if self.is_good:
            return f"{score}: good fit"
        advice = "fair fit" if briefly else "fair fit, read only the trends"
        caveat = f" ({self.caveat})" if self.caveat else ""
        return f"{score}: {advice}{caveat}"

    def _why_untrusted(self, r2: float) -> str:
        if r2 < POOR_R2 and self.is_probability:
            return "no parameter predicts it, so it looks random"
        if r2 < POOR_R2:
            return "poor fit"
        return "the trials are too few to confirm it" if self.is_noise_free else "it may be luck"


def _rounded_down(r2: float) -> str:
    """Return a score with two decimals, rounded down so that it never contradicts the verdict."""
    if r2 >= -1:
        rounded = np.floor(r2 * 100) / 100 + 0.0  # Adding zero turns -0.0 into 0.0.
        return f"{rounded:.2f}"
    return "below -1"


def verdict_of(model: TargetModel) -> Verdict:
    """Return how far to trust the model. This runs its cross-validation, unless it is unchecked."""
    if model.is_unchecked:
        return Verdict(None, is_pending=True)
    return _judge(model)


@cached
def _judge(model: TargetModel) -> Verdict:
    """Return the verdict of the cross-validation, with a caveat where its R² would mislead."""
    dataset = model.dataset
    validation = model.validation
    verdict = Verdict(
        validation.r2,
        model.is_trusted,
        why_undefined=validation.why_undefined,
        is_probability=dataset.response.is_probability,
        is_noise_free=dataset.is_noise_free,
        r2_of_finished=validation.r2_of_finished,
        r2_of_stopped=validation.r2_of_stopped,
        stopped_as=how_they_ended(dataset.trials.states[dataset.trial_rows[~dataset.is_final]]),
    )
    judged_columns = model.space.varying
    if len(judged_columns) > _MOST_JUDGED_CURVES:
        judged_columns = ranked_columns(model)[:_MOST_JUDGED_CURVES]

    if verdict.is_trusted and not model.tells_finished_apart:
        return replace(verdict, caveat=CANNOT_RANK_THE_GOOD)
    has_poor_r2 = verdict.r2 is not None and verdict.r2 < POOR_R2
    if verdict.is_trusted and has_poor_r2 and not verdict.is_probability:
        return replace(verdict, caveat="the effects are still too clear to be chance")
    if verdict.is_good:
        return replace(verdict, caveat=_caveat_on_a_good_r2(model, judged_columns))
    return verdict


def _caveat_on_a_good_r2(model: TargetModel, judged_columns: Sequence[int]) -> str:
    """Say why a model with a good R² is only fair, or return an empty text if it is good."""
    if model.dataset.omits_most_pruned:
        return "only the few trials that were not pruned are modelled"
    r2_of_finished = model.validation.r2_of_finished
    if r2_of_finished is not None and r2_of_finished < GOOD_R2:
        return "the model is less sure of final results"
    if model.target.change and model.target.change.confounded:
        return "the results jumped for an unknown reason"
    if _has_vague_curves(model, judged_columns):
        return "it is uncertain away from your trials"
    return ""


def _has_vague_curves(model: TargetModel, columns: Sequence[int]) -> bool:
    """Whether these columns' bands are wide or, without bands, their curves lack trials nearby."""
    curves = _coarse_curves(model, columns)
    if not curves:
        return False
    span = span_of(model, curves)
    band_widths = [_band_widths(model, curve) for curve in curves]
    mean_widths = [np.nanmean(widths) for widths in band_widths if widths is not None]
    if mean_widths:
        return bool(np.mean(mean_widths) > _WIDEST_GOOD_BANDS * span)
    supported_fractions = [where_supported(model, curve, span).mean() for curve in curves]
    return bool(np.mean(supported_fractions) < _LEAST_SUPPORTED_FRACTION)


def _coarse_curves(model: TargetModel, columns: Sequence[int]) -> list[DependenceOnGrid]:
    """Return quick curves over a sample of the trials, for those of the columns that it has."""
    seed = model.options.seed
    all_trials = background_of(model.target, "trials", seed)
    sample = all_trials.rows[sample_indices(len(all_trials.rows), _MOST_JUDGED_ROWS, seed)]
    averager = Averager(model, replace(all_trials, rows=sample, dataset_rows=None))
    band = "posterior" if "posterior" in model.options.family.bands else None
    curves = []
    for column in columns:
        grid = Grid.of(model, (column,), _JUDGED_GRID_SIZE)
        with contextlib.suppress(AbsentError):
            curves.append(partial_dependence(averager, grid, band=band))
    return curves


def span_of(model: TargetModel, curves: Sequence[DependenceOnGrid]) -> float:
    """Return the *span*, the height that a figure of these curves covers, on the target's scale.

    It is that of the tallest curve, and at least two standard deviations of the trials' values.
    """
    spans = [2 * model.target.result_deviation]
    for curve in curves:
        transformed = model.scale.transform(curve.result.mean)
        spans.append(np.nanmax(transformed) - np.nanmin(transformed))
    return max(spans)


def where_supported(model: TargetModel, curve: DependenceOnGrid, span: float) -> Bools:
    """Return at which points a curve has trials nearby, and a band that is narrow beside `span`."""
    [column] = curve.grid.columns
    parameter = model.space.parameters[column]
    codes = parameter.codes(curve.grid.positions[0])
    tried_codes = np.sort(model.dataset.rows[:, column])
    # The codes of choices lie 1 apart, so only the same choice is near.
    reach = 0.5 if isinstance(parameter, Categorical) else _NEAR
    first_near = np.searchsorted(tried_codes, codes - reach)
    first_beyond = np.searchsorted(tried_codes, codes + reach)
    has_trials_nearby = first_beyond - first_near >= _FEWEST_NEAR_TRIALS

    widths = _band_widths(model, curve)
    if widths is None:
        return has_trials_nearby
    return has_trials_nearby & (widths <= _WIDEST_SUPPORTED_BAND * span)


def _band_widths(model: TargetModel, curve: DependenceOnGrid) -> Floats | None:
    """Return the band's width at each point, on the target's scale, or None without a band."""
    result = curve.result
    if result.lower is None or result.upper is None:
        return None
    return model.scale.transform(result.upper) - model.scale.transform(result.lower)


# The notes


def notes_of(model: TargetModel) -> tuple[Note, ...]:
    """Return the notes of the fit and, unless the model is unchecked, those of its validation."""
    if model.is_unchecked:
        return model.notes
    return model.notes + _validation_notes(model)


def is_checked(model: TargetModel) -> bool:
    """Whether the verdict and the notes can be read without waiting."""
    return is_cached(_judge, model) and is_cached(_validation_notes, model)


@cached
def _validation_notes(model: TargetModel) -> tuple[Note, ...]:
    return (*_notes_on_failures(model), *_notes_on_natural_limit(model))


def _notes_on_failures(model: TargetModel) -> Iterator[Note]:
    """Yield a note on which parameters the failures depend on, if there are enough to tell."""
    failure_model = outcome_model(model, "failed")
    if failure_model is None:
        return
    verdict = verdict_of(failure_model)
    if verdict.r2 is None:
        return
    n_failed = model.dataset.trials.failed.sum()
    if not verdict.is_trusted:
        yield RANDOM_FAILURES(count=n_failed)
        return

    shares = shares_in_space(failure_model).values
    least_share = _LEAST_CAUSE * shares.max()
    names = failure_model.space.names
    causes = [
        names[column] for column in ranked_columns(failure_model) if shares[column] >= least_share
    ]
    yield CAUSED_FAILURES(count=n_failed, names=causes)


def _notes_on_natural_limit(model: TargetModel) -> Iterator[Note]:
    """Yield a note if the interval of a run near the best trials ends at a natural limit.

    That limit is only a guess from the values' range.
    """
    dataset = model.dataset
    best_trials = model.target.best_first()[:_BEST_TRIALS_AT_A_LIMIT]
    if model.is_flat or not len(best_trials):
        return
    note = note_on_natural_limit(model)
    prediction = predict_any_run(model, dataset.rows[best_trials])
    good_ends = prediction.lower if dataset.sign > 0 else prediction.upper
    if np.isclose(
        good_ends, note.facts["limit"], rtol=0, atol=1e-9 * abs(model.units.factor)
    ).any():
        yield note


def note_on_natural_limit(model: TargetModel) -> Note:
    """Return the note that names the best value that the target seems able to take."""
    dataset = model.dataset
    lowest, highest = natural_limits(dataset.values, dataset.response)
    if dataset.sign > 0:
        return CUT_AT_A_LIMIT(limit=lowest, side="below")
    return CUT_AT_A_LIMIT(limit=highest, side="above")
