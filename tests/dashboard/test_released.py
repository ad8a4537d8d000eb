"""What users stored with earlier releases: storages with their figures, and links to the page."""

import gzip
from pathlib import Path

import optuna
import optuna_dashboard
import pytest
from playwright.sync_api import expect

from optuna_pdp.dashboard import publish
from tests import studies
from tests.dashboard.databases import store
from tests.dashboard.test_page import visit
from tests.dashboard.test_publish import published
from tests.dashboard.test_use import ranges

IDS = [f"optuna-pdp-{view}-{n}" for view in ("curves", "importance", "surface") for n in (0, 1)]


@pytest.fixture(params=["0.1.0", "0.2.0"])
def released_url(request, tmp_path):
    """`studies.constrained(20)`, published by that release."""
    packed = Path(__file__).parents[1] / f"released/published-{request.param}.db.gz"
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


def test_a_link_of_the_first_format_opens_the_same_view(released_url, page, serve):
    link = (
        "?target=objective%3A1&surrogate=gp_vfe&band=full&average=3&ice=1&param=y&x=y&y=x"
        "&kind=contour&matrix=1"
    )
    ours = visit(page, serve(released_url), 1, link)
    ours.settle()
    expect(ours("#fit")).to_contain_text("GP-VFE")
    expect(ours("#curves .ytitle")).to_have_text("gap")
    expect(ours("#curves .xtitle")).to_have_text("y")
    expect(ours("#curves .remarks")).to_contain_text("Slice through trial 3. 95% full band")
    assert len(ours.traces("curves")) == len(ours.traces("curves", "ICE")) == 1
    assert ours.traces("surface")[0]["type"] == "contour"
    expect(ours("#surface .xtitle")).to_have_text("y")
    expect(ours("#matrix .plot")).to_be_visible()


def test_a_link_of_the_second_format_keeps_its_zooms_and_model_settings(page, serve, sqlite_url):
    link = (
        "?log=1&outliers=keep&pruned=ignore&nuisance=inert&average=retuned&kind=contour"
        "&zoom=curves+2+4+layers+linear&zoom=curves+3+6+depth+if+kind+%3D+tree+linear"
    )
    number = store(studies.run(studies.mixed, 40), sqlite_url)
    ours = visit(page, serve(sqlite_url), number, link)
    ours.settle()
    expect(ours("#fit")).to_contain_text("fitted to the logarithm")
    expect(ours("#curves .remarks")).to_contain_text("retuned")
    shown = {title.partition("<br>")[0]: ends for title, ends in ranges(ours).items()}
    assert (shown["layers"], shown["depth"], "inert" in shown) == ([2, 4], [3, 6], False)
    assert [ours(f"#{key}").input_value() for key in ("outliers", "pruned")] == ["keep", "ignore"]
