"""Runs one trial through `Study.optimize`, so that Optuna logs it, keeps it alive and ends it."""

from __future__ import annotations

import copy
import logging
import random
from collections.abc import Callable, Sequence
from typing import Any

from optuna.distributions import BaseDistribution
from optuna.study import Study
from optuna.trial import FrozenTrial, Trial

from optuna_pdp._refine.batch import Batch
from optuna_pdp._refine.choices import as_reloaded, matching_choice
from optuna_pdp._refine.samplers import fixed_params_of, grid_of

Objective = Callable[[Trial], float | Sequence[float]]
Callback = Callable[[Study, FrozenTrial], None]

_logger = logging.getLogger("optuna_pdp")


class _RefiningTrial(Trial):
    """A trial that is never pruned, and that takes its setting where an enqueued one would fail."""

    def should_prune(self) -> bool:
        return False

    def _suggest(self, name: str, distribution: BaseDistribution) -> Any:
        try:
            return self._suggest_from_setting(name, distribution)
        except ValueError:
            reloaded = as_reloaded(distribution)
            if reloaded == distribution:
                raise
        # Optuna 5 takes the objective's tuples and the lists that it has stored for other choices.
        stored_value = self._suggest_from_setting(name, reloaded)
        value = distribution.to_external_repr(reloaded.to_internal_repr(stored_value))
        self._cached_frozen_trial.params[name] = value
        self._cached_frozen_trial.distributions[name] = distribution
        return value

    def _suggest_from_setting(self, name: str, distribution: BaseDistribution) -> Any:
        """Suggest as Optuna does, with any value that is given in the form of these choices."""
        sampler = self.study.sampler
        # A copy, since a storage in memory shares the original.
        setting = fixed_params_of(sampler) | self._fixed_params
        if name not in setting and (values := grid_of(sampler).get(name)):
            # A `GridSampler` draws nothing for a trial with a setting, not even a nuisance.
            setting[name] = random.Random(f"{self.number} {name}").choice(values)
        if name in setting:
            setting[name] = matching_choice(setting[name], getattr(distribution, "choices", ()))
        self._fixed_params = setting
        return super()._suggest(name, distribution)


def run_trial(
    study: Study,
    batch: Batch,
    objective: Objective,
    catch: tuple[type[Exception], ...],
    callbacks: Sequence[Callback],
) -> None:
    """Run the first trial in the study's queue, or else the next of the batch.

    If anything stops the study meanwhile, its `_stop_flag` stays set.
    """

    def call_back(_: Study, trial: FrozenTrial) -> None:
        for callback in callbacks:
            callback(study, copy.deepcopy(trial))

    # Other threads may be using the study, so only a copy gets our way to start a trial.
    runner = copy.copy(study)
    runner._thread_local = study._thread_local  # It tells `study.stop` that a loop is running.
    runner.ask = lambda: _ask(study, batch)  # type: ignore[assignment, method-assign, misc]
    runner.optimize(objective, n_trials=1, catch=catch, callbacks=[call_back])

    if runner._stop_flag:  # Only the sampler is handed the copy.
        study._stop_flag = True
        _logger.warning(
            "The sampler has stopped the study, as it does when it has no settings left. "
            "To refine further, set study.sampler to another sampler."
        )


def _ask(study: Study, batch: Batch) -> Trial:
    """Start the next trial, as `Study.ask` does."""
    study._thread_local.cached_all_trials = None
    waiting_id = study._pop_waiting_trial_id()
    if waiting_id is not None:
        return _RefiningTrial(study, waiting_id)

    trial_id, setting = batch.start_trial()
    trial = _RefiningTrial(study, trial_id)
    # The stored setting is a copy, and the copy of an object is not among the choices.
    fixed = fixed_params_of(study.sampler)
    trial._fixed_params = {name: value for name, value in setting.items() if name not in fixed}
    return trial
