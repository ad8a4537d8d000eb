"""What the subcommands of `optuna-pdp` do with the flags that `_cli` has parsed.

The five subcommands come first. Then follow the steps that they share: from the flags to a study's
models. Whatever the user can put right is raised as a `ValueError`.
"""

from __future__ import annotations

import argparse
import csv
import io
import json
import os
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TextIO

import optuna
import sqlalchemy
from optuna.storages import BaseStorage, RDBStorage

from optuna_pdp._advice.acquisition import check_count, long_shots, promising_trials
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.outlook import outlook_of
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import StudyFit, TargetModel, fit_study
from optuna_pdp._analysis.requirements import results_by_key
from optuna_pdp._cross_study_model import summary_across
from optuna_pdp._data.dataset import NoTrialsError
from optuna_pdp._data.pooling import pool, with_distinct_names
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import constraint_names
from optuna_pdp._options import FitOptions
from optuna_pdp._storage import (
    UNREADABLE_STUDY_ERRORS,
    StorageError,
    file_of,
    names_a_table,
    open_storage,
    open_storage_or_table,
    unreadable_study_error,
)
from optuna_pdp._subject_to import read_conditions, split_at_commas
from optuna_pdp._summary.answer import LONG_SHOTS_EXPLAINED, has_pruner, next_lines
from optuna_pdp._summary.render import table_lines
from optuna_pdp._summary.summary import summarise
from optuna_pdp._summary.tables import empty_summary_data, json_safe
from optuna_pdp._utils.checks import check_option, did_you_mean
from optuna_pdp._utils.messages import Reader, explain
from optuna_pdp._utils.text import listing, value_text

_MOST_STUDIES_LISTED = 50  # keeps an error's list of names readable


# The subcommands. Those that draw import what they need late, so that the others start quickly.


def run_dashboard(flags: argparse.Namespace) -> None:
    """Serve optuna-dashboard with our page, until Ctrl-C."""
    from optuna_pdp.dashboard._serve import serve_from_flags

    serve_from_flags(flags)


def run_publish(flags: argparse.Namespace) -> None:
    """Store figures in one study or in all. A study that cannot be read stops no other."""
    from optuna_pdp.dashboard._publish import publish_figures

    storage = open_storage(flags.storage, flags.storage_class)
    problems = []
    for name in _study_names(storage, flags.study):
        try:
            study, _ = _load_study(storage, name)
            outcome = publish_figures(study)
        except StorageError as problem:
            problems.append(str(problem))
            continue
        if not flags.quiet:
            _write_line(f"{name}: {outcome}")
    if problems:
        raise StorageError(" ".join(problems))


def run_report(flags: argparse.Namespace) -> None:
    """Write the HTML report on a study."""
    from optuna_pdp._report import checked_destination, write_report_of_models

    storage, target_name = open_storage_or_table(flags)
    storage_file = file_of(flags.storage)
    destination = checked_destination(flags.output)
    if storage_file and destination.exists() and destination.samefile(storage_file):
        raise ValueError("The report would overwrite the storage. Give -o another file.")

    study_fit = _fit_from_flags(storage, target_name, flags)
    write_report_of_models(
        study_fit.models(), study_fit.problems, destination, show_progress=not flags.quiet
    )
    if not flags.quiet:
        _write_line(f"Wrote {flags.output}")


def run_summary(flags: argparse.Namespace) -> None:
    """Print a summary, as text or as JSON."""
    storage, target_name = open_storage_or_table(flags)
    if flags.across:
        content = _summary_data_across(storage, target_name, flags)
    else:
        content = _summary_data(storage, target_name, flags)

    if flags.format == "json":
        _write_line(json.dumps(content, indent=2, allow_nan=False))
    else:
        _write_line(content["text"])


def run_suggest(flags: argparse.Namespace) -> None:
    """Print the promising trials to standard output, and remarks on them to standard error."""
    check_count(flags.n, "-n")
    storage, target_name = open_storage_or_table(flags)
    study_fit = _fit_from_flags(storage, target_name, flags)
    models = study_fit.models()
    if not models:
        raise ValueError(_no_trials_message(study_fit.problems[0]))

    advisor = _advisor_for(models, flags)
    settings = promising_trials(advisor, flags.n)
    are_long_shots = long_shots(advisor, flags.n)
    suggestions = [_Suggestion(*pair) for pair in zip(settings, are_long_shots, strict=True)]

    if flags.format == "json":
        _print_as_json(suggestions)
    elif flags.format == "csv":
        _print_as_csv(suggestions, advisor.model.space)
    else:
        _print_as_table(suggestions, advisor.model.space)
    if not flags.quiet:
        for remark in _remarks_on(suggestions, advisor, flags.n):
            _write_line(remark, sys.stderr)


