"""Timing, and tables in Markdown."""

import os
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path

import optuna_pdp


def timed(work, repeats=5):
    """The median of the seconds, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def fit_and_curves(study, **options):
    model = optuna_pdp.fit(study, **options)
    for name in model.params:
        model.partial_dependence(name)
    return model


def header(*cells):
    row(*cells)
    print("|---" * len(cells) + "|")


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def duration(seconds):
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def describe_machine():
    packages = ("optuna", "optuna-dashboard", "scikit-learn", "egobox", "numpy", "plotly")
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}"


def peak_memory():
    """Of the whole process, on Linux. `getrusage` would inherit the parent's."""
    [line] = (x for x in Path("/proc/self/status").read_text().splitlines() if "VmHWM" in x)
    return f"{int(line.split()[1]) / 1000:,.0f} MB"
