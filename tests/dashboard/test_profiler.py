"""Tries settings on the page, as a person would."""

import ast
import re

import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._utils.messages import Reader
from tests import studies
from tests.advice.objectives import tube, tube_results
from tests.dashboard.client import wait_until
from tests.dashboard.test_page import visit
from tests.plotly.test_rendering import NAME, hostile
from tests.views.tools import record_of

POINT = """(plot, index) => {
  const { x, y, customdata } = plot.data.find(({ name }) => name === "Pareto front");
  const { xaxis, yaxis } = plot._fullLayout;
  const place = (axis, values) => axis._offset + axis.d2p(values[index]);
  return [place(xaxis, x), place(yaxis, y), customdata[index]];
}"""

# All in one go, so that Plotly has no time to follow the pointer.
PASS_AND_CLICK = """(plot, [passed, clicked]) => {
  const { left, top } = plot.querySelector(".main-svg").getBoundingClientRect();
  const send = (type, [x, y]) => {
    const at = { clientX: left + x, clientY: top + y, bubbles: true, cancelable: true };
    const under = document.elementFromPoint(at.clientX, at.clientY);
    under.dispatchEvent(new PointerEvent(`pointer${type}`, at));
    under.dispatchEvent(new MouseEvent(`mouse${type}`, at));
  };
  send("move", passed);
  for (const type of ["move", "down", "up"]) send(type, clicked);
}"""


def type_in(ours, label, text):
    ours.control(label).fill(text)
    ours.control(label).press("Enter")
    ours.settle()


def press(ours, name):
    ours("#profiler").get_by_role("button", name=name).click()
    ours.settle()


def copied_text(ours, card):
    ours("html").evaluate(
        "() => addEventListener('copy', ({ target }) => (window.copied = target.value))"
    )
    ours("html").evaluate("() => delete window.copied")
    button = ours(f"{card} .copy")
    button.click()

    def text():
        if "click again" in button.text_content():  # The answer outlasted the browser's consent.
            button.click()
        return ours("html").evaluate("() => window.copied")

    return wait_until(text)


def copied(ours):
    return ast.literal_eval(copied_text(ours, "#profiler").partition("study.enqueue_trial")[2])


def expected(ours):
    return float(ours("#profile .expected").first.text_content())


def columns(ours):
    return ours("#profile .heading > span").all_text_contents()


def place_in(ours, name, share):
    cell = ours(f'#profile [data-name="{name}"] .cell').first
    cell.evaluate("node => node.scrollIntoView({ block: 'center' })")
    box = cell.bounding_box()
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def test_a_drag_moves_every_slice_and_is_one_step_in_the_link(page, shown, tmp_path):
    study = studies.of_function(lambda a, b: (a - 0.3) ** 2 + a * b, "ab", 40)
    ours, model = shown(study), optuna_pdp.fit(study)
    stored = (tmp_path / "studies.db").read_bytes()
    assert copied(ours) == model.recommend().params
    first, other = expected(ours), ours('[data-name="b"] .curve').get_attribute("d")
    # The cells are redrawn during a drag, so the places are found before it.
    start, middle, end = (place_in(ours, "a", share) for share in (0.4, 0.5, 0.86))
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*middle, steps=3)
    expect(ours.control("Value of a")).to_have_value(re.compile(r"0\.(4[89]|5)"))
    page.mouse.move(*end, steps=10)
    page.mouse.up()
    ours.settle()
    moved = copied(ours)
    assert moved["a"] == pytest.approx(0.9, abs=0.04)
    assert expected(ours) == pytest.approx(model.predict(moved)[0], rel=1e-3)
    assert ours('[data-name="b"] .curve').get_attribute("d") != other

    page.reload()
    ours.settle()
    assert copied(ours) == moved
    page.go_back()
    expect(ours("#findings")).to_contain_text(record_of(model, "profiler").findings[0])
    assert expected(ours) == first
    assert (tmp_path / "studies.db").read_bytes() == stored