def _summary_data(
    storage: BaseStorage, target_name: str | None, flags: argparse.Namespace
) -> dict[str, Any]:
    """Return the summary of one study, or of pooled ones. A target without trials gets a note."""
    study_fit = _fit_from_flags(storage, target_name, flags)
    models = study_fit.models()
    no_trials_notes = [_no_trials_message(problem) for problem in study_fit.problems]
    if not models:
        return empty_summary_data(no_trials_notes) | {"text": "\n".join(no_trials_notes)}

    advisor = _advisor_for(models, flags)
    content = summarise([advisor], Reader.COMMAND).to_dict()
    content["notes"] = no_trials_notes + content["notes"]
    content["text"] = "\n".join([*no_trials_notes, content["text"]])
    return content


def _summary_data_across(
    storage: BaseStorage, target_name: str | None, flags: argparse.Namespace
) -> dict[str, Any]:
    """Return the summary of several studies, each of which has a model of its own."""
    if flags.subject_to:
        raise ValueError("--subject-to is for one model. Drop it, or drop --across.")
    snapshots = _snapshots_named(storage, _study_names(storage, flags.study), flags)
    options = _options_from_flags(snapshots, flags)
    target = _target_argument(snapshots[0], target_name)
    direction = _direction_from_flags(flags)
    return summary_across(snapshots, options, target, direction, Reader.COMMAND).to_dict()


def _no_trials_message(problem: NoTrialsError) -> str:
    return f"{explain(problem, Reader.COMMAND)} Run some trials first."


def _write_line(text: str, stream: TextIO | None = None) -> None:
    """Print a text, by default to standard output. A reader such as `head` may stop listening.

    Any other fault of the output becomes a `ValueError`, so that it is not blamed on the storage.
    """
    stream = stream or sys.stdout
    try:
        print(text, file=stream, flush=True)
    except OSError as error:
        # Python would try the unwritten text again when it exits, and complain.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        if not isinstance(error, BrokenPipeError):
            problem = f"The output could not be written ({error.strerror})."
            raise ValueError(f"{problem} Send it somewhere else.") from None


# The output of `suggest`


class _Suggestion(NamedTuple):
    """A promising trial."""

    params: dict[str, Any]
    is_long_shot: bool


def _print_as_json(suggestions: Sequence[_Suggestion]) -> None:
    entries = [
        {"params": json_safe(params), "long_shot": is_long_shot}
        for params, is_long_shot in suggestions
    ]
    _write_line(json.dumps(entries, indent=2))


def _print_as_csv(suggestions: Sequence[_Suggestion], space: Space) -> None:
    """Print the suggestions with every digit. An absent parameter has an empty cell."""
    names = _column_names(space)
    lines = io.StringIO()
    writer = csv.writer(lines, lineterminator="\n")
    writer.writerow([*names, "long_shot"])
    for params, is_long_shot in suggestions:
        cells = [str(params.get(name, "")) for name in names]
        writer.writerow([*cells, is_long_shot])
    _write_line(lines.getvalue().removesuffix("\n"))


def _print_as_table(suggestions: Sequence[_Suggestion], space: Space) -> None:
    """Print the suggestions rounded and aligned, or nothing if there are none."""
    if not suggestions:
        return
    names = _column_names(space)
    rows = [(*names, "")]
    for params, is_long_shot in suggestions:
        texts = {name: value_text(value, space.digits.get(name)) for name, value in params.items()}
        cells = [texts.get(name, "") for name in names]
        mark = "long shot" if is_long_shot else ""
        rows.append((*cells, mark))
    _write_line("\n".join(table_lines(tuple(rows))))


def _column_names(space: Space) -> list[str]:
    """Return the name of each parameter, and of each component that makes up a mixture's rest."""
    return [*space.columns_by_name, *space.remainders]


def _remarks_on(suggestions: Sequence[_Suggestion], advisor: Advisor, count: int) -> list[str]:
    """Return what the user should know before running the `count` trials that were asked for."""
    model = advisor.model
    outlook = outlook_of(advisor, count)
    remarks = []
    if any(is_long_shot for _, is_long_shot in suggestions):
        remarks.append(LONG_SHOTS_EXPLAINED)
    if suggestions and has_pruner(model):
        remarks.append("Run them without the pruner.")
    if not model.is_trusted:
        remarks.append(f"These may be no better than a guess ({verdict_of(model).describe()}).")
    if outlook.action != "continue":
        remarks += next_lines(advisor, outlook, count, Reader.COMMAND)
    return remarks


# From the flags to a study and its models


def _fit_from_flags(
    storage: BaseStorage, target_name: str | None, flags: argparse.Namespace
) -> StudyFit:
    """Read the studies that the flags name as one, to be modelled as they say."""
    names = _study_names(storage, flags.study)
    if len(names) > 1 and not flags.study:
        raise ValueError(
            f"The storage has several studies. Pick one with --study: {_quoted_list(names)}. "
            "Repeat the flag to pool studies of one objective."
        )
    snapshots = _snapshots_named(storage, names, flags)
    options = _options_from_flags(snapshots, flags)
    snapshot = pool(snapshots, names_with_default=dict(options.defaults))
    target = _target_argument(snapshot, target_name)
    return fit_study(snapshot, options, target, direction=_direction_from_flags(flags))


