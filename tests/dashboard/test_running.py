"""The page on a study that gains trials, and through an outage."""

import optuna
from playwright.sync_api import expect

from tests import studies
from tests.dashboard.test_page import forgive, visit
from tests.dashboard.test_use import drag_across

WATCH_FOR_FADING = """main => new MutationObserver((changes) => {
  window.hasFaded ||= changes.some(({ target }) => target.getAttribute("aria-busy") === "true");
}).observe(main, { subtree: true, attributeFilter: ["aria-busy"] })"""


def start(url, trials):
    study = optuna.create_study(storage=url)
    study.add_trials(trials)
    return study


def add(ours, study, trials):
    study.add_trials(trials)
    expect(ours("#fit")).to_contain_text(f"{len(study.trials)} trials")
    ours.settle()


def test_a_pair_that_nobody_picked_follows_the_ranking_until_it_is_zoomed(page, serve, sqlite_url):
    def pair():
        return {ours(f"#{axis}").input_value() for axis in "xy"}

    def trials(function, count, seed):
        return studies.of_function(function, "abcd", count, seed=seed).trials

    study = start(sqlite_url, trials(lambda a, b, c, d: 0.02 * a + 0.01 * b, 12, 0))
    ours = visit(page, serve(sqlite_url), study._study_id, "?kind=contour&surrogate=ridge")
    ours.settle()
    assert pair() == {"a", "b"}
    add(ours, study, trials(lambda a, b, c, d: 2 * c + d - 1.5, 60, 1))
    assert pair() == {"c", "d"}
    drag_across(page, ours("#surface .nsewdrag"))
    add(ours, study, trials(lambda a, b, c, d: 200 * a + 100 * b - 150, 100, 2))
    assert pair() == {"c", "d"}


def test_a_refresh_fades_nothing_and_keeps_the_focus(page, serve, sqlite_url):
    trials = studies.of_function(lambda a, b: a * a + b, "ab", 24).trials
    study = start(sqlite_url, trials[:16])
    ours = visit(page, serve(sqlite_url), study._study_id)
    ours("#clarifying summary").click()
    ours.settle()
    ours("main").evaluate(WATCH_FOR_FADING)
    for button, more in (
        ("#curves .download", trials[16:20]),
        ("#clarifying .copy", trials[20:]),
    ):
        ours(button).focus()
        add(ours, study, more)
        expect(ours(button)).to_be_focused()
    assert not ours("main").evaluate("() => window.hasFaded")
    ours.pick("Changes over time", "ignore")
    assert ours("main").evaluate("() => window.hasFaded")
    page.wait_for_function("location.hash.includes('changes=ignore')")
    page.reload()
    ours.settle()
    expect(ours("#changes")).to_have_value("ignore")


def test_an_outage_keeps_the_figures_and_the_readers_place(page, serve, sqlite_url, tmp_path):
    study = start(sqlite_url, studies.of_function(lambda a, b: a * a + b, "ab", 16).trials)
    page.goto(f"{serve(sqlite_url)}/pdp/?study={study._study_id}#kind=contour")
    expect(page.locator("#status")).to_contain_text("up to date")
    page.locator("#quality").scroll_into_view_if_needed()
    place = page.locator("#quality").bounding_box()
    (tmp_path / "studies.db").rename(tmp_path / "away")
    expect(page.locator("#problem")).to_be_in_viewport()
    assert page.locator("#quality").bounding_box() == place
    (tmp_path / "away").rename(tmp_path / "studies.db")
    expect(page.locator("#problem")).to_be_hidden()
    assert page.locator("#quality").bounding_box() == place
    forgive(page, 503)
