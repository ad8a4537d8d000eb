import csv
import io
import json
import os
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._analysis.importance import SampledAnova
from optuna_pdp._views.registry import VIEWS
from optuna_pdp.dashboard import _api, _jobs
from optuna_pdp.dashboard._answers import to_csv
from tests import studies
from tests.dashboard.client import ask, curve_of, fetch, running, wait_until
from tests.dashboard.databases import execute, free_port, store, with_schema
from tests.tables.tools import EXAMPLES
from tests.views.tools import verdict_of


def line(slope, n_trials=15):
    return studies.of_function(lambda x, y: slope * x + y, "xy", n_trials)


@pytest.fixture
def fits(monkeypatch):
    """Records the server's fits, which wait while `gate` is closed."""
    original = _api.fit_study

    def recording(snapshot, settings, target):
        recording.started.append(settings.surrogate)
        recording.gate.wait(60)
        return original(snapshot, settings, target)

    recording.started, recording.gate = [], threading.Event()
    recording.gate.set()
    monkeypatch.setattr(_api, "fit_study", recording)
    yield recording
    recording.gate.set()


@pytest.mark.slow
def test_every_view_is_served_with_the_scripts_numbers(url, serve):
    study = studies.constrained(25)
    number, server = store(study, url, "名前 <b>"), serve(url)
    about = ask(server, number)[1]
    assert about["name"] == "名前 <b>"
    assert [label for _, label in about["targets"]][:4] == ["cost", "gap", "Constraint 0", "size"]
    for view in VIEWS:
        status, answer = ask(server, f"{number}/{view}?kind=contour")
        assert (status, "message" in answer) == (200, False)
    drawn = curve_of(ask(server, f"{number}/curves?target=attribute:size&param=y")[1])
    np.testing.assert_allclose(
        drawn, optuna_pdp.fit(study, target="size").partial_dependence("y").mean, atol=1e-3
    )


@pytest.mark.slow
def test_new_trials_and_a_study_made_again_are_noticed(url, serve):
    number, server = store(line(1), url), serve(url)
    assert np.ptp(curve_of(ask(server, f"{number}/curves?param=x")[1])) < 1.1
    optuna.delete_study(study_name="study", storage=url)
    assert ask(server, f"{number}/curves")[0] == 404
    number = store(line(9), url)
    assert np.ptp(curve_of(ask(server, f"{number}/curves?param=x&seen=15")[1])) > 7
    revision = ask(server, number)[1]["revision"]
    optuna.load_study(study_name="study", storage=url).add_trials(line(9, 17).trials[15:])
    assert ask(server, number)[1]["revision"] != revision
    assert "17 trials" in ask(server, f"{number}/model")[1]["fit"]


@pytest.mark.slow
def test_a_study_made_again_with_the_same_first_trials_is_noticed(sqlite_url, serve):
    first = line(1)
    number, server = store(first, sqlite_url), serve(sqlite_url)
    assert ask(server, f"{number}/model")[1]["fit"] == verdict_of(optuna_pdp.fit(first))
    optuna.delete_study(study_name="study", storage=sqlite_url)
    optuna.create_study(study_name="study", storage=sqlite_url).add_trials(first.trials[:12])
    assert "12 trials" in ask(server, f"{number}/model?seen=12")[1]["fit"]


def test_equal_requests_share_a_fit_and_other_views_reuse_it(sqlite_url, serve, fits):
    number, server = store(line(1), sqlite_url), serve(sqlite_url)
    queries = ["", "", "", "band=full", "param=y", "average=best", "ice=1"]
    with ThreadPoolExecutor(len(queries)) as pool:
        answers = list(pool.map(lambda query: ask(server, f"{number}/curves?{query}"), queries))
    assert [status for status, _ in answers] == [200] * len(queries)
    assert fits.started == ["auto"]


@pytest.mark.slow
def test_fits_are_limited_and_the_dashboard_answers_meanwhile(sqlite_url, serve, fits):
    number, server = store(line(1), sqlite_url), serve(sqlite_url)
    fits.gate.clear()
    for surrogate in studies.SURROGATES:
        assert fetch(f"{server}/pdp/api/studies/{number}/curves?surrogate={surrogate}")[0] == 202
    assert len(fits.started) == _jobs.MOST_AT_ONCE
    assert fetch(f"{server}/api/studies/{number}")[0] == 200
    fits.gate.set()
    assert ask(server, f"{number}/curves?surrogate=gp_moe")[0] == 200


