"""What users stored with earlier releases: storages with their figures, and links to the page."""

import gzip
from pathlib import Path

import numpy as np
import optuna
import optuna_dashboard
import pytest
from playwright.sync_api import expect

import optuna_pdp
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp.dashboard import publish
from tests import studies
from tests.dashboard.databases import store
from tests.dashboard.test_page import download, visit
from tests.dashboard.test_profiler import copied
from tests.dashboard.test_publish import published
from tests.dashboard.test_use import ranges
from tests.views.tools import record_of, verdict_of

IDS = [f"optuna-pdp-{view}-{n}" for view in ("curves", "importance", "surface") for n in (0, 1)]


def unpacked(release, folder):
    """`studies.constrained(20)`, published by that release."""
    packed = Path(__file__).parents[1] / f"released/published-{release}.db.gz"
    (folder / "released.db").write_bytes(gzip.decompress(packed.read_bytes()))
    return f"sqlite:///{folder / 'released.db'}"


@pytest.fixture(params=["0.1.0", "0.2.0", "0.3.0", "0.4.0"])
def released_url(request, tmp_path):
    return unpacked(request.param, tmp_path)


@pytest.mark.parametrize("with_our_page", [False, True])
def test_its_figures_are_shown(with_our_page, released_url, page, serve):
    stock = None if with_our_page else optuna_dashboard.wsgi(released_url)
    page.goto(f"{serve(released_url, stock)}/dashboard/studies/1")
    for title in ("Partial Dependence:", "Partial Dependence Surface:", "Importances:"):
        expect(page.locator(".gtitle", has_text=title)).to_have_count(2, timeout=90_000)


@pytest.mark.slow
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
    study = optuna.load_study(study_name="released", storage=released_url)
    model = optuna_pdp.fit(study, target="gap", surrogate="gp_vfe")
    expect(ours("#fit")).to_have_text(verdict_of(model))
    expect(ours("#curves .ytitle")).to_have_text("gap")
    expect(ours("#curves .xtitle")).to_have_text("y")
    curves = record_of(
        model, "curves", names=["y"], band="full", average_over=study.trials[3], ice=True
    )
    expect(ours("#curves .remarks")).to_have_text(curves.caption.all_remarks)
    np.testing.assert_allclose(ours.traces("curves")[0]["y"], curves.curves[0].mean)
    assert len(ours.traces("curves")) == len(ours.traces("curves", "ICE")) == 1
    assert ours.traces("surface")[0]["type"] == "contour"
    expect(ours("#surface .xtitle")).to_have_text("y")
    expect(ours("#matrix .plot")).to_be_visible()


def test_a_link_of_the_second_format_keeps_its_zooms_and_model_settings(page, serve, sqlite_url):
    link = (
        "?log=1&outliers=keep&pruned=ignore&nuisance=inert&average=retuned&kind=contour"
        "&zoom=curves+2+4+layers+linear&zoom=curves+3+6+depth+if+kind+%3D+tree+linear"
    )
    number = store(study := studies.run(studies.mixed, 40), sqlite_url)
    ours = visit(page, serve(sqlite_url), number, link)
    ours.settle()
    model = optuna_pdp.fit(
        study, log_target=True, outliers="keep", pruned="ignore", nuisance="inert"
    )
    curves = record_of(model, "curves", average_over="retuned")
    expect(ours("#fit")).to_have_text(verdict_of(model))
    expect(ours("#curves .remarks")).to_have_text(curves.caption.all_remarks)
    shown = {title.partition("<br>")[0]: ends for title, ends in ranges(ours).items()}
    assert (shown["layers"], shown["depth"], "inert" in shown) == ([2, 4], [3, 6], False)
    assert [ours(f"#{key}").input_value() for key in ("outliers", "pruned")] == ["keep", "ignore"]


@pytest.mark.parametrize(
    ("rest", "average", "layers"),
    [("", "retuned", [2, 4]), ("&zoom=curves+1+3+layers+linear", "trials", [1, 3])],
)
def test_a_zoom_into_the_retuned_card_opens_on_the_retuned_curves(rest, average, layers, shown):
    ours = shown(studies.run(studies.mixed, 30), f"&zoom=retuned+2+4+layers+linear{rest}")
    assert (ours("#average").input_value(), ranges(ours)["layers"]) == (average, layers)


def test_a_link_of_the_third_format_keeps_its_setting_bounds_and_comparison(page, serve, tmp_path):
    link = (
        "?kind=contour&x=x&y=y&unasked=1&changes=ignore&min.1=0.1&max.1=0.3&tol.x=0.02"
        "&start=7&set.y=0.25&baseline=4&other=9&clarifying=1"
    )
    url = unpacked("0.3.0", tmp_path)
    study = optuna.load_study(study_name="released", storage=url)
    ours = visit(page, serve(url), 1, link)
    ours.settle()
    assert ours("#changes").input_value() == "ignore"
    assert ours("#clarifying table").is_visible()
    assert {ours(f"#surface .{axis}title").text_content() for axis in "xy"} == {"x", "y"}

    x = study.trials[7].params["x"]
    assert copied(ours) == {"x": x, "y": 0.25}
    expected = list(map(float, ours("#profile .expected").all_text_contents()))
    assert expected == pytest.approx([x + 0.25, 1 - x, 0.4 - x], abs=0.05)

    labels = ("gap at least", "gap at most", "Tolerance of x")
    assert [ours.control(label).input_value() for label in labels] == ["0.1", "0.3", "0.02"]
    tried = record_of(
        optuna_pdp.fit(study, target="cost", changes="ignore"),
        "profiler",
        requirements=Requirements(((1, (0.1, 0.3)),), tolerances=(("x", 0.02),)),
        start_trial=7,
        changes=(("y", "0.25"),),
    )
    assert ours("#findings").text_content() == " ".join(tried.findings)
    _, promising = download(page, ours("#promising .download"))
    assert [float(row["x"]) for row in promising] == pytest.approx([0.8] * 10, abs=0.12)

    _, steps = download(page, ours("#comparison .download"))
    assert (steps[0]["step"], steps[-1]["step"]) == ("Trial 4", "Trial 9")


def test_a_link_of_the_fourth_format_keeps_its_pin_retuning_and_tolerance(page, serve, tmp_path):
    link = "?kind=contour&average=retuned&tolerance=0.2&start=3&set.x=0.7&pin=x&retune=1"
    url = unpacked("0.4.0", tmp_path)
    ours = visit(page, serve(url), 1, link)
    ours.settle()
    assert ours.control("Pin x").is_checked()
    assert not ours.control("Pin y").is_checked()
    assert ours.control("Tolerance").input_value() == "0.2"
    assert ours("#average").input_value() == "retuned"

    # The cost is x + y, so the best of the rest takes y down from trial 3's 0.89.
    assert copied(ours) == {"x": 0.7, "y": pytest.approx(0, abs=0.15)}
    expect(ours("#profile .gain").first).to_contain_text("trial 3")

    study = optuna.load_study(study_name="released", storage=url)
    model = optuna_pdp.fit(study, target="cost", tolerance=0.2)
    retuned = record_of(model, "curves", average_over="retuned")
    drawn = ours.traces("curves")[0]["y"]
    np.testing.assert_allclose(np.array(drawn, dtype=float), retuned.curves[0].mean)
    leeway_legend = ours("#profiler span:has(> i.leeway)").text_content()
    assert "under 0.2," in leeway_legend
