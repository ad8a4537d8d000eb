"""Notes and errors, whose advice is worded to suit where they are read.

A `Note` is data: a `NoteKind`, which has a level and the templates, and the facts that were found.
It becomes text only when it is read. A note or an `InputError` may carry a `Remedy`, which names an
argument in a script, a flag on the command line, and a control on the dashboard's page.
For the page, each label stands in “quotation marks”, exactly as the page has it.

The remedies that are offered for a study and for the options of a fit stand at the end.
"""

from __future__ import annotations

import enum
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from optuna_pdp._utils.text import MOST_ITEMS_LISTED, counted, listing


class Reader(enum.Enum):
    """Where a message is read, which decides what its reader can change."""

    SCRIPT = "script"
    COMMAND = "command"
    PAGE = "page"
    REPORT = "report"  # by somebody who may have nothing but the file


@dataclass(frozen=True)
class Remedy:
    """What to do about a problem, for each `Reader`. It is empty for one who cannot act on it."""

    script: str = ""
    command: str = ""
    page: str = ""
    report: str = ""

    def appended_to(self, text: str, reader: Reader) -> str:
        """Return the text, followed by the advice for this reader if there is any."""
        advice = getattr(self, reader.value)
        return " ".join(part for part in (text, advice) if part)


def file_remedy(advice: str) -> Remedy:
    """Make a remedy for a user's file, which is the same in a script and on the command line."""
    return Remedy(script=advice, command=advice)


class InputError(ValueError):
    """A problem with the study or the arguments, whose remedy depends on the reader."""

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(problem, remedy)
        self.problem = problem
        self.remedy = remedy or Remedy()

    def __str__(self) -> str:
        return explain(self, Reader.SCRIPT)


def explain(error: Exception, reader: Reader) -> str:
    """Return the message of any error, with the remedy for this reader if it has one."""
    if isinstance(error, InputError):
        return error.remedy.appended_to(error.problem, reader)
    return str(error)


class Level(enum.Enum):
    """How much a note matters."""

    INFO = "info"
    CAUTION = "caution"  # on something that changed a result; no caption or summary drops it


@dataclass(frozen=True)
class NoteKind:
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


def info(template: str, brief: str = "", remedy: Remedy | None = None) -> NoteKind:
    """Define a kind of note that only informs, and may be left out where there is little room."""
    return NoteKind(Level.INFO, template, brief, remedy)


def caution(template: str, brief: str = "", remedy: Remedy | None = None) -> NoteKind:
    """Define a kind of note on something that changed a result, which is always shown."""
    return NoteKind(Level.CAUTION, template, brief, remedy)


@dataclass(frozen=True)
class Note:
    """One finding about a study or a model: its kind, and the facts that fill the templates."""

    kind: NoteKind
    facts: Mapping[str, Any]

    @property
    def is_caution(self) -> bool:
        return self.kind.level is Level.CAUTION

    @property
    def brief(self) -> str:
        """The finding in its short form, or in full if it has none."""
        return self._fill_in(self.kind.brief_template or self.kind.template)

    @property
    def finding(self) -> str:
        """The finding in full, but without the remedy."""
        return self._fill_in(self.kind.template)

    def text(self, reader: Reader) -> str:
        """Return the finding in full, followed by any remedy for this reader."""
        if self.kind.remedy is None:
            return self.finding
        return self.kind.remedy.appended_to(self.finding, reader)

    def __str__(self) -> str:
        return self.text(Reader.SCRIPT)

    def _fill_in(self, template: str) -> str:
        return _NoteFormatter().vformat(template, (), self.facts)


