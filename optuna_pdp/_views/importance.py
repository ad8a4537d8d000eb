"""Builds the records that describe a model: its importances, its interactions, and its fit."""

from __future__ import annotations

from dataclasses import astuple

import numpy as np

from optuna_pdp._analysis.background import why_no_best
from optuna_pdp._analysis.diagnostics import Verdict, verdict_of
from optuna_pdp._analysis.importance import (
    MOST_PAIRED_PARAMETERS,
    ard_shares,
    ranked_columns,
    shares_in_space,
    shares_of,
    sobol_of,
)
from optuna_pdp._analysis.model import NoAnswerError, TargetModel
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.learning_curves import counted_by_ending, how_they_ended
from optuna_pdp._utils.arrays import Bools, Floats, Ints, sample_indices
from optuna_pdp._utils.messages import Note, caution
from optuna_pdp._utils.text import counted
from optuna_pdp._views.caps import cap_remarks, caps_of
from optuna_pdp._views.captions import make_caption, nothing_to_draw
from optuna_pdp._views.marks import labels_of_trials
from optuna_pdp._views.options import ViewOptions, select_columns, space_with_labels
from optuna_pdp._views.records import (
    ImportanceRecord,
    InteractionsRecord,
    ModelRecord,
    QualityRecord,
    Record,
)

_LEAST_INTERACTION = 0.005  # a smaller share of the variance rounds to 0%
_MOST_QUALITY_POINTS = 2000  # keeps the figure of a large study light

_SOME_BARS = caution(
    "Showing the {count} {which} of {total:,} parameters. The shares count them all.",
    "Showing the {count} {which} of {total:,} parameters.",
)
_NO_INTERACTION = caution("No interaction was found.")


def importance_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of each parameter's importances: anywhere, near the best, or by ARD.

    A name with a range for each branch has bars for each, as it has rows in the summary. Where one
    of several kinds cannot be had, a remark says why. Alone, it raises a `NoAnswerError`.
    """
    space = model.space
    kinds = options.importance_kinds
    all_columns = [column for columns in space.columns_by_name.values() for column in columns]
    chosen = all_columns
    if options.names is not None:
        chosen = [column for column in all_columns if space.names[column] in options.names]
    ranking = ard_shares(model) if "ard" in kinds else shares_in_space(model).values
    if not (ranking.any() and chosen):
        return nothing_to_draw(model, "Nothing varies, so no importance is shown.")

    remarks: list[str | Note] = []
    shares = {}
    for kind in kinds:
        try:
            shares[kind] = _shares_of_kind(model, kind)
        except NoAnswerError as reason:
            if kind == "space":  # The Sobol indices stand in.
                shares[kind] = _without_interval(shares_in_space(model).values)
            elif len(kinds) == 1:
                raise
            if reason.problem not in remarks:
                remarks.append(reason.problem)

    # Any kind of importance earns a parameter its bars. The first kind sets their order.
    largest_share = np.max([triples[0] for triples in shares.values()], axis=0)
    shown = sorted(chosen, key=lambda column: -largest_share[column])[: options.most_bars]
    shown.sort(key=lambda column: (-shares[kinds[0]][0, column], -ranking[column]))

    if len(shown) < len(all_columns):
        which = "most important" if len(shown) < len(chosen) else "chosen"
        remarks.append(_SOME_BARS(count=len(shown), which=which, total=len(all_columns)))
    if np.isfinite(shares[kinds[0]]).all():
        remarks.append("Lines are 95% intervals.")
    labelled_space = space_with_labels(model, options)
    return ImportanceRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, *remarks),
        names=tuple(labelled_space.title(column) for column in shown),
        shares={kind: triples[:, shown] for kind, triples in shares.items()},
        sobol=sobol_of(model).total[shown] if len(kinds) > 1 else None,
    )


def _shares_of_kind(model: TargetModel, kind: str) -> Floats:
    """Return each column's share and the two ends of its interval; shape (3, columns)."""
    if kind == "ard":
        return _without_interval(ard_shares(model))
    shares = shares_of(model, kind)
    estimates = [shares.estimate_of([column]) for column in range(len(model.space.parameters))]
    return np.array([astuple(estimate) for estimate in estimates]).T


def _without_interval(shares: Floats) -> Floats:
    """Return the shares with NaN for the two ends of an interval; shape (3, columns)."""
    return np.vstack([shares, np.full((2, len(shares)), np.nan)])


