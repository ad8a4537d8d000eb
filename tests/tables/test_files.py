"""Files as people save them give the clean file's study, or an error with a remedy."""

import csv
import io
import re
import subprocess
import sys

import pandas as pd
import pytest

from optuna_pdp import study_from_table
from optuna_pdp._tables import source
from tests.tables.tools import ARGUMENTS, EXAMPLES, YIELD, column, content, example, notes, text_of


def written(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def with_commas(rows):
    return [[re.sub(r"^(-?\d+)\.(\d+(e-\d+)?)$", r"\1,\2", cell) for cell in row] for row in rows]


SAVINGS = {
    "tabs": lambda rows: written(rows, delimiter="\t", lineterminator="\r"),
    "quoted": lambda rows: written(rows, quoting=csv.QUOTE_ALL),
    "decimal commas": lambda rows: written(with_commas(rows), delimiter=";"),
    "quoted decimal commas": lambda rows: written(with_commas(rows)),
    "title": lambda rows: "\ufeffResults, May\nby,me\n\n" + written(rows),
    "empty rows": lambda rows: written([rows[0], [], *rows[1:5], ["", " "], *rows[5:], [""] * 3]),
    "spaces": lambda rows: written([[f" {cell} " for cell in row] for row in rows]),
    "last separator": lambda rows: written([[*row, ""] for row in rows]),
    "reversed": lambda rows: written([row[::-1] for row in rows]),
    "appended": lambda rows: written([*rows[:9], rows[0], *rows[9:]]),
    "units": lambda rows: written([rows[0], ["", "mg", "°C"], *rows[1:]]),
    "totals": lambda rows: written([*rows, ["Mean", *rows[1][1:]], ["checked by me"]]),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_saved_file_gives_the_clean_ones_study(name, saving, read):
    text = SAVINGS[saving](list(csv.reader(io.StringIO(text_of(name)))))
    assert content(read(text, **ARGUMENTS[name])) == content(example(name))


@pytest.mark.parametrize("retype", [str.upper, lambda text: text.replace("_", " ").title()])
@pytest.mark.parametrize("name", ["optuna.csv", "cv_results.csv"])
def test_retyped_names_give_the_clean_ones_study(name, retype, read):
    header, rest = text_of(name).split("\n", 1)
    assert content(read(f"{retype(header)}\n{rest}", **ARGUMENTS[name])) == content(example(name))


def test_the_spreadsheets_file_and_a_frame_give_the_clean_ones_study():
    saved = study_from_table(EXAMPLES / "sheet-as-saved.csv", target="yield", direction="Max")
    frame = pd.read_csv(EXAMPLES / "sheet.csv", dtype={"Temperature (°C)": "float32"})
    indexed = study_from_table(frame.set_index("Solvent"), **YIELD)
    assert content(saved) == content(indexed) == content(example("sheet.csv"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1.200;0,5\n900;0,7", [1200, 900]),
        ("x;y\n1,200;0,5\n900;0,7", [1.2, 900]),
        ('x,y\n"1,200",0.5\n900,0.7', [1200, 900]),
        ("x,y\n1.200,5\n900,7", [1.2, 900]),
        ("x;y\n1 200,5;1\n−3;2", [1200.5, -3]),
        ('x,y\n"512,256",0.5\n"128,64,32",0.7\n64,1', ["512,256", "128,64,32", "64"]),
        ("x;y\n512,256;0,5\n128,64,32;0,7", ["512,256", "128,64,32"]),
        ('x,y\n"64,128",0.5\n"128,256",0.7', ["64,128", "128,256"]),
        ('x,y\n"10,000",0.5\n"12,500",0.7', [10000, 12500]),
        ("x,y\n3.1,1\n3.10,2\n3.9,3", ["3.1", "3.10", "3.9"]),
        ("x,y\n3.9,1\n3.10,2\n3.11,3", ["3.9", "3.10", "3.11"]),
        ("x,y\n1.2,1\n1.2.1,2", ["1.2", "1.2.1"]),
        ("x,y\n3.10,1\n3.25,2", [3.1, 3.25]),
        ("x,y\n0.05,1\n0.10,2\n0.5,3", [0.05, 0.1, 0.5]),
        ("x,y\n0.5,1\n0.50,2\n1,3", [0.5, 0.5, 1]),
        ("x,y\n007,1\n010,2", ["007", "010"]),
        ("x,y\nNA,1\nauto,2\n5,3", ["NA", "auto", 5]),
        ("x,y\n5%,1\n7.5 %,2", [5, 7.5]),
        ("x,y\n5 g,1\n7 kg,2", ["5 g", "7 kg"]),
        ("x,y\n5,1\nn/a,2\n#DIV/0!,3", [5, "absent", "absent"]),
        ("x,y\nwater,1\nWater.,2\nwater,3\noil,4", ["water", "water", "water", "oil"]),
        ("x,y\nCo,1\nCO,2\nCo,3\nCO,4", ["Co", "CO", "Co", "CO"]),
        ('x,y\n"SVC(C=1,\n    tol=2)",1\n"[1, 2]",2', ["SVC(C=1, tol=2)", "[1, 2]"]),
    ],
)
def test_cells(text, expected, plain):
    assert column(plain(text), "x") == expected


def test_nothing_in_a_cell_is_run(read, tmp_path):
    code = f"open({str(tmp_path / 'made')!r}, 'w')"
    rows = [["value", "params_x", "system_attrs_fixed_params"], [1, code, code], [2, "b", ""]]
    assert column(read(written(rows), direction="minimize"), "x") == [code, "b"]
    assert not (tmp_path / "made").exists()


def test_a_row_without_a_result_failed(plain):
    study = plain("x,y\n1,0.5\n2,\n3,NaN\n4,failed\n5,inf")
    assert [t.state.name for t in study.trials] == ["COMPLETE", "FAIL", "FAIL", "FAIL", "COMPLETE"]
    assert "failed: 3 rows" in notes(study)


@pytest.mark.parametrize(
    ("text", "arguments", "message"),
    [
        ("x,y\n1,2", {"direction": None}, "better for 'y'. Give direction=\"minimize\" or"),
        ("x,y\n1,2", {"direction": "up"}, "'up' is no direction"),
        (
            "x,y\n1,2",
            {"target": None},
            "as the result: 'x', 'y'. Name it with target=",
        ),
        ("x,loss\n1,2", {"target": "los"}, "Did you mean 'loss'?"),
        ("x,y,z\n1,2,3", {"target": ["y", "z"]}, "1 direction for 2 targets: 'y', 'z'"),
        ("x,y\n1,2\n2,3", {"params": ["x", "y"]}, "'y' is both a target and a parameter"),
        ("x,y\n1,2\n1,3", {}, "No column of the table varies"),
        ("x,x,y\n1,2,3", {}, "2 columns are named 'x'"),
        ("x,y\n1,2\n\n2,about 3", {}, "Row 4 has 'about 3' in 'y'"),
        ("x,y\n1,2\n2,2\nca. 4,3", {}, "Row 4 has 'ca. 4' in 'x'"),
        ("x;y\n1.200;5\n900;7", {}, "Row 2 has '1.200' in 'x', which may be 1.2 or 1200"),
        ("x,y\n1,2\n2,5,7.5", {}, "Row 3 has '7.5' to the right of the last column"),
        ('x,y\n1,2\n"3,4\n5,6', {}, "not a well-formed CSV file"),
        ("x,y\n1,\n2,", {}, "No row finished with a value of 'y'"),
        ("value,params_x,state\n,1,FAIL", {"target": None}, "No row finished"),
        ("value,params_x,state\n1,1,LATE", {"target": None}, "Row 2 has 'LATE' in 'state'"),
        ("x,y\n", {}, "no rows of results"),
        ("\n", {}, "is empty"),
    ],
)
def test_a_refusal_names_the_cause(text, arguments, message, plain):
    with pytest.raises(ValueError, match=re.escape(message)):
        plain(text, **arguments)


def test_another_encoding_is_refused(tmp_path):
    (tmp_path / "old.csv").write_bytes(text_of("sheet.csv").encode("cp1252"))
    with pytest.raises(ValueError, match='Save it as "CSV UTF-8"'):
        study_from_table(tmp_path / "old.csv", **YIELD)


def test_a_table_over_the_limit_is_refused_before_it_is_parsed(tmp_path, monkeypatch, plain):
    monkeypatch.delattr(pd, "read_csv")
    with open(tmp_path / "large.csv", "wb") as file:
        file.truncate(source.MAX_BYTES + 1_000_000)
    with pytest.raises(ValueError, match="251 MB, and the limit is 250 MB"):
        study_from_table(tmp_path / "large.csv")
    with pytest.raises(ValueError, match="2,000,001 rows of 2 columns"):
        plain("x,y\n" + "1,2\n" * source.MAX_ROWS)


def test_pandas_stays_an_extra(monkeypatch):
    check = "import sys, optuna_pdp._cli; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(ImportError, match="pip install pandas"):
        example("sheet.csv")
