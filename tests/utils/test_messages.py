import pickle

import pytest

from optuna_pdp._utils.messages import KEEP_OUTLIERS, InputError, Reader, caution, explain

CAPPED = caution("Capped {count:#trial} of {names:2}.", "Capped {count}.", KEEP_OUTLIERS)


@pytest.mark.parametrize(
    ("reader", "remedy"),
    [
        (Reader.SCRIPT, ' To keep the values as they are, use fit(study, outliers="keep").'),
        (Reader.COMMAND, " To keep the values as they are, add --outliers keep."),
        (Reader.REPORT, ""),
    ],
)
def test_a_remedy_suits_its_reader_and_a_users_text_is_left_alone(reader, remedy):
    name = "{count} " + KEEP_OUTLIERS.script
    note = pickle.loads(pickle.dumps(CAPPED(count=1200, names=[name, "b", "c"])))
    assert note.text(reader) == f"Capped 1,200 trials of {name}, b and 1 more.{remedy}"
    assert note.brief == "Capped 1200."
    error = pickle.loads(pickle.dumps(InputError(name, KEEP_OUTLIERS)))
    assert explain(error, reader) == name + remedy
