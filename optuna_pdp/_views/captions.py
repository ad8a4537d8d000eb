"""What a view says of its model: how well it fits, what is averaged, what was left out.

Probabilities and gains in words.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

from optuna_pdp._advice.profiles import Retuner
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.partial_dependence import MONTE_CARLO_ROWS, Averager, Dependence
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.text import counted
from optuna_pdp._views.records import Caption, Record

BAND_MEANINGS = {
    "centroid": "the model's doubt with the other parameters at their centre",
    "full": "the model's doubt at one trial, averaged over all of them",
    "monte_carlo": f"the model's doubt at one trial, averaged over up to {MONTE_CARLO_ROWS}",
    "posterior": "the doubt about the average curve itself",
}
_UNUSUAL_ROWS = caution("{rows}{band}", "{rows}")


def caption(model: TargetModel, *remarks: str | Note) -> Caption:
    config, verdict = model.options, verdict_of(model)
    backend = " (egobox)" if config.backend == "egobox" else ""
    dataset = model.dataset
    trials, stopped = counted(len(dataset.rows), "trial"), dataset.trial_rows[~dataset.is_final]
    if len(stopped):
        how = "pruned" if (dataset.trials.states[stopped] == "pruned").all() else "unfinished"
        trials = f"{dataset.is_final.sum():,} finished and {counted(len(stopped), f'{how} trial')}"
    scale = "; fitted to the logarithm" if model.scale.is_geometric else ""
    full, brief = (
        f"{config.family.label}{backend} on {trials}; {verdict.describe(briefly)}{scale}."
        for briefly in (False, True)
    )
    return Caption(full, verdict.trusted, tuple(filter(None, remarks)), notes_of(model), brief)


def nothing_to_draw(model: TargetModel, *remarks: str | Note) -> Record:
    return Record(model.dataset.target_name, caption(model, *remarks))


def distinct_bands(averager: Averager) -> tuple[str, ...]:
    """The kinds of band that differ from each other for this average, the default first."""
    bands = () if averager.model.is_flat else tuple(averager.model.options.family.bands)
    is_one_setting = isinstance(averager, Retuner) or averager.background.is_slice
    return bands[:1] if is_one_setting else bands


def describe_average(
    averager: Averager, found: Iterable[Dependence], band: str | None
) -> str | Note:
    """What the curves or surfaces `found` are averages of, and what their band means."""
    background, band = averager.background, averager.model.options.resolve_band(band)
    rows, doubt = background.description, ""
    counts, is_retuned = {one.result.n_trials for one in found}, isinstance(averager, Retuner)
    if not is_retuned and min(counts) < len(background.rows):
        if len(counts) > 1 or background.dataset_rows is None:
            rows += ", leaving out what lacks a panel's parameter"
        else:
            pool = "" if background.is_all_trials else "best "
            rows = f"averaged over the {counted(min(counts), f'{pool}trial')} with these parameters"
    if band and not averager.model.is_flat:
        doubt = f" 95% {band} band: {BAND_MEANINGS[band]}."
        doubt = " 95% band: the doubt about the best that can be reached." if is_retuned else doubt
    rows = f"{rows[0].upper()}{rows[1:]}."
    return rows + doubt if background.is_all_trials else _UNUSUAL_ROWS(rows=rows, band=doubt)


def percent(chance: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def gain_in_words(gain: float, lower: float = math.nan, upper: float = math.nan) -> str:
    """As "0.2 worse (-0.1 to 0.5)": the interval counts in the direction of the word."""
    word = "worse" if gain < 0 else "better"
    if gain < 0:
        gain, lower, upper = -gain, -upper, -lower
    if math.isnan(lower):
        return f"{_figures(gain, 3)} {word}"
    largest = max(abs(lower), abs(upper))
    # Enough to tell the ends apart.
    digits = next((n for n in (2, 3, 4, 5) if upper - lower > largest / 10 ** (n - 1)), 6)
    gain_text, low, high = (_figures(value, digits) for value in (gain, lower, upper))
    return f"{gain_text} {word} ({low} to {high})"


def _figures(value: float, digits: int) -> str:
    """Hundreds stay without an exponent."""
    return f"{float(f'{value:.{digits}g}') + 0.0:g}"
