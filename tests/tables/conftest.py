import pytest

from optuna_pdp import study_from_table


@pytest.fixture
def read(tmp_path):
    """Reads text as a file."""

    def from_text(text, **arguments):
        path = tmp_path / "runs.csv"
        path.write_bytes(text.encode())
        return study_from_table(path, **arguments)

    return from_text


@pytest.fixture
def plain(read):
    return lambda text, **more: read(text, **{"target": "y", "direction": "minimize", **more})
