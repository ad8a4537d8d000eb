"""Clicks through the real dashboard in Chromium."""

import csv
import threading
from dataclasses import replace

import numpy as np
import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._views.captions import BAND_MEANINGS
from optuna_pdp._views.registry import VIEWS
from tests import studies
from tests.dashboard.client import ask, wait_until
from tests.dashboard.databases import store
from tests.plotly.test_rendering import NAME, hostile
from tests.views.tools import no_trials_problem, verdict_of

expect.set_options(timeout=90_000)


class Ours:
    def __init__(self, page, is_framed=True):
        self.frame = page.frame_locator("#pdp-frame") if is_framed else page

    def __call__(self, selector):
        return self.frame.locator(selector)

    def settle(self):
        expect(self("#status")).to_contain_text("up to date")

    def control(self, label):
        found = self.frame.get_by_label(label, exact=True)
        found.evaluate("node => node.closest('details')?.setAttribute('open', '')")
        return found

    def pick(self, label, value):
        self.control(label).select_option(value)
        self.settle()

    def tick(self, label, checked=True):
        self.control(label).set_checked(checked)
        self.settle()

    def traces(self, card, name="Partial dependence"):
        script = (
            "(plot, name) => JSON.parse(JSON.stringify(plot.data.filter(t => t.name === name)))"
        )
        return self(f"#{card} .plot").evaluate(script, name)


def visit(page, server, number, choices="?kind=contour", is_framed=True):
    alone = f"{server}/pdp/?study={number}#{choices[1:]}"
    page.goto(f"{server}/dashboard/studies/{number}/note#pdp{choices}" if is_framed else alone)
    return Ours(page, is_framed)


def is_written(path):
    """Firefox makes an empty file, and later moves the whole one into its place."""
    return path.exists() and path.stat().st_size and not any(path.parent.glob("*.part"))


def download(page, button):
    """The file's name and its rows."""
    if folder := getattr(page.context.browser, "downloads", None):  # Firefox tells of no download.
        before = set(folder.glob("*.csv"))
        button.click()
        [path] = wait_until(lambda: set(folder.glob("*.csv")) - before)
        wait_until(lambda: is_written(path))
        name = path.name
    else:
        with page.expect_download() as event:
            button.click()
        name, path = event.value.suggested_filename, event.value.path()
    with open(path, encoding="utf-8-sig", newline="") as file:
        return name, list(csv.DictReader(file))


def forgive(page, status):
    page.complaints[:] = [text for text in page.complaints if f"status of {status}" not in text]


def test_from_the_menu_and_back(page, serve, sqlite_url, tmp_path):
    store(study := studies.run(hostile, 20), sqlite_url, "mine")
    before = (tmp_path / "studies.db").read_bytes()
    page.goto(serve(sqlite_url))
    page.get_by_text("mine").click()
    page.locator("#pdp-link").click()
    ours = Ours(page)
    ours.settle()
    assert [trace["type"] for trace in ours.traces("surface")] == ["surface"]
    expect(ours("#fit")).to_have_text(verdict_of(optuna_pdp.fit(study)))
    assert ours("#params label").all_text_contents() == [NAME, "x"]
    assert NAME in ours("#promising th").all_text_contents()
    assert page.locator("#pdp-link.Mui-selected").count() == 1

    for theme, colour in (("dark", "rgb(30, 30, 30)"), ("light", "rgb(255, 255, 255)")):
        page.locator('li[title="Dark Mode"] > *, li[title="Light Mode"] > *').first.click()
        expect(ours(f"html[data-theme={theme}]")).to_be_attached()
        expect(ours("#curves .main-svg").first).to_have_css("background-color", colour)

    for other in ("note", "trials"):
        page.locator(f'li > a[href$="/{other}"]').click()
        expect(page.locator("#pdp-frame")).to_have_count(0)
        expect(page.locator("main > :nth-child(2)")).to_be_visible()
        page.go_back()
        expect(ours("#curves .plot")).to_be_visible()
    assert (tmp_path / "studies.db").read_bytes() == before


