"""The sentences of a summary that give advice.

Its first lines say which setting to use, what to expect of it, and what it gained. Its last lines
give the next action, with its reason and its number.
"""

from __future__ import annotations

import math

import numpy as np

from optuna_pdp._advice.acquisition import first_to_try, models_to_improve
from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.compare import compare
from optuna_pdp._advice.incumbent import Reason, incumbent_or_none, tied_for_best, tolerance_of
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.outlook import (
    BATCH_SIZE,
    FRONT_TOLERANCE,
    Grounds,
    Outlook,
    OutlookDetails,
    outlook_details,
    outlook_of,
)
from optuna_pdp._advice.profiles import leeway_profiles
from optuna_pdp._advice.recommendation import Recommendation, RecommendationDetails
from optuna_pdp._analysis.diagnostics import note_on_natural_limit, notes_of
from optuna_pdp._analysis.feasibility import LEAST_CHANCE_TO_TRY, OutcomeConstraint
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.model import TargetModel
from optuna_pdp._analysis.requirements import NO_REQUIREMENTS
from optuna_pdp._analysis.reruns import (
    denoised_means,
    expected_rerun_losses,
    observed_means,
    persistence,
    setting_ids,
)
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Categorical, is_declared
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import (
    RUN_PROMISING,
    RUN_PROMISING_UNPRUNED,
    SEE_FIRST_PROMISING,
    Reader,
)
from optuna_pdp._utils.text import (
    capitalised_label,
    counted,
    digits_apart,
    listing,
    plain_number,
    share_label,
    value_text,
)

LONG_SHOTS_EXPLAINED = (
    "A long shot will probably do worse than the best so far, but may do far better."
)

_MOST_PARAMETERS_NAMED = 8  # keeps the best trial's setting short enough for a sentence
_LUCKY = 0.5  # a run that got further from its expected value to its interval's end was lucky
_MOSTLY = 0.5  # a change that earns more of the gain is named
_OUT_OF_RANGE = "it lies outside the ranges that the study declares now"
_SMALL_MOVE = 0.15  # of a range; a constraint binds if such a move would gain, but break it
_AS_GOOD_AS_CERTAIN = 0.995  # a higher chance would be printed as 100%
_MANY_TRIALS = 50  # If so many earn no trust, noise is a likely cause.
_FEWEST_TO_EXPLORE = 20  # A study without trust is told to double, but by at least so many trials.


# The first lines


def answer_lines(advisor: Advisor, details: RecommendationDetails, reader: Reader) -> list[str]:
    """Return the sentences on the recommendation, the most important first."""
    model = advisor.model
    params = details.recommendation.params
    lines = [_what_to_use(advisor, details), _what_to_expect(model, details)]
    for name in model.space.remainders:
        if name in params:
            lines.append(f"The values below leave {value_text(round(params[name], 6))} for {name}.")

    remarks = [
        _best_passed_over(advisor, details),
        _equally_good_choice(advisor, details),
        _untried_may_be_better(advisor, details, reader),
        _what_holds_it_back(advisor),
        _gain_over_first_setting(model, details.recommendation),
    ]
    return lines + [remark for remark in remarks if remark is not None]


def best_so_far(advisor: Advisor) -> str:
    """Return what the best qualifying trial gave, for a summary that recommends nothing."""
    model = advisor.model
    dataset = advisor.dataset
    ranked = advisor.qualifying_trials()
    if not len(ranked):
        if not dataset.is_final.any():
            return "No trial has finished yet."
        if advisor.requirements == NO_REQUIREMENTS:
            return "No trial is feasible yet."
        return "No trial has met your conditions yet."

    best = ranked[0]
    number = dataset.trial_numbers[best]
    name = _short_name(dataset, number)
    n_tied = len(tied_for_best(model, ranked))
    if n_tied > 1:
        prefix = "number " if name == str(number) else ""
        subject = f"Of {n_tied:,} trials tied for best, {prefix}{name}"
    elif "," in name:
        subject = f"The best trial ({name})"
    else:
        subject = f"The best trial, {name},"

    text = f"{subject} gave {_result_text(model, dataset.values[best])}"
    params = params_at(dataset.space, dataset.positions[best])
    if params:
        digits = dataset.space.digits
        values = [f"{name}={value_text(value, digits.get(name))}" for name, value in params.items()]
        text += f" with {listing(values, _MOST_PARAMETERS_NAMED)}"
    if _reruns_give_the_same(model) or n_tied > 1:
        return f"{text}."
    return f"{text}. It may have been lucky."


