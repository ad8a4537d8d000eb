"""How a public result shows text that rests on more than its documented fields."""

from __future__ import annotations

import copy
from typing import NamedTuple, TypeVar


class Display(NamedTuple):
    """The finished text of a result."""

    text: str  # for `repr`
    html: str  # for a notebook


class Displayed:
    """The base of a frozen dataclass whose `repr` and HTML are written by `with_display`.

    The text is an attribute but no field. So it survives copying and pickling, and stays out of
    `dataclasses.fields`, `asdict` and comparisons. A result without it, such as one from
    `dataclasses.replace`, shows its fields.
    """

    _display: Display | None = None

    def __repr__(self) -> str:
        if self._display is not None:
            return self._display.text
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({fields})"

    def _repr_html_(self) -> str | None:
        # Given None, a notebook shows the `repr`.
        return None if self._display is None else self._display.html


_Result = TypeVar("_Result", bound=Displayed)


def with_display(result: _Result, text: str, html: str) -> _Result:
    """Return a copy of the result that shows this text and this HTML."""
    result = copy.copy(result)
    object.__setattr__(result, "_display", Display(text, html))
    return result