def test_each_control_changes_the_plotted_data(page, serve, sqlite_url):
    study = studies.constrained(30)
    ours = visit(page, serve(sqlite_url), store(study, sqlite_url))
    ours.settle()
    ours.tick("x", False)

    def check(model, **options):
        [curve], expected = ours.traces("curves"), model.partial_dependence("y", **options)
        np.testing.assert_allclose(curve["y"], expected.mean)
        edges = [] if expected.upper is None else [*expected.upper, *expected.lower[::-1]]
        np.testing.assert_allclose(
            [y for t in ours.traces("curves", "95% band") for y in t["y"]], edges
        )

    model = optuna_pdp.fit(study, target=0)
    check(model)
    ours.pick("Band", "posterior")
    check(model, band="posterior")
    for value, rows in (("best", "best"), ("space", "space"), ("trial", None)):
        ours.pick("Average over", value)
        rows = rows or study.trials[int(ours("#trial").input_value())]
        check(model, band="posterior", average_over=rows)
    ours.frame.get_by_label("Trial number").fill("3")
    ours.frame.get_by_label("Trial number").press("Enter")
    ours.settle()
    check(model, band="posterior", average_over=study.trials[3])
    ours.pick("Average over", "trials")

    ours.pick("X axis", "y")
    np.testing.assert_allclose(
        ours.traces("surface")[0]["z"], model.partial_dependence(("y", "x")).mean.T
    )
    assert "Infeasible: Constraint 0" in ours("#surface .legend").text_content()
    ours.tick("Per-trial curves (ICE)")
    assert len(ours.traces("curves", "ICE")) == 30
    ours.pick("Target", "attribute:size")
    expect(ours("#average option[value=best]")).to_be_disabled()
    ours.pick("Surrogate", "ridge")
    ridge = optuna_pdp.fit(study, target="size", surrogate="ridge")
    check(ridge)
    expect(ours("#band")).to_be_disabled()
    expect(ours("#why-no-band")).to_contain_text("Ridge gives no uncertainty")

    link = page.url
    page.goto("about:blank")
    page.goto(link)
    ours.settle()
    check(ridge)
    _, rows = download(page, ours.frame.get_by_label("Download CSV of the curves"))
    means = [float(row["mean"]) for row in rows]
    np.testing.assert_allclose(means, ridge.partial_dependence("y").mean)

    ours.tick("x")
    ours.tick("Matrix of all pairs")
    assert [trace["type"] for trace in ours.traces("matrix")] == ["scatter", "contour", "scatter"]
    ours.pick("View", "surface")
    assert ours.traces("surface")[0]["type"] == "surface"


def test_the_keyboard_reaches_the_controls_and_a_cell_opens_its_surface(page, serve, sqlite_url):
    study = studies.of_function(lambda a, b, c: 9 * a + 3 * b + c, "abc", 20)
    ours = visit(page, serve(sqlite_url), store(study, sqlite_url))
    ours.settle()
    ours("#expert summary").press("Enter")
    for key in ("Tab", "Tab", "Tab", "ArrowDown"):
        page.keyboard.press(key)
    ours.settle()
    expect(ours("#fit")).to_contain_text(SURROGATES["ridge"].label)
    expect(ours("#surrogate")).to_be_focused()

    cells = ours("#interactions .nsewdrag")
    size = cells.bounding_box()
    cells.click(position={"x": size["width"] * 5 / 6, "y": size["height"] / 2})
    expect(ours("#surface .xtitle")).to_have_text("c")
    expect(ours("#surface .ytitle")).to_have_text("b")


