"""Evaluators that give our importances to Optuna's `get_param_importances` and to its plot."""

from __future__ import annotations

import abc
import warnings
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from optuna.importance import BaseImportanceEvaluator
from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._analysis.importance import (
    AMONG_OPTIONS,
    ard_shares,
    largest_first,
    scores_by_name,
    shares_of,
    sobol_of,
)
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.related import is_objective
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._options import FitOptions
from optuna_pdp._study_model import warn_unless_trusted
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import as_names, check_known, check_option


class _Evaluator(BaseImportanceEvaluator):
    """Fits a model of each target, warns of its faults, and averages a subclass's scores."""

    _needs_ard = False

    def __init__(
        self,
        *,
        seed: int = 0,
        backend: Literal["numpy", "egobox"] = "numpy",
        surrogate: Literal[
            "auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"
        ] = "auto",
        pruned: Literal["auto", "ignore"] = "auto",
        nuisance: str | Iterable[str] = (),
        changes: Literal["auto", "ignore"] = "auto",
    ) -> None:
        self._options = FitOptions.from_arguments(
            surrogate=surrogate,
            backend=backend,
            seed=seed,
            pruned=pruned,
            nuisance=nuisance,
            changes=changes,
        )
        if self._needs_ard:
            self._options.check_has_ard()
        self._cv_r2: float | None = None
        self._unscored_models: list[TargetModel] = []  # of the last evaluation

    @property
    def cv_r2(self) -> float | None:
        """The last evaluation's cross-validated R². The first read takes five more fits."""
        if self._unscored_models:
            r2s = [model.validation.r2 for model in self._unscored_models]
            self.cv_r2 = min((r2 for r2 in r2s if r2 is not None), default=None)
        return self._cv_r2

    @cv_r2.setter
    def cv_r2(self, r2: float | None) -> None:
        self._cv_r2 = r2
        self._unscored_models = []

    def __getstate__(self) -> dict[str, Any]:
        # A pickle or a copy holds the R², and not the models with all their trials.
        r2 = self.cv_r2
        return {**vars(self), "_cv_r2": r2}

    def evaluate(
        self,
        study: Study,
        params: list[str] | None = None,
        *,
        target: Callable[[FrozenTrial], Any] | int | str | None = None,
    ) -> dict[str, float]:
        """Fit a model of the study, and return each parameter's importance.

        It warns if the parameters explain no more than noise would, and of whatever changed the
        values, such as capping. Read ``cv_r2`` afterwards to see how well the model predicts.

        Args:
            study: The study. It is only read.
            params: The names to return; by default all. The model has every parameter anyway.
            target: As in :func:`fit`. Without it, the scores of several objectives are each
                normalised, and then averaged.

        Returns:
            The importances by name, largest first. It is empty, with a warning, if no trial has a
            value.

        Raises:
            ValueError: If a name or the target is unknown.
        """
        self.cv_r2 = None
        names = None if params is None else as_names(params)
        study_fit = fit_study(study, self._options, target)
        for problem in study_fit.problems:
            warnings.warn(str(problem), stacklevel=2)

        datasets = study_fit.datasets
        known_names = sorted({name for data in datasets for name in data.space.columns_by_name})
        if names is None:
            names = known_names
        if not datasets or not names:
            return {}
        check_known(names, [*known_names, *self._options.nuisance])

        models = study_fit.models()
        scores_by_target = []
        for model in models:
            _warn_of_cautions(model)
            if not model.has_evidence:  # Evidence spares the cross-validation.
                warn_unless_trusted(model, "importances")
            scores = self._scores(model)
            if not scores.any():
                continue
            if len(models) > 1:
                scores = scores / scores.sum()
            score_by_name = scores_by_name(model.space, scores)
            scores_by_target.append([score_by_name.get(name, 0.0) for name in names])
        self._unscored_models = models

        means = np.mean(scores_by_target, axis=0) if scores_by_target else np.zeros(len(names))
        if not means.any():
            warnings.warn(
                "Every importance is zero. Optuna shows that as equal shares, which mean nothing.",
                stacklevel=2,
            )
        return largest_first(names, means)

    @abc.abstractmethod
    def _scores(self, model: TargetModel) -> Floats:
        """Return the importance of each of the model's columns."""


