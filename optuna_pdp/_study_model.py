"""`fit`, and the `StudyModel` that it returns: the public front of the analysis and the advice.

Little is computed here. `fit` checks its options, and `fit_study` reads the study and fits a
`TargetModel`. A `StudyModel` wraps that. Its methods check the user's arguments, ask the layer that
knows, and warn where the answer deserves no trust:

- `_analysis` says what the model has learnt: predictions, curves, importances and trust.
- `_advice` says what to do about it. It starts from an `Advisor`, which is the model together with
  what the user requires of a setting.
- `_summary` puts both into words.

Read `_analysis/model.py` next.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, cast

import numpy as np
from numpy.typing import NDArray
from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial

from optuna_pdp._advice.acquisition import check_count, clarifying_trials, promising_trials
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import Comparison, compare
from optuna_pdp._advice.incumbent import incumbent_of, tolerance_of
from optuna_pdp._advice.outlook import Outlook, outlook_of
from optuna_pdp._advice.profiles import averager_of
from optuna_pdp._advice.ranges import GoodRange, good_ranges
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._advice.search_space import next_search_space
from optuna_pdp._analysis.background import impute_inactive
from optuna_pdp._analysis.diagnostics import notes_of, verdict_of
from optuna_pdp._analysis.importance import (
    SobolIndices,
    ard_shares,
    scores_by_name,
    shares_of,
    sobol_of,
)
from optuna_pdp._analysis.model import Estimate, TargetModel, fit_study
from optuna_pdp._analysis.partial_dependence import PartialDependence, dependence_by_name
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import finished_runs_at, predict_new_run
from optuna_pdp._data.space import Points, as_dicts
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.noise import REPEATS_DIFFER
from optuna_pdp._summary.render import Summary
from optuna_pdp._summary.results import (
    displayed_comparison,
    displayed_recommendation,
    with_own_numbers,
)
from optuna_pdp._summary.summary import summarise
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.checks import as_names, check_flag
from optuna_pdp._utils.text import counted, listing

if TYPE_CHECKING:
    from pandas import DataFrame


def fit(
    study: Study | Sequence[Study],
    *,
    target: Callable[[FrozenTrial], Any] | int | str | None = None,
    target_name: str | None = None,
    direction: Literal["minimize", "maximize"] | None = None,
    surrogate: Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"] = "auto",
    backend: Literal["numpy", "egobox"] = "numpy",
    n_inducing: int = 100,
    outliers: Literal["auto", "keep"] = "auto",
    log_target: bool = False,
    trial_filter: Callable[[FrozenTrial], bool] | None = None,
    seed: int = 0,
    show_progress_bar: bool = False,
    pruned: Literal["auto", "ignore"] = "auto",
    step: int | None = None,
    nuisance: str | Iterable[str] = (),
    scales: Mapping[str, Literal["log", "linear", "categorical"]] | None = None,
    changes: Literal["auto", "ignore"] = "auto",
    tolerance: float | str | None = None,
    noise: float | str | None = None,
    defaults: Mapping[str, Any] | None = None,
) -> StudyModel:
    """Fit a surrogate to the study's trials, once, for many plots and numbers.

    Args:
        study: The study. It is only read. A list of studies of one objective, such as the rounds of
            a search, is pooled in order: the last one's ranges are those that hold now. For
            studies of different objectives, use :func:`fit_across`.
        target: What to model: a function of a trial, an objective's index, or the name of a
            metric, a constraint or a numeric user attribute; or ``"duration"``, ``"failed"`` or
            ``"pruned"``. Needed with several objectives.
        target_name: The label for figures.
        direction: ``"minimize"`` or ``"maximize"``, for a target that has none of its own. A
            function that returns an objective's values has that objective's, unless one is given.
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
            range and tie. :attr:`StudyModel.tolerance` describes the default. The name of a user
            attribute takes its value at the best trial, as for the one-standard-error rule. A list
            of fold scores there stands for its standard error.
        noise: The standard deviation of a run, in the target's units, if you know it. It is a
            number, or the name of a user attribute that each completed trial has. A list of fold
            scores there stands for its standard error. A noisy trial then counts less. Only the
            default surrogate can use a noise above 0. ``0`` says that a rerun gives the same, so
            the best trial is recommended.
        defaults: By name, the value that a parameter had in the trials that ran before it was
            tuned, or after. Without it, only trials that have every current parameter can be
            recommended.

    Returns:
        The fitted model. Ask it for numbers and advice, or give it to a plot in place of the study.

    Raises:
        TypeError: If an argument is of the wrong type.
        ValueError: If an option is wrong, no completed trial has a finite target, or one lacks a
            usable value of the attribute that ``noise`` or ``tolerance`` names. Also if pooled
            studies differ in direction or share no parameter, or one is given twice.

    Example:
        >>> import optuna
        >>> import optuna_pdp
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", -2, 2)
        ...     y = trial.suggest_float("y", 0, 1)
        ...     return (x - 1) ** 2 + y
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=50)
        >>> model = optuna_pdp.fit(study)
        >>> model
        <StudyModel of 'Objective Value': auto, 50 trials, 2 parameters>
        >>> model.trust
        'good'
        >>> figure = optuna_pdp.plot_pdp(model)
    """
    options = FitOptions.from_arguments(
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
        noise=noise,
        defaults=defaults,
    )
    if trial_filter is not None and not callable(trial_filter):
        raise TypeError("trial_filter must be a function, such as lambda trial: trial.number > 9.")
    study_fit = fit_study(
        study,
        options,
        target,
        target_name=target_name,
        direction=direction,
        trial_filter=trial_filter,
        one_target=True,
    )
    model = study_fit.only_model()
    for note in model.notes:
        if note.kind is REPEATS_DIFFER:
            warnings.warn(str(note), stacklevel=2)
    return StudyModel(model)


class StudyModel:
    """A surrogate of one target, with a snapshot of the trials. Make one with :func:`fit`.

    Later trials do not change it. It can be pickled to pass between processes. That is no storage
    format: another release may not load it.

    A method that gives advice needs a target with a direction. Most also need a Gaussian process
    other than the mixture, such as the default, since only that can tell how sure it is of the
    difference between two settings.
    """

    def __init__(self, _target_model: TargetModel) -> None:
        self._target_model = _target_model

    def __repr__(self) -> str:
        model = self._target_model
        trials = counted(self.n_trials, "trial")
        parameters = counted(len(self.params), "parameter")
        return (
            f"<StudyModel of {model.dataset.target_name!r}: {model.options.surrogate}, "
            f"{trials}, {parameters}>"
        )

    # What was modelled, and how well

    @property
    def params(self) -> list[str]:
        """The names of all parameters of the modelled trials, sorted."""
        return list(self._target_model.space.columns_by_name)

    @property
    def n_trials(self) -> int:
        """The number of modelled trials, pruned ones included."""
        return len(self._target_model.dataset.values)

    @property
    def cv_r2(self) -> float | None:
        """Five-fold R², computed when first read. None if the data cannot give one.

        With a ``noise``, a noisy trial counts less in it.
        """
        return self._target_model.validation.r2

    @property
    def trust(self) -> Literal["good", "fair", "none"]:
        """How far to believe the model: ``"good"``, ``"fair"`` or ``"none"``.

        It is ``"none"`` unless the parameters explain more than noise would, and also if 30 or more
        distinct settings give a cross-validated R² below zero. It is ``"good"`` with an R² of 0.8
        or more and narrow bands.
        """
        return cast(Literal["good", "fair", "none"], verdict_of(self._target_model).level)

    @property
    def tolerance(self) -> float:
        """The difference that counts as none, in the target's units and at the recommendation.

        Unless :func:`fit` was given one, it is a twentieth of the best trial's lead over the median
        one, and at least half the scatter of a run of the recommended setting. That scatter is
        the ``noise``, where one was given.
        """
        return tolerance_of(Advisor(self._target_model))

    @property
    def notes(self) -> list[str]:
        """Sentences on what was left out or changed. Reading them starts the cross-validation."""
        return [str(note) for note in notes_of(self._target_model)]

    def summary(self, *, subject_to: Mapping[Any, Any] | None = None) -> Summary:
        """Say what to use, what matters, how far to trust that, and what to do next.

        Args:
            subject_to: As for :meth:`recommend`.

        Returns:
            A summary to print, to show in a notebook, or to turn into data with ``to_dict()``.

        Raises:
            TypeError: If ``subject_to`` is no dict.
            ValueError: If ``subject_to`` has an unknown name or an impossible value.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> summary = model.summary()
            >>> str(summary).splitlines()[0]
            'Objective Value (lower is better), 50 trials'
            >>> summary.to_dict()["trust"]
            'good'
        """
        advisor = self._advisor(subject_to)
        return summarise([advisor])

    # Predictions and curves

    def predict(
        self, params: Mapping[str, Any] | Iterable[Mapping[str, Any]] | DataFrame
    ) -> NDArray[np.float64]:
        """Predict the target at some settings.

        With ``noise=0``, a tried setting gets its own value. With a known noise above 0, it gets
        that value without its luck.

        A conditional parameter is dropped where its condition fails. Where the condition holds
        and the setting lacks it, a seeded draw from the trials stands in, with a warning.

        Args:
            params: A dict of parameters, several of them, or a DataFrame with a row for each. Its
                columns may have the prefix ``params_``.

        Returns:
            One value for each setting, in the target's units.

        Raises:
            TypeError: If the settings are neither dicts nor a DataFrame.
            ValueError: If a setting has an unknown name or a value that the model cannot place,
                such as an untried choice; or lacks a parameter that every trial has.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> values = model.predict([{"x": 0.0, "y": 0.0}, {"x": -1.0, "y": 1.0}])
            >>> values.round().tolist()
            [1.0, 5.0]
        """
        model = self._target_model
        rows = self._rows_of(params)
        values = model.predict(rows)
        tried = [] if model.target.noise is None else list(finished_runs_at(model, rows))
        if tried:
            values[tried] = predict_new_run(model, rows[tried]).mean
        return values

    def predict_interval(
        self, points: Mapping[str, Any] | Iterable[Mapping[str, Any]] | DataFrame
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return the 95% interval for one new run at each setting, its noise included.

        Args:
            points: The settings, as for :meth:`predict`.

        Returns:
            The lower ends and the upper ends, in the target's units.

        Raises:
            TypeError: As for :meth:`predict`.
            ValueError: As for :meth:`predict`; or if nothing varies, or the surrogate has no
                variance.
        """
        self._target_model.require_variance("interval")
        prediction = predict_new_run(self._target_model, self._rows_of(points))
        return prediction.lower, prediction.upper

    def partial_dependence(
        self,
        params: str | Sequence[str],
        *,
        band: Literal["auto", "centroid", "full", "monte_carlo", "posterior"] | None = "auto",
        n_grid: int | None = None,
        average_over: Literal["trials", "space", "best", "retuned"]
        | FrozenTrial
        | Mapping[str, Any] = "trials",
        ice: bool = False,
        grid: Iterable[Any] | None = None,
    ) -> PartialDependence:
        """Return the curve of one parameter, or the surface of two, as numbers.

        At each value it is the prediction, averaged over the other parameters.

        Args:
            params: One name for a curve, or two for a surface.
            band: The kind of 95% band, as for :func:`plot_pdp`. ``"auto"`` is the surrogate's own,
                and None gives no band.
            n_grid: The number of points on a curve, or on each side of a surface.
            average_over: Where the other parameters come from: all ``"trials"``, the whole
                ``"space"``, or the ``"best"`` tenth of the trials. ``"retuned"`` tunes them for
                each value. A trial or a dict holds them fixed, which gives a slice.
            ice: Also return the curve or surface of each averaged trial.
            grid: One sequence of values for each parameter, in place of ``n_grid``.

        Returns:
            The grid, the mean and the band, in the target's units.

        Raises:
            ValueError: If a name or an option is wrong, or none of the averaged rows has the
                parameters.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> curve = model.partial_dependence("x", grid=[[-1.0, 0.0, 1.0]])
            >>> curve.grid
            ((-1.0, 0.0, 1.0),)
            >>> (curve.mean - curve.mean.min()).round().tolist()
            [4.0, 1.0, 0.0]
        """
        names = as_names(params)
        if len(names) not in (1, 2):
            raise ValueError(f"Give one parameter for a curve or two for a surface, not {names}.")
        averager = averager_of(self._target_model, average_over)
        return dependence_by_name(averager, names, n_grid, grid, band, ice)

    # What matters

    def importances(self, *, among: Literal["space", "best"] = "space") -> dict[str, Estimate]:
        """Return each parameter's share of the target's variation. Warns if the fit is poor.

        Every figure and summary ranks the parameters by these.

        Args:
            among: ``"space"`` asks what matters anywhere in the search space. ``"best"`` asks what
                still matters when one parameter of the best tenth of the trials is changed.

        Returns:
            The shares by name, each with its 95% interval, the largest first. The values sum to 1.

        Raises:
            ValueError: If ``among`` is wrong, nothing varies, or the surrogate cannot give
                intervals; or for ``"best"``, if no trial is the best.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> importances = model.importances()
            >>> list(importances)
            ['x', 'y']
            >>> importances["x"].lower > 0.9
            True
        """
        model = self._target_model
        importances = shares_of(model, among).by_name(model.space)
        warn_unless_trusted(model, "importances")
        return importances

    def ard_importances(self) -> dict[str, float]:
        """Return how quickly the target bends along each parameter, by the kernel's length scales.

        That underrates an effect that is a straight line. :meth:`importances` measures size.

        Returns:
            Each parameter's share of Σ 1/ℓ² by name, the largest first. All zero if nothing varies.

        Raises:
            ValueError: If the surrogate is ridge, the forest or the mixture, which have no single
                length scale for each parameter.
        """
        return scores_by_name(self._target_model.space, ard_shares(self._target_model))

    def sobol_indices(self) -> SobolIndices:
        """Return the Sobol indices of the mean prediction. Every surrogate has them.

        They differ from :meth:`importances`, which sum to 1 and also count the effects that the
        model is unsure of.

        Returns:
            The first-order and the total index of each parameter, and the index of each pair.
        """
        return sobol_of(self._target_model).indices()

    # What to use

    def recommend(
        self,
        *,
        subject_to: Mapping[Any, Any] | None = None,
        tolerances: Mapping[str, float] | None = None,
    ) -> Recommendation:
        """Return the one setting to use.

        It is the best by a cautious prediction, among the trials that very probably are feasible
        and do not fail. Only with ``subject_to`` or ``tolerances`` may it be an untried setting.
        For one that may be better still, take the first of :meth:`promising_trials`. A fit without
        trust gives a warning; and the best trial, if noise alone explains the values better.

        Args:
            subject_to: Bounds ``(lowest, highest)`` on other results, by an objective's name or
                index, or the name of a constraint, a user attribute or ``"duration"``. None is no
                bound, and an upper bound on a constraint replaces its threshold of 0. A parameter
                takes a value, ``(lowest, highest)`` or a list of values.
            tolerances: By name, how far a number may come out from its nominal value, in its own
                units. The setting then meets every bound at least 95% of the time when it is
                made, and ``p_feasible`` is that yield.

        Returns:
            The setting, what to expect of a run of it, and how far each parameter may move.

        Raises:
            TypeError: If ``subject_to`` or ``tolerances`` is no dict.
            ValueError: If nothing qualifies, and it then names the nearest trial. Also if a name
                or a value in the arguments is wrong, or the model cannot advise.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> round(model.recommend().params["x"])
            1
            >>> model.recommend(subject_to={"y": 0.5}).params["y"]
            0.5
        """
        model = self._target_model
        advisor = self._advisor(subject_to, tolerances)
        recommendation = displayed_recommendation(advisor)
        row = incumbent_of(advisor).row
        names = advisor.requirements.names_beyond_tried_ranges(model.dataset, row)
        if names and advisor.feasibility_constraints():
            warnings.warn(
                f"Your tolerances take {listing(names)} beyond the tried range, so p_feasible is "
                "a guess.",
                stacklevel=2,
            )
        if not model.is_trusted:
            warnings.warn(
                f"The recommendation for {model.dataset.target_name!r} may be no "
                f"better than any other trial ({verdict_of(model).describe()}).",
                stacklevel=2,
            )
        return recommendation

    def good_ranges(
        self,
        tolerance: float | None = None,
        *,
        average_over: Literal["trials", "space", "best", "retuned"]
        | FrozenTrial
        | Mapping[str, Any]
        | None = None,
    ) -> dict[str, GoodRange]:
        """Return each parameter's values that very probably cost at most the tolerance.

        Values from different ranges need not be good together. Warns if the fit is poor.

        Args:
            tolerance: In the target's units. The default is the model's :attr:`tolerance`.
            average_over: The curve to read, as for :meth:`partial_dependence`. The default is
                ``"retuned"``, whose ranges hold the recommendation and its leeway; or
                ``"trials"``, where there is no best to retune for.

        Returns:
            The ranges by name. A conditional parameter that none of the averaged rows has gets no
            entry.

        Raises:
            ValueError: If an option is wrong, or the target has no direction.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> good = model.good_ranges(tolerance=0.25)["x"]
            >>> 0 < good.low < 1 < good.high < 2
            True
        """
        ranges = good_ranges(self._target_model, tolerance, average_over)
        warn_unless_trusted(self._target_model, "good ranges")
        return ranges

    def compare(
        self,
        baseline: FrozenTrial | int | tuple[str, int] | Mapping[str, Any],
        other: FrozenTrial | int | tuple[str, int] | Mapping[str, Any] | None = None,
    ) -> Comparison:
        """Return what ``other`` gains over ``baseline``, and which of the changes earn that.

        Warns of a setting outside the tried ranges, of a trial that failed or is infeasible, and
        if the fit is poor.

        Args:
            baseline: A trial, a trial's number, or a dict with every parameter. Among pooled
                studies, a number needs its study's name, as in ``("round2", 10)``.
            other: Likewise. The default is the recommendation.

        Returns:
            The gain and each change's part of it, with 95% intervals.

        Raises:
            TypeError: If a setting is given in another form.
            ValueError: If no ended trial has that number; if a dict lacks a parameter, or names a
                setting that cannot occur; or if the model cannot compare settings.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> comparison = model.compare({"x": -1.0, "y": 0.5}, {"x": 1.0, "y": 0.5})
            >>> round(comparison.gain.value)
            4
            >>> list(comparison.contributions)
            ['x']
        """
        model = self._target_model
        details = compare(model, baseline, other)
        for note in details.notes:
            warnings.warn(str(note), stacklevel=2)
        warn_unless_trusted(model, "gains")
        return displayed_comparison(model.space, details)

    # What to run next

    def outlook(self, n: int = 10, *, subject_to: Mapping[Any, Any] | None = None) -> Outlook:
        """Say whether to stop, go on, widen or explore, and what more trials may gain.

        Args:
            n: How many promising trials would be run.
            subject_to: As for :meth:`recommend`.

        Returns:
            The action, the gain, the bounds to widen, and the pruned trials worth finishing.

        Raises:
            TypeError: If ``subject_to`` is no dict.
            ValueError: If an argument's value is wrong, or the model cannot advise.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(lambda trial: 1 / trial.suggest_int("depth", 1, 8), n_trials=50)
            >>> outlook = optuna_pdp.fit(study, tolerance=0.01).outlook()
            >>> outlook.action, outlook.widen
            ('widen', {'depth': 'high'})
        """
        check_count(n)
        outlook = outlook_of(self._advisor(subject_to), n)
        return with_own_numbers(self._target_model.dataset.trials, outlook)

    def promising_trials(
        self, n: int = 10, *, subject_to: Mapping[Any, Any] | None = None
    ) -> list[dict[str, Any]]:
        """Return the runs that together are most likely to beat the best.

        With several objectives they improve the Pareto front. They differ from running and
        waiting trials, and on a noisy objective some may be reruns. Some may be pruned trials, to
        be run to their end. Run all without the pruner, as :func:`refine` does.

        Args:
            n: The most trials to return.
            subject_to: As for :meth:`recommend`.

        Returns:
            Dicts for ``study.enqueue_trial``. There are fewer than ``n`` if the space has no more.

        Raises:
            TypeError: If ``subject_to`` is no dict.
            ValueError: If an argument's value is wrong, or the model cannot advise.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> best_before = study.best_value
            >>> for params in model.promising_trials(5):
            ...     study.enqueue_trial(params)
            >>> study.optimize(objective, n_trials=5)
            >>> study.best_value < best_before
            True
        """
        return promising_trials(self._advisor(subject_to), n)

    def clarifying_trials(self, n: int = 20) -> list[dict[str, Any]]:
        """Return the untried settings that would sharpen the curves most.

        They are unlikely to fail, but are not meant to be good, and may be infeasible.

        Args:
            n: The most trials to return.

        Returns:
            Dicts for ``study.enqueue_trial``. There are fewer than ``n`` if the space has no more.

        Raises:
            ValueError: If ``n`` is wrong, nothing varies, or the surrogate has no covariances.
        """
        return clarifying_trials(self._target_model, n)

    def next_search_space(self, *, widen: bool = True) -> dict[str, BaseDistribution]:
        """Return a search space that very probably holds the optimum, for a new study.

        Within one study, changed ranges make most samplers forget what they have learnt.

        Args:
            widen: Move out a bound that the optimum presses on, and keep every choice. False
                gives the smallest space. That drops hopeless choices too, and each conditional
                parameter that the remaining values of its parents rule out.

        Returns:
            Optuna distributions by name, as ``study.ask`` takes them.

        Raises:
            ValueError: If no setting seems feasible, or the model cannot advise.

        Example:
            >>> import optuna
            >>> import optuna_pdp
            >>> def objective(trial):
            ...     x = trial.suggest_float("x", -2, 2)
            ...     return (x - 1) ** 2 + trial.suggest_float("y", 0, 1)
            >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
            >>> study.optimize(objective, n_trials=50)
            >>> model = optuna_pdp.fit(study)
            >>> space = model.next_search_space()
            >>> -2 < space["x"].low < 1 < space["x"].high
            True
            >>> trial = optuna.create_study().ask(space)
        """
        check_flag("widen", widen)
        return next_search_space(self._target_model, widen)

    # From the user's arguments to what the layers take

    def _advisor(
        self, subject_to: Mapping[Any, Any] | None, tolerances: Mapping[str, float] | None = None
    ) -> Advisor:
        """Check what the user requires of a setting, and return the model's advisor for that."""
        model = self._target_model
        return Advisor(model, Requirements.of(model.dataset, subject_to, tolerances))

    def _rows_of(self, points: Points) -> Floats:
        """Return the user's settings as rows. Warns where a missing parameter had to be imputed."""
        model = self._target_model
        space = model.space
        given_rows = space.encode(as_dicts(space, points))
        imputed_rows = impute_inactive(model.dataset, given_rows, model.options.seed)
        rows = space.mask_inactive(imputed_rows)

        is_imputed = np.isnan(given_rows) & ~np.isnan(rows)
        imputed_parameters = [space.parameters[c] for c in np.flatnonzero(is_imputed.any(axis=0))]
        names = [repr(parameter.name) for parameter in imputed_parameters if parameter.varies]
        if names:
            warnings.warn(
                f"Some points lack {listing(names)} although its condition holds, so "
                "values drawn from the trials stand in. Give it a value to choose for yourself.",
                stacklevel=3,
            )
        return rows


def warn_unless_trusted(model: TargetModel, subject: str) -> None:
    """Warn that `subject`, such as "importances", may mean nothing, unless the model is trusted.

    The warning points at the line that called this function's caller.
    """
    if not model.is_trusted:
        warnings.warn(
            f"The {subject} for {model.dataset.target_name!r} may mean nothing "
            f"({verdict_of(model).describe()}).",
            stacklevel=3,
        )