def test_a_slow_answer_never_replaces_a_newer_one(page, serve, sqlite_url, monkeypatch):
    asked, gate, answered, original = (
        threading.Event(),
        threading.Event(),
        threading.Event(),
        VIEWS["curves"],
    )

    def slow_for_full(analysis, options):
        answer = original.build(analysis, options)
        if options.band == "full":
            asked.set()
            gate.wait(90)
            answered.set()
        return answer

    monkeypatch.setitem(VIEWS, "curves", replace(original, build=slow_for_full))
    ours = visit(page, serve(sqlite_url), store(studies.of_function(np.sin, "x", 15), sqlite_url))
    ours.settle()
    ours.control("Band").select_option("full")
    assert asked.wait(60)
    expect(ours("#progress")).to_be_visible()
    ours.pick("Band", "posterior")
    gate.set()
    assert answered.wait(60)
    page.wait_for_timeout(500)
    expect(ours("#curves .remarks")).to_contain_text(BAND_MEANINGS["posterior"])


@pytest.mark.chromium
def test_it_follows_a_study_through_its_life(page, serve, sqlite_url, tmp_path):
    trials = studies.of_function(lambda a, b: a * b, "ab", 20).trials
    study = optuna.create_study(study_name="live", storage=sqlite_url)
    ours = visit(page, server := serve(sqlite_url), study._study_id, "?band=full")
    expect(ours("#problem")).to_contain_text(no_trials_problem())
    expect(ours("#problem")).to_contain_text("fills by itself")
    study.add_trials(trials[:12])
    expect(ours("#fit")).to_contain_text("12 trials")
    ours.settle()

    def camera():
        script = "plot => Object.values(plot._fullLayout.scene._scene.getCamera().eye)"
        return ours("#surface .plot").evaluate(script)

    def is_at_rest():
        before = camera()
        for _ in range(10):
            scene.evaluate("() => new Promise(requestAnimationFrame)")
        return camera() == pytest.approx(before, abs=1e-4)

    start, scene = camera(), ours("#surface .gl-container canvas").first
    scene.hover(force=True)
    box = scene.bounding_box()
    page.mouse.down()
    for share in (0.45, 0.4, 0.35, 0.3):  # A slow renderer merges moves that come at once.
        page.mouse.move(box["x"] + share * box["width"], box["y"] + box["height"] / 2)
        wait_until(is_at_rest)
    page.mouse.up()
    wait_until(is_at_rest)
    turned = camera()
    assert turned != pytest.approx(start, abs=0.1)
    study.add_trials(trials[12:])
    expect(ours("#surface .remarks")).to_contain_text("20 trials")
    ours.settle()
    assert camera() == pytest.approx(turned, abs=0.01)
    expect(ours("#curves .remarks")).to_contain_text(BAND_MEANINGS["full"])

    # The page by itself, since the dashboard around it has complaints of its own from here on.
    page.goto(f"{server}/pdp/?study={study._study_id}#kind=contour")
    expect(page.locator("#status")).to_contain_text("up to date")
    (tmp_path / "studies.db").rename(tmp_path / "away")
    expect(page.locator("#problem")).to_have_text(ask(server, study._study_id)[1]["error"])
    assert not (tmp_path / "studies.db").exists()
    (tmp_path / "away").rename(tmp_path / "studies.db")
    expect(page.locator("#curves .plot")).to_be_visible()
    optuna.delete_study(study_name="live", storage=sqlite_url)
    expect(page.locator("#problem")).to_contain_text("may have been deleted")
    forgive(page, 503)
    forgive(page, 404)


def test_without_the_menus_hook_a_link_floats(page, serve, sqlite_url):
    number = store(studies.of_function(np.sin, "x", 12), sqlite_url)
    page.goto(f"{serve(sqlite_url)}/dashboard/studies/{number}/note")
    page.locator('li > a[href$="/analytics"]').evaluate("link => link.remove()")
    page.locator("#pdp-floating").click()
    expect(page.locator("#fit")).to_contain_text("12 trials")
