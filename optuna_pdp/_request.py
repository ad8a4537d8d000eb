"""From a plot's first arguments to its records: check them, and fit what is needed."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from dataclasses import dataclass

from optuna.study import Study

from optuna_pdp._analysis.analysis import Analysis, analyse_all
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._checks import as_names, check_known
from optuna_pdp._model import StudyModel
from optuna_pdp._trials.snapshot import Snapshot
from optuna_pdp._trials.table import read_tables
from optuna_pdp._trials.target import TargetLike, resolve_targets
from optuna_pdp._views.elements import Caption
from optuna_pdp._views.options import Options
from optuna_pdp._views.records import Record
from optuna_pdp._views.registry import View

_logger = logging.getLogger("optuna_pdp")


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
            self.settings = Settings("auto" if self.surrogate is None else self.surrogate)
            return
        self.settings = self.source._analysis.settings
        for name in ("target", "surrogate"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"A StudyModel already has its {name}. Pass the study itself, or fit another "
                    f"model with fit(study, {name}=...)."
                )

    def records(self, view: View, options: Options) -> list[Record]:
        """One for each target."""
        if view.needs_ard:
            self.settings.check_has_ard()
        analyses, problems = self._fit()
        records = [view.build(analysis, options) for analysis in analyses]
        records += [Record("", Caption(problem, trusted=False)) for problem in problems]
        for words in (record.caption for record in records if record.is_empty):
            reasons = " ".join([words.verdict, *words.remarks, *words.notes])
            _logger.warning("Nothing to draw. %s", reasons)
        return records

    def _fit(self) -> tuple[list[Analysis], list[str]]:
        if isinstance(self.source, StudyModel):
            self.source._analysis.table.space.check_known(self.names or ())
            known = self.source._analysis
            return [known if self.target_name is None else known.renamed(self.target_name)], []
        snapshot = Snapshot.of(self.source)
        targets = resolve_targets(snapshot, self.target, self.target_name)
        tables, problems = read_tables(snapshot, targets, self.settings.reading)
        if tables:
            check_known(self.names or (), sorted({n for t in tables for n in t.space.seen}))
        return analyse_all(tables, self.settings), problems
