"""Trials as marks: completed, infeasible, best, pruned and failed."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._arrays import Floats, Ints, having, sample_indices
from optuna_pdp._checks import counted
from optuna_pdp._plots import style
from optuna_pdp._plots.scale import TargetScale
from optuna_pdp._plots.style import Json, Look, listed
from optuna_pdp._plots.text import hover
from optuna_pdp._surrogates.protocol import Columns
from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.rules import Parameter

_FEWEST_IN_A_PANEL, _MOST_IN_A_PANEL = 100, 500
_OUTLINE = {"width": 0.6, "color": "white"}
_BEST = {"color": style.BEST, "size": 13, "symbol": "star", "line": {"width": 1, "color": "#444"}}
_STOPPED = {
    "pruned": {"symbol": "line-ns-open", "color": style.SECOND, "size": 7},
    "failed": {"symbol": "x-thin-open", "color": style.WARNING, "size": 5},
}
_RUG_HEIGHTS = {"pruned": -0.075, "failed": -0.115}  # in shares of the target's range


class Marks:
    """The same seeded sample of the trials serves every panel of a figure."""

    def __init__(self, fitted: Fitted, look: Look, n_panels: int = 1) -> None:
        self._table = table = fitted.table
        self._best = table.best_first()[:1]
        seed, most = fitted.settings.seed, look.most_points // n_panels
        most = min(max(most, _FEWEST_IN_A_PANEL), _MOST_IN_A_PANEL)
        self._drawn = sample_indices(len(table.values), most, seed)
        self._stopped = [(s, sample_indices(len(s.numbers), most, seed)) for s in table.stopped]

    @property
    def floor(self) -> float:
        """Where the target's axis must start, to leave room for the stopped trials."""
        return min((_RUG_HEIGHTS[s.state] - 0.03 for s, _ in self._stopped), default=-0.06)

    def remark(self, scale: TargetScale | None) -> str:
        groups = [("trials", self._table.numbers, self._drawn)]
        groups += [(f"{s.state} trials", s.numbers, drawn) for s, drawn in self._stopped]
        samples = " and ".join(
            f"{len(drawn):,} of the {len(every):,} {noun}"
            for noun, every, drawn in groups
            if len(drawn) < len(every)
        )
        fitted_to_all = (
            "; the model uses every completed one"
            if len(self._drawn) < len(self._table.values)
            else ""
        )
        remark = f"Points are a sample of {samples}{fitted_to_all}. " if samples else ""
        if scale and (count := np.count_nonzero(scale.clamp(self._table.values)[1])):
            remark += f"Off the scale, and drawn at its edge: {counted(int(count), 'trial')}."
        return remark.strip()

    def along_curve(self, column: int, scale: TargetScale) -> Iterator[Json]:
        looks = {
            "Trials": {"color": style.TRIAL, "size": 4},
            "Infeasible trials": _infeasible(4.5),
            "Best trial": _BEST,
        }
        for name, rows, (x,), trace in self._completed((column,)):
            y, side = scale.clamp(self._table.values[rows])
            marker = looks[name]
            if side.any() and name != "Best trial":
                symbols = np.array(["circle", "triangle-up", "triangle-down"])[side.astype(int)]
                marker = {**marker, "symbol": symbols.tolist(), "size": listed(4 + 3 * abs(side))}
                marker = {"opacity": 1, "line": {"width": 0}, **marker}
            yield {**trace, "type": "scatter", "x": x, "y": listed(y), "marker": marker}
        for state, (x,), trace in self._stopped_in((column,)):
            y = np.full(len(x), scale.at(_RUG_HEIGHTS[state]))
            yield {**trace, "x": x, "y": listed(y), "marker": _STOPPED[state]}

    def on_contour(self, columns: Columns, size: float) -> Iterator[Json]:
        for state, (x, y), trace in self._stopped_in(columns):
            yield {**trace, "x": x, "y": y, "marker": {**_STOPPED[state], "size": size + 1}}
        looks = {
            "Trials": {"color": "#222", "size": size, "line": _OUTLINE, "opacity": 0.7},
            "Infeasible trials": _infeasible(size),
            "Best trial": _BEST,
        }
        for name, _, (x, y), trace in self._completed(columns):
            yield {**trace, "type": "scatter", "x": x, "y": y, "marker": looks[name]}

    def on_surface(self, columns: Columns, scale: TargetScale) -> Iterator[Json]:
        looks = {
            "Trials": {"color": "#667788", "size": 2.2},
            "Infeasible trials": {"color": style.INFEASIBLE, "size": 2.2},
            "Best trial": {**_BEST, "symbol": "diamond", "size": 6},
        }
        for name, rows, (x, y), trace in self._completed(columns):
            z, side = scale.clamp(self._table.values[rows])
            marker = looks[name]
            if side.any() and name != "Best trial":
                marker = {**marker, "symbol": np.where(side, "square-open", "circle").tolist()}
            yield {**trace, "type": "scatter3d", "x": x, "y": y, "z": listed(z), "marker": marker}
        for state, (x, y), trace in self._stopped_in(columns):
            marker = {"color": _STOPPED[state]["color"], "symbol": "cross", "size": 3}
            floor = [scale.at(-0.05)] * len(x)
            yield {**trace, "type": "scatter3d", "x": x, "y": y, "z": floor, "marker": marker}

    def _completed(self, columns: Columns) -> Iterator[tuple[str, Ints, list, Json]]:
        table, drawn = self._table, self._drawn
        target = hover(table.target_name)
        groups = {
            "Infeasible trials": drawn[~table.feasible[drawn]],
            "Trials": drawn[table.feasible[drawn]],
            "Best trial": self._best,
        }
        for name, rows in groups.items():
            rows = rows[having(table.positions[rows], columns)]
            if len(rows):
                ends = [f"{target} = {value:.6g}" for value in table.values[rows].tolist()]
                places, trace = self._points(
                    name, columns, table.numbers[rows], table.positions[rows], ends
                )
                yield name, rows, places, trace

    def _stopped_in(self, columns: Columns) -> Iterator[tuple[str, list, Json]]:
        for stopped, rows in self._stopped:
            rows = rows[having(stopped.positions[rows], columns)]
            if len(rows):
                name, ends = f"{stopped.state.capitalize()} trials", [stopped.state] * len(rows)
                places, trace = self._points(
                    name, columns, stopped.numbers[rows], stopped.positions[rows], ends
                )
                yield stopped.state, places, {**trace, "type": "scatter"}

    def _points(
        self, name: str, columns: Columns, numbers: Ints, positions: Floats, ends: list[str]
    ) -> tuple[list, Json]:
        lines, places = [[f"Trial {number}" for number in numbers.tolist()]], []
        for index, column in enumerate(columns):
            parameter, at = self._table.space.parameters[column], positions[:, column]
            lines.append(hover_lines(parameter, at))
            if isinstance(parameter, Categorical):
                # Spread out by trial number, so that a trial keeps its place as the study grows.
                at = at + np.round(0.5 * (numbers * (0.7549, 0.5698)[index] % 1) - 0.25, 3)
            places.append(listed(at))
        text = ["<br>".join(parts) for parts in zip(*lines, ends, strict=True)]
        trace = {"name": name, "mode": "markers", "text": text, "hoverinfo": "text"}
        return places, {**trace, "showlegend": True}


def hover_lines(parameter: Parameter, positions: Floats) -> list[str]:
    name = hover(parameter.name)
    if isinstance(parameter, Categorical):
        labels = {at: hover(parameter.label(at)) for at in set(positions.tolist())}
        return [f"{name} = {labels[at]}" for at in positions.tolist()]
    return [f"{name} = {parameter.label(at)}" for at in positions.tolist()]


def _infeasible(size: float) -> Json:
    return {"color": style.INFEASIBLE, "size": size, "line": {"width": 0.3, "color": "#aaa"}}
