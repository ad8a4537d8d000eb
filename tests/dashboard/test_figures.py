"""What the page's figures show, and how they are redrawn."""

import numpy as np
import pytest
from playwright.sync_api import expect

import optuna_pdp
from tests import studies
from tests.dashboard.test_page import download
from tests.dashboard.test_use import drag_across, rivals
from tests.views.tools import record_of, says, verdict_of

ALL_RANGES = """plot => Object.entries(plot._fullLayout)
  .filter(([name]) => /^[xy]axis/.test(name)).sort().flatMap(([, axis]) => axis.range)"""
PATHS = """plot => [...plot.querySelectorAll(".subplot path")]
  .map((path) => path.getAttribute("d")).filter(Boolean).sort()"""
LONG = "encoder.attention.dropout_probability"


def test_each_figure_of_an_untrusted_model_warns_and_another_model_is_named(shown):
    study = studies.of_function(lambda a, b: a * a + b * b, "ab", 40, low=-1)
    ours = shown(study, "&surrogate=ridge&matrix=1")
    ridge = record_of(optuna_pdp.fit(study, surrogate="ridge"), "model").caption
    assert not ridge.is_trusted
    for card in ("curves", "surface", "matrix", "interactions", "quality"):
        [words] = ours(f"#{card} .annotation").all_text_contents()
        assert says(words, ridge.verdict)
    assert says(ours("#importance .annotation").text_content(), verdict_of(optuna_pdp.fit(study)))
    ours.pick("Surrogate", "auto")
    assert ours(".annotation").count() == ours("#importance .annotation").count() == 1


def test_every_zoom_is_the_same_in_a_copied_link(page, shown):
    ours, cards = (
        shown(studies.run(rivals, 30), "&matrix=1"),
        ("matrix", "importance", "interactions"),
    )

    def ranges():
        return {card: ours(f"#{card} .plot").evaluate(ALL_RANGES) for card in cards}

    whole = ranges()
    for card in cards:
        drag_across(page, ours(f"#{card} .nsewdrag").nth(int(card == "matrix")))
    ours.pick("Band", "full")
    zoomed = ranges()
    page.reload()
    ours.settle()
    for card, found in ranges().items():
        assert found == pytest.approx(zoomed[card])
        assert found != pytest.approx(whole[card])


def test_the_matrix_stands_at_its_control_scrolls_when_narrow_and_saves_its_diagonal(page, shown):
    page.set_viewport_size({"width": 800, "height": 800})
    ours = shown(
        studies.of_function(lambda *x: np.arange(1, 7) @ x, "abcdef", 20), "&surrogate=ridge"
    )
    ours.tick("Matrix of all pairs")
    ours("#show-matrix").evaluate("box => box.scrollIntoView({ block: 'center' })")
    for near in ("#matrix .gtitle", "#target", "#average"):
        expect(ours(near)).to_be_in_viewport()
    assert ours("#matrix .nsewdrag").first.bounding_box()["width"] > 80
    assert ours("html").evaluate("html => html.scrollWidth <= html.clientWidth")
    _, rows = download(page, ours("#matrix .download"))
    diagonal = [float(row["mean"]) for row in rows if not row["y_parameter"]]
    curves = [
        y for trace in ours.traces("matrix") if trace["type"] == "scatter" for y in trace["y"]
    ]
    assert diagonal == curves


def test_band_offers_only_what_makes_a_difference(shown):
    def offered():
        return ours("#band option:enabled").all_text_contents()

    ours = shown(studies.run(rivals, 20))
    assert len(offered()) == 5
    for average in ("retuned", "trial"):
        ours.pick("Average over", average)
        assert offered() == ["posterior", "none"]
    ours.pick("Target", "trial:failed")
    expect(ours("#band")).to_be_disabled()


