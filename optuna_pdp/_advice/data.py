"""What the summary says, as data that strict JSON can hold."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from optuna_pdp._advice.outlook import Outlook
from optuna_pdp._advice.parameter_table import shares_by_kind
from optuna_pdp._advice.pick import tolerance_of
from optuna_pdp._advice.recommend import Recommendation
from optuna_pdp._analysis.model import Estimate, TargetModel
from optuna_pdp._analysis.notes import notes_of
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.shares import AMONG
from optuna_pdp._analysis.verdict import verdict_of
from optuna_pdp._utils.messages import Reader

Data = dict[str, Any]
_KEYS = {"space": "importances", "best": "importances_near_best"}


def plain(value: Any) -> Any:
    """A parameter's value in its own type, or as text if JSON has no such value."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return list(map(plain, value))
    is_number = isinstance(value, float) and math.isfinite(value)
    return value if is_number or value is None or isinstance(value, (int, str)) else str(value)


def target_data(
    model: TargetModel,
    chosen: Recommendation | None,
    required: Requirements,
    reader: Reader,
    kinds: Sequence[str] = AMONG,
) -> Data:
    dataset, columns = model.dataset, model.space.columns_by_name
    data = without_trials([note.text(reader) for note in notes_of(model)]) | {
        "target": dataset.target_name,
        "direction": dataset.direction,
        "n_trials": len(dataset.rows),
        "trust": verdict_of(model).level,
        "cv_r2": _number(verdict_of(model).r2),
    }
    for kind, shares in shares_by_kind(model, kinds).items() if model.is_trusted else ():
        found = {name: _estimate(shares.of(own)) for name, own in columns.items()}
        data[_KEYS[kind]] = dict(sorted(found.items(), key=lambda pair: -pair[1]["value"]))
    if chosen:
        data["tolerance"] = tolerance_of(model, required)
        row = {"row": chosen._origin} if chosen.trial_number in dataset.trials.row_names else {}
        data["recommendation"] = _public(chosen, "leeway") | row
        data["leeway"] = {
            name: _public(good, "widen", "chances") for name, good in chosen.leeway.items()
        }
    return data


def without_trials(notes: list[str]) -> Data:
    """Every key, for a study of which nothing is known but these notes."""
    return {
        "target": None,
        "direction": None,
        "n_trials": 0,
        "trust": "none",
        "cv_r2": None,
        "tolerance": None,
        "recommendation": None,
        "leeway": {},
        **{key: {} for key in _KEYS.values()},
        "outlook": None,
        "notes": notes,
    }


def outlook_data(outlook: Outlook | None) -> Data | None:
    return _public(outlook) | {"gain": _estimate(outlook.gain)} if outlook else None


def _public(record: Any, *left_out: str) -> Data:
    names = (f.name for f in fields(record) if f.name[0] != "_" and f.name not in left_out)
    return {name: plain(getattr(record, name)) for name in names}


def _estimate(estimate: Estimate) -> Data:
    return {name: _number(number) for name, number in vars(estimate).items()}


def _number(number: float | None) -> float | None:
    return float(number) if number is not None and math.isfinite(number) else None
