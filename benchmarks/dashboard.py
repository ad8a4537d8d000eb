"""The real command on a SQLite file: waiting times in Chromium, then eight clients at once.

Each client follows a growing study of its own. All of them also send ever new pins and bounds to
one finished study. Its model is never replaced, so whatever it keeps of them adds up in the memory.
"""

import itertools
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import optuna
from playwright.sync_api import sync_playwright

from benchmarks.functions import friedman_data, parameter_names, study_of
from benchmarks.measure import duration, header, row, timed
from tests.dashboard.client import ask, fetch, running
from tests.dashboard.databases import free_port, store

N_CLIENTS = 8
_N_PARAMS = 10
_N_VISITS = 3  # in the browser, each to a study that has not been fitted yet
_TRIALS_A_SECOND = 2  # added under load, to each study in turn
_YARDSTICK = "plotly.js alone, drawing the curves anew"

# Runs `action` and returns the seconds until `done` is true. Both may use `$` to find an element of
# our page. It is timed inside the page, since Playwright's polling is coarser than what we measure.
_TIME_UNTIL = """async ([action, done]) => {
  const start = performance.now();
  const inner = () => document.querySelector("#pdp-frame")?.contentDocument;
  const $ = (selector) => inner()?.querySelector(selector);
  eval(action);
  while (!eval(done)) {
    if (performance.now() - start > 60_000) throw new Error(`Never came true: ${done}`);
    await new Promise((resolve) => setTimeout(resolve, 5));
  }
  return (performance.now() - start) / 1000;
}"""
_DRAW_ANEW = """const { data, layout } = $("#curves .plot"), copy = inner().createElement("div");
  inner().body.append(copy);
  inner().defaultView.Plotly.newPlot(copy, structuredClone(data), structuredClone(layout));
  copy.remove();"""
_CURVES_ARE_DRAWN = "$('#curves').ariaBusy === 'false'"
_SLIDER = "$('#profile .slices')"


def run(options):
    """Start the command on a new database, and print the table of both measurements."""
    n_trials = 20 if options.quick else 1000
    seconds = 3 if options.quick else 600
    with tempfile.TemporaryDirectory() as directory:
        url = f"sqlite:///{directory}/studies.db"
        study_ids = []
        for index in range(N_CLIENTS):
            study = study_of(*friedman_data(n_trials, _N_PARAMS, seed=index))
            study_ids.append(store(study, url, name=str(index)))
        finished_id = store(_study_with_a_cost(n_trials), url, name="finished")

        port = free_port()
        program = [sys.executable, "-m", "optuna_pdp._cli"]
        command = [*program, "dashboard", url, "-q", f"--port={port}"]
        header("Measure", "Result")
        with running(command, port, stderr=subprocess.DEVNULL) as server:
            _measure_in_browser(server, study_ids[:_N_VISITS])
            _measure_under_load(server, url, study_ids, finished_id, seconds)


def _study_with_a_cost(n_trials):
    """Return a study with a second objective, from 0 to 2, that a reader can bound."""
    x, y = friedman_data(n_trials, _N_PARAMS, seed=N_CLIENTS)
    costs = 2 - x[:, 3] - x[:, 4]  # It falls where the first objective rises.
    study = optuna.create_study(directions=["minimize", "minimize"])
    for trial, cost in zip(study_of(x, y).trials, costs.tolist(), strict=True):
        trial.values = [trial.value, cost]
        study.add_trial(trial)
    return study


# One reader in a browser


def _measure_in_browser(server, study_ids):
    """Print how long a reader waits after each action, also as a multiple of the yardstick."""
    chromium = shutil.which("chromium")
    if chromium is None:
        row("waiting times", "not measured: no Chromium on the PATH")
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        visits = [_visit(page, server, study_id) for study_id in study_ids]

    for label in visits[0]:
        result = ", ".join(duration(visit[label]) for visit in visits)
        if label != _YARDSTICK:
            ratio = statistics.median(visit[label] / visit[_YARDSTICK] for visit in visits)
            result += f"; {ratio:.2g} × plotly.js"
        row(label, result)


def _visit(page, server, study_id):
    """Open our page on a study, use its controls, and return each wait's seconds by its label."""
    page.goto(f"{server}/dashboard/studies/{study_id}/note", wait_until="networkidle")
    open_our_page = "document.querySelector('#pdp-link').click()"
    toggle_parameter = "$('#params input').click()"
    has_tenth_panel = "$('#curves .x10title')"

    waits = {}
    waits["from the menu's click to the curves"] = _time_until(
        page, open_our_page, "$('#curves .js-line')"
    )
    waits["another band"] = _time_band(page, "full")
    waits["a third band"] = _time_band(page, "centroid")
    waits["one parameter fewer"] = _time_until(
        page, toggle_parameter, f"{_CURVES_ARE_DRAWN} && !{has_tenth_panel}"
    )
    waits["that parameter again"] = _time_until(
        page, toggle_parameter, f"{_CURVES_ARE_DRAWN} && {has_tenth_panel}"
    )
    waits["a move in Try a setting, median of five"] = statistics.median(_time_moves(page))
    waits[_YARDSTICK] = _time_until(page, _DRAW_ANEW, "true")
    return waits


def _time_until(page, action, done):
    """Return the seconds from one script until another is true. Then let the page come to rest."""
    seconds = page.evaluate(_TIME_UNTIL, [action, done])
    page.frame_locator("#pdp-frame").get_by_text("up to date").wait_for()
    page.wait_for_timeout(2000)  # A reader looks before the next change.
    return seconds


