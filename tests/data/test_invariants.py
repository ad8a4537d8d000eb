"""Properties over generated search spaces."""

import copy
import json

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

import optuna_pdp

CHOICES = st.one_of(st.none(), st.integers(2, 99), st.text(max_size=6))
DISTRIBUTIONS = st.one_of(
    st.builds(FloatDistribution, st.floats(-5, 0), st.floats(0.5, 50)),
    st.builds(FloatDistribution, st.floats(1e-8, 1e-2), st.floats(0.1, 9), st.just(True)),
    st.builds(IntDistribution, st.integers(1, 3), st.integers(3, 300), st.booleans()),
    st.just(FloatDistribution(0, 1, step=0.1)),
    st.builds(CategoricalDistribution, st.lists(CHOICES, min_size=1, max_size=5, unique=True)),
)
SPACES = st.dictionaries(st.text(max_size=8), DISTRIBUTIONS, min_size=1, max_size=4)
SURROGATES = st.sampled_from(["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe"])


def study_over(space, n_trials, conditional, level=0):
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    rng = np.random.default_rng(0)
    for _ in range(n_trials):
        asked = dict(space)
        if conditional:
            on = bool(rng.integers(2))
            asked["the switch"] = CategoricalDistribution([False, True])
            asked |= {"the child": FloatDistribution(0, 1)} if on else {}
            study.enqueue_trial({"the switch": on})
        trial = study.ask(asked)
        numbers = [asked[name].to_internal_repr(value) for name, value in trial.params.items()]
        study.tell(trial, float(level + np.arcsinh(numbers).sum() + rng.normal(0, 0.1)))
    return study


def in_other_units(study):
    """Floats times 1,000, choices declared backwards, and the objective as 7 y - 3."""
    other = optuna.create_study()
    for trial in study.trials:
        params, ranges = dict(trial.params), dict(trial.distributions)
        for name, old in trial.distributions.items():
            if isinstance(old, CategoricalDistribution):
                ranges[name] = CategoricalDistribution(old.choices[::-1])
            elif isinstance(old, FloatDistribution) and old.step is None:
                ranges[name] = FloatDistribution(1000 * old.low, 1000 * old.high, old.log)
                params[name] *= 1000
        other.add_trial(
            optuna.create_trial(params=params, distributions=ranges, value=7 * trial.value - 3)
        )
    return other


@pytest.mark.slow
@given(SPACES, st.integers(1, 40), st.booleans(), SURROGATES)
def test_plots_repeat_themselves_and_leave_the_study_alone(space, n_trials, conditional, surrogate):
    study = study_over(space, n_trials, conditional)
    before = copy.deepcopy(study.trials)
    first, second = (optuna_pdp.fit(study, surrogate=surrogate) for _ in "12")
    assert optuna_pdp.plot_pdp(first, ice=True) == optuna_pdp.plot_pdp(second, ice=True)
    for plot in (optuna_pdp.plot_pdp_2d, optuna_pdp.plot_pdp_matrix, optuna_pdp.plot_interactions):
        json.dumps(plot(first).layout.to_plotly_json(), allow_nan=False)  # raises on NaN and inf
    assert study.get_trials(deepcopy=False) == before


@pytest.mark.slow
@given(SPACES, st.sampled_from([15, 40, 120]), st.booleans(), SURROGATES)
def test_units_and_the_order_of_choices_do_not_matter(space, n_trials, conditional, surrogate):
    # The default's logarithm and its natural limit do depend on zero, so keep far from it.
    study = study_over(space, n_trials, conditional, level=100)
    first, second = (optuna_pdp.fit(s, surrogate=surrogate) for s in (study, in_other_units(study)))
    for name in first.params:
        a, b = first.partial_dependence(name), second.partial_dependence(name)
        is_choice = name == "the switch" or isinstance(space.get(name), CategoricalDistribution)
        order = [b.grid[0].index(choice) for choice in a.grid[0]] if is_choice else slice(None)
        np.testing.assert_allclose(7 * a.mean - 3, b.mean[order], atol=1e-3)
