"""A progress bar, for those who ask for one."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(shown: bool, title: str, total: int | None = None) -> Iterator[Callable[[], object]]:
    """Yields the function that counts one step."""
    if not shown:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc=title, total=total, unit=" steps") as bar:
        yield bar.update
