"""What a reader may choose of a view, and which parameters it then shows under which names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from optuna_pdp._advice.compare import SettingLike
from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS, Requirements
from optuna_pdp._data.space import Space
from optuna_pdp._utils.messages import Note, Reader, caution

SURFACE_KINDS = ("surface", "contour")

_SOME_SHOWN = caution("Showing the {count} {which} of {total:,} parameters.")


@dataclass(frozen=True)
class ViewOptions:
    """The options of all views. Each view reads those that concern it."""

    # As in the public plot functions, whose `params` is `names`, or for a surface `pair`:
    names: Sequence[str] | None = None
    pair: Sequence[str] | None = None
    band: str | None = "auto"
    n_grid: int | None = None
    average_over: AverageOver = "trials"
    ice: bool = False
    kind: str = "surface"
    show_trials: bool = True
    importance_kinds: tuple[str, ...] = ("space", "best", "ard")  # a script's plot has only one
    labels: tuple[tuple[str, str], ...] = ()  # parameters' names, and what a figure calls them
    # What the reader requires of a setting, for the views that give advice:
    requirements: Requirements = NO_REQUIREMENTS
    # The profiler's setting:
    start_trial: int | None = (
        None  # the number of the trial to start from; by default the recommendation
    )
    changes: tuple[
        tuple[str, str], ...
    ] = ()  # parameters' names, and their changed values as texts
    pinned: tuple[str, ...] | None = None  # unless None, all other parameters move to their best
    # What is compared; by default the first trial, and the recommendation:
    baseline: SettingLike | None = None
    other: SettingLike | None = None
    # How much the medium can hold:
    most_points: int = 6000  # in all panels together; a browser needs a second for so many
    most_panels: int = 40  # of curves
    most_bars: int = 30  # parameters among the importances
    largest_matrix: int = 10  # parameters on a side
    # Whom the remedies in the texts are worded for:
    reader: Reader = Reader.SCRIPT


def select_columns(
    model: TargetModel, names: Sequence[str] | None, most: int
) -> tuple[list[int], str | Note]:
    """Return the columns of the parameters to show, and a remark if some had to be left out.

    Named parameters keep their order. Otherwise all come by importance; or with several objectives
    by name, so that each keeps its place. Of too many, the `most` important are kept. A parameter
    that does not vary is never shown.
    """
    ranked = ranked_columns(model)
    if names is not None:
        name_of_column = model.space.names
        wanted = [column for name in names for column in ranked if name_of_column[column] == name]
    elif model.dataset.is_one_of_several_objectives:
        wanted = sorted(ranked)
    else:
        wanted = ranked
    if len(wanted) <= most:
        return wanted, ""

    kept = set(sorted(wanted, key=ranked.index)[:most])
    which = "first" if model.is_flat else "most important"
    remark = _SOME_SHOWN(count=most, which=which, total=len(wanted))
    return [column for column in wanted if column in kept], remark


def space_with_labels(model: TargetModel, options: ViewOptions) -> Space:
    """Return the model's space with the user's labels as names, to word titles and conditions."""
    labels = dict(options.labels)
    if not labels:
        return model.space
    parameters = tuple(
        replace(parameter, name=labels.get(parameter.name, parameter.name))
        for parameter in model.space.parameters
    )
    return replace(model.space, parameters=parameters)
