"""What only a browser can tell."""

import itertools
import math

import optuna
import pytest

import optuna_pdp
from tests import studies

NAME = "<b>正則</b> $a$ %{y}"
CHOICES = ["<a href='/'>", '&lt; "="', "<extra>"]


def hostile(trial):
    return CHOICES.index(trial.suggest_categorical(NAME, CHOICES)) + trial.suggest_float("x", 0, 1)


def show(page, figure, tmp_path):
    figure.write_html(tmp_path / "figure.html", div_id="plot")
    page.goto((tmp_path / "figure.html").as_uri())
    page.locator(".gtitle").wait_for()


def test_text_is_shown_as_typed(page, tmp_path):
    study = studies.run(hostile, 30, names=["<i>loss</i>"])
    show(page, optuna_pdp.plot_pdp(study, NAME), tmp_path)
    assert page.locator(".xtitle").text_content() == NAME
    assert page.locator(".ytitle").text_content() == "<i>loss</i>"
    assert [
        t.partition("n=")[0] for t in page.locator(".xtick text").all_text_contents()
    ] == CHOICES
    page.evaluate("Plotly.Fx.hover('plot', [{curveNumber: 1, pointNumber: 2}])")
    assert f"{NAME} = <extra><i>loss</i> = " in page.locator(".hovertext").text_content()


def test_a_comparison_shows_names_and_choices_as_typed(page, tmp_path):
    old, new = ({NAME: choice, "x": 0.5} for choice in CHOICES[::2])
    show(page, optuna_pdp.plot_comparison(studies.run(hostile, 30), old, new), tmp_path)
    change = page.locator(".ytick text").nth(1).text_content()
    assert [text for text in (NAME, *CHOICES[::2]) if text not in change] == []


def test_3d_axes_get_no_entities_and_no_tags():
    scene = optuna_pdp.plot_pdp_2d(studies.run(hostile, 30), [NAME, "x"]).layout.scene
    assert scene.xaxis.title.text.replace("\u200b", "") == NAME
    assert "<b>" not in scene.xaxis.title.text
    assert scene.xaxis.ticktext[1].startswith("&\u200blt;")


@pytest.mark.parametrize("kind", [pytest.param("surface", marks=pytest.mark.chromium), "contour"])
def test_hovering_tells_the_value_under_the_pointer(kind, page, tmp_path):
    study = studies.of_function(lambda a, b: 5 * a + b, "ab", 12)
    figure = optuna_pdp.plot_pdp_2d(study, ["a", "b"], kind=kind)
    figure.data = figure.data[:1]
    show(page, figure, tmp_path)
    for x in range(560, 620, 10):
        page.mouse.move(x, 330, steps=2)
    page.locator(".hovertext").wait_for()
    lines = page.locator(".hovertext tspan.line").all_text_contents()
    a, b, value = (float(line.partition(" = ")[2]) for line in lines[:3])
    assert value == pytest.approx(5 * a + b, abs=0.05)


def test_shading_covers_the_violated_side(page, tmp_path):
    show(
        page,
        optuna_pdp.plot_pdp_2d(studies.constrained(), ["x", "y"], target=0, kind="contour"),
        tmp_path,
    )
    shade = page.locator(".scatterlayer path.js-fill[style*='url(']").last.bounding_box()
    area = page.locator(".nsewdrag").bounding_box()
    assert (shade["x"] - area["x"]) / area["width"] < 0.05
    assert (shade["x"] + shade["width"] - area["x"]) / area["width"] == pytest.approx(0.4, abs=0.04)
    assert "Infeasible: Constraint 0" in page.locator(".legend").text_content()


def test_a_log_axis_has_numbers_at_any_zoom(page, tmp_path):
    def objective(trial):
        return trial.suggest_float("lr", 1e-6, 1, log=True)

    show(
        page,
        optuna_pdp.plot_pdp(optuna_pdp.fit(studies.run(objective, 30), log_target=True)),
        tmp_path,
    )
    assert "1e-4" in page.locator(".xtick text").all_text_contents()
    for low, high in ((2.2e-3, 4.6e-3), (1.2e-2, 0.28), (0.31, 0.34)):
        ends = [math.log10(low), math.log10(high)]
        page.evaluate(
            "ends => Plotly.relayout('plot', {'xaxis.range': ends, 'yaxis.range': ends})", ends
        )
        for axis in "xy":
            numbers = list(map(float, page.locator(f".{axis}tick text").all_text_contents()))
            assert len(numbers) >= 2
            assert low <= min(numbers) < max(numbers) <= high


def test_hovering_the_star_names_the_best_trial(page, tmp_path):
    study = studies.of_function(
        lambda x: x**2, "x", 120, low=-1, sampler=optuna.samplers.TPESampler(seed=0)
    )
    show(page, optuna_pdp.plot_pdp(study), tmp_path)
    star = page.locator(".scatterlayer path.point[style*='245, 163, 0']").first.bounding_box()
    page.mouse.move(star["x"] + star["width"] / 2, star["y"] + star["height"] * 0.55)
    assert (
        page.locator(".hovertext tspan.line").first.text_content()
        == f"Trial {study.best_trial.number}"
    )


