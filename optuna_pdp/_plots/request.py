"""From a plot's first arguments to a figure: check them, fit what is needed, draw each target."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from optuna.study import Study

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._checks import as_names, check_known
from optuna_pdp._model import StudyModel
from optuna_pdp._plots.sheet import Section, Sentence, compose
from optuna_pdp._plots.style import Look
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import read_tables
from optuna_pdp._trials.target import TargetLike, resolve_targets

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

_logger = logging.getLogger("optuna_pdp")

Draw = Callable[[Fitted, list[str] | None, Look], Section]


@dataclass
class Request:
    source: Study | StudyModel
    params: str | Iterable[str] | None
    target: TargetLike
    target_name: str | None
    surrogate: str | None

    def __post_init__(self) -> None:
        self.names = None if self.params is None else as_names(self.params)
        if self.names == []:
            raise ValueError("params is empty. Name at least one parameter, or leave params out.")
        if not isinstance(self.source, StudyModel):
            self.settings = Settings("gp_fitc" if self.surrogate is None else self.surrogate)
            return
        self.settings = self.source._fitted.settings
        for name in ("target", "surrogate"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"A StudyModel already has its {name}. Pass the study itself, or fit another "
                    f"model with fit(study, {name}=...)."
                )

    def figure(self, title: str, draw: Draw) -> Figure:
        from plotly.graph_objects import Figure

        models, problems = self._fit()
        sections = [draw(fitted, self.names, Look()) for fitted in models]
        sections += [Section("", [Sentence(problem, warning=True)]) for problem in problems]
        for section in sections:
            if not section.rows:
                _logger.warning("Nothing to draw. %s", " ".join(s.text for s in section.caption))
        return Figure(compose(title, sections, Look()))

    def _fit(self) -> tuple[list[Fitted], list[str]]:
        if isinstance(self.source, StudyModel):
            check_known(self.names or (), self.source.params)
            fitted = self.source._fitted
            return [fitted if self.target_name is None else fitted.renamed(self.target_name)], []
        snapshot = Snapshot.of(self.source)
        targets = resolve_targets(snapshot, self.target, self.target_name)
        tables, problems = read_tables(snapshot, targets)
        if tables:
            check_known(self.names or (), sorted({n for t in tables for n in t.space.names}))
        return [Fitted(table, self.settings) for table in tables], problems
