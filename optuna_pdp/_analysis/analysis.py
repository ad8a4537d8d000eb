"""A fitted model, together with the slow results that every use of it needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from optuna_pdp._analysis.fitted import Fitted, fit_table
from optuna_pdp._analysis.importance import Sobol
from optuna_pdp._analysis.validation import Validation
from optuna_pdp._analysis.verdict import MOST_JUDGED, Verdict, is_evident, judge
from optuna_pdp._data.dataset import Table
from optuna_pdp._data.trials import Trials
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import Prepared
from optuna_pdp._utils.runtime import Memo, remembered


@dataclass(eq=False)
class ModelGroup:
    """What the models of one set of trials share, so that none is fitted twice."""

    trials: Trials
    config: FitOptions
    members: list[Analysis] = field(default_factory=list)
    memo: Memo = field(default_factory=Memo)

    def analyse(self, table: Table, config: FitConfig | None = None) -> Analysis:
        analysis = Analysis(fit_table(table, config or self.config), self)
        self.members.append(analysis)
        return analysis

    def __reduce__(self) -> tuple:
        return ModelGroup, (self.trials, self.config)


@dataclass(frozen=True, eq=False)
class Analysis:
    fitted: Fitted
    group: ModelGroup
    memo: Memo = field(default_factory=Memo)
    is_unchecked: bool = False  # it must not wait for the cross-validation, and says so

    @property
    def table(self) -> Table:
        return self.fitted.table

    @property
    def target(self) -> Prepared:
        return self.fitted.target

    @property
    def config(self) -> FitConfig:
        return self.fitted.config

    @property
    @remembered
    def validation(self) -> Validation:
        return self.fitted.validate()

    @property
    @remembered
    def sobol(self) -> Sobol:
        return Sobol(self.fitted)

    @property
    def verdict(self) -> Verdict:
        return Verdict(None, is_pending=True) if self.is_unchecked else self._judged()

    @property
    def is_trusted(self) -> bool:
        """As the verdict has it, but the default model need not wait for its cross-validation."""
        evident = is_evident(self.fitted)
        return self.verdict.trusted if evident is None else evident

    @remembered
    def _judged(self) -> Verdict:
        columns = self.table.space.varying
        if len(columns) > MOST_JUDGED:
            columns = self.sobol.ranked_columns()[:MOST_JUDGED]
        return judge(self.fitted, self.validation, columns)

    def renamed(self, target_name: str) -> Analysis:
        table = replace(self.table, response=replace(self.table.response, name=str(target_name)))
        return replace(self, fitted=replace(self.fitted, target=replace(self.target, table=table)))


def analyse(table: Table, config: FitOptions) -> Analysis:
    return ModelGroup(table.trials, config).analyse(table)


def analyse_all(tables: Iterable[Table], config: FitOptions) -> list[Analysis]:
    """For several targets of the same trials."""
    tables = list(tables)
    return list(map(ModelGroup(tables[0].trials, config).analyse, tables)) if tables else []
