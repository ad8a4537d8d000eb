"""What long computations need around them: caches, pauses, a progress bar, and one BLAS thread.

Optional packages are imported here too, with an error that says how to get them.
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

Function = TypeVar("Function", bound=Callable[..., Any])

# What `pause` calls. Whoever starts long work may set it, to hold the work up or to end it.
on_pause: ContextVar[Callable[[], None]] = ContextVar("on_pause", default=lambda: None)

_blas_lock = threading.RLock()  # held by the thread that has limited BLAS


class Cache(dict[tuple, Any]):
    """One object's results of `cached` functions, by function and arguments.

    It is pickled empty, since all of them can be computed again.
    """

    def __reduce__(self) -> tuple:
        return Cache, ()


class RecentCaches:
    """A `Cache` for each of the `most_keys` keys that were used last. It is pickled empty.

    `get(key)` returns the key's cache, which is a new one if the key is unknown or was dropped.
    """

    def __init__(self, most_keys: int) -> None:
        self._most_keys = most_keys
        keep_recent = functools.lru_cache(most_keys)
        self.get: Callable[[Hashable], Cache] = keep_recent(lambda key: Cache())

    def __reduce__(self) -> tuple:
        return RecentCaches, (self._most_keys,)


def cached(function: Function) -> Function:
    """Make a function keep its results in the attribute `cache` of its first argument.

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
    """Tell whether a `cached` function without further arguments has its result for `owner`."""
    return (function,) in owner.cache


def pause() -> None:
    """Let whoever started the current work hold it up here, or end it by raising an exception."""
    callback = on_pause.get()
    callback()


@contextmanager
def progress(shown: bool, title: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Show a progress bar if `shown`, and yield the function that counts one step."""
    if not shown:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=" steps") as bar:
        yield bar.update


def import_extra(name: str, purpose: str) -> Any:
    """Import an optional package, or raise an `ImportError` that says that `purpose` needs it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise ImportError(f"{purpose} needs {name}: run pip install {name}") from error


@contextmanager
def single_blas_thread() -> Iterator[None]:
    """Limit BLAS to one thread inside the `with` block.

    Our matrices are small, and on a busy machine threads that wait for each other cost many times
    what they gain.

    threadpoolctl lets one thread own the process's limit, until that thread leaves its `with`. So
    one thread sets and lifts it, and those that overlap with it just go on.
    """
    lock = _blas_lock  # A fork inside the block replaces the global one.
    if not lock.acquire(blocking=False):
        yield
        return
    try:
        with _threadpool_controller().limit(limits=1, user_api="blas"):
            yield
    finally:
        lock.release()


@functools.cache
def _threadpool_controller() -> Any:
    """Return threadpoolctl's handle on the loaded BLAS libraries, which are looked for once."""
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _replace_blas_lock() -> None:
    """Give a forked child a free lock, since the holder of the parent's does not exist there."""
    global _blas_lock
    _blas_lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_replace_blas_lock)
