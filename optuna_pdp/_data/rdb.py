"""Reads a relational storage by columns, and only what a fit needs.

Most of the time of Optuna's `get_trials` goes into objects for every row. A finished trial never
changes, so the states are read first, and whatever was unfinished then is read again the next
time: a worker that writes meanwhile cannot leave a finished trial half read.

A trial's *header* is its row of the SQL table `trials`: its id, number, state and times. Its
*details* are in the other tables.
"""

from __future__ import annotations

import functools
import json
import math
import operator
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import sqlalchemy as sql
from optuna.distributions import BaseDistribution, json_to_distribution
from optuna.exceptions import StorageInternalError
from optuna.trial import TrialState

SCHEMA = "v3.2.0.a"  # the one version of Optuna's schema that is read here
_TRIALS_AT_ONCE = 2000  # bounds the list of ids in a query, and the rows that it returns
_MOST_LISTED_IDS = 500  # a database limits the parameters of a query
_LONGEST_NUMBER = 64  # characters of JSON; a longer user attribute is not fetched
_SYSTEM_KEYS = ("failed_trial", "retry_history", "fixed_params")
_NOT_FINITE = {"INF_POS": math.inf, "INF_NEG": -math.inf, "NAN": math.nan}  # by stored type


def _sql_table(name: str, column_names: str) -> sql.TableClause:
    """Describe one of Optuna's SQL tables, by the names of its columns with spaces between."""
    columns = []
    for column_name in column_names.split():
        # Without types, the driver's own floats come through as they do for Optuna.
        column_type = sql.DateTime if column_name.startswith("datetime") else None
        columns.append(sql.column(column_name, column_type))
    return sql.table(name, *columns)


_TRIALS = _sql_table("trials", "trial_id number state datetime_start datetime_complete study_id")
_PARAMS = _sql_table("trial_params", "trial_id param_name param_value distribution_json")
_VALUES = _sql_table("trial_values", "trial_id objective value value_type")
_REPORTS = _sql_table(
    "trial_intermediate_values", "trial_id step intermediate_value intermediate_value_type"
)
_USER_ATTRS = _sql_table("trial_user_attributes", "trial_id key value_json")
_SYSTEM_ATTRS = _sql_table("trial_system_attributes", "trial_id key value_json")


@dataclass(slots=True)
class StoredTrial:
    """A light stand-in for a `FrozenTrial`, with the fields that a fit reads.

    Of the user's attributes it has the short numbers and texts. Of Optuna's it has those on
    constraints, retries and enqueued parameters.
    """

    number: int
    state: TrialState
    duration: timedelta | None
    # Where `fetch_attribute` finds its other attributes:
    engine: sql.Engine
    trial_id: int
    values: list[float] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)
    intermediate_values: dict[int, float] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    system_attrs: dict[str, Any] = field(default_factory=dict)


