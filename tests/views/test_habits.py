"""Captions, tables, notebooks and comparisons."""

import inspect
import re
import sys

import numpy as np
import optuna
import pytest
from sklearn.metrics import r2_score

import optuna_pdp
import optuna_pdp.matplotlib
from optuna_pdp._plotly.draw import draw
from optuna_pdp._plotly.style import Medium
from optuna_pdp._views.records import TargetAxis
from optuna_pdp._views.ticks import colour_ticks, round_ticks, tick_label
from tests import studies
from tests.data.test_pruned import pruned_study
from tests.data.test_shapes import PLOTS
from tests.preprocessing.test_extremes import with_divergence
from tests.studies import caption, traces
from tests.views.tools import WARNING_STYLE, gives_verdict, pure_noise, record_of, says


@pytest.fixture(scope="module")
def model(mixed_study):
    return optuna_pdp.fit(mixed_study)


@pytest.mark.parametrize("plot", [optuna_pdp.plot_pdp, optuna_pdp.plot_ard_importances])
def test_a_short_caption_keeps_the_warnings_and_none_leaves_no_hole(plot):
    model = optuna_pdp.fit(
        with_divergence(60, 30, 1e6), trial_filter=lambda trial: trial.number > 2
    )
    short, full, bare = (plot(model, caption=kind) for kind in ("short", "full", None))
    assert short.layout.annotations[0].text.count("<br>") == 1 + (plot is not optuna_pdp.plot_pdp)
    [capped] = [note for note in record_of(model, "model").caption.notes if note.is_caution]
    assert capped.facts["count"] == 2
    assert says(caption(short), capped.brief)
    assert all(note in caption(full) for note in model.notes)
    assert (bare.layout.annotations, bare.layout.margin.t < 40) == ((), True)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_fitting_option_given_to_a_plot_shows_the_call_to_make(plot, mixed_study):
    with pytest.raises(
        TypeError, match=rf"{plot.__name__}\(optuna_pdp.fit\(study, log_target=True\)\)"
    ):
        plot(mixed_study, log_target=True)
    twin = getattr(optuna_pdp.matplotlib, plot.__name__)
    *shared, last = inspect.signature(twin).parameters.values()
    assert (shared, last.name) == (list(inspect.signature(plot).parameters.values()), "ax")


@pytest.mark.parametrize("back_end", [optuna_pdp, optuna_pdp.matplotlib])
@pytest.mark.parametrize("name", optuna_pdp.matplotlib.__all__)
def test_every_option_of_fit_that_a_plot_lacks_gets_the_hint(back_end, name, mixed_study):
    plot = getattr(back_end, name)
    options = set(inspect.signature(optuna_pdp.fit).parameters)
    lacking = options - set(inspect.signature(plot).parameters)
    assert options - lacking == {"study", "target", "target_name", "surrogate"}
    for option in sorted(lacking):
        with pytest.raises(TypeError, match=rf"{name}\(optuna_pdp.fit\(study, {option}=1\)\)"):
            plot(mixed_study, **{option: 1})


def test_n_cols(model):
    domains = {axis.domain for axis in optuna_pdp.plot_pdp(model, n_cols=2).select_xaxes()}
    assert len(domains) == 2


@pytest.mark.parametrize(
    ("low", "high", "log"),
    [(0.1, 0.9, False), (3, 7, True), (1e-9, 1, True), (1001, 1002, False), (-5e4, 1, False)],
)
def test_an_axis_gets_at_least_two_distinct_ticks(low, high, log):
    for most in range(2, 9):
        ticks = round_ticks(low, high, most, log)
        assert 2 <= len({tick_label(tick) for tick in ticks}) == len(ticks) <= most + 2
    assert list(map(tick_label, [5000.0, 3e-4, 1e7])) == ["5000", "3e-4", "1e7"]


@pytest.mark.parametrize(("low", "high"), [(1.05, 4.8), (0.021, 0.095), (5.3, 9.5), (0.62, 0.7)])
def test_a_log_colour_bar_has_two_ticks_on_it(low, high):
    ends = tuple(np.log([low, high]))
    scale = TargetAxis("loss", "minimize", True, True, ends, ends, 0)
    ticks = colour_ticks(scale, [np.array([low, high])], ends)[0]
    assert sum(ends[0] <= tick <= ends[1] for tick in ticks) >= 2


def test_fit_quality_tells_a_capped_trials_own_value():
    record = record_of(optuna_pdp.fit(with_divergence(60, 30, 1e6)), "quality")
    assert record.observed.max() > 1e6
    assert record.modelled.max() < 10  # The other trials stay below 0.25.


