"""Ourselves at ten times the size: the fit and all curves."""

import tracemalloc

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


def _measure(n_trials, n_params):
    study = study_of(*friedman_data(n_trials, n_params))
    seconds = timed(lambda: fit_and_curves(study), 3)[0]
    tracemalloc.start()
    fit_and_curves(study)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak
