"""A note is data: a kind, which has a level, and the facts found. It is worded when it is read."""

from __future__ import annotations

import enum
import string
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from optuna_pdp._remedies import Reader, Remedy
from optuna_pdp._words import counted, listing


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
