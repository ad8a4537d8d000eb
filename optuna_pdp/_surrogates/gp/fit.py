"""Either backend finds a kernel and inducing points; one posterior class does the rest.

Hyperparameters from egobox's `SparseGpMix`.

A fit takes over Ctrl-C for its whole process, makes later forks hang, and may panic. So each one
runs in a fresh child process, and ours never imports egobox.
"""

from __future__ import annotations

import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from optuna_pdp._surrogates.base import TrainingData
from optuna_pdp._surrogates.gp.kernel import Kernel, spread_out
from optuna_pdp._surrogates.gp.optimize import search
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._utils.arrays import Floats, Ints, sample_indices

MAX_SEARCH_ROWS = 2000


def fit_fitc(problem: TrainingData) -> Posterior:
    return _fit(problem, "fitc")


def fit_vfe(problem: TrainingData) -> Posterior:
    return _fit(problem, "vfe")


def coarse(values: Floats) -> Floats:
    """A search amplifies the last bits, which depend on the user's units. Drop them."""
    return np.round(values * 2**24) / 2**24


def _fit(problem: TrainingData, method: str) -> Posterior:
    rows = sample_indices(len(problem.y), MAX_SEARCH_ROWS, problem.seed)
    x, y = coarse(problem.x[rows]), coarse(problem.y[rows])
    find_kernel = search_with_egobox if problem.backend == "egobox" else search
    kernel, inducing = find_kernel(replace(problem, x=x, y=y), method)
    return Posterior(kernel, problem.x[rows[inducing]], problem.x, problem.y, method)


_WORKER = Path(__file__).with_name("egobox_worker.py")
# egobox adds almost no jitter, and panics on inducing points that are nearly redundant.
# Each attempt thins them more.
_THINNING = (1e-6, 1e-4, 1e-2)


def search_with_egobox(problem: TrainingData, method: str) -> tuple[Kernel, Ints]:
    varying = problem.varying
    # egobox knows only numbers: the codes of a categorical become even steps in [0, 1].
    spans = np.maximum(problem.n_choices - 1, 1)
    x = (problem.x / spans)[:, varying]
    start = min(1.0, 2 / np.sqrt(max(1, x.shape[1])))
    probe = Kernel(np.full(x.shape[1], start), np.zeros(x.shape[1], dtype=bool), 1.0, 0.0)
    for explained in _THINNING:
        inducing = spread_out(probe, x, problem.n_inducing, explained)
        job = {"x": x.tolist(), "y": problem.y.tolist(), "inducing": inducing.tolist()}
        found, complaint = _run({**job, "start": start, "method": method, "seed": problem.seed})
        problem.on_step()
        if found is not None:
            break
    else:
        raise RuntimeError(
            f'egobox could not fit these trials ({complaint}). Use the default, backend="numpy".'
        )
    rates = np.zeros(len(varying))
    rates[varying] = found["rates"]
    as_numbers = np.zeros(len(varying), dtype=bool)
    noise = max(found["noise"], 1e-8)
    kernel = Kernel(rates / spans, as_numbers, found["signal"], noise, spans=spans)
    every_row = len(x) <= problem.n_inducing
    return kernel, np.arange(len(x)) if every_row else inducing


def _run(job: dict[str, Any]) -> tuple[dict[str, Any] | None, str]:
    """The worker's answer, or None and its complaint."""
    finished = subprocess.run(
        [sys.executable, str(_WORKER)],
        input=json.dumps(job),
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, map(str, sys.path)))},
    )
    if finished.returncode != 0:
        lines = finished.stderr.strip().splitlines()
        return None, lines[-1][:200] if lines else f"exit code {finished.returncode}"
    found = json.loads(finished.stdout.splitlines()[-1])
    numbers = np.array([*found["rates"], found["signal"], found["noise"]], dtype=float)
    if not np.isfinite(numbers).all():
        return None, "its hyperparameters are not finite"
    return found, ""
