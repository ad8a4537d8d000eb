"""The fields that take a table's row, a step, a noise or a tolerance."""

import re

import numpy as np
import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from tests import studies
from tests.dashboard.client import ask, curve_of
from tests.dashboard.databases import store
from tests.dashboard.test_page import forgive
from tests.dashboard.test_profiler import copied, type_in

XS = np.random.default_rng(0).uniform(size=(20, 2)).round(3).tolist()


def table(folder, names=None):
    lines = [f"{x},{y},{(x - 0.4) ** 2 + y:.4f}" for x, y in XS]
    lines = ["x,y,loss", *lines]
    if names:
        lines = [f"{name},{line}" for name, line in zip(["run", *names], lines, strict=True)]
    (folder / "runs.csv").write_text("\n".join(lines))
    return optuna_pdp.study_from_table(folder / "runs.csv", target="loss", direction="minimize")


def in_link(page, key):
    return page.evaluate("key => new URLSearchParams(location.hash.slice(1)).get(key)", key)


def test_the_row_that_the_summary_names_is_the_one_that_loads(page, shown, tmp_path):
    ours = shown(table(tmp_path), "&start=0&baseline=1&average=2")
    shown_rows = [
        ours.control(label).input_value() for label in ("Load row", "Baseline row", "Row")
    ]
    assert shown_rows == ["2", "3", "4"]  # The file's first line is its header.
    assert list(copied(ours).values()) == XS[0]

    row = re.search(r"row (\d+)", ours("#summary .text").inner_text())[1]
    lines = (tmp_path / "runs.csv").read_text().splitlines()
    type_in(ours, "Load row", row)
    assert list(copied(ours).values()) == [float(x) for x in lines[int(row) - 1].split(",")[:2]]
    assert f"row {row}" in ours("#findings").text_content()

    type_in(ours, "Baseline row", "row 21")
    type_in(ours, "Compared row", "7")
    type_in(ours, "Row", "9")
    labels = ours("#comparison .ytick text")
    expect(labels.first).to_contain_text("Row 21")
    expect(labels.last).to_contain_text("Row 7")
    assert [in_link(page, key) for key in ("baseline", "other", "average")] == ["19", "5", "7"]
    expect(ours("#curves .remarks")).to_contain_text("row 9")

    for label, before in (("Load row", row), ("Baseline row", "21"), ("Row", "9")):
        type_in(ours, label, "1")
        expect(ours(".refused:not(:empty)")).to_contain_text("no row “1”")
        expect(ours.control(label)).to_have_value(before)


def test_a_row_with_a_name_loads_by_it_and_a_later_trial_by_its_number(shown, tmp_path):
    study = table(tmp_path, [f"run-{20 - index:02}" for index in range(20)])
    later = optuna.trial.create_trial(
        params={"x": 0.5, "y": 0.5}, distributions=study.trials[0].distributions, value=0.51
    )
    study.add_trial(later)
    ours = shown(study)
    for text, values in (("run-07", XS[13]), ("trial 20", [0.5, 0.5])):
        type_in(ours, "Load row", text)
        assert list(copied(ours).values()) == values
        expect(ours.control("Load row")).to_have_value(text)


@pytest.mark.slow
def test_a_step_between_the_reports_is_refused(serve, sqlite_url):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        for step in (10, 20, 30):
            trial.report(x + 1 / step, step)
        return x

    number, server = store(studies.run(objective, 12), sqlite_url), serve(sqlite_url)
    assert ask(server, f"{number}/model?step=20")[0] == 200
    for step, nearest in ((5, 10), (18, 20), (31, 30)):
        status, answer = ask(server, f"{number}/model?step={step}")
        assert (status, "“Step”" in answer["error"]) == (400, True)
        assert f"nearest is at {nearest}" in answer["error"]


def noisy():
    random = np.random.default_rng(0)

    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        trial.set_user_attr("sd", 0.3)
        trial.set_user_attr("folds", [0.0, 0.08])  # with a standard error of 0.04
        return (x - 0.4) ** 2 + random.normal(0, 0.02), 1 - x

    return studies.run(objective, 25, directions=["minimize"] * 2)


@pytest.mark.slow
def test_the_noise_is_the_scripts(serve, sqlite_url):
    study = noisy()
    number, server = store(study, sqlite_url), serve(sqlite_url)
    usual = curve_of(ask(server, f"{number}/curves")[1])
    expected = optuna_pdp.fit(study, target=0, noise=0.3).partial_dependence("x").mean
    assert not np.allclose(usual, expected, atol=1e-3)
    for noise in ("0.3", "sd"):
        drawn = curve_of(ask(server, f"{number}/curves?noise={noise}")[1])
        np.testing.assert_allclose(drawn, expected, atol=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("label", ["Noise", "Tolerance"])
def test_a_bad_size_in_a_link_is_refused_by_its_controls_name(serve, sqlite_url, label):
    number, server = store(noisy(), sqlite_url), serve(sqlite_url)
    for text in ("-1", "nan", "inf", "0,5", "missing"):
        status, answer = ask(server, f"{number}/model?{label.lower()}={text}")
        assert (status, f"“{label}”" in answer["error"]) == (400, True)


def test_noise_and_tolerance_take_a_name_stay_in_the_link_and_go_with_their_target(page, shown):
    ours = shown(noisy())
    type_in(ours, "Tolerance", "folds")
    expect(ours("#profiler-legend")).to_contain_text("under 0.04")
    type_in(ours, "Noise", "sd")
    type_in(ours, "Noise", "-2")
    expect(ours("#controls .refused")).to_contain_text("Noise")
    page.reload()
    ours.settle()
    assert [ours(field).input_value() for field in ("#noise", "#tolerance")] == ["sd", "folds"]
    expect(ours("#changed")).to_contain_text("2")

    ours.control("Noise").fill("sf")
    ours.control("Noise").press("Enter")
    expect(ours("#problem")).to_contain_text("'sf'")
    type_in(ours, "Noise", "0")
    ours.pick("Target", "objective:1")
    assert [in_link(page, key) for key in ("noise", "tolerance")] == [None, None]
    forgive(page, 400)
