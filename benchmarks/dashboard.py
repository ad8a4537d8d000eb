"""The real command on a SQLite file: waiting times in Chromium, then eight clients at once."""

import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import optuna
from playwright.sync_api import sync_playwright

from benchmarks.functions import friedman_data, study_of
from benchmarks.measure import duration, header, row, timed
from tests.dashboard.client import ask, fetch, running
from tests.dashboard.databases import free_port, store

N_CLIENTS = 8
_YARDSTICK = "plotly.js alone, drawing the curves anew"


def run(options):
    n_trials, seconds = (20, 3) if options.quick else (1000, 600)
    with tempfile.TemporaryDirectory() as directory:
        url, port = f"sqlite:///{directory}/studies.db", free_port()
        studies = [study_of(*friedman_data(n_trials, 10, seed)) for seed in range(N_CLIENTS)]
        ids = [store(study, url, str(index)) for index, study in enumerate(studies)]
        command = [
            sys.executable,
            "-m",
            "optuna_pdp._cli",
            "dashboard",
            url,
            "-q",
            f"--port={port}",
        ]
        header("Measure", "Result")
        with running(command, port, stderr=subprocess.DEVNULL) as server:
            _in_browser(server, ids[:3])
            _under_load(server, url, ids, seconds)


def _in_browser(server, ids):
    if (chromium := shutil.which("chromium")) is None:
        row("waiting times", "not measured: no Chromium on the PATH")
        return
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": 1400, "height": 900})
        page.set_default_timeout(120_000)
        visits = [_visit(page, server, study_id) for study_id in ids]
    for label in visits[0]:
        times = ", ".join(duration(visit[label]) for visit in visits)
        ratio = statistics.median(visit[label] / visit[_YARDSTICK] for visit in visits)
        row(label, times if label == _YARDSTICK else f"{times}; {ratio:.2g} × plotly.js")


# Timed inside the page, since Playwright's own polling is coarser than what is measured.
_UNTIL = """async ([action, done]) => {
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


def _visit(page, server, study_id):
    def until(action, done):
        seconds = page.evaluate(_UNTIL, [action, done])
        page.frame_locator("#pdp-frame").get_by_text("up to date").wait_for()
        page.wait_for_timeout(2000)  # A reader looks before the next change.
        return seconds

    page.goto(f"{server}/dashboard/studies/{study_id}/note", wait_until="networkidle")
    drawn = "$('#curves').ariaBusy === 'false' && "
    tick, slider = "$('#params input').click()", "$('#profile .slices')"

    def band(name):
        change = f"$('#band').value = '{name}'; $('#band').dispatchEvent(new Event('change'))"
        return until(change, drawn + f"$('#curves').textContent.includes('{name} band')")

    def press(key):
        event = f"{slider}.dispatchEvent(new KeyboardEvent(type, {{key: '{key}'}}))"
        return f"""window.before = {slider}.ariaValueText; {slider}.focus();
            window.painted = false; for (const type of ['keydown', 'keyup']) {event}"""

    def moves():
        """Each until the frame after it is painted."""
        until(press("End"), "true")  # The setting may start at either end.
        painted = "requestAnimationFrame(() => setTimeout(() => window.painted = true))"
        for key in ("Home", "End", "PageDown", "PageDown", "ArrowLeft"):
            yield until(press(key), f"{slider}.ariaValueText !== before && {painted} && painted")

    return {
        "from the menu's click to the curves": until(
            "document.querySelector('#pdp-link').click()", "$('#curves .js-line')"
        ),
        "another band": band("full"),
        "a third band": band("centroid"),
        "one parameter fewer": until(tick, drawn + "!$('#curves .x10title')"),
        "that parameter again": until(tick, drawn + "$('#curves .x10title')"),
        "a move in Try a setting, median of five": statistics.median(moves()),
        _YARDSTICK: until(_DRAW_ANEW, "true"),
    }


def _under_load(server, url, ids, seconds):
    end = time.monotonic() + seconds

    def client(study_id):
        statuses = []
        for view in itertools.cycle(["curves", "surface", "importance", "curves"]):
            seen = ask(server, study_id)[1].get("finished")
            statuses.append(ask(server, f"{study_id}/{view}?seen={seen}")[0])
            if time.monotonic() > end:
                return statuses
        return statuses

    def worker():
        studies = [optuna.load_study(study_name=str(i), storage=url) for i in range(len(ids))]
        trials = study_of(*friedman_data(2 * seconds, 10, seed=99)).trials
        for count, (study, trial) in enumerate(zip(itertools.cycle(studies), trials)):
            if time.monotonic() > end:
                return count
            study.add_trial(trial)
            time.sleep(0.5)
        return len(trials)

    with ThreadPoolExecutor(N_CLIENTS + 1) as pool:
        added, clients = pool.submit(worker), [pool.submit(client, study_id) for study_id in ids]
        memory, waits = [], []
        while time.monotonic() < end:
            waits.append(timed(partial(fetch, f"{server}/api/studies"), 1)[0])
            memory.append(_resident_megabytes(server))
            time.sleep(1)
    statuses = [status for finished in clients for status in finished.result()]
    errors = sum(status != 200 for status in statuses)
    row(
        f"{N_CLIENTS} clients for {seconds} s, {added.result()} trials added",
        f"{len(statuses)} figures, {errors} errors",
    )
    row(
        "the dashboard's own study list meanwhile",
        f"median {duration(statistics.median(waits))}, worst {duration(max(waits))}",
    )
    fifths = (memory[len(memory) * part // 5 - 1] for part in range(1, 6))
    row("the server's memory after each fifth", ", ".join(f"{size:.0f} MB" for size in fifths))


def _resident_megabytes(server):
    listing = subprocess.check_output(["ps", "-Awwo", "rss,args"], text=True).splitlines()
    port = f"--port={server.rpartition(':')[2]}"
    return sum(int(line.split()[0]) for line in listing if line.endswith(port)) / 1024
