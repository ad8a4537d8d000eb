"""A table with its fitted surrogate: what every analysis starts from."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from optuna_pdp._analysis.outliers import find_fence
from optuna_pdp._analysis.progress import progress
from optuna_pdp._analysis.regression import regress
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._analysis.validation import FEWEST_TRIALS, POOR_R2, Validation, cross_validate
from optuna_pdp._arrays import Floats
from optuna_pdp._checks import counted
from optuna_pdp._surrogates.folds import point_ids
from optuna_pdp._surrogates.protocol import Flat
from optuna_pdp._trials.table import Table

T = TypeVar("T")


class Fitted:
    """Models the table's target, or else the constraint of that name."""

    def __init__(self, table: Table, settings: Settings, constraint: str | None = None) -> None:
        self.table, self.settings = table, settings
        self.notes = list(table.notes)
        self._memory: dict[Hashable, Any] = {}
        values = table.values if constraint is None else table.constraints[constraint]
        usable = np.isfinite(values)
        self._x = table.space.inputs(table.rows)[usable]
        # The values as modelled: after the logarithm, and capped.
        self.response = _logarithm(table) if settings.log_target else values[usable]
        if settings.outliers == "auto":
            self._cap_diverged(is_constraint=constraint is not None)
        with progress(settings.show_progress_bar, f"Fitting {settings.kind.label}") as step:
            self.regression = regress(self._x, self.response, table.space.n_choices, settings, step)
        self._note_weak_data()

    def remember(self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        return self._memory[key]

    def renamed(self, target_name: str) -> Fitted:
        twin = copy.copy(self)
        twin.table, twin._memory = replace(self.table, target_name=str(target_name)), self._memory
        return twin

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in self._memory.items() if key == "validation"}
        return {**self.__dict__, "_memory": kept}

    @property
    def validation(self) -> Validation:
        return self.remember("validation", self._cross_validate)

    @property
    def is_flat(self) -> bool:
        return isinstance(self.regression.surrogate, Flat)

    def in_user_units(self, modelled: Floats) -> Floats:
        if not self.settings.log_target:
            return modelled
        return np.exp(np.minimum(modelled, np.log(np.finfo(float).max)))

    def _cross_validate(self, give_up_below: float = -np.inf) -> Validation:
        n_choices = self.table.space.n_choices
        return cross_validate(self._x, self.response, n_choices, self.settings, give_up_below)

    def _cap_diverged(self, is_constraint: bool) -> None:
        fence = find_fence(self.response, "minimize" if is_constraint else self.table.direction)
        beyond = {fence.low: self.response < fence.low, fence.high: self.response > fence.high}
        # A cap below zero would make a violated constraint look kept.
        if not any(side.any() for side in beyond.values()) or (is_constraint and fence.high <= 0):
            return
        if not fence.overwhelming and (uncapped := self._cross_validate(POOR_R2)).trusted:
            self._memory["validation"] = uncapped
            return
        self.response = np.clip(self.response, fence.low, fence.high)
        capped = " and ".join(
            f"{counted(side.sum(), 'diverged trial')} at {self.in_user_units(np.array(at)):.4g}"
            for at, side in beyond.items()
            if side.any()
        )
        self.notes.append(
            f"Capped {capped}; curves and R² describe the capped values. "
            'To keep them, use fit(study, outliers="keep").'
        )

    def _note_weak_data(self) -> None:
        n_trials = len(self.response)
        n_varying = sum(parameter.varies for parameter in self.table.space.parameters)
        n_points = point_ids(self._x).max() + 1
        if n_trials > 1 and self.regression.scale == 0:
            value = self.in_user_units(self.response)[0]
            self.notes.append(
                f"The target is constant at {value:.6g}: every curve is flat, and no parameter "
                "matters more than another."
            )
        if n_trials < FEWEST_TRIALS:
            self.notes.append(f"{counted(n_trials, 'trial')}: too few to tell effects from chance.")
        elif n_points <= n_varying:
            self.notes.append(
                f"{counted(n_points, 'distinct point')} for {n_varying:,} parameters: too few to "
                "tell their effects apart. Do not trust the ranking."
            )
        if n_points < n_trials and n_varying:
            self.notes.append(
                f"{counted(n_trials - n_points, 'trial')} repeated an earlier point. Repeats are "
                "held out together, so the R² is for points that the model has not seen."
            )


def _logarithm(table: Table) -> Floats:
    lowest = table.values.argmin()
    if table.values[lowest] <= 0:
        raise ValueError(
            f"log_target needs positive values, but trial {table.numbers[lowest]} has "
            f"{table.values[lowest]:g}. Drop log_target, shift the target, or leave such trials "
            "out with trial_filter."
        )
    return np.log(table.values)
