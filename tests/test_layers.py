"""Data flows down the layers, and imports point only up."""

import ast
from pathlib import Path

import pytest

import optuna_pdp

PACKAGE = Path(optuna_pdp.__file__).parent
LAYERS = [
    "_utils",
    "_surrogates",
    "_options",
    "_data",
    "_tables",
    "_preprocessing",
    "_analysis",
    "_advice",
    "_summary",
    "_study_model",
    "_cross_study_model",
    "_refine",
    "_evaluators",
    "_views",
    "_request",
    "_plotly",
    "_figures",
    "matplotlib",
    "_web",
    "_storage",
    "_report",
    "dashboard",
    "_subject_to",
    "_command",
    "_cli",
    "__init__",
]
RECORDS = ("optuna_pdp._views.records", "optuna_pdp._views.across_records")
SHARED_BY_BACK_ENDS = tuple(
    f"optuna_pdp._views.{name}" for name in ("appearance", "geometry", "ticks")
)
PLAIN = ("optuna_pdp._utils.arrays", "optuna_pdp._utils.text", "optuna_pdp._utils.messages")


def imports_of(layer):
    """Those inside functions too."""
    paths = [*PACKAGE.glob(f"{layer}.py"), *PACKAGE.glob(f"{layer}/**/*.py")]
    assert paths
    for path in paths:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert node.level == 0, path
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def ours(names):
    return {n for n in names if n.startswith("optuna_pdp.") and n != "optuna_pdp.__version__"}


def test_every_part_has_a_layer():
    parts = {path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")}
    assert {part.removesuffix(".py") for part in parts} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_up(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    assert {name for name in ours(imports_of(layer)) if name.split(".")[1] not in allowed} == set()


def test_drawing_needs_only_records():
    allowed = ("optuna_pdp._plotly", *RECORDS, *SHARED_BY_BACK_ENDS, *PLAIN)
    assert {name for name in ours(imports_of("_plotly")) if not name.startswith(allowed)} == set()


def test_matplotlib_needs_nothing_of_plotly():
    foreign = ("optuna_pdp._plotly.", "optuna_pdp._figures.", "plotly.")
    assert {name for name in imports_of("matplotlib") if f"{name}.".startswith(foreign)} == set()


@pytest.mark.parametrize("module", SHARED_BY_BACK_ENDS)
def test_what_the_back_ends_share_needs_no_model_and_neither_back_end(module):
    imported = set(imports_of(module.removeprefix("optuna_pdp.").replace(".", "/")))
    allowed = (*RECORDS, *SHARED_BY_BACK_ENDS, *PLAIN)
    assert {name for name in ours(imported) if not name.startswith(allowed)} == set()
    assert {name for name in imported if name.startswith(("plotly", "matplotlib"))} == set()


@pytest.mark.parametrize("layer", ["_views/records", "_views/across_records"])
def test_records_need_no_model(layer):
    assert {
        name for name in ours(imports_of(layer)) if not name.startswith(RECORDS + PLAIN)
    } == set()


def test_surrogates_know_neither_studies_nor_figures():
    foreign = ("optuna.", "plotly", "optuna_pdp._data")
    assert {name for name in imports_of("_surrogates") if f"{name}.".startswith(foreign)} == set()