class _NoteFormatter(string.Formatter):
    """`str.format`, with the two additions that `NoteKind` describes."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            noun = format_spec.removeprefix("#")
            return counted(int(value), noun)
        if isinstance(value, (list, tuple)):
            at_most = int(format_spec or MOST_ITEMS_LISTED)
            return listing(map(str, value), at_most)
        return format(value, format_spec)


# Which trials and parameters are read, and how:
USE_STEP = Remedy(
    script="To model the value reported at step k, use fit(study, step=k).",
    command="To model the value reported at step k, add --step k.",
    page="To model the value reported at one step, fill in “Step” under “Model settings”.",
)
USE_PRUNED = Remedy(
    script='To use their learning curves, drop pruned="ignore".',
    command="To use their learning curves, drop --pruned ignore.",
    page="To use their learning curves, set “Pruned trials” to “use” under “Model settings”.",
)
AVERAGE_OUT = Remedy(
    script="If so, list it in fit(study, nuisance=[...]).",
    command="If so, add it with --nuisance.",
    page="If so, open “Model settings” and tick it under “Nuisance parameters”.",
)
DECLARE_LOG = Remedy(
    script=(
        'Give it log=True in the objective, or keep it with fit(study, scales={name: "linear"}).'
    ),
    command="Give it log=True in the objective.",
    page="Give it log=True in the objective.",
    report="Give it log=True in the objective.",
)
SELECT_FEWER = Remedy(
    script="Select fewer trials with fit(study, trial_filter=...).",
    command="Copy fewer trials into a new study.",
    page="Copy fewer trials into a new study.",
)

FIT_ACROSS = Remedy(
    script="To give each study a model of its own, use optuna_pdp.fit_across(studies).",
    command="To give each study a model of its own, use optuna-pdp summary --across.",
    report="To give each study a model of its own, use optuna_pdp.fit_across(studies).",
)

# Which target is modelled:
SEE_FAILURES = Remedy(
    script='To see where, plot target="failed".',
    command="To see where, add --target failed.",
    page="The figure “Where Runs Fail” shows where.",
    report="The figure “Where Runs Fail” shows where.",
)
GIVE_DIRECTION = Remedy(
    script="Give one with fit(study, target=..., direction='minimize').",
    command="Give one with --direction minimize or --direction maximize.",
    page="Set “Target” to an objective.",
)
USE_FUNCTION_AS_TARGET = Remedy(script="A function of the trial will do too.")

# Turning off a step that prepares the target's values:
KEEP_OUTLIERS = Remedy(
    script='To keep the values as they are, use fit(study, outliers="keep").',
    command="To keep the values as they are, add --outliers keep.",
    page="To keep the values as they are, set “Outliers” to “keep” under “Model settings”.",
)
IGNORE_CHANGES = Remedy(
    script='To ignore the change, use fit(study, changes="ignore").',
    command="To ignore the change, add --changes ignore.",
    page="To ignore the change, set “Changes over time” to “ignore” under “Model settings”.",
)
DROP_LOG_TARGET = Remedy(
    script="Drop log_target, shift the target, or leave such trials out with trial_filter.",
    command="Drop --log-target.",
    page="Untick “Log target” under “Model settings”.",
)

# Going back to a default:
USE_DEFAULT_MODEL = Remedy(
    script="Use the default surrogate.",
    command="Drop --surrogate.",
    page="Set “Surrogate” to “Warped GP” under “Model settings”.",
)

# What to ask or to run next:
AVERAGE_OVER_TRIALS = Remedy(
    script="Use average_over='trials', or a trial that has it.",
    page="Set “Average over” to “all trials”, or pick a trial that has it.",
)
RUN_PROMISING = Remedy(
    script="Run optuna_pdp.refine(study, objective).",
    command="Run the trials that optuna-pdp suggest prints.",
    page="Run the settings under “Promising Trials”.",
    report="Run the settings under “Promising Trials”.",
)
RUN_PROMISING_UNPRUNED = Remedy(
    script="Run optuna_pdp.refine(study, objective), which turns the pruner off.",
    command="Run the trials that optuna-pdp suggest prints, without the pruner.",
    page="Run the settings under “Promising Trials”, without the pruner.",
    report="Run the settings under “Promising Trials”, without the pruner.",
)
SEE_FIRST_PROMISING = Remedy(
    script="model.promising_trials() lists it first.",
    command="optuna-pdp suggest prints it first.",
    page="It is the first row of “Promising Trials”.",
    report="It is the first row of “Promising Trials”.",
)
SEE_EVERY_VALUE = Remedy(
    script="model.recommend().params has every value.",
    command="--format json has every value.",
)
BOUND_THE_OTHERS = Remedy(
    script="For another balance, set limits with model.recommend(subject_to=...).",
    command="For another balance, set limits with --subject-to.",
    page="For another balance, set limits under “Bounds”, at the top.",
)
