"""Ourselves at ten times the size: the fit and all curves, the summary and the report."""

import tempfile
import tracemalloc
from pathlib import Path

import numpy as np

import optuna_pdp
from benchmarks.functions import friedman_data, study_of
from benchmarks.measure import duration, fit_and_curves, header, row, timed


def run(options):
    n_trials = 30 if options.quick else 1000
    fit_and_curves(study_of(*friedman_data(120, 5)))
    header("From", "To", "Time", "Ratio", "Peak memory beyond the study")
    for shapes in ([(10 * n_trials, 10), (100 * n_trials, 10)], [(n_trials, 10), (n_trials, 100)]):
        (before, _), (after, peak) = (_measure(*shape) for shape in shapes)
        sizes = (f"{n:,} × {d}" for n, d in shapes)
        times = f"{duration(before)} to {duration(after)}"
        row(*sizes, times, f"{after / before:.1f}×", f"{peak / 1e6:.0f} MB")
    print()
    header("100 trials", "5 active parameters", "50", "Ratio")
    studies = [_bowl(n_params) for n_params in ((2, 3) if options.quick else (5, 50))]
    for name, work in (("summary", _summary), ("report", _report)):
        work(studies[0])  # first-use imports
        few, many = (timed(lambda s=study, work=work: work(s), 3)[0] for study in studies)
        row(name, duration(few), duration(many), f"{many / few:.1f}×")


def _bowl(n_params):
    x = np.random.default_rng(0).random((100, n_params))
    return study_of(x, (x - 0.3) ** 2 @ (1 / np.arange(1, n_params + 1)))


def _summary(study):
    return str(optuna_pdp.fit(study).summary())


def _report(study):
    with tempfile.TemporaryDirectory() as folder:
        optuna_pdp.write_report(study, Path(folder, "report.html"))


def _measure(n_trials, n_params):
    study = study_of(*friedman_data(n_trials, n_params))
    seconds = timed(lambda: fit_and_curves(study), 3)[0]
    tracemalloc.start()
    fit_and_curves(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak
