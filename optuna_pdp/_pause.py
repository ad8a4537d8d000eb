"""The points at which long work lets whoever started it pause or end it."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar

on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pause() -> None:
    on_pause.get()()
