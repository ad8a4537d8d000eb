"""A ridge fit of a study in SQLite that is not yet in memory, beside `get_trials` alone; and
the largest CSV file that is read."""

import json
import multiprocessing
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from datetime import datetime
from pathlib import Path

import optuna
import pandas as pd

import optuna_pdp
from benchmarks.functions import friedman_data, parameter_names, study_of
from benchmarks.measure import duration, header, peak_memory, row, timed
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._tables.source import MAX_ROWS

N_PARAMS, N_STEPS, N_NEW = 10, 20, 10
NOTE = json.dumps("x" * 5000)


def run(options):
    columns = ("`get_trials`", "Its memory", "Ours with the fit", "Our memory", "Ratio")
    header("Trials", "Pruned", *columns, f"Reading {N_NEW} more")
    for n_trials in (50,) if options.quick else (5000, 50_000):
        for is_pruned in (False, True):
            with tempfile.TemporaryDirectory() as directory:
                url = _write(Path(directory, "study.db"), n_trials, is_pruned)
                theirs, their_peak = _in_a_new_process(_theirs, url)
                # A short run feels the machine's noise more, so it is the middle one of three.
                ours, our_peak, more = sorted(_in_a_new_process(_ours, url) for _ in range(3))[1]
            row(
                f"{n_trials:,}",
                "half" if is_pruned else "none",
                *(duration(theirs), their_peak, duration(ours), our_peak),
                f"{theirs / ours:.1f}×",
                duration(more),
            )
    print()
    _large_file(2000 if options.quick else MAX_ROWS - 1)


def _large_file(n_rows):
    header("Rows", "CSV file", "`study_from_table`", "Peak memory")
    x, y = friedman_data(n_rows, 5)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "runs.csv")
        table = pd.DataFrame(x[:, :2], columns=["a", "b"]).assign(loss=y)
        table.to_csv(path, index=False, float_format="%.6g")
        seconds, peak = _in_a_new_process(_read_table, path)
        row(f"{n_rows:,}", f"{path.stat().st_size / 1e6:.0f} MB", duration(seconds), peak)


def _read_table(path):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    seconds = timed(lambda: optuna_pdp.study_from_table(path, target="loss", direction="min"), 1)[0]
    return seconds, peak_memory()


def _in_a_new_process(work, url):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, url).result()


def _theirs(url):
    study = optuna.load_study(study_name="study", storage=url)
    return timed(lambda: study.get_trials(deepcopy=False), 1)[0], peak_memory()


def _ours(url):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    small = study_of(*friedman_data(30, N_PARAMS))
    optuna_pdp.fit(small, surrogate="ridge")  # first-use imports
    study, writer = (optuna.load_study(study_name="study", storage=url) for _ in range(2))
    seconds, peak = timed(lambda: optuna_pdp.fit(study, surrogate="ridge"), 1)[0], peak_memory()
    writer.add_trials(small.trials[:N_NEW])
    return seconds, peak, timed(lambda: Snapshot.of(study), 1)[0]


def _write(path, n_trials, is_pruned):
    """By plain SQL, since Optuna would take an hour."""
    url = f"sqlite:///{path}"
    study_id = optuna.create_study(study_name="study", storage=url)._study_id
    x, y = (array.tolist() for array in friedman_data(n_trials, N_PARAMS))
    declared = optuna.distributions.distribution_to_json(
        optuna.distributions.FloatDistribution(0, 1)
    )
    ids, now, names = range(n_trials), f"{datetime.now():%F %T.%f}", parameter_names(N_PARAMS)
    states = ["PRUNED" if is_pruned and i % 2 else "COMPLETE" for i in ids]
    tables = {
        "trials (trial_id, number, study_id, state, datetime_start, datetime_complete)": (
            (i, i, study_id, states[i], now, now) for i in ids
        ),
        "trial_params (trial_id, param_name, param_value, distribution_json)": (
            (i, name, value, declared) for i in ids for name, value in zip(names, x[i], strict=True)
        ),
        "trial_values (trial_id, objective, value, value_type)": (
            (i, 0, y[i], "FINITE") for i in ids
        ),
        "trial_intermediate_values (trial_id, step, intermediate_value, intermediate_value_type)": (
            (i, step, y[i] + (N_STEPS - 1 - step) / 4, "FINITE")
            for i in ids
            for step in range(N_STEPS if states[i] == "COMPLETE" else N_STEPS // 4)
        ),
        "trial_user_attributes (trial_id, key, value_json)": ((i, "note", NOTE) for i in ids),
    }
    with closing(sqlite3.connect(path)) as connection, connection:
        for table, rows in tables.items():
            marks = ", ".join("?" * (table.count(",") + 1))
            connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    return url
