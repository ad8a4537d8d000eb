"""The profiler's columns: their order, their grids and the values that a pointer can pick.

The profiler's rows: the target, the objectives, the constraints that bind, and failing.

Puts the profiler's record together.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import NothingQualifiesError, tolerance_of
from optuna_pdp._advice.legal import params_at, reach_in_codes
from optuna_pdp._advice.ranges import GoodRange, Recommendation
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.feasibility import outcome_constraints, pole_of
from optuna_pdp._analysis.importance import sobol_of
from optuna_pdp._analysis.model import (
    NoAnswerError,
    TargetModel,
    estimate_from_samples,
)
from optuna_pdp._analysis.related import objective_model, outcome_model
from optuna_pdp._analysis.requirements import Requirements
from optuna_pdp._analysis.reruns import new_run
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric
from optuna_pdp._data.space import Space
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import explain
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import listing
from optuna_pdp._views.advice import applicable, other_objectives, recommended, runs_code
from optuna_pdp._views.captions import caption, nothing_to_draw
from optuna_pdp._views.marks import parameter_axis
from optuna_pdp._views.options import ViewOptions, select_columns
from optuna_pdp._views.profiler_setting import (
    Setting,
    allowed_range,
    best_of_the_rest,
    blanked_positions,
    leeway_by_name,
    nearest_trial,
    positions_of,
    setting_from,
    stretches_of,
    texts_of,
    yield_in_words,
)
from optuna_pdp._views.records import (
    NumberAxis,
    ParameterAxis,
    ProfileColumn,
    ProfileRecord,
    ProfileRow,
    Record,
    Ruler,
)

MOST_COLUMNS = 100
_GRID, _STOPS = 33, 101


@cached
def ordered_columns(model: TargetModel) -> list[int]:
    """As the curves come, but each after its parents. Then none moves away while it is dragged."""
    rules, ordered = model.space.rules, []

    def place(column: int) -> None:
        if column not in ordered:
            for clause in rules[column].clauses if column in rules else ():
                place(clause.column)
            ordered.append(column)

    for column in select_columns(model, None, MOST_COLUMNS)[0] + sobol_of(model).ranked_columns():
        place(column)
    return ordered


def grid_through(model: TargetModel, column: int, position: float) -> Floats:
    return np.union1d(model.space.parameters[column].grid(_GRID), [position])


@cached
def stops_of(model: TargetModel, column: int) -> Floats:
    parameter = model.space.parameters[column]
    stops = parameter.grid(_STOPS)
    if isinstance(parameter, Numeric) and not parameter.discrete:
        rounded = [float(f"{stop:.{parameter.digits - 1}g}") for stop in stops]
        stops = np.unique(parameter.legal(np.array(rounded)))
    return stops


_AIMS = {"minimize": "lower is better", "maximize": "higher is better", None: ""}
_USUAL = 90  # percent of the trials, from the best on, which a ruler always spans
_MARGIN = 0.06


@dataclass(frozen=True, eq=False)
class Result:
    name: str
    aim: str
    model: TargetModel
    observed: Floats  # by row of `Trials`
    cause: str = ""  # what it is called where it rules a setting out
    low: float = -np.inf
    high: float = np.inf
    unit: float | None = None  # a constraint is modelled as log(1 + value / unit)
    is_goal: bool = False  # more or less of it is better

    @property
    def is_probability(self) -> bool:
        return self.model.dataset.response.is_probability

    @property
    def limits(self) -> tuple[float, ...]:
        return tuple(end for end in (self.low, self.high) if np.isfinite(end))

    def at(self, space: Space, positions: Floats, of_a_run: bool = False) -> Floats:
        """The mean and the ends of its interval; NaN where the model can say nothing."""
        model, own, rows = self.model, self.model.space, space.codes(positions)
        predict = new_run if of_a_run and not self.is_probability else TargetModel.predict_interval
        found = predict(model, own.codes_from(space, rows))
        triples = np.array([found.mean, found.lower, found.upper])
        if not model.surrogate.has_variance:
            triples[1:] = np.nan
        has_unknown_choice = (np.isnan(own.codes(positions)) & ~np.isnan(positions)).any(axis=1)
        triples[:, has_unknown_choice | ~space.is_possible(rows)] = np.nan
        return self.unit * np.expm1(triples) if self.unit else triples

    def gain(self, space: Space, start: Floats, end: Floats) -> tuple[float, ...]:
        """What the second positions gain over the first, with an interval if the model has one.
        Empty where that has no meaning."""
        model, dataset, both = self.model, self.model.dataset, np.array([start, end])
        if not self.is_goal or model.is_flat or np.isnan(self.at(space, both)[0]).any():
            return ()
        rows = dataset.space.codes_from(space, space.codes(both))
        [gain] = -dataset.sign * np.diff(model.predict(rows))
        if not model.surrogate.has_covariance:
            return (gain,)
        return astuple(
            estimate_from_samples(-dataset.sign * np.diff(model.sample_posterior(rows))[:, 0], gain)
        )

    def excess(self, means: Floats) -> Floats:
        return np.maximum(means - self.high, self.low - means)

    def ruler(self, means: Floats, expected: float) -> Ruler:
        """The trials set it, so that it holds still while the setting moves. Slices may widen it,
        but one that diverges cannot squash the others."""
        if self.is_probability:
            return Ruler(ends=(-_MARGIN, 1 + _MARGIN))
        ruler = Ruler(self.model.scale.log_sign > 0 and not self.unit, self.unit)
        values = self.model.target.values
        tried = ruler.heights(self.unit * np.expm1(values) if self.unit else values)
        is_maximised = self.model.dataset.sign < 0
        low, high = np.percentile(tried, [100 - _USUAL, 100] if is_maximised else [0, _USUAL])
        reach = (high - low) or float(np.ptp(tried)) or abs(low) or 1.0
        limits = [limit for limit in self.limits if limit > 0 or not ruler.log]
        near = np.clip(ruler.heights(np.append(means, limits)), low - reach, high + reach)
        shown = np.concatenate([[low, high], near, ruler.heights(np.array([expected]))])
        low, high = float(np.nanmin(shown)), float(np.nanmax(shown))
        margin = _MARGIN * max(high - low, reach)
        return replace(ruler, ends=(low - margin, high + margin))


def results_of(model: TargetModel, required: Requirements) -> Iterator[Result]:
    """The target first."""
    trials = model.dataset.trials
    yield _plain(model)
    for index in other_objectives(model):
        other_model = objective_model(model, index)
        assert other_model is not None
        low, high = dict(required.bounds).get(index, (-np.inf, np.inf))
        cause = f"Beyond your bound: {other_model.dataset.target_name}"
        yield replace(_plain(other_model), cause=cause, low=low, high=high)
    for limit in (limit for limit in outcome_constraints(model) if limit.kind == "constraint"):
        raw, other_model = limit.result, limit.model
        cause = f"Infeasible: {raw.name}"
        if other_model.dataset.response.is_probability:
            observed = other_model.dataset.response.values
            yield Result(raw.name, "chance of a violation", other_model, observed, cause, high=0.5)
        else:
            unit = pole_of(raw.values)
            yield Result(
                raw.name, "feasible up to 0", other_model, raw.values, cause, high=0, unit=unit
            )
    if failure := outcome_model(model, "failed"):
        result = Result("Chance of failing", "", failure, trials.failed.astype(float))
        # Failures that look random rule nothing out.
        is_trusted = verdict_of(failure).trusted
        yield replace(result, cause="Runs probably fail", high=0.5) if is_trusted else result


def _plain(model: TargetModel) -> Result:
    dataset = model.dataset
    observed = np.full(len(dataset.response.values), np.nan)
    observed[dataset.trial_rows[dataset.is_final]] = dataset.values[dataset.is_final]
    aim = _AIMS[dataset.direction]
    return Result(dataset.target_name, aim, model, observed, is_goal=bool(aim))


_JUST_OUTSIDE = 0.02  # in ranges; a rounded end lies no farther out


def profile_record(model: TargetModel, options: ViewOptions) -> Record:
    dataset, space, trials = model.dataset, model.space, model.dataset.trials
    if not space.varying:
        return nothing_to_draw(model, "No parameter varies yet.")
    advice = recommended(Advisor(model, options.required))
    start, origin, warnings = _start(model, options, advice)
    setting = setting_from(model, origin, dict(options.moves))
    found: list[str] = []
    if options.pinned is not None:
        try:
            start, setting, found = best_of_the_rest(model, options, start, setting)
        except NoAnswerError as reason:
            warnings.append(explain(reason, options.reader))
    present = [c for c in ordered_columns(model) if not np.isnan(setting.positions[c])]
    shown = present[:MOST_COLUMNS]
    grids = [grid_through(model, column, setting.filled[column]) for column in shown]
    nearest, is_tried = nearest_trial(model, setting, start)
    results = list(results_of(model, options.required))
    advised = advice.params if isinstance(advice, Recommendation) else None
    is_recommended = setting.params == advised
    loaded = np.full_like(origin, np.nan) if start is None else _positions_of_trial(dataset, start)
    changes = texts_of(space, np.where(setting.positions == loaded, np.nan, setting.positions))
    rivals = {}
    # There is no gain over a trial that crashed before it had all its values.
    if start is not None and changes and not setting_from(model, loaded, {}).warnings:
        rivals[trials.label(start)] = loaded
    if advised and not is_recommended and not (rivals and params_at(space, loaded) == advised):
        rivals["the recommendation"] = positions_of(space, advised)
    rows = list(_rows(results, setting, shown, grids, nearest, rivals))
    leeway = leeway_by_name(model, options.required, setting)
    return ProfileRecord(
        dataset.target_name,
        caption(model, *_remarks(model, setting, len(present))),
        columns=tuple(
            _column(model, setting, column, grid, _excluded(results, rows, index), leeway)
            for index, (column, grid) in enumerate(zip(shown, grids, strict=True))
        ),
        rows=tuple(rows),
        tolerance=tolerance_of(Advisor(model, applicable(model, options.required)))
        if leeway
        else 0,
        n_parameters=len(space.varying),
        findings=(
            *found,
            _identity(model, nearest, is_tried, is_recommended),
            *_beyond_the_trials(setting),
            *yield_in_words(model, options.required, setting),
        ),
        warnings=(*warnings, *setting.warnings, *_cautions(dataset, setting, results, rows)),
        nearest=int(trials.trial_numbers[nearest]),
        nearest_label=trials.label(trials.trial_numbers[nearest]),
        is_tried=is_tried,
        is_recommended=is_recommended,
        code=runs_code(model, [setting.params]),
        start=start,
        values=changes,
    )


def _start(
    model: TargetModel, options: ViewOptions, advice: Recommendation | Exception
) -> tuple[int | None, Floats, list[str]]:
    """The number and the positions of what the reader's changes apply to, and warnings."""
    dataset, trials, number, warnings = model.dataset, model.dataset.trials, options.start, []
    if number is not None and number not in trials.trial_numbers:
        warnings.append(f"The study has no finished trial {number}. Type another number.")
        number = None
    if isinstance(advice, Recommendation) and not verdict_of(model).trusted:
        warnings.append(
            "The fit is poor, so the recommendation is just the best trial, and a guess."
        )
    if not isinstance(advice, Recommendation):
        warnings.append(explain(advice, options.reader))
        if number is None and isinstance(advice, NothingQualifiesError):
            number = advice.nearest
        if number is None:
            best = [*model.target.best_first(), *dataset.order][0]
            number = int(dataset.trial_numbers[best])
    elif number is None and (number := advice.trial_number) is None:
        return None, positions_of(dataset.space, advice.params), warnings
    return number, _positions_of_trial(dataset, number), warnings


