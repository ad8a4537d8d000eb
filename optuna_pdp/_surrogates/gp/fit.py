"""Fits the Gaussian processes: the default model, and the plain ones "gp_fitc" and "gp_vfe".

Each fit searches for a kernel and inducing points on a sample of the rows, and then conditions a
`Posterior` on all of them. The default model also fits warps, and an *extra term* beside its
process where the inducing points fall short. A plain process may leave its search to egobox.
"""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from optuna_pdp._surrogates.base import Average, Columns, Draws, Surrogate, TrainingData
from optuna_pdp._surrogates.classifier import fit_classifier
from optuna_pdp._surrogates.gp.kernel import Kernel, select_distant_rows, select_inducing_rows
from optuna_pdp._surrogates.gp.optimize import (
    MAX_EXACT_ROWS,
    MAX_SEARCH_ROWS,
    drop_last_bits,
    search_kernel,
)
from optuna_pdp._surrogates.gp.posterior import Posterior
from optuna_pdp._surrogates.gp.warp_search import (
    ExactFit,
    OutputWarp,
    refine_kernel,
    sample_whole_groups,
    search_exactly,
)
from optuna_pdp._surrogates.gp.warped import Link, WarpedProcess
from optuna_pdp._surrogates.linear import (
    Trend,
    explained_by_other_columns,
    fit_choice_effects,
    fit_linear_trend,
)
from optuna_pdp._utils.arrays import Floats, Ints, group_means, point_ids, sample_indices

# A process takes its hyperparameters as known, so its variance is too small by about this factor.
_INFLATION = 2.7
_LEAST_CAPACITY = 20  # choices or columns that need no extra term, however few the inducing points
_NOISELESS = 0.02  # a share of the variance; what is left unexplained below it is fine detail
_EXACT_ROWS_OF_A_FOLD = MAX_EXACT_ROWS * 4 // 5  # as it has four fifths of all rows; half the cost

_EGOBOX_WORKER = Path(__file__).with_name("egobox_worker.py")
# egobox adds almost no jitter, and panics on inducing points that are nearly redundant.
# Each attempt thins them more.
_EGOBOX_THINNING = (1e-6, 1e-4, 1e-2)


# The default model


def fit_auto(data: TrainingData) -> WarpedProcess:
    """Fit the default model: a FITC process on warped inputs and a warped target.

    Where the inducing points cannot hold all choices of a column, each choice gets an effect of its
    own. Where they cannot hold all columns, a linear trend is tried. A probability gets a
    classifier instead.
    """
    if data.is_probability:
        return fit_classifier(data)
    data = _with_runs_together(data)
    crowded_columns = np.flatnonzero(data.varying & (data.n_choices > _capacity(data)))

    groups = data.runs
    if len(crowded_columns):
        groups = data.x[:, crowded_columns[0]].astype(np.intp)
    exact_rows = _exact_rows(data, groups)
    if data.known_noise is not None:
        data = replace(data, denoised=_denoised(data, exact_rows))
    exact = search_exactly(data, exact_rows)
    evidence = -np.inf if data.is_for_scoring else _evidence(data, exact_rows, exact)
    warped = exact.warp.applied_to(data)

    extra_term: Surrogate | None = None
    if len(crowded_columns):
        extra_term = _fit_crowded_choices(warped, crowded_columns)
    elif data.varying.sum() > _capacity(data):
        trend, trend_error = fit_linear_trend(warped)
        if trend_error < _expected_error(warped, exact.kernel):
            extra_term = trend
        if not data.n_context:
            # Among so many columns the exact search sees too few rows to find the evidence.
            trend_evidence = len(data.y) / 2 * np.log(warped.y.var() / trend_error)
            evidence = max(evidence, trend_evidence)

    if extra_term is None:
        kernel, inducing = refine_kernel(data, exact)
        process = _condition(warped, kernel, inducing)
    else:
        process = _fit_remainder(warped, extra_term)
    link = _make_link(exact.warp, warped.y, process.kernel, data.limits)
    if extra_term is None:
        extra_term = _fit_cell_residuals(data, process, link)
    return WarpedProcess(process, link, _INFLATION, extra_term, evidence)


