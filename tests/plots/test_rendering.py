"""What only a browser can tell."""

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


def test_3d_axes_get_no_entities_and_no_tags():
    scene = optuna_pdp.plot_pdp_2d(studies.run(hostile, 30), [NAME, "x"]).layout.scene
    assert scene.xaxis.title.text.replace("\u200b", "") == NAME
    assert "<b>" not in scene.xaxis.title.text
    assert scene.xaxis.ticktext[1].startswith("&\u200blt;")


@pytest.mark.parametrize("kind", ["surface", "contour"])
def test_hovering_tells_the_value_under_the_pointer(kind, page, tmp_path):
    study = studies.of_function(lambda a, b: 5 * a + b, "ab", 12)
    figure = optuna_pdp.plot_pdp_2d(study, ["a", "b"], kind=kind)
    figure.data = figure.data[:1]
    show(page, figure, tmp_path)
    for x in range(560, 620, 10):
        page.mouse.move(x, 330, steps=2)
    page.locator(".hovertext").wait_for()
    lines = page.locator(".hovertext tspan.line").all_text_contents()
    a, b, value = (float(line.partition(" = ")[2]) for line in lines)
    assert value == pytest.approx(5 * a + b, abs=0.05)


def test_shading_covers_the_violated_side(page, tmp_path):
    show(
        page,
        optuna_pdp.plot_pdp_2d(studies.constrained(), ["x", "y"], target=0, kind="contour"),
        tmp_path,
    )
    shade = page.locator(".scatterlayer path.js-fill[style*='url(']").bounding_box()
    area = page.locator(".nsewdrag").bounding_box()
    assert (shade["x"] - area["x"]) / area["width"] < 0.05
    assert (shade["x"] + shade["width"] - area["x"]) / area["width"] == pytest.approx(0.4, abs=0.04)
    assert "Infeasible: Constraint 0" in page.locator(".legend").text_content()
