"""A waterfall from one setting's value to another's."""

from __future__ import annotations

from typing import Any

from matplotlib import rcParams

from optuna_pdp._plots.comparison import KINDS, THICKNESS, by_kind, connections, label_lines
from optuna_pdp._views.records import ComparisonRecord
from optuna_pdp.matplotlib._axes import AS_TYPED, literal

_LETTERS = 34  # of a label, which leave room for the bars however far the figure is shrunk


def labels_of(record: ComparisonRecord) -> list[list[str]]:
    return [label_lines(step, _LETTERS) for step in record.steps]


def draw_comparison(part: Any, record: ComparisonRecord, size: tuple[float, float]) -> list:
    ax, ink = part.add_subplot(), {"color": rcParams["text.color"], "linewidth": 0.8}
    ax.plot(*connections(record), linestyle=":", **ink)
    for kind, rows, (start, end, lower, upper) in by_kind(record):
        name, colour = KINDS[kind]
        look = {"color": colour, "alpha": 1 if record.caption.trusted else 0.45, "gid": name}
        if kind == "setting":
            ax.plot(end, rows, "D", zorder=3, **look)
        else:
            ax.barh(rows, end - start, THICKNESS, left=start, **look)
        ax.hlines(rows, lower, upper, **ink)
    texts = ["\n".join(map(literal, lines)) for lines in labels_of(record)]
    ax.set_yticks(range(len(texts)), texts, fontsize="small", **AS_TYPED)
    ax.set(xlim=record.extent, ylim=(len(texts) - 0.5, -0.5))
    ax.set_xlabel(literal(record.target_name, 20, 3), **AS_TYPED)
    return [ax]