def _with_runs_together(data: TrainingData) -> TrainingData:
    """Reorder the rows so that those of one run are neighbours, as `NoiseCovariance` needs."""
    if data.runs is None:
        return data
    run_ids = point_ids(data.runs[:, None].astype(float))
    return data.subset(np.argsort(run_ids, kind="stable"))


def _capacity(data: TrainingData) -> float:
    """Return how many columns, or choices of one column, the inducing points can hold."""
    if len(data.y) <= data.n_inducing:
        return np.inf  # Every row is an inducing point.
    return max(_LEAST_CAPACITY, data.n_inducing // 3)


def _exact_rows(data: TrainingData, groups: Ints | None) -> Ints:
    """Return the indices of the rows for the exact search, with each group kept whole.

    They are the same whatever the user's seed, so that the evidence does not depend on it.
    """
    at_most = _EXACT_ROWS_OF_A_FOLD if data.is_for_scoring else MAX_EXACT_ROWS
    return sample_whole_groups(groups, len(data.y), at_most, seed=0)


def _denoised(data: TrainingData, exact_rows: Ints) -> Floats:
    """Return each value less the part that a first, loose fit puts down to its known noise.

    The warp stretches that noise by its slope at these. By the slope at the values themselves, a
    run's weight would depend on which way it erred, and the fit would be biased.
    """
    exact = search_exactly(replace(data, is_for_scoring=True), exact_rows)
    warped = exact.warp.applied_to(replace(data, x=data.x[:, data.varying]))
    assert warped.known_noise is not None
    process = _condition(warped, exact.kernel, inducing=warped.x[exact_rows])
    residuals = warped.y - process.predict(warped.x)
    known_variances = warped.known_noise**2
    known_shares = known_variances / (known_variances + exact.kernel.total_noise)
    denoised = exact.warp.restore(warped.y - known_shares * residuals)
    return np.clip(denoised, data.y.min(), data.y.max())


def _evidence(data: TrainingData, exact_rows: Ints, exact: ExactFit) -> float:
    """Return the nats by which the model beats one that sees the context and no parameter.

    A run counts once: where it gave several rows, only the first is used.
    """
    if data.runs is not None:
        _, first_rows = np.unique(data.runs, return_index=True)
        data = replace(data.subset(np.sort(first_rows)), runs=None)
        exact_rows = _exact_rows(data, groups=None)
        exact = search_exactly(data, exact_rows)
    context = slice(data.x.shape[1] - data.n_context, None)
    without_parameters = replace(data, x=data.x[:, context], n_choices=data.n_choices[context])
    blind = search_exactly(without_parameters, exact_rows)
    return blind.neg_log_marginal_likelihood - exact.neg_log_marginal_likelihood


def _condition(data: TrainingData, kernel: Kernel, inducing: Floats) -> Posterior:
    """Condition a FITC process on all rows, with their known noise and their runs."""
    fixed_variances = data.fixed_variances
    noises = None if fixed_variances is None else kernel.noise + fixed_variances
    return Posterior(kernel, inducing, data.x, data.y, "fitc", noises, data.runs)


def _expected_error(warped: TrainingData, kernel: Kernel) -> float:
    """Return the mean squared error that a sparse process with this kernel expects of itself.

    `kernel` is that of the exact search, on the varying columns. This spares the slow search on
    all rows.
    """
    sample = warped.subset(sample_indices(len(warped.y), MAX_SEARCH_ROWS, warped.seed))
    x = sample.x[:, warped.varying]
    inducing = x[select_inducing_rows(kernel, x, sample.y, warped.n_inducing, warped.seed)]
    process = _condition(replace(sample, x=x), kernel, inducing)
    known_variances = 0.0 if sample.known_noise is None else sample.known_noise**2
    return float(np.mean(process.run_variance(x) + known_variances + process.variance(x)))


def _fit_crowded_choices(warped: TrainingData, columns: Ints) -> Trend:
    """Fit an effect for each choice of these columns.

    The effects and the other columns are fitted in turn, each to what the other leaves: the
    other columns first by cubics, and then by a process.
    """
    by_cubics = explained_by_other_columns(warped, columns)
    first_effects = fit_choice_effects(warped, columns, warped.y - by_cubics)

    without_choices = warped.x.copy()
    without_choices[:, columns] = 0.0
    remainder = warped.y - first_effects.predict(warped.x)
    process = _fit_unwarped(replace(warped, x=without_choices, y=remainder))
    return fit_choice_effects(warped, columns, warped.y - process.predict(without_choices))


def _fit_remainder(warped: TrainingData, extra_term: Surrogate) -> Posterior:
    """Fit a process to what the extra term leaves of the warped values."""
    return _fit_unwarped(replace(warped, y=warped.y - extra_term.predict(warped.x)))


def _fit_unwarped(data: TrainingData) -> Posterior:
    """Fit a process in the units of `data.y`, without a further warp of the target."""
    exact_rows = _exact_rows(data, data.runs)
    exact = search_exactly(data, exact_rows, warps_target=False)
    kernel, inducing = refine_kernel(data, exact)

    # Even a straight warp standardises the values, so the kernel must be scaled back.
    centre = data.y[exact_rows].mean()
    variance = max(data.y[exact_rows].var(), 1e-12)
    rescaled = replace(
        kernel,
        mean=centre + np.sqrt(variance) * kernel.mean,
        outputscale=variance * kernel.outputscale,
        noise=variance * kernel.noise,
        shared_noise=variance * kernel.shared_noise,
    )
    return _condition(data, rescaled, inducing)


def _make_link(
    warp: OutputWarp, latent: Floats, kernel: Kernel, limits: tuple[float, float]
) -> Link:
    """Return the link that undoes the warp within the natural limits, well beyond `latent`."""
    margin = np.ptp(latent) + 3 * np.sqrt(1 + kernel.total_noise)
    domain = (latent.min() - margin, latent.max() + margin)
    return Link(lambda z: np.clip(warp.restore(z), *limits), domain, kernel.total_noise)


# A full grid, on which nothing needs to be guessed unless the runs are noisy


def _fit_cell_residuals(data: TrainingData, process: Posterior, link: Link) -> Surrogate | None:
    """Return the term that takes the process exactly through the value of each cell of a grid.

    Return None unless every combination was tried equally often, and without noise.
    """
    is_noisy = data.known_noise is not None or process.kernel.total_noise > _NOISELESS
    if is_noisy or not data.is_discrete:
        return None
    levels = [np.unique(codes) for codes in data.x.T]
    n_cells = math.prod(map(len, levels))
    if n_cells > len(data.y):
        return None
    cells = _nearest_cells(levels, data.x)
    rows_by_cell = np.bincount(cells, minlength=n_cells)
    if rows_by_cell.min() != rows_by_cell.max():
        return None
    observed = link.inverse(group_means(cells, data.y))
    predicted = group_means(cells, process.predict(data.x))
    return _CellResiduals(levels, observed - predicted)


def _nearest_cells(levels: list[Floats], x: Floats) -> Ints:
    """Return the flat index of each row's nearest cell, in a grid with these levels by column."""
    cells = np.zeros(len(x), dtype=np.intp)
    for column_levels, codes in zip(levels, x.T, strict=True):
        midpoints = (column_levels[1:] + column_levels[:-1]) / 2
        cells = cells * len(column_levels) + np.searchsorted(midpoints, codes)
    return cells


class _CellResiduals(Surrogate):
    """One known value for each cell of a grid."""

    has_variance = True

    def __init__(self, levels: list[Floats], residuals: Floats) -> None:
        self._levels = levels
        self._residuals = residuals

    def predict(self, x: Floats) -> Floats:
        return self._residuals[_nearest_cells(self._levels, x)]

    def variance(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def draws(self, count: int, seed: int) -> Draws:
        """Return a random fraction of the residuals for each draw: they may be noise after all."""
        fractions = np.random.default_rng(seed).random((count, 1))
        return lambda x, base=None: fractions * self.predict(x)

    def average_over(self, background: Floats) -> Average:
        return _CellAverage(self, background)


class _CellAverage(Average):
    """The brute-force average of known values, which has no variance."""

    def variance_of_mean(self, columns: Columns, points: Floats) -> Floats:
        return np.zeros(len(points))


# The plain processes


def fit_fitc(data: TrainingData) -> Posterior:
    """Fit a process that is exact up to `n_inducing` rows, and FITC beyond."""
    return _fit_plain(data, "fitc")


def fit_vfe(data: TrainingData) -> Posterior:
    """Fit a process that is exact up to `n_inducing` rows, and VFE beyond."""
    return _fit_plain(data, "vfe")


def _fit_plain(data: TrainingData, method: str) -> Posterior:
    """Let the chosen backend search on a sample of the rows, and condition on all."""
    sample = data.subset(sample_indices(len(data.y), MAX_SEARCH_ROWS, data.seed))
    rounded = replace(sample, x=drop_last_bits(sample.x), y=drop_last_bits(sample.y))
    search = _search_with_egobox if data.backend == "egobox" else search_kernel
    kernel, inducing_rows = search(rounded, method)
    return Posterior(kernel, sample.x[inducing_rows], data.x, data.y, method)


class _EgoboxError(Exception):
    """One attempt of egobox has failed. The message says how."""


def _search_with_egobox(data: TrainingData, method: str) -> tuple[Kernel, Ints]:
    """Return the kernel that egobox's `SparseGpMix` finds, and the indices of the inducing rows."""
    varying = data.varying
    # egobox knows only numbers: the codes of a categorical become even steps in [0, 1].
    spans = np.maximum(data.n_choices - 1, 1)
    x = (data.x / spans)[:, varying]
    hyperparameters, inducing_rows = _fit_egobox(replace(data, x=x), method)

    inverse_lengthscales = np.zeros(len(varying))
    inverse_lengthscales[varying] = hyperparameters["inverse_lengthscales"]
    kernel = Kernel(
        inverse_lengthscales / spans,
        categorical=np.zeros(len(varying), dtype=bool),
        outputscale=hyperparameters["outputscale"],
        noise=max(hyperparameters["noise"], 1e-8),
        spans=spans,
    )
    if len(x) <= data.n_inducing:
        return kernel, np.arange(len(x))
    return kernel, inducing_rows


def _fit_egobox(data: TrainingData, method: str) -> tuple[dict[str, Any], Ints]:
    """Return egobox's hyperparameters and its inducing rows, thinned until a fit succeeds."""
    n_columns = data.x.shape[1]
    start = min(1.0, 2 / np.sqrt(max(1, n_columns)))
    first_kernel = Kernel(np.full(n_columns, start), np.zeros(n_columns, dtype=bool), 1.0, 0.0)
    for least_unexplained in _EGOBOX_THINNING:
        inducing_rows = select_distant_rows(
            first_kernel, data.x, data.n_inducing, least_unexplained
        )
        job = {
            "x": data.x.tolist(),
            "y": data.y.tolist(),
            "inducing": inducing_rows.tolist(),
            "start": start,
            "method": method,
            "seed": data.seed,
        }
        try:
            hyperparameters = _run_egobox_worker(job)
        except _EgoboxError as error:
            hyperparameters = None
            complaint = str(error)
        data.on_step()
        if hyperparameters is not None:
            return hyperparameters, inducing_rows
    raise RuntimeError(
        f'egobox could not fit these trials ({complaint}). Use the default, backend="numpy".'
    )


def _run_egobox_worker(job: dict[str, Any]) -> dict[str, Any]:
    """Run one fit in a fresh child process, and return its hyperparameters.

    A fit takes over Ctrl-C for its whole process, makes later forks hang, and may panic. So our
    own process never imports egobox.
    """
    python_path = os.pathsep.join(filter(None, map(str, sys.path)))
    worker = subprocess.run(
        [sys.executable, str(_EGOBOX_WORKER)],
        input=json.dumps(job),
        capture_output=True,
        text=True,
        errors="replace",
        env={**os.environ, "PYTHONPATH": python_path},
    )
    if worker.returncode != 0:
        lines = worker.stderr.strip().splitlines()
        raise _EgoboxError(lines[-1][:200] if lines else f"exit code {worker.returncode}")

    hyperparameters = json.loads(worker.stdout.splitlines()[-1])
    numbers = [
        *hyperparameters["inverse_lengthscales"],
        hyperparameters["outputscale"],
        hyperparameters["noise"],
    ]
    if not np.isfinite(np.array(numbers, dtype=float)).all():
        raise _EgoboxError("its hyperparameters are not finite")
    return hyperparameters
