"""The examples, and the code and the links in the manual."""

import inspect
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import optuna
import plotly.graph_objects
import pytest

import optuna_pdp
from optuna_pdp import _cli
from tests.views.tools import WARNING_STYLE

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIAL = ROOT / "docs/tutorial.md"
STUDIES = ROOT / "docs/studies.md"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.name)
@pytest.mark.slow
def test_an_example_writes_figures_that_need_no_network(example, tmp_path):
    finished = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True)
    assert finished.returncode == 0, finished.stderr
    assert b"100%" in finished.stderr
    pages = [path.read_text(encoding="utf-8") for path in tmp_path.glob("*.html")]
    assert pages
    for page in pages:
        assert not re.search(r"<script[^>]* src=\"http", page)
        assert re.search('"showSendToCloud": ?false', page)
        assert WARNING_STYLE not in page


@pytest.mark.slow
def test_the_notebook_is_stored_without_output_and_runs(tmp_path):
    notebook = Path(shutil.copy(ROOT / "examples/notebook.ipynb", tmp_path))
    assert not any(cell.get("outputs") for cell in json.loads(notebook.read_bytes())["cells"])
    command = [Path(sys.executable).with_name("jupyter-execute"), "--inplace", notebook]
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, env=os.environ | path)
    assert finished.returncode == 0, finished.stderr
    cells = json.loads(notebook.read_bytes())["cells"]
    [summary] = [cell for cell in cells if "model.summary()" in cell["source"]]
    assert "<table" in "".join(summary["outputs"][-1]["data"]["text/html"])
    for shown in ("vnd.plotly", "image/png"):
        assert shown in notebook.read_text(encoding="utf-8")
    assert (tmp_path / "curves.pdf").read_bytes().startswith(b"%PDF")


@pytest.fixture
def shown(tmp_path, monkeypatch):
    """The figures that the manual's code shows. That code runs in an empty directory."""
    figures = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plotly.graph_objects.Figure, "show", lambda figure: figures.append(figure))
    return figures


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if blocks(p, "python") and p not in (TUTORIAL, STUDIES)],
    ids=lambda p: p.name,
)
@pytest.mark.slow
def test_the_code_of_a_page_runs_on_the_readmes_study(page, shown):
    names = {}
    [script] = [code for code in blocks(PAGES[0], "python") if "create_study" in code]
    for code in dict.fromkeys([script, *blocks(page, "python")]):
        exec(code, names)
    assert shown
    assert all(figure.data for figure in shown)


@pytest.mark.slow
def test_the_tutorial_runs_by_itself_and_finds_what_it_says(shown):
    names, models = {}, []
    for code in blocks(TUTORIAL, "python"):
        exec(code, names)
        if "optuna_pdp.fit(" in code:
            models.append(names["model"])
    first, last = models
    assert len(shown) == 4

    assert first.trust == "good"
    assert first.cv_r2 > 0.95
    assert list(first.importances()) == ["learning_rate", "n_estimators", "max_depth"]
    retuned = first.partial_dependence("max_depth", average_over="retuned")
    assert retuned.grid[0][retuned.mean.argmin()] in (2, 3)
    assert first.outlook().action == "continue"

    assert names["before"] == pytest.approx(1.8, abs=0.07)
    assert names["study"].best_value == pytest.approx(1.7, abs=0.07)
    assert names["outlook"].action == "widen"
    assert names["outlook"].widen == {"n_estimators": "high"}
    assert last.recommend().params["n_estimators"] > 170
    assert last.next_search_space()["n_estimators"].high > 300


@pytest.mark.slow
# Durations on a busy machine may be too noisy to trust.
@pytest.mark.filterwarnings("ignore:The recommendation for 'Duration")
def test_the_page_on_several_studies_runs_by_itself_and_finds_what_it_says(shown):
    names = {}
    for code in blocks(STUDIES, "python"):
        exec(code, names)
    assert len(shown) == 1

    data = names["across"].summary().to_dict()
    assert len(data["studies"]) == 4
    assert set(data["matters_everywhere"]) == {"C", "gamma"}

    def accuracy(params, data_set):
        x, y = getattr(names["datasets"], f"load_{data_set}")(return_X_y=True)
        svc = names["make_pipeline"](names["StandardScaler"](), names["SVC"](**params))
        return names["cross_val_score"](svc, x[:400], y[:400], cv=3).mean()

    common = names["common"]
    for name, cost in common.costs.items():
        own = data["studies"][name]["own_params"]
        assert cost.lower <= accuracy(own, name) - accuracy(common.params, name) <= cost.upper
    page = STUDIES.read_text(encoding="utf-8")
    assert [key for key in (*data, *data["studies"]["iris"]) if f"`{key}`" not in page] == []

    fastest = names["fastest"].params
    assert names["forest_accuracy"](optuna.trial.FixedTrial(fastest)) > names["good_enough"] - 0.01


def test_the_manuals_commands_parse():
    lines = [line for page in PAGES for block in blocks(page, "sh") for line in block.splitlines()]
    commands = [
        shlex.split(line, comments=True)[1:] for line in lines if line.startswith("optuna-pdp")
    ]
    runs = {_cli._parser().parse_args(arguments).run for arguments in commands}
    assert runs == {
        _cli.run_dashboard,
        _cli.run_publish,
        _cli.run_report,
        _cli.run_summary,
        _cli.run_suggest,
    }


def test_links_lead_to_files_and_headings():
    pattern = re.compile(r"\]\(([^)#:]*)(?:#([^)]+))?\)")
    links = [(p, *link) for p in PAGES for link in pattern.findall(p.read_text(encoding="utf-8"))]
    assert len(links) > 20
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), (page.name, path)
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
            assert anchor in anchors, (page.name, path, anchor)


def test_the_reference_has_every_public_name_and_argument():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    public = {name: getattr(optuna_pdp, name) for name in optuna_pdp.__all__}
    names = [*public, *optuna_pdp.dashboard.__all__, *dir(optuna_pdp.StudyModel)]
    names += dir(optuna_pdp.CrossStudyModel)
    for value in public.values():
        names += inspect.signature(value).parameters
    assert [n for n in names if n[0] != "_" and not re.search(rf"\b{n}\b", reference)] == []
