"""Each figure draws what its name says, holds all of it, and marks what is a guess."""

import itertools
import warnings

import numpy as np
import optuna
import pytest

import optuna_pdp
from optuna_pdp._summary import disagreement
from tests import studies
from tests.views.tools import SEEDS, record_of, remarked

pyplot = pytest.importorskip("matplotlib.pyplot")
plots = pytest.importorskip("optuna_pdp.matplotlib")

GUESS = "Too few trials to tell"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def model():
    return optuna_pdp.fit(studies.of_function(lambda a, b, c: 3 * a + np.sin(9 * b), "abc", 60))


def study_at(points, function):
    study = optuna.create_study()
    space = dict.fromkeys("ab", optuna.distributions.FloatDistribution(0, 1))
    for a, b in points:
        params = {"a": a, "b": b}
        study.add_trial(
            optuna.create_trial(params=params, distributions=space, value=function(a, b))
        )
    return study


# Importances


def bars_of(figure):
    [bars] = [trace for trace in figure.data if trace.type == "bar"]
    return list(zip(figure.layout.yaxis.ticktext, bars.x, strict=True))[::-1]


def test_ard_is_drawn_alone_and_in_its_own_order(model):
    expected = list(model.ard_importances().items())
    assert bars_of(optuna_pdp.plot_ard_importances(model)) == expected
    widths = [bar.get_width() for bar in plots.plot_ard_importances(model).patches]
    assert widths == [share for _, share in expected]


@pytest.mark.parametrize("among", ["space", "best"])
def test_shares_are_drawn_with_intervals_through_their_bars(model, among):
    expected = model.importances(among=among)
    names, shares = zip(*bars_of(optuna_pdp.plot_importances(model, among=among)), strict=True)
    assert list(names) == list(expected)
    assert shares == pytest.approx([estimate.value for estimate in expected.values()])
    ax = plots.plot_importances(model, among=among)
    lines = ax.collections[0].get_segments()
    for bar, line, estimate in zip(ax.patches, lines, expected.values(), strict=True):
        assert line[:, 0] == pytest.approx([estimate.lower, estimate.upper])
        assert line[:, 1] == pytest.approx([bar.get_center()[1]] * 2)


def test_shares_need_no_ard_but_the_best_need_a_direction(mixed_study):
    figure = optuna_pdp.plot_importances(mixed_study, surrogate="ridge")
    assert sum(share for _, share in bars_of(figure)) == pytest.approx(1)
    with pytest.raises(ValueError, match="direction"):
        optuna_pdp.plot_importances(mixed_study, target="seconds", among="best")
    with pytest.raises(ValueError, match="among"):
        optuna_pdp.plot_importances(mixed_study, among="ard")


# Where a surface is a guess


@pytest.mark.parametrize("surrogate", ["auto", "ridge"])
def test_a_corner_without_trials_is_a_guess_though_each_parameter_is_covered(surrogate):
    points = np.random.default_rng(0).uniform(size=(260, 2))
    study = study_at(points[points.min(axis=1) < 0.55], lambda a, b: -a - b)
    model = optuna_pdp.fit(study, surrogate=surrogate)
    surface = record_of(model, "surface", pair=("a", "b")).surface
    a, b = np.meshgrid(*surface.positions, indexing="ij")
    assert surface.is_guess[np.minimum(a, b) > 0.72].all()
    assert not surface.is_guess[np.minimum(a, b) < 0.5].any()

    for kind in ("surface", "contour"):
        [dots] = studies.traces(optuna_pdp.plot_pdp_2d(model, ["a", "b"], kind=kind), GUESS)
        assert min(filter(None, dots.x)) > 0.5
        ax = plots.plot_pdp_2d(model, ["a", "b"], kind=kind)
        assert GUESS in [artist.get_label() for artist in ax.get_children()]
    assert studies.traces(optuna_pdp.plot_pdp_matrix(model), GUESS)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_evenly_tried_surface_is_hardly_dotted(seed):
    study = studies.of_function(lambda a, b: (a - 0.4) ** 2 + b, "ab", 100, seed=seed, noise=0.02)
    assert record_of(optuna_pdp.fit(study), "surface").surface.is_guess.mean() < 0.05


# Axes


def test_an_axis_holds_a_curve_where_it_is_dotted():
    points = [*np.random.default_rng(0).uniform([0, 0], [0.5, 1], (60, 2)), (0.8, 0.5), (1, 0.5)]
    model = optuna_pdp.fit(study_at(points, lambda a, b: 9 * a**4 + b / 9 - 1), outliers="keep")
    record = record_of(model, "curves")
    assert not record.curves[0].is_supported[-1]
    assert record.target_axis.value_at(1) >= record.curves[0].mean.max() > 7
    [row] = record_of(model, "profiler").rows
    assert max(row.ruler.fractions(triples[0]).max() for triples in row.slices) < 1


