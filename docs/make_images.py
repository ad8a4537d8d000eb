"""Redraws the manual's pictures from the examples. Needs the test extra and Chromium."""

import os
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from matplotlib import pyplot
from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import optuna_pdp  # noqa: E402
from optuna_pdp import matplotlib as plots  # noqa: E402
from tests.dashboard.client import running  # noqa: E402
from tests.dashboard.databases import free_port, store  # noqa: E402

WIDE = ("quickstart", "curves", "retuned", "ice", "matrix")


def draw_figures(page: Page, figures: dict) -> None:
    for name, figure in figures.items():
        figure.write_html("figure.html", default_width=1000 if name in WIDE else 700)
        page.goto(Path("figure.html").absolute().as_uri())
        page.wait_for_timeout(2000)
        page.locator(".svg-container").screenshot(path=ROOT / f"docs/images/{name}.png")


def draw_for_a_paper(model: optuna_pdp.StudyModel) -> None:
    figure, ax = pyplot.subplots(figsize=(3.3, 2), layout="constrained")
    plots.plot_pdp(model, "C", labels={"C": "Penalty C"}, caption=None, ax=ax)
    figure.savefig(ROOT / "docs/images/paper.png", dpi=130)


def draw_dashboard(page: Page, study: object, designs: object) -> None:
    url, port = "sqlite:///studies.db", free_port()
    study_id, designs_id = store(study, url, "digits-svm"), store(designs, url, "designs")
    command = [sys.executable, "-m", "optuna_pdp._cli", "dashboard", url, "-q", f"--port={port}"]
    with running(command, port) as server:
        page.set_viewport_size({"width": 1400, "height": 960})
        page.goto(f"{server}/dashboard/studies/{study_id}/note#pdp?kind=contour")
        page.locator("header button").first.click()
        page.wait_for_timeout(5000)
        page.frame_locator("#pdp-frame").get_by_text("up to date").wait_for()
        page.wait_for_timeout(2000)
        page.screenshot(path=ROOT / "docs/images/dashboard.png")
        page.set_viewport_size({"width": 1100, "height": 1600})
        page.goto(f"{server}/pdp/?study={designs_id}#max.1=5")
        page.get_by_text("up to date").wait_for()
        page.locator("#profiler").screenshot(path=ROOT / "docs/images/profiler.png")


with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    os.chdir(directory)
    quickstart, conditional, constrained = (
        runpy.run_path(str(ROOT / f"examples/{name}.py"))
        for name in ("quickstart", "conditional", "constrained")
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 1420})
    page.set_default_timeout(300_000)
    others = {"quickstart": quickstart["figure"], "matrix": constrained["figures"]["matrix"]}
    worst = min(conditional["study"].trials[:10], key=lambda trial: trial.value)
    others["comparison"] = optuna_pdp.plot_comparison(conditional["model"], worst)
    others["retuned"] = optuna_pdp.plot_pdp(quickstart["model"], average_over="retuned")
    draw_figures(page, conditional["figures"] | others)
    draw_for_a_paper(conditional["model"])
    draw_dashboard(page, conditional["study"], constrained["study"])
    os.chdir(ROOT)