def test_the_cache_forgets_the_oldest_fit(sqlite_url, serve, fits, monkeypatch):
    monkeypatch.setattr(_api, "MOST_FITS", 2)
    number, server = store(line(1), sqlite_url), serve(sqlite_url)
    for surrogate in ("ridge", "gp_vfe", "ridge", "gp_fitc", "ridge", "gp_vfe"):
        ask(server, f"{number}/model?surrogate={surrogate}")
    assert fits.started == ["ridge", "gp_vfe", "gp_fitc", "gp_vfe"]


def test_bad_requests_get_their_cause(url, serve):
    number, server = store(line(1), url), serve(url)
    causes = {
        "surrogate=svm": "surrogate must be one of",
        "surrogate=ridge&band=full": "no 'full' band",
        "param=z": "'z' does not exist",
        "x=x&y=x": "given twice",
        "x=x": "both x and y",
        "target=objective:7": "no target 'objective:7'",
        "average=99": "no trial 99",
        "width=%C2%B2": "width must be a whole number",
        "colour=red": "key must be one of",
    }
    for query, cause in causes.items():
        status, answer = ask(server, f"{number}/curves?{query}")
        assert (status, cause in answer["error"]) == (400, True), answer
    assert [ask(server, path)[0] for path in (999, 10**30, "x", f"{number}/nothing")] == [404] * 4
    assert fetch(f"{server}/pdp/../_api.py")[0] == 404
    assert fetch(f"{server}/pdp/api/studies/{number}", method="DELETE")[0] == 405


@pytest.mark.slow
def test_a_read_only_file_works_and_stays_byte_identical(sqlite_url, serve, tmp_path):
    number, file = store(line(1), sqlite_url), tmp_path / "studies.db"
    before = file.read_bytes()
    file.chmod(0o444)
    # The second is read-only even for root.
    for address in (sqlite_url, f"sqlite:///file:{file}?mode=ro&uri=true"):
        server = serve(address)
        assert [ask(server, f"{number}/{view}")[0] for view in VIEWS] == [200] * len(VIEWS)
    assert file.read_bytes() == before
    assert os.listdir(tmp_path) == ["studies.db"]


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
def test_a_select_only_user_survives_a_lost_database(kind, request, serve, caplog):
    database = request.getfixturevalue(kind)
    number = store(line(1), with_schema(database.create("guarded")))
    database.add_reader("guarded")
    server = serve(database.url("guarded", "reader:hunter2"))
    assert ask(server, f"{number}/curves")[0] == 200
    database.stop()
    try:
        status, answer = ask(server, f"{number}/curves")
    finally:
        database.start()
    assert (status, "cannot be reached" in answer["error"]) == (503, True)
    assert "cannot be read" in caplog.text
    assert "hunter2" not in caplog.text
    assert "Traceback" not in caplog.text
    assert ask(server, f"{number}/curves")[0] == 200


def test_an_unforeseen_error_shows_no_traceback_or_password(sqlite_url, serve, monkeypatch, caplog):
    def broken(*_):
        raise RuntimeError("at mysql://me:hunter2@db/x")

    monkeypatch.setitem(VIEWS, "curves", replace(VIEWS["curves"], build=broken))
    status, answer = ask(serve(sqlite_url), f"{store(line(1), sqlite_url)}/curves")
    assert status == 500
    assert "mysql://me:***@db/x" in caplog.text
    assert "hunter2" not in caplog.text + answer["error"]


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE study_directions SET direction = 'SIDEWAYS' WHERE study_id = 1",
        """UPDATE trial_params SET distribution_json = '{"name": "New", "attributes": {}}'
        WHERE trial_id = 1""",
    ],
)
def test_an_unreadable_study_is_named_and_the_others_are_served(damage, sqlite_url, serve, caplog):
    bad, good = (store(line(1), sqlite_url, name) for name in ("bad", "good"))
    execute(sqlite_url, damage)
    server = serve(sqlite_url)
    status, answer = ask(server, bad)
    assert (status, "'bad'" in answer["error"], caplog.text) == (400, True, "")
    assert curve_of(ask(server, f"{good}/curves")[1])
    listed = json.loads(fetch(f"{server}/api/studies")[2])["study_summaries"]
    assert (listed[-1]["study_name"], fetch(f"{server}/api/studies/{good}")[0]) == ("good", 200)


