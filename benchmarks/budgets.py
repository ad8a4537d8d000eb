"""The fit and one surface of each surrogate, against the specification's budgets."""

from functools import partial

from benchmarks.functions import friedman_data, study_of
from benchmarks.measure import duration, header, row, timed
from optuna_pdp import StudyModel
from optuna_pdp._analysis.model import TargetModel, fit_study
from optuna_pdp._options import FitOptions

BUDGETS = {"auto": 10, "ridge": 0.1, "random_forest": 2, "gp_fitc": 10, "gp_vfe": 10, "gp_moe": 30}


def run(options):
    sizes = (40,) if options.quick else (1000, 10_000)
    studies = [study_of(*friedman_data(size, 10)) for size in sizes]
    readings, study_fits = zip(*(timed(partial(_read, study)) for study in studies), strict=True)
    columns = [f"{size:,} × 10{part}" for part in ("", ", cross-validation") for size in sizes]
    header("Surrogate", "Budget", *columns)
    row("(reading the study)", "", *map(duration, readings), *[""] * len(sizes))
    for name, budget in BUDGETS.items():
        runs = [timed(partial(_fit_and_surface, study_fit, name), 3) for study_fit in study_fits]
        checks = [timed(partial(getattr, model, "cv_r2"), 1) for _, model in runs]
        row(f"`{name}`", duration(budget), *(duration(seconds) for seconds, _ in runs + checks))


def _read(study):
    return fit_study(study, FitOptions())


def _fit_and_surface(study_fit, surrogate):
    [dataset] = study_fit.datasets
    model = StudyModel(TargetModel.fit(dataset, FitOptions(surrogate=surrogate), study_fit))
    model.partial_dependence(model.params[:2])
    return model
