import tempfile
from pathlib import Path

from optuna_pdp import study_from_table
from optuna_pdp._data.snapshot import Snapshot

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


def frame_and_file(frame, **arguments):
    """The studies of a DataFrame and of its CSV file."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(path := Path(folder, "runs.csv"), index=False)
        return [study_from_table(table, **arguments) for table in (frame, path)]


def typed(study):
    """Each trial's parameters in a form that tells 1 from 1.0 and from "1"."""
    return [{name: repr(value) for name, value in t.params.items()} for t in study.trials]


def names_of_rows(study):
    return list(Snapshot.of(study).row_names().values())
