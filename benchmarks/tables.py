"""`optuna-pdp summary` on a CSV file of 20 columns, and on one with ten times the rows."""

import contextlib
import io
import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import optuna
import pandas as pd

import optuna_pdp
from benchmarks.functions import friedman_data
from benchmarks.measure import duration, header, peak_memory, row
from optuna_pdp._cli import main


def run(options):
    n_rows = 30 if options.quick else 10_000
    header("Rows", "File", "Reading alone", "Read and summarised", "Ratio", "Peak memory")
    with tempfile.TemporaryDirectory() as folder:
        first = None
        for size in (n_rows, 10 * n_rows):
            path = Path(folder, f"{size}.csv")
            x, y = friedman_data(size, 19)
            pd.DataFrame(x).add_prefix("x").assign(loss=y).to_csv(path, index=False)
            # A process of its own, so that the peak is that of one command.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                reading, whole, peak = pool.submit(_measure, path).result()
            first = first or whole
            megabytes = f"{path.stat().st_size / 1e6:.0f} MB"
            times = duration(reading), duration(whole), f"{whole / first:.1f}×"
            row(f"{size:,}", megabytes, *times, peak)


def _measure(path):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        assert main(["summary", str(path), "--target", "loss", "--direction", "minimize"]) == 0
    whole = time.perf_counter() - start
    peak = peak_memory()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    start = time.perf_counter()
    optuna_pdp.study_from_table(path, target="loss", direction="minimize")
    return time.perf_counter() - start, whole, peak
