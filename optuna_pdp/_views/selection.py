"""Which parameters a view shows, and what it calls them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._data.space import Space
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._views.options import Options

_SOME_SHOWN = caution("Showing the {count} {which} of {total:,} parameters.")


def labelled(analysis: Analysis, options: Options) -> Space:
    """The space with the user's labels for names. It serves only to word titles and conditions."""
    space, labels = analysis.table.space, dict(options.labels)
    renamed = (replace(p, name=labels.get(p.name, p.name)) for p in space.parameters)
    return replace(space, parameters=tuple(renamed)) if labels else space


def select_columns(
    analysis: Analysis, names: Sequence[str] | None, most: int
) -> tuple[list[int], str | Note]:
    """The named parameters in their order, or all by importance; never one that does not vary.
    With several objectives they come by name, so that each keeps its place."""
    ranked = analysis.sobol.ranked_columns()
    wanted = sorted(ranked) if analysis.table.is_one_of_several else ranked
    if names is not None:
        known = analysis.table.space.names
        wanted = [column for name in names for column in ranked if known[column] == name]
    if len(wanted) <= most:
        return wanted, ""
    kept = set(sorted(wanted, key=ranked.index)[:most])
    which = "first" if analysis.fitted.is_flat else "most important"
    remark = _SOME_SHOWN(count=most, which=which, total=len(wanted))
    return [column for column in wanted if column in kept], remark
