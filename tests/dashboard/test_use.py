"""The page under one change after another, judged by what is drawn."""

import threading
import urllib.parse

import numpy as np
import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._analysis import model as model_module
from optuna_pdp._surrogates.catalog import SURROGATES
from optuna_pdp._utils.messages import KEEP_OUTLIERS
from tests import studies
from tests.dashboard.client import ask, wait_until
from tests.dashboard.databases import store
from tests.dashboard.test_page import download, forgive, visit
from tests.views.tools import says

RANGES = """plot => Object.fromEntries(Object.entries(plot._fullLayout)
  .filter(([name]) => /^[xy]axis/.test(name))
  .map(([name, axis]) => [name[0] === "y" ? "y" : axis.title.text, axis.range]))"""


def ranges(ours):
    return ours("#curves .plot").evaluate(RANGES)


def drag_across(page, panel):
    """Zooms into its middle."""
    before = page.evaluate("location.hash")
    panel.evaluate("node => node.scrollIntoView({ block: 'center' })")
    box = panel.bounding_box()
    page.mouse.move(box["x"] + 0.3 * box["width"], box["y"] + 0.3 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.7 * box["width"], box["y"] + 0.7 * box["height"], steps=4)
    page.mouse.up()
    page.wait_for_function("before => location.hash !== before", arg=before)


def rivals(trial):
    """Ridge ranks `line` first, and a process `bowl`."""
    bowl, line = trial.suggest_float("bowl", 100, 200), trial.suggest_float("line", 0, 1)
    return ((bowl - 150) / 20) ** 2 + 2 * line + 0.8 * trial.suggest_float("third", 10, 11) + 1


def test_a_zoom_follows_its_parameter_outlives_new_trials_and_ends_with_reset(
    page, serve, sqlite_url
):
    trials = studies.run(rivals, 60).trials
    study = optuna.create_study(storage=sqlite_url)
    study.add_trials(trials[:50])
    ours = visit(page, serve(sqlite_url), study._study_id)
    ours.settle()
    drag_across(page, ours("#curves .nsewdrag").first)
    zoomed = ranges(ours)
    assert 120 < zoomed["bowl"][0] < zoomed["bowl"][1] < 180
    ours.pick("Surrogate", "ridge")
    assert ours("#curves .xtitle").text_content() != "bowl"
    study.add_trials(trials[50:])
    expect(ours("#curves .remarks")).to_contain_text("60 trials")
    ours.settle()
    page.reload()
    ours.settle()
    now = ranges(ours)
    assert (now["bowl"], now["y"]) == (pytest.approx(zoomed["bowl"]), pytest.approx(zoomed["y"]))
    assert (now["line"], now["third"]) == (
        pytest.approx([0, 1], abs=0.15),
        pytest.approx([10, 11], abs=0.15),
    )
    ours("#reset").click()
    ours.settle()
    assert ranges(ours)["bowl"] == pytest.approx([100, 200], abs=12)
    assert np.ptp(ranges(ours)["y"]) > 2 * np.ptp(zoomed["y"])


def test_a_zoomed_figure_says_so_and_another_average_shows_its_curves(page, shown):
    ours = shown(studies.run(rivals, 40))
    whole = ranges(ours)
    assert ours(".zoomed:visible").count() == 0
    drag_across(page, ours("#curves .nsewdrag").first)
    zoomed = ranges(ours)
    ours.pick("Average over", "retuned")
    low, high = ranges(ours)["y"]
    assert low < min(ours.traces("curves")[0]["y"]) < zoomed["y"][0] < high
    assert ranges(ours)["bowl"] == pytest.approx(zoomed["bowl"])
    ours(".zoomed:visible").click()
    expect(ours("#curves .zoomed")).to_be_hidden()
    assert ranges(ours)["bowl"] == pytest.approx(whole["bowl"], abs=3)


def test_the_link_holds_the_pair_and_back_undoes_a_change(page, serve, sqlite_url):
    ours = visit(page, serve(sqlite_url), store(studies.run(rivals, 40), sqlite_url))
    ours.settle()
    ours.pick("Surrogate", "ridge")
    title = ours("#surface .gtitle").text_content()
    ours.tick("third", False)
    page.go_back()
    expect(ours("#curves .x3title")).to_be_attached()
    link = page.url
    page.go_back()
    expect(ours("#fit")).to_contain_text(SURROGATES["auto"].label)
    page.goto("about:blank")
    page.goto(link)
    ours.settle()
    assert (ours("#surface .gtitle").text_content(), ours("#surrogate").input_value()) == (
        title,
        "ridge",
    )


def test_a_number_field_never_disagrees_with_the_figure(page, serve, sqlite_url):
    ours = visit(
        page,
        serve(sqlite_url),
        store(studies.run(rivals, 15), sqlite_url),
        "?average=3&kind=contour",
    )
    ours.settle()
    for typed in ("-3", "1.5", "", "15"):
        ours("#trial").fill(typed)
        ours("#trial").press("Tab")
        expect(ours("#trial")).to_have_value("3")
        expect(ours("#view .refused")).to_contain_text("0 to 14")
    expect(ours("#curves .remarks")).to_contain_text("trial 3.")


