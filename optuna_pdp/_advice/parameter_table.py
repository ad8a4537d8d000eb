"""The summary's table: for each parameter its value, its leeway and its importance."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from optuna_pdp._advice.ranges import ANY_VALUE
from optuna_pdp._advice.recommend import Recommendation
from optuna_pdp._advice.render import Part
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._analysis.shares import AMONG, Shares, shares_of
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import SEE_EVERY_VALUE, Reader
from optuna_pdp._utils.text import share_label

_HEADINGS = {"space": "Importance", "best": "Importance near the best"}
_WIDEST_TITLE = 28


@dataclass(frozen=True, eq=False)
class ParameterTable:
    model: TargetModel
    chosen: Recommendation | None
    used: Floats  # the recommendation's positions
    shares: dict[str, Shares]  # by heading

    @classmethod
    def of(cls, model: TargetModel, chosen: Recommendation | None) -> ParameterTable:
        space = model.space
        used = (
            space.positions(space.mask_inactive(space.encode([chosen.params])))[0]
            if chosen
            else np.empty(0)
        )
        return cls(model, chosen, used, {_HEADINGS[k]: v for k, v in shares_by_kind(model).items()})

    def part(self, n_rows: int, reader: Reader) -> Part:
        """The most important parameters, and one row for the rest."""
        space, weights = self.model.space, [s.values for s in self.shares.values()]
        columns = ranked_columns(space, weights)
        shown, rest = (
            (columns, []) if len(columns) <= n_rows + 1 else (columns[:n_rows], columns[n_rows:])
        )
        tolerance = f"{self.chosen._tolerance:.2g}" if self.chosen else ""
        rows = [
            (
                "Parameter",
                *(("Use", f"Costs under {tolerance}") if self.chosen else ()),
                *self.shares,
            )
        ]
        rows += [(title(space, c), *self._advice(c), *self._shares([c])) for c in shown]
        if rest:
            is_free = self.chosen and all(self._advice(c)[1] in (ANY_VALUE, "") for c in rest)
            advice = ("", ANY_VALUE if is_free else "") if self.chosen else ()
            rows.append((f"{len(rest)} more", *advice, *self._shares(rest)))
        is_hidden = rest and self.chosen and self.chosen.trial_number is None
        key = f"One change within its range costs under the tolerance, {tolerance}."
        key += " Brackets are 95% intervals." * (len(self.shares["Importance"].by_draw) > 1)
        return Part(
            (SEE_EVERY_VALUE.after(key, reader) if is_hidden else key,) if self.chosen else (),
            tuple(rows),
        )

    def _advice(self, column: int) -> tuple[str, ...]:
        parameter = self.model.space.parameters[column]
        if self.chosen is None:
            return ()
        if np.isnan(self.used[column]):
            return "not used", ""
        [position] = parameter.positions([self.chosen.params[parameter.name]])
        return parameter.label(position), self.chosen._leeway_words[parameter.name]

    def _shares(self, columns: Sequence[int]) -> list[str]:
        change = self.model.target.change
        if change and set(columns) & set(change.confounded):
            return ["unknown"] * len(self.shares)
        cells = []
        for shares in self.shares.values():
            share = shares.of(columns)
            interval = f" ({100 * share.lower:.0f}–{100 * share.upper:.0f})"
            is_known = len(shares.by_draw) > 1 and share.upper >= 0.005
            cells.append(f"{share_label(share.value)}{interval if is_known else ''}")
        return cells


def shares_by_kind(model: TargetModel, kinds: Sequence[str] = AMONG) -> dict[str, Shares]:
    """A surrogate without draws has only its Sobol indices, and no interval."""
    found = {}
    for among in kinds:
        with contextlib.suppress(NoAnswerError):
            found[among] = shares_of(model, among)
    if "space" in found:
        return found
    total = sobol_of(model).total
    return {"space": Shares(total[None] / (total.sum() or 1.0))}


def ranked_columns(space: Space, weights: Sequence[Floats]) -> list[int]:
    """By the largest of their weights."""
    largest = np.round(np.max([np.zeros(len(space.parameters)), *weights], axis=0), 6)
    columns = [column for own in space.columns_by_name.values() for column in own]
    return sorted(columns, key=lambda column: -largest[column])


def title(space: Space, column: int) -> str:
    """With its condition, if that is short or tells it from a namesake."""
    condition = space.condition(column)
    text = f"{space.names[column]} (if {condition})"
    return text if condition and len(text) <= _WIDEST_TITLE else space.title(column)
