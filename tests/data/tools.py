"""What reading a study finds, without the time of a fit."""

from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.trials import read_trials
from optuna_pdp._options import FitOptions


def read(study):
    return read_trials(Snapshot.of(study), FitOptions())


def found(study):
    """The facts of the notes, by kind."""
    return {note.kind: note.facts for note in read(study).notes}