def what_rules_out_better(advisor: Advisor) -> str | None:
    """Return a sentence, without its full stop, on the binding constraints, if there are any."""
    names = [_constraint_label(constraint) for constraint in _binding_constraints(advisor)]
    if not names:
        return None
    subject = " and ".join(names)
    verb = "rules" if len(names) == 1 else "rule"
    return f"{subject[0].upper()}{subject[1:]} {verb} out a better setting nearby"


def _constraint_label(constraint: OutcomeConstraint) -> str:
    """Return "your bound on time" for a user's bound, and "the constraint stress" for a study's."""
    name = constraint.result.name
    if constraint.kind == "bound":
        return f"your bound on {name}"
    return f"the constraint {name.removeprefix('Constraint ')}"


def _binding_constraints(advisor: Advisor) -> list[OutcomeConstraint]:
    """Return the constraints that a small, gainful move of the incumbent breaks."""
    space = advisor.space
    incumbent = incumbent_or_none(advisor)
    if incumbent is None:
        return []

    moved_rows = []
    for column, profile in leeway_profiles(advisor).items():
        codes = space.parameters[column].codes(profile.positions)
        mean_losses = profile.losses.mean(axis=0)
        is_near = np.abs(codes - codes[profile.reference]) <= _SMALL_MOVE
        is_better = mean_losses < mean_losses[profile.reference]
        for code in codes[is_near & is_better]:
            row = incumbent.row.copy()
            row[column] = code
            moved_rows.append(row)
    if not moved_rows:
        return []
    return [
        constraint
        for constraint in advisor.feasibility_constraints()
        if constraint.chance_of_keeping(space, np.array(moved_rows)).min() < LEAST_CHANCE_TO_TRY
    ]


def _what_to_use(advisor: Advisor, details: RecommendationDetails) -> str:
    """Return the sentence that names the recommended trial, and says what it gave."""
    model = advisor.model
    dataset_row = details.incumbent.dataset_row
    if dataset_row is None:
        return "Use the setting in the table, which no trial has run."

    label = _trial_label(model.dataset, dataset_row)
    if not model.dataset.is_final[dataset_row]:
        report = _result_text(model, model.dataset.values[dataset_row], details.recommendation)
        return f"Use {label}. It was stopped early at {report}, ahead of every finished trial."
    runs = _values_of_runs(model, dataset_row)
    if np.ptp(runs):
        mean = _result_text(model, runs.mean(), details.recommendation)
        return f"Use {label}, whose {len(runs):,} runs gave {mean} on average."

    text = f"Use {label}, which gave {_result_text(model, runs[0], details.recommendation)}"
    tied = tied_for_best(model, advisor.qualifying_trials())
    if len(tied) > 1 and dataset_row in tied:
        text += f". It is one of {len(tied):,} tied for best"
    return f"{text}."


def _what_to_expect(model: TargetModel, details: RecommendationDetails) -> str:
    """Return the sentences on what a run of the recommendation will give, and if it is feasible."""
    recommendation = details.recommendation
    is_tried = details.incumbent.dataset_row is not None

    def about(of_what: str, lower: float, upper: float) -> str:
        mean_text = _result_text(model, recommendation.mean, recommendation)
        lower_text = _end_text(model, lower, recommendation)
        upper_text = _end_text(model, upper, recommendation)
        return f"about {mean_text} {of_what} (95% interval: {lower_text} to {upper_text})"

    if model.space.nuisance:
        average = model.predict_interval(details.incumbent.row[None])
        of_what = f"on average over {listing(model.space.nuisance)}"
        text = f"Expect {about(of_what, average.lower[0], average.upper[0])}."
    elif not is_tried:
        text = f"Expect {about('from a run', recommendation.lower, recommendation.upper)}."
    elif model.dataset.is_noise_free:
        text = "Expect the same again."
    elif _reruns_give_the_same(model):
        text = "Expect the same again: repeated settings gave equal values."
    else:
        expected = about("from another run", recommendation.lower, recommendation.upper)
        is_noise_unknown = persistence(model) is None and model.target.noise is None
        if _looks_lucky(model, details):
            if is_noise_unknown:
                text = f"If the objective is noisy, that run was lucky. Then expect {expected}."
            else:
                text = f"That run was probably lucky. Expect {expected}."
        elif is_noise_unknown:
            text = f"If the objective is noisy, expect {expected}."
        else:
            text = f"Expect {expected}."

    if recommendation.p_feasible < _AS_GOOD_AS_CERTAIN:
        return f"{text} The chance that a run is feasible is {recommendation.p_feasible:.0%}."
    return text


def _end_text(model: TargetModel, end: float, recommendation: Recommendation) -> str:
    """Return an interval's end as text. At a cap it is only a bound."""
    text = _result_text(model, end, recommendation)
    if not model.target.caps.is_at(end):
        return text
    return f"at least {text}" if end > recommendation.mean else f"at most {text}"


def _looks_lucky(model: TargetModel, details: RecommendationDetails) -> bool:
    """Return whether the recommendation has run once, and did much better than is expected."""
    recommendation = details.recommendation
    dataset_row = details.incumbent.dataset_row
    if dataset_row is None or len(_values_of_runs(model, dataset_row)) != 1:
        return False
    sign = model.dataset.sign
    good_end = recommendation.lower if sign > 0 else recommendation.upper
    luck = sign * (recommendation.mean - model.target.values[dataset_row])
    return bool(luck > _LUCKY * abs(recommendation.mean - good_end))


def _best_passed_over(advisor: Advisor, details: RecommendationDetails) -> str | None:
    """Return the sentence on why the trial with the best value is not the one to use, if needed."""
    model = advisor.model
    dataset = advisor.dataset
    incumbent = details.incumbent
    best = incumbent.best_dataset_row
    if best is None or best == incumbent.dataset_row or dataset.space.nuisance:
        return None
    if incumbent.reason is Reason.BEST_WAS_LUCKY:  # The incumbent is then a trial, too.
        lead = abs(dataset.values[best] - dataset.values[incumbent.dataset_row])
        if lead <= details.tolerance:
            return None

    subject = capitalised_label(_trial_label(dataset, best))
    n_tied = len(tied_for_best(model, advisor.qualifying_trials()))
    if n_tied > 1:
        subject += f", one of {n_tied:,} tied for best,"
    value = _result_text(model, dataset.values[best], details.recommendation)
    return f"{subject} gave {value}, but {_why_passed_over(advisor, details, best)}."


def _why_passed_over(advisor: Advisor, details: RecommendationDetails, best: int) -> str:
    """Return the clause that says what speaks against the dataset row `best`."""
    model = advisor.model
    if details.incumbent.reason is Reason.BEST_IS_OUT_OF_RANGE:
        return _why_out_of_date(model.dataset, best)
    if details.incumbent.reason is Reason.BEST_IS_UNSAFE:
        return _why_unsafe(advisor, best)
    if details.incumbent.reason is Reason.UNTRIED_IS_BETTER:
        return "the model expects this setting to do better"

    recommendation = details.recommendation
    sign = model.dataset.sign
    runs = _values_of_runs(model, best)
    if len(runs) > 1 and np.ptp(runs) and sign * (runs.mean() - recommendation.mean) > 0:
        mean = _result_text(model, runs.mean(), recommendation)
        return f"its {len(runs):,} runs gave {mean} on average"
    [expected] = model.predict(model.dataset.rows[[best]])
    if sign * (expected - recommendation.mean) > 0:
        value = _result_text(model, expected, recommendation)
        return f"similar trials suggest {value} for another run of it"
    return "fewer trials are like it, so the model is less sure of it"


def _why_out_of_date(dataset: Dataset, dataset_row: int) -> str:
    """Return the clause on why a trial is no setting of the objective as it is now."""
    trials = dataset.trials
    trial_row = dataset.trial_rows[dataset_row]
    if not all(map(is_declared, trials.parameters, trials.positions[[trial_row]].T)):
        return _OUT_OF_RANGE

    lacked = [name for name, rows in trials.outdated.lacking.items() if rows[trial_row]]
    for column, edit in dataset.edits.items():
        if edit.is_added and np.isnan(dataset.rows[dataset_row, column]):
            lacked.append(dataset.space.names[column])
    if lacked:
        return f"it has no value of {listing(dict.fromkeys(lacked))}"
    dropped = [name for name, rows in trials.outdated.dropped.items() if rows[trial_row]]
    if dropped:
        return f"the last study no longer tunes its {listing(dropped)}"
    return _OUT_OF_RANGE


def _why_unsafe(advisor: Advisor, dataset_row: int) -> str:
    """Return the clause that names what a rerun of this trial is most likely to run into."""
    dataset = advisor.dataset
    dataset_rows = np.array([dataset_row])
    if not advisor.requirements.stays_within_tried_ranges(dataset, dataset.rows[dataset_rows])[0]:
        return "your tolerances would take it beyond the tried ranges"
    riskiest = min(
        advisor.outcome_constraints(),
        key=lambda constraint: advisor.chance_of_rerun(dataset_rows, [constraint])[0],
    )
    if riskiest.kind == "failure":
        return "similar trials failed, and so may another run of it"
    return f"another run may break {_constraint_label(riskiest)}"


def _untried_may_be_better(
    advisor: Advisor, details: RecommendationDetails, reader: Reader
) -> str | None:
    """Return the sentence on an untried setting that is expected to do clearly better, if any."""
    model = advisor.model
    if details.incumbent.dataset_row is None or not model.surrogate.has_covariance:
        return None
    first = first_to_try(advisor)
    if not len(first) or outlook_of(advisor, BATCH_SIZE).action != "continue":
        return None
    [expected] = model.predict(first)
    value = _result_text(model, expected, details.recommendation)
    return SEE_FIRST_PROMISING.appended_to(f"An untried setting may give about {value}.", reader)


def _equally_good_choice(advisor: Advisor, details: RecommendationDetails) -> str | None:
    """Return the sentence on a trial that did as well with a choice outside the leeway, if any did.

    It names the most important parameter for which there is such a trial.
    """
    model = advisor.model
    dataset = advisor.dataset
    if dataset.space.nuisance:
        return None
    recommendation = details.recommendation
    means = observed_means(model)
    incumbent_row = details.incumbent.dataset_row
    value_to_match = recommendation.mean if incumbent_row is None else means[incumbent_row]
    ranked = advisor.qualifying_trials()
    as_good = ranked[np.abs(means[ranked] - value_to_match) <= details.tolerance]
    # One run of each proves no tie where runs are noisy, so a rerun must be as good too.
    loss_to_match = dataset.sign * recommendation.mean
    if incumbent_row is not None:
        [loss_to_match] = expected_rerun_losses(model, np.array([incumbent_row]))
    as_good = as_good[expected_rerun_losses(model, as_good) - loss_to_match <= details.tolerance]

    for column in ranked_columns(model):
        parameter = dataset.space.parameters[column]
        if not (isinstance(parameter, Categorical) and parameter.name in recommendation.leeway):
            continue
        fine_positions = parameter.positions(recommendation.leeway[parameter.name].choices or ())
        positions = dataset.positions[as_good, column]
        rivals = as_good[~np.isin(positions, fine_positions) & ~np.isnan(positions)]
        if len(rivals):
            rival = rivals[0]
            label = _trial_label(dataset, rival)
            choice = parameter.label(dataset.positions[rival, column])
            value = _result_text(model, means[rival], recommendation)
            return (
                f"{parameter.name} = {choice} does as well with other settings: "
                f"see {label}, which gave {value}."
            )
    return None


def _what_holds_it_back(advisor: Advisor) -> str | None:
    """Return the sentence that names the binding constraints, if there are any."""
    ruled_out = what_rules_out_better(advisor)
    return f"{ruled_out}." if ruled_out else None


