import contextlib
import threading

import pytest

from optuna_pdp._utils.runtime import pause
from optuna_pdp.dashboard import _jobs
from optuna_pdp.dashboard._jobs import LruCache


class Endless:
    def __init__(self):
        self.may_end, self.ended = threading.Event(), threading.Event()

    def __call__(self, job):
        try:
            while not self.may_end.wait(0.01):
                pause()
            return "whole"
        finally:
            self.ended.set()


def result_of(jobs, key, work):
    for _ in range(60):
        with contextlib.suppress(_jobs.NotReadyError):
            return jobs.get(key, work, 0, 0)[0]
    raise TimeoutError


def start(jobs, key, work):
    with pytest.raises(_jobs.NotReadyError):
        jobs.get(key, work, 0, 0)


def test_work_that_nobody_waits_for_ends_and_can_be_asked_for_again(monkeypatch):
    monkeypatch.setattr(_jobs, "ABANDONED_SECONDS", 1.0)
    jobs, work = _jobs.Jobs(9, 0), Endless()
    start(jobs, "large", work)
    assert work.ended.wait(30)
    work.may_end.set()
    assert result_of(jobs, "large", work) == "whole"


@pytest.mark.slow
def test_small_work_passes_large(monkeypatch):
    monkeypatch.setattr(_jobs, "ABANDONED_SECONDS", 600)
    jobs, works = _jobs.Jobs(9, 0), [Endless() for _ in range(4)]
    try:
        for key, work in enumerate(works):
            start(jobs, key, work)
        assert result_of(jobs, "small", lambda job: 7) == 7
        assert not any(work.ended.is_set() for work in works)
    finally:
        for work in works:
            work.may_end.set()
    assert [result_of(jobs, key, None) for key in range(4)] == ["whole"] * 4


def test_a_cache_is_bounded_by_size_but_keeps_the_latest():
    cache = LruCache(10, 100, len)
    for key, size in (("a", 40), ("b", 40), ("c", 40)):
        cache.put(key, "x" * size)
    assert [cache.get(key) is not None for key in "abc"] == [False, True, True]
    cache.put("d", "x" * 500)
    assert [cache.get(key) is not None for key in "bcd"] == [False, False, True]