def _positions_of_trial(dataset: Dataset, number: int) -> Floats:
    return dataset.trials.positions[dataset.trials.trial_numbers == number][0]


def _rows(
    results: Sequence[Result],
    setting: Setting,
    columns: Sequence[int],
    grids: Sequence[Floats],
    nearest: int,
    rivals: Mapping[str, Floats],
) -> Iterator[ProfileRow]:
    """All slices of a result come from one call of its model."""
    space, ends = setting.space, np.cumsum([0, *map(len, grids)])
    filled = np.tile(setting.filled, (ends[-1], 1))
    for column, grid, start in zip(columns, grids, ends, strict=False):
        filled[start : start + len(grid), column] = grid
    positions = blanked_positions(space, filled)
    for result in results:
        triples, verdict = result.at(space, positions), verdict_of(result.model)
        expected = result.at(space, setting.positions[None], of_a_run=True)[:, 0]
        yield ProfileRow(
            name=result.name,
            aim=result.aim,
            is_probability=result.is_probability,
            warning="" if verdict.trusted else f"Do not trust this: {verdict.score(briefly=True)}.",
            ruler=result.ruler(triples[0], expected[0]),
            limits=result.limits,
            slices=tuple(np.split(triples, ends[1:-1], axis=1)[: len(grids)]),
            expected=expected,
            observed=float(result.observed[nearest]),
            gains={
                label: gain
                for label, rival in rivals.items()
                if (gain := result.gain(space, rival, setting.positions))
            },
        )


