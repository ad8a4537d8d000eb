"""One BLAS thread while we compute: our matrices are small, and on a busy machine threads that
wait for each other cost many times what they gain."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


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