def test_code_and_names_are_whole_where_there_is_room(page, shown):
    page.set_viewport_size({"width": 1280, "height": 800})
    names = [LONG, *(f"decoder.{name}.{LONG[18:]}" for name in ("embedding", "residual"))]
    ours = shown(studies.of_function(lambda a, b, c: 3 * a + 2 * b + c, names, 20))
    ours("#space summary").click()
    code = ours("#space pre")
    assert code.evaluate("pre => pre.scrollWidth <= pre.clientWidth")
    assert [text for text in ours("svg text").all_text_contents() if "…" in text] == []
    title, card = (ours(part).bounding_box() for part in ("#surface .gtitle", "#surface .plot"))
    assert card["y"] <= title["y"]
    assert title["x"] + title["width"] <= card["x"] + card["width"]
    assert title["y"] + title["height"] <= ours("#surface .nsewdrag").bounding_box()["y"]


def test_infeasible_points_differ_in_shape_on_the_front(shown):
    ours = shown(studies.constrained(20))
    fills = ours("#front .scatterlayer .trace").evaluate_all(
        "traces => traces.map((trace) => getComputedStyle(trace.querySelector('.point')).fill)"
    )
    assert [fill == "none" for fill in fills[:3]] == [True, False, False]


def test_another_band_redraws_only_the_bands_and_looks_like_a_whole_drawing(page, shown):
    ours = shown(studies.of_function(lambda a, b: a + b, "ab", 150, noise=0.1))
    plot = ours("#curves .plot")
    before = plot.evaluate(PATHS)
    plot.evaluate("plot => plot.on('plotly_react', () => (window.wasDrawnWhole = true))")
    ours.pick("Band", "full")
    assert not plot.evaluate("() => window.wasDrawnWhole")
    redrawn = plot.evaluate(PATHS)
    page.reload()
    ours.settle()
    assert before != redrawn == plot.evaluate(PATHS)


def test_a_cloud_of_trials_is_one_shape_that_follows_the_pointer_and_the_legend(page, shown):
    def objective(trial):
        return trial.suggest_float("x", 1e-8, 1, log=True) ** 0.1 + trial.suggest_float("y", 0, 1)

    ours = shown(studies.run(objective, 40), "&param=x")
    cloud = ours("#curves .shapelayer path")
    cloud.evaluate("node => node.scrollIntoView({ block: 'center' })")
    expect(cloud).to_have_css("stroke-linecap", "round")
    dots = cloud.get_attribute("d").replace("Z", "").split("M")[1:]
    assert len(dots) == 40
    corner, (x, y) = ours("#curves .main-svg").first.bounding_box(), map(float, dots[7].split(","))
    page.mouse.move(corner["x"] + x, corner["y"] + y, steps=3)
    expect(ours("#curves .hovertext")).to_contain_text("Trial 7x")
    ours(
        "#curves .legend .traces",
    ).filter(has_text="Trials").first.locator(".legendtoggle").click()
    expect(cloud).to_have_count(0)


@pytest.mark.chromium
def test_a_saved_picture_has_the_cloud(page, shown):
    from matplotlib.image import imread

    ours = shown(studies.of_function(lambda a, b: a + b, "ab", 60))

    def picture():
        ours("#curves .plot").hover()
        with page.expect_download() as event:
            ours("#curves .modebar-btn[data-title*=PNG i]").click()
        return imread(event.value.path(), format="png")[:-100]  # without the legend

    whole = picture()
    ours("#curves .legend .traces").filter(has_text="Trials").first.locator(".legendtoggle").click()
    expect(ours("#curves .shapelayer path")).to_have_count(0)
    assert (whole != picture()).any(axis=2).sum() > 120 * 20


def test_a_figure_that_was_under_way_when_the_page_shrank_is_drawn_anew(page, shown):
    def shrink_first(route):
        page.evaluate("document.body.style.width = '700px'")
        route.continue_()

    ours = shown(studies.of_function(lambda a, b: a + b, "ab", 20))
    page.route("**/curves?*", shrink_first)
    ours.tick("Per-trial curves (ICE)")
    page.evaluate("dispatchEvent(new Event('resize'))")  # which the page answers after a pause
    is_narrow = "document.querySelector('#curves .main-svg').clientWidth <= 700"
    page.wait_for_function(is_narrow)
