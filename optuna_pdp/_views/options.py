"""What a reader may choose of a view.

Which parameters a view shows, and what it calls them.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from optuna_pdp._advice.compare import SettingLike
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS, Requirements
from optuna_pdp._data.space import Space
from optuna_pdp._utils.messages import Note, Reader, caution

SURFACE_KINDS = ("surface", "contour")


@dataclass(frozen=True)
class ViewOptions:
    names: Sequence[str] | None = None
    pair: Sequence[str] | None = None
    band: str | None = "auto"
    n_grid: int | None = None
    average_over: AverageOver = "trials"
    ice: bool = False
    kind: str = "surface"
    labels: tuple[tuple[str, str], ...] = ()  # parameters' names, and what a figure calls them
    required: Requirements = NO_REQUIREMENTS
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


_SOME_SHOWN = caution("Showing the {count} {which} of {total:,} parameters.")


def labelled(model: TargetModel, options: ViewOptions) -> Space:
    """The space with the user's labels for names. It serves only to word titles and conditions."""
    space, labels = model.space, dict(options.labels)
    renamed = (replace(p, name=labels.get(p.name, p.name)) for p in space.parameters)
    return replace(space, parameters=tuple(renamed)) if labels else space


def select_columns(
    model: TargetModel, names: Sequence[str] | None, most: int
) -> tuple[list[int], str | Note]:
    """The named parameters in their order, or all by importance; never one that does not vary.
    With several objectives they come by name, so that each keeps its place."""
    ranked = sobol_of(model).ranked_columns()
    wanted = sorted(ranked) if model.dataset.is_one_of_several else ranked
    if names is not None:
        known = model.space.names
        wanted = [column for name in names for column in ranked if known[column] == name]
    if len(wanted) <= most:
        return wanted, ""
    kept = set(sorted(wanted, key=ranked.index)[:most])
    which = "first" if model.is_flat else "most important"
    remark = _SOME_SHOWN(count=most, which=which, total=len(wanted))
    return [column for column in wanted if column in kept], remark
