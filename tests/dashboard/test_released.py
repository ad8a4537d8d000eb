"""What users stored with release 0.1.0: a storage with its figures, and a link to its page."""

import gzip
from pathlib import Path

import optuna
import optuna_dashboard
import pytest
from playwright.sync_api import expect

from optuna_pdp.dashboard import publish
from tests.dashboard.test_page import visit
from tests.dashboard.test_publish import published

IDS = [f"optuna-pdp-{view}-{n}" for view in ("curves", "importance", "surface") for n in (0, 1)]


@pytest.fixture
def released_url(tmp_path):
    """`studies.constrained(20)`, published by 0.1.0."""
    packed = Path(__file__).parents[1] / "released/published-0.1.0.db.gz"
    (tmp_path / "released.db").write_bytes(gzip.decompress(packed.read_bytes()))
    return f"sqlite:///{tmp_path / 'released.db'}"


@pytest.mark.parametrize("with_our_page", [False, True])
def test_its_figures_are_shown(with_our_page, released_url, page, serve):
    stock = None if with_our_page else optuna_dashboard.wsgi(released_url)
    page.goto(f"{serve(released_url, stock)}/dashboard/studies/1")
    for title in ("Partial Dependence:", "Partial Dependence Surface:", "ARD Importances:"):
        expect(page.locator(".gtitle", has_text=title)).to_have_count(2, timeout=90_000)


def test_publishing_replaces_its_figures_and_adds_none(released_url):
    study = optuna.load_study(study_name="released", storage=released_url)
    assert sorted(published(study)) == IDS
    study.add_trial(study.trials[0])
    publish(study)
    figures = published(study)
    assert sorted(figures) == IDS
    assert all("21 trials" in f["layout"]["annotations"][0]["text"] for f in figures.values())


def test_its_link_opens_the_same_view(released_url, page, serve):
    link = (
        "?target=objective%3A1&surrogate=gp_vfe&band=full&average=3&ice=1&param=y&x=y&y=x"
        "&kind=contour&matrix=1"
    )
    ours = visit(page, serve(released_url), 1, link)
    ours.settle()
    expect(ours("#fit")).to_contain_text("GP-VFE")
    expect(ours("#curves .ytitle")).to_have_text("gap")
    expect(ours("#curves .xtitle")).to_have_text("y")
    expect(ours("#curves .annotation")).to_contain_text("Slice through trial 3. 95% full band")
    assert len(ours.traces("curves")) == len(ours.traces("curves", "ICE")) == 1
    assert ours.traces("surface")[0]["type"] == "contour"
    expect(ours("#surface .xtitle")).to_have_text("y")
    expect(ours("#matrix .plot")).to_be_visible()
