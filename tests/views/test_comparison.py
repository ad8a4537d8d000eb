"""The way from a baseline to another setting, against objectives whose parts are known."""

import numpy as np
import optuna
import pytest
from matplotlib import pyplot

import optuna_pdp
from optuna_pdp import matplotlib as plots
from optuna_pdp._utils.messages import USE_DEFAULT_MODEL
from optuna_pdp._views.captions import gain_in_words
from tests import studies

OLD, NEW = {"a": 0.9, "b": 0.2, "c": 0.5}, {"a": 0.1, "b": 0.7, "c": 0.5}


def additive(sign, seed=0):
    direction = "minimize" if sign > 0 else "maximize"
    return studies.of_function(
        lambda a, b, c: sign * (5 * a + 2 * b + c),
        "abc",
        50,
        noise=0.05,
        direction=direction,
        seed=seed,
    )


def labels(figure):
    return [studies.plain(text) for text in figure.layout.yaxis.ticktext]


@pytest.mark.parametrize(("sign", "seed"), [(1, 0), (-1, 1), (1, 2), (-1, 3)])
def test_the_bars_lead_from_one_true_value_to_the_other(sign, seed):
    model = optuna_pdp.fit(additive(sign, seed))
    figure = optuna_pdp.plot_comparison(model, OLD, NEW)
    [ends], [better], [worse] = (
        studies.traces(figure, name) for name in ("Result", "Better", "Worse")
    )
    # The margin is twice the noise of a single run.
    np.testing.assert_allclose(sign * np.array(ends.x), [5.4, 2.4], atol=0.1)
    np.testing.assert_allclose(sign * np.array([*better.x, *worse.x]), [-4, 1], atol=0.1)
    assert better.base[0] == ends.x[0]
    assert worse.base[0] == pytest.approx(better.base[0] + better.x[0])
    assert worse.base[0] + worse.x[0] == pytest.approx(ends.x[1])
    assert [text[:12] for text in labels(figure)[1:-1]] == ["a: 0.9 → 0.1", "b: 0.2 → 0.7"]

    part = model.compare(OLD, NEW).contributions["a"]
    [tip] = [t for t in figure.data if t.legendgroup == "Better" and t.type == "scatter"]
    drawn = tip.x[0] + np.array([-tip.error_x.arrayminus[0], tip.error_x.array[0]])
    assert sorted(sign * (ends.x[0] - drawn)) == pytest.approx([part.lower, part.upper])

    pyplot.switch_backend("agg")
    ax = plots.plot_comparison(model, OLD, NEW)
    pyplot.close(ax.figure)
    boxes = [(bar.get_x(), bar.get_width()) for bar in ax.patches]
    np.testing.assert_allclose(boxes, [(t.base[0], t.x[0]) for t in (better, worse)])


def test_a_parent_takes_its_child_along_and_a_trial_tells_what_it_gave(mixed_study):
    by_kind = {trial.params["kind"]: trial for trial in mixed_study.trials}
    old, new = by_kind["tree"], by_kind["linear"]
    texts = labels(optuna_pdp.plot_comparison(mixed_study, old, new.number))
    for text, trial in ((texts[0], old), (texts[-1], new)):
        assert text.startswith(f"Trial {trial.number} observed")
        assert float(text.split()[3]) == pytest.approx(trial.value, rel=1e-3)
    [change] = [text for text in texts if "depth" in text]
    assert change.startswith("kind: 'tree' → 'linear' no depth")


def test_small_changes_are_summed_so_that_the_way_still_arrives():
    study = studies.of_function(lambda *x: np.dot(x, 0.6 ** np.arange(11)), "abcdefghijk", 60)
    figure = optuna_pdp.plot_comparison(study, 0, 1)
    assert labels(figure)[-2].startswith("4 smaller changes")
    [ends] = studies.traces(figure, "Result")
    total = sum(sum(trace.x) for trace in figure.data if trace.type == "bar")
    assert total == pytest.approx(ends.x[1] - ends.x[0])


def test_what_cannot_be_compared_is_named(mixed_study):
    model = optuna_pdp.fit(additive(1))
    assert "are the same" in studies.caption(optuna_pdp.plot_comparison(model, 3, 3))
    outside = optuna_pdp.plot_comparison(model, {**OLD, "a": 1.5})
    assert "a = 1.5 lies outside the tried range" in studies.caption(outside)
    with pytest.raises(ValueError, match="'c'"):
        optuna_pdp.plot_comparison(model, {"a": 0.5, "b": 0.5})
    with pytest.raises(TypeError, match="Give the baseline"):
        optuna_pdp.plot_comparison(model, None)
    with pytest.raises(ValueError, match=USE_DEFAULT_MODEL.script):
        optuna_pdp.plot_comparison(mixed_study, 0, 1, surrogate="ridge")
    assert optuna_pdp.plot_comparison(optuna.create_study(), 0).data == ()


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        ((-0.2, -0.5, 0.1), "0.2 worse (-0.1 to 0.5)"),
        ((11.691, 11.66, 11.72), "11.69 better (11.66 to 11.72)"),
        ((340.0, 120.0, 560.0), "340 better (120 to 560)"),
    ],
)
def test_an_interval_counts_in_the_direction_of_its_word(gain, words):
    assert gain_in_words(*gain) == words
