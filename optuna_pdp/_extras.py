"""The optional packages."""

from __future__ import annotations

import importlib
from typing import Any


def import_extra(name: str, purpose: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {name}: run pip install {name}") from error
