"""What a model itself says, so that a test of where a text appears need not spell it out."""

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._utils.messages import Note
from optuna_pdp._views.appearance import WARNING
from optuna_pdp._views.options import ViewOptions
from optuna_pdp._views.registry import VIEWS

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))]
WARNING_STYLE = f"color:{WARNING}"  # of an untrusted model's verdict in a figure


def record_of(model, view, **options):
    return VIEWS[view].build(model._target_model, ViewOptions(**options))


def verdict_of(model):
    return record_of(model, "model").caption.verdict


def remarked(record):
    """The facts of a view's own notes, by kind."""
    return {note.kind: note.facts for note in record.caption.remarks if isinstance(note, Note)}


def says(text, sentence):
    """Whether the text holds the sentence, wherever its lines were broken."""
    assert sentence
    return "".join(sentence.split()) in "".join(text.split())


def gives_verdict(text, model):
    caption = record_of(model, "model").caption
    return says(text, caption.verdict) or says(text, caption.brief_verdict)


def no_trials_problem():
    with pytest.raises(ValueError) as refusal:
        optuna_pdp.fit(optuna.create_study())
    return refusal.value.problem


def pure_noise(slope=0.0, low=0.0, high=1.0):
    """Each setting has two runs with opposite errors, so no seed can make noise look like an
    effect. `slope` adds a real one along `a`."""
    rng, study = np.random.default_rng(0), optuna.create_study()
    space = dict.fromkeys("ab", optuna.distributions.FloatDistribution(low, high))
    for (a, b), error in zip(rng.uniform(low, high, (15, 2)), rng.normal(size=15), strict=True):
        for value in (slope * a + error, slope * a - error):
            params = {"a": a, "b": b}
            study.add_trial(optuna.create_trial(params=params, distributions=space, value=value))
    return study