def _excluded(
    results: Sequence[Result], rows: Sequence[ProfileRow], index: int
) -> dict[str, Floats]:
    """Read off the slices that are drawn, so that the hatching starts where one meets its limit."""
    return {
        result.cause: result.excess(row.slices[index][0])
        for result, row in zip(results, rows, strict=True)
        if result.limits
    }


def _column(
    model: TargetModel,
    setting: Setting,
    column: int,
    grid: Floats,
    excluded: dict[str, Floats],
    leeway: Mapping[str, GoodRange],
) -> ProfileColumn:
    parameter, position = setting.space.parameters[column], float(setting.filled[column])
    axis, stops = _axis(model, column), stops_of(model, column)
    if isinstance(axis, NumberAxis):
        low, high = min(stops[0], parameter.grid(2)[0]), max(stops[-1], parameter.grid(2)[-1])
        axis = replace(axis, extent=(float(min(low, position)), float(max(high, position))))
    allowed = allowed_range(parameter) if isinstance(parameter, Numeric) else None
    title = setting.space.title(column)
    fine = stretches_of(parameter, leeway.get(parameter.name))
    return ProfileColumn(axis, title, position, grid, stops, allowed, excluded, fine)


@cached
def _axis(model: TargetModel, column: int) -> ParameterAxis:
    return parameter_axis(model.dataset, column)