def interactions_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of the pairwise Sobol indices, as a square matrix."""
    columns, omitted_remark = select_columns(model, options.names, MOST_PAIRED_PARAMETERS)
    if len(columns) < 2 or model.is_flat:
        return nothing_to_draw(model, "Interactions need two parameters and a target that vary.")
    shares = sobol_of(model).pair_matrix(columns)

    remarks: list[str | Note] = [
        "Each cell is the share of the result's variance that needs both parameters to explain it."
    ]
    if not (shares >= _LEAST_INTERACTION).any():
        remarks.append(_NO_INTERACTION())
    remarks.append(omitted_remark)
    if np.isnan(shares).sum() > len(columns):  # The diagonal is always blank.
        remarks.append("Blank pairs never occur together.")

    labelled_space = space_with_labels(model, options)
    return InteractionsRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, *remarks),
        names=tuple(labelled_space.title(column) for column in columns),
        params=tuple(model.space.names[column] for column in columns),
        shares=shares,
    )


def model_record(model: TargetModel, options: ViewOptions) -> ModelRecord:
    """Return what the page needs to know of a model, to state its verdict and fill its controls."""
    dataset = model.dataset
    ranked_names = [model.space.names[column] for column in ranked_columns(model)]
    params = tuple(dict.fromkeys(ranked_names))
    best_first = model.target.best_first()
    notable_row = best_first[0] if len(best_first) else 0
    return ModelRecord(
        target_name=dataset.target_name,
        caption=make_caption(model),
        params=params,
        never_together=_never_together(dataset, params),
        why_no_best=why_no_best(model.target),
        notable_trial=int(dataset.trial_numbers[notable_row]),
    )


def _never_together(dataset: Dataset, names: tuple[str, ...]) -> tuple[tuple[int, ...], ...]:
    """Return, for each name, the indices of the names that no trial has together with it."""
    # Floats, for a fast product of matrices.
    is_present = np.empty((len(names), len(dataset.rows)), dtype=np.float32)
    for index, name in enumerate(names):
        columns = dataset.space.columns_by_name[name]
        is_present[index] = np.isfinite(dataset.rows[:, columns]).any(axis=1)
    n_together = is_present @ is_present.T
    return tuple(tuple(np.flatnonzero(counts == 0).tolist()) for counts in n_together)


def quality_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of each trial's value against its prediction in the cross-validation."""
    dataset = model.dataset
    validation = model.validation
    if validation.held_out is None or validation.rows is None:
        return nothing_to_draw(model, "The model could not be tested on unseen trials.")

    n_trials = len(validation.held_out)
    is_finished = dataset.is_final[validation.rows]
    states = dataset.trials.states[dataset.trial_rows[validation.rows]]
    sample = _sample_of_each_kind(is_finished, model.options.seed)
    sample = sample[np.argsort(validation.rows[sample])]  # in the order of the trials
    dataset_rows = validation.rows[sample]
    observed = dataset.values[dataset_rows]
    modelled = model.target.values[dataset_rows]

    score = verdict_of(model).describe_score()
    remarks: list[str | Note] = [
        f"{score[0].upper()}{score[1:]}.",
        "Each trial is predicted by a model that never saw it.",
        "Perfect predictions lie on the line.",
    ]
    finished_title = ""
    unfinished_title = ""
    if not is_finished.all():
        finished = counted(int(is_finished.sum()), "finished trial")
        finished_title = _with_score(finished, validation.r2_of_finished)
        unfinished = counted_by_ending(states[~is_finished])
        unfinished_title = _with_score(unfinished, validation.r2_of_stopped)
        ending = how_they_ended(states[~is_finished])
        remarks.append(
            f"A {ending} trial's last report is compared with the prediction at that step."
        )
    if len(sample) < n_trials:
        remarks.append(f"Points are a sample of {len(sample):,} of the {n_trials:,} trials.")
    if not np.allclose(modelled, observed, rtol=1e-9, atol=0):
        remarks.append(
            "A triangle is drawn at the value that the model used. Hover for the real one."
        )
    caps = caps_of(model)
    remarks.extend(cap_remarks(caps))

    return QualityRecord(
        target_name=dataset.target_name,
        caption=make_caption(model, *remarks),
        trial_numbers=dataset.trial_numbers[dataset_rows],
        trial_labels=labels_of_trials(dataset.trials, dataset.trial_numbers[dataset_rows]),
        observed=observed,
        modelled=modelled,
        predicted=validation.held_out[sample],
        endings=np.where(is_finished, "finished", states)[sample],
        finished_title=finished_title,
        unfinished_title=unfinished_title,
        log=model.scale.log_sign > 0,
        caps=caps,
    )


def _sample_of_each_kind(is_finished: Bools, seed: int) -> Ints:
    """Sample the finished trials and the others apart, so that the few that finished all show."""
    kinds = [np.flatnonzero(is_finished == kind) for kind in np.unique(is_finished)]
    size = _MOST_QUALITY_POINTS // len(kinds)
    return np.concatenate([indices[sample_indices(len(indices), size, seed)] for indices in kinds])


def _with_score(trials: str, r2: float | None) -> str:
    """Return the words for some trials, followed by their R² as a verdict rounds it."""
    return f"{trials}: {Verdict(r2).describe_score(briefly=True)}"
