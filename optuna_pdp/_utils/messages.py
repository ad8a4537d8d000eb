"""What a message tells its reader to do, in words that suit where it is read.

A note is data: a kind, which has a level, and the facts found. It is worded when it is read.
"""

from __future__ import annotations

import enum
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from optuna_pdp._utils.text import counted, listing


class Reader(enum.Enum):
    """Where a message is read, which decides what its reader can change."""

    SCRIPT = "script"
    COMMAND = "command"
    PAGE = "page"
    REPORT = "report"  # by somebody who may have nothing but the file


@dataclass(frozen=True)
class Remedy:
    """One piece of advice for each reader. It is empty for a reader who cannot act on it."""

    script: str = ""
    command: str = ""
    page: str = ""
    report: str = ""

    def after(self, text: str, reader: Reader) -> str:
        """The text, followed by the advice for this reader."""
        return " ".join(filter(None, [text, getattr(self, reader.value)]))


def for_all(advice: str) -> Remedy:
    """Advice on a user's file, which is the same in a script and on the command line."""
    return Remedy(advice, advice)


class InputError(ValueError):
    """A problem with the study or the arguments, whose remedy depends on the reader."""

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem, remedy)
        self.problem, self.remedy = problem, remedy or Remedy()

    def __str__(self) -> str:
        return explain(self, Reader.SCRIPT)


def explain(error: Exception, reader: Reader) -> str:
    """The message of any error, with the remedy that is open to this reader if it has one."""
    if isinstance(error, InputError):
        return error.remedy.after(error.problem, reader)
    return str(error)


KEEP_OUTLIERS = Remedy(
    'To keep them, use fit(study, outliers="keep").',
    "To keep them, add --outliers keep.",
    "To keep them, set Outliers to keep.",
)
IGNORE_CHANGES = Remedy(
    'To take it as fixed, use fit(study, changes="ignore").',
    "To take it as fixed, add --changes ignore.",
    "To take it as fixed, set Changes over time to ignore.",
)
SEE_FAILURES = Remedy(
    'To see where, plot target="failed".',
    "To see where, add --target failed.",
    "To see where, see Where Runs Fail.",
    "To see where, see Where Runs Fail.",
)
USE_STEP = Remedy(
    "To model the value reported at step k, use fit(study, step=k).",
    "To model the value reported at step k, add --step k.",
    "To model the value reported at one step, fill in Step.",
)
USE_PRUNED = Remedy(
    'To use their learning curves, drop pruned="ignore".',
    "To use their learning curves, drop --pruned ignore.",
    "To use their learning curves, set Pruned trials to use.",
)
AVERAGE_OUT = Remedy(
    "If so, list it in fit(study, nuisance=[...]).",
    "If so, add it with --nuisance.",
    "If so, tick it under Nuisance parameters.",
)
DECLARE_LOG = Remedy(
    'Give it log=True in the objective, or keep it with fit(study, scales={name: "linear"}).',
    *["Give it log=True in the objective."] * 3,
)
DROP_LOG = Remedy(
    "Drop log_target, shift the target, or leave such trials out with trial_filter.",
    "Drop --log-target.",
    "Untick Log target.",
)
GIVE_DIRECTION = Remedy(
    "Give one with fit(study, target=..., direction='minimize').",
    "Give one with --direction minimize or --direction maximize.",
    "Set Target to an objective.",
)
AVERAGE_OVER_TRIALS = Remedy(
    script="Use average_over='trials', or a trial that has it.",
    page="Set Average over to all trials, or to a trial that has it.",
)
SELECT_FEWER = Remedy(
    "Select fewer trials with fit(study, trial_filter=...).",
    "Copy fewer trials into a new study.",
    "Copy fewer trials into a new study.",
)
USE_DEFAULT_MODEL = Remedy(
    "Use the default surrogate.", "Drop --surrogate.", "Set Surrogate to Warped GP."
)
RUN_PROMISING = Remedy(
    "Run optuna_pdp.refine(study, objective).",
    "Run the trials that optuna-pdp suggest prints.",
    *["Run the promising trials below."] * 2,
)
RUN_PROMISING_UNPRUNED = Remedy(
    "Run optuna_pdp.refine(study, objective), which turns the pruner off.",
    "Run the trials that optuna-pdp suggest prints, without the pruner.",
    *["Run the promising trials below, without the pruner."] * 2,
)
SEE_EVERY_VALUE = Remedy(
    "model.recommend().params has every value.", "--format json has every value."
)
DEFAULT_OUTLIERS = Remedy('Drop outliers="keep".', "Drop --outliers keep.", "Set Outliers to auto.")
DEFAULT_CHANGES = Remedy(
    'Drop changes="ignore".', "Drop --changes ignore.", "Set Changes over time to auto."
)
DEFAULT_SCALE = Remedy("Drop log_target.", "Drop --log-target.", "Untick Log target.")
BOUND_THE_OTHERS = Remedy(
    "For another balance, bound all but one with model.recommend(subject_to=...).",
    "For another balance, bound all but one with --subject-to.",
    "For another balance, bound all but one under Bounds, at the top.",
)
OR_A_FUNCTION = Remedy(script="A function of the trial will do too.")


class Level(enum.Enum):
    INFO = "info"
    CAUTION = "caution"  # on something that changed a result; no caption or summary drops it


@dataclass(frozen=True)
class Kind:
    """How one sort of finding is worded. Calling it with the facts makes a `Note`.

    The templates are those of `str.format`, with two additions: `{n:#trial}` gives "1 trial" or
    "2 trials", and a list is written with commas, up to the number of items after the colon.
    """

    level: Level
    template: str
    brief_template: str = ""  # where there is little room
    remedy: Remedy | None = None

    def __call__(self, **facts: Any) -> Note:
        return Note(self, facts)


@dataclass(frozen=True)
class Note:
    kind: Kind
    facts: Mapping[str, Any]

    @property
    def is_caution(self) -> bool:
        return self.kind.level is Level.CAUTION

    @property
    def brief(self) -> str:
        return _Wording().vformat(self.kind.brief_template or self.kind.template, (), self.facts)

    @property
    def finding(self) -> str:
        """In full, but without the remedy."""
        return _Wording().vformat(self.kind.template, (), self.facts)

    def text(self, reader: Reader) -> str:
        return self.kind.remedy.after(self.finding, reader) if self.kind.remedy else self.finding

    def __str__(self) -> str:
        return self.text(Reader.SCRIPT)


def info(template: str, brief: str = "", remedy: Remedy | None = None) -> Kind:
    return Kind(Level.INFO, template, brief, remedy)


def caution(template: str, brief: str = "", remedy: Remedy | None = None) -> Kind:
    return Kind(Level.CAUTION, template, brief, remedy)


class _Wording(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return counted(int(value), format_spec[1:])
        if isinstance(value, (list, tuple)):
            return listing(map(str, value), int(format_spec or 8))
        return format(value, format_spec)