class ArdImportanceEvaluator(_Evaluator):
    """An importance evaluator for Optuna that reads a Gaussian process's length scales.

    A parameter's importance is its 1/lengthscale², as a share of the sum. That measures how quickly
    the prediction bends, so it underrates a straight-line effect; confirm it with
    :class:`SobolImportanceEvaluator`. It warns if the parameters explain no more than noise would,
    and of whatever changed the values, such as capping.

    Args:
        seed: Fixes every random choice.
        backend: Who finds the length scales: ``"numpy"`` or ``"egobox"``.
        surrogate: ``"auto"``, ``"gp_fitc"`` or ``"gp_vfe"``, as in :func:`fit`. The others have no
            length scale for each parameter.
        pruned: ``"auto"`` learns from pruned trials' reports; ``"ignore"`` leaves them out.
        nuisance: Parameters that nobody can choose, such as a seed. They are averaged out.
        changes: ``"auto"`` allows for jumps and drifts of the objective during the study;
            ``"ignore"`` takes the objective as fixed.

    Attributes:
        cv_r2: The cross-validated R² of the last evaluation; the lowest, with several objectives.
            It is computed when it is first read.

    Raises:
        ValueError: If an option is wrong, or the surrogate has no such length scales.

    Example:
        >>> import optuna
        >>> import optuna_pdp
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", -1, 1)
        ...     y = trial.suggest_float("y", -1, 1)
        ...     return x**2 + 0.1 * y**2
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=40)
        >>> evaluator = optuna_pdp.ArdImportanceEvaluator()
        >>> list(optuna.importance.get_param_importances(study, evaluator=evaluator))
        ['x', 'y']
        >>> evaluator.cv_r2 > 0.9
        True
    """

    _needs_ard = True

    def _scores(self, model: TargetModel) -> Floats:
        return ard_shares(model)


class SobolImportanceEvaluator(_Evaluator):
    """An importance evaluator for Optuna that measures how much each parameter moves the target.

    Normalised, as Optuna does by default, its scores are :meth:`StudyModel.importances`. Otherwise
    they are scaled to the sum of the total Sobol indices, which exceeds 1 where parameters
    interact. It warns if the parameters explain no more than noise would, and of whatever changed
    the values, such as capping.

    Args:
        among: ``"space"`` asks what matters anywhere in the search space. ``"best"`` asks what
            still matters among the best tenth of the trials.
        seed: Fixes every random choice.
        backend: Who finds a Gaussian process's hyperparameters: ``"numpy"`` or ``"egobox"``.
        surrogate: The kind of model, as in :func:`fit`.
        pruned: ``"auto"`` learns from pruned trials' reports; ``"ignore"`` leaves them out.
        nuisance: Parameters that nobody can choose, such as a seed. They are averaged out.
        changes: ``"auto"`` allows for jumps and drifts of the objective during the study;
            ``"ignore"`` takes the objective as fixed.

    Attributes:
        cv_r2: The cross-validated R² of the last evaluation; the lowest, with several objectives.
            It is computed when it is first read.

    Raises:
        ValueError: If an option is wrong.

    Example:
        Twice the slope causes four times the variance.

        >>> import optuna
        >>> import optuna_pdp
        >>> def objective(trial):
        ...     return 2 * trial.suggest_float("x", 0, 1) + trial.suggest_float("y", 0, 1)
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=60)
        >>> evaluator = optuna_pdp.SobolImportanceEvaluator()
        >>> importances = optuna.importance.get_param_importances(study, evaluator=evaluator)
        >>> {name: round(share, 1) for name, share in importances.items()}
        {'x': 0.8, 'y': 0.2}
    """

    def __init__(
        self,
        *,
        among: Literal["space", "best"] = "space",
        seed: int = 0,
        backend: Literal["numpy", "egobox"] = "numpy",
        surrogate: Literal[
            "auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"
        ] = "auto",
        pruned: Literal["auto", "ignore"] = "auto",
        nuisance: str | Iterable[str] = (),
        changes: Literal["auto", "ignore"] = "auto",
    ) -> None:
        check_option("among", among, AMONG_OPTIONS)
        super().__init__(
            seed=seed,
            backend=backend,
            surrogate=surrogate,
            pruned=pruned,
            nuisance=nuisance,
            changes=changes,
        )
        self._among = among

    def _scores(self, model: TargetModel) -> Floats:
        total_indices = sobol_of(model).total
        if model.is_flat:
            return total_indices
        if self._among == "best":
            return shares_of(_with_a_direction(model), "best").values
        if not model.surrogate.has_covariance:
            return total_indices
        # In the proportions of `StudyModel.importances`, and with the sum of the indices.
        return shares_of(model, "space").values * total_indices.sum()


def _warn_of_cautions(model: TargetModel) -> None:
    """Warn the caller of `evaluate` of each note on the fit that is a caution."""
    for note in model.notes:
        if note.is_caution:
            warnings.warn(f"Importances for {model.dataset.target_name!r}: {note}", stacklevel=3)


def _with_a_direction(model: TargetModel) -> TargetModel:
    """Return the model, fitted again with a direction if its target has none."""
    dataset = model.dataset
    if dataset.direction is not None:
        return model
    response = replace(dataset.response, direction=_implied_direction(dataset))
    return model.study_fit.add_model(Dataset.of(dataset.trials, response), model.options)


def _implied_direction(dataset: Dataset) -> str | None:
    """Return the direction of the objective that a target equals, and else "minimize".

    A user attribute may repeat an objective. Optuna takes any other target for a loss.
    """
    for index, objective in enumerate(dataset.trials.objectives):
        if is_objective(dataset, index):
            return objective.direction
    return "minimize"
