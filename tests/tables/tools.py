from pathlib import Path

from optuna_pdp import study_from_table

EXAMPLES = Path(__file__).parent / "examples"
YIELD = {"target": "Yield", "direction": "maximize"}
ARGUMENTS = {"optuna.csv": {"direction": "minimize"}, "cv_results.csv": {}, "sheet.csv": YIELD}


def example(name):
    return study_from_table(EXAMPLES / name, **ARGUMENTS[name])


def text_of(name):
    return (EXAMPLES / name).read_text(encoding="utf-8")


def content(study):
    return [(t.state, t.values, t.params, t.distributions) for t in study.trials]


def told(study):
    return study._storage.get_study_system_attrs(study._study_id)["optuna_pdp:table"]


def notes(study):
    return " ".join(told(study)["notes"])


def column(study, name):
    return [trial.params.get(name, "absent") for trial in study.trials]