def _gain_over_first_setting(model: TargetModel, recommendation: Recommendation) -> str | None:
    """Return the sentence on the gain over trial 0, if that was enqueued and can be compared."""
    trials = model.dataset.trials
    if trials.baseline_params is None or not model.surrogate.has_covariance:
        return None
    try:
        details = compare(model, trials.baseline_params, recommendation.params)
    except ValueError:  # It has a choice, say, with which no trial finished.
        return None
    if details.notes or trials.failed[0] or not trials.feasible[0]:
        return None

    contributions = details.comparison.contributions
    if not contributions:
        return "The recommended setting is your first one."
    gain = details.comparison.gain
    interval = f"(95% interval: {gain.lower:.3g} to {gain.upper:.3g})"
    if gain.lower <= 0:
        return (
            "The recommended setting may be no better than your first one. "
            f"The gain is {gain.value:.3g} {interval}."
        )

    text = f"The recommended setting beats your first one by {gain.value:.3g} {interval}"
    name, largest_part = next(iter(contributions.items()))
    if largest_part.lower > 0 and largest_part.value > _MOSTLY * gain.value:
        text += f". Most of that, {largest_part.value:.3g}, comes from {name}"
    return f"{text}."


def _result_text(
    model: TargetModel, value: float, recommendation: Recommendation | None = None
) -> str:
    """Return a value of the target as text, with the digits that a reader needs.

    They tell the best trial from a middling one and from the recommended one, and the ends of the
    recommendation's interval from its middle.
    """
    dataset = model.dataset
    ranked = model.target.best_first()
    to_tell_apart = []
    if len(ranked):
        best, middling = dataset.values[[ranked[0], ranked[len(ranked) // 2]]].tolist()
        # A tenth of the way from the best to the middling trial must still show.
        to_tell_apart += [best, middling, 0.9 * best + 0.1 * middling]
    if recommendation is not None:
        is_recommended = dataset.trial_numbers == recommendation.trial_number
        to_tell_apart += dataset.values[is_recommended].tolist()

    digits = digits_apart(to_tell_apart)
    if recommendation is not None and not _reruns_give_the_same(model):
        interval = [recommendation.lower, recommendation.mean, recommendation.upper]
        digits = digits_apart(interval, digits)
    return plain_number(float(value), digits)


def _values_of_runs(model: TargetModel, dataset_row: int) -> Floats:
    """Return the values of all finished runs of one trial's setting."""
    ids = setting_ids(model)
    return model.dataset.values[(ids == ids[dataset_row]) & model.dataset.is_final]


def _reruns_give_the_same(model: TargetModel) -> bool:
    """Return whether the user says so, or else whether repeats have shown it."""
    return persistence(model) == 1 and not model.target.is_known_to_be_noisy


def _short_name(dataset: Dataset, number: int) -> str:
    """Return what a trial is called where "trial" has been said: "4", or its longer name."""
    return dataset.trials.label(number).removeprefix("trial ")


def _trial_label(dataset: Dataset, dataset_row: int) -> str:
    return dataset.trials.label(dataset.trial_numbers[dataset_row])


# The last lines


def next_lines(advisor: Advisor, outlook: Outlook | None, count: int, reader: Reader) -> list[str]:
    """Return the sentences on what to do next. The last one starts with "Next:".

    `outlook` is the advisor's for `count` trials, or None from a surrogate without draws.
    """
    aims = models_to_improve(advisor)
    if outlook is None:
        return [_advice_to_explore(aims)]
    details = outlook_details(advisor, count)
    if details.grounds is Grounds.NO_TRUST:
        return [_advice_to_explore(aims)]

    lines = []
    if outlook.pruned:
        noun = "trials" if len(outlook.pruned) > 1 else "trial"
        names = [_short_name(advisor.dataset, number) for number in outlook.pruned]
        claim = "may beat the best if run to the end"
        if any("," in name for name in names):
            count_text = counted(len(names), "pruned trial")
            lines.append(f"{count_text} {claim}: {'; '.join(names)}.")
        else:
            lines.append(f"Pruned {noun} {listing(names)} {claim}.")
    if outlook.action == "continue" and not details.is_of_a_front:
        lines += _note_on_cut_gain(advisor, outlook, reader)
    lines.append(f"Next: {_action(advisor, details, count, reader)}")
    return lines


def _note_on_cut_gain(advisor: Advisor, outlook: Outlook, reader: Reader) -> list[str]:
    """Return a line if a natural limit has cut the gain, and no note has named that limit yet."""
    model = advisor.model
    note = note_on_natural_limit(model)
    best = advisor.trials_to_beat()[:1]
    if note in notes_of(model) or not len(best):
        return []
    [room] = np.abs(denoised_means(model)[best] - note.facts["limit"])
    return [f"Note: {note.text(reader)}"] if math.isclose(outlook.gain.upper, room) else []


def has_pruner(model: TargetModel) -> bool:
    """Return whether trials were pruned, or cut short in another way than by failing."""
    dataset = model.dataset
    states = dataset.trials.states
    is_cut_short = ~dataset.is_final & (states[dataset.trial_rows] != "failed")
    return bool((states == "pruned").any() or is_cut_short.any())


def _advice_to_explore(aims: list[TargetModel]) -> str:
    """Return the last line for models that cannot tell what more trials would gain."""
    model = next((model for model in aims if not model.is_trusted), None)
    if model is None:
        return "Next: run more trials. This kind of model cannot tell what they would gain."
    n_trials = len(model.dataset.rows)
    n_more = max(_FEWEST_TO_EXPLORE, n_trials)
    line = f"Next: explore. Run about {n_more:,} more trials with your own sampler."
    if n_trials >= _MANY_TRIALS and not model.is_flat and model.target.noise is None:
        line += " Also repeat the best setting. If its values differ, average several runs a trial."
    return line


def _action(advisor: Advisor, details: OutlookDetails, count: int, reader: Reader) -> str:
    """Return the outlook's action with its reason, as it follows "Next:"."""
    outlook = details.outlook
    if details.grounds is Grounds.AT_THE_LIMIT:
        best = advisor.dataset.values[advisor.trials_to_beat()[0]]
        return f"stop. The best value, {best:g}, looks like the limit of what is possible."

    how_to_run = RUN_PROMISING_UNPRUNED if has_pruner(advisor.model) else RUN_PROMISING
    if details.grounds is Grounds.NONE_QUALIFIES:
        if outlook.action == "continue":
            text = "continue. No trial has finished within every limit yet."
            return how_to_run.appended_to(text, reader)
        return "explore. No setting is likely to meet every limit. Loosen one, or widen the ranges."

    ranges = "ranges" if len(outlook.widen) > 1 else "range"
    sides = listing(
        f"{name} ({'downwards' if side == 'low' else 'upwards'})"
        for name, side in outlook.widen.items()
    )
    if outlook.action == "continue":
        text = f"continue. {counted(count, 'more trial')} may {_possible_gain(details)}."
        text = how_to_run.appended_to(text, reader)
        if sides:
            text += f" It may also pay to widen the {ranges} of {sides}."
        return text

    reason = _why_not_continue(advisor, details, count)
    if outlook.action == "widen":
        return f"widen the {ranges} of {sides}. Results still improve at the edge. {reason}"
    return f"stop. {reason}"


def _possible_gain(details: OutlookDetails) -> str:
    """Return the expected gain and its upper end, in words that can follow "may"."""
    gain = details.outlook.gain
    if details.is_of_a_front:
        return f"improve the trade-off between the objectives by about {share_label(gain.value)}"
    expected = plain_number(gain.value, 2)
    most = plain_number(gain.upper, 2)
    if expected == most:
        return f"gain up to {most}"
    return f"gain about {expected}, and up to {most}"


def _why_not_continue(advisor: Advisor, details: OutlookDetails, count: int) -> str:
    """Return the sentence on why `count` more trials in the present ranges would not pay."""
    where = " in the present ranges" if details.outlook.action == "widen" else ""
    if details.grounds is Grounds.ALL_TRIED:
        return f"No setting worth a run is left untried{where}."
    trials = f"{counted(count, 'more trial')}{where}"
    if details.outlook.gain.upper == 0:
        return f"{trials} would very probably gain nothing."
    if details.is_of_a_front:
        return (
            f"{trials} would probably improve the trade-off between the objectives by less than "
            f"{FRONT_TOLERANCE:.0%}."
        )
    tolerance = plain_number(tolerance_of(advisor), 2)
    return f"{trials} would probably gain less than {tolerance}, the tolerance."
