"""The page's answers besides the summary: the comparison, and what to run next."""

import re
import warnings

import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._utils.messages import USE_DEFAULT_MODEL
from optuna_pdp._views import advice as next_runs
from optuna_pdp._views.registry import VIEWS
from tests import studies
from tests.advice.objectives import slow_learner
from tests.dashboard.test_page import download
from tests.dashboard.test_profiler import copied_text, type_in
from tests.views.tools import pure_noise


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
    [anywhere], [best] = (ours.traces("importance", name) for name in ("Anywhere", "Near the best"))
    stated = re.findall(r"(\d+)% \(", ours("#summary tr").nth(1).inner_text())
    assert stated == [f"{100 * bars['x'][-1]:.0f}" for bars in (anywhere, best)]


def test_each_safe_range_holds_the_value_beside_it(shown):
    def objective(trial):  # The best values are the ranges' ends, which round inwards.
        return trial.suggest_float("a", 0.1236, 1) - trial.suggest_float("b", 0, 0.8764)

    study = studies.run(objective, 25)
    study.enqueue_trial({"a": 0.1236, "b": 0.8764})
    study.optimize(objective, n_trials=1)
    ours = shown(study)
    for row in (1, 2):
        _, value, ends, *_ = ours("#summary tr").nth(row).locator("td").all_text_contents()
        low, high = map(float, re.findall(r"[\d.]+", ends))
        assert low <= float(value) <= high


def test_all_advice_follows_a_bound_and_the_copied_trials_fit_the_copied_space(shown):
    ours, study = shown(studies.constrained(40), "&space=1"), optuna.create_study()
    expect(ours("#promising .message")).to_contain_text("improve the Pareto front")
    exec(copied_text(ours, "#space"), {"trial": (trial := optuna.create_study().ask())})
    assert trial.distributions["x"].low <= 0.41 < trial.distributions["x"].high < 0.7

    type_in(ours, "gap at most", "0.2")
    used = ours("#summary tr").filter(has_text=re.compile("^x")).locator("td").nth(1)
    assert 0.79 < float(used.text_content()) < 0.85
    assert ours("#outlook .message").text_content() in ours("#summary").text_content()
    runs, space = (copied_text(ours, card) for card in ("#promising", "#space"))
    for code in (runs, space, copied_text(ours, "#profiler")):
        assert re.match(r"#.*'study'", code)
    exec(runs, {"study": study})
    assert len(study.trials) == 10
    with warnings.catch_warnings():
        warnings.simplefilter("error")  # Optuna warns of a value outside its range.
        exec(space, {"trial": (trial := study.ask())})
    assert 0.7 < trial.distributions["x"].low <= 0.8 <= trial.params["x"] < 0.85


def test_what_next_has_pruned_trials_to_finish_and_marks_long_shots(page, shown, monkeypatch):
    monkeypatch.setattr(next_runs, "long_shots", lambda *_: [False, True] * 5)
    ours = shown(study := studies.run(slow_learner, 50, pruner=optuna.pruners.MedianPruner()))
    outlook = optuna_pdp.fit(study).outlook()
    assert outlook.pruned
    assert outlook.action in ours("#outlook .message").text_content()
    _, rows = download(page, ours("#unfinished .download"))
    assert tuple(int(row["Trial"]) for row in rows) == outlook.pruned
    assert ours("#profile .name").all_text_contents() == ["Objective Value"]
    assert ours("#promising td:first-child").all_text_contents() == ["", "long shot"] * 5

    names = {"study": (other := optuna.create_study())}
    own = other.pruner
    for card in ("#unfinished", "#promising"):
        exec(copied_text(ours, card), names)
    assert (type(other.pruner), names["pruner"]) == (optuna.pruners.NopPruner, own)
    first = study.trials[outlook.pruned[0]].params
    assert other.trials[0].system_attrs["fixed_params"] == first


def test_the_tolerance_sets_the_leeway_and_belongs_to_its_target(page, shown):
    study = studies.of_function(lambda a, b: (a - 0.5) ** 2 + b, "ab", 40)
    ours = shown(study)
    type_in(ours, "Tolerance", "0.04")
    page.reload()
    ours.settle()
    leeway = ours("#summary tr").filter(has_text=re.compile("^a")).locator("td").nth(2)
    ends = [float(end) for end in re.findall(r"[\d.]+", leeway.text_content())]
    reach = ((study.best_params["a"] - 0.5) ** 2 + 0.04) ** 0.5  # as good as the best trial, or so
    assert ends == pytest.approx([0.5 - reach, 0.5 + reach], abs=0.04)
    type_in(ours, "Tolerance", "-1")
    expect(ours("#tolerance")).to_have_value("0.04")
    ours.pick("Target", "trial:failed")
    expect(ours("#tolerance")).to_have_value("")


def test_a_value_outside_the_tried_range_is_named_without_rounding_errors(shown):
    def objective(trial):
        dropout = trial.suggest_float("dropout", 0, 1)
        return 1 / (dropout > 0) * dropout + trial.suggest_float("y", 0, 1)

    study = studies.run(objective, 23)
    study.add_trial(
        optuna.trial.create_trial(
            params={"dropout": 0.0, "y": 0.5},
            distributions=study.trials[0].distributions,
            state=optuna.trial.TrialState.FAIL,
        )
    )
    assert "dropout = 0 lies" in shown(study, "&baseline=23")("#comparison .remarks").text_content()


def test_each_row_of_an_untrusted_models_csv_says_so(page, shown):
    ours = shown(pure_noise())
    for card in ("curves", "importance", "promising", "profiler"):
        _, rows = download(page, ours(f"#{card} .download"))
        [warning] = {row["warning"] for row in rows}
        assert "R²" in warning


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
