"""`fit_across`, and the `CrossStudyModel` that it returns: one answer from several studies.

As in `_study_model.py`, little is computed here. `_analysis/across.py` fits a model to each study,
`_advice/common.py` finds the setting for all, and `_summary/across.py` puts both into words.
"""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from optuna.study import Study

from optuna_pdp._advice.common import CommonSetting, common_choice
from optuna_pdp._analysis.across import CrossFit, fit_each, importances_by_study, mean_importances
from optuna_pdp._analysis.importance import AMONG_OPTIONS
from optuna_pdp._analysis.model import Estimate
from optuna_pdp._data.pooling import snapshots_of, with_distinct_names
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.targets import Target, TargetLike
from optuna_pdp._options import FitOptions
from optuna_pdp._study_model import StudyModel, fit
from optuna_pdp._summary.across import displayed_common_setting, studies_in_words, summarise_across
from optuna_pdp._summary.render import Summary
from optuna_pdp._utils.checks import check_option, did_you_mean
from optuna_pdp._utils.messages import Reader
from optuna_pdp._utils.text import counted


def fit_across(studies: Iterable[Study], **fit_options: Any) -> CrossStudyModel:
    """Fit a model to each of several studies, to learn what holds for all of them.

    Use it for studies that tune one method on different data sets, folds or variants. Each keeps
    its own units and direction, and parameters are matched by name. For rounds of one objective,
    give the list to :func:`fit`.

    A study with under ten usable trials, or whose model has no trust, is left out with a warning.

    Args:
        studies: The studies, from any storages or tables. They are only read.
        **fit_options: Any options of :func:`fit`. They apply to every study.
            ``show_progress_bar=True`` shows one bar, which counts the studies.

    Returns:
        The models together. Ask them for importances, a common setting and a summary, or give
        them to :func:`plot_pdp` or :func:`plot_importances`.

    Raises:
        TypeError: If ``studies`` is no collection of studies, or an option is unknown.
        ValueError: If an option is wrong, a study is given twice, the studies share no parameter,
            or all are left out.

    Example:
        >>> import optuna
        >>> import optuna_pdp
        >>> studies = []
        >>> for size in (1, 2, 3):
        ...     def objective(trial):
        ...         x = trial.suggest_float("x", 0, 4)
        ...         return 10**size * ((x - size) ** 2 + trial.suggest_float("y", 0, 1))
        ...     sampler = optuna.samplers.RandomSampler(seed=size)
        ...     study = optuna.create_study(study_name=f"size {size}", sampler=sampler)
        ...     study.optimize(objective, n_trials=30)
        ...     studies.append(study)
        >>> model = optuna_pdp.fit_across(studies)
        >>> list(model.importances())
        ['x', 'y']
        >>> round(model.recommend().params["x"])
        2
        >>> list(model.summary().to_dict()["disagreements"])
        ['x']
    """
    known_options = list(inspect.signature(fit).parameters)[1:]
    for name in fit_options:
        if name not in known_options:
            hint = did_you_mean(name, known_options)
            raise TypeError(f"fit_across takes the options of fit, and not {name!r}.{hint}")
    target = fit_options.pop("target", None)
    target_name = fit_options.pop("target_name", None)
    direction = fit_options.pop("direction", None)
    trial_filter = fit_options.pop("trial_filter", None)
    options = FitOptions.from_arguments(**fit_options)
    if trial_filter is not None and not callable(trial_filter):
        raise TypeError("trial_filter must be a function, such as lambda trial: trial.number > 9.")

    runs_users_code = callable(target) or trial_filter is not None
    snapshots = snapshots_of(
        studies, needs_frozen_trials=runs_users_code, with_reports=options.step is not None
    )
    cross_fit = fit_each(
        snapshots,
        options,
        target,
        target_name=target_name,
        direction=direction,
        trial_filter=trial_filter,
    )
    for note in cross_fit.notes_on_left_out():
        warnings.warn(str(note), stacklevel=2)
    return CrossStudyModel(cross_fit)


def summary_across(
    snapshots: Sequence[Snapshot],
    options: FitOptions,
    target: TargetLike | Target = None,
    direction: str | None = None,
    reader: Reader = Reader.SCRIPT,
) -> Summary:
    """Fit a model to each snapshot, and return their summary for this reader. Nothing warns."""
    cross_fit = fit_each(with_distinct_names(snapshots), options, target, direction=direction)
    return summarise_across(cross_fit, reader)


class CrossStudyModel:
    """A model of each of several studies. Make one with :func:`fit_across`.

    Every study counts the same, whatever its units, its direction and its number of trials. Like a
    :class:`StudyModel`, it can be pickled, and later trials do not change it.
    """

    def __init__(self, _cross_fit: CrossFit) -> None:
        self._cross_fit = _cross_fit
        self._models = {study: StudyModel(model) for study, model in _cross_fit.models.items()}

    def __repr__(self) -> str:
        cross_fit = self._cross_fit
        parameters = counted(len(cross_fit.params), "parameter")
        left_out = f"; {len(cross_fit.left_out):,} left out" if cross_fit.left_out else ""
        return f"<CrossStudyModel: {studies_in_words(cross_fit)}, {parameters}{left_out}>"

    @property
    def models(self) -> dict[str, StudyModel]:
        """Each study's own model by its name, in the order given, without those that are left out.

        Studies that share a name are told apart by their places: ``"svm #1"``, ``"svm #2"``.
        """
        return dict(self._models)

    def importances(self, *, among: Literal["space", "best"] = "space") -> dict[str, Estimate]:
        """Return the mean of the studies' importances. One that lacks a parameter gives it none.

        Args:
            among: As for :meth:`StudyModel.importances`.

        Returns:
            The shares by name, the largest first. The values sum to 1. Each interval is the mean
            of the studies' 95% intervals, and does not show how far the studies differ.

        Raises:
            ValueError: If ``among`` is wrong, or a study's model has no importances.
        """
        check_option("among", among, AMONG_OPTIONS)
        return mean_importances(importances_by_study(self._cross_fit, among))

    def recommend(self) -> CommonSetting:
        """Return the one setting to use for all the studies, and what it costs each.

        It has been tried in some study, and is legal in all. It very probably keeps their
        constraints and does not fail; if only probably, a warning says so. Of such settings it has
        the best mean rank among each model's predictions over its search space.

        Where each study has parameters of its own, the trial gets those that it lacks from the
        other studies' recommendations, with a warning.

        Returns:
            The setting, and what it loses against each study's own recommendation.

        Raises:
            ValueError: If no tried setting is legal and likely to pass in every study, or a
                study's model cannot advise.
        """
        common_setting = displayed_common_setting(self._cross_fit)
        for note in common_choice(self._cross_fit).notes:
            if note.is_caution:
                warnings.warn(str(note), stacklevel=2)
        return common_setting

    def summary(self) -> Summary:
        """Say what to use for all, what matters everywhere, and where the studies disagree.

        Returns:
            A summary to print, to show in a notebook, or to turn into data with ``to_dict()``.
        """
        return summarise_across(self._cross_fit)
