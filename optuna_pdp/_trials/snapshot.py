"""A study's trials at one moment, so that every objective sees the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from optuna.study import Study
from optuna.trial import FrozenTrial


@dataclass(frozen=True)
class Snapshot:
    trials: Sequence[FrozenTrial]
    directions: tuple[str, ...]
    metric_names: tuple[str, ...] | None

    @classmethod
    def of(cls, study: Study) -> Snapshot:
        if not isinstance(study, Study):
            raise TypeError(
                f"Expected an optuna.Study, not {type(study).__name__}. "
                "Open one with optuna.load_study(study_name=..., storage=...)."
            )
        names = study.metric_names
        return cls(
            trials=study.get_trials(deepcopy=False),
            directions=tuple(direction.name.lower() for direction in study.directions),
            metric_names=tuple(names) if names else None,
        )


def constraints_of(trial: FrozenTrial) -> dict[str, float]:
    """By name. Optuna 4 writes a list, which we number as Optuna 5 does; 5 also writes names."""
    attributes = trial.system_attrs
    if not attributes:
        return {}
    found = {str(i): value for i, value in enumerate(attributes.get("constraints") or ())}
    named = (key for key in attributes if key.startswith("constraints:"))
    return found | {key.removeprefix("constraints:"): attributes[key] for key in named}
