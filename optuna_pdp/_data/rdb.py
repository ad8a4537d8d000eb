"""Reads a relational storage by columns, and only what a fit needs.

Most of the time of Optuna's `get_trials` goes into objects for every row. A finished trial never
changes, so the states are read first, and whatever was unfinished then is read again the next
time: a worker that writes meanwhile cannot leave a finished trial half read.
"""

from __future__ import annotations

import functools
import json
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import sqlalchemy as sql
from optuna.distributions import BaseDistribution, json_to_distribution
from optuna.exceptions import StorageInternalError
from optuna.trial import TrialState

SCHEMA = "v3.2.0.a"
_CHUNK = 2000  # trials
_LONGEST_NUMBER = 64  # in characters of JSON
_SYSTEM_KEYS = ("failed_trial", "retry_history", "fixed_params")
_SPECIAL = {"INF_POS": math.inf, "INF_NEG": -math.inf, "NAN": math.nan}


def _table(name: str, columns: str) -> sql.TableClause:
    # Without types, the driver's own floats come through as they do for Optuna.
    typed = (
        sql.column(c, sql.DateTime if c.startswith("datetime") else None) for c in columns.split()
    )
    return sql.table(name, *typed)


_TRIALS = _table("trials", "trial_id number state datetime_start datetime_complete study_id")
_PARAMS = _table("trial_params", "trial_id param_name param_value distribution_json")
_VALUES = _table("trial_values", "trial_id objective value value_type")
_REPORTS = _table(
    "trial_intermediate_values", "trial_id step intermediate_value intermediate_value_type"
)
_USER = _table("trial_user_attributes", "trial_id key value_json")
_SYSTEM = _table("trial_system_attributes", "trial_id key value_json")


def _among(trial_ids: Iterable[int]) -> sql.TextClause:
    return sql.text(f"trial_id IN ({','.join(f'{key:d}' for key in trial_ids)})")


@dataclass(slots=True)
class Row:
    """Stands in for a `FrozenTrial`. Of the attributes it has the short ones of the user, and
    those of Optuna on constraints, retries and enqueued parameters."""

    number: int
    state: TrialState
    duration: timedelta | None
    values: list[float] = field(default_factory=list)
    params: dict[str, Any] = field(default_factory=dict)
    distributions: dict[str, BaseDistribution] = field(default_factory=dict)
    intermediate_values: dict[int, float] = field(default_factory=dict)
    user_attrs: dict[str, Any] = field(default_factory=dict)
    system_attrs: dict[str, Any] = field(default_factory=dict)


