"""Runs promising trials in a user's study."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from optuna.pruners import NopPruner
from optuna.study import Study
from optuna.trial import Trial, TrialState

from optuna_pdp._advice.acquisition import first_free_objective
from optuna_pdp._advice.outlook import BATCH, Outlook
from optuna_pdp._analysis.requirements import SubjectTo
from optuna_pdp._study_model import fit
from optuna_pdp._utils.checks import check_integer

_MOST_TRIALS = 1_000_000


def refine(
    study: Study,
    objective: Callable[[Trial], float | Sequence[float]],
    n_trials: int = 20,
    *,
    subject_to: SubjectTo | None = None,
    catch: Iterable[type[Exception]] | type[Exception] = (),
    show_progress_bar: bool = False,
    **fit_options: Any,
) -> Outlook:
    """Run promising trials to their end, in batches of ten, as long as they may gain.

    It fits before each batch and after the last, and runs nothing more once the action is not
    ``"continue"``. The study's pruner is off meanwhile, since it would stop most of them at their
    first report. Trials that are waiting in the study's queue go first, and count.

    Args:
        study: A study with some trials. The new ones are added to it.
        objective: The function that the study optimises.
        n_trials: The most trials to run.
        subject_to: As for :meth:`StudyModel.recommend`.
        catch: Exceptions that fail a trial without ending the run, as in ``Study.optimize``.
        show_progress_bar: Show how many trials have run.
        fit_options: Options of :func:`fit`. Several objectives need no ``target``.

    Returns:
        The outlook after the last trial.
    """
    from tqdm.auto import tqdm

    check_integer("n_trials", n_trials, 0, _MOST_TRIALS)
    if not callable(objective):
        raise TypeError("objective must be the function that you give to study.optimize.")
    if isinstance(study, Study) and len(study.directions) > 1 and fit_options.get("target") is None:
        fit_options["target"] = first_free_objective(
            len(study.directions), study.metric_names, subject_to or {}
        )
    caught = tuple(catch) if isinstance(catch, Iterable) else catch
    with tqdm(total=n_trials, unit=" trials", disable=not show_progress_bar) as bar:
        while True:
            model = fit(study, **fit_options)
            outlook = model.outlook(BATCH, subject_to=subject_to)
            if outlook.action != "continue" or not n_trials:
                return outlook
            batch = model.promising_trials(BATCH, subject_to=subject_to)
            with _without_pruner(study):
                for _ in range(min(n_trials, len(batch))):
                    # One at a time, so that an interruption leaves none to the pruner.
                    if not study.get_trials(deepcopy=False, states=[TrialState.WAITING]):
                        study.enqueue_trial(batch.pop(0))
                    study.optimize(objective, n_trials=1, catch=caught)
                    n_trials -= 1
                    bar.update()


@contextlib.contextmanager
def _without_pruner(study: Study) -> Iterator[None]:
    pruner, study.pruner = study.pruner, NopPruner()
    try:
        yield
    finally:
        study.pruner = pruner
