"""Finds the columns that may be results. As a parameter, one would explain the target, and hide
its true causes."""

from __future__ import annotations

import re
import shlex
from collections.abc import Container, Mapping, Sequence
from typing import Any

import numpy as np

from optuna_pdp._tables.cells import is_number
from optuna_pdp._trials.categorical import ABSENT
from optuna_pdp._trials.mixtures import find_mixtures
from optuna_pdp._utils.arrays import Floats, rank_correlation, sample_indices, standard_ranks
from optuna_pdp._utils.messages import InputError, Remedy
from optuna_pdp._utils.text import listing

_METRIC = re.compile(
    r"(.* )?(loss|acc|accuracy|err|error|score|f1|auc|r?mse|mae|r2|precision|recall|perplexity"
    r"|reward|runtime|latency|(train|training|fit|wall|elapsed) time|best (step|epoch))"
)
_MOST_ROWS, _MOST_COLUMNS, _MOST_CHOICES = 400, 60, 12
_FEWEST_VALUES = 8  # A design's factors have fewer levels, but so may a tracker's results.
_PREDICTED, _PARTLY_PREDICTED, _LIKE_A_TARGET = 0.7, 0.5, 0.8  # each an R² of ranks


def check_no_second_result(
    params: Mapping[str, list[Any]], objectives: Mapping[str, list[float]], listed: Sequence[str]
) -> None:
    """`listed` has the names of both in order, if the table has its results last."""
    late = _listed_as_results(listed, objectives)
    targets = np.array(list(objectives.values()))
    rows = np.flatnonzero(np.isfinite(targets).all(axis=0))
    rows = rows[sample_indices(len(rows), _MOST_ROWS, seed=0)]
    words = {word for name in objectives for word in _words(name, r"[^\W\d_]+")}
    found, bases, rich = [], {}, dict[str, Floats]()
    for name, column in params.items():
        values = [column[row] for row in rows]
        if not all(is_number(value) or value is ABSENT for value in values):
            codes = np.unique(list(map(repr, values)), return_inverse=True)[1]
            bases[name] = 2.0 * (codes[:, None] == np.argsort(-np.bincount(codes))[:_MOST_CHOICES])
            continue
        numbers = np.array([np.nan if value is ABSENT else value for value in values], float)
        n_values, ranks = len(np.unique(numbers)), standard_ranks(numbers)
        is_named = _METRIC.fullmatch(" ".join(_words(name, r"[^\W_]+")))
        is_metric = is_named and n_values >= min(_FEWEST_VALUES, len(rows))
        if is_metric or name in late or words.intersection(_words(name, r"[^\W\d_]+")):
            found.append(name)
        else:
            bases[name] = np.nan_to_num(np.column_stack([ranks, ranks**2 - 1]))
            rich |= {name: numbers} if n_values >= (3 if listed else _FEWEST_VALUES) else {}
    found += _predicted(bases, rich, targets[:, rows]) if len(bases) <= _MOST_COLUMNS else []
    if found:
        rest = [name for name in params if name not in found] or ["..."]
        problem = f"{listing(map(repr, found))} may be measured and not set, and would then hide"
        advice = "Name the parameters, after a look at this list:"
        quoted = shlex.quote(",".join(rest))
        remedy = Remedy(f"{advice} params={rest}", f"{advice} --params {quoted}")
        raise InputError(f"{problem} what causes {listing(map(repr, objectives))}.", remedy)


def _listed_as_results(names: Sequence[str], targets: Container[str]) -> set[str]:
    """A tracker lists the parameters and then the results, each by the alphabet. Many log the
    epoch that a run reached."""
    first = next((place for place, name in enumerate(names) if name in targets), 0)
    starts = [place + 1 for place in range(first) if names[place] > names[place + 1]]
    start = starts[0] if len(starts) == 1 and starts[0] > 1 else first
    return {"epoch", *(names[start:] if start else ())}.intersection(names)


def _predicted(bases: dict[str, Floats], rich: dict[str, Floats], targets: Floats) -> list[str]:
    """The columns that an additive ridge regression on the others predicts, with each row left out
    in turn. The targets are no inputs: they would give away the parameter that matters most."""
    mixtures = [{*mixture.shares, mixture.remainder} for mixture in find_mixtures(rich)]

    def is_predicted(name: str) -> bool:
        rows, fellows = ~np.isnan(rich[name]), {name}.union(*(m for m in mixtures if name in m))
        own, others = standard_ranks(rich[name][rows]), sorted(bases.keys() - fellows)
        x = np.hstack([np.ones((len(own), 1)), *(bases[other][rows] for other in others)])
        hat = x @ np.linalg.solve(x.T @ x + np.eye(x.shape[1]), x.T)
        r2 = 1 - np.mean(((own - hat @ own) / (1 - hat.diagonal())) ** 2)
        likeness = max(rank_correlation(own, target[rows]) ** 2 for target in targets)
        return bool(r2 > (_PARTLY_PREDICTED if likeness > _LIKE_A_TARGET else _PREDICTED))

    # A cause and its result predict each other. Results stand further right, so they go first, and
    # the rest are judged without them.
    found = []
    for name in filter(is_predicted, reversed(rich)):
        found.append(name)
        del bases[name]
    return found[::-1]


def _words(name: str, word: str) -> list[str]:
    """Without a unit in brackets, which a parameter may share with the target."""
    return re.findall(word, re.sub(r"\(.*?\)|\[.*?\]|(?<=[a-z])(?=[A-Z])", " ", name).lower())
