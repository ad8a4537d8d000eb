"""What a model keeps of its advice, and for whom."""

import gc
import tracemalloc

import numpy as np

import optuna_pdp
from optuna_pdp._analysis.model import MOST_ADVICE_CACHES
from tests import studies


def reporting(trial):
    x = trial.suggest_float("x", 0, 1)
    for step in range(3):
        trial.report((x - 0.3) ** 2 + 1 / (1 + step), step)
    return (x - 0.3) ** 2


def test_a_plots_target_name_does_not_reach_the_models_later_answers():
    study = studies.run(reporting, 30)
    untouched = optuna_pdp.fit(study, step=1)
    plotted = optuna_pdp.fit(study, step=1)
    for figure in (
        optuna_pdp.plot_pdp(plotted, average_over="retuned", target_name="Another name"),
        optuna_pdp.plot_comparison(plotted, 0, target_name="Another name"),
    ):
        assert "Another name" in figure.to_json()
    assert repr(plotted.recommend()) == repr(untouched.recommend())
    assert str(plotted.summary()) == str(untouched.summary())


def test_ever_new_requirements_take_no_more_memory():
    model = optuna_pdp.fit(studies.of_function(lambda x, y: (x - 0.3) ** 2 + y, "xy", 30))
    first = model.recommend(subject_to={"y": 0.5})

    def bytes_after_pinning(values):
        for value in values:
            model.recommend(subject_to={"y": value})
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    early, late = np.split(np.linspace(0.1, 0.4, 2 * MOST_ADVICE_CACHES), 2)
    tracemalloc.start()
    try:
        when_full = bytes_after_pinning(early)
        afterwards = bytes_after_pinning(late)
    finally:
        tracemalloc.stop()
    assert afterwards < 1.2 * when_full
    assert model.recommend(subject_to={"y": 0.5}) == first