def test_the_keyboard_alone_moves_it_and_children_come_and_go(page, shown):
    study = studies.run(studies.mixed, 50)
    ours = shown(study)
    trial = next(t for t in study.trials if t.params["kind"] == "linear" and t.params["layers"] < 4)
    type_in(ours, "Load trial", str(trial.number))
    assert (copied(ours), "depth" in columns(ours)) == (trial.params, False)
    ours.control("Value of layers").focus()
    for key in ("Tab", "Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    expect(ours.control("Value of layers")).to_have_value(str(trial.params["layers"] + 2))
    ours.control("Slices along kind").press("ArrowRight")
    expect(ours.control("Value of depth")).to_be_visible()
    expect(ours.control("Slices along kind")).to_be_focused()
    type_in(ours, "Value of depth", "7")
    ours.pick("Value of kind", "None")
    assert (copied(ours)["kind"], "depth" in columns(ours)) == (None, False)
    ours.pick("Value of kind", "tree")
    assert copied(ours)["depth"] == 7
    press(ours, "Recommendation")
    assert copied(ours) == optuna_pdp.fit(study).recommend().params


def test_a_field_never_disagrees_with_the_slices(shown):
    ours = shown(studies.run(studies.mixed, 30), "&start=2&set.layers=3")
    for text in ("9", "many", ""):
        type_in(ours, "Value of layers", text)
        expect(ours("#profiler-refusal")).to_have_text("layers takes a number from 1 to 5.")
        expect(ours.control("Value of layers")).to_have_value("3")
    type_in(ours, "Value of layers", "3.2")
    expect(ours.control("Value of layers")).to_have_value("3")
    expect(ours("#profiler-refusal")).to_be_empty()
    type_in(ours, "Load trial", "999")
    expect(ours("#cautions")).to_contain_text("no finished trial 999")


def test_the_lightest_design_within_a_bound_and_a_click_on_the_front(page, shown):
    def demanding(sag):
        required = Requirements(((1, (-float("inf"), sag)),), tolerances=(("D", 4.0),))
        return record_of(model, "profiler", requirements=required, reader=Reader.PAGE)

    study = tube(0)
    ours, model = shown(study), optuna_pdp.fit(study, target=0)
    names = ["mass", "sag", "stress", "Chance of failing"]
    assert ours("#profile .name").all_text_contents() == names
    type_in(ours, "sag at most", "3")
    mass, sag, stress = tube_results(**copied(ours))
    lightest = min(t.values[0] for t in study.best_trials if t.values[1] <= 3)
    assert (mass <= 1.1 * lightest, sag <= 3.1, stress <= 0) == (True, True, True)
    expect(ours("#profiler-legend")).to_contain_text("Beyond your bound: sag")
    assert ours('[data-name="D"] .excluded').count() >= len(names)
    assert ours('[data-name="D"] .leeway').count() == len(names)
    exact = copied(ours)
    type_in(ours, "Tolerance of D", "-4")
    expect(ours("#controls .refused")).to_contain_text("0 or more")
    type_in(ours, "Tolerance of D", "4")
    page.reload()
    expect(ours("#findings")).to_contain_text(demanding(3.0).findings[-1])
    expect(ours("#limits summary")).to_contain_text("sag ≤ 3, D ± 4")
    assert copied(ours) != exact
    assert tube_results(**{**copied(ours), "D": copied(ours)["D"] - 3})[1] <= 3
    type_in(ours, "sag at least", "4")
    expect(ours("#controls .refused")).to_contain_text("no more than 3")
    type_in(ours, "sag at most", "0.0001")
    expect(ours("#cautions")).to_contain_text(demanding(1e-4).warnings[0])

    ours("#front .plot").evaluate("node => node.scrollIntoView({ block: 'center' })")
    x, y, number = ours("#front .plot").evaluate(POINT, 1)
    box = ours("#front .plot").bounding_box()
    page.mouse.move(box["x"] + x, box["y"] + y, steps=2)
    expect(ours("#front .hovertext")).to_contain_text(f"Trial {number}")
    page.mouse.click(box["x"] + x, box["y"] + y)
    expect(ours.control("Load trial")).to_have_value(str(number))
    expect(ours("#findings")).to_be_in_viewport()
    assert copied(ours) == study.trials[number].params


def test_a_quick_click_loads_its_own_point_and_not_one_that_the_pointer_passed(shown):
    ours = shown(studies.constrained(20))
    plot = ours("#front .plot")
    plot.evaluate("node => node.scrollIntoView({ block: 'center' })")
    passed, clicked = (plot.evaluate(POINT, index) for index in (0, 1))
    plot.evaluate(PASS_AND_CLICK, [passed, clicked])
    wait_until(lambda: "start=" in plot.evaluate("() => location.hash"))
    ours.settle()
    assert ours.control("Load trial").input_value() == str(clicked[2])


def test_a_copy_right_after_typing_has_what_was_typed_and_a_refusal_stays(shown):
    ours = shown(studies.constrained(30), "&start=2")
    ours.control("Value of y").fill("0.25")
    assert copied(ours)["y"] == 0.25
    ours.control("Value of y").fill("7")
    assert copied(ours)["y"] == 0.25
    assert ours("#profiler-refusal").text_content()
    before = copied_text(ours, "#promising")
    ours.control("gap at most").fill("0.2")
    assert copied_text(ours, "#promising") != before


def test_a_bound_or_a_tolerance_keeps_the_design_that_was_entered(shown):
    ours = shown(studies.constrained(30))
    type_in(ours, "Value of x", "0.42")
    entered = copied(ours)
    for label, text in (("Tolerance of x", "0.1"), ("gap at most", "0.9"), ("Tolerance", "0.2")):
        type_in(ours, label, text)
        assert copied(ours) == entered
    # Of x from 0.32 to 0.52, three fifths reach the constraint's 0.4.
    chance = re.search(r"(\d+)%", ours("#findings").text_content())[1]
    assert int(chance) == pytest.approx(60, abs=6)


def test_a_link_keeps_a_parameter_that_appeared_on_the_way(page, serve, sqlite_url):
    study = studies.run(studies.mixed, 30, storage=sqlite_url)
    linear = next(trial for trial in study.trials if trial.params["kind"] == "linear")
    ours = visit(page, serve(sqlite_url), study._study_id, f"?kind=contour&start={linear.number}")
    ours.pick("Value of kind", "tree")
    setting, link = copied(ours), page.url
    best = min((t for t in study.trials if "depth" in t.params), key=lambda trial: trial.value)
    other = {**best.params, "depth": 3 + (setting["depth"] == 3)}
    study.add_trial(
        optuna.trial.create_trial(
            params=other, distributions=best.distributions, value=best.value - 0.1
        )
    )
    page.goto("about:blank")
    page.goto(link)
    expect(ours("#fit")).to_contain_text("31 trials")
    ours.settle()
    assert copied(ours) == setting


def test_a_pin_finds_the_best_of_the_rest_and_the_gain_over_the_loaded_trial(page, shown):
    def loss(a, b):
        return (a - b) ** 2 + 0.3 * b

    study = studies.of_function(loss, "ab", 50)
    loaded = max(study.trials, key=lambda trial: trial.value)
    ours = shown(study, f"&start={loaded.number}", is_framed=True)
    type_in(ours, "Value of b", "0.7")
    entered = copied(ours)
    ours.tick("Pin b")
    press(ours, "Best of the rest")
    found = copied(ours)
    assert found == {"a": pytest.approx(0.7, abs=0.07), "b": 0.7}
    gain = ours("#profile .gain").first.text_content()
    assert re.fullmatch(rf"\S+ better .* trial {loaded.number}", gain)
    assert float(gain.split()[0]) == pytest.approx(loaded.value - loss(**found), abs=0.03)

    page.reload()
    ours.settle()
    assert (copied(ours), ours.control("Pin b").is_checked()) == (found, True)
    type_in(ours, "Value of a", "0.1")
    assert copied(ours) == {"a": 0.1, "b": 0.7}
    page.go_back()
    expect(ours.control("Value of a")).to_have_value(f"{found['a']:.4g}")
    page.go_back()
    expect(ours.control("Value of a")).to_have_value(f"{entered['a']:.4g}")
    page.go_back()
    expect(ours.control("Pin b")).not_to_be_checked()


def test_pins_outlast_a_load_and_say_what_they_hold(shown):
    study = studies.of_function(lambda a, b: (a - b) ** 2 + 0.3 * b, "ab", 30)
    ours = shown(study)
    ours.tick("Pin b")
    type_in(ours, "Load trial", "5")
    pinned = study.trials[5].params["b"]
    assert ours.control("Pin b").is_checked()
    assert f"b = {pinned:.4g}" in ours("#pinned").text_content()
    press(ours, "Best of the rest")
    assert copied(ours)["b"] == pinned
    ours.tick("Pin b", False)
    assert ours("#pinned").text_content() == ""


def test_a_pin_at_the_end_of_a_range_may_have_a_tolerance(shown):
    ours = shown(studies.constrained(30), "&start=2&set.x=1&pin=x&tol.x=0.05")
    expect(ours("#widths > span").first).to_contain_text("95%")
    press(ours, "Best of the rest")
    # The cost is x + y, and all of x from 0.4 up is feasible.
    assert copied(ours) == {"x": 1, "y": pytest.approx(0, abs=0.1)}
    assert "beyond the tried range" in ours("#cautions").text_content()
    type_in(ours, "Value of x", "0.7")
    assert ours("#cautions").text_content() == ""


def test_names_and_choices_stay_text_and_outlast_a_link(page, shown):
    ours = shown(studies.run(hostile, 20))
    assert NAME in columns(ours)
    field = ours("#profile select")
    for index in range(field.locator("option").count()):
        [label] = field.select_option(index=index)
        ours.settle()
        page.reload()
        ours.settle()
        expect(field).to_have_value(label)
        expect(ours("#cautions")).not_to_contain_text(NAME)