def _snapshots_named(
    storage: BaseStorage, names: Sequence[str], flags: argparse.Namespace
) -> list[Snapshot]:
    """Read these studies, none of which may be named twice."""
    with_reports = flags.step is not None
    return with_distinct_names([_load_study(storage, name, with_reports)[1] for name in names])


def _options_from_flags(snapshots: Sequence[Snapshot], flags: argparse.Namespace) -> FitOptions:
    """Return the options of `fit` that the flags stand for."""
    return FitOptions.from_arguments(
        surrogate=flags.surrogate,
        outliers=flags.outliers,
        log_target=flags.log_target,
        pruned=flags.pruned,
        step=flags.step,
        nuisance=_nuisance_names(snapshots, flags.nuisance),
        changes=flags.changes,
        tolerance=flags.tolerance,
        noise=flags.noise,
        defaults=_read_defaults(flags.default),
    )


def _direction_from_flags(flags: argparse.Namespace) -> str | None:
    """Return the direction that the flags give a target. A table's study has its own already."""
    if not flags.direction or names_a_table(flags):
        return None
    direction = flags.direction[-1]
    check_option("--direction", direction, ("minimize", "maximize"))
    return direction


def _read_defaults(texts: Sequence[str]) -> dict[str, str]:
    """Return the text of each `--default` by name. The parameter's own values tell its type."""
    defaults = {}
    for text in texts:
        name, _, value = (part.strip() for part in text.partition("="))
        if not name or not value:
            raise ValueError(f"{text!r} is no default. Write it as in --default decay=0.1.")
        if name in defaults:
            raise ValueError(f"--default names {name!r} twice. Give it one value.")
        defaults[name] = value
    return defaults


def _study_names(storage: BaseStorage, wanted: Sequence[str]) -> list[str]:
    """Return the `wanted` names, each of which must be a study's; or if there are none, all."""
    if isinstance(storage, RDBStorage):  # Optuna's own list fails if one study is unreadable.
        with storage.engine.connect() as connection:
            query = sqlalchemy.text("SELECT study_name FROM studies ORDER BY study_id")
            names = list(connection.scalars(query))
    else:
        names = optuna.get_all_study_names(storage)

    if not names:
        raise ValueError("The storage has no study. Give the one that your study was made with.")
    for name in wanted:
        if name not in names:
            raise ValueError(
                f"No study is named {name!r}.{did_you_mean(name, names)} "
                f"Give --study one of {_quoted_list(names)}."
            )
    return list(wanted) or names


def _quoted_list(study_names: Sequence[str]) -> str:
    return listing(map(repr, study_names), _MOST_STUDIES_LISTED)


def _load_study(
    storage: BaseStorage, name: str, with_reports: bool = False
) -> tuple[optuna.Study, Snapshot]:
    """Load a study and read its trials, or raise a `StorageError` if Optuna cannot."""
    try:
        study = optuna.load_study(study_name=name, storage=storage)
        return study, Snapshot.of(study, with_reports=with_reports)
    except UNREADABLE_STUDY_ERRORS as error:
        raise unreadable_study_error(name, error) from None


def _target_argument(snapshot: Snapshot, text: str | None) -> str | int | None:
    """Turn the text of `--target` into `fit`'s argument: a name, or an objective's index."""
    if not text:
        return text
    indices = [str(index) for index in range(len(snapshot.directions))]
    metric_names = snapshot.metric_names or ()
    if text in indices and text not in metric_names:
        return int(text)
    constraint_name = text.removeprefix("constraint:")
    if constraint_name in constraint_names(snapshot):
        return constraint_name
    return text


def _nuisance_names(snapshots: Sequence[Snapshot], texts: Sequence[str]) -> list[str]:
    """Return each name in the `--nuisance` flags once.

    A text is split at its commas, unless the whole of it is a parameter's name.
    """
    if not texts:
        return []
    parameter_names = {
        name for snapshot in snapshots for trial in snapshot.trials for name in trial.params
    }
    names = []
    for text in texts:
        if text in parameter_names:
            names.append(text)
        else:
            names += [part for part in split_at_commas(text) if part]
    return list(dict.fromkeys(names))


def _advisor_for(models: Sequence[TargetModel], flags: argparse.Namespace) -> Advisor:
    """Return an advisor with the flags' conditions, for the first model whose target has no bound.

    If every target has one, it is for the first model. Where --target picks one objective, the
    advice is for that one alone.
    """
    dataset = models[0].dataset
    requirements = read_conditions(dataset, flags.subject_to)
    results = results_by_key(dataset)
    bounded_names = [results[key].name for key, _ in requirements.bounds]
    free_models = [model for model in models if model.dataset.target_name not in bounded_names]
    model = free_models[0] if free_models else models[0]
    picks_one_target = bool(flags.target) and len(models) == 1
    return Advisor(model, requirements, ignores_other_objectives=picks_one_target)
