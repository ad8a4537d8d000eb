"""`study_from_table`: checks the arguments, and picks the layout."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from optuna.study import Study, StudyDirection

from optuna_pdp._remedies import InputError
from optuna_pdp._tables import optuna_layout, plain_layout, sklearn_layout
from optuna_pdp._tables.building import build_study
from optuna_pdp._tables.remedies import give_directions
from optuna_pdp._tables.results import Wishes
from optuna_pdp._tables.sheet import Sheet, find_sheet
from optuna_pdp._tables.source import read_grid

if TYPE_CHECKING:
    from pandas import DataFrame

_DIRECTIONS = {
    spelling: f"{stem}imize"
    for stem in ("min", "max")
    for spelling in (stem, f"{stem}imize", f"{stem}imise")
}


def study_from_table(
    table: DataFrame | str | os.PathLike[str],
    *,
    target: str | Sequence[str] | None = None,
    direction: str | StudyDirection | Sequence[str | StudyDirection] | None = None,
    params: str | Sequence[str] | None = None,
) -> Study:
    """Make a study in memory from a table with one run in each row.

    The columns of Optuna's ``trials_dataframe()`` and of scikit-learn's ``cv_results_`` are
    recognised. Types, bounds and logarithmic scales are inferred from the values; the notes of a
    model say how, and ``fit(study, scales=...)`` overrides them. Needs pandas.

    Args:
        table: A DataFrame, or the path of a CSV file in UTF-8, which is only read.
        target: The column of the result, or a list for several objectives. By default Optuna's
            ``value`` or ``values_*``, or scikit-learn's ``mean_test_*``.
        direction: ``"minimize"`` or ``"maximize"``, or a list with one for each target. Only
            scikit-learn's scores need none, since they are always maximised.
        params: The columns of the parameters. By default ``params_*`` or ``param_*``, and in any
            other table each column that varies and is no target, identifier or time.

    Raises:
        ValueError: If the table is unreadable, ambiguous or too large, or no run in it finished.

    Example:
        >>> study = study_from_table("runs.csv", target="Yield", direction="maximize")
        >>> print(optuna_pdp.fit(study).summary())
    """
    wishes = wishes_of(target, direction, params)
    return study_of_sheet(find_sheet(read_grid(table), wishes.targets), wishes)


def study_of_sheet(sheet: Sheet, wishes: Wishes) -> Study:
    if sklearn_layout.matches(sheet):
        return build_study(sheet, sklearn_layout.read(sheet, wishes))
    if optuna_layout.matches(sheet):
        return build_study(sheet, optuna_layout.read(sheet, wishes))
    return build_study(sheet, plain_layout.read(sheet, wishes))


def wishes_of(target: Any, direction: Any, params: Any) -> Wishes:
    directions = []
    for given in _as_list(direction):
        for word in str(getattr(given, "name", given)).split(","):
            if (known := _DIRECTIONS.get(word.strip().lower())) is None:
                raise InputError(f"{word!r} is no direction.", give_directions(1))
            directions.append(known)
    return Wishes(_names("target", target), directions, _names("params", params))


def _names(argument: str, given: Any) -> list[str]:
    names = _as_list(given)
    for name in names:
        if not isinstance(name, (str, int)):  # A DataFrame's columns may be numbered.
            raise TypeError(f"{argument} takes the names of columns, not {name!r}.")
    return [str(name) for name in names]


def _as_list(given: Any) -> list[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        return list(given)
    return [] if given is None else [given]
