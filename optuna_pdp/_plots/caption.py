"""What a figure says of its model: how well it fits, what is averaged, what was left out."""

from __future__ import annotations

from collections.abc import Iterable

from optuna_pdp._analysis.dependence import MONTE_CARLO_ROWS
from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._checks import counted
from optuna_pdp._plots.sheet import Sentence
from optuna_pdp._plots.style import Look

BAND_MEANINGS = {
    "centroid": "the model's doubt with the other parameters at their centre",
    "full": "the model's doubt at one trial, averaged over all of them",
    "monte_carlo": f"the model's doubt at one trial, averaged over up to {MONTE_CARLO_ROWS}",
    "posterior": "the doubt about the average curve itself",
}


def describe_fit(fitted: Fitted) -> str:
    settings = fitted.settings
    backend = " (egobox)" if settings.backend == "egobox" else ""
    trials = counted(len(fitted.response), "trial")
    scale = "; fitted to the logarithm" if settings.log_target else ""
    return f"{settings.kind.label}{backend} on {trials}; {fitted.validation.describe()}{scale}."


def describe_band(fitted: Fitted, band: str | None) -> str:
    band = fitted.settings.resolve_band(band)
    if band is None or fitted.is_flat:
        return "No band."
    return f"95% {band} band: {BAND_MEANINGS[band]}."


def caption(fitted: Fitted, look: Look, remarks: Iterable[str]) -> list[Sentence]:
    texts = [*remarks, *(fitted.notes if look.with_notes else ())]
    if look.height:  # a card has no room for a line each
        texts = [" ".join(filter(None, texts))]
    verdict = Sentence(describe_fit(fitted), warning=not fitted.validation.trusted)
    return [verdict, *(Sentence(text) for text in texts if text)]


def sentence_case(phrase: str) -> str:
    return f"{phrase[0].upper()}{phrase[1:]}."
