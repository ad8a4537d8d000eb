"""The summary of several studies: one setting for all, what it costs each, and what matters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.common import (
    CommonChoice,
    CommonSetting,
    common_choice,
    costs_of,
    own_params,
    wishes_if_disputed,
)
from optuna_pdp._advice.incumbent import tolerance_of
from optuna_pdp._analysis.across import CrossFit, importances_by_study, mean_importances
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.model import Estimate, NoAnswerError
from optuna_pdp._summary.render import Chapter, Part, Rows, Summary
from optuna_pdp._summary.tables import json_safe
from optuna_pdp._utils.messages import Note, NoteKind, Reader, caution, explain
from optuna_pdp._utils.text import (
    counted,
    html_table,
    labels_told_apart,
    listing,
    plain_number,
    share_label,
    value_text,
    with_display,
)

_LEAST_SHARE = 0.01  # a parameter matters in a study if its whole interval lies above this
_MOST_IDLE_SHARE = 0.05  # it is idle if its whole interval lies below this, and it does not matter
# The printed text keeps to about a screen. The HTML and the data have everything.
_MOST_PARAMETER_ROWS = 10
_MOST_STUDY_ROWS = 8
_MOST_NAMED = 4  # studies in a sentence

_BETTER = {"minimize": "lower", "maximize": "higher", None: ""}

_OF_STUDIES = caution("In {studies:4}: {finding}")
_OF_SIMILAR = caution("In {studies:4}: {finding} A similar note holds for {others:4}.")


class _Advice(NamedTuple):
    """The common setting with all that follows from it, or why there is none."""

    choice: CommonChoice | None
    costs: dict[str, Estimate]
    notes: tuple[Note, ...] = ()
    problem: str = ""


class _Findings(NamedTuple):
    """What the studies say of their parameters. Each list has the most important first."""

    importances: dict[str, Estimate]  # the means
    by_study: dict[str, dict[str, Estimate]]
    matters_in: dict[str, list[str]]  # by parameter, the studies
    everywhere: list[str]
    nowhere: list[str]
    wishes: dict[str, dict[str, Any]]  # by disputed parameter, each study's best value


def summarise_across(cross_fit: CrossFit, reader: Reader = Reader.SCRIPT) -> Summary:
    """Return the summary of several studies' models."""
    advice = _advice(cross_fit, reader)
    findings = _findings(cross_fit, has_goal=advice.choice is not None)
    cautions = [note.text(reader) for note in (*advice.notes, *cross_fit.notes_on_left_out())]
    model_notes = [
        f"In {listing(labels)}: {note.text(reader)}" for labels, note in cross_fit.notes_of_models()
    ]

    def chapter(is_abridged: bool) -> Chapter:
        notes = list(map(str, cautions_of_models(cross_fit))) if is_abridged else model_notes
        parts = [
            Part(_answer_lines(cross_fit, advice, findings), is_warning=advice.choice is None),
            _parameter_part(cross_fit, advice, findings, is_abridged),
            _study_part(cross_fit, advice, is_abridged),
        ]
        if cautions or notes:
            parts.append(Part(tuple(f"Note: {text}" for text in (*cautions, *notes))))
        return Chapter(f"{cross_fit.target_name}, {studies_in_words(cross_fit)}", tuple(parts))

    data = _data(cross_fit, advice, findings, [*cautions, *model_notes])
    return Summary((chapter(is_abridged=True),), (chapter(is_abridged=False),), data)


def displayed_common_setting(cross_fit: CrossFit) -> CommonSetting:
    """Return the common setting as a user gets it, with its `repr` and its HTML."""
    choice = common_choice(cross_fit)
    costs = costs_of(cross_fit)
    texts = _value_texts(cross_fit, choice.candidate.params)
    origin = _origin(cross_fit, choice)
    setting = ", ".join(f"{name}={text}" for name, text in texts.items())
    cost_rows = [(cross_fit.labels[study], _cost_text(cost)) for study, cost in costs.items()]
    html = html_table([("Parameter", "Value"), *texts.items()], f"For all studies: {origin}")
    html += html_table([("Study", "Cost against its own recommendation (95%)"), *cost_rows])
    return with_display(
        CommonSetting(dict(choice.candidate.params), dict(costs)),
        text=f"<CommonSetting: {setting}; {origin}>",
        html=html,
    )


def studies_in_words(cross_fit: CrossFit) -> str:
    """Count the modelled studies and their trials, as in "4 studies, 200 trials"."""
    n_studies = len(cross_fit.models)
    n_trials = sum(len(model.dataset.rows) for model in cross_fit.models.values())
    studies = "1 study" if n_studies == 1 else f"{n_studies:,} studies"
    return f"{studies}, {counted(n_trials, 'trial')}"


