import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import optuna_pdp
from optuna_pdp._surrogates.gp import fit
from tests import studies


def test_one_parameter_with_400_trials_simply_works():
    study = studies.of_function(lambda x: np.sin(6 * x), "x", 400, noise=0.05)
    first, second = (optuna_pdp.fit(study, backend="egobox").partial_dependence("x") for _ in "12")
    np.testing.assert_allclose(first.mean, np.sin(6 * np.array(first.grid[0])), atol=0.08)
    np.testing.assert_array_equal(first.mean, second.mean)


@pytest.mark.parametrize(
    "kind", [optuna_pdp.ArdImportanceEvaluator, optuna_pdp.SobolImportanceEvaluator]
)
def test_the_evaluators_take_it(kind):
    study = studies.of_function(lambda a, b: np.sin(5 * b), "ab", 40, noise=0.02)
    evaluator = kind(backend="egobox")
    assert evaluator.evaluate(study)["b"] > 0.95
    assert evaluator.cv_r2 > 0.9


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_ctrl_c_threads_and_forks_still_work_after_a_fit():
    script = """
        import multiprocessing, os, signal, time
        from concurrent.futures import ThreadPoolExecutor
        import optuna_pdp
        from tests import studies

        signal.signal(signal.SIGINT, signal.default_int_handler)
        study = studies.of_function(lambda a, b: a * a + b, "ab", 30, noise=0.1)
        def fit():
            return optuna_pdp.fit(study, backend="egobox").n_trials
        print(fit(), ThreadPoolExecutor().submit(fit).result())
        print(multiprocessing.get_context("fork").Pool(1).apply_async(fit).get(60))
        try:
            os.kill(os.getpid(), signal.SIGINT)
            time.sleep(30)
        except KeyboardInterrupt:
            print("interrupted")
    """
    output = subprocess.check_output([sys.executable, "-c", textwrap.dedent(script)], text=True)
    assert output.split() == ["30", "30", "30", "interrupted"]


@pytest.mark.slow
def test_a_panic_becomes_an_error_that_names_the_remedy(monkeypatch, capfd):
    # Unthinned inducing points on one axis make the real egobox panic.
    monkeypatch.setattr(fit, "select_distant_rows", lambda *_: np.arange(100).repeat(2))
    with pytest.raises(RuntimeError, match='backend="numpy"'):
        optuna_pdp.fit(studies.of_function(np.sin, "x", 400), backend="egobox")
    assert capfd.readouterr().err == ""
