"""The limit on BLAS threads belongs to the whole process, so each case gets a fresh one."""

import os
import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import threading
import scipy.linalg
from threadpoolctl import threadpool_info, threadpool_limits

import optuna_pdp
from optuna_pdp._utils.runtime import single_blas_thread
from tests import studies

def show():
    print(*{lib["num_threads"] for lib in threadpool_info() if lib["user_api"] == "blas"})

def in_a_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    return thread
"""


def limits_shown_by(script):
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "2"}
    return subprocess.check_output(command, text=True, env=environment).split()


@pytest.mark.slow
def test_after_a_fit_another_thread_can_set_the_limit():
    script = """
        optuna_pdp.fit(studies.of_function(lambda x: x * x, "x", 12))
        show()
        def limited():
            with threadpool_limits(1):
                show()
        in_a_thread(limited).join()
    """
    assert limits_shown_by(script) == ["2", "1"]


@pytest.mark.slow
def test_overlapping_fits_give_the_threads_back():
    script = """
        entered, may_leave = threading.Event(), threading.Event()
        def second():
            with single_blas_thread():
                entered.set()
                may_leave.wait()
        with single_blas_thread():
            thread = in_a_thread(second)
            entered.wait()
            show()
        may_leave.set()
        thread.join()
        show()
    """
    assert limits_shown_by(script) == ["1", "2"]
