"""`refine`, which runs the most promising trials in a user's study."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from optuna.pruners import NopPruner
from optuna.study import Study
from optuna.trial import Trial, TrialState

from optuna_pdp._advice.acquisition import first_free_objective
from optuna_pdp._advice.outlook import BATCH_SIZE, Outlook
from optuna_pdp._study_model import fit
from optuna_pdp._utils.checks import check_integer

_MOST_TRIALS = 1_000_000  # a larger `n_trials` is taken for a mistake


def refine(
    study: Study,
    objective: Callable[[Trial], float | Sequence[float]],
    n_trials: int = 20,
    *,
    subject_to: Mapping[Any, Any] | None = None,
    catch: Iterable[type[Exception]] | type[Exception] = (),
    show_progress_bar: bool = False,
    **fit_options: Any,
) -> Outlook:
    """Run the trials that are most likely to beat the best, for as long as they may gain.

    It runs them in batches of ten. It fits a model before each batch and after the last, and runs
    nothing more once the outlook's action is not ``"continue"``. The study's pruner is off
    meanwhile, since it would stop most of them at their first report. Trials that are waiting in
    the study's queue go first, and count.

    Args:
        study: A study with some trials. The new ones are added to it.
        objective: The function that the study optimises.
        n_trials: The most trials to run.
        subject_to: Bounds on other results, and values for parameters, as for
            :meth:`StudyModel.recommend`.
        catch: Exceptions that fail a trial without ending the run, as in ``Study.optimize``.
        show_progress_bar: Show how many trials have run.
        **fit_options: Options of :func:`fit`. Several objectives need no ``target``.

    Returns:
        The outlook after the last trial.

    Raises:
        TypeError: If ``objective`` is not a function.
        ValueError: If an argument is wrong, or no completed trial has a finite target.

    Example:
        >>> import optuna
        >>> import optuna_pdp
        >>> def objective(trial):
        ...     x = trial.suggest_float("x", -5, 5)
        ...     y = trial.suggest_float("y", -5, 5)
        ...     return (x - 1) ** 2 + (y + 2) ** 2
        >>> study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
        >>> study.optimize(objective, n_trials=30)
        >>> best_before = study.best_value
        >>> outlook = optuna_pdp.refine(study, objective, n_trials=10, tolerance=0.01)
        >>> len(study.trials)
        40
        >>> study.best_value < best_before
        True
    """
    from tqdm.auto import tqdm

    check_integer("n_trials", n_trials, 0, _MOST_TRIALS)
    if not callable(objective):
        raise TypeError("objective must be the function that you give to study.optimize.")
    # What is no study is left for `fit` to refuse.
    has_several_objectives = isinstance(study, Study) and len(study.directions) > 1
    if has_several_objectives and fit_options.get("target") is None:
        fit_options["target"] = first_free_objective(
            len(study.directions), study.metric_names, subject_to or {}
        )
    if isinstance(catch, Iterable):
        catch = tuple(catch)  # An iterator would be used up by the first trial.

    n_left = n_trials
    with tqdm(total=n_trials, unit=" trials", disable=not show_progress_bar) as progress_bar:
        while True:
            model = fit(study, **fit_options)
            outlook = model.outlook(BATCH_SIZE, subject_to=subject_to)
            if outlook.action != "continue" or n_left == 0:
                return outlook

            batch = model.promising_trials(BATCH_SIZE, subject_to=subject_to)
            n_to_run = min(n_left, len(batch))
            with _without_pruner(study):
                for _ in range(n_to_run):
                    # One at a time, so that an interruption leaves none to the pruner.
                    if not _has_waiting_trial(study):
                        study.enqueue_trial(batch.pop(0))
                    study.optimize(objective, n_trials=1, catch=catch)
                    progress_bar.update()
            n_left -= n_to_run


def _has_waiting_trial(study: Study) -> bool:
    return bool(study.get_trials(deepcopy=False, states=[TrialState.WAITING]))


@contextlib.contextmanager
def _without_pruner(study: Study) -> Iterator[None]:
    """Switch the study's pruner off, and on again however the block ends."""
    pruner = study.pruner
    study.pruner = NopPruner()
    try:
        yield
    finally:
        study.pruner = pruner
