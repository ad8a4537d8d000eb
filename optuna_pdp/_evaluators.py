"""Optuna's importance interface."""

from __future__ import annotations

import abc
import warnings
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from optuna.importance import BaseImportanceEvaluator
from optuna.study import Study

from optuna_pdp._analysis import importance
from optuna_pdp._analysis.diagnostics import notes_of
from optuna_pdp._analysis.importance import AMONG, shares_of, sobol_of
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._analysis.related import is_objective
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.targets import TargetLike
from optuna_pdp._options import FitOptions
from optuna_pdp._study_model import warn_unless_trusted
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import as_names, check_known, check_option


class _Evaluator(BaseImportanceEvaluator):
    _needs_ard = False

    def __init__(
        self,
        *,
        seed: int = 0,
        backend: str = "numpy",
        surrogate: str = "auto",
        pruned: str = "auto",
        nuisance: str | Iterable[str] = (),
        changes: str = "auto",
    ) -> None:
        self._config = FitOptions.from_arguments(
            surrogate=surrogate,
            backend=backend,
            seed=seed,
            pruned=pruned,
            nuisance=nuisance,
            changes=changes,
        )
        if self._needs_ard:
            self._config.check_has_ard()
        self.cv_r2: float | None = None

    @abc.abstractmethod
    def _scores(self, model: TargetModel) -> Floats: ...

    def evaluate(
        self,
        study: Study,
        params: list[str] | None = None,
        *,
        target: TargetLike = None,
    ) -> dict[str, float]:
        self.cv_r2 = None
        names = None if params is None else as_names(params)
        study_fit = fit_study(study, self._config, target)
        tables = study_fit.datasets
        for problem in study_fit.problems:
            warnings.warn(str(problem), stacklevel=2)
        known = sorted({name for dataset in tables for name in dataset.space.columns_by_name})
        if names is None:
            names = known
        if not (tables and names):
            return {}
        check_known(names, [*known, *self._config.nuisance])

        rows, r2s = [], []
        for model in study_fit.models():
            dataset = model.dataset
            for note in notes_of(model):
                if note.is_caution:
                    warnings.warn(f"Importances for {dataset.target_name!r}: {note}", stacklevel=2)
            warn_unless_trusted(model, "importances")
            r2s.append(model.validation.r2)
            scores = self._scores(model)
            if scores.any():
                scores = scores / (scores.sum() if len(tables) > 1 else 1)
                by_name = importance.by_name(dataset.space, scores)
                rows.append([by_name.get(name, 0.0) for name in names])
        self.cv_r2 = min((r2 for r2 in r2s if r2 is not None), default=None)
        means = np.mean(rows, axis=0) if rows else np.zeros(len(names))
        if not means.any():
            warnings.warn(
                "Every importance is zero. Optuna shows that as equal shares, which mean nothing.",
                stacklevel=2,
            )
        return importance.largest_first(names, means)


class ArdImportanceEvaluator(_Evaluator):
    """Importance as the share of Σ 1/ℓ² over the length scales of the surrogate.

    It measures how fast the surface bends, so it underrates a straight-line effect; confirm it
    with :class:`SobolImportanceEvaluator`. It warns if the fit is poor, and of whatever
    changed the values, such as capping.

    Args:
        seed: Fixes every random choice.
        backend: ``"numpy"`` or ``"egobox"``.
        surrogate: As in :func:`fit`.
        pruned: As in :func:`fit`.
        nuisance: As in :func:`fit`.
        changes: As in :func:`fit`.

    Attributes:
        cv_r2: The cross-validated R² of the last evaluation; the lowest, with several objectives.
    """

    _needs_ard = True

    def _scores(self, model: TargetModel) -> Floats:
        return importance.ard_shares(model)


class SobolImportanceEvaluator(_Evaluator):
    """Importance as the total Sobol index. Normalised, it is :meth:`StudyModel.importances`.

    Args:
        among: ``"space"`` asks what matters anywhere in the search space. ``"best"`` asks what
            still matters among the best tenth of the trials, as :meth:`StudyModel.importances`
            does.

    The other arguments, and the attributes, are those of :class:`ArdImportanceEvaluator`.
    """

    def __init__(
        self,
        *,
        among: str = "space",
        seed: int = 0,
        backend: str = "numpy",
        surrogate: str = "auto",
        pruned: str = "auto",
        nuisance: str | Iterable[str] = (),
        changes: str = "auto",
    ) -> None:
        check_option("among", among, AMONG)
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
        total = sobol_of(model).total
        if model.is_flat or (self._among == "space" and not model.surrogate.has_covariance):
            return total
        if self._among == "space":
            return shares_of(model, "space").values * total.sum()
        if (dataset := model.dataset).direction is None:
            # Optuna hands over one of several objectives as a function. Any other is a loss to it.
            objectives = enumerate(dataset.trials.objectives)
            own = (one.direction for index, one in objectives if is_objective(dataset, index))
            response = replace(dataset.response, direction=next(own, "minimize"))
            model = model.study_fit.add_model(
                Dataset.of(model.dataset.trials, response), model.options
            )
        return shares_of(model, "best").values
