import json
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import optuna
import optuna_dashboard
import pytest
from optuna_dashboard._custom_plot_data import get_plotly_graph_objects
from playwright.sync_api import expect
from plotly.graph_objects import Figure

import optuna_pdp
from optuna_pdp._storage import open_storage
from optuna_pdp.dashboard import PublishCallback, _publish, publish
from tests import studies
from tests.dashboard.databases import store
from tests.plotly.test_rendering import show

IDS = [f"optuna-pdp-{view}-0" for view in ("curves", "importance", "surface")]


def attributes(study):
    return dict(study._storage.get_study_system_attrs(study._study_id))


def published(study):
    return {
        key: json.loads(text) for key, text in get_plotly_graph_objects(attributes(study)).items()
    }


def bowl(trial):
    return trial.suggest_float("x", -1, 1) ** 2 + trial.suggest_float("y", 0, 1)


@pytest.mark.slow
def test_publishing_again_replaces_under_the_same_ids(url):
    study = studies.run(bowl, 15, storage=url, names=["損失"])
    publish(study)
    assert sorted(published(study)) == IDS
    assert _publish.publish_figures(study) == "already up to date"
    study.optimize(bowl, n_trials=5)
    publish(study)
    figures = published(study)
    assert sorted(figures) == IDS
    assert all("20 trials" in f["layout"]["annotations"][0]["text"] for f in figures.values())


@pytest.mark.slow
def test_published_figures_stay_small_as_the_study_grows():
    sizes = []
    for n_trials in (150, 900):
        publish(study := studies.run(bowl, n_trials))
        sizes.append(len(attributes(study)))
    assert sizes[1] <= sizes[0] + 2 < 60


@pytest.mark.slow
def test_a_write_that_fails_half_way_leaves_the_old_figures(url, monkeypatch):
    study = studies.run(bowl, 12, storage=url)
    publish(study)
    before, original = attributes(study), optuna.storages.RDBStorage.set_study_system_attr

    def failing(self, study_id, key, value):
        if key.endswith("surface-0:3"):
            raise OSError("disk full")
        original(self, study_id, key, value)

    study.optimize(bowl, n_trials=2)
    monkeypatch.setattr(optuna.storages.RDBStorage, "set_study_system_attr", failing)
    with pytest.raises(OSError, match="disk full"):
        publish(study)
    assert attributes(study) == before


WRITER = """
import sys, optuna, plotly.graph_objects as go
from optuna_pdp._storage import open_storage
from optuna_pdp.dashboard._publish import store_figures
import optuna_dashboard
study = optuna.load_study(study_name="shared", storage=open_storage(sys.argv[1]))
print(flush=True); input()
for turn in range(8):
    mark = int(sys.argv[2]) + turn
    store_figures(study, {"figure": go.Figure(go.Scatter(y=[mark] * (9000 + mark * 9)))})
"""


def race(address):
    study = optuna.create_study(study_name="shared", storage=open_storage(address))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, address, n], **pipes) for n in ("10", "90")
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.write(b"\n")
        writer.stdin.flush()
    for writer in writers:
        writer.communicate()
        assert writer.returncode == 0
    return set(published(study)["figure"]["data"][0]["y"])


@pytest.mark.slow
def test_two_processes_leave_one_whole_figure_in_a_database(url):
    assert race(url) in ({17}, {97})


@pytest.mark.slow
def test_two_processes_leave_one_whole_figure_in_a_journal(tmp_path):
    (tmp_path / "journal").touch()
    assert race(str(tmp_path / "journal")) in ({17}, {97})


def test_the_callback_keeps_to_its_share_of_the_time(monkeypatch):
    clock = SimpleNamespace(now=0.0, publishing=0.0)

    def takes_a_second(study):
        clock.now += 1
        clock.publishing += 1

    def objective(trial):
        clock.now += 0.5
        return 0

    monkeypatch.setattr(_publish, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(_publish, "publish_figures", takes_a_second)
    optuna.create_study().optimize(objective, n_trials=400, callbacks=[PublishCallback()])
    assert clock.publishing / clock.now == pytest.approx(0.05, abs=0.005)


@pytest.mark.slow
def test_the_callback_works_in_threads_and_after_pickling(sqlite_url):
    study = optuna.create_study(storage=sqlite_url)
    callback = pickle.loads(pickle.dumps(PublishCallback(time_share=1)))
    study.optimize(bowl, n_trials=24, n_jobs=3, callbacks=[callback])
    assert sorted(published(study)) == IDS


def test_a_failure_never_ends_the_optimisation(monkeypatch, caplog):
    monkeypatch.setattr(_publish, "store_figures", lambda *_: 1 / 0)
    study = optuna.create_study()
    study.optimize(bowl, n_trials=15, callbacks=[PublishCallback()])
    assert len(study.trials) == 15
    assert "Publishing failed" in caplog.text


def test_the_stock_dashboard_shows_them(page, serve, sqlite_url):
    number = store(studies.run(bowl, 30), sqlite_url)
    publish(study := optuna.load_study(study_name="study", storage=sqlite_url))
    page.goto(f"{serve(application=optuna_dashboard.wsgi(sqlite_url))}/dashboard/studies/{number}")
    for title in ("Partial Dependence:", "Partial Dependence Surface:", "Importances:"):
        expect(page.locator(".gtitle", has_text=title)).to_be_visible(timeout=90_000)
    plot = page.locator(".js-plotly-plot", has_text="Partial Dependence:")
    drawn = plot.evaluate("plot => plot.data.find(t => t.name === 'Partial dependence').y")
    np.testing.assert_allclose(drawn, optuna_pdp.fit(study).partial_dependence("x").mean)


def test_a_card_with_long_choices_keeps_panels_that_can_be_read(page, tmp_path):
    models = [f"microsoft/deberta-v3-{size}" for size in ("xsmall", "small", "base", "large")]

    def objective(trial):
        numbers = [trial.suggest_float(name, 1000, 21000) for name in "abcd"]
        return models.index(trial.suggest_categorical("model", models)) + sum(numbers) / 2e4

    publish(study := studies.run(objective, 40))
    layout = published(study)[IDS[0]]["layout"]
    room = 450 - layout["margin"]["t"] - layout["margin"]["b"]
    assert np.ptp(layout["yaxis"]["domain"]) * room >= 90
    assert min(layout["font"]["size"], layout["annotations"][0]["font"]["size"]) >= 12
    assert "scene" not in published(study)["optuna-pdp-surface-0"]["layout"]
    card = Figure(published(study)[IDS[0]]).update_layout(width=540, height=450)
    show(page, card, tmp_path)
    ticks = [axis.locator("text").count() for axis in page.locator(".xaxislayer-above").all()]
    assert len(ticks) > 1
    assert min(ticks) >= 2