@pytest.mark.parametrize("start", [3e-6, 0.02, 70])
def test_matplotlibs_labels_stay_apart_in_any_zoom_of_a_log_axis(start):
    study = studies.run(lambda trial: trial.suggest_float("x", 1e-6, 1e4, log=True) ** 0.1, 20)
    ax = plots.plot_pdp(study, ax=pyplot.subplots(figsize=(2.5, 2))[1], caption=None)
    for factor in (1.0005, 1.05, 3, 9, 12, 40):
        ax.set_xlim(start, start * factor)
        labels = ax.get_xticklabels()
        assert len({label.get_text() for label in labels}) == len(labels) > 1
        boxes = [label.get_window_extent() for label in labels]
        assert not any(left.overlaps(right) for left, right in itertools.pairwise(boxes))


# Curves against the advice


def explanations(model, **options):
    kinds = vars(disagreement).values()
    found = remarked(record_of(model, "curves", **options))
    return {kind: facts for kind, facts in found.items() if any(kind is own for own in kinds)}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("sign", [1, -1])
def test_a_choice_that_needs_tuning_is_explained(sign, seed):
    def objective(trial):
        style = trial.suggest_categorical("style", ["steady", "touchy"])
        x = trial.suggest_float("x", 0, 1)
        return sign * (1.0 + x / 20 if style == "steady" else 0.5 + 4 * x)

    direction = "minimize" if sign > 0 else "maximize"
    study = optuna.create_study(direction=direction, sampler=optuna.samplers.RandomSampler(seed))
    study.optimize(objective, 80)
    model = optuna_pdp.fit(study)
    facts = {"name": "style", "best": "steady", "used": "touchy"}
    assert explanations(model) == {disagreement.TUNED_IS_AS_GOOD: facts}
    assert (
        explanations(model, average_over="retuned") == explanations(model, show_trials=False) == {}
    )


def test_a_best_value_that_is_infeasible_is_explained():
    study = optuna.create_study()
    for trial in study_at(np.random.default_rng(0).uniform(size=(60, 2)), lambda a, b: a).trials:
        trial.system_attrs["constraints"] = [0.6 - trial.params["a"]]
        study.add_trial(trial)
    assert list(explanations(optuna_pdp.fit(study))) == [disagreement.BEST_IS_RULED_OUT]


def test_a_flat_curve_of_an_important_parameter_is_explained():
    grid = itertools.product(np.linspace(0, 1, 8), repeat=2)
    model = optuna_pdp.fit(study_at(grid, lambda a, b: (a - 0.5) * (b - 0.5)))
    [facts] = explanations(model).values()
    assert sorted(facts["names"]) == ["a", "b"]


@pytest.mark.parametrize("seed", SEEDS)
def test_an_additive_objective_needs_no_explanation(seed):
    def function(a, b, c, d):
        return 4 * (a - 0.3) ** 2 + b + c / 3

    study = studies.of_function(function, "abcd", 60, seed=seed, noise=0.05)
    assert explanations(optuna_pdp.fit(study)) == {}


# For a paper


@pytest.mark.parametrize("name", ["plot_pdp", "plot_pdp_2d", "plot_pdp_matrix"])
def test_without_trials_only_the_model_is_drawn(model, name):
    marks = {"Trials", "Recommended"}
    for show_trials, expected in ((True, marks), (False, set())):
        figure = getattr(optuna_pdp, name)(model, show_trials=show_trials)
        assert marks & {trace.name for trace in figure.data} == expected
        axes = np.ravel(getattr(plots, name)(model, show_trials=show_trials))
        assert marks & {line.get_label() for ax in axes for line in ax.lines} == expected
    with pytest.raises((TypeError, ValueError), match="show_trials"):
        getattr(optuna_pdp, name)(model, show_trials="no")


def test_without_trials_the_axis_fits_the_curves(model):
    record = record_of(model, "curves", names=["a"], band=None, show_trials=False)
    mean = record.curves[0].mean
    assert record.target_axis.shown_range == (mean.min(), mean.max())


@pytest.mark.parametrize("in_own_axes", [False, True])
@pytest.mark.parametrize("name", [*plots.__all__, "contour"])
def test_tight_layout_works_after_every_plot(model, name, in_own_axes):
    options = {"plot_comparison": {"baseline": 0}, "contour": {"kind": "contour"}}.get(name, {})
    plot = plots.plot_pdp_2d if name == "contour" else getattr(plots, name)
    ax = pyplot.subplots(figsize=(7, 6))[1] if in_own_axes else None
    figure = plot(model, ax=ax, **options).figure
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        pyplot.tight_layout()
    figure.canvas.draw()
    panels = [ax for ax in figure.axes if ax.get_visible() and ax.axison and ax.name != "3d"]
    for first, second in itertools.combinations(panels, 2):
        assert not first.bbox.overlaps(second.bbox)
    for legend, panel in itertools.product(figure.legends, panels):
        assert not legend.get_window_extent().overlaps(panel.get_tightbbox())
