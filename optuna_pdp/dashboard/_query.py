"""The page's choices, read from a query string and checked."""

from __future__ import annotations

import contextlib
import itertools
import math
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs

from optuna_pdp._analysis.background import AverageOver, Slice
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._data import targets
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.checks import as_names, check_integer, check_option
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import listing
from optuna_pdp._views.options import SURFACE_KINDS, ViewOptions
from optuna_pdp._views.registry import View

KEYS_OF_OPTION = {
    "band": ("band",),
    "average_over": ("average",),
    "ice": ("ice",),
    "names": ("param",),
    "pair": ("x", "y"),
    "kind": ("kind",),
    "start": ("start",),
    "baseline": ("baseline",),
    "other": ("other",),
    # A key that ends in a dot is followed by a parameter's name, or an objective's index.
    "moves": ("set.",),
    "pinned": ("pin", "retune"),
    "required": ("min.", "max.", "tol."),
}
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
)
_KEYS = (*FIT_KEYS, *itertools.chain(*KEYS_OF_OPTION.values()), "width", "seen", "early")
_LARGEST = 2**31 - 1
_MOST_POINTS = 1500


@dataclass(frozen=True)
class Query:
    target: str
    config: FitOptions
    band: str | None
    average_over: str  # a name, or a trial's number
    ice: bool
    names: tuple[str, ...] | None
    pair: tuple[str, ...] | None
    kind: str
    start: int | None
    baseline: int | None
    other: int | None
    moves: tuple[tuple[str, str], ...]
    pinned: tuple[str, ...] | None
    required: Requirements
    width: int
    seen: int  # finished trials that the page knows of
    early: bool  # it need not wait for the cross-validation

    @classmethod
    def parse(cls, text: str) -> Query:
        values = parse_qs(text, keep_blank_values=True, max_num_fields=2000)
        for key, given in values.items():
            check_option("A query's key", "".join(key.partition(".")[:2]), _KEYS)
            if len(given) > 1 and key not in ("param", "nuisance", "pin"):
                raise ValueError(f"{key} is given twice. Give it once.")
        one = {key: given[0] for key, given in values.items()}
        for flag in ("ice", "log", "early", "retune"):
            check_option(flag, one.get(flag, "0"), ("0", "1"))
        step = _whole("step", one)
        outliers, log = one.get("outliers", "auto"), one.get("log") == "1"
        surrogate = one.get("surrogate", "auto")
        config = FitOptions.from_arguments(
            surrogate=surrogate,
            outliers=outliers,
            log_target=log,
            pruned=one.get("pruned", "auto"),
            step=step,
            nuisance=values.get("nuisance"),
            changes=one.get("changes", "auto"),
            tolerance=_finite("Tolerance", one["tolerance"]) if "tolerance" in one else None,
        )
        band = one.get("band", "auto")
        check_option("kind", one.get("kind", "surface"), SURFACE_KINDS)
        if not _is_number(average := one.get("average", "trials")):
            check_option(
                "average, unless a trial's number,", average, ("trials", "best", "space", "retuned")
            )
        if ("x" in one) != ("y" in one):
            raise ValueError("A surface needs both x and y. Give both, or neither.")
        return cls(
            target=one.get("target", "objective:0"),
            config=config,
            band=config.resolve_band(None if band == "none" else band),
            average_over=average,
            ice=one.get("ice") == "1",
            names=tuple(as_names(values["param"])) if "param" in values else None,
            pair=tuple(as_names([one["x"], one["y"]])) if "x" in one else None,
            kind=one.get("kind", "surface"),
            start=_whole("start", one),
            baseline=_whole("baseline", one),
            other=_whole("other", one),
            moves=tuple(_under("set.", one).items()),
            pinned=tuple(values.get("pin", ())) if one.get("retune") == "1" else None,
            required=_requirements(one),
            width=_integer("width", one.get("width", "1000"), 320, 10_000),
            seen=_integer("seen", one.get("seen", str(_LARGEST)), 0, _LARGEST),
            early=one.get("early") == "1",
        )

    def resolve_target(self, offered: dict[str, targets.Target]) -> targets.Target:
        if self.target not in offered:
            known = listing(map(repr, offered), 50)
            raise ValueError(f"The study has no target {self.target!r}. Pick one of {known}.")
        return offered[self.target]

    def followed_by(self, view: View) -> dict[str, Any]:
        return {option: getattr(self, option) for option in view.follows}

    def options(self, view: View, snapshot: Snapshot) -> ViewOptions:
        chosen: dict[str, Any] = {**self.followed_by(view), "average_over": self._rows(snapshot)}
        return ViewOptions(**chosen, most_points=_MOST_POINTS, largest_matrix=6, reader=Reader.PAGE)

    def _rows(self, snapshot: Snapshot) -> AverageOver:
        if not _is_number(self.average_over):
            return self.average_over
        for trial in snapshot.trials:
            if trial.number == int(self.average_over):
                return Slice(trial.number, trial.params)
        last = len(snapshot.trials) - 1
        raise ValueError(f"The study has no trial {self.average_over}. Pick one up to {last}.")


def offered_targets(snapshot: Snapshot) -> dict[str, targets.Target]:
    """By a key that tells a metric from a constraint or an attribute of the same name."""
    objectives, built_in = range(len(snapshot.directions)), dict(targets.BUILT_IN)
    finished = [trial for trial in snapshot.trials if trial.state.is_finished()]
    if finished and not any(trial.duration for trial in finished):
        del built_in["duration"]  # The rows of a table without times all take zero seconds.
    return {
        **{f"objective:{i}": targets.objective_target(snapshot, i) for i in objectives},
        **{
            f"constraint:{n}": targets.constraint_target(n)
            for n in targets.constraint_names(snapshot)
        },
        **{
            f"attribute:{n}": targets.attribute_target(n) for n in targets.attribute_names(snapshot)
        },
        **{f"trial:{name}": target for name, target in built_in.items()},
    }


def _under(prefix: str, given: dict[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): given[key] for key in sorted(given) if key.startswith(prefix)}


def _requirements(given: dict[str, str]) -> Requirements:
    lowest, highest = (
        tuple(
            (_integer("An objective's index", index, 0, _LARGEST), _finite("A bound", text))
            for index, text in _under(prefix, given).items()
        )
        for prefix in ("min.", "max.")
    )
    widths = {name: _finite("A tolerance", text) for name, text in _under("tol.", given).items()}
    if min(widths.values(), default=0) < 0:
        raise ValueError("A tolerance is a half-width of 0 or more. Type another, or press Reset.")
    bounds = {
        i: (dict(lowest).get(i, -math.inf), dict(highest).get(i, math.inf))
        for i, _ in (*lowest, *highest)
    }
    for low, high in bounds.values():
        if low > high:
            raise ValueError(f"Nothing is at least {low:g} and at most {high:g}. Change a bound.")
    return Requirements(bounds=tuple(sorted(bounds.items())), tolerances=tuple(widths.items()))


def _finite(name: str, text: str) -> float:
    with contextlib.suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    raise ValueError(f"{name} must be a number, not {text!r}. Type another, or press Reset.")


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 10


def _whole(key: str, given: dict[str, str]) -> int | None:
    return _integer(key, given[key], 0, _LARGEST) if key in given else None


def _integer(name: str, text: str, low: int, high: int) -> int:
    check_integer(name, int(text) if _is_number(text) else text, low, high)
    return int(text)