def cautions_of_models(cross_fit: CrossFit) -> list[Note]:
    """Return the models' cautions in brief. Those of one kind share a note, led by the first."""
    by_kind: dict[NoteKind, list[tuple[list[str], Note]]] = {}
    for labels, note in cross_fit.notes_of_models():
        if note.is_caution:
            by_kind.setdefault(note.kind, []).append((labels, note))

    notes = []
    for (first_labels, first), *rest in by_kind.values():
        others = [label for labels, _ in rest for label in labels if label not in first_labels]
        if others:
            others = list(dict.fromkeys(others))
            notes.append(_OF_SIMILAR(studies=first_labels, finding=first.brief, others=others))
        else:
            finding = " ".join([first.brief, *(note.brief for _, note in rest)])
            notes.append(_OF_STUDIES(studies=first_labels, finding=finding))
    return notes


# What there is to say


def _advice(cross_fit: CrossFit, reader: Reader) -> _Advice:
    try:
        choice = common_choice(cross_fit)
        costs = costs_of(cross_fit)
    except NoAnswerError as reason:
        return _Advice(None, {}, problem=explain(reason, reader))
    return _Advice(choice, costs, choice.notes)


def _findings(cross_fit: CrossFit, has_goal: bool) -> _Findings:
    """Find where each parameter matters, and if the studies have a goal, where they disagree."""
    by_study = importances_by_study(cross_fit, "space", needs_intervals=False)
    importances = mean_importances(by_study)
    matters_in = {}
    nowhere = []
    for name in importances:
        shares = {study: shares[name] for study, shares in by_study.items() if name in shares}
        matters_in[name] = [study for study, share in shares.items() if share.lower > _LEAST_SHARE]
        is_small = all(share.upper < _MOST_IDLE_SHARE for share in shares.values())
        # A parameter that was fixed may well matter.
        if is_small and not matters_in[name] and any(share.upper for share in shares.values()):
            nowhere.append(name)
    everywhere = [name for name, studies in matters_in.items() if len(studies) == len(by_study)]

    wishes = {}
    for name in importances:
        if has_goal and name not in nowhere:
            wishes[name] = wishes_if_disputed(cross_fit, name)
    disputed = {name: by_wisher for name, by_wisher in wishes.items() if by_wisher}
    return _Findings(importances, by_study, matters_in, everywhere, nowhere, disputed)


# The text


def _answer_lines(cross_fit: CrossFit, advice: _Advice, findings: _Findings) -> tuple[str, ...]:
    """Return the sentences on what to use, what matters, and where the studies disagree."""
    if advice.choice is None:
        lines = [advice.problem]
    else:
        lines = [f"As one setting for all, use {_origin(cross_fit, advice.choice)}."]
    if findings.everywhere:
        lines.append(f"Matters in every study: {listing(findings.everywhere)}.")
    if findings.nowhere:
        lines.append(f"Matters little or not at all in any: {listing(findings.nowhere)}.")
    for name, wishes in findings.wishes.items():
        lines.append(f"The studies disagree on {name}: {_wishes_in_words(cross_fit, wishes)}.")
    return tuple(lines)


def _origin(cross_fit: CrossFit, choice: CommonChoice) -> str:
    """Name the trial that the common setting comes from, as in "trial 4 of iris"."""
    candidate = choice.candidate
    trials = cross_fit.models[candidate.study].dataset.trials
    origin = f"{trials.label(candidate.trial_number)} of {cross_fit.labels[candidate.study]}"
    if candidate.defaulted:
        origin += f", with the default of {listing(candidate.defaulted)}"
    if candidate.borrowed:
        origin += f", with {listing(candidate.borrowed)} added"
    return origin


def _wishes_in_words(cross_fit: CrossFit, wishes: Mapping[str, Any]) -> str:
    """Say which values the studies want: the two extremes of numbers, or else each choice."""
    labels = cross_fit.labels
    are_numbers = all(type(value) in (int, float) for value in wishes.values())
    if are_numbers:
        lowest = min(wishes, key=wishes.__getitem__)
        highest = max(wishes, key=wishes.__getitem__)
        low, high = labels_told_apart([wishes[lowest], wishes[highest]], fewest=2)
        return f"its best value runs from {low} in {labels[lowest]} to {high} in {labels[highest]}"

    labels_by_wish: dict[str, list[str]] = {}
    for study, value in wishes.items():
        labels_by_wish.setdefault(value_text(value), []).append(labels[study])
    return "; ".join(
        f"{wish} is best in {listing(wishers, _MOST_NAMED)}"
        for wish, wishers in labels_by_wish.items()
    )


