"""Reading by columns, with Optuna's own `get_trials` as the oracle."""

import math
import uuid

import numpy as np
import optuna
import pytest
import sqlalchemy
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import TrialState

import optuna_pdp
from optuna_pdp._data.rdb import ColumnReader, StoredTrial
from optuna_pdp._data.snapshot import Snapshot, constraints_of
from tests import studies
from tests.dashboard.databases import execute, store

NUMBERS = st.floats(-1e300, 1e300, allow_subnormal=False) | st.sampled_from([0.1, 1 / 3, 1e-7])
ENDLESS = NUMBERS | st.sampled_from([math.inf, -math.inf])
CHOICES = [None, True, "1", 2.5, "名前"]
SPACE = {
    "f 🙂": (FloatDistribution(1e-9, 1, log=True), st.floats(1e-9, 1)),
    "i": (IntDistribution(-(2**40), 2**40), st.integers(-(2**40), 2**40)),
    "key": (CategoricalDistribution(CHOICES), st.sampled_from(CHOICES)),
}


@st.composite
def trials(draw):
    state = draw(st.sampled_from(list(TrialState)))
    params = draw(st.fixed_dictionaries({}, optional={k: v[1] for k, v in SPACE.items()}))
    attributes = {
        "n": ENDLESS | st.integers() | st.booleans(),
        "t": st.sampled_from(["7", "x" * 99, [1]]),
    }
    constraints = {
        "constraints": st.lists(ENDLESS, max_size=2),
        "constraints:a": ENDLESS,
        "other": NUMBERS,
    }
    return optuna.create_trial(
        state=state,
        values=[draw(ENDLESS), draw(ENDLESS)] if state == TrialState.COMPLETE else None,
        params=params,
        distributions={name: SPACE[name][0] for name in params},
        intermediate_values=draw(
            st.dictionaries(st.integers(0, 999), ENDLESS | st.just(math.nan), max_size=3)
        ),
        user_attrs=draw(st.fixed_dictionaries({}, optional=attributes)),
        system_attrs=draw(st.fixed_dictionaries({}, optional=constraints)),
    )


def essence(trial):
    if not trial.state.is_finished():
        return trial.number, trial.state
    numbers = {k: v for k, v in trial.user_attrs.items() if isinstance(v, (int, float))}
    parts = (
        trial.params,
        trial.distributions,
        trial.intermediate_values,
        numbers,
        constraints_of(trial),
    )
    return repr(
        (
            trial.number,
            trial.state,
            trial.duration,
            trial.values or [],
            [sorted(p.items()) for p in parts],
        )
    )


def opened(url, name="study"):
    return optuna.load_study(study_name=name, storage=url)


@pytest.mark.slow
def test_it_reads_what_optuna_reads_as_a_study_grows(url):
    storage = optuna.storages.RDBStorage(url)

    @settings(max_examples=10)
    @given(st.lists(st.lists(trials(), min_size=1, max_size=4), min_size=2, max_size=3))
    def check(batches):
        name = uuid.uuid4().hex
        writer = optuna.create_study(study_name=name, storage=storage, directions=["minimize"] * 2)
        follower = opened(storage, name)
        for batch in batches:
            for running in writer.get_trials(states=[TrialState.RUNNING])[:1]:
                writer.tell(running.number, [0.1, 0.7])
            writer.add_trials(batch)
            rows = Snapshot.of(follower, with_reports=True).trials
            assert {type(row) for row in rows} == {StoredTrial}
            assert list(map(essence, rows)) == list(
                map(essence, storage.get_all_trials(writer._study_id))
            )

    check()


def test_a_trial_that_finishes_during_a_reading_is_not_half_read(url, monkeypatch):
    writer = studies.of_function(abs, "x", 3, storage=url, study_name="study")
    trial, original = writer.ask(), ColumnReader._read_details

    def finishing_meanwhile(reader, connection, rows):
        if trial.number not in [row.number for row in rows.values()]:
            writer.tell(trial, trial.suggest_float("x", 0, 1))
        original(reader, connection, rows)

    monkeypatch.setattr(ColumnReader, "_read_details", finishing_meanwhile)
    follower = opened(url)
    assert Snapshot.of(follower).trials[3].state == TrialState.RUNNING
    assert essence(Snapshot.of(follower).trials[3]) == essence(writer.trials[3])


def test_following_reads_only_new_trials_and_reports_only_when_needed(sqlite_url):
    def objective(trial):
        trial.report(x := trial.suggest_float("x", 0, 1), 0)
        if trial.number == 22:
            raise optuna.TrialPruned
        return x

    writer = studies.run(objective, 20, storage=sqlite_url, study_name="study")
    follower, queries = opened(sqlite_url), []
    assert Snapshot.of(follower).trials[0].intermediate_values == {}
    engine = follower._storage._backend.engine
    sqlalchemy.event.listen(engine, "before_cursor_execute", lambda *call: queries.append(call[2]))
    writer.optimize(objective, 1)
    Snapshot.of(follower)
    assert [query.rpartition("IN ")[2] for query in queries if "trial_params" in query] == ["(21)"]
    writer.optimize(objective, 2)
    assert all(row.intermediate_values for row in Snapshot.of(follower).trials)


@pytest.mark.slow
def test_fit_gives_the_same_curve_and_functions_get_whole_trials(sqlite_url, mixed_study):
    store(mixed_study, sqlite_url)
    for options in (
        {},
        {"target": "seconds"},
        {"target": lambda trial: trial.value + trial._trial_id * 0},
    ):
        stored, own = (
            optuna_pdp.fit(study, **options) for study in (opened(sqlite_url), mixed_study)
        )
        np.testing.assert_array_equal(
            stored.partial_dependence("lr").mean, own.partial_dependence("lr").mean
        )


@pytest.mark.parametrize("change", ["schema", "in memory"])
def test_otherwise_optuna_reads(change, sqlite_url):
    store(studies.of_function(abs, "x", 3), sqlite_url)
    study = opened(sqlite_url)
    if change == "schema":
        execute(sqlite_url, "UPDATE alembic_version SET version_num = 'v9'")
    else:
        study.get_trials()
    assert type(Snapshot.of(study).trials[0]) is optuna.trial.FrozenTrial