def test_fit_quality_marks_pruned_trials_and_states_the_r2_of_each_kind():
    study = pruned_study()
    record = record_of(optuna_pdp.fit(study), "quality")
    _, finished, _, pruned = draw("", [record], Medium())["data"]
    for trace, state in ((pruned, "PRUNED"), (finished, "COMPLETE")):
        assert trace["x"] == [trial.value for trial in study.trials if trial.state.name == state]
    assert (pruned["name"], pruned["showlegend"]) == ("Pruned trials", True)
    assert set(pruned["marker"]["symbol"]).isdisjoint(finished["marker"]["symbol"])
    stated = list(map(float, re.findall(r"-?\d\.\d+", record.caption.all_remarks)))
    heights = np.log if record.log else np.array
    truth = r2_score(heights(finished["x"]), heights(finished["y"]))
    assert (len(stated), stated[0]) == (2, pytest.approx(truth, abs=0.011))


def test_frames_hold_the_numbers(model):
    surface = model.partial_dependence(("kind", "lr"), grid=[["tree", None], [1e-4, 1e-3, 1e-2]])
    frame = surface.to_frame()
    assert list(frame.columns) == ["kind", "lr", "mean", "lower", "upper"]
    assert tuple(frame.iloc[4]) == (
        None,
        1e-3,
        surface.mean[1, 1],
        surface.lower[1, 1],
        surface.upper[1, 1],
    )
    indices = model.sobol_indices()
    totals = indices.to_frame().query("kind == 'total'")
    assert dict(zip(totals.param, totals.share, strict=True)) == indices.total
    with pytest.raises(ValueError, match="cannot place 'lr' = -1"):
        model.partial_dependence("lr", grid=[-1])


def test_predict_takes_a_frame_with_or_without_the_prefix(model, mixed_study):
    frame, expected = (
        mixed_study.trials_dataframe(),
        model.predict([t.params for t in mixed_study.trials]),
    )
    np.testing.assert_array_equal(model.predict(frame), expected)
    plain = frame.rename(columns=lambda name: name.removeprefix("params_"))
    np.testing.assert_array_equal(model.predict(plain), expected)
    lower, upper = model.predict_interval(frame)
    assert np.mean((lower <= frame.value) & (frame.value <= upper)) > 0.9


def test_a_dict_gives_the_slice_of_its_trial(model, mixed_study):
    through = [mixed_study.best_params, mixed_study.best_trial]
    np.testing.assert_array_equal(
        *(model.partial_dependence("lr", average_over=a).mean for a in through)
    )


def test_a_missing_extra_is_named(model, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        model.sobol_indices().to_frame()


def test_results_show_briefly_and_a_model_starts_no_work(mixed_study):
    model = optuna_pdp.fit(mixed_study)
    assert "130 trials" in repr(model)
    assert model._target_model.cache == {}
    results = (model.partial_dependence(("lr", "kind")), model.sobol_indices(), model.recommend())
    assert all("lr" in repr(result) and len(repr(result)) < 200 for result in results)


def test_two_studies_share_axes_and_keep_their_own_verdicts():
    def objective(choices, high, extra):
        return lambda trial: (
            "abc".index(trial.suggest_categorical("k", choices))
            + trial.suggest_float("x", 0, high)
            + trial.suggest_float(extra, 0, 0.5)
        )

    before = studies.run(objective(["b", "a"], 1, "old"), 40, study_name="<b>before")
    after = optuna_pdp.fit(studies.run(objective(["c", "a"], 3, "new"), 8, study_name="after"))
    figure = optuna_pdp.plot_pdp([before, after], ["k", "x", "old", "new"])
    assert studies.x_titles(figure) == ["k", "k", "x", "x", "old", "new"]
    assert figure.layout.xaxis.ticktext == ("b", "a", "c")
    _, second, _, curve, *_ = traces(figure, "Partial dependence")
    assert (np.round(second.x).tolist(), curve.y) == (
        [2, 1],
        tuple(after.partial_dependence("x").mean),
    )
    first_line, _, second_line = caption(figure).partition("after: ")
    assert first_line.startswith("<b>before: ")
    assert gives_verdict(first_line, optuna_pdp.fit(before))
    assert gives_verdict(second_line, after)
    with pytest.raises(ValueError, match="different directions"):
        optuna_pdp.plot_pdp([before, studies.of_function(abs, "x", 5, direction="maximize")])
    with pytest.raises(ValueError, match="Study 2 cannot be compared"):
        optuna_pdp.plot_pdp([before, optuna.create_study()])


def test_only_an_untrusted_study_has_its_verdict_in_the_warnings_colour():
    figure = optuna_pdp.plot_pdp([pure_noise(slope=20), noise := pure_noise()])
    plain, warning = figure.layout.annotations[0].text.split(WARNING_STYLE)
    model = optuna_pdp.fit(noise)
    assert [gives_verdict(studies.plain(text), model) for text in (plain, warning)] == [False, True]