class ColumnReader:
    """Follows one study. A later call reads only the trials that are new or were unfinished."""

    def __init__(self, engine: sql.Engine, study_id: int) -> None:
        self._engine, self._study_id, self._lock = engine, study_id, threading.Lock()
        self._has_reports = False
        self._forget()

    def read(
        self, with_reports: bool = False, on_progress: Callable[[int, int], None] = lambda *_: None
    ) -> list[Row] | None:
        """None for another schema. The reports of finished trials are read if asked for, or once
        trials stop early."""
        try:
            with self._lock, self._engine.connect() as connection:
                if connection.scalar(sql.text("SELECT version_num FROM alembic_version")) != SCHEMA:
                    return None
                if not self._is_same(connection):
                    self._forget()
                heads = self._new_heads(connection)
                if not self._has_reports and (with_reports or self._stop_early(connection, heads)):
                    self._has_reports = True
                    if self._rows:  # They were read without.
                        self._forget()
                        heads = self._new_heads(connection)
                for start in range(0, len(heads), _CHUNK):
                    on_progress(start, len(heads))
                    self._add(connection, heads[start : start + _CHUNK])
                return sorted(self._rows.values(), key=lambda row: row.number)
        except (sql.exc.SQLAlchemyError, self._engine.dialect.loaded_dbapi.Error) as error:
            raise StorageInternalError("The trials could not be read.") from error

    def _forget(self) -> None:
        self.generation = object()  # the same while the study has only gained trials
        self._rows: dict[int, Row] = {}
        self._unfinished: set[int] = set()
        self._last_steps: set[int] = set()
        self._ends: list[Any] = []  # the first and the latest trial

    def _heads(self, connection: sql.Connection, *conditions: Any) -> list[Any]:
        query = sql.select(_TRIALS).where(_TRIALS.c.study_id == self._study_id, *conditions)
        return list(connection.execute(query.order_by(_TRIALS.c.trial_id)).all())

    def _is_same(self, connection: sql.Connection) -> bool:
        """SQLite gives a deleted study's ids to the next one."""
        found = self._heads(connection, _TRIALS.c.trial_id.in_([h.trial_id for h in self._ends]))
        now = {head.trial_id: head for head in found}
        return all(
            head.trial_id in now
            and (
                head.state == "WAITING" or head.datetime_start == now[head.trial_id].datetime_start
            )
            and (head.trial_id in self._unfinished or head == now[head.trial_id])
            for head in self._ends
        )

    def _new_heads(self, connection: sql.Connection) -> list[Any]:
        latest, waiting = self._ends[-1].trial_id if self._ends else -1, sorted(self._unfinished)
        # A list of ids has a limit, so of many unfinished trials only the first is named.
        is_open = (
            _TRIALS.c.trial_id.in_(waiting)
            if len(waiting) < 500
            else _TRIALS.c.trial_id >= waiting[0]
        )
        heads = self._heads(connection, sql.or_(_TRIALS.c.trial_id > latest, is_open))
        return [h for h in heads if h.trial_id > latest or h.trial_id in self._unfinished]

    def _stop_early(self, connection: sql.Connection, heads: list[Any]) -> bool:
        """Whether any is pruned, or they end at different steps."""
        if any(head.state == "PRUNED" for head in heads):
            return True
        ended = [head.trial_id for head in heads if TrialState[head.state].is_finished()]
        for start in range(0, len(ended), _CHUNK):
            query = sql.select(sql.func.max(_REPORTS.c.step)).group_by(_REPORTS.c.trial_id)
            query = query.where(_among(ended[start : start + _CHUNK])).distinct()
            self._last_steps.update(connection.scalars(query))
        return len(self._last_steps) > 1 or any(
            h.state == "FAIL" for h in heads if self._last_steps
        )

    def _add(self, connection: sql.Connection, heads: list[Any]) -> None:
        rows = {}
        for trial_id, number, state, start, end, _ in heads:
            rows[trial_id] = Row(number, TrialState[state], start and end and end - start)
        finished = {key: row for key, row in rows.items() if row.state.is_finished()}
        self._fill(connection, rows)
        self._rows |= rows
        self._unfinished = (self._unfinished | rows.keys()) - finished.keys()
        known = {head.trial_id: head for head in (*self._ends, *heads)}
        self._ends = [known[min(known)], known[max(known)]]

    def _fill(self, connection: sql.Connection, rows: dict[int, Row]) -> None:
        def of(dataset: sql.TableClause, *conditions: Any, keys: Iterable[int] = rows) -> Any:
            with connection.execute(sql.select(dataset).where(_among(keys), *conditions)) as result:
                return result.cursor.fetchall()  # SQLAlchemy's own rows would double the time.

        distribution_of = functools.cache(json_to_distribution)
        names: dict[str, str] = {}  # one string for each name
        for key, name, value, text in of(_PARAMS):
            row, name, distribution = rows[key], names.setdefault(name, name), distribution_of(text)
            row.params[name] = distribution.to_external_repr(value)
            row.distributions[name] = distribution
        for key, _, value, kind in sorted(of(_VALUES), key=lambda found: found[1]):
            rows[key].values.append(_SPECIAL.get(kind, value))
        # The last report of a running trial tells whether it has diverged.
        keys = [k for k, row in rows.items() if self._has_reports or not row.state.is_finished()]
        for key, step, value, kind in of(_REPORTS, keys=keys) if keys else ():
            rows[key].intermediate_values[step] = _SPECIAL.get(kind, value)
        for key, name, text in of(_USER, sql.func.length(_USER.c.value_json) <= _LONGEST_NUMBER):
            if isinstance(value := json.loads(text), (int, float, str)):
                rows[key].user_attrs[names.setdefault(name, name)] = value
        wanted = _SYSTEM.c["key"].like("constraints%") | _SYSTEM.c["key"].in_(_SYSTEM_KEYS)
        for key, name, text in of(_SYSTEM, wanted):
            rows[key].system_attrs[name] = json.loads(text)
