"""One model for each of several studies, and what their importances have in common.

The studies tune one method on different data sets, folds or variants. Each keeps its own model,
units and direction, and only the parameters' names join them.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import astuple, dataclass, field, replace
from typing import Any

import numpy as np
from optuna.trial import TrialState

from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import shares_in_space, shares_of
from optuna_pdp._analysis.model import Estimate, StudyFit, TargetModel, fit_study
from optuna_pdp._analysis.training import FEWEST_TRIALS
from optuna_pdp._data.pooling import study_labels
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import Target, TargetLike
from optuna_pdp._data.trials import TrialFilter
from optuna_pdp._options import FitOptions
from optuna_pdp._utils.messages import InputError, Note, caution
from optuna_pdp._utils.runtime import Cache, progress
from optuna_pdp._utils.text import counted, listing

_NO_SHARE = Estimate(0.0, 0.0, 0.0)  # of a parameter in a study that lacks it

LEFT_OUT = caution("Left out {study}: {reason}.", "Left out {study}.")


@dataclass(frozen=True, eq=False)
class CrossFit:
    """The models of the studies that can be trusted, and why the other studies are left out."""

    models: dict[str, TargetModel]  # by the study's name, in the order given
    left_out: dict[str, str]  # by the study's name, the reason
    labels: dict[str, str]  # by the name of any study, what a reader is shown in its place
    untuned: dict[str, dict[str, Any]]  # by study, the defaults of what only other studies tune
    cache: Cache = field(default_factory=Cache)

    @property
    def params(self) -> list[str]:
        """The names of the parameters that any of the models has, sorted."""
        spaces = [model.space for model in self.models.values()]
        return sorted({name for space in spaces for name in space.columns_by_name})

    @property
    def target_name(self) -> str:
        """What the studies call their target, or a plain word if they differ in that."""
        names = {model.dataset.target_name for model in self.models.values()}
        return names.pop() if len(names) == 1 else "Results"

    def renamed(self, target_name: str) -> CrossFit:
        """Return the same models, with another label for their targets."""
        models = {study: model.renamed(target_name) for study, model in self.models.items()}
        return CrossFit(models, self.left_out, self.labels, self.untuned)

    def notes_on_left_out(self) -> list[Note]:
        """Return a note for each study that is left out."""
        return [
            LEFT_OUT(study=self.labels[study], reason=reason)
            for study, reason in self.left_out.items()
        ]

    def notes_of_models(self) -> list[tuple[list[str], Note]]:
        """Return each of the models' notes once, with the labels of the studies that have it."""
        by_text: dict[str, tuple[list[str], Note]] = {}
        for study, model in self.models.items():
            for note in notes_of(model):
                labels, _ = by_text.setdefault(note.finding, ([], note))
                labels.append(self.labels[study])
        return list(by_text.values())


def fit_each(
    snapshots: Sequence[Snapshot],
    options: FitOptions,
    target: TargetLike | Target = None,
    *,
    target_name: str | None = None,
    direction: str | None = None,
    trial_filter: TrialFilter | None = None,
) -> CrossFit:
    """Fit a model to each study, and keep those that can be trusted.

    The snapshots must have distinct names. The other arguments are those of `fit_study`. All
    studies are read first, so that a mistake in any of them needs no fit.

    Raises an `InputError` if the studies share no parameter, or if all are left out.
    """
    labels = study_labels(snapshots)
    quiet_options = replace(options, show_progress_bar=False)  # One bar counts the studies.
    study_fits = {}
    reasons = {}
    untuned = {}
    for snapshot, own_options in zip(
        snapshots, _options_of_each(snapshots, quiet_options), strict=True
    ):
        own_defaults = dict(own_options.defaults)
        untuned[snapshot.name] = {
            name: value for name, value in options.defaults if name not in own_defaults
        }
        try:
            with naming_the_study(labels[snapshot.name]):
                study_fit = fit_study(
                    snapshot,
                    own_options,
                    target,
                    target_name=target_name,
                    direction=direction,
                    trial_filter=trial_filter,
                    one_target=True,
                )
        except InputError:
            # A study without results lacks the attribute or the parameter that an option names.
            if any(trial.state == TrialState.COMPLETE for trial in snapshot.trials):
                raise
            reasons[snapshot.name] = "it has no completed trial"
            continue
        n_trials = sum(len(dataset.rows) for dataset in study_fit.datasets)
        if n_trials < FEWEST_TRIALS:
            usable = counted(n_trials, "usable trial")
            reasons[snapshot.name] = f"it has {usable}, and a model needs {FEWEST_TRIALS}"
        else:
            study_fits[snapshot.name] = study_fit
    _check_share_a_parameter(study_fits, labels)

    models = {}
    with progress(options.show_progress_bar, "Fitting each study", len(study_fits)) as step:
        for study, study_fit in study_fits.items():
            with naming_the_study(labels[study]):
                model = study_fit.only_model()
            if model.is_trusted:
                models[study] = model
            else:
                reasons[study] = _why_untrusted(model)
            step()

    left_out = {study: reasons[study] for study in labels if study in reasons}
    cross_fit = CrossFit(models, left_out, labels, untuned)
    if not models:
        notes = " ".join(map(str, cross_fit.notes_on_left_out()))
        raise InputError(f"No study has a model that can be trusted. {notes} Run more trials.")
    return cross_fit


