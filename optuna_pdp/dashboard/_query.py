"""The page's choices, read from a query string and checked."""

from __future__ import annotations

from dataclasses import dataclass
from urllib.parse import parse_qs

from optuna_pdp._analysis.background import AverageOver
from optuna_pdp._analysis.settings import Settings
from optuna_pdp._checks import as_names, check_integer, check_option, listing
from optuna_pdp._plots.surface import KINDS
from optuna_pdp._trials import target as targets
from optuna_pdp._trials.snapshot import Snapshot

_KEYS = (
    "target",
    "surrogate",
    "band",
    "average",
    "ice",
    "param",
    "x",
    "y",
    "kind",
    "width",
    "seen",
)
_LARGEST = 2**31 - 1


@dataclass(frozen=True)
class Query:
    target: str
    settings: Settings
    band: str | None
    average: str  # a name, or a trial's number
    ice: bool
    names: list[str] | None
    pair: list[str] | None
    kind: str
    width: int
    seen: int  # finished trials that the page knows of

    @classmethod
    def parse(cls, text: str) -> Query:
        values = parse_qs(text, keep_blank_values=True, max_num_fields=2000)
        for key, given in values.items():
            check_option("A query's key", key, _KEYS)
            if len(given) > 1 and key != "param":
                raise ValueError(f"{key} is given twice. Give it once.")
        one = {key: given[0] for key, given in values.items()}
        settings = Settings(one.get("surrogate", "gp_fitc"))
        band = one.get("band", "auto")
        check_option("ice", one.get("ice", "0"), ("0", "1"))
        check_option("kind", one.get("kind", "surface"), KINDS)
        if not _is_number(average := one.get("average", "trials")):
            check_option("average, unless a trial's number,", average, ("trials", "best", "space"))
        if ("x" in one) != ("y" in one):
            raise ValueError("A surface needs both x and y. Give both, or neither.")
        return cls(
            target=one.get("target", "objective:0"),
            settings=settings,
            band=settings.resolve_band(None if band == "none" else band),
            average=average,
            ice=one.get("ice") == "1",
            names=as_names(values["param"]) if "param" in values else None,
            pair=as_names([one["x"], one["y"]]) if "x" in one else None,
            kind=one.get("kind", "surface"),
            width=_integer("width", one.get("width", "1000"), 320, 10_000),
            seen=_integer("seen", one.get("seen", str(_LARGEST)), 0, _LARGEST),
        )

    def resolve_target(self, snapshot: Snapshot) -> targets.Target:
        offered = offered_targets(snapshot)
        if self.target not in offered:
            known = listing(map(repr, offered), 50)
            raise ValueError(f"The study has no target {self.target!r}. Pick one of {known}.")
        return offered[self.target]

    def average_over(self, snapshot: Snapshot) -> AverageOver:
        if not _is_number(self.average):
            return self.average
        for trial in snapshot.trials:
            if trial.number == int(self.average):
                return trial
        raise ValueError(
            f"The study has no trial {self.average}. Pick one up to {len(snapshot.trials) - 1}."
        )


def offered_targets(snapshot: Snapshot) -> dict[str, targets.Target]:
    """By a key that tells a metric from a constraint or an attribute of the same name."""
    objectives = range(len(snapshot.directions))
    return {
        **{f"objective:{i}": targets.objective_target(snapshot, i) for i in objectives},
        **{
            f"constraint:{n}": targets.constraint_target(n)
            for n in targets.constraint_names(snapshot)
        },
        **{
            f"attribute:{n}": targets.attribute_target(n) for n in targets.attribute_names(snapshot)
        },
    }


def _is_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 10


def _integer(name: str, text: str, low: int, high: int) -> int:
    check_integer(name, int(text) if _is_number(text) else text, low, high)
    return int(text)
