"""The page's five sections, its bars, and how it fits a laptop and a phone."""

import numpy as np
from playwright.sync_api import expect

from optuna_pdp._report import QUESTIONS
from tests import studies

CARDS = {
    "use": ["summary", "front"],
    "effects": ["curves", "matrix", "surface", "profiler"],
    "matters": ["importance", "interactions", "comparison"],
    "trust": ["quality"],
    "next": ["outlook", "promising", "space", "clarifying"],
}
NAMES = [f"parameter_{letter}" for letter in "abcdefghijkl"]
# The words that stand on more than one line.
BROKEN_WORDS = r"""nodes => nodes.flatMap((node) => [...node.childNodes]).flatMap((text) =>
  [...(text.data ?? "").matchAll(/[A-Za-z]+|[\d.]+(e?[-–]\d+)?/g)].filter(({ 0: word, index }) => {
    const range = new Range();
    range.setStart(text, index);
    range.setEnd(text, index + word.length);
    const pieces = [...range.getClientRects()].filter(({ width }) => width > 0);
    return new Set(pieces.map(({ top }) => Math.round(top))).size > 1;
  }).map(([word]) => word))"""


def many_parameters():
    return studies.of_function(lambda *x: np.arange(1, 13) ** 2 @ x, NAMES, 40)


def test_the_bar_leads_to_each_question_and_each_figure_says_how_to_read_it(shown):
    ours = shown(studies.constrained(25), "&matrix=1")
    for key, question in QUESTIONS.items():
        ours("nav").get_by_role("button", name=question).click()
        heading, bar = ours(f"#{key} > h2"), ours("#controls").bounding_box()
        expect(heading).to_have_text(question)
        expect(heading).to_be_in_viewport()
        assert heading.bounding_box()["y"] >= bar["y"] + bar["height"]
        cards = ours(f"#{key} section[id]:visible")
        assert cards.evaluate_all("cards => cards.map(({ id }) => id)") == CARDS[key]
    expect(ours("#average")).not_to_be_in_viewport()  # It stays with the figures that it changes.
    readings = ours(".figure:visible + .reading").all_text_contents()
    assert len(set(filter(None, readings))) == len(readings) == 8


def test_the_first_curves_are_on_the_first_screen_however_many_parameters(page, shown):
    page.set_viewport_size({"width": 1280, "height": 900})
    ours = shown(many_parameters(), is_framed=True)
    panel = ours("#curves .nsewdrag").first.bounding_box()
    assert panel["y"] + panel["height"] <= 900
    assert ours("#summary tr:visible").count() < len(NAMES)
    ours("#summary .more").click()
    assert ours("#summary tr:visible").count() == 1 + len(NAMES)


def test_tab_moves_through_the_bars_without_scrolling_and_never_behind_them(page, shown):
    ours = shown(studies.constrained(20), "&average=3")
    ours("#surface").evaluate("card => card.scrollIntoView()")
    place = ours("html").evaluate("() => scrollY")
    for first, n_more in (("nav button", 8), ("#average", 1)):
        ours(first).first.evaluate("node => node.focus({ preventScroll: true })")
        for _ in range(n_more):
            page.keyboard.press("Tab")
            assert ours(".bar :focus").count() == 1
            assert ours("html").evaluate("() => scrollY") == place
    ours("#x").evaluate("node => { node.focus(); scrollBy(0, 300) }")
    page.keyboard.press("Tab")
    bar = ours("#view").bounding_box()
    assert ours("#y:focus").bounding_box()["y"] >= bar["y"] + bar["height"]


def test_on_a_phone_the_summary_and_try_a_setting_need_no_scrolling_sideways(page, shown):
    page.set_viewport_size({"width": 390, "height": 800})
    ours = shown(many_parameters(), is_framed=True)
    # Firefox gives a span, which cannot scroll, a width for its content alone.
    too_wide = ours("html, #summary :not(span), #profile").evaluate_all(
        "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth + 1).length"
    )
    assert too_wide == 0
    assert ours("#profile .cell").first.bounding_box()["width"] > 100


def test_on_a_phone_no_heading_or_number_breaks_inside(page, shown):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        return x + y, 1 - x, (y - 0.5) ** 2

    page.set_viewport_size({"width": 390, "height": 800})
    names = ["misclassification", "latency", "memory"]
    study = studies.run(objective, 25, directions=["minimize"] * 3, names=names)
    ours = shown(study, is_framed=True)
    assert ours("th, td, td *, h2, h3, h4").evaluate_all(BROKEN_WORDS) == []


def test_a_card_says_when_it_hides_columns(page, shown):
    ours = shown(many_parameters())
    for width, is_too_wide in ((1000, True), (2600, False)):
        page.set_viewport_size({"width": width, "height": 800})
        for card in ("promising", "profiler"):
            expect(ours(f"#{card} .overflow")).to_be_visible(visible=is_too_wide)
    expect(ours(".overflow:visible")).to_have_count(0)


def test_the_verdict_and_the_notes_come_before_the_scatter(page, shown):
    page.set_viewport_size({"width": 800, "height": 800})
    ours = shown(studies.constrained(20))
    assert ours("#fit").bounding_box()["y"] < ours("#quality").bounding_box()["y"]
