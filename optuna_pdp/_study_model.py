"""`fit` and `StudyModel`: a thin front for the table, the surrogate and the analyses."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution
from optuna.study import Study

from optuna_pdp._advice.acquisition import check_count, clarifying_trials, promising_trials
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import Comparison, SettingLike, compare
from optuna_pdp._advice.incumbent import tolerance_of
from optuna_pdp._advice.outlook import Outlook, outlook_of
from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._advice.ranges import GoodRange, Recommendation, good_ranges, recommend
from optuna_pdp._advice.search_space import next_search_space
from optuna_pdp._analysis import importance
from optuna_pdp._analysis.background import AverageOver, impute_inactive
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import shares_of, sobol_of
from optuna_pdp._analysis.model import Estimate, TargetModel, fit_study
from optuna_pdp._analysis.partial_dependence import PartialDependence, named_dependence
from optuna_pdp._analysis.requirements import Requirements, SubjectTo, Tolerances
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._data.space import Points, as_dicts
from optuna_pdp._data.targets import TargetLike
from optuna_pdp._data.trials import TrialFilter
from optuna_pdp._options import FitOptions
from optuna_pdp._summary.render import Summary
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import as_names, check_flag
from optuna_pdp._utils.text import counted, listing


def fit(
    study: Study,
    *,
    target: TargetLike = None,
    target_name: str | None = None,
    direction: str | None = None,
    surrogate: str = "auto",
    backend: str = "numpy",
    n_inducing: int = 100,
    outliers: str = "auto",
    log_target: bool = False,
    trial_filter: TrialFilter | None = None,
    seed: int = 0,
    show_progress_bar: bool = False,
    pruned: str = "auto",
    step: int | None = None,
    nuisance: str | Iterable[str] = (),
    scales: Mapping[str, str] | None = None,
    changes: str = "auto",
    tolerance: float | None = None,
) -> StudyModel:
    """Fit a surrogate to the study's trials, once, for many plots and numbers.

    Args:
        study: The study. It is only read.
        target: What to model: a function of a trial, an objective's index, or the name of a
            metric, a constraint or a numeric user attribute; or ``"duration"``, ``"failed"`` or
            ``"pruned"``. Needed with several objectives.
        target_name: The label for figures.
        direction: ``"minimize"`` or ``"maximize"``, for a target that has none of its own.
        surrogate: ``"auto"``, a Gaussian process that learns how to warp the parameters and the
            target; or ``"ridge"``, ``"random_forest"``, ``"gp_fitc"``, ``"gp_vfe"`` or
            ``"gp_moe"``.
        backend: Who finds a Gaussian process's hyperparameters: ``"numpy"``, or ``"egobox"``,
            with which ``"auto"`` means ``"gp_fitc"``.
        n_inducing: The most inducing points of a Gaussian process.
        outliers: ``"auto"`` caps diverged trials, and takes penalties for failures; ``"keep"``
            does neither.
        log_target: Model the logarithm of a positive target. Curves are then geometric means.
        trial_filter: A function from a trial to whether it is used.
        seed: Fixes every random choice.
        show_progress_bar: Show progress of the fit, and later of the cross-validation.
        pruned: ``"auto"`` learns from pruned trials' reports; ``"ignore"`` leaves them out.
        step: Model the value reported at this step, in place of the final one.
        nuisance: Parameters that nobody can choose, such as a seed. They are averaged out.
        scales: ``"log"``, ``"linear"`` or ``"categorical"`` by name, in place of the declared one.
        changes: ``"auto"`` looks for jumps and drifts of the objective during the study, and
            gives results for the latest trials; ``"ignore"`` takes the objective as fixed.
        tolerance: A difference that you do not care about, in the target's units. It sets every
            range and tie. :attr:`StudyModel.tolerance` describes the default.

    Raises:
        ValueError: If an option is wrong, or no completed trial has a finite target.
    """
    config = FitOptions.from_arguments(
        surrogate=surrogate,
        backend=backend,
        n_inducing=n_inducing,
        outliers=outliers,
        log_target=log_target,
        seed=seed,
        show_progress_bar=show_progress_bar,
        pruned=pruned,
        step=step,
        nuisance=nuisance,
        scales=scales,
        changes=changes,
        tolerance=tolerance,
    )
    if trial_filter is not None and not callable(trial_filter):
        raise TypeError("trial_filter must be a function, such as lambda trial: trial.number > 9.")
    study_fit = fit_study(
        study,
        config,
        target,
        target_name=target_name,
        direction=direction,
        trial_filter=trial_filter,
        one_target=True,
    )
    return StudyModel(study_fit.only_model())


class StudyModel:
    """A surrogate of one target, with a snapshot of the trials. Make one with :func:`fit`.

    It can be pickled to pass between processes. That is no storage format: another release may
    not load it.
    """

    def __init__(self, _target_model: TargetModel) -> None:
        self._target_model = _target_model

    def __repr__(self) -> str:
        dataset = self._target_model.dataset
        return (
            f"<StudyModel of {dataset.target_name!r}: {self._target_model.options.surrogate}, "
            f"{counted(self.n_trials, 'trial')}, {counted(len(self.params), 'parameter')}>"
        )

    @property
    def params(self) -> list[str]:
        """The names of all parameters of the modelled trials, sorted."""
        return list(self._target_model.dataset.space.columns_by_name)

    @property
    def n_trials(self) -> int:
        """The number of modelled trials, pruned ones included."""
        return len(self._target_model.dataset.values)

    @property
    def cv_r2(self) -> float | None:
        """Five-fold R², computed when first read. None if the data cannot give one."""
        return self._target_model.validation.r2

    @property
    def trust(self) -> str:
        """How far to believe the model: ``"good"``, ``"fair"`` or ``"none"``.

        It is ``"none"`` unless the parameters explain more than noise would, and ``"good"`` with a
        cross-validated R² of 0.8 or more and narrow bands.
        """
        return verdict_of(self._target_model).level if self._target_model.is_trusted else "none"

    @property
    def tolerance(self) -> float:
        """The difference that counts as none, in the target's units and at the recommendation.

        Unless :func:`fit` was given one, it is a twentieth of the best trial's lead over the median
        one, and at least half the scatter of a run of the recommended setting.
        """
        return tolerance_of(Advisor(self._target_model))

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out or changed. Reading them starts the cross-validation."""
        return list(map(str, notes_of(self._target_model)))

    def predict(self, params: Points) -> Floats:
        """Predict the target for each parameter dict, or each row of a DataFrame.

        A conditional parameter is dropped where its condition fails. Where the condition holds
        and the dict lacks it, a seeded draw from the trials stands in, with a warning.
        """
        model, rows = self._target_model, self._rows(params)
        if not len(rows):
            return np.empty(0)
        return model.predict(rows)

    def predict_interval(self, points: Points) -> tuple[Floats, Floats]:
        """The lower and the upper ends of the 95% interval for one new run at each point."""
        self._target_model.require_variance("interval")
        found = new_run(self._target_model, self._rows(points))
        return found.lower, found.upper

    def _rows(self, points: Points) -> Floats:
        model, space = self._target_model, self._target_model.dataset.space
        given = space.encode(as_dicts(space, points))
        rows = space.mask_inactive(impute_inactive(model.dataset, given, model.options.seed))
        drawn = np.flatnonzero((np.isnan(given) & ~np.isnan(rows)).any(axis=0))
        if lacking := [space.names[c] for c in drawn if space.parameters[c].varies]:
            warnings.warn(
                f"Some points lack {listing(map(repr, lacking))} although its condition holds, so "
                "values drawn from the trials stand in. Give it a value to choose for yourself.",
                stacklevel=3,
            )
        return rows

    def partial_dependence(
        self,
        params: str | Sequence[str],
        *,
        band: str | None = "auto",
        n_grid: int | None = None,
        average_over: AverageOver = "trials",
        ice: bool = False,
        grid: Iterable[Any] | None = None,
    ) -> PartialDependence:
        """The curve of one parameter, or the surface of two. See :func:`plot_pdp` for options.

        ``grid`` takes one sequence of values for each parameter, in place of ``n_grid``.
        """
        names = as_names(params)
        if len(names) not in (1, 2):
            raise ValueError(f"Give one parameter for a curve or two for a surface, not {names}.")
        averager = averager_of(self._target_model, average_over)
        return named_dependence(averager, names, n_grid, grid, band, ice)

    def ard_importances(self) -> dict[str, float]:
        """Each parameter's share of Σ 1/ℓ², largest first. All zero if nothing varies."""
        shares = importance.ard_shares(self._target_model)
        return importance.by_name(self._target_model.dataset.space, shares)

    def sobol_indices(self) -> importance.SobolIndices:
        """Shares of the surrogate's variance, by parameter and by pair."""
        return sobol_of(self._target_model).indices()

    def importances(self, *, among: str = "space") -> dict[str, Estimate]:
        """Each parameter's share of the target's variation, with a 95% interval; largest first.

        The values sum to 1. Warns if the fit is poor.

        Args:
            among: ``"space"`` asks what matters anywhere in the search space, which gives the
                normalised total Sobol index. ``"best"`` asks what still matters when one
                parameter of the best tenth of the trials is changed.
        """
        found = shares_of(self._target_model, among).by_name(self._target_model.dataset.space)
        warn_unless_trusted(self._target_model, "importances")
        return found

    def compare(self, baseline: SettingLike, other: SettingLike | None = None) -> Comparison:
        """What ``other`` gains over ``baseline``, and which of the changes earn that.

        Warns of a setting outside the tried ranges, and if the fit is poor.

        Args:
            baseline: A trial, a trial's number, or a dict with every parameter.
            other: Likewise. The default is the recommendation.

        Raises:
            ValueError: If a dict lacks a parameter, or names a setting that cannot occur.
        """
        found = compare(self._target_model, baseline, other)
        for note in found._notes:
            warnings.warn(str(note), stacklevel=2)
        warn_unless_trusted(self._target_model, "gains")
        return found

    def good_ranges(
        self, tolerance: float | None = None, *, average_over: AverageOver | None = None
    ) -> dict[str, GoodRange]:
        """For each parameter, the values that very probably cost at most ``tolerance``.

        The tolerance is in the target's units, and by default the model's. ``average_over`` names
        the curve. The default is ``"retuned"``, whose ranges hold the recommendation and its
        leeway; or ``"trials"``, where there is no best to retune for. A conditional parameter that
        none of the averaged rows has gets no entry. Warns if the fit is poor.
        """
        found = good_ranges(self._target_model, tolerance, average_over)
        warn_unless_trusted(self._target_model, "good ranges")
        return found

    def recommend(
        self, *, subject_to: SubjectTo | None = None, tolerances: Tolerances | None = None
    ) -> Recommendation:
        """One whole setting: the best by a cautious prediction, among those that very probably
        are feasible and do not fail. It is a tried one unless an untried one is clearly better.
        From a fit without trust it is a tried one, with a warning; and the best trial, if noise
        alone explains the values better.

        Args:
            subject_to: Bounds ``(lowest, highest)`` on other results, by an objective's name or
                index, or the name of a constraint, a user attribute or ``"duration"``. An upper
                bound on a constraint replaces its limit of 0. A parameter takes a value,
                ``(lowest, highest)`` or a list of values.
            tolerances: By name, how far a number may come out from its nominal value, in its own
                units. The setting then meets every bound at least 95% of the time when it is
                made, and ``p_feasible`` is that yield.

        Raises:
            ValueError: If nothing qualifies. It names the nearest trial.
        """
        required = Requirements.of(self._target_model.dataset, subject_to, tolerances)
        found = recommend(Advisor(self._target_model, required))
        if not self._target_model.is_trusted:
            warnings.warn(
                f"The recommendation for {self._target_model.dataset.target_name!r} may be no "
                f"better than any other trial ({verdict_of(self._target_model).describe()}).",
                stacklevel=2,
            )
        return found

    def promising_trials(
        self, n: int = 10, *, subject_to: SubjectTo | None = None
    ) -> list[dict[str, Any]]:
        """The runs that together are most likely to beat the best, for ``study.enqueue_trial``.

        With several objectives they improve the Pareto front. They differ from running and
        waiting trials, and on a noisy objective some may be reruns. Some may be pruned
        trials, to be run to their end. Run all without the pruner, as :func:`refine` does. There
        are fewer than ``n`` if the space has no more. ``subject_to`` is as for :meth:`recommend`.
        """
        return promising_trials(
            Advisor(self._target_model, Requirements.of(self._target_model.dataset, subject_to)), n
        )

    def next_search_space(self, *, widen: bool = True) -> dict[str, BaseDistribution]:
        """Optuna distributions that very probably hold the optimum, for a new study.

        Within one study, changed ranges make most samplers forget what they have learnt.

        Args:
            widen: Move out a bound that the optimum presses on, and keep every choice. False
                gives the smallest space, which drops hopeless choices too.
        """
        check_flag("widen", widen)
        return next_search_space(self._target_model, widen)

    def clarifying_trials(self, n: int = 20) -> list[dict[str, Any]]:
        """Untried settings that would sharpen the curves most, for ``study.enqueue_trial``.

        There are fewer than ``n`` if the space has no more.
        """
        return clarifying_trials(self._target_model, n)

    def outlook(self, n: int = 10, *, subject_to: SubjectTo | None = None) -> Outlook:
        """Whether to stop, go on or widen, and what the next ``n`` promising trials may gain.

        ``subject_to`` is as for :meth:`recommend`.
        """
        check_count(n)
        found = outlook_of(
            Advisor(self._target_model, Requirements.of(self._target_model.dataset, subject_to)), n
        )
        return replace(found, widen=dict(found.widen))

    def summary(self, *, subject_to: SubjectTo | None = None) -> Summary:
        """What to use, what matters, how far to trust that, and what to do next.

        ``subject_to`` is as for :meth:`recommend`.
        """
        required = Requirements.of(self._target_model.dataset, subject_to)
        return summarise([self._target_model], required=required)


def warn_unless_trusted(model: TargetModel, subject: str) -> None:
    if not model.is_trusted:
        warnings.warn(
            f"The {subject} for {model.dataset.target_name!r} may mean nothing "
            f"({verdict_of(model).describe()}).",
            stacklevel=3,
        )
