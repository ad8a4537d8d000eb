"""Reads the page's choices from a query string, and checks them.

The keys are also those of the links that readers save, so none may change.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qs

from optuna_pdp._analysis.background import Slice
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import Target
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.checks import as_names, check_integer, check_option
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import listing
from optuna_pdp._views.options import SURFACE_KINDS, ViewOptions
from optuna_pdp._views.registry import View

# The keys that pick a model.
FIT_KEYS = (
    "target",
    "surrogate",
    "log",
    "outliers",
    "pruned",
    "step",
    "nuisance",
    "changes",
    "tolerance",
    "noise",
)
# The keys that set each field of `ViewOptions`.
KEYS_OF_OPTION = {
    "band": ("band",),
    "average_over": ("average",),
    "ice": ("ice",),
    "names": ("param",),
    "pair": ("x", "y"),
    "kind": ("kind",),
    "start_trial": ("start",),
    "baseline": ("baseline",),
    "other": ("other",),
    # A key that ends in a dot is followed by a parameter's name, or an objective's index.
    "changes": ("set.",),
    "pinned": ("pin", "retune"),
    "requirements": ("min.", "max.", "tol."),
}
_ALL_KEYS = (*FIT_KEYS, *itertools.chain(*KEYS_OF_OPTION.values()), "width", "seen", "early")
_REPEATABLE_KEYS = ("param", "nuisance", "pin")
_FLAG_KEYS = ("ice", "log", "early", "retune")
_NAMED_AVERAGES = ("trials", "best", "space", "retuned")

_MOST_FIELDS = 2000  # bounds the work of parsing one request
_LARGEST_INTEGER = 2**31 - 1  # for trials' numbers, steps and counts
_MOST_DIGITS = len(str(_LARGEST_INTEGER))  # a longer text is never converted
_MOST_TARGETS_LISTED = 50  # keeps an error's list of keys readable
_DEFAULT_WIDTH = 1000  # pixels
_LEAST_WIDTH = 320
_MOST_WIDTH = 10_000
# A page holds many figures and draws them again at each change, so they are lighter than a plot.
_PAGE_OPTIONS = ViewOptions(most_points=1500, largest_matrix=6, reader=Reader.PAGE)


@dataclass(frozen=True)
class Query:
    """One request's choices: which model, how to view it, and how fresh it must be."""

    target_key: str  # as in "objective:0"; see `StudyVersion.targets`
    fit_options: FitOptions
    # As given. Its `average_over` may be a trial's number as text, which `options_for` looks up.
    view_options: ViewOptions
    width: int  # of the figure, in pixels
    n_seen: int  # finished trials that the page knows of
    is_early: bool  # the answer need not wait for the cross-validation

    @classmethod
    def parse(cls, text: str) -> Query:
        """Read a query string, or raise a `ValueError` for the first thing that is wrong in it."""
        fields = _Fields(text)
        fit_options = _read_fit_options(fields)
        return cls(
            target_key=fields.text("target", "objective:0"),
            fit_options=fit_options,
            view_options=_read_view_options(fields, fit_options),
            width=_read_width(fields),
            n_seen=_parse_integer("seen", fields.text("seen", str(_LARGEST_INTEGER))),
            is_early=fields.flag("early"),
        )

    def with_default_surrogate(self) -> Query:
        """Return the same query, but for the default surrogate."""
        return replace(self, fit_options=replace(self.fit_options, surrogate="auto"))

    def resolve_target(self, offered: dict[str, Target]) -> Target:
        """Return the chosen one of a study's targets, or raise a `ValueError` if it has none."""
        if self.target_key not in offered:
            known = listing(map(repr, offered), _MOST_TARGETS_LISTED)
            raise ValueError(f"The study has no target {self.target_key!r}. Pick one of {known}.")
        return offered[self.target_key]

    def check_step(self, snapshot: Snapshot) -> None:
        """Raise a `ValueError` if the trials have reports, but none at the chosen step."""
        step = self.fit_options.step
        if step is None:
            return
        reported = {known for trial in snapshot.trials for known in trial.intermediate_values}
        if not reported or step in reported:
            return
        nearest = min(sorted(reported), key=lambda known: abs(known - step))
        raise ValueError(
            f"No trial reported a value at step {step}. The reports run from {min(reported)} to "
            f"{max(reported)}, and the nearest is at {nearest}. "
            "Change “Step” under “Model settings”."
        )

    def choices_for(self, view: View) -> dict[str, Any]:
        """Return those fields of `view_options` that the view follows. The values are hashable."""
        return {option: getattr(self.view_options, option) for option in view.page_options}

    def options_for(self, view: View, snapshot: Snapshot) -> ViewOptions:
        """Return the options to build a view with: the choices that it follows, else defaults."""
        average_over = self.view_options.average_over
        if isinstance(average_over, str) and _is_whole_number(average_over):
            average_over = _slice_through(snapshot, average_over)
        options = replace(_PAGE_OPTIONS, **self.choices_for(view))
        return replace(options, average_over=average_over)