@pytest.mark.parametrize("change", [{}, {"width": 650, "height": 260}, {"font_size": 18}])
def test_a_figure_fills_its_place_and_its_parts_stay_apart(change, page, tmp_path, mixed_study):
    page.set_viewport_size({"width": 1100, "height": 900})
    show(
        page,
        optuna_pdp.plot_pdp(mixed_study, ["lr", "layers", "kind", "inert"]).update_layout(change),
        tmp_path,
    )
    caption, legend = (page.locator(part).bounding_box() for part in (".annotation", ".legend"))
    panels = [panel.bounding_box() for panel in page.locator(".nsewdrag").all()]
    titles = [title.bounding_box() for title in page.locator("[class^=x][class$=title]").all()]
    width = change.get("width", 1084)
    assert 0.9 * width < max(p["x"] + p["width"] for p in panels) <= width + 8
    assert caption["y"] + caption["height"] <= min(panel["y"] for panel in panels)
    assert caption["x"] + caption["width"] <= width + 8
    assert max(title["y"] + title["height"] for title in titles) <= legend["y"] + 2
    assert min(panel["height"] for panel in panels) > 70


def boxes_of(page, selector):
    """Each text with its left, right, top and bottom."""
    return page.locator(selector).evaluate_all(
        """nodes => nodes.map((node) => {
          const { left, right, top, bottom } = node.getBoundingClientRect();
          return [node.textContent, left, right, top, bottom];
        })"""
    )


@pytest.mark.parametrize("width", [700, 1100])
@pytest.mark.parametrize("plot", [optuna_pdp.plot_pdp, optuna_pdp.plot_pdp_matrix])
def test_ticks_of_neighbouring_panels_stay_apart(plot, width, page, tmp_path):
    def objective(trial):
        return sum(math.log(trial.suggest_float(n, 0.00105, 9500, log=True)) for n in "abc")

    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    for end in (0.00105, 9500):
        study.enqueue_trial(dict.fromkeys("abc", end))
    study.optimize(objective, 20)
    show(page, plot(study).update_layout(width=width).update_xaxes(tickvals=[1e-3, 1e4]), tmp_path)
    ticks = sorted(boxes_of(page, "[class^=x][class$=tick] text"), key=lambda box: box[1])
    assert len(ticks) == 6
    assert min(after[1] - before[2] for before, after in itertools.pairwise(ticks)) > 3


def test_an_interval_runs_through_its_bar_and_the_number_follows_it(page, tmp_path):
    study = studies.of_function(lambda a, b: a + b, "ab", 30, noise=0.2)
    show(page, optuna_pdp.plot_importances(study), tmp_path)
    bars, numbers, lines = (
        sorted(boxes_of(page, part), key=lambda box: box[3])
        for part in (".bars path", ".textpoint", ".xerror")
    )
    assert len(bars) == 2
    for bar, number, line in zip(bars, numbers, lines, strict=True):
        assert line[3] + line[4] == pytest.approx(bar[3] + bar[4], abs=2)
        assert line[1] < bar[2] < line[2]
        assert number[1] == pytest.approx(line[2], abs=6)


@pytest.mark.parametrize("width", [420, 900])
def test_labels_stay_apart_in_any_zoom_of_a_log_axis(page, tmp_path, width):
    def objective(trial):
        return trial.suggest_float("rate", 1e-6, 100, log=True) ** 0.5

    figure = optuna_pdp.plot_pdp(optuna_pdp.fit(studies.run(objective, 40), log_target=True))
    show(page, figure.update_layout(width=width), tmp_path)
    for start, decades in itertools.product((-2.9, -1.05), (0.01, 0.4, 0.95, 1.1, 1.5, 2, 3)):
        ends = [start, start + decades]
        page.evaluate("r => Plotly.relayout('plot', {'xaxis.range': r, 'yaxis.range': r})", ends)
        for letter, first, last in (("x", 1, 2), ("y", 3, 4)):
            boxes = [box for box in boxes_of(page, f".{letter}tick text") if box[0].strip()]
            boxes.sort(key=lambda box: box[first])
            values = [float(box[0].replace("−", "-")) for box in boxes]
            assert len(set(values)) == len(values) > 1
            assert all(0.99 * 10 ** ends[0] < value < 1.01 * 10 ** ends[1] for value in values)
            assert all(a[last] <= b[first] + 1 for a, b in itertools.pairwise(boxes)), (ends, boxes)


def test_the_matrix_names_each_column_at_its_head(page, tmp_path, mixed_study):
    names = ["lr", "layers", "kind", "inert"]
    show(page, optuna_pdp.plot_pdp_matrix(mixed_study, names), tmp_path)
    panels, titles = boxes_of(page, ".nsewdrag"), boxes_of(page, "text[class^=x][class$=title]")
    [(*_, caption_bottom)] = boxes_of(page, ".annotation")
    for name in names[:-1]:
        _, left, right, top, bottom = min((t for t in titles if t[0] == name), key=lambda t: t[3])
        head = min(p[3] for p in panels if p[1] < (left + right) / 2 < p[2])
        assert caption_bottom - 2 < top < bottom < head + 2 < bottom + 15
