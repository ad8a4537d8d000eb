"""What a colleague reads first, in plain words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from optuna_pdp._advice import front
from optuna_pdp._advice.candidates import NoAdviceError, check_has_goal, params_at
from optuna_pdp._advice.code import suggest_lines
from optuna_pdp._advice.next_space import box_around, next_box
from optuna_pdp._advice.recommendation import lasting_share, recommend
from optuna_pdp._advice.text import Chapter, Part, Summary
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.estimate import estimate
from optuna_pdp._analysis.memo import remembered
from optuna_pdp._analysis.notes import notes_of
from optuna_pdp._analysis.ranges import Stretch, describe_stretch, stretches
from optuna_pdp._analysis.related import objective_model
from optuna_pdp._remedies import BOUND_THE_OTHERS, CLARIFY, Reader, explain
from optuna_pdp._trials.numeric import Numeric
from optuna_pdp._words import counted, listing, short

_MOST_READ, _MOST_NAMED = 12, 5  # parameters
_ON_THE_FRONT = 5
_LEAST_SHARE = 0.02
_AIMS = {"minimize": " (lower is better)", "maximize": " (higher is better)", None: ""}


def summarise(analyses: Sequence[Analysis], reader: Reader = Reader.SCRIPT) -> Summary:
    """A chapter for each, and with several objectives one on their trade-offs."""
    chapters = [chapter_of(analysis, reader) for analysis in analyses]
    if objectives := [analysis for analysis in analyses if is_one_of_several(analysis)]:
        chapters.append(trade_offs(objectives[0], reader))
    return Summary(tuple(chapters))


def is_one_of_several(analysis: Analysis) -> bool:
    return analysis.table.response.kind == "objective" and len(analysis.table.trials.objectives) > 1


def chapter_of(analysis: Analysis, reader: Reader) -> Chapter:
    table, is_trusted = analysis.table, analysis.verdict.trusted
    parts = [_what_matters(analysis)] if is_trusted else []
    try:
        check_has_goal(table, "advice")
    except NoAdviceError:
        return Chapter(table.target_name, (*parts, _trust(analysis, reader)))
    if is_one_of_several(analysis):
        parts += [_trust(analysis, reader)]
    elif is_trusted:
        parts += [
            _what_to_use(analysis, reader),
            _trust(analysis, reader),
            _what_next(analysis, reader),
        ]
    else:
        parts += [_trust(analysis, reader), _best_so_far(analysis), _more_trials(analysis)]
    return Chapter(table.target_name + _AIMS[table.direction], tuple(parts))


@remembered
def _stretches(analysis: Analysis) -> dict[int, Stretch]:
    def compute() -> dict[int, Stretch]:
        return stretches(analysis, columns=analysis.sobol.ranked_columns()[:_MOST_READ])

    return compute() if analysis.table.direction else {}


def _what_matters(analysis: Analysis) -> Part:
    space, ranked, found = (
        analysis.table.space,
        analysis.sobol.ranked_columns(),
        _stretches(analysis),
    )
    shares = analysis.sobol.total / (analysis.sobol.total.sum() or 1.0)
    unknown = analysis.target.change.confounded if analysis.target.change else ()
    ranked = [column for column in ranked if column not in unknown]
    named = [column for column in ranked if shares[column] >= _LEAST_SHARE][:_MOST_NAMED]
    rows = [("Parameter", "Share", "Good values" if found else "")]
    for column in named:
        where = _direction_of(analysis, column, found[column]) if column in found else ""
        name, condition = space.names[column], space.condition(column)
        rows.append(
            (f"{name} (if {condition})" if condition else name, f"{shares[column]:.0%}", where)
        )
    if rest := [column for column in ranked if column not in named]:
        names = listing(map(space.title, rest), 4)
        rows.append(("The rest", f"{shares[rest].sum():.0%}", f"({names})"))
    return Part("What matters", table=tuple(rows))


def _direction_of(analysis: Analysis, column: int, stretch: Stretch) -> str:
    parameter, good = analysis.table.space.parameters[column], stretch.good
    if not good.matters:
        return "no clear best, once the rest is tuned" if stretch.is_retuned else "no clear best"
    text = describe_stretch(parameter, stretch)
    if not isinstance(parameter, Numeric) or stretch.is_whole:
        return text
    low, high = parameter.codes(np.array([good.low, good.high], dtype=float))
    way = "low: " if low < 0.02 and high < 0.7 else "high: " if high > 0.98 and low > 0.3 else ""
    return way + text + (f"; try {good.widen}er still" if good.widen else "")


def _what_to_use(analysis: Analysis, reader: Reader) -> Part:
    table = analysis.table
    try:
        chosen = recommend(analysis)
    except NoAdviceError as reason:
        return _best_so_far(analysis, explain(reason, reader))
    sentences = ["An untried setting:"]
    if chosen.trial_number is not None:
        [value] = table.values[table.trial_numbers == chosen.trial_number]
        sentences = [f"Trial {chosen.trial_number}, which gave {value:.4g}:"]
    sentences[0] += f" {_setting(chosen.params)}"
    sentences.append(
        f"Expect {chosen.mean:.4g} of a new run; 19 times in 20, from {chosen.lower:.4g} to "
        f"{chosen.upper:.4g}."
    )
    if chosen.p_feasible < 0.995:
        sentences[1] += f" It is feasible with a chance of {chosen.p_feasible:.0%}."
    for best in analysis.target.best_first()[:1]:
        if table.trial_numbers[best] == chosen.trial_number:
            sentences.append(f"It is the best trial, and {_luck(analysis, best)}.")
        else:
            sentences += [_best_trial(analysis, best), f"That one {_luck(analysis, best)}."]
    return Part("What to use", tuple(sentences))


def _setting(params: Mapping[str, object]) -> str:
    return listing((f"{name}={short(value)}" for name, value in params.items()), 40)


def _best_trial(analysis: Analysis, row: int) -> str:
    table = analysis.table
    setting = _setting(params_at(table.space, table.positions[row]))
    return f"The best trial, {table.trial_numbers[row]}, gave {table.values[row]:.4g}: {setting}"


def _luck(analysis: Analysis, row: int) -> str:
    table = analysis.table
    if (lasting := lasting_share(table)) == 1:
        return "was not lucky: repeated settings gave equal values"
    there = estimate(analysis.fitted, table.rows[[row]])
    if table.sign * analysis.target.values[row] >= -there.cautious(-table.sign, 2.0)[0]:
        return "shows no sign of luck"
    condition = " if runs are noisy" if lasting else ""
    return f"was probably lucky{condition}: similar trials suggest {there.mean[0]:.4g}"


def _side_by_side(settings: Mapping[str, Mapping[str, object]]) -> tuple[tuple[str, ...], ...]:
    names = dict.fromkeys(name for params in settings.values() for name in params)
    rows = [
        (name, *(short(params[name]) if name in params else "" for params in settings.values()))
        for name in names
    ]
    return (("Parameter", *settings), *rows)


def _best_so_far(analysis: Analysis, reason: str = "") -> Part:
    reasons = (reason,) if reason else ()
    if not len(best := analysis.target.best_first()):
        return Part("What to use", reasons or ("No trial is feasible yet.",))
    return Part(
        "What to use", (*reasons, _best_trial(analysis, best[0]), "It may have been lucky.")
    )


def _trust(analysis: Analysis, reader: Reader) -> Part:
    verdict, trials = analysis.verdict, counted(len(analysis.table.rows), "trial")
    if verdict.r2 is None:
        first = f"No advice yet: {verdict.why_undefined}."
    else:
        level = (
            "Well" if verdict.is_good else "Only the trends" if verdict.trusted else "Not at all"
        )
        share = np.floor(max(verdict.r2, 0) * 100) / 100
        but = f", but {verdict.caveat}"
        first = (
            f"{level}. Of the differences between its {trials}, the model predicts {share:.0%} "
            f"without having seen them{but if verdict.caveat else ''}."
        )
        first += "" if verdict.trusted else " The study is too small or too noisy for advice."
    if n_infeasible := int(np.sum(~analysis.table.feasible)):
        first += f" Infeasible: {counted(n_infeasible, 'trial')}."
    return Part(
        "How far to trust this",
        (first, *(note.text(reader) for note in notes_of(analysis))),
        is_warning=not verdict.trusted,
    )


def _more_trials(analysis: Analysis) -> Part:
    count = max(20, len(analysis.table.rows))
    sentence = f"Run about {count:,} more trials in the same space, and look again."
    if len(analysis.table.rows) >= 50 and not analysis.fitted.is_flat:
        sentence += " Run the best setting a few times, too: if its values scatter, average runs."
    return Part("What to do next", (sentence,))


def _what_next(analysis: Analysis, reader: Reader) -> Part:
    try:
        boxes, smallest = next_box(analysis, widen=True), next_box(analysis, widen=False)
    except NoAdviceError as reason:
        return Part("What to do next", (explain(reason, reader),))
    space, sentences = analysis.table.space, []
    if not analysis.verdict.is_good:
        sentences.append(CLARIFY.after("The curves are unsure.", reader))
    if fewer := [
        f"{space.names[column]} in [{listing(map(short, vars(box)['choices']), 12)}]"
        for column, box in smallest.items()
        if len(vars(box).get("choices", ())) < len(vars(boxes[column]).get("choices", ()))
    ]:
        sentences.append(
            f"A new study needs only {' and '.join(fewer)}; this one must keep its choices."
        )
    sentences.append("The optimum is very probably in this space:")
    return Part("What to do next", tuple(sentences), code=suggest_lines(space, boxes))


def trade_offs(analysis: Analysis, reader: Reader) -> Chapter:
    table, trials, space = analysis.table, analysis.table.trials, analysis.table.space
    models = [objective_model(analysis, index) for index in range(len(trials.objectives))]
    found = {model: _stretches(model) for model in models if model and model.verdict.trusted}
    opposed = [
        f"{space.title(column)}: "
        + "; ".join(
            f"{describe_stretch(model.table.space.parameters[column], found[model][column])} for "
            f"{model.table.target_name}"
            for model in caring
        )
        + "."
        for column, caring in front.conflicts(found)
    ]
    nothing = (
        "None was found." if len(found) > 1 else "Too few objectives are modelled well to tell."
    )
    parts = [
        Part(
            "Parameters that trade one against another", tuple(opposed[:_MOST_NAMED]) or (nothing,)
        )
    ]
    if not len(rows := front.pareto_front(trials)):
        return Chapter("Trade-offs", (*parts, Part("What to use", ("No trial is feasible yet.",))))
    shown = {
        f"Trial {trials.trial_numbers[row]}": row
        for row in front.spread_along(trials, rows, _ON_THE_FRONT)
    }
    header, *params = _side_by_side(
        {k: params_at(space, trials.positions[r]) for k, r in shown.items()}
    )
    results = [
        (o.name, *(f"{o.values[row]:.4g}" for row in shown.values())) for o in trials.objectives
    ]
    sentence = (
        BOUND_THE_OTHERS.after(
            f"No setting is best at everything. These are {len(shown)} of the {len(rows):,} "
            "feasible trials that no other beats in every objective.",
            reader,
        )
        if len(rows) > 1
        else "One feasible trial is best in every objective."
    )
    parts.append(Part("What to use", (sentence,), (("", *header[1:]), *results, *params)))
    if len(found) < len(models) or len(rows) < _ON_THE_FRONT:
        return Chapter("Trade-offs", (*parts, _more_trials(analysis)))
    codes = table.rows[np.isin(table.indices, rows)]
    code = suggest_lines(space, box_around(table, codes, codes, 0.0, keeps_choices=True))
    refine = "To refine that front, search where its trials lie. A better one may lie outside."
    return Chapter("Trade-offs", (*parts, Part("What to do next", (refine,), code=code)))
