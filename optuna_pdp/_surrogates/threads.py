"""One BLAS thread while we compute: our matrices are small, and on a busy machine threads that
wait for each other cost many times what they gain."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class _SharedLimit:
    """The limit is process-wide, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.Lock()
        self.users = 0
        self.limiter: Any = None


_shared = _SharedLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.reset)


@functools.cache
def _controller() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy's own BLAS must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def single_blas_thread() -> Iterator[None]:
    with _shared.lock:
        if _shared.users == 0:
            _shared.limiter = _controller().limit(limits=1, user_api="blas")
        _shared.users += 1
    try:
        yield
    finally:
        with _shared.lock:
            _shared.users -= 1
            if _shared.users == 0:
                _shared.limiter.restore_original_limits()
