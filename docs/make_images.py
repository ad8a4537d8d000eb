"""Redraws the manual's pictures from the examples, the tutorial and the page on several studies.

Needs the test extra and Chromium.
"""

import os
import re
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

from matplotlib import pyplot
from PIL import Image
from playwright.sync_api import Page, sync_playwright
from plotly.graph_objects import Figure

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT))

import optuna_pdp  # noqa: E402
from optuna_pdp import matplotlib as plots  # noqa: E402
from tests.dashboard.client import running  # noqa: E402
from tests.dashboard.databases import free_port, store  # noqa: E402

IMAGES = ROOT / "docs/images"
WIDE = ("curves", "retuned", "ice", "matrix", "tutorial-curves", "tutorial-retuned", "studies")


def draw_figures(page: Page, figures: dict) -> None:
    for name, figure in figures.items():
        figure.write_html("figure.html", default_width=1000 if name in WIDE else 700)
        page.goto(Path("figure.html").absolute().as_uri())
        page.wait_for_timeout(2000)
        page.locator(".svg-container").screenshot(path=IMAGES / f"{name}.png")


def draw_quickstart(page: Page, curves: Figure, surface: Figure, importances: Figure) -> None:
    """Draw the README's picture: the curves, above the surface and the importances."""
    surface.update_layout(height=430)
    importances.update_layout(height=430, template=surface.layout.template, margin={"r": 30})
    importances.update_xaxes(range=[0, 1])
    parts = [
        figure.to_html(full_html=False, include_plotlyjs=figure is curves, default_width=width)
        for figure, width in ((curves, 1000), (surface, 560), (importances, 440))
    ]
    sheet = f'<main style="display: flex; flex-wrap: wrap; width: 1000px">{"".join(parts)}</main>'
    Path("figure.html").write_text(f'<meta charset="utf-8">{sheet}', encoding="utf-8")
    page.goto(Path("figure.html").absolute().as_uri())
    page.wait_for_timeout(2000)
    page.locator("main").screenshot(path=IMAGES / "quickstart.png")


def figures_of_page(name: str) -> dict:
    """Run a page's code, and return the figures that it shows, by their pictures' names."""
    text = (ROOT / "docs" / name).read_text(encoding="utf-8")
    code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
    figures = []
    with mock.patch.object(Figure, "show", lambda figure: figures.append(figure)):
        exec(code, {})
    return dict(zip(re.findall(r"images/([\w-]+)\.png", text), figures, strict=True))


def shrink_files() -> None:
    """Store every picture with a palette of 256 colours."""
    for path in IMAGES.glob("*.png"):
        picture = Image.open(path).convert("RGB")
        picture.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1).save(path, optimize=True)


def draw_for_a_paper(model: optuna_pdp.StudyModel) -> None:
    figure, ax = pyplot.subplots(figsize=(3.3, 2), layout="constrained")
    plots.plot_pdp(model, "C", labels={"C": "Penalty C"}, caption=None, ax=ax)
    figure.savefig(IMAGES / "paper.png", dpi=130)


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
        page.screenshot(path=IMAGES / "dashboard.png")
        page.set_viewport_size({"width": 1100, "height": 1600})
        page.goto(f"{server}/pdp/?study={designs_id}#max.1=5")
        page.get_by_text("up to date").wait_for()
        page.locator("#profiler").screenshot(path=IMAGES / "profiler.png")


with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    os.chdir(directory)
    quickstart, pruned, conditional, constrained = (
        runpy.run_path(str(ROOT / f"examples/{name}.py"))
        for name in ("quickstart", "pruned", "conditional", "constrained")
    )
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1400, "height": 1420})
    page.set_default_timeout(300_000)
    others = {"matrix": constrained["figures"]["matrix"]}
    worst = min(conditional["study"].trials[:10], key=lambda trial: trial.value)
    others["comparison"] = optuna_pdp.plot_comparison(conditional["model"], worst)
    others["retuned"] = optuna_pdp.plot_pdp(pruned["model"], average_over="retuned")
    draw_quickstart(page, *quickstart["figures"])
    others |= figures_of_page("tutorial.md") | figures_of_page("studies.md")
    draw_figures(page, conditional["figures"] | others)
    draw_for_a_paper(conditional["model"])
    draw_dashboard(page, conditional["study"], constrained["study"])
    shrink_files()
    os.chdir(ROOT)
