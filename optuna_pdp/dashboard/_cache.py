"""A mapping that forgets what was used longest ago."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class LruCache(Generic[T]):
    """Bounded by count and by size, but it keeps the latest item. Its owner does the locking."""

    def __init__(self, most_items: int, most_bytes: int, bytes_of: Callable[[T], int]) -> None:
        self._most_items, self._most_bytes, self._bytes_of = most_items, most_bytes, bytes_of
        self._items: OrderedDict[Hashable, T] = OrderedDict()

    def get(self, key: Hashable) -> T | None:
        if key in self._items:
            self._items.move_to_end(key)
            self._trim()  # Items grow.
        return self._items.get(key)

    def put(self, key: Hashable, item: T) -> T:
        self._items[key] = item
        self._items.move_to_end(key)
        self._trim()
        return item

    def _trim(self) -> None:
        size = sum(map(self._bytes_of, self._items.values()))
        while len(self._items) > (self._most_items if size <= self._most_bytes else 1):
            size -= self._bytes_of(self._items.popitem(last=False)[1])
