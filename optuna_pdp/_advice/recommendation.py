"""One whole setting to use, and what to expect of it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from optuna_pdp._advice.demands import SubjectTo, demands_of
from optuna_pdp._advice.goal import check_has_goal
from optuna_pdp._advice.good_range import GoodRange, describe_ends
from optuna_pdp._advice.leeway import leeway_of
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.pick import Pick, plain_pick, positions_of_pick, safest_best
from optuna_pdp._advice.reruns import lasting_share
from optuna_pdp._advice.tolerances import Making, Tolerances
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import check_able
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._surrogates.protocol import Z_95, Ability
from optuna_pdp._words import html_table, listing, short, told_apart

# An untried setting won among many guesses, where the model is surest of itself. Its interval
# needs this many standard deviations to hold as often as that of any other.
_DEVIATIONS_IF_SEARCHED = 3.0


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
        leeway: By name, how far each parameter may move while the others stay: at a loss of at
            most a tenth of the target's standard deviation, still feasible and still finishing.
    """

    params: dict[str, Any]
    mean: float
    lower: float
    upper: float
    p_feasible: float
    trial_number: int | None
    leeway: dict[str, GoodRange] = field(default_factory=dict, compare=False)
    _report: str = field(default="", compare=False)  # its name, if that is no final result
    _digits: dict[str, int] = field(default_factory=dict, compare=False)

    def __repr__(self) -> str:
        params = ", ".join(f"{name}={self._value(name)}" for name in self.params)
        return f"<Recommendation: {params}; {self._expectation()}>"

    def _repr_html_(self) -> str:
        rows = [(name, self._value(name), self._fine_values(name)) for name in self.params]
        header = ("Parameter", "Value", "Fine, one at a time")
        return html_table([header, *rows], f"Recommended: {self._expectation()}")

    def _value(self, name: str) -> str:
        return short(self.params[name], self._digits.get(name))

    def _fine_values(self, name: str) -> str:
        if (good := self.leeway.get(name)) is None:
            return ""
        if good.low is None or good.high is None:
            return listing(map(short, good.choices or ()))
        return describe_ends([good.low, good.high], self._digits.get(name, 4))

    def _expectation(self) -> str:
        origin = "untried" if self.trial_number is None else f"trial {self.trial_number}"
        chance = f", {self.p_feasible:.0%} feasible" if self.p_feasible < 1 else ""
        step = self._report and f" as {self._report}"
        mean, lower, upper = told_apart([self.mean, self.lower, self.upper])
        return f"{origin}, expect {mean}{step} ({lower} to {upper}){chance}"


def recommend(
    analysis: Analysis, subject_to: SubjectTo | None = None, tolerances: Tolerances | None = None
) -> Recommendation:
    check_has_goal(analysis.table, "recommendation")
    check_able(analysis.fitted, Ability.VARIANCE, "recommendation")
    making = Making.of(analysis.table, demands_of(analysis, subject_to), tolerances)
    pick = safest_best(analysis, making) if subject_to or tolerances else plain_pick(analysis)
    return _described(analysis, pick, making)


def _described(analysis: Analysis, pick: Pick, making: Making) -> Recommendation:
    table, row = analysis.table, pick.table_row
    deviations = _DEVIATIONS_IF_SEARCHED if row is None else Z_95
    run = estimate(analysis.fitted, pick.row[None], of_a_run=True, deviations=deviations)
    mean, lower, upper = (float(part[0]) for part in (run.mean, run.lower, run.upper))
    if row is not None and (lasting := lasting_share(analysis)):
        # A rerun may give the same value again, and with equal repeats it will.
        seen = float(analysis.target.values[row])
        mean, lower, upper = seen if lasting == 1 else mean, min(lower, seen), max(upper, seen)
    params = params_at(table.space, positions_of_pick(table, pick))
    number = None if row is None else int(table.trial_numbers[row])
    leeway = leeway_of(analysis, pick.row, params, making)
    report = table.target_name if table.response.kind == "report" else ""
    return Recommendation(
        params, mean, lower, upper, pick.p_feasible, number, leeway, report, table.space.digits
    )
