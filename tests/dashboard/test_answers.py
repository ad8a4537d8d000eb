"""The page's answers besides the summary: the comparison, and what to run next."""

import re

import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._remedies import USE_DEFAULT_MODEL
from optuna_pdp._views.registry import VIEWS
from tests import studies
from tests.advice.objectives import touchy
from tests.dashboard.test_page import download
from tests.dashboard.test_profiler import copied_text, type_in
from tests.plots.tools import record_of


def test_the_reader_picks_what_is_compared_and_the_link_keeps_it(page, shown):
    study = studies.of_function(lambda a, b: 5 * a + b, "ab", 30)
    ours = shown(study)
    labels = ours("#comparison .ytick text")
    expect(labels.first).to_contain_text("Trial 0")
    expect(labels.last).to_contain_text("The recommendation")
    type_in(ours, "Baseline trial", "4")
    type_in(ours, "Compared trial", "9")
    page.reload()
    ours.settle()
    expect(ours.control("Baseline trial")).to_have_value("4")
    _, rows = download(page, ours("#comparison .download"))
    assert (rows[0]["step"], rows[-1]["step"]) == ("Trial 4", "Trial 9")
    [change] = [row for row in rows if row["step"].startswith("a:")]
    moved = 5 * (study.trials[9].params["a"] - study.trials[4].params["a"])
    assert float(change["to"]) - float(change["from"]) == pytest.approx(moved, abs=0.05)

    type_in(ours, "Baseline trial", "-1")
    expect(ours("#comparison .refused")).to_contain_text("whole number")
    expect(ours.control("Baseline trial")).to_have_value("4")
    type_in(ours, "Baseline trial", "99")
    expect(ours("#comparison .message")).to_contain_text("0 to 29")
    expect(ours("#comparison .plot")).to_be_hidden()
    type_in(ours, "Baseline trial", "")
    ours.pick("Surrogate", "ridge")
    expect(ours("#comparison .message")).to_contain_text(USE_DEFAULT_MODEL.page)


def test_the_summarys_shares_are_the_bars(shown):
    ours = shown(studies.of_function(lambda a, b: 2 * a + b + a * b, "ab", 30, noise=0.1))
    [anywhere], [best] = (
        ours.traces("importance", name) for name in ("Anywhere", "Among the best")
    )
    stated = re.findall(r"(\d+)% \(", ours("#summary tr").nth(1).inner_text())
    assert stated == [f"{100 * bars['x'][-1]:.0f}" for bars in (anywhere, best)]


def test_copied_code_runs_and_promising_trials_follow_a_bound(shown):
    ours, study = shown(studies.constrained(40)), optuna.create_study()
    expect(ours("#promising .message")).to_contain_text("improve the Pareto front")
    type_in(ours, "gap at most", "0.2")
    exec(copied_text(ours, "#promising"), {"study": study})
    xs = [trial.system_attrs["fixed_params"]["x"] for trial in study.trials]
    assert len(xs) == 10
    assert 0.79 < min(xs) < 0.85

    ours("#space summary").click()
    expect(ours("#space pre")).to_be_visible()
    exec(copied_text(ours, "#space"), {"trial": (trial := optuna.create_study().ask())})
    assert trial.distributions["x"].low <= 0.41 < trial.distributions["x"].high < 0.9


def test_good_ranges_judge_a_choice_with_the_rest_tuned_for_it(shown):
    runs = [studies.run(touchy, 60, seed=seed) for seed in range(3)]
    models = [optuna_pdp.fit(study) for study in runs]
    for model in models:
        good = model.good_ranges()["kind"]
        assert (good.choices, good.chances["tuned"] > 0.9) == (("tuned",), True)
    [row] = [row for row in record_of(models[0], "ranges").rows if row[0] == "kind"]
    cells = shown(runs[0])("#ranges tr").filter(has_text="robust").locator("td")
    assert cells.all_text_contents() == list(row)
    assert int(re.search(r"tuned >?(\d+)%", " ".join(row))[1]) >= 90


def test_a_folded_answer_says_when_to_use_it_and_stays_open_in_the_link(page, shown):
    ours = shown(studies.of_function(lambda a, b: (a - 0.3) ** 2 + 0.01 * b, "ab", 30))
    expect(ours("#clarifying summary")).to_contain_text(VIEWS["clarifying"].occasion)
    assert ours("#clarifying td").count() == 0
    ours("#clarifying summary").press("Enter")
    expect(ours("#clarifying tr")).to_have_count(11)
    page.reload()
    expect(ours("#clarifying tr").last).to_be_visible()
    page.go_back()
    expect(ours("#clarifying table")).to_be_hidden()
