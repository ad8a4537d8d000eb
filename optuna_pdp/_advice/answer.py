"""The summary's first lines: which setting to use, what to expect of it, and what it gained."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from optuna_pdp._advice.comparison import compare
from optuna_pdp._advice.legal import params_at
from optuna_pdp._advice.pick import is_safe_to_rerun, plain_making
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._advice.reruns import lasting_share, setting_ids, tied_for_best
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import can_draw, predicted
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._words import digits_apart, listing, plain_number, short

_MOST_NAMED = 8  # parameters
_LUCKY = 0.5  # a share of the way from the expected value to the end of its interval
_MOSTLY = 0.5  # a share of the gain


def answer_lines(analysis: Analysis, chosen: Recommendation) -> Iterator[str]:
    yield f"{_which(analysis, chosen)} {_expectation(analysis, chosen)}"
    yield from _passed_over(analysis, chosen)
    yield from _gain(analysis, chosen)


def best_so_far(analysis: Analysis) -> str:
    table, best = analysis.table, analysis.target.best_first()
    if not len(best):
        return "No trial is feasible yet." if table.is_final.any() else "No trial has finished yet."
    params, digits = params_at(table.space, table.positions[best[0]]), table.space.digits
    named = (f"{name}={short(value, digits.get(name))}" for name, value in params.items())
    setting = listing(named, _MOST_NAMED)
    n_tied = len(tied_for_best(analysis))
    which = f"Of {n_tied:,} trials tied for best, number" if n_tied > 1 else "The best trial,"
    luck = "" if lasting_share(analysis) == 1 or n_tied > 1 else " It may have been lucky."
    return (
        f"{which} {table.trial_numbers[best[0]]}{',' * (n_tied < 2)} gave "
        f"{_value(analysis, table.values[best[0]])}{f' with {setting}' if setting else ''}.{luck}"
    )


def _value(analysis: Analysis, value: float, chosen: Recommendation | None = None) -> str:
    """With the digits that tell the best trial from a middling one and from the chosen one, and
    the ends of its interval from its middle."""
    table, ranked = analysis.table, analysis.target.best_first()
    rows = [*ranked[:1], *ranked[len(ranked) // 2 :][:1]]
    rows += [] if chosen is None or chosen.trial_number is None else [_row(analysis, chosen)]
    values = table.values[rows].tolist()
    values += [0.9 * values[0] + 0.1 * values[1]] if values else []
    digits = digits_apart(values)
    if chosen is not None and lasting_share(analysis) < 1:
        digits = digits_apart([chosen.lower, chosen.mean, chosen.upper], digits)
    return plain_number(float(value), digits)


def _row(analysis: Analysis, chosen: Recommendation) -> int:
    return int(np.flatnonzero(analysis.table.trial_numbers == chosen.trial_number)[0])


def _runs(analysis: Analysis, row: int) -> np.ndarray:
    """The values of the finished runs of that row's setting."""
    ids = setting_ids(analysis)
    return analysis.table.values[(ids == ids[row]) & analysis.table.is_final]


def _which(analysis: Analysis, chosen: Recommendation) -> str:
    if chosen.trial_number is None:
        return "Use the setting below, which no trial has run."
    row, tied = _row(analysis, chosen), tied_for_best(analysis)
    runs, use = _runs(analysis, row), f"Use trial {chosen.trial_number}"
    if np.ptp(runs):
        mean = _value(analysis, runs.mean(), chosen)
        return f"{use}, whose {len(runs):,} runs gave {mean} on average."
    tie = f" and is one of {len(tied):,} tied for best" if len(tied) > 1 and row in tied else ""
    return f"{use}, which gave {_value(analysis, runs[0], chosen)}{tie}."


def _expectation(analysis: Analysis, chosen: Recommendation) -> str:
    table, lasting = analysis.table, lasting_share(analysis)
    ends, of = [chosen.lower, chosen.upper], "of a new run"
    if table.space.nuisance:
        average = estimate(analysis.fitted, table.space.encode([chosen.params]))
        ends = [average.lower[0], average.upper[0]]
        of = f"on average over {listing(table.space.nuisance)}"
    mean, lower, upper = (_value(analysis, value, chosen) for value in (chosen.mean, *ends))
    text = f"Expect {mean} {of} (95%: {lower} to {upper})"
    if chosen.trial_number is not None and not table.space.nuisance:
        row = _row(analysis, chosen)
        best_end = chosen.lower if table.sign > 0 else chosen.upper
        luck = table.sign * (chosen.mean - analysis.target.values[row])
        if lasting == 1:
            text = "Expect the same again: repeated settings gave equal values"
        elif len(_runs(analysis, row)) == 1 and luck > _LUCKY * abs(chosen.mean - best_end):
            text += ": it was lucky, if runs are noisy" if lasting else ": it was probably lucky"
    chance = f" It is feasible with a chance of {chosen.p_feasible:.0%}."
    return f"{text}.{chance if chosen.p_feasible < 0.995 else ''}"


def _passed_over(analysis: Analysis, chosen: Recommendation) -> Iterator[str]:
    table, tied, ids = analysis.table, tied_for_best(analysis), setting_ids(analysis)
    own = None if chosen.trial_number is None else _row(analysis, chosen)
    if not len(tied) or (own is not None and ids[own] in ids[tied]):
        return
    predictions = predicted(analysis.fitted, table.rows[tied])
    strongest = np.argmin(table.sign * predictions)
    best, expected = tied[strongest], predictions[strongest]
    runs, rows = _runs(analysis, best), np.array([best] if own is None else [best, own])
    is_safe, chances = is_safe_to_rerun(analysis, plain_making(analysis), rows)
    seen = _value(analysis, table.values[best], chosen)
    if not is_safe[0]:
        why = (
            "a rerun may well break a constraint"
            if chances[0] < chances[-1]
            else "runs near it often fail"
        )
    elif own is None and (
        lasting_share(analysis) == 1 or table.sign * (chosen.mean - table.values[best]) < 0
    ):
        why = "the model expects this setting to do better"
    elif np.ptp(runs) and table.sign * (runs.mean() - chosen.mean) > 0:
        why = f"its {len(runs):,} runs gave {_value(analysis, runs.mean(), chosen)} on average"
    elif table.sign * (expected - chosen.mean) > 0:
        why = f"similar trials suggest {_value(analysis, expected, chosen)} for a new run of it"
    else:
        why = "fewer trials are like it, so the model is less sure of it"
    tie = f", one of {len(tied):,} tied for best," if len(tied) > 1 else ""
    yield f"Trial {table.trial_numbers[best]}{tie} gave {seen}, but {why}."


def _gain(analysis: Analysis, chosen: Recommendation) -> Iterator[str]:
    baseline = analysis.table.trials.baseline
    if baseline is None or not can_draw(analysis.fitted):
        return
    try:
        found = compare(analysis, baseline, chosen.params)
    except ValueError:  # It has a choice, say, with which no trial finished.
        return
    if found._notes or analysis.table.trials.failed[0] or not analysis.table.trials.feasible[0]:
        return
    if not found.contributions:
        yield "That is your first setting."
        return
    gain, (name, part) = found.gain, next(iter(found.contributions.items()))
    interval = f"(95%: {gain.lower:.3g} to {gain.upper:.3g})"
    if gain.lower <= 0:
        yield f"It may be no better than your first setting: a gain of {gain.value:.3g} {interval}."
        return
    is_mostly = part.lower > 0 and part.value > _MOSTLY * gain.value
    through = f", mostly through {name} ({part.value:.3g})" if is_mostly else ""
    yield f"That is {gain.value:.3g} better than your first setting {interval}{through}."