def _time_band(page, name):
    """Return the seconds from picking a kind of band until the curves show it."""
    caption = "$('#curves').textContent"  # It describes the band.
    pick = f"""window.before = {caption};
        $('#band').value = '{name}'; $('#band').dispatchEvent(new Event('change'))"""
    return _time_until(page, pick, f"{_CURVES_ARE_DRAWN} && {caption} !== before")


def _time_moves(page):
    """Return the seconds of five moves in the profiler, each until the next frame is painted."""
    _time_until(page, _key_press("End"), "true")  # The setting may start at either end.
    has_moved = f"{_SLIDER}.ariaValueText !== before"
    flag_the_paint = "requestAnimationFrame(() => setTimeout(() => window.painted = true))"
    done = f"{has_moved} && {flag_the_paint} && painted"
    keys = ("Home", "End", "PageDown", "PageDown", "ArrowLeft")
    return [_time_until(page, _key_press(key), done) for key in keys]


def _key_press(key):
    """Return a script that notes the slider's value as `before`, and presses a key on it."""
    dispatch = f"{_SLIDER}.dispatchEvent(new KeyboardEvent(type, {{key: '{key}'}}))"
    return f"""window.before = {_SLIDER}.ariaValueText; {_SLIDER}.focus();
        window.painted = false; for (const type of ['keydown', 'keyup']) {dispatch}"""


# Many clients at once


class _Statuses(NamedTuple):
    """The HTTP status of each answer that one client got."""

    figures: list[int]
    advice: list[int]


def _measure_under_load(server, url, study_ids, finished_id, seconds):
    """Print how the server fares while each of its growing studies has a client."""
    deadline = time.monotonic() + seconds
    list_studies = partial(fetch, f"{server}/api/studies")
    list_waits = []
    megabytes = []
    with ThreadPoolExecutor(N_CLIENTS + 1) as pool:
        writer = pool.submit(_add_trials, url, seconds, deadline)
        clients = [
            pool.submit(_run_client, server, study_id, finished_id, deadline)
            for study_id in study_ids
        ]
        while time.monotonic() < deadline:
            wait, _ = timed(list_studies, repeats=1)
            list_waits.append(wait)
            megabytes.append(_resident_megabytes(server))
            time.sleep(1)

    figures = [status for client in clients for status in client.result().figures]
    advice = [status for client in clients for status in client.result().advice]
    row(
        f"{N_CLIENTS} clients for {seconds} s, {writer.result()} trials added",
        f"{len(figures)} figures, {_count_errors(figures)} errors",
    )
    row("new pins and bounds meanwhile", f"{len(advice)} answers, {_count_errors(advice)} errors")
    row(
        "the dashboard's own study list meanwhile",
        f"median {duration(statistics.median(list_waits))}, worst {duration(max(list_waits))}",
    )
    _print_memory(megabytes)


def _count_errors(statuses):
    return sum(status != 200 for status in statuses)


def _print_memory(megabytes):
    """Print the course of the server's memory, from samples at even intervals."""
    n_samples = len(megabytes)
    fifths = []
    for index in range(5):
        start = n_samples * index // 5
        stop = max(n_samples * (index + 1) // 5, start + 1)  # A quick run has under five samples.
        fifths.append(megabytes[start:stop])
    ends = ", ".join(f"{fifth[-1]:.0f} MB" for fifth in fifths)
    row("the server's memory after each fifth", ends)

    # The first fifth is left out, since the caches are still empty when it starts.
    early = statistics.median(fifths[1])
    late = statistics.median(fifths[-1])
    row(
        "its median early and late, in the second fifth and the last",
        f"{early:.0f} MB, {late:.0f} MB ({late - early:+.0f} MB)",
    )


def _run_client(server, study_id, finished_id, deadline):
    """Until the deadline, ask in turn for a figure of one study and new advice on the other."""
    rng = random.Random(study_id)
    statuses = _Statuses(figures=[], advice=[])
    for view in itertools.cycle(["curves", "surface", "importance", "curves"]):
        _, study = ask(server, study_id)
        status, _ = ask(server, f"{study_id}/{view}?seen={study.get('finished')}")
        statuses.figures.append(status)
        for request in _new_advice_requests(rng):
            status, _ = ask(server, f"{finished_id}/{request}")
            statuses.advice.append(status)
        if time.monotonic() > deadline:
            break
    return statuses


def _new_advice_requests(rng):
    """Return a request with a pin and one with a bound, at values that nobody has sent before."""
    name = rng.choice(parameter_names(_N_PARAMS))
    pin = f"profiler?set.{name}={rng.random()}&pin={name}&retune=1"
    bound = f"summary?max.1={rng.uniform(0.8, 1.6)}"
    return pin, bound


def _add_trials(url, seconds, deadline):
    """Add trials to the clients' studies in turn until the deadline, and return how many."""
    studies = [optuna.load_study(study_name=str(index), storage=url) for index in range(N_CLIENTS)]
    trials = study_of(*friedman_data(_TRIALS_A_SECOND * seconds, _N_PARAMS, seed=99)).trials
    for n_added, (study, trial) in enumerate(zip(itertools.cycle(studies), trials)):
        if time.monotonic() > deadline:
            return n_added
        study.add_trial(trial)
        time.sleep(1 / _TRIALS_A_SECOND)
    return len(trials)


def _resident_megabytes(server):
    """Return the memory of the server's process, which is found by its last argument."""
    processes = subprocess.check_output(["ps", "-Awwo", "rss,args"], text=True).splitlines()
    port_flag = f"--port={server.rpartition(':')[2]}"
    kilobytes = sum(int(line.split()[0]) for line in processes if line.endswith(port_flag))
    return kilobytes / 1024
