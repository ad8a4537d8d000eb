"""Optuna's own tests for importance evaluators. Optuna 4 has none to offer."""

import optuna
import pytest

import optuna_pdp

# Their studies have three trials, of which we rightly warn.
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::optuna.exceptions.ExperimentalWarning"
)

if int(optuna.__version__.partition(".")[0]) >= 5:
    from optuna.testing import pytest_importance

    class WithOurEvaluators:
        @pytest.fixture(params=["ArdImportanceEvaluator", "SobolImportanceEvaluator"])
        def evaluator(self, request):
            return getattr(optuna_pdp, request.param)

    class TestBasic(WithOurEvaluators, pytest_importance.BasicImportanceEvaluatorTestCase):
        pass

    class TestConditional(
        WithOurEvaluators, pytest_importance.ConditionalImportanceEvaluatorTestCase
    ):
        pass

    class TestMultiObjective(
        WithOurEvaluators, pytest_importance.MultiObjectiveImportanceEvaluatorTestCase
    ):
        pass
