"""How each program names the columns of its table."""

from __future__ import annotations

from dataclasses import dataclass

from optuna_pdp._tables.sheet import Sheet


@dataclass(frozen=True)
class Layout:
    """A prefix is plain text. A pattern is for a name in lower case, with "_" for a space."""

    marks: tuple[str, ...]  # patterns, each of which some column must match
    params: tuple[str, ...] = ()  # prefixes; without them, the parameters are inferred
    results: tuple[str, ...] = ()  # prefixes
    targets: str = ""  # the pattern of the default ones
    bookkeeping: str = ""  # the pattern of columns that are neither parameters nor results
    step: str = ""  # the pattern of the column that tells how far a run got
    is_by_hand: bool = False  # People may have typed its cells, with units and slips.
    is_search: bool = False  # It lists what was tuned, where a tracker logs a whole configuration.
    is_text: bool = False  # Its DataFrame has only the text of each parameter.
    lists_results_last: bool = False


SCIKIT_LEARN = Layout(
    marks=("param_.+", "mean_test_.+"),
    params=("param_",),
    targets="mean_test_.+",
    bookkeeping=r"params|iter|(split\d+|rank)_.+|std_.+_time",
    is_search=True,
)
OPTUNA = Layout(
    marks=("params_.+", "number|state|value|values?_.+"),
    params=("params_",),
    results=("values_", "value_", "user_attrs_"),
    targets="value|values?_.+",
    bookkeeping="number|duration|(datetime|system_attrs|intermediate_values|constraints"
    "|distributions)_.+",
    is_search=True,
)
OPTUNA_DASHBOARD = Layout(
    marks=("param_.+", "state|userattribute_.+", "number|value"),
    params=("Param ",),
    results=("UserAttribute ",),
    targets="(?!number$|state$|param_|userattribute_).+",
    bookkeeping="number",
    is_search=True,
)
MLFLOW = Layout(
    marks=(r"params\..+", r"metrics\..+"),
    params=("params.",),
    results=("metrics.",),
    targets=r"metrics\..+",
    bookkeeping="experiment_id|artifact_uri",
    is_text=True,
)
RAY_TUNE = Layout(
    marks=("config[/.].+", "training_iteration|trial_id"),
    params=("config/", "config."),
    step="training_iteration",
)
DESIGN_EXPLORER = Layout(
    marks=("in:.+",), params=("in:",), results=("out:",), targets="out:.+", is_by_hand=True
)
KERAS_TUNER = Layout(marks=(".*tuner/.+",), bookkeeping=".*tuner/.+", step=".*tuner/epochs")
MLFLOW_DOWNLOAD = Layout(
    marks=("start_time|run_id", "source_(type|name)"),
    bookkeeping="start_time|duration|source_(type|name)|user",
    is_text=True,
    lists_results_last=True,
)
WANDB = Layout(
    marks=("name|sweep|_timestamp", "created|_?runtime", "state|sweep|tags|_step"),
    bookkeeping="user|tags|runtime|sweep|group|job_type|hostname|description|commit|github"
    "|gpu_(count|type)|created|updated|end_time|(.*global_)?step",
    is_text=True,
    lists_results_last=True,
)
PLAIN = Layout(marks=(), is_by_hand=True)
_BY_PREFIX, _OTHERS = (OPTUNA, MLFLOW, RAY_TUNE), (OPTUNA_DASHBOARD, DESIGN_EXPLORER, KERAS_TUNER)


def layout_of(sheet: Sheet) -> Layout:
    """A table that was cut down still has its prefixes, but one "params_M" is a model's size."""
    # The downloads come first, since a nested configuration has prefixes of its own.
    layouts = (MLFLOW_DOWNLOAD, WANDB, SCIKIT_LEARN, *_BY_PREFIX, *_OTHERS)
    whole = [layout for layout in layouts if all(map(sheet.matching, layout.marks))]
    fewest = 2 if len(sheet.columns) > 2 else 1
    cut = [layout for layout in _BY_PREFIX if len(sheet.matching(layout.marks[0])) >= fewest]
    return [*whole, *cut, PLAIN][0]
