"""A table as a study, for a script and for the command."""

from __future__ import annotations

import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from optuna.study import Study, StudyDirection

from optuna_pdp._tables.building import build_study
from optuna_pdp._tables.roles import names_in
from optuna_pdp._tables.runs import read_runs
from optuna_pdp._tables.sheet import find_sheet
from optuna_pdp._tables.source import read_columns

if TYPE_CHECKING:
    from pandas import DataFrame

Direction = str | StudyDirection


def study_from_table(
    table: DataFrame | str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    direction: Direction | Sequence[Direction] | Mapping[str, Direction] | None = None,
    params: str | Sequence[str] | None = None,
) -> Study:
    """Make a study in memory from a table with one run in each row.

    The tables of Optuna, optuna-dashboard, scikit-learn, MLflow, Weights & Biases, Ray Tune, Keras
    Tuner and Design Explorer are recognised. A DataFrame's cells keep their types. Bounds and
    logarithmic scales are inferred from the values; the notes of a model say how, and
    ``fit(study, scales=...)`` overrides them. Needs pandas.

    Args:
        table: A DataFrame, or the path of a CSV file in UTF-8, which is only read.
        target: The column of the result, or a list for several objectives. By default, those that
            the table marks as results.
        direction: ``"minimize"`` or ``"maximize"``; for several targets, a dict by target or a
            list. Only scikit-learn's scores need none, since they are always maximised.
        params: The columns of the parameters. By default those that the table marks, or else each
            that varies and is no target, state, label or time. If one of those may be a result,
            the error gives a list to paste.

    Raises:
        ValueError: If the table is unreadable, ambiguous or too large, or no run in it finished.

    Example:
        >>> study = study_from_table("runs.csv", target="Yield", direction="maximize")
        >>> print(optuna_pdp.fit(study).summary())
    """
    return read_study(table, names_in(target), direction, names_in(params))[0]


def read_study(
    table: Any, targets: list[str], direction: Any, params: list[str], built_in: Container[str] = ()
) -> tuple[Study, list[str]]:
    """The study, and the targets that are no columns but `built_in`, such as "failed"."""
    sheet = find_sheet(read_columns(table), targets)
    left = [name for name in targets if name in built_in and not sheet.matching(name)]
    runs = read_runs(sheet, [name for name in targets if name not in left], direction, params)
    del sheet  # Its text is as large as the study.
    return build_study("table" if hasattr(table, "columns") else Path(table).stem, runs), left
