"""A fit together with its slow results, each computed once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from optuna_pdp._analysis.averager import Averager
from optuna_pdp._analysis.background import AverageOver, background_of, check_average_over
from optuna_pdp._analysis.config import FitConfig
from optuna_pdp._analysis.fitted import Fitted, fit_table
from optuna_pdp._analysis.importance import Sobol
from optuna_pdp._analysis.obstacles import Obstacle, for_feasibility
from optuna_pdp._analysis.order import with_changes
from optuna_pdp._analysis.retuned import Retuner
from optuna_pdp._analysis.validation import Validation
from optuna_pdp._analysis.verdict import MOST_JUDGED, Verdict, judge, rival_notes
from optuna_pdp._notes import Note, info
from optuna_pdp._remedies import SEE_FAILURES
from optuna_pdp._trials.response import Response
from optuna_pdp._trials.table import Table

T = TypeVar("T")

_FEWEST_FATES = 3

_RANDOM_FAILURES = info("No parameter predicts the {count:#failure} ({score}): they look random.")
_CAUSED_FAILURES = info("The {count:#failure} depend on {names:4} ({score}).", remedy=SEE_FAILURES)


class Analysis:
    """The only holder of a memo, and its only writer."""

    def __init__(self, fitted: Fitted, kin: dict[str, Any] | None = None) -> None:
        """Models of the same trials share `kin`: their fates, and each other."""
        self._kin = {} if kin is None else kin
        self.fitted, self.table, self.config = fitted, fitted.table, fitted.config
        self._memo: dict[str, Any] = {}

    @property
    def validation(self) -> Validation:
        return self.once("validation", self.fitted.validate)

    @property
    def verdict(self) -> Verdict:
        def compute() -> Verdict:
            columns = self.table.space.varying
            if len(columns) > MOST_JUDGED:
                columns = self.sobol.ranked_columns()[:MOST_JUDGED]
            return judge(self.fitted, self.validation, columns)

        return self.once("verdict", compute)

    @property
    def notes(self) -> tuple[Note, ...]:
        """The fit's own, and those that need its validation."""

        def later() -> tuple[Note, ...]:
            return (*self._failure_notes(), *rival_notes(self.fitted, self.validation))

        return self.fitted.notes + self.once("notes", later)

    def fate(self, which: str) -> Analysis | None:
        """The probability that a trial is "failed" or "pruned", if some were and some not."""

        def compute() -> Analysis | None:
            trials = self.table.trials
            outcomes = trials.fate(which).values
            if min(np.sum(outcomes == 0), np.sum(outcomes == 1)) < _FEWEST_FATES:
                return None
            return analyse(Table.of(trials, trials.fate(which)), self._plain_config)

        if self.table.response.is_probability:
            return None
        if which not in self._kin:
            self._kin[which] = compute()
        return self._kin[which]

    def predictable(self, which: str) -> Analysis | None:
        """As `fate`, if the parameters tell something of it."""
        fate = self.fate(which)
        return fate if fate and fate.verdict.trusted else None

    def objective(self, index: int) -> Analysis | None:
        """The model of one of the study's objectives, if it has values."""
        trials = self.table.trials
        response = trials.objectives[index]
        for model in (self, *self._kin.get("targets", ())):
            if np.array_equal(model.table.response.values, response.values, equal_nan=True):
                return model
        if not np.isfinite(response.values).any():
            return None
        config = replace(self.config, log_target=False)
        return self.once(
            f"objective {index}", lambda: analyse(Table.of(trials, response), config, self._kin)
        )

    def companion(self, key: str, response: Response) -> Analysis:
        """The default model of another result, in the same space."""
        table = self.table.with_response(response)
        config = replace(self._plain_config, outliers="keep")
        return self.once(f"companion {key}", lambda: Analysis(fit_table(table, config)))

    @property
    def risks(self) -> list[Obstacle]:
        """Where runs fail; and where they are pruned, if the model knows nothing of those."""
        trials, values = self.table.trials, self.table.response.values
        is_blind = np.isnan(values[(trials.states == "pruned") & ~trials.failed]).all()
        fates = map(self.predictable, ("failed", "pruned") if is_blind else ("failed",))
        return [Obstacle.of(fate.fitted) for fate in fates if fate]

    @property
    def obstacles(self) -> list[Obstacle]:
        return [*(Obstacle.of(model.fitted) for model in self.constraints), *self.risks]

    @property
    def sobol(self) -> Sobol:
        return self.once("sobol", lambda: Sobol(self.fitted))

    @property
    def constraints(self) -> list[Analysis]:
        """One for each constraint that a modelled trial violates."""
        return [
            self.companion(f"feasibility {name}", for_feasibility(constraint))
            for name, constraint in self.table.trials.constraints.items()
            if np.any(constraint.values[self.table.indices] > 0)
        ]

    def averager(self, average_over: AverageOver) -> Averager:
        def build() -> Averager:
            background = background_of(self.table, average_over, self.config.seed)
            if average_over == "retuned":
                return Retuner(self.fitted, background, self.obstacles)
            return Averager(self.fitted, background)

        check_average_over(average_over)
        is_named = isinstance(average_over, str)
        return self.once(f"average over {average_over}", build) if is_named else build()

    def renamed(self, target_name: str) -> Analysis:
        table = replace(self.table, response=replace(self.table.response, name=str(target_name)))
        twin = Analysis(replace(self.fitted, table=table), self._kin)
        twin._memo = self._memo
        return twin

    @property
    def is_checked(self) -> bool:
        return {"verdict", "notes"} <= self._memo.keys()

    def unchecked(self) -> Analysis:
        """A twin that does not wait for the cross-validation, and says so."""
        twin = Analysis(self.fitted, self._kin)
        twin._memo = {**self._memo, "verdict": Verdict(None, is_pending=True), "notes": ()}
        return twin

    def __getstate__(self) -> dict[str, Any]:
        kept = {key: value for key, value in self._memo.items() if key == "validation"}
        return {**self.__dict__, "_memo": kept, "_kin": {}}

    def once(self, key: str, compute: Callable[[], T]) -> T:
        # Before Python 3.12, `cached_property` would make all models wait on one lock.
        if key not in self._memo:
            self._memo[key] = compute()
        return self._memo[key]

    def _failure_notes(self) -> Iterator[Note]:
        failure = self.fate("failed")
        if failure is None or (verdict := failure.verdict).r2 is None:
            return
        count = self.table.trials.failed.sum()
        if not verdict.trusted:
            yield _RANDOM_FAILURES(count=count, score=verdict.score())
            return
        total, names = failure.sobol.total, failure.table.space.names
        causes = [names[c] for c in failure.sobol.ranked_columns() if total[c] >= total.max() / 5]
        yield _CAUSED_FAILURES(count=count, names=causes, score=verdict.score())

    @property
    def _plain_config(self) -> FitConfig:
        return FitConfig(seed=self.config.seed, reading=self.config.reading)


def analyse(table: Table, config: FitConfig, kin: dict[str, Any] | None = None) -> Analysis:
    return Analysis(fit_table(with_changes(table), config), kin)


def analyse_all(tables: Iterable[Table], config: FitConfig) -> list[Analysis]:
    """Targets of the same trials."""
    kin: dict[str, Any] = {}
    kin["targets"] = [analyse(table, config, kin) for table in tables]
    return kin["targets"]
