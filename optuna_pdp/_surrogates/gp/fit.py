"""Either backend finds a kernel and inducing points; one posterior class does the rest."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._surrogates.gp import egobox_search, search
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.protocol import Problem
from optuna_pdp._utils.arrays import Floats, sample_indices

MAX_SEARCH_ROWS = 2000


def fit_fitc(problem: Problem) -> Posterior:
    return _fit(problem, "fitc")


def fit_vfe(problem: Problem) -> Posterior:
    return _fit(problem, "vfe")


def coarse(values: Floats) -> Floats:
    """A search amplifies the last bits, which depend on the user's units. Drop them."""
    return np.round(values * 2**24) / 2**24


def _fit(problem: Problem, method: str) -> Posterior:
    rows = sample_indices(len(problem.y), MAX_SEARCH_ROWS, problem.seed)
    x, y = coarse(problem.x[rows]), coarse(problem.y[rows])
    backend = egobox_search if problem.backend == "egobox" else search
    kernel, inducing = backend.search(replace(problem, x=x, y=y), method)
    return Posterior(kernel, problem.x[rows[inducing]], problem.x, problem.y, method)