def test_a_cached_stock_page_is_never_confirmed(sqlite_url, serve):
    future = time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime(2**31 - 1))
    status, headers, body = fetch(
        f"{serve(sqlite_url)}/dashboard", headers={"If-Modified-Since": future}
    )
    assert (status, headers["ETag"], body.count(b"/pdp/menu.js")) == (200, None, 1)


@pytest.mark.skipif(sys.platform == "win32", reason="gunicorn needs Unix")
@pytest.mark.slow
def test_gunicorn_serves_it_with_several_workers(url, tmp_path):
    number, port = store(line(1), url), free_port()
    application = f"optuna_pdp.dashboard:wsgi({url!r})"
    command = [
        sys.executable,
        "-m",
        "gunicorn",
        "--workers=2",
        "--preload",
        f"--bind=127.0.0.1:{port}",
        application,
    ]
    with running(command, port, cwd=tmp_path) as server, ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(lambda _: ask(server, f"{number}/curves"), range(8)))
    assert answers[0][0] == 200
    assert all(answer == answers[0] for answer in answers)


def test_csv_keeps_text_as_text():
    texts = ["=1+1", "+x", "-x", "@x", "\t=x", " =x", "007", "1e5", "TRUE", "Mar-1"]
    rows = list(
        csv.reader(io.StringIO(to_csv([texts, ["a;=b", "名前", 'x,"y"\n', -1.5, 3, np.nan]])))
    )
    assert rows == [[f"'{text}" for text in texts], ["a;=b", "名前", 'x,"y"\n', "-1.5", "3", ""]]


@pytest.mark.slow
def test_a_contour_follows_the_model_that_the_page_shows(sqlite_url, serve):
    trials = studies.constrained(40).trials
    study = optuna.create_study(study_name="s", storage=sqlite_url, directions=["minimize"] * 2)
    study.add_trials(trials[:20])
    number, server = study._study_id, serve(sqlite_url)
    ask(server, f"{number}/model?seen=20")
    study.add_trials(trials[20:])
    # A page that has not polled yet is still served from 20 trials.
    for seen in (20, 40):
        assert f"{seen} trials" in ask(server, f"{number}/model?seen={seen}")[1]["fit"]
        for view in ("surface", "matrix"):
            answer = ask(server, f"{number}/{view}?kind=contour&seen={seen}")[1]
            assert f"{seen} trials" in answer["remarks"]


@pytest.mark.slow
def test_a_request_never_waits_for_the_interactions(sqlite_url, serve, monkeypatch):
    gate, original = threading.Event(), SampledAnova.pairs
    monkeypatch.setattr(SampledAnova, "pairs", lambda *args: gate.wait(90) and original(*args))
    number, server = store(studies.run(studies.mixed, 30), sqlite_url), serve(sqlite_url)
    ask(server, f"{number}/model")
    address = f"{server}/pdp/api/studies/{number}/interactions"
    wait_until(lambda: b"interactions" in fetch(address)[2])
    status, _, _ = fetch(address)
    gate.set()
    assert status == 202
    assert "figure" in ask(server, f"{number}/interactions")[1]


def test_durations_are_offered_only_where_trials_have_them(serve):
    storage = optuna.storages.InMemoryStorage()
    table = optuna_pdp.study_from_table(
        EXAMPLES / "sheet.csv", target="Yield", direction="maximize"
    )
    for study in (table, line(1)):
        optuna.create_study(storage=storage).add_trials(study.trials)
    server = serve(storage)
    offered = [dict(ask(server, number)[1]["targets"]) for number in (0, 1)]
    assert ["trial:duration" in targets for targets in offered] == [False, True]