class _Fields:
    """The fields of a query string. Unknown keys, repeats and flags are checked when it is made."""

    def __init__(self, text: str) -> None:
        self._values = parse_qs(text, keep_blank_values=True, max_num_fields=_MOST_FIELDS)
        for key, values in self._values.items():
            stem, dot, _ = key.partition(".")
            check_option("A query's key", stem + dot, _ALL_KEYS)
            if len(values) > 1 and key not in _REPEATABLE_KEYS:
                raise ValueError(f"{key} is given twice. Give it once.")
        for key in _FLAG_KEYS:
            check_option(key, self.text(key, "0"), ("0", "1"))

    def __contains__(self, key: str) -> bool:
        return key in self._values

    def text(self, key: str, default: str = "") -> str:
        """Return the value of a key that is given at most once."""
        return self._values[key][0] if key in self else default

    def texts(self, key: str) -> list[str]:
        """Return every value of a key that may be repeated."""
        return self._values.get(key, [])

    def flag(self, key: str) -> bool:
        """Whether one of `_FLAG_KEYS` is switched on."""
        return self.text(key) == "1"

    def integer(self, key: str) -> int | None:
        """Return a key's value as a whole number of 0 or more, or None if it is not given."""
        return _parse_integer(key, self.text(key)) if key in self else None

    def under(self, prefix: str) -> dict[str, str]:
        """Return the values of all keys with a prefix, by the rest of the key, in sorted order."""
        keys = sorted(key for key in self._values if key.startswith(prefix))
        return {key.removeprefix(prefix): self.text(key) for key in keys}


def _read_fit_options(fields: _Fields) -> FitOptions:
    """Return the options that `FIT_KEYS` set."""
    return FitOptions.from_arguments(
        surrogate=fields.text("surrogate", "auto"),
        outliers=fields.text("outliers", "auto"),
        log_target=fields.flag("log"),
        pruned=fields.text("pruned", "auto"),
        step=fields.integer("step"),
        nuisance=fields.texts("nuisance"),
        changes=fields.text("changes", "auto"),
        tolerance=_read_size_or_attribute(fields, "tolerance"),
        noise=_read_size_or_attribute(fields, "noise"),
    )


def _read_size_or_attribute(fields: _Fields, key: str) -> float | str | None:
    """Return a key's number of 0 or more, or else its text as the name of a user attribute."""
    text = fields.text(key)
    try:
        number = float(text)
    except ValueError:
        return text or None
    if not 0 <= number < math.inf:
        raise ValueError(
            f"“{key.capitalize()}” takes a number from 0 up, or the name of a user attribute. "
            f"Change its {text} under “Model settings”."
        )
    return number