def test_curves_come_before_their_check_and_cannot_be_downloaded_stale(
    page, serve, sqlite_url, monkeypatch
):
    def gated(*arguments):
        is_checking.set()
        assert gate.wait(90)
        return original(*arguments)

    gate, is_checking, original = threading.Event(), threading.Event(), model_module.cross_validate
    monkeypatch.setattr(model_module, "cross_validate", gated)
    study = studies.constrained(30)
    server, number = serve(sqlite_url), store(study, sqlite_url, "a/b")
    ours = visit(page, server, number, "")
    assert is_checking.wait(90)  # So the early request is that of a second reader.
    early = ask(server, f"{number}/model?early=1")[1]
    assert (early["unchecked"], early["trusted"]) == (True, False)
    assert says(ours("#curves .annotation").text_content(), early["fit"])
    assert ours.traces("curves", "Supported part")[0]["line"]["dash"] == "dash"
    gate.set()
    ours.settle()
    assert not says(ours("#curves").text_content(), early["fit"])
    assert ours.traces("surface")[0]["type"] == "contour"
    front = {
        int(text.split("<")[0][6:]) for text in ours.traces("front", "Pareto front")[0]["text"]
    }
    assert front == {trial.number for trial in study.best_trials}

    gate.clear()
    ours("#target").select_option("objective:1")
    expect(ours("#quality .download")).to_be_disabled()
    gate.set()
    ours.settle()
    assert download(page, ours("#surface .download"))[0] == "a_b-gap-surface-x-y.csv"
    name, rows = download(page, ours("#quality .download"))
    assert (name, "warning" in rows[0]) == ("a_b-gap-quality.csv", False)
    assert float(rows[0]["observed"]) == study.trials[int(rows[0]["trial"])].values[1]


def test_the_models_settings_and_the_remedies_that_name_them(page, serve, sqlite_url):
    def objective(trial):
        x, fold = trial.suggest_float("x", 0, 1), trial.suggest_int("fold", 0, 2)
        for step in range(3):
            trial.report(value := 1 + fold + (x - 0.3) ** 2 + 2 - step, step)
            if x < 0.15 and step == 1:
                raise optuna.TrialPruned
        return 99 if x > 0.8 else value

    def check(**options):
        ours.settle()
        drawn = [t["y"] for t in ours.traces("curves") if t["text"][0].startswith("x =")]
        np.testing.assert_allclose(
            *drawn, optuna_pdp.fit(study, **options).partial_dependence("x").mean
        )

    study = studies.run(objective, 60)
    page.context.grant_permissions(["clipboard-read"])
    ours = visit(page, serve(sqlite_url), store(study, sqlite_url))
    check()
    expect(ours("#surrogate")).to_be_hidden()
    expect(ours("#failures .ytitle")).to_have_text("Probability of failure")
    text = ours("main").text_content()
    assert (KEEP_OUTLIERS.page in text, "fit(" in text, "target=" in text) == (
        True,
        False,
        False,
    )
    ours("#space summary").click()
    ours("#space .copy").click()
    code = "x = trial.suggest_float('x', "
    wait_until(lambda: code in page.evaluate("navigator.clipboard.readText()"))
    ours.tick("fold is a nuisance")
    ours.pick("Pruned trials", "ignore")
    ours.tick("Log target")
    check(nuisance="fold", pruned="ignore", log_target=True)
    ours("#step").fill("7")
    ours("#step").press("Enter")
    expect(ours("#problem")).to_contain_text("0 to 2")
    ours("#step").fill("0")
    ours("#step").press("Enter")
    ours.pick("Outliers", "keep")
    check(nuisance="fold", pruned="ignore", log_target=True, step=0, outliers="keep")
    assert "nuisance=fold" in urllib.parse.unquote(page.url)
    forgive(page, 400)


def test_the_wheel_scrolls_past_the_surface_and_the_matrix_keeps_its_size(page, serve, sqlite_url):
    study = studies.of_function(lambda *x: np.arange(8) @ x, "abcdefgh", 25)
    ours = visit(page, serve(sqlite_url), store(study, sqlite_url), "?matrix=1&surrogate=ridge")
    ours.settle()
    ours.tick("a", False)
    assert len(ours.traces("matrix")) == 21
    ours("#surface .gl-container canvas").first.hover(force=True)
    before = ours("html").evaluate("() => scrollY")
    page.mouse.wheel(0, 150)
    wait_until(lambda: ours("html").evaluate("() => scrollY") > before + 100)


def test_it_obeys_the_live_update_switch(page, serve, sqlite_url):
    trials, study = studies.run(rivals, 20).trials, optuna.create_study(storage=sqlite_url)
    study.add_trials(trials[:15])
    ours = visit(page, serve(sqlite_url), study._study_id)
    ours.settle()
    switch = page.locator('li[title="Live Update"] > *').first
    switch.click()
    expect(ours("#status")).to_contain_text("Live Update is off")
    study.add_trials(trials[15:])
    page.wait_for_timeout(5000)
    assert "15 trials" in ours("#fit").text_content()
    switch.click()
    expect(ours("#fit")).to_contain_text("20 trials")
    ours.settle()
