"""`refine`, which runs the most promising trials in a user's study.

`batch` shares the settings among workers, `trial` runs one, and `samplers` keeps to what the
study's own sampler decides.
"""

from __future__ import annotations

import math
import numbers
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from optuna.study import Study
from optuna.trial import FrozenTrial, Trial

from optuna_pdp._advice.acquisition import first_free_objective, promising_trials
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.outlook import BATCH_SIZE, Outlook, outlook_of
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._refine.batch import Batch, Params
from optuna_pdp._refine.samplers import StudyConstraints, with_fixed_params
from optuna_pdp._refine.trial import Callback, run_trial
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
    callbacks: Iterable[Callable[[Study, FrozenTrial], None]] | None = None,
    timeout: float | None = None,
    show_progress_bar: bool = False,
    noise: float | str | None = None,
    defaults: Mapping[str, Any] | None = None,
    **fit_options: Any,
) -> Outlook:
    """Run the trials that are most likely to beat the best, for as long as they may gain.

    It runs them in batches of ten. It fits a model before each batch and after the last, and runs
    nothing more once the outlook's action is not ``"continue"``. The study's pruner is not asked
    about them, since it would stop most at their first report. Trials that are waiting in the
    study's queue go first, and count.

    As in ``Study.optimize``, ``study.stop()`` ends the run, and a ``PartialFixedSampler`` keeps its
    values. Several workers may refine one study at once, and then run different settings.

    Args:
        study: A study with some trials. The new ones are added to it.
        objective: The function that the study optimises.
        n_trials: The most trials to run.
        subject_to: Bounds on other results, and values for parameters, as for
            :meth:`StudyModel.recommend`.
        catch: Exceptions that fail a trial without ending the run, as in ``Study.optimize``.
        callbacks: Functions that are called with the study and each trial that has ended.
        timeout: Start no trial after so many seconds. The last trial and the last fit still finish.
        show_progress_bar: Show how many trials have run.
        noise: The standard deviation of a run, or the attribute that has it, as for :func:`fit`.
            With 0, no trial is run again in case it was lucky.
        defaults: The value that each parameter had before it was tuned, as for :func:`fit`.
        **fit_options: Other options of :func:`fit`. Several objectives need no ``target``.

    Returns:
        The outlook after the last trial.

    Raises:
        TypeError: If ``study`` is not one study, or ``objective`` or a callback is no function.
        ValueError: If an argument is wrong, or no completed trial has a finite target. Also if
            new trials would lack the study's constraints, or as soon as one does.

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

    _check_is_one_study(study)
    check_integer("n_trials", n_trials, 0, _MOST_TRIALS)
    if not callable(objective):
        raise TypeError("objective must be the function that you give to study.optimize.")
    deadline = _deadline_after(timeout)
    # An iterator would be used up by the first trial.
    exceptions = tuple(catch) if isinstance(catch, Iterable) else (catch,)
    user_callbacks = _checked_callbacks(callbacks)
    if len(study.directions) > 1 and fit_options.get("target") is None:
        fit_options["target"] = first_free_objective(
            len(study.directions), study.metric_names, subject_to or {}
        )

    def fit_advisor() -> Advisor:
        model = fit(study, noise=noise, defaults=defaults, **fit_options)
        return with_fixed_params(model._advisor(subject_to), study.sampler)

    def propose_anew() -> list[Params]:
        return promising_trials(fit_advisor(), BATCH_SIZE)

    def has_to_end() -> bool:
        return n_run == n_trials or study._stop_flag or time.monotonic() >= deadline

    n_run = 0
    study._stop_flag = False  # An earlier stop was meant for an earlier run.
    with tqdm(total=n_trials, unit=" trials", disable=not show_progress_bar) as progress_bar:
        while True:
            earlier_trials = study.get_trials(deepcopy=False)
            advisor = fit_advisor()
            outlook = outlook_of(advisor, BATCH_SIZE)
            if outlook.action != "continue" or has_to_end():
                return outlook

            constraints = StudyConstraints(earlier_trials)
            constraints.check_sampler(study.sampler)
            all_callbacks = [*user_callbacks, constraints.check_trial]
            settings = promising_trials(advisor, BATCH_SIZE)
            batch = Batch(study, settings, earlier_trials, propose_anew)
            n_run_before = n_run
            for _ in settings:
                batch.drop_taken()
                if batch.is_empty or has_to_end():
                    break
                run_trial(study, batch, objective, exceptions, all_callbacks)
                n_run += 1
                progress_bar.update()
            has_new_trials = len(study.get_trials(deepcopy=False)) > len(earlier_trials)
            if n_run == n_run_before and not has_new_trials:
                return outlook  # Another fit would say the same.


def _check_is_one_study(study: object) -> None:
    """Raise a `TypeError` for anything but a study."""
    if isinstance(study, (list, tuple, set, Iterator)):
        raise TypeError(
            "refine adds trials to one study, so it takes no list of them. Pass the study to "
            "continue. To learn from several, enqueue optuna_pdp.fit(studies).promising_trials()."
        )
    if not isinstance(study, Study):
        Snapshot.of(study)  # type: ignore[arg-type]  # Its error tells how to get a study.


def _deadline_after(timeout: float | None) -> float:
    """Return the `time.monotonic` at which a user's timeout is over."""
    if timeout is None:
        return math.inf
    if isinstance(timeout, bool) or not isinstance(timeout, numbers.Real) or math.isnan(timeout):
        raise TypeError(f"timeout is a number of seconds, or None, not {timeout!r}.")
    return time.monotonic() + timeout


def _checked_callbacks(callbacks: Iterable[Callback] | None) -> list[Callback]:
    """Return a user's callbacks as a list, or raise a `TypeError` before any trial has run."""
    if callbacks is None:
        return []
    if isinstance(callbacks, Iterable):
        functions = list(callbacks)
        if all(callable(function) for function in functions):
            return functions
    raise TypeError("callbacks is a list of functions, as in callbacks=[callback].")