def _read_view_options(fields: _Fields, fit_options: FitOptions) -> ViewOptions:
    """Return the options that `KEYS_OF_OPTION` set. The surrogate decides which bands exist."""
    kind = fields.text("kind", "surface")
    check_option("kind", kind, SURFACE_KINDS)

    average_over = fields.text("average", "trials")
    if not _is_whole_number(average_over):
        check_option("average, unless a trial's number,", average_over, _NAMED_AVERAGES)

    if ("x" in fields) != ("y" in fields):
        raise ValueError("A surface needs both x and y. Give both, or neither.")

    band_name = fields.text("band", "auto")
    band = fit_options.resolve_band(None if band_name == "none" else band_name)

    names = None
    if "param" in fields:
        names = tuple(as_names(fields.texts("param")))
    pair = None
    if "x" in fields:
        pair = tuple(as_names([fields.text("x"), fields.text("y")]))
    pinned = None
    if fields.flag("retune"):
        pinned = tuple(fields.texts("pin"))

    return ViewOptions(
        band=band,
        average_over=average_over,
        ice=fields.flag("ice"),
        names=names,
        pair=pair,
        kind=kind,
        start_trial=fields.integer("start"),
        baseline=fields.integer("baseline"),
        other=fields.integer("other"),
        changes=tuple(fields.under("set.").items()),
        pinned=pinned,
        requirements=_read_requirements(fields),
    )


def _read_requirements(fields: _Fields) -> Requirements:
    """Return the reader's bounds on objectives, and how inexactly parameters come out."""
    lower_bounds = _read_bounds(fields, "min.")
    upper_bounds = _read_bounds(fields, "max.")

    half_widths = {
        name: _parse_finite("A tolerance", text) for name, text in fields.under("tol.").items()
    }
    if any(half_width < 0 for half_width in half_widths.values()):
        raise ValueError("A tolerance is a half-width of 0 or more. Type another, or press Reset.")

    intervals = {}
    for index in (*lower_bounds, *upper_bounds):
        low = lower_bounds.get(index, -math.inf)
        high = upper_bounds.get(index, math.inf)
        if low > high:
            raise ValueError(f"Nothing is at least {low:g} and at most {high:g}. Change a bound.")
        intervals[index] = (low, high)
    return Requirements(
        bounds=tuple(sorted(intervals.items())), tolerances=tuple(half_widths.items())
    )


def _read_bounds(fields: _Fields, prefix: str) -> dict[int, float]:
    """Return the bounds of one side, such as max.1=10, by the objective's index."""
    bounds = {}
    for index_text, bound_text in fields.under(prefix).items():
        index = _parse_integer("An objective's index", index_text)
        bounds[index] = _parse_finite("A bound", bound_text)
    return bounds


def _read_width(fields: _Fields) -> int:
    text = fields.text("width", str(_DEFAULT_WIDTH))
    return _parse_integer("width", text, _LEAST_WIDTH, _MOST_WIDTH)


def _slice_through(snapshot: Snapshot, number_text: str) -> Slice:
    """Return the slice through the trial of that number, or raise a `ValueError` if none has it."""
    number = int(number_text)
    for trial in snapshot.trials:
        if trial.number == number:
            return Slice(trial.number, trial.params)
    last_number = len(snapshot.trials) - 1
    raise ValueError(f"The study has no trial {number_text}. Pick one up to {last_number}.")


def _parse_finite(name: str, text: str) -> float:
    """Return a text as a finite number, or raise a `ValueError` that starts with `name`."""
    with contextlib.suppress(ValueError):
        number = float(text)
        if math.isfinite(number):
            return number
    raise ValueError(f"{name} must be a number, not {text!r}. Type another, or press Reset.")


def _parse_integer(name: str, text: str, low: int = 0, high: int = _LARGEST_INTEGER) -> int:
    """Return a text as a whole number from `low` to `high`, or raise an error that names it."""
    value = int(text) if _is_whole_number(text) else text
    check_integer(name, value, low, high)
    return int(text)


def _is_whole_number(text: str) -> bool:
    """Whether the text is a few plain digits. `isdigit` alone also takes signs such as ²."""
    return text.isascii() and text.isdigit() and len(text) <= _MOST_DIGITS