@contextlib.contextmanager
def naming_the_study(label: str) -> Iterator[None]:
    """Make a `ValueError` from within the block say which study it is about."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"In {label}: {error.problem}", error.remedy) from error
    except ValueError as error:
        raise InputError(f"In {label}: {error}") from error


def _options_of_each(snapshots: Sequence[Snapshot], options: FitOptions) -> list[FitOptions]:
    """Return each study's options, without those on parameters that only other studies have."""
    if not (options.nuisance or options.scales or options.defaults):
        return [options] * len(snapshots)
    names_by_study = [
        {name for trial in snapshot.trials for name in trial.params} for snapshot in snapshots
    ]
    all_names = set().union(*names_by_study)
    options_of_each = []
    for names in names_by_study:
        foreign = all_names - names
        own_options = replace(
            options,
            nuisance=tuple(name for name in options.nuisance if name not in foreign),
            scales=tuple(pair for pair in options.scales if pair[0] not in foreign),
            defaults=tuple(pair for pair in options.defaults if pair[0] not in foreign),
        )
        options_of_each.append(own_options)
    return options_of_each


def _check_share_a_parameter(study_fits: dict[str, StudyFit], labels: dict[str, str]) -> None:
    """Raise an `InputError` that names the first study with no parameter of all before it."""
    shared: list[str] | None = None
    for study, study_fit in study_fits.items():
        names = list(study_fit.datasets[0].space.columns_by_name)
        if shared is None:
            shared = names
        elif set(shared).isdisjoint(names):
            raise InputError(
                f"The studies share no parameter: {labels[study]} has {listing(map(repr, names))}, "
                f"and those before it have {listing(map(repr, shared))}. Parameters are matched "
                "by name. Give only studies that tune the same method."
            )
        shared = [name for name in shared if name in names]


def _why_untrusted(model: TargetModel) -> str:
    """Say why a model is left out, in words that follow its study's name."""
    if model.is_flat:
        return "nothing varies in it"
    return f"its model cannot be trusted ({verdict_of(model).describe_score()})"


def importances_by_study(
    cross_fit: CrossFit, among: str, needs_intervals: bool = True
) -> dict[str, dict[str, Estimate]]:
    """Return each study's importances by name, as `StudyModel.importances` gives them.

    Unless it `needs_intervals`, Sobol indices stand in over the "space" for a surrogate that has
    no intervals. Both ends then equal the value.
    """
    by_study = {}
    for study, model in cross_fit.models.items():
        with naming_the_study(cross_fit.labels[study]):
            may_stand_in = among == "space" and not needs_intervals
            shares = shares_in_space(model) if may_stand_in else shares_of(model, among)
        by_study[study] = shares.by_name(model.space)
    return by_study


def mean_importances(by_study: dict[str, dict[str, Estimate]]) -> dict[str, Estimate]:
    """Return the mean of the studies' importances, the largest first. A lacking one counts as 0.

    The ends of the intervals are averaged too. Models of similar studies err alike, so their
    errors cannot be taken to cancel.
    """
    names = sorted({name for importances in by_study.values() for name in importances})
    means = {}
    for name in names:
        triples = [astuple(importances.get(name, _NO_SHARE)) for importances in by_study.values()]
        means[name] = Estimate(*np.mean(triples, axis=0).tolist())
    return dict(sorted(means.items(), key=lambda item: -item[1].value))
