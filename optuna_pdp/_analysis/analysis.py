"""A fitted model, together with the slow results that every use of it needs."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from optuna_pdp._analysis.fitted import Fitted, fit_table
from optuna_pdp._analysis.importance import Sobol
from optuna_pdp._analysis.validation import Validation
from optuna_pdp._analysis.verdict import MOST_JUDGED, Verdict, is_evident, judge
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.trials import Trials
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import PreparedTarget
from optuna_pdp._utils.runtime import Cache, cached


@dataclass(eq=False)
class ModelGroup:
    """What the models of one set of trials share, so that none is fitted twice."""

    trials: Trials
    config: FitOptions
    members: list[Analysis] = field(default_factory=list)
    cache: Cache = field(default_factory=Cache)

    def analyse(self, dataset: Dataset, config: FitOptions | None = None) -> Analysis:
        analysis = Analysis(fit_table(dataset, config or self.config), self)
        self.members.append(analysis)
        return analysis

    def __reduce__(self) -> tuple:
        return ModelGroup, (self.trials, self.config)


@dataclass(frozen=True, eq=False)
class Analysis:
    fitted: Fitted
    group: ModelGroup
    cache: Cache = field(default_factory=Cache)
    is_unchecked: bool = False  # it must not wait for the cross-validation, and says so

    @property
    def dataset(self) -> Dataset:
        return self.fitted.dataset

    @property
    def target(self) -> PreparedTarget:
        return self.fitted.target

    @property
    def config(self) -> FitOptions:
        return self.fitted.config

    @property
    @cached
    def validation(self) -> Validation:
        return self.fitted.validate()

    @property
    @cached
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

    @cached
    def _judged(self) -> Verdict:
        columns = self.dataset.space.varying
        if len(columns) > MOST_JUDGED:
            columns = self.sobol.ranked_columns()[:MOST_JUDGED]
        return judge(self.fitted, self.validation, columns)

    def renamed(self, target_name: str) -> Analysis:
        dataset = replace(
            self.dataset, response=replace(self.dataset.response, name=str(target_name))
        )
        return replace(
            self, fitted=replace(self.fitted, target=replace(self.target, dataset=dataset))
        )


def analyse(dataset: Dataset, config: FitOptions) -> Analysis:
    return ModelGroup(dataset.trials, config).analyse(dataset)


def analyse_all(datasets: Iterable[Dataset], config: FitOptions) -> list[Analysis]:
    """For several targets of the same trials."""
    datasets = list(datasets)
    return list(map(ModelGroup(datasets[0].trials, config).analyse, datasets)) if datasets else []
