"""Names of columns, compared as people retype them."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import TypeVar

from optuna_pdp._checks import suggestion
from optuna_pdp._remedies import InputError, Remedy
from optuna_pdp._words import listing

T = TypeVar("T")


def key_of(name: str) -> str:
    """The same for "mean_test_score" and "Mean Test Score"."""
    return re.sub(r"[\s_]+", "_", unicodedata.normalize("NFKC", name).casefold().strip())


def after_prefix(name: str, prefix: str) -> str | None:
    """The "lr" of "params_lr", or None for a name without the prefix."""
    found = re.fullmatch(f"({prefix.replace('_', '[_ ]')})([_ ])(.+)", name, re.I | re.S)
    if found is None:
        return None
    written, joint, rest = found.groups()
    # What was done to the prefix was done to the rest too, so it is undone there.
    if not written.islower() and (name.isupper() or name.istitle()):
        rest = rest.lower()
    return rest.replace(" ", "_") if joint == " " else rest


def find(name: str, known: Mapping[str, T]) -> T | None:
    """What has this very name, or else the only thing whose name is the same but for spelling."""
    if name in known:
        return known[name]
    key = key_of(name)
    alike = {id(thing): thing for other, thing in known.items() if key_of(other) == key}
    return alike.popitem()[1] if len(alike) == 1 else None


def look_up(names: Iterable[str], known: Mapping[str, T], remedy: Remedy) -> list[T]:
    """What the user's names stand for. One that is unknown may be a list, as in "lr,depth"."""
    found: dict[int, T] = {}
    for given in names:
        parts = [given] if find(given, known) else filter(None, map(str.strip, given.split(",")))
        for name in parts:
            if (thing := find(name, known)) is None:
                own_names = {id(thing): name for name, thing in reversed(list(known.items()))}
                shown = [name for name in known if own_names[id(known[name])] == name]
                raise InputError(
                    f"The table has no column {name!r}.{suggestion(name, known)} "
                    f"It has {listing(map(repr, shown), 30)}.",
                    remedy,
                )
            found[id(thing)] = thing
    return list(found.values())