def _parameter_part(
    cross_fit: CrossFit, advice: _Advice, findings: _Findings, is_abridged: bool
) -> Part:
    """Return the table of the parameters, the most important first."""
    texts = _value_texts(cross_fit, advice.choice.candidate.params) if advice.choice else {}
    rows = [("Parameter", "Use", "Importance", "By study", "Clear effect in")]
    for name, mean in findings.importances.items():
        shares = [shares[name].value for shares in findings.by_study.values() if name in shares]
        spread = " to ".join(dict.fromkeys(map(share_label, (min(shares), max(shares)))))
        matters_in = f"{len(findings.matters_in[name])} of {len(shares)}"
        use = texts.get(name, "not set" if advice.choice else "")
        rows.append((name, use, share_label(mean.value), spread, matters_in))
    # The remainder of a mixture has no importance.
    rows += [(name, texts[name], "", "", "") for name in texts if name not in findings.importances]

    legend = ["Importance is a parameter's share of the change in a result, averaged over studies."]
    table = _without_blank_columns(rows)
    n_hidden = len(table) - 1 - _MOST_PARAMETER_ROWS
    if is_abridged and n_hidden > 0:
        table = table[:-n_hidden]
        legend.append(f"Not shown: {counted(n_hidden, 'less important parameter')}.")
    return Part(table=table, legend=tuple(legend))


def _study_part(cross_fit: CrossFit, advice: _Advice, is_abridged: bool) -> Part:
    """Return the table of the studies. Of too many, it has those that lose the most tolerances."""
    tolerances = _tolerances(cross_fit, advice)
    studies = list(cross_fit.models)
    legend = []
    if advice.costs:
        legend.append("Cost is what the setting loses against a study's own recommendation.")
        legend.append("Brackets are 95% intervals. A cost below the tolerance is negligible.")
    if is_abridged and len(studies) > _MOST_STUDY_ROWS:
        which = "first"
        if advice.costs:
            studies.sort(key=lambda study: -advice.costs[study].value / (tolerances[study] or 1.0))
            which = "costliest"
        legend.append(f"These are the {_MOST_STUDY_ROWS} {which} of {len(studies):,} studies.")
        studies = studies[:_MOST_STUDY_ROWS]

    rows = [("Study", "Trials", "Better", "Trust", "Cost", "Tolerance")]
    for study in studies:
        model = cross_fit.models[study]
        rows.append(
            (
                cross_fit.labels[study],
                f"{len(model.dataset.rows):,}",
                _BETTER[model.dataset.direction],
                verdict_of(model).level,
                _cost_text(advice.costs[study]) if advice.costs else "",
                plain_number(tolerances[study], 2) if tolerances else "",
            )
        )
    return Part(table=_without_blank_columns(rows), legend=tuple(legend))


def _tolerances(cross_fit: CrossFit, advice: _Advice) -> dict[str, float]:
    """Return the tolerance of each study that has a cost."""
    return {study: tolerance_of(Advisor(cross_fit.models[study])) for study in advice.costs}


def _cost_text(cost: Estimate) -> str:
    """Write a cost with its interval, which the study's own recommendation does not need."""
    if cost.lower == cost.upper:
        return plain_number(cost.value, 2)
    value, lower, upper = labels_told_apart([cost.value, cost.lower, cost.upper], fewest=2)
    return f"{value} ({lower} to {upper})"


def _value_texts(cross_fit: CrossFit, params: Mapping[str, Any]) -> dict[str, str]:
    """Write each value with as many digits as any study needs for it."""
    all_digits = [model.space.digits for model in cross_fit.models.values()]
    return {
        name: value_text(value, max(digits.get(name, 0) for digits in all_digits))
        for name, value in params.items()
    }


def _without_blank_columns(rows: Sequence[tuple[str, ...]]) -> Rows:
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return tuple(zip(*columns, strict=True))


# The data


def _data(
    cross_fit: CrossFit, advice: _Advice, findings: _Findings, notes: list[str]
) -> dict[str, Any]:
    """Return all that the summary says, with the studies under their own names."""
    tolerances = _tolerances(cross_fit, advice)
    studies = {}
    for study, model in cross_fit.models.items():
        verdict = verdict_of(model)
        studies[study] = {
            "target": model.dataset.target_name,
            "direction": model.dataset.direction,
            "n_trials": len(model.dataset.rows),
            "trust": verdict.level,
            "cv_r2": verdict.r2,
            "tolerance": tolerances.get(study),
            "own_params": own_params(model) if advice.choice else None,
            "importances": _estimates_data(findings.by_study[study]),
        }

    recommendation = None
    if advice.choice:
        candidate = advice.choice.candidate
        recommendation = {
            "params": candidate.params,
            "study_name": candidate.study,
            "trial_number": candidate.trial_number,
            "costs": _estimates_data(advice.costs),
        }
    are_all_good = all(study["trust"] == "good" for study in studies.values())
    return json_safe(
        {
            "n_trials": sum(study["n_trials"] for study in studies.values()),
            "trust": "good" if are_all_good else "fair",
            "recommendation": recommendation,
            "importances": _estimates_data(findings.importances),
            "matters_everywhere": findings.everywhere,
            "matters_nowhere": findings.nowhere,
            "disagreements": findings.wishes,
            "studies": studies,
            "left_out": cross_fit.left_out,
            "notes": notes,
        }
    )


def _estimates_data(estimates: Mapping[str, Estimate]) -> dict[str, dict[str, float]]:
    return {name: asdict(estimate) for name, estimate in estimates.items()}
