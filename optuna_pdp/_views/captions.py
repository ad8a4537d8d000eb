"""The words that go with a view: how well its model fits, what is averaged, chances and gains."""

from __future__ import annotations

import math
from collections.abc import Iterable

from optuna_pdp._advice.profiles import Retuner
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import MONTE_CARLO_ROWS, Averager, DependenceOnGrid
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.learning_curves import counted_by_ending
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.text import counted
from optuna_pdp._views.records import Caption, Record

BAND_MEANINGS = {
    "centroid": "95% interval with the other parameters at their centre",
    "full": "95% interval at a single trial, averaged over all trials",
    "monte_carlo": f"95% interval at a single trial, averaged over up to {MONTE_CARLO_ROWS} trials",
    "posterior": "95% interval of the average",
}

# A caution, so that even the shortest caption says when the average is not over all trials.
_UNUSUAL_ROWS = caution("{rows}{details}", "{rows}")


def make_caption(model: TargetModel, *remarks: str | Note) -> Caption:
    """Return a caption with the model's verdict and notes, and the remarks that are not empty."""
    verdict = verdict_of(model)
    backend = " (egobox)" if model.options.backend == "egobox" else ""
    subject = f"{model.options.family.label}{backend} on {_describe_trials(model.dataset)}"
    scale = ", fitted to the logarithm" if model.scale.is_geometric else ""
    return Caption(
        verdict=f"{subject}{scale}; {verdict.describe()}.",
        is_trusted=verdict.is_trusted,
        remarks=tuple(remark for remark in remarks if remark),
        notes=notes_of(model),
        brief_verdict=f"{subject}{scale}; {verdict.describe(briefly=True)}.",
    )


def _describe_trials(dataset: Dataset) -> str:
    """Count the modelled trials, as in "80 trials" or "50 finished and 30 pruned trials"."""
    stopped_trial_rows = dataset.trial_rows[~dataset.is_final]
    if not len(stopped_trial_rows):
        return counted(len(dataset.rows), "trial")
    unfinished = counted_by_ending(dataset.trials.states[stopped_trial_rows])
    return f"{dataset.is_final.sum():,} finished and {unfinished}"


def nothing_to_draw(model: TargetModel, *remarks: str | Note) -> Record:
    """Return an empty record, whose remarks say why it is empty."""
    return Record(model.dataset.target_name, make_caption(model, *remarks))


def distinct_bands(averager: Averager) -> tuple[str, ...]:
    """Return the kinds of band that differ from each other for this average, the default first."""
    if averager.model.is_flat:
        return ()
    bands = tuple(averager.model.options.family.bands)
    is_one_setting = isinstance(averager, Retuner) or averager.background.is_slice
    return bands[:1] if is_one_setting else bands


def describe_average(
    averager: Averager, dependences: Iterable[DependenceOnGrid], band: str | None
) -> str | Note:
    """Say what these curves or surfaces are averages of, and what their band means."""
    rows_phrase = _describe_averaged_rows(averager, dependences)
    rows_sentence = f"{rows_phrase[0].upper()}{rows_phrase[1:]}."

    band = averager.model.options.resolve_band(band)
    if isinstance(averager, Retuner):
        details = " At each point, they take their best values."
        band_meaning = "95% interval of the best result"
    elif averager.background.is_slice:
        details = " The other parameters keep its values."
        band_meaning = "95% interval of the expected result"
    else:
        details = ""
        band_meaning = BAND_MEANINGS[band] if band else ""
    if band and not averager.model.is_flat:
        details += f" Shaded: {band_meaning}."

    if averager.background.is_all_trials:
        return rows_sentence + details
    return _UNUSUAL_ROWS(rows=rows_sentence, details=details)


def _describe_averaged_rows(averager: Averager, dependences: Iterable[DependenceOnGrid]) -> str:
    """Name the averaged rows, allowing for those that lack a panel's parameters."""
    background = averager.background
    row_counts = {dependence.result.n_trials for dependence in dependences}
    if isinstance(averager, Retuner) or min(row_counts) >= len(background.rows):
        return background.description
    if len(row_counts) > 1 or background.dataset_rows is None:
        return f"{background.description}, except those without a panel's parameter"
    [n_rows] = row_counts
    noun = "trial" if background.is_all_trials else "best trial"
    return f"averaged over the {counted(n_rows, noun)} with these parameters"


def chance_in_percent(chance: float) -> str:
    """Write a probability in percent, but never as 0% or 100%, which no model can know."""
    if chance < 0.01:
        return "<1%"
    if chance > 0.99:
        return ">99%"
    return f"{chance:.0%}"


def gain_in_words(gain: float, lower: float = math.nan, upper: float = math.nan) -> str:
    """Write a gain and its interval, if it has one, as in "0.2 worse (-0.1 to 0.5)".

    The interval counts in the direction of the word. Without an end there, the gain is a bound.
    """
    word = "better"
    if gain < 0:
        word = "worse"
        gain = -gain
        lower, upper = -upper, -lower
    if math.isinf(upper):
        return f"at least {_rounded(gain, 3)} {word}"
    if math.isnan(lower):
        return f"{_rounded(gain, 3)} {word}"
    digits = _digits_to_tell_apart(lower, upper)
    interval = f"{_rounded(lower, digits)} to {_rounded(upper, digits)}"
    return f"{_rounded(gain, digits)} {word} ({interval})"


def _digits_to_tell_apart(lower: float, upper: float) -> int:
    """Return how many significant digits, from two to six, tell an interval's ends apart."""
    largest = max(abs(lower), abs(upper))
    for digits in (2, 3, 4, 5):
        if upper - lower > largest / 10 ** (digits - 1):
            return digits
    return 6


def _rounded(value: float, digits: int) -> str:
    """Write a value to so many significant digits, without an exponent for mere hundreds."""
    rounded = float(f"{value:.{digits}g}")
    return f"{rounded + 0.0:g}"  # Adding zero turns -0 into 0.
