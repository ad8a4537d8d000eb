"""The optional packages.

The points at which long work lets whoever started it pause or end it.

A progress bar, for those who ask for one.

One BLAS thread while we compute: our matrices are small, and on a busy machine threads that
wait for each other cost many times what they gain.

Slow results, each computed once for the object that they belong to.
"""

from __future__ import annotations

import functools
import importlib
import os
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar, cast


def import_extra(name: str, purpose: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {name}: run pip install {name}") from error


on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)


def pause() -> None:
    on_pause.get()()


@contextmanager
def progress(shown: bool, title: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Yields the function that counts one step."""
    if not shown:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=" steps") as bar:
        yield bar.update


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _new_lock() -> None:
    global _lock
    _lock = threading.RLock()


_lock = threading.RLock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)  # Its holder does not exist in the child.


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """threadpoolctl lets one thread own the process's limit, until that thread leaves its `with`.
    So one thread sets and lifts it, and those that overlap with it just go on."""
    lock = _lock
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        with _controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        lock.release()


Function = TypeVar("Function", bound=Callable[..., Any])


class Cache(dict[tuple, Any]):
    """Results by function and arguments. It is pickled empty, since all can be computed again."""

    def __reduce__(self) -> tuple:
        return Cache, ()


class RecentCaches:
    """A `Cache` for each of the keys that were used last. It is pickled empty."""

    def __init__(self, most_keys: int) -> None:
        self._most_keys = most_keys
        self.get: Callable[[Hashable], Cache] = functools.lru_cache(most_keys)(lambda key: Cache())

    def __reduce__(self) -> tuple:
        return RecentCaches, (self._most_keys,)


def cached(function: Function) -> Function:
    """Keeps the function's results in the `memo` of its first argument.

    Other arguments must be positional and hashable. Two threads may both compute a result; with
    `cached_property` before Python 3.12, all objects would wait on one lock instead.
    """

    @functools.wraps(function)
    def look_up(owner: Any, *arguments: Any) -> Any:
        key = (look_up, *arguments)
        if key not in owner.cache:
            owner.cache[key] = function(owner, *arguments)
        return owner.cache[key]

    return cast(Function, look_up)


def is_cached(function: Callable[..., Any], owner: Any) -> bool:
    """Whether a `cached` function without further arguments would answer at once."""
    return (function,) in owner.cache