class ColumnReader:
    """Follows one study. A later call reads only the trials that are new or were unfinished."""

    def __init__(self, engine: sql.Engine, study_id: int) -> None:
        self._engine = engine
        self._study_id = study_id
        self._lock = threading.Lock()
        self._reads_reports = False
        self._forget()

    def read(
        self, with_reports: bool = False, on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> list[StoredTrial] | None:
        """Return all of the study's trials in order, or None if the database has another schema.

        The reports of finished trials are read if asked for, or once trials stop early.
        """
        try:
            with self._lock, self._engine.connect() as connection:
                schema = connection.scalar(sql.text("SELECT version_num FROM alembic_version"))
                if schema != SCHEMA:
                    return None
                self._catch_up(connection, with_reports, on_progress)
                return sorted(self._trials.values(), key=lambda trial: trial.number)
        except (sql.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise StorageInternalError("The trials could not be read.") from error

    def _forget(self) -> None:
        """Drop all that has been read, so that the study is read from its start."""
        self.generation = object()  # the same while the study has only gained trials
        self._trials: dict[int, StoredTrial] = {}  # by id
        self._unfinished_ids: set[int] = set()
        self._last_steps: set[int] = set()  # at which finished trials made their last report
        self._outer_headers: list[Any] = []  # of the first and the latest trial

    def _catch_up(
        self,
        connection: sql.Connection,
        with_reports: bool,
        on_progress: Callable[[int, int], None],
    ) -> None:
        """Read the trials that are new or were unfinished."""
        if not self._is_same_study(connection):
            self._forget()
        headers = self._headers_to_read(connection)
        if not self._reads_reports and (with_reports or self._any_stop_early(connection, headers)):
            self._reads_reports = True
            if self._trials:  # They were read without their reports.
                self._forget()
                headers = self._headers_to_read(connection)
        for start in range(0, len(headers), _TRIALS_AT_ONCE):
            on_progress(start, len(headers))
            self._add_trials(connection, headers[start : start + _TRIALS_AT_ONCE])

    def _headers(self, connection: sql.Connection, *conditions: Any) -> list[Any]:
        """Fetch the headers of the study's trials that meet the conditions, in order of id."""
        query = sql.select(_TRIALS).where(_TRIALS.c.study_id == self._study_id, *conditions)
        return list(connection.execute(query.order_by(_TRIALS.c.trial_id)).all())

    def _is_same_study(self, connection: sql.Connection) -> bool:
        """Tell whether the first and the latest trial are still those that were read.

        SQLite gives a deleted study's ids to the next one.
        """
        outer_ids = [header.trial_id for header in self._outer_headers]
        fetched = self._headers(connection, _TRIALS.c.trial_id.in_(outer_ids))
        current_by_id = {header.trial_id: header for header in fetched}
        for known in self._outer_headers:
            current = current_by_id.get(known.trial_id)
            if current is None:
                return False
            if known.state != "WAITING" and known.datetime_start != current.datetime_start:
                return False
            if known.trial_id not in self._unfinished_ids and known != current:
                return False
        return True

    def _headers_to_read(self, connection: sql.Connection) -> list[Any]:
        """Fetch the headers of the trials that are new or were unfinished."""
        latest_id = self._outer_headers[-1].trial_id if self._outer_headers else -1
        unfinished_ids = sorted(self._unfinished_ids)
        may_be_unfinished: sql.ColumnElement[bool]
        if len(unfinished_ids) < _MOST_LISTED_IDS:
            may_be_unfinished = _TRIALS.c.trial_id.in_(unfinished_ids)
        else:
            may_be_unfinished = _TRIALS.c.trial_id >= unfinished_ids[0]
        is_new = _TRIALS.c.trial_id > latest_id
        return [
            header
            for header in self._headers(connection, sql.or_(is_new, may_be_unfinished))
            if header.trial_id > latest_id or header.trial_id in self._unfinished_ids
        ]

    def _any_stop_early(self, connection: sql.Connection, headers: list[Any]) -> bool:
        """Tell whether trials were pruned, ended at different steps, or failed where any report."""
        if any(header.state == "PRUNED" for header in headers):
            return True
        finished_ids = [
            header.trial_id for header in headers if TrialState[header.state].is_finished()
        ]
        last_steps = sql.select(sql.func.max(_REPORTS.c.step)).group_by(_REPORTS.c.trial_id)
        for start in range(0, len(finished_ids), _TRIALS_AT_ONCE):
            is_in_chunk = _is_among(finished_ids[start : start + _TRIALS_AT_ONCE])
            self._last_steps.update(connection.scalars(last_steps.where(is_in_chunk).distinct()))
        if len(self._last_steps) > 1:
            return True
        return bool(self._last_steps) and any(header.state == "FAIL" for header in headers)

    def _add_trials(self, connection: sql.Connection, headers: list[Any]) -> None:
        """Read the trials that have these headers, and keep them."""
        trials = {}
        for trial_id, number, state, start, end, _ in headers:
            duration = end - start if start and end else None
            trials[trial_id] = StoredTrial(
                number, TrialState[state], duration, self._engine, trial_id
            )
        finished_ids = {trial_id for trial_id, trial in trials.items() if trial.state.is_finished()}
        self._read_details(connection, trials)
        self._trials |= trials
        self._unfinished_ids = (self._unfinished_ids | trials.keys()) - finished_ids
        header_by_id = {header.trial_id: header for header in (*self._outer_headers, *headers)}
        self._outer_headers = [header_by_id[min(header_by_id)], header_by_id[max(header_by_id)]]

    def _read_details(self, connection: sql.Connection, trials: dict[int, StoredTrial]) -> None:
        """Fill in the parameters, values, reports and attributes of the trials, given by id."""
        names: dict[str, str] = {}  # so that all trials hold one string for each name
        parse_distribution = functools.cache(json_to_distribution)
        for trial_id, name, value, text in _fetch(connection, _PARAMS, trials):
            trial = trials[trial_id]
            name = names.setdefault(name, name)
            distribution = parse_distribution(text)
            trial.params[name] = distribution.to_external_repr(value)
            trial.distributions[name] = distribution

        by_objective = sorted(_fetch(connection, _VALUES, trials), key=operator.itemgetter(1))
        for trial_id, _, value, value_type in by_objective:
            trials[trial_id].values.append(_NOT_FINITE.get(value_type, value))

        # The last report of a running trial tells whether it has diverged.
        reporting_ids = [
            trial_id
            for trial_id, trial in trials.items()
            if self._reads_reports or not trial.state.is_finished()
        ]
        if reporting_ids:
            for trial_id, step, value, value_type in _fetch(connection, _REPORTS, reporting_ids):
                trials[trial_id].intermediate_values[step] = _NOT_FINITE.get(value_type, value)

        is_short = sql.func.length(_USER_ATTRS.c.value_json) <= _LONGEST_NUMBER
        for trial_id, name, text in _fetch(connection, _USER_ATTRS, trials, is_short):
            value = json.loads(text)
            if isinstance(value, (int, float, str)):
                trials[trial_id].user_attrs[names.setdefault(name, name)] = value

        key = _SYSTEM_ATTRS.c["key"]
        is_wanted = key.like("constraints%") | key.in_(_SYSTEM_KEYS)
        for trial_id, name, text in _fetch(connection, _SYSTEM_ATTRS, trials, is_wanted):
            trials[trial_id].system_attrs[name] = json.loads(text)


def fetch_attribute(trials: Sequence[StoredTrial], name: str) -> list[Any]:
    """Fetch one user attribute of these trials, whatever its size. None stands for no value."""
    has_name = _USER_ATTRS.c["key"] == name
    values = {}
    for engine in {trial.engine for trial in trials}:
        trial_ids = [trial.trial_id for trial in trials if trial.engine is engine]
        try:
            with engine.connect() as connection:
                for start in range(0, len(trial_ids), _TRIALS_AT_ONCE):
                    chunk = trial_ids[start : start + _TRIALS_AT_ONCE]
                    for trial_id, _, text in _fetch(connection, _USER_ATTRS, chunk, has_name):
                        values[engine, trial_id] = json.loads(text)
        except (sql.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
            raise StorageInternalError("The trials could not be read.") from error
    return [values.get((trial.engine, trial.trial_id)) for trial in trials]


def _fetch(
    connection: sql.Connection,
    sql_table: sql.TableClause,
    trial_ids: Iterable[int],
    *conditions: Any,
) -> Any:
    """Fetch these trials' rows of an SQL table, as the driver's own tuples."""
    query = sql.select(sql_table).where(_is_among(trial_ids), *conditions)
    with connection.execute(query) as result:
        return result.cursor.fetchall()  # SQLAlchemy's own rows would double the time.


def _is_among(trial_ids: Iterable[int]) -> sql.TextClause:
    """Return the SQL condition that a row belongs to one of these trials."""
    listed = ",".join(f"{trial_id:d}" for trial_id in trial_ids)
    return sql.text(f"trial_id IN ({listed})")
