"""What `help` shows of the public names: examples that run, every argument, no private name."""

import ast
import doctest
import importlib
import inspect
import pkgutil
import re

import matplotlib.pyplot
import plotly.graph_objects
import pytest

import optuna_pdp

PUBLIC_MODULES = [optuna_pdp, optuna_pdp.matplotlib, optuna_pdp.dashboard]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in PUBLIC_MODULES
    for name in module.__all__
}
METHODS = {
    f"{class_name}.{name}": member
    for class_name, public in PUBLIC.items()
    if inspect.isclass(public)
    for name, member in inspect.getmembers(public, inspect.isfunction)
    if not name.startswith("_")
}
FUNCTIONS = METHODS | {name: value for name, value in PUBLIC.items() if inspect.isfunction(value)}
MAIN_CALLS = [
    "fit",
    "fit_across",
    "plot_pdp",
    "plot_pdp_2d",
    "plot_ard_importances",
    "ArdImportanceEvaluator",
    "refine",
    "study_from_table",
    "write_report",
]


def all_modules():
    names = [info.name for info in pkgutil.walk_packages(optuna_pdp.__path__, "optuna_pdp.")]
    importable = [name for name in names if not name.endswith("egobox_worker")]
    return [optuna_pdp, *map(importlib.import_module, importable)]


def all_examples():
    finder = doctest.DocTestFinder()
    return [test for module in all_modules() for test in finder.find(module) if test.examples]


def private_type_names():
    """The package's own aliases and classes that users cannot import."""
    defined = set()
    for module in all_modules():
        for statement in ast.parse(inspect.getsource(module) or "").body:
            if isinstance(statement, ast.ClassDef):
                defined.add(statement.name)
            elif isinstance(statement, ast.Assign):
                defined.add(ast.unparse(statement.targets[0]))
            elif isinstance(statement, ast.AnnAssign):
                defined.add(ast.unparse(statement.target))
    public_names = {name.rpartition(".")[2] for name in PUBLIC}
    return defined - public_names


PRIVATE_TYPE_NAMES = private_type_names()


@pytest.mark.slow
@pytest.mark.parametrize("example", all_examples(), ids=lambda example: example.name)
def test_an_example_runs_by_itself_and_prints_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(plotly.graph_objects.Figure, "show", lambda figure: None)
    example.globs = {}
    report = []
    result = doctest.DocTestRunner().run(example, out=report.append)
    matplotlib.pyplot.close("all")
    assert result.failed == 0, "".join(report)


@pytest.mark.parametrize("name", MAIN_CALLS)
def test_a_main_call_has_an_example(name):
    assert ">>> " in getattr(optuna_pdp, name).__doc__


def test_the_packages_help_opens_with_an_example():
    opening = "\n".join(optuna_pdp.__doc__.splitlines()[:12])
    assert ">>> " in opening


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_explains_each_argument_and_its_result(name):
    signature = inspect.signature(FUNCTIONS[name])
    docstring = inspect.getdoc(FUNCTIONS[name])
    arguments = [argument for argument in signature.parameters if argument != "self"]
    unexplained = [one for one in arguments if not re.search(rf"^ +\**{one}:", docstring, re.M)]
    assert unexplained == []
    assert signature.return_annotation == "None" or "Returns:" in docstring


@pytest.mark.parametrize("name", [*FUNCTIONS, *(n for n in PUBLIC if n not in FUNCTIONS)])
def test_a_public_signature_shows_no_private_name(name):
    signature = inspect.signature((FUNCTIONS | PUBLIC)[name])
    annotations = [
        parameter.annotation
        for parameter in signature.parameters.values()
        if not parameter.name.startswith("_")
    ]
    shown = set()
    for annotation in [*annotations, signature.return_annotation]:
        if isinstance(annotation, str):
            nodes = ast.walk(ast.parse(annotation))
            shown |= {node.id for node in nodes if isinstance(node, ast.Name)}
    assert shown & PRIVATE_TYPE_NAMES == set()
