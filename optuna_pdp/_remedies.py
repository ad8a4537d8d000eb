"""What a message tells its reader to do: in a script, on the command line, or on the page."""

from __future__ import annotations

KEEP_OUTLIERS = 'To keep them, use fit(study, outliers="keep").'
SEE_FAILURES = 'To see where, plot target="failed".'
USE_STEP = "To model the value reported at step k, use fit(study, step=k)."
USE_PRUNED = 'To use their learning curves, drop pruned="ignore".'
AVERAGE_OUT = "If so, list it in fit(study, nuisance=[...])."
DROP_LOG = "Drop log_target, shift the target, or leave such trials out with trial_filter."
GIVE_DIRECTION = "Give one with fit(study, target=..., direction='minimize')."
AVERAGE_OVER_TRIALS = "Use average_over='trials', or a trial that has it."
SELECT_FEWER = "Select fewer trials with fit(study, trial_filter=...)."
USE_DEFAULT_MODEL = "Use the default surrogate."
CLARIFY = "To sharpen them, enqueue model.clarifying_trials()."
BOUND_THE_OTHERS = "To pick one, bound the others with model.recommend(subject_to=...)."
OR_A_FUNCTION = ", or to a function of the trial."

_COMMAND, _PAGE = range(2)
_ELSEWHERE = {
    KEEP_OUTLIERS: ("To keep them, add --outliers keep.", "To keep them, set Outliers to keep."),
    SEE_FAILURES: ("To see where, add --target failed.", "To see where, see Where Runs Fail."),
    USE_STEP: (
        "To model the value reported at step k, add --step k.",
        "To model the value reported at one step, fill in Step.",
    ),
    USE_PRUNED: (
        "To use their learning curves, drop --pruned ignore.",
        "To use their learning curves, set Pruned trials to use.",
    ),
    AVERAGE_OUT: ("If so, add it with --nuisance.", "If so, tick it under Nuisance parameters."),
    DROP_LOG: ("Drop --log-target.", "Untick Log target."),
    GIVE_DIRECTION: ("Give --target an objective.", "Set Target to an objective."),
    AVERAGE_OVER_TRIALS: ("", "Set Average over to all trials, or to a trial that has it."),
    SELECT_FEWER: ("Copy fewer trials into a new study.",) * 2,
    CLARIFY: (
        "To sharpen them, run the clarifying trials that a report lists.",
        "To sharpen them, run the clarifying trials below.",
    ),
    OR_A_FUNCTION: (".", "."),
    BOUND_THE_OTHERS: ("Pick the balance that suits you.",) * 2,
    USE_DEFAULT_MODEL: ("Drop --surrogate.", "Set Surrogate to GP ensemble."),
}


def for_command(text: str) -> str:
    return _reworded(text, _COMMAND)


def for_page(text: str) -> str:
    return _reworded(text, _PAGE)


def without_remedies(text: str) -> str:
    """For a reader who has only the result."""
    for remedy in _ELSEWHERE:
        text = text.replace(f" {remedy}", "")
    return text


def _reworded(text: str, reader: int) -> str:
    for remedy, others in _ELSEWHERE.items():
        text = text.replace(remedy, others[reader])
    return text
