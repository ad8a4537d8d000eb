"""A CSV file in the place of the command's storage."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import optuna
from optuna.storages import BaseStorage

from optuna_pdp._tables.names import find
from optuna_pdp._tables.reading import study_of_sheet, wishes_of
from optuna_pdp._tables.sheet import find_sheet
from optuna_pdp._tables.source import read_grid
from optuna_pdp._trials.target import BUILT_IN


def open_table(
    path: str, targets: Sequence[str], directions: Sequence[str], params: Sequence[str]
) -> tuple[BaseStorage, str | None]:
    """A storage in memory with the table's study, and a target such as "failed" that is no
    column but one for the model."""
    wishes = wishes_of(targets, directions, params)
    try:
        sheet = find_sheet(read_grid(path), wishes.targets)
    except ImportError as error:
        raise ValueError(str(error)) from None
    built_in = [name for name in targets if name in BUILT_IN and not find(name, sheet.columns)]
    wishes = replace(wishes, targets=[name for name in targets if name not in built_in])
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)  # It would announce "a new study".
    try:
        return study_of_sheet(sheet, wishes)._storage, built_in[-1] if built_in else None
    finally:
        optuna.logging.set_verbosity(verbosity)
