import numpy as np
import pytest

import optuna_pdp
from optuna_pdp._surrogates import catalog
from optuna_pdp._surrogates.base import Surrogate, TrainingData
from optuna_pdp._surrogates.gp import fit
from tests import studies
from tests.surrogates.test_gp import data


@pytest.mark.parametrize("name", catalog.SURROGATES)
def test_a_surrogate_has_what_its_family_and_it_declare(name):
    family, (x, y) = catalog.SURROGATES[name], data(40)
    surrogate = family.fit(TrainingData(x, y, np.array([0, 0, 3])))
    assert (surrogate.has_variance) == bool(family.bands)
    assert family.why_no_ard or surrogate.relevance().argmax() == 0
    is_written = type(surrogate).variance is not Surrogate.variance
    assert is_written == surrogate.has_variance


def test_a_wrapped_process_keeps_its_importances(monkeypatch):
    original = fit.fit_fitc

    class Wrapped(Surrogate):
        def __init__(self, training_data):
            self.inner = original(training_data)

        def predict(self, x):
            return self.inner.predict(x)

        def relevance(self):
            return self.inner.relevance()

    monkeypatch.setattr(fit, "fit_fitc", Wrapped)
    study = studies.of_function(lambda a, b: np.sin(5 * b), "ab", 40)
    model = optuna_pdp.fit(study, surrogate="gp_fitc")
    assert model.ard_importances()["b"] > 0.95
    assert model.sobol_indices().total["b"] > 0.95
