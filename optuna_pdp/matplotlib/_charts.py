"""The matplotlib charts that show neither curves nor surfaces.

They are the bars of importance, the waterfall of a comparison, and the heat map of interactions.
An artist's `gid` is its entry in the legend.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from matplotlib import rcParams
from matplotlib.ticker import PercentFormatter

from optuna_pdp._utils.text import share_label
from optuna_pdp._views.appearance import (
    IMPORTANCE_NAMES,
    LEAST_WRITTEN_SHARE,
    STEP_STYLES,
    step_label_lines,
)
from optuna_pdp._views.geometry import (
    STEP_THICKNESS,
    importance_axis_end,
    importance_bars,
    number_places,
    step_bars,
    step_connectors,
    top_interaction_share,
)
from optuna_pdp._views.records import ComparisonRecord, ImportanceRecord, InteractionsRecord
from optuna_pdp.matplotlib._axes import (
    AS_TYPED,
    add_colour_bar,
    inches_along,
    letters_in,
    literal,
    set_label_ticks,
)

TITLE_LETTERS = 24  # in a line, which fit however far the figure is shrunk
_STEP_LETTERS = 34  # likewise, beside a row of a comparison
AMPLE_INCHES = 100  # as the length of an axis, so that none of its labels is skipped
_HEAT_MAP_WIDTH = 0.65  # of its panel; the names and the colour bar take the rest
_DARK_CELL = 0.6  # of the colour scale; above it, a number is written in white


def draw_importance(axes: Any, record: ImportanceRecord) -> None:
    """Draw a horizontal bar for each parameter and each kind of importance, in one panel."""
    [ax] = axes
    middles, thickness = importance_bars(record)
    alpha = _bar_opacity(record.caption.is_trusted)
    for kind, triples in record.shares.items():
        shares, lowers, uppers = triples
        ax.barh(middles[kind], shares, thickness, alpha=alpha, gid=IMPORTANCE_NAMES[kind])
        if np.isfinite(uppers).all():
            ax.hlines(middles[kind], lowers, uppers, **_thin_line())
        for share, place, middle in zip(shares, number_places(triples), middles[kind], strict=True):
            ax.annotate(
                share_label(share),
                xy=(place, middle),
                xytext=(2, 0),
                textcoords="offset points",
                va="center_baseline",
                fontsize="small",
                **AS_TYPED,
            )

    set_label_ticks(ax.yaxis, record.names, AMPLE_INCHES, may_turn=False)
    ax.set_xlim(0, importance_axis_end(record, number_room=0.25))
    ax.set_ylim(len(record.names) - 0.5, -0.5)
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    title = literal(f"Importance for {record.target_name}", TITLE_LETTERS, most_lines=3)
    ax.set_xlabel(title, **AS_TYPED)


def draw_comparison(axes: Any, record: ComparisonRecord) -> None:
    """Draw a waterfall from one setting's value to another's, in one panel."""
    [ax] = axes
    ax.plot(*step_connectors(record), linestyle=":", **_thin_line())
    alpha = _bar_opacity(record.caption.is_trusted)
    for bars in step_bars(record):
        style = STEP_STYLES[bars.kind]
        look = {"color": style.colour, "alpha": alpha, "gid": style.name}
        if bars.kind == "setting":
            ax.plot(bars.end, bars.rows, "D", zorder=3, **look)
        else:
            ax.barh(bars.rows, bars.end - bars.start, STEP_THICKNESS, left=bars.start, **look)
        ax.hlines(bars.rows, bars.lower, bars.upper, **_thin_line())

    texts = ["\n".join(map(literal, lines)) for lines in step_labels(record)]
    ax.set_yticks(range(len(texts)), texts, fontsize="small", **AS_TYPED)
    ax.set_xlim(record.extent)
    ax.set_ylim(len(texts) - 0.5, -0.5)
    ax.set_xlabel(literal(record.target_name, 20, most_lines=3), **AS_TYPED)


def step_labels(record: ComparisonRecord) -> list[list[str]]:
    """Return the lines of plain text beside each row of a comparison."""
    return [step_label_lines(step, _STEP_LETTERS) for step in record.steps]


def draw_interactions(axes: Any, record: InteractionsRecord) -> None:
    """Draw a heat map of the share of the variance that each pair explains, in one panel."""
    [ax] = axes
    n_parameters = len(record.names)
    inches = _HEAT_MAP_WIDTH * inches_along(ax, "x")
    top_share = top_interaction_share(record)
    image = ax.imshow(record.shares, cmap="Blues", vmin=0, vmax=top_share, aspect="auto")
    title = literal(f"Share of the variance of {record.target_name}", TITLE_LETTERS, most_lines=3)
    add_colour_bar(image, [ax]).set_label(title, **AS_TYPED)

    cells_have_room = letters_in(inches) >= len(".00") * n_parameters
    if cells_have_room:
        for y, x in np.argwhere(record.shares >= LEAST_WRITTEN_SHARE):
            share = record.shares[y, x]
            text = f"{share:.2f}".lstrip("0")
            colour = "white" if share > _DARK_CELL * top_share else "black"
            ax.text(x, y, text, ha="center", va="center", color=colour, fontsize="x-small")

    # Each name is taken to have the room of a turned label, so that none is skipped.
    set_label_ticks(ax.xaxis, record.names, max(inches, 0.17 * n_parameters), may_turn=True)
    set_label_ticks(ax.yaxis, record.names, AMPLE_INCHES, may_turn=False)
    ax.grid(False)


def _bar_opacity(is_trusted: bool) -> float:
    """Return the opacity of bars, which are pale without trust."""
    return 1 if is_trusted else 0.45


def _thin_line() -> dict[str, Any]:
    """Return the properties of an interval or a connector, in the colour of the user's text."""
    return {"color": rcParams["text.color"], "linewidth": 0.8}
