"""Settings as users give them: dicts, or a DataFrame."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

from optuna_pdp._trials.categorical import Categorical
from optuna_pdp._trials.space import Space

if TYPE_CHECKING:
    from pandas import DataFrame

Points: TypeAlias = "Iterable[Mapping[str, Any]] | Mapping[str, Any] | DataFrame"


def as_dicts(space: Space, points: Any) -> list[Mapping[str, Any]]:
    if hasattr(points, "columns") and hasattr(points, "to_dict"):
        return _rows_of_frame(space, points)
    dicts = [points] if isinstance(points, Mapping) else list(points)
    if not all(isinstance(point, Mapping) for point in dicts):
        raise TypeError("Points are parameter dicts or a DataFrame, as in predict([trial.params]).")
    return dicts


def _rows_of_frame(space: Space, frame: DataFrame) -> list[Mapping[str, Any]]:
    """Other columns are ignored. An empty cell is an absent parameter, or else the choice None."""
    rows: list[dict[str, Any]] = [{} for _ in range(len(frame))]
    for name, columns in space.columns_by_name.items():
        labels = [label for label in (f"params_{name}", name, ("params", name)) if label in frame]
        if not labels:
            continue
        parameter, cells = space.parameters[columns[0]], frame[labels[0]]
        takes_none = isinstance(parameter, Categorical) and None in map(
            parameter.value, parameter.grid(0)
        )
        for row, value, is_empty in zip(rows, cells.tolist(), cells.isna(), strict=True):
            if takes_none or not is_empty:
                row[name] = None if is_empty else value
    return list(rows)
