"""One whole setting to use, and what to expect of it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.pick import (
    NO_REQUIREMENTS,
    Incumbent,
    check_has_goal,
    incumbent_of,
    tolerance_of,
)
from optuna_pdp._advice.profiles import leeway_profiles
from optuna_pdp._advice.ranges import GoodRange, describe, leeway_from
from optuna_pdp._analysis.feasibility import chance_of_rerun, chance_to_state, outcome_constraints
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import html_table, short, told_apart


@dataclass(frozen=True, repr=False)
class Recommendation:
    """One whole setting, and what to expect of it.

    Attributes:
        params: The setting, as ``study.enqueue_trial`` takes it.
        mean: The predicted value.
        lower: The lower end of the 95% interval for one new run.
        upper: Its upper end.
        p_feasible: The probability that a run meets the constraints and ``subject_to``; with
            ``tolerances``, when it is made within them.
        trial_number: The trial that has this setting, or None for an untried one.
        leeway: By name, how far each parameter may move while the others stay: very probably at a
            cost of at most the tolerance, still feasible and still finishing.
    """

    params: dict[str, Any]
    mean: float
    lower: float
    upper: float
    p_feasible: float
    trial_number: int | None
    leeway: dict[str, GoodRange] = field(default_factory=dict, compare=False)
    _origin: str = field(default="untried", compare=False)  # what its trial is called
    _report: str = field(default="", compare=False)  # its name, if that is no final result
    _digits: dict[str, int] = field(default_factory=dict, compare=False)
    _leeway_words: dict[str, str] = field(default_factory=dict, compare=False)
    _tolerance: float = field(default=0.0, compare=False)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={self._value(name)}" for name in self.params)
        return f"<Recommendation: {params}; {self._expectation()}>"

    def _repr_html_(self) -> str:
        rows = [(name, self._value(name), self._leeway_words.get(name, "")) for name in self.params]
        header = ("Parameter", "Value", f"Costs under {self._tolerance:.2g}")
        return html_table([header, *rows], f"Recommended: {self._expectation()}")

    def _value(self, name: str) -> str:
        return short(self.params[name], self._digits.get(name))

    def _expectation(self) -> str:
        chance = f", {self.p_feasible:.0%} feasible" if self.p_feasible < 1 else ""
        step = self._report and f" as {self._report}"
        mean, lower, upper = told_apart([self.mean, self.lower, self.upper])
        return f"{self._origin}, expect {mean}{step} ({lower} to {upper}){chance}"


def recommend(model: TargetModel, required: Requirements = NO_REQUIREMENTS) -> Recommendation:
    check_has_goal(model.dataset, "recommendation")
    model.require_variance("recommendation")
    found = _described(model, required)
    return replace(found, params=dict(found.params), leeway=dict(found.leeway))


@cached
def _described(model: TargetModel, required: Requirements) -> Recommendation:
    dataset, space, pick = (
        model.dataset,
        model.space,
        incumbent_of(model, required),
    )
    params, tolerance = (
        params_at(space, required.exactly(dataset, pick.positions)),
        tolerance_of(model, required),
    )
    run = new_run(model, pick.row[None])
    profiles = leeway_profiles(model, required).values()
    leeway = leeway_from(model, profiles, params, tolerance)
    parameters = (space.parameters[profile.column] for profile in profiles)
    number = None if pick.dataset_row is None else int(dataset.trial_numbers[pick.dataset_row])
    return Recommendation(
        params=params,
        mean=float(run.mean[0]),
        lower=float(run.lower[0]),
        upper=float(run.upper[0]),
        p_feasible=_chance_of_meeting(model, required, pick),
        trial_number=number,
        leeway=leeway,
        _origin="untried" if number is None else dataset.trials.label(number),
        _report=dataset.target_name if dataset.response.kind == "report" else "",
        _digits=space.digits,
        _leeway_words={
            one.name: describe(one, leeway[one.name], most_choices=4) for one in parameters
        },
        _tolerance=tolerance,
    )


def _chance_of_meeting(model: TargetModel, required: Requirements, pick: Incumbent) -> float:
    limits = [
        limit for limit in outcome_constraints(model, required.bounds) if limit.kind != "failure"
    ]
    if pick.dataset_row is None:
        return chance_to_state(model, required, pick.row, limits)
    return float(chance_of_rerun(model, required, np.array([pick.dataset_row]), limits)[0])
