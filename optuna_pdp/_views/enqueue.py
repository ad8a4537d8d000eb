"""Writes the code with which a reader enqueues settings in their study.

Most studies need only `study.enqueue_trial`. More lines come first where an enqueued trial would
be pruned, would fail, or would lack its constraints.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from optuna_pdp._advice.search_space import enqueue_lines
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._summary.answer import has_pruner

_ON_CONSTRAINTS = (
    "# If the study's sampler had a constraints_func, give it that again after load_study."
)

_TO_STOP_PRUNING = """\
# The pruner would stop these early. After they have run, set study.pruner = pruner.
if not isinstance(study.pruner, optuna.pruners.NopPruner):
    pruner, study.pruner = study.pruner, optuna.pruners.NopPruner()"""  # A second paste keeps it.

# Nobody can tell from a storage whether the objective's choices are tuples or lists.
_TO_MATCH_CHOICES = """\
# A storage turns tuples into lists, and an enqueued trial then fails. This sampler picks such
# choices instead, so run the trials in this process. It leaves all else to your own sampler.
class ChoiceSampler(optuna.samplers.PartialFixedSampler):
    def infer_relative_search_space(self, study, trial):
        if "enqueued_choices" in trial.user_attrs:
            return {}
        return super().infer_relative_search_space(study, trial)

    def sample_independent(self, study, trial, name, distribution):
        wanted = trial.user_attrs.get("enqueued_choices", {})
        if name not in wanted:
            return super().sample_independent(study, trial, name, distribution)
        return {json.dumps(choice): choice for choice in distribution.choices}[wanted[name]]

# After load_study, Optuna 5 accepts such choices only in the form in which it has stored them.
def set_trial_param(trial_id, name, value, distribution, write=study._storage.set_trial_param):
    try:
        write(trial_id, name, value, distribution)
    except ValueError:
        stored = optuna.distributions.distribution_to_json(distribution)
        write(trial_id, name, value, optuna.distributions.json_to_distribution(stored))

if type(study.sampler).__name__ != "ChoiceSampler":
    study.sampler = ChoiceSampler({}, study.sampler)
    study._storage.set_trial_param = set_trial_param
"""

_TO_DRAW_NUISANCES = """\
    # GridSampler draws nothing for an enqueued trial. Other samplers need no help.
    grids = [t.system_attrs["search_space"] for t in study.trials if "grid_id" in t.system_attrs]
    for name in {names!r}:
        if grids and name in grids[-1]:
            params[name] = random.choice(grids[-1][name])"""

_TO_ENQUEUE_CHOICES = """\
    names = [name for name in params if isinstance(params[name], (tuple, list, dict))]
    choices = {name: json.dumps(params.pop(name)) for name in names}
    study.enqueue_trial(params, user_attrs={"enqueued_choices": choices})"""


def enqueue_code(model: TargetModel, settings: Sequence[Mapping[str, Any]]) -> str:
    """Return Python code that enqueues these settings, so that they run as they are meant to.

    It names its study, since these values need not fit the ranges of another.
    """
    trials = model.dataset.trials
    nuisances = list(model.space.nuisance)
    has_stored_choices = _has_choices_that_a_storage_changes(model)
    is_needed_by_module = {
        "json": has_stored_choices,
        "random": bool(nuisances),
        "optuna": has_stored_choices or has_pruner(model),
    }

    study_name = trials.latest_study_name
    lines = [f"# For the study {study_name!r}, with the ranges that its objective has now."]
    # The values of a `constraints_func` go by their numbers.
    if any(name.isdigit() for name in trials.constraints):
        lines.append(_ON_CONSTRAINTS)
    if imports := [
        f"import {name}" for name, is_needed in is_needed_by_module.items() if is_needed
    ]:
        lines.extend([*imports, ""])
    if has_pruner(model):
        lines.append(_TO_STOP_PRUNING)
    if not (has_stored_choices or nuisances):
        return "\n".join([*lines, enqueue_lines(settings)])

    if has_stored_choices:
        lines.append(_TO_MATCH_CHOICES)
    lines.append("def enqueue(params):")
    if nuisances:
        lines.append(_TO_DRAW_NUISANCES.format(names=nuisances))
    lines.append(_TO_ENQUEUE_CHOICES if has_stored_choices else "    study.enqueue_trial(params)")
    lines.append("")
    for setting in settings:
        lines.append(enqueue_lines([setting]).replace("study.enqueue_trial", "enqueue", 1))
    return "\n".join(lines)


def _has_choices_that_a_storage_changes(model: TargetModel) -> bool:
    """Return whether some choice may differ from the objective's, once it has been enqueued.

    A study that still has tuples is in memory, and keeps them. That of a table may be anywhere.
    """
    trials = model.dataset.trials
    containers = (list, dict, tuple) if trials.is_from_a_table else (list, dict)
    return any(
        isinstance(choice, containers)
        for parameter in trials.parameters
        for choice in getattr(parameter, "choices", ())
    )
