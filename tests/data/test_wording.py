"""The wording of the notes on trials. Other tests assert only their kinds and facts."""

import pytest

from optuna_pdp._data import distributions, learning_curves, notes, outcomes, trials


@pytest.mark.parametrize(
    ("note", "phrase"),
    [
        (
            outcomes.CUT_BY_A_SCHEDULER(count=7, total=30),
            "7 of the 30 completed trials were cut short",
        ),
        (outcomes.OVER_BUDGET(count=7), "7 trials were pruned while among the better ones"),
        (
            outcomes.PRUNED_WITHOUT_REPORT(count=1),
            "1 trial got pruned before reporting",
        ),
        (outcomes.LEFT_RUNNING(count=2), "2 trials reported NaN"),
        (
            learning_curves.REPORTS_USED(trials="9 pruned trials"),
            "values of 9 pruned trials",
        ),
        (learning_curves.REPORTS_RESCALED(trials="9 pruned trials"), "were converted"),
        (learning_curves.REPORTS_UNUSABLE(reason="they are odd"), "not used, since they are odd."),
        (learning_curves.REPORTS_UNUSABLE(reason="they are odd"), "step=k"),
        (trials.READS_REPORTS(), "step=k"),
        (distributions.BOUNDED(bounds=["b ≤ a"]), "Only combinations with b ≤ a"),
        (distributions.UNEXPLAINED(names=["c"]), "range of c differs"),
        (notes.PENALTY(count=3, values="0"), "3 trials returned exactly 0"),
        (notes.UNTRIED(items=["c = dead"]), "predicted for c = dead"),
        (notes.DROPPED(items=["old"]), "Dropped mid-study"),
        (notes.LIKE_A_NUISANCE(items=["seed"]), "nuisance="),
    ],
)
def test_a_note_states_its_facts(note, phrase):
    assert phrase in str(note)
    assert note.brief
