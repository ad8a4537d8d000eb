"""What a reader may choose of a view."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from optuna_pdp._advice.given import SettingLike
from optuna_pdp._advice.pick import NOTHING_MORE
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._utils.messages import Reader

SURFACE_KINDS = ("surface", "contour")


@dataclass(frozen=True)
class Options:
    names: Sequence[str] | None = None
    pair: Sequence[str] | None = None
    band: str | None = "auto"
    n_grid: int | None = None
    average_over: AverageOver = "trials"
    ice: bool = False
    kind: str = "surface"
    labels: tuple[tuple[str, str], ...] = ()  # parameters' names, and what a figure calls them
    required: Requirements = NOTHING_MORE
    # The setting that is tried: a trial or else the recommendation, and values that differ.
    start: int | None = None
    moves: tuple[tuple[str, str], ...] = ()
    pinned: tuple[str, ...] | None = None  # unless None, all others move to their best
    # What is compared; by default the first trial, and the recommendation.
    baseline: SettingLike | None = None
    other: SettingLike | None = None
    # How much the medium can hold:
    most_points: int = 6000  # in all panels together; a browser needs a second for so many
    most_panels: int = 40
    most_bars: int = 30
    largest_matrix: int = 10
    reader: Reader = Reader.SCRIPT
