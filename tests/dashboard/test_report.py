"""The report, for somebody who has only the file."""

import json
import re
import shutil
import stat
import subprocess
import sys

import numpy as np
import optuna
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._report import QUESTIONS
from tests import studies
from tests.views.test_unfinished import interrupted
from tests.views.tools import pure_noise, record_of, says, verdict_of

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
    assert page.locator(".summary :is(section, .scrolls)").evaluate_all(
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


def several_objectives():
    def objective(trial):
        x = trial.suggest_float("learning_rate", 0, 1)
        y = trial.suggest_float("weight_decay", 0, 1)
        return x + y, 1 - x, (y - 0.5) ** 2

    names = ["validation_cross_entropy", "seconds", "<i>size"]
    study_name = "resnet_on_cifar_with_strong_augmentation"
    return studies.run(
        objective, 30, directions=["minimize"] * 3, names=names, study_name=study_name
    )


def test_each_objective_has_links_and_headings_before_any_figure_is_drawn(page, tmp_path):
    study = several_objectives()
    opened(page, study, tmp_path)
    for name in study.metric_names:
        links = page.locator(".contents li", has_text=name).locator("a")
        assert links.first.text_content() == name
        chapters = set(links.evaluate_all("links => links.map(link => link.hash)"))
        assert len(chapters) == 4
        for chapter in chapters:
            assert page.locator(f"{chapter} > h3").text_content() == f"For {name}"
            figures = page.locator(f"{chapter} script").all_text_contents()
            titles = [json.loads(figure)["layout"]["title"]["text"] for figure in figures]
            assert all(studies.plain(title).endswith(name) for title in titles)
        links.first.click()
        expect(page.get_by_role("heading", name=f"For {name}").first).to_be_in_viewport()
    assert (
        page.evaluate("""() => {
        getSelection().selectAllChildren(document.querySelector("#matters"));
        return find("For validation_cross_entropy") && getSelection().anchorNode.parentNode.tagName;
    }""")
        == "H3"
    )
    targets = page.locator("a[href]").evaluate_all("links => links.map(link => link.hash)")
    assert {page.locator(target).count() for target in targets} == {1}


def test_the_section_on_trust_opens_with_the_verdict_and_every_note(page, tmp_path):
    model = optuna_pdp.fit(interrupted([optuna.TrialPruned]))
    opened(page, model, tmp_path)
    opening = page.locator("#trust + .views > *").first.inner_text()
    summary = model.summary().to_dict()
    assert opening.startswith(f"Trust: {summary['trust']}.")
    assert summary["notes"]
    assert all(says(opening, text) for text in (verdict_of(model), *summary["notes"]))


# The words of headings that lie on two lines. A name may break after an underscore.
BROKEN_WORDS = """(headings) => headings.flatMap((heading) => {
  const broken = [];
  const texts = document.createTreeWalker(heading, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    for (const { 0: word, index } of texts.currentNode.data.matchAll(/[a-z]+/gi)) {
      const range = new Range();
      range.setStart(texts.currentNode, index);
      range.setEnd(texts.currentNode, index + word.length);
      if (new Set([...range.getClientRects()].map(({ top }) => top)).size > 1) broken.push(word);
    }
  }
  return broken;
})"""
SIGNS_ARE_RIGHT = """() => [...document.querySelectorAll("table")].every((table) => {
  if (!table.checkVisibility()) return true;
  const isCut = table.getBoundingClientRect().width > table.parentNode.clientWidth + 1;
  const sign = table.parentNode.previousElementSibling;
  return isCut === Boolean(sign?.matches(".sideways") && !sign.hidden);
})"""


def test_on_a_phone_headings_keep_their_words_and_a_cut_table_says_so(page, tmp_path):
    page.set_viewport_size({"width": 390, "height": 800})
    opened(page, several_objectives(), tmp_path)
    assert page.locator("h1, h2, h3, h4, th").evaluate_all(BROKEN_WORDS) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    sign = page.locator(".summary .sideways")
    expect(sign).to_be_visible()
    page.wait_for_function(SIGNS_ARE_RIGHT)

    page.set_viewport_size({"width": 1400, "height": 800})
    page.add_style_tag(content="body { max-width: none }")
    expect(sign).to_be_hidden()
    page.wait_for_function(SIGNS_ARE_RIGHT)


@pytest.mark.parametrize("is_fitted", [False, True])
def test_it_takes_the_rounds_of_a_search(page, tmp_path, is_fitted):
    rounds = [
        studies.of_function(lambda x, y: (x - 0.5) ** 2 + y, "xy", 15, seed=seed, study_name=name)
        for seed, name in enumerate(["<early>", "late"])
    ]
    model = optuna_pdp.fit(rounds)
    opened(page, model if is_fitted else rounds, tmp_path)
    best = min(rounds, key=lambda study: study.best_value)
    label = f"{best.study_name}, trial {best.best_trial.number}"
    expect(page.locator(".summary")).to_contain_text(f"Use {label}")
    expect(page.locator("h1")).to_contain_text("<early>")
    expect(page.locator("h1 + p")).to_contain_text("30 trials")
    assert re.findall(r"(?i)(?<!, )trial \d+", page.locator("body").inner_text()) == []
