"""Shares a batch of settings among the workers on one storage, so that none runs twice.

Workers that fit the same trials propose the same batch. A storage has no lock to offer, but all
workers see its trials. So a worker *claims* a setting by writing it into a running trial, and only
then looks whether another trial has it too. Of two that claim at once, at least one sees the other.

The study's queue would not do: on SQLite, two workers can take the same waiting trial.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState, create_trial

from optuna_pdp._refine.choices import as_stored

Params = dict[str, Any]

_SETTING_KEY = "fixed_params"  # the system attribute in which Optuna keeps an enqueued setting


class Batch:
    """The settings that one fit proposes, and that this worker has not yet run.

    Args:
        study: The study to run them in.
        settings: The best first.
        earlier_trials: The study's trials before the fit. A setting may repeat one that had ended.
        propose_anew: Returns the settings of a new fit, in case others take all of these.
    """

    def __init__(
        self,
        study: Study,
        settings: Sequence[Params],
        earlier_trials: Sequence[FrozenTrial],
        propose_anew: Callable[[], list[Params]],
    ) -> None:
        self._study = study
        self._settings = list(settings)
        self._ended = {trial.number for trial in earlier_trials if trial.state.is_finished()}
        self._propose_anew = propose_anew

    def drop_taken(self) -> None:
        """Forget the settings that some trial has taken since the fit."""
        self._settings = _not_taken(self._settings, self._recent_trials())

    @property
    def is_empty(self) -> bool:
        return not self._settings

    def start_trial(self) -> tuple[int, Params]:
        """Add a running trial with a setting that no other has, and return its id and that."""
        storage = self._study._storage
        setting = self._settings.pop(0)
        template = create_trial(state=TrialState.RUNNING, system_attrs={_SETTING_KEY: setting})
        trial_id = storage.create_new_trial(self._study._study_id, template)
        try:
            return trial_id, self._settle_claim(trial_id, setting)
        except BaseException:
            storage.set_trial_state_values(trial_id, TrialState.FAIL)
            raise

    def _settle_claim(self, trial_id: int, setting: Params) -> Params:
        """Return the new trial's setting, after changing it for as long as another trial has it."""
        storage = self._study._storage
        number = storage.get_trial_number_from_id(trial_id)
        # A first claim is written with its trial, so each later trial sees it and gives way.
        rivals = [trial for trial in self._recent_trials() if trial.number < number]
        while not _not_taken([setting], rivals):
            self._settings = _not_taken(self._settings, rivals)
            if self.is_empty:
                self._settings = _not_taken(self._propose_anew(), rivals)
            if self.is_empty:
                break  # The trial exists, and a repeat is all that is left for it.
            # Workers that give way at once go to different settings.
            setting = self._settings.pop(number % len(self._settings))
            storage.set_trial_system_attr(trial_id, _SETTING_KEY, setting)
            rivals = [trial for trial in self._recent_trials() if trial.number != number]
        return setting

    def _recent_trials(self) -> list[FrozenTrial]:
        """Return the trials that had not ended before the fit."""
        trials = self._study.get_trials(deepcopy=False)
        return [trial for trial in trials if trial.number not in self._ended]


def _not_taken(settings: Sequence[Params], trials: Sequence[FrozenTrial]) -> list[Params]:
    """Return the settings that none of the trials has run or claimed."""
    taken = [
        _stored_items({**trial.params, **trial.system_attrs.get(_SETTING_KEY, {})})
        for trial in trials
    ]
    # A trial also has the parameters that a setting leaves to the sampler.
    return [
        setting
        for setting in settings
        if not any(_stored_items(setting) <= items for items in taken)
    ]


def _stored_items(params: Mapping[str, Any]) -> set[tuple[str, str]]:
    return {(name, as_stored(value)) for name, value in params.items()}