def _identity(model: TargetModel, nearest: int, is_tried: bool, is_recommended: bool) -> str:
    trials = model.dataset.trials
    endings = {
        ", which was pruned": trials.states[nearest] == "pruned",
        ", which failed": trials.failed[nearest],
        ", which was infeasible": not trials.feasible[nearest],
    }
    ending = next((words for words, applies in endings.items() if applies), "")
    trial = trials.label(trials.trial_numbers[nearest]) + ending
    if is_tried:
        return f"This is {'the recommendation: ' * is_recommended}{trial}."
    kind = "the recommendation, an untried setting" if is_recommended else "an untried setting"
    return f"This is {kind}. The nearest real one is {trial}."


def _beyond_the_trials(setting: Setting) -> Iterator[str]:
    space, row = setting.space, setting.row
    numbers = (c for c in space.varying if isinstance(space.parameters[c], Numeric))
    if names := [space.names[c] for c in numbers if abs(row[c] - 0.5) > 0.5 + _JUST_OUTSIDE]:
        yield f"It lies beyond the modelled values of {listing(names)}."


def _cautions(
    dataset: Dataset, setting: Setting, results: Sequence[Result], rows: Sequence[ProfileRow]
) -> Iterator[str]:
    space, positions, row = setting.space, setting.positions[None], setting.row
    if not setting.is_possible:
        broken = [b.describe(space.names) for b in space.bounds if b.is_broken(positions)[0]]
        yield f"This setting cannot occur, since every trial has {listing(broken)}."
    for result, shown in zip(results, rows, strict=True):
        if result.limits and result.excess(shown.expected[:1])[0] > 0:
            yield f"{result.cause}."
    # Advice itself goes a little beyond the trials, and that is no guess.
    outside = [
        column
        for column in space.varying
        if isinstance(space.parameters[column], Numeric)
        if np.prod(row[column] - reach_in_codes(dataset, column)) > _JUST_OUTSIDE
    ]
    if outside:
        names = listing(space.names[column] for column in outside)
        yield f"The model has seen no trial this far out in {names}, so it can only guess."


def _remarks(model: TargetModel, setting: Setting, n_present: int) -> Iterator[str]:
    space = setting.space
    if n_present > MOST_COLUMNS:
        yield f"Showing the {MOST_COLUMNS} most important of {n_present:,} parameters."
    absent = [c for c in ordered_columns(model) if np.isnan(setting.positions[c])]
    if ruled := [f"{space.names[c]} (if {space.condition(c)})" for c in absent if c in space.rules]:
        yield f"Not in this setting: {listing(ruled)}."
    if irregular := [space.names[column] for column in space.irregular]:
        yield f"No rule tells when a trial has {listing(irregular)}: load one to change that."
