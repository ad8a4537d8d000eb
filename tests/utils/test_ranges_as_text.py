"""A range that holds a value still holds it when both are rounded."""

import re
from decimal import Decimal

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._utils.text import digits_across, digits_apart, number_label, range_text, value_text
from tests import studies


def ends_of(text):
    ends = [Decimal(end) for end in text.removeprefix("only ").split(",")[0].split(" to ")]
    return ends[0], ends[-1]


@pytest.mark.parametrize("seed", range(5))
def test_a_written_range_holds_its_written_value_and_stays_near_the_truth(seed):
    rng = np.random.default_rng(seed)
    for _ in range(2000):
        low = float(rng.choice([-1, 1]) * 10 ** rng.uniform(-8, 16))
        high = low + abs(low) * float(rng.choice([0, 10 ** rng.uniform(-15, 1)], p=[0.05, 0.95]))
        near_an_end = rng.choice([0, 1e-4, rng.uniform(), 1 - 1e-4, 1])
        value = min(low + float(near_an_end) * (high - low), high)
        digits = int(rng.choice([4, 5, digits_across(low, high)]))

        written_low, written_high = ends_of(range_text(low, high, digits, value))
        for written in (number_label(value, digits), value_text(value, digits)):
            assert written_low <= Decimal(written) <= written_high
        precision = 0.51 * 10.0 ** (2 - digits) + 1e-15
        assert [float(written_low), float(written_high)] == pytest.approx(
            [low, high], rel=precision
        )


def test_only_the_end_that_would_exclude_the_value_gets_longer():
    assert range_text(0.24123, 0.27444, 4, 0.27444) == "0.241 to 0.2744"
    assert range_text(0.24123, 0.27444, 4, 0.25) == "0.241 to 0.274"
    assert range_text(0.24123, 0.27444, 4, 0.5) == "0.241 to 0.274"
    assert range_text(0.27468, 0.27468, 4, 0.27468) == "0.2747"
    assert range_text(12, 123456, 4, 123456) == "12 to 123456"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_summary_and_a_recommendation_show_each_value_inside_its_safe_range(seed):
    # The best trial is at the low end of each range, which would round upwards.
    rng = np.random.default_rng(seed)
    low = round(rng.uniform(1, 1.5), 2) + 0.0064
    study = studies.of_function(lambda *x: sum(x), "abc", 30, low=low, high=2.0, seed=seed)
    space = study.trials[0].distributions
    best = optuna.create_trial(params=dict.fromkeys(space, low), distributions=space, value=3 * low)
    study.add_trial(best)
    model = optuna_pdp.fit(study)
    for html in (model.summary()._repr_html_(), model.recommend()._repr_html_()):
        rows = re.findall(r"<td>[abc]</td><td>(.*?)</td><td>((?:only )?\d.*?)</td>", html)
        assert rows
        for value, safe_range in rows:
            low, high = ends_of(safe_range)
            assert low <= Decimal(value) <= high


@pytest.mark.parametrize("low", [1e15, -1e15, 4e15])
def test_a_range_of_a_few_floats_gets_digits_that_tell_its_ends_apart(low):
    digits = digits_apart([low, low + 8], digits_across(low, low + 8))
    assert ends_of(range_text(low, low + 8, digits)) == (low, low + 8)
    assert digits_apart([low, 1.0], fewest=18) == 17


def test_a_parameter_of_a_few_floats_is_summarised():
    study = studies.of_function(lambda x: (x - 1e15 - 3) ** 2, "x", 20, low=1e15, high=1e15 + 8)
    [shown] = re.findall(r"x=([\d.e+]+)", repr(optuna_pdp.fit(study).recommend()))
    assert float(shown) == pytest.approx(1e15 + 3, rel=0, abs=1)
