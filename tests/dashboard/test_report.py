"""The report, for somebody who has only the file."""

import re
import shutil
import stat
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._report import QUESTIONS
from tests import studies
from tests.views.tools import pure_noise, record_of, says

NAMES = [f"parameter_{letter}" for letter in "abcdefghijklmnopqrst"]


def opened(page, source, tmp_path):
    optuna_pdp.write_report(source, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())


def test_it_links_to_its_sections_and_draws_them_as_they_come_into_view(page, tmp_path):
    opened(page, studies.of_function(lambda x, y: (x + y) / (x < 0.7), "xy", 60), tmp_path)
    assert (
        re.findall(r"\s--\w+|\w+\.\w+\(\)|fit\(|target=", page.locator("body").inner_text()) == []
    )
    targets = page.locator("a[href]").evaluate_all("links => links.map(link => link.hash)")
    assert [page.locator(target).text_content() for target in targets] == list(QUESTIONS.values())
    failures = page.locator("#trust + .views .gtitle", has_text="Where Runs Fail")
    page.wait_for_timeout(500)
    assert failures.count() == 0
    page.get_by_role("link", name=QUESTIONS["trust"]).click()
    expect(failures).to_be_in_viewport()
    assert all(page.locator("figcaption p").all_text_contents())
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".summary section").evaluate_all(
        "parts => parts.every((part) => part.scrollWidth <= part.clientWidth)"
    )


def test_a_reader_unfolds_another_baseline_the_retuned_curves_and_the_clarifying_trials(
    page, tmp_path
):
    study = studies.of_function(lambda x, y: (x - 0.5) ** 2 + y, "xy", 31)
    opened(page, study, tmp_path)
    page.locator("summary", has_text="Retuned").click()
    expect(page.locator(".gtitle", has_text="Retuned")).to_be_visible()
    fold = page.locator("details", has_text="a typical one")
    fold.locator("summary").click()
    number = int(re.search(r"\d+", fold.locator("summary").text_content())[0])
    assert sum(trial.value < study.trials[number].value for trial in study.trials) in (15, 16)
    expect(fold.locator(".ytick text").first).to_contain_text(f"{study.trials[number].value:.4g}")
    space, clarifying = (
        page.locator(f"#next + .views .fold {tag}").first for tag in ("pre", "table")
    )
    expect(page.locator("#next + .views > section tr").last).to_be_visible()
    expect(space).to_be_hidden()
    expect(clarifying).to_be_hidden()
    page.locator("summary", has_text="Clarifying Trials").click()
    expect(clarifying).to_be_visible()


def test_each_figure_of_an_untrusted_objective_warns(page, tmp_path):
    noise = pure_noise().trials

    def objective(trial):
        given = noise[trial.number]
        cost = sum(trial.suggest_float(name, 0, 1) for name in given.params)
        return cost, given.value

    study = studies.run(objective, 0, directions=["minimize"] * 2, names=["cost", "noise"])
    for trial in noise:
        study.enqueue_trial(trial.params)
    study.optimize(objective, n_trials=len(noise))
    captions = {
        name: record_of(optuna_pdp.fit(study, target=name), "model").caption
        for name in study.metric_names
    }
    assert [caption.is_trusted for caption in captions.values()] == [True, False]
    opened(page, study, tmp_path)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    warned = set()
    for figure in page.locator("figure:visible").all():
        name = figure.locator(".gtitle").text_content().split()[-1]
        drawn = " ".join(figure.locator(".annotation").all_text_contents())
        is_ard = "Importances" in figure.locator(".gtitle").text_content()  # always with its R²
        warned.add((name, is_ard, says(drawn, captions[name].verdict)))
    assert {(name, is_ard) for name, is_ard, is_said in warned if not is_said} == {("cost", False)}
    assert len(warned) == 4


@pytest.mark.chromium
def test_twenty_parameters_print_whole_and_readable(page, tmp_path):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext on the PATH (Debian: apt-get install poppler-utils)")
    study = studies.of_function(lambda *x: np.arange(1, 21) ** 2 @ x, NAMES, 60)
    opened(page, study, tmp_path)
    page.pdf(path=tmp_path / "report.pdf", format="A4")
    headings = set(page.locator("h2, h3, h4").all_text_contents())

    def printed(*options):
        command = ["pdftotext", *options, tmp_path / "report.pdf", "-"]
        return subprocess.check_output(command, encoding="utf-8")

    sheets = [sheet.strip().splitlines() for sheet in printed("-layout").split("\f")[:-1]]
    assert [sheet[-1] for sheet in sheets if sheet[-1].strip() in headings] == []
    assert printed().count("Partial Dependence: Objective Value") == 2
    assert "Interactions: Objective Value" in printed()
    word = r'xMin="(.*?)" yMin="(.*?)" xMax="(.*?)" yMax="(.*?)">parameter_'
    boxes = np.array(re.findall(word, printed("-bbox")), dtype=float)
    assert (boxes[:, 2:] - boxes[:, :2]).min() > 7  # points


@pytest.mark.skipif(sys.platform == "win32", reason="modes are those of Unix")
def test_replacing_a_file_keeps_its_mode(tmp_path):
    (path := tmp_path / "report.html").touch(0o600)
    optuna_pdp.write_report(studies.of_function(np.sin, "x", 12), path)
    assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_size > 0) == (0o600, True)
