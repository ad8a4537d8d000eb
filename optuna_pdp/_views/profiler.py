"""Builds the record of the profiler, which the page calls "Try a setting".

The profiler is a grid of slices through one setting. It has a column for each parameter, and a row
for each *result*: the target, the other objectives, the constraints that bind, and failing. Each
cell shows its result as its parameter moves, while all other parameters stay.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from typing import NamedTuple

import numpy as np

from optuna_pdp._advice.advisor import Advisor
from optuna_pdp._advice.incumbent import NothingQualifiesError, tolerance_of
from optuna_pdp._advice.legal import params_at, reach_in_codes
from optuna_pdp._advice.ranges import GoodRange
from optuna_pdp._advice.recommendation import Recommendation
from optuna_pdp._analysis.diagnostics import verdict_of
from optuna_pdp._analysis.feasibility import OutcomeConstraint, log_offset_of, outcome_constraints
from optuna_pdp._analysis.importance import ranked_columns
from optuna_pdp._analysis.model import NoAnswerError, TargetModel, estimate_from_samples
from optuna_pdp._analysis.related import objective_model, outcome_model
from optuna_pdp._analysis.reruns import predict_new_run
from optuna_pdp._data.dataset import Dataset
from optuna_pdp._data.parameters import Numeric, Parameter
from optuna_pdp._data.space import Space
from optuna_pdp._data.trials import Trials
from optuna_pdp._utils.arrays import Floats
from optuna_pdp._utils.messages import explain
from optuna_pdp._utils.runtime import cached
from optuna_pdp._utils.text import listing
from optuna_pdp._views.advice import (
    applicable,
    other_objectives,
    recommendation_or_reason,
)
from optuna_pdp._views.caps import bounded_gain, caps_of
from optuna_pdp._views.captions import make_caption, nothing_to_draw
from optuna_pdp._views.enqueue import enqueue_code
from optuna_pdp._views.marks import parameter_axis
from optuna_pdp._views.options import ViewOptions, select_columns
from optuna_pdp._views.profiler_setting import (
    NearestTrial,
    Setting,
    allowed_range,
    best_of_the_rest,
    findings_on_constraints,
    leeway_by_name,
    link_texts,
    mask_inactive_positions,
    nearest_trial,
    positions_of_params,
    positions_of_trial,
    setting_from,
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

_MOST_COLUMNS = 100  # every move of the setting computes all their slices again
_GRID_SIZE = 33  # points on a slice
_N_STOPS = 101  # values that a pointer can pick, so an arrow key moves about 1% of the range
_PERCENT_SPANNED = 90  # of the trials, from the best on, so that the worst cannot squash a ruler
_RULER_MARGIN = 0.06  # of its span, at each end, so that no line runs along a cell's edge
_JUST_OUTSIDE = 0.02  # in ranges; a rounded end lies no farther out
_EVEN_CHANCE = 0.5  # above it, a violation or a failure is probable and rules a setting out

_AIMS = {"minimize": "lower is better", "maximize": "higher is better", None: ""}


def profile_record(model: TargetModel, options: ViewOptions) -> Record:
    """Return the record of every result's slices through the reader's setting."""
    space = model.space
    trials = model.dataset.trials
    if not space.varying:
        return nothing_to_draw(model, "No parameter varies yet.")

    # Put the setting together.
    advisor = Advisor(model, options.requirements)
    recommendation = recommendation_or_reason(advisor)
    start = _choose_start(model, options, recommendation)
    start_number = start.number
    setting = setting_from(model, start.positions, dict(options.changes))
    findings: list[str] = []
    warnings = list(start.warnings)
    if options.pinned is not None:
        try:
            retuned = best_of_the_rest(advisor, setting, options.pinned, start_number)
        except NoAnswerError as reason:
            warnings.append(explain(reason, options.reader))
        else:
            setting, start_number, findings = retuned

    # Relate it to the trials and to the recommendation.
    nearest = nearest_trial(trials, setting, preferred_number=start_number)
    nearest_number = trials.trial_numbers[nearest.trial_row]
    is_recommended = (
        isinstance(recommendation, Recommendation) and recommendation.params == setting.params
    )
    changes = _changes_from_trial(trials, setting, start_number)
    rivals = _rivals(model, setting, start_number if changes else None, recommendation)

    # Slice every result through it.
    positions = setting.positions
    present_columns = [column for column in _column_order(model) if not np.isnan(positions[column])]
    grids = {column: _grid_through(setting, column) for column in present_columns[:_MOST_COLUMNS]}
    results = list(_results_of(advisor))
    profile_rows = _profile_rows(results, setting, grids, nearest, rivals)
    leeway = leeway_by_name(advisor, setting)
    profile_columns = []
    for index, (column, grid) in enumerate(grids.items()):
        margins = _margins_by_cause(results, profile_rows, index)
        profile_columns.append(_profile_column(model, setting, column, grid, margins, leeway))

    findings.append(_identify(trials, nearest, is_recommended))
    findings.extend(_findings_on_range(setting))
    findings.extend(findings_on_constraints(advisor, setting))
    warnings.extend(_warnings_on_tolerances(advisor, setting))
    warnings.extend(setting.warnings)
    warnings.extend(_warnings_on_setting(model.dataset, setting, results, profile_rows))
    return ProfileRecord(
        target_name=model.dataset.target_name,
        caption=make_caption(model, *_remarks(model, setting, len(present_columns))),
        columns=tuple(profile_columns),
        rows=tuple(profile_rows),
        tolerance=tolerance_of(applicable(advisor)) if leeway else 0,
        n_parameters=len(space.varying),
        findings=tuple(findings),
        warnings=tuple(warnings),
        nearest=int(nearest_number),
        nearest_label=trials.label(nearest_number),
        is_tried=nearest.has_the_setting,
        is_recommended=is_recommended,
        code=enqueue_code(model, [setting.params]),
        start=start_number,
        values=changes,
    )


# Where the setting starts, and what it is compared with


class _Start(NamedTuple):
    """The setting that the reader's changes apply to."""

    number: int | None  # of its trial; None for a recommendation that no trial has run
    positions: Floats
    warnings: list[str]


def _choose_start(
    model: TargetModel, options: ViewOptions, recommendation: Recommendation | NoAnswerError
) -> _Start:
    """Start from the reader's trial, or else from the recommendation, or else from a good trial."""
    trials = model.dataset.trials
    number = options.start_trial
    warnings = []
    if number is not None and number not in trials.trial_numbers:
        warnings.append(f"The study has no finished {trials.label(number)}. Type another.")
        number = None

    if isinstance(recommendation, Recommendation):
        if not verdict_of(model).is_trusted:
            warnings.append(
                "The model predicts poorly. The recommendation is just the best trial, and a guess."
            )
        if number is None:
            number = recommendation.trial_number
        if number is None:
            return _Start(None, positions_of_params(model.space, recommendation.params), warnings)
    else:
        warnings.append(explain(recommendation, options.reader))
        if number is None:
            number = _fallback_trial(model, recommendation)
    return _Start(number, positions_of_trial(trials, number), warnings)


def _fallback_trial(model: TargetModel, why_no_recommendation: NoAnswerError) -> int:
    """Return the number of the trial that comes closest to the requirements, or else the best's."""
    if isinstance(why_no_recommendation, NothingQualifiesError):
        closest_number = why_no_recommendation.nearest_trial_number
        if closest_number is not None:
            return closest_number
    best_first = model.target.best_first()
    dataset_row = best_first[0] if len(best_first) else model.dataset.best_to_worst[0]
    return int(model.dataset.trial_numbers[dataset_row])


def _changes_from_trial(trials: Trials, setting: Setting, number: int | None) -> dict[str, str]:
    """Return the setting's values that differ from this trial's, or all, as a link holds them."""
    positions = setting.positions
    if number is not None:
        is_unchanged = positions == positions_of_trial(trials, number)
        positions = np.where(is_unchanged, np.nan, positions)
    return link_texts(setting.space, positions)


def _rivals(
    model: TargetModel,
    setting: Setting,
    changed_trial: int | None,
    recommendation: Recommendation | NoAnswerError,
) -> dict[str, Floats]:
    """Return the positions of the settings over which a gain is stated, by their labels.

    They are the trial that the reader has changed, if any, and the recommendation if it is neither
    that trial nor the setting itself.
    """
    trials = model.dataset.trials
    rivals = {}
    covered_params = [setting.params]
    if changed_trial is not None:
        positions = positions_of_trial(trials, changed_trial)
        # There is no gain over a trial that crashed before it had all its values.
        has_all_values = not setting_from(model, positions, {}).warnings
        if has_all_values:
            rivals[trials.label(changed_trial)] = positions
            covered_params.append(params_at(model.space, positions))
    recommended_params = recommendation.params if isinstance(recommendation, Recommendation) else {}
    if recommended_params and recommended_params not in covered_params:
        rivals["the recommendation"] = positions_of_params(model.space, recommended_params)
    return rivals


# The rows: one for each result


@dataclass(frozen=True, eq=False)
class _Result:
    """Something that a run gives, with its model and the bounds that it must keep.

    Its methods take positions in the target's `space`, which may differ from its own model's.
    """

    name: str
    aim: str  # such as "lower is better"
    model: TargetModel
    observed: Floats  # by trial row
    cause: str = ""  # what it is called where it rules a setting out
    low: float = -np.inf
    high: float = np.inf
    unit: float | None = None  # a constraint is modelled as log(1 + value / unit)
    is_goal: bool = False  # more or less of it is better

    @property
    def is_probability(self) -> bool:
        return self.model.dataset.response.is_probability

    @property
    def bounds(self) -> tuple[float, ...]:
        """Those of `low` and `high` that are finite."""
        return tuple(end for end in (self.low, self.high) if np.isfinite(end))

    def excess(self, means: Floats) -> Floats:
        """Return how far each value lies beyond the bounds; zero or less within them."""
        return np.maximum(means - self.high, self.low - means)

    def predict(self, space: Space, positions: Floats, of_a_run: bool = False) -> Floats:
        """Return each setting's mean and the ends of its interval; shape (3, settings).

        NaN marks what the model cannot say. With `of_a_run`, they are those of one new run.
        """
        rows = space.codes(positions)
        model_rows = self.model.space.rows_from(space, rows)
        if of_a_run and not self.is_probability:
            prediction = predict_new_run(self.model, model_rows)
        else:
            prediction = self.model.predict_interval(model_rows)
        triples = np.array([prediction.mean, prediction.lower, prediction.upper])
        if not self.model.surrogate.has_variance:
            triples[1:] = np.nan
        is_unknown_choice = np.isnan(self.model.space.codes(positions)) & ~np.isnan(positions)
        triples[:, is_unknown_choice.any(axis=1) | ~space.is_possible(rows)] = np.nan
        return self._in_users_units(triples)

    def gain(self, space: Space, old_positions: Floats, new_positions: Floats) -> tuple[float, ...]:
        """Return what the new setting gains over the old, with an interval if the model has one.

        The tuple is empty where a gain has no meaning.
        """
        model = self.model
        if not self.is_goal or model.is_flat:
            return ()
        both_positions = np.array([old_positions, new_positions])
        means, _, _ = self.predict(space, both_positions)
        if np.isnan(means).any():
            return ()

        rows = model.space.rows_from(space, space.codes(both_positions))
        [gain] = -model.dataset.sign * np.diff(model.predict(rows))
        estimate: tuple[float, ...] = (gain,)
        if model.surrogate.has_covariance:
            sampled_gains = -model.dataset.sign * np.diff(model.sample_posterior(rows))[:, 0]
            estimate = astuple(estimate_from_samples(sampled_gains, gain))
        return bounded_gain(estimate, means[0], means[1], caps_of(model))

    def ruler(self, slice_means: Floats, expected: float) -> Ruler:
        """Return the y axis of the result's row, which holds the `expected` value up to any cap.

        The trials set it, so that it mostly holds still while the setting moves. It widens to hold
        every slice, but a far bound cannot squash them.
        """
        if self.is_probability:
            return Ruler(ends=(-_RULER_MARGIN, 1 + _RULER_MARGIN))
        ruler = Ruler(log=self.model.scale.log_sign > 0 and not self.unit, unit=self.unit)

        # From here on, all values are transformed.
        tried = ruler.transform(self._in_users_units(self.model.target.values))
        is_maximised = self.model.dataset.sign < 0
        percentiles = [100 - _PERCENT_SPANNED, 100] if is_maximised else [0, _PERCENT_SPANNED]
        usual_low, usual_high = np.percentile(tried, percentiles)
        # The fallbacks are for trials that mostly, or all, gave one value.
        reach = (usual_high - usual_low) or float(np.ptp(tried)) or abs(usual_low) or 1.0

        drawable_bounds = [bound for bound in self.bounds if bound > 0 or not ruler.log]
        bounds = ruler.transform(np.array(drawable_bounds))
        bounds = np.clip(bounds, usual_low - reach, usual_high + reach)
        # A diverged trial's own value would squash the slices, which stop at the cap.
        means = ruler.transform(self.model.target.caps.clip(np.append(slice_means, expected)))
        shown = np.concatenate([[usual_low, usual_high], bounds, means])
        low = float(np.nanmin(shown))
        high = float(np.nanmax(shown))
        margin = _RULER_MARGIN * max(high - low, reach)
        return replace(ruler, ends=(low - margin, high + margin))

    def _in_users_units(self, modelled: Floats) -> Floats:
        return self.unit * np.expm1(modelled) if self.unit else modelled


def _results_of(advisor: Advisor) -> Iterator[_Result]:
    """Yield the target, the other objectives, the constraints that bind, and failing."""
    model = advisor.model
    yield _target_result(model)

    bounds_by_index = dict(advisor.requirements.bounds)
    for index in other_objectives(model):
        model_of_objective = objective_model(model, index)
        assert model_of_objective is not None
        result = _target_result(model_of_objective)
        low, high = bounds_by_index.get(index, (-np.inf, np.inf))
        yield replace(result, cause=f"Beyond your bound: {result.name}", low=low, high=high)

    for constraint in outcome_constraints(model):
        if constraint.kind == "constraint":
            yield _constraint_result(constraint)

    failure_model = outcome_model(model, "failed")
    if failure_model is not None:
        observed = model.dataset.trials.failed.astype(float)
        result = _Result("Chance of failing", "", failure_model, observed)
        if verdict_of(failure_model).is_trusted:  # Failures that look random rule nothing out.
            result = replace(result, cause="Runs probably fail", high=_EVEN_CHANCE)
        yield result


def _target_result(model: TargetModel) -> _Result:
    """Return a model's own target as a result without bounds. Only final values are observed."""
    dataset = model.dataset
    observed = np.full(len(dataset.response.values), np.nan)
    observed[dataset.trial_rows[dataset.is_final]] = dataset.values[dataset.is_final]
    aim = _AIMS[dataset.direction]
    return _Result(dataset.target_name, aim, model, observed, is_goal=bool(aim))


def _constraint_result(constraint: OutcomeConstraint) -> _Result:
    """Return a constraint as a result: its value, or the chance of breaking it, as modelled."""
    name = constraint.result.name
    cause = f"Infeasible: {name}"
    model = constraint.model
    modelled = model.dataset.response
    if modelled.is_probability:
        aim = "chance of a violation"
        return _Result(name, aim, model, modelled.values, cause, high=_EVEN_CHANCE)
    values = constraint.result.values
    return _Result(
        name, "feasible up to 0", model, values, cause, high=0, unit=log_offset_of(values)
    )


def _profile_rows(
    results: Sequence[_Result],
    setting: Setting,
    grids: Mapping[int, Floats],
    nearest: NearestTrial,
    rivals: Mapping[str, Floats],
) -> list[ProfileRow]:
    """Slice each result along each of the `grids`, which are given by column."""
    space = setting.space
    # The slices' points stand one after another, so that each model is called once for all.
    n_points = sum(len(grid) for grid in grids.values())
    imputed_positions = np.tile(setting.imputed_positions, (n_points, 1))
    parts = []
    first = 0
    for column, grid in grids.items():
        part = slice(first, first + len(grid))
        imputed_positions[part, column] = grid
        parts.append(part)
        first = part.stop
    positions = mask_inactive_positions(space, imputed_positions)

    profile_rows = []
    for result in results:
        triples = result.predict(space, positions)
        expected = result.predict(space, setting.positions[None], of_a_run=True)[:, 0]
        gains = {
            label: result.gain(space, rival_positions, setting.positions)
            for label, rival_positions in rivals.items()
        }
        verdict = verdict_of(result.model)
        warning = (
            ""
            if verdict.is_trusted
            else f"Do not trust this: {verdict.describe_score(briefly=True)}."
        )
        profile_row = ProfileRow(
            name=result.name,
            aim=result.aim,
            is_probability=result.is_probability,
            warning=warning,
            ruler=result.ruler(triples[0], expected[0]),
            bounds=result.bounds,
            slices=tuple(triples[:, part] for part in parts),
            expected=expected,
            observed=float(result.observed[nearest.trial_row]),
            gains={label: gain for label, gain in gains.items() if gain},
            caps=caps_of(result.model),
        )
        profile_rows.append(profile_row)
    return profile_rows


# The columns: one for each parameter


@cached
def _column_order(model: TargetModel) -> list[int]:
    """Return the varying columns in the order of the curves, but each after its parents.

    Then no column moves away while it is dragged.
    """
    rules = model.space.rules
    ordered: list[int] = []

    def place(column: int) -> None:
        if column in ordered:
            return
        if column in rules:
            for clause in rules[column].clauses:
                place(clause.column)
        ordered.append(column)

    leading_columns, _ = select_columns(model, None, _MOST_COLUMNS)
    for column in leading_columns + ranked_columns(model):
        place(column)
    return ordered


def _grid_through(setting: Setting, column: int) -> Floats:
    """Return the positions of a parameter's slices, with the setting's own among them."""
    grid = setting.space.parameters[column].grid(_GRID_SIZE)
    return np.union1d(grid, [setting.imputed_positions[column]])


def _margins_by_cause(
    results: Sequence[_Result], profile_rows: Sequence[ProfileRow], index: int
) -> dict[str, Floats]:
    """Return how far each bounded result is out of bounds, along the profiler's column `index`.

    It is read off the slices that are drawn, so the hatching starts where one meets its bound.
    """
    margins = {}
    for result, profile_row in zip(results, profile_rows, strict=True):
        if result.bounds:
            means, _, _ = profile_row.slices[index]
            margins[result.cause] = result.excess(means)
    return margins


def _profile_column(
    model: TargetModel,
    setting: Setting,
    column: int,
    grid: Floats,
    margins_by_cause: dict[str, Floats],
    leeway: Mapping[str, GoodRange],
) -> ProfileColumn:
    """Return one parameter's column, on an axis that holds its stops and the setting's value."""
    parameter = setting.space.parameters[column]
    position = float(setting.imputed_positions[column])
    stops = _pointer_stops(model, column)
    axis = _axis_of_trials(model, column)
    if isinstance(axis, NumberAxis):
        tried_ends = parameter.grid(2)
        low = min(stops[0], tried_ends[0], position)
        high = max(stops[-1], tried_ends[-1], position)
        axis = replace(axis, extent=(float(low), float(high)))
    return ProfileColumn(
        axis=axis,
        title=setting.space.title(column),
        position=position,
        grid=grid,
        stops=stops,
        allowed_range=allowed_range(parameter) if isinstance(parameter, Numeric) else None,
        margins_by_cause=margins_by_cause,
        leeway=_leeway_stretches(parameter, leeway.get(parameter.name)),
    )


@cached
def _pointer_stops(model: TargetModel, column: int) -> Floats:
    """Return the round, legal values at which a pointer or an arrow key may leave a parameter."""
    parameter = model.space.parameters[column]
    stops = parameter.grid(_N_STOPS)
    if isinstance(parameter, Numeric) and not parameter.discrete:
        rounded = [float(f"{stop:.{parameter.digits - 1}g}") for stop in stops]
        stops = np.unique(parameter.nearest_legal(np.array(rounded)))
    if isinstance(parameter, Numeric):
        stops = np.unique(np.clip(stops, *allowed_range(parameter)))
    return stops


@cached
def _axis_of_trials(model: TargetModel, column: int) -> ParameterAxis:
    """Return a parameter's axis. It is kept, since it takes a pass over all trials."""
    return parameter_axis(model.dataset, column)


def _leeway_stretches(
    parameter: Parameter, leeway: GoodRange | None
) -> tuple[tuple[float, float], ...]:
    """Return a leeway as ranges of positions: one for a number, and one for each good choice."""
    if leeway is None:
        return ()
    if leeway.choices is not None:
        positions = parameter.positions(leeway.choices).tolist()
        return tuple((position, position) for position in positions)
    low, high = parameter.positions([leeway.low, leeway.high]).tolist()
    return ((low, high),)


# The words


def _identify(trials: Trials, nearest: NearestTrial, is_recommended: bool) -> str:
    """Say whether the setting is the recommendation, and which trial has it or comes nearest."""
    trial = trials.label(trials.trial_numbers[nearest.trial_row])
    if trials.states[nearest.trial_row] == "pruned":
        trial += ", which was pruned"
    elif trials.failed[nearest.trial_row]:
        trial += ", which failed"
    elif not trials.feasible[nearest.trial_row]:
        trial += ", which was infeasible"

    if nearest.has_the_setting:
        return f"This is the recommendation: {trial}." if is_recommended else f"This is {trial}."
    kind = "the recommendation, an untried setting" if is_recommended else "an untried setting"
    return f"This is {kind}. The nearest tried one is {trial}."


def _findings_on_range(setting: Setting) -> Iterator[str]:
    """Name the numbers of the setting that lie beyond those of the modelled trials, if any do."""
    space = setting.space
    is_beyond = np.abs(setting.row - 0.5) > 0.5 + _JUST_OUTSIDE  # The trials' codes span [0, 1].
    names = [space.names[column] for column in _varying_numbers(space) if is_beyond[column]]
    if names:
        yield f"It lies outside the range that the model has seen for {listing(names)}."


def _warnings_on_tolerances(advisor: Advisor, setting: Setting) -> Iterator[str]:
    """Warn if the chance of meeting every limit counts on values that no trial has reached."""
    advisor = applicable(advisor)
    names = advisor.requirements.names_beyond_tried_ranges(advisor.dataset, setting.row)
    if names and setting.is_possible and advisor.feasibility_constraints():
        yield f"Your ± takes {listing(names)} beyond the tried range, so that chance is a guess."


def _warnings_on_setting(
    dataset: Dataset,
    setting: Setting,
    results: Sequence[_Result],
    profile_rows: Sequence[ProfileRow],
) -> Iterator[str]:
    """Warn if the setting cannot occur, is ruled out by a result, or lies far from all trials."""
    space = setting.space
    if not setting.is_possible:
        positions = setting.positions[None]
        broken = [bound for bound in space.bounds if bound.is_broken(positions)[0]]
        rules = listing(bound.describe(space.names) for bound in broken)
        yield f"This setting cannot occur, since every trial has {rules}."

    for parameter, position in zip(space.parameters, setting.positions, strict=True):
        if isinstance(parameter, Numeric):
            low, high = allowed_range(parameter)
            if position < low or position > high:
                yield f"The study's range of {parameter.name} no longer holds this value."

    for result, profile_row in zip(results, profile_rows, strict=True):
        expected_mean = profile_row.expected[0]
        if result.bounds and result.excess(expected_mean) > 0:
            yield f"{result.cause}."

    # Advice itself goes a little beyond the trials, and that is no guess.
    row = setting.row
    far_names = []
    for column in _varying_numbers(space):
        low, high = reach_in_codes(dataset, column)
        # The product is negative between the ends, and about the distance just beyond one.
        if (row[column] - low) * (row[column] - high) > _JUST_OUTSIDE:
            far_names.append(space.names[column])
    if far_names:
        names = listing(far_names)
        yield f"The model has seen no trial this far out in {names}, so it can only guess."


def _varying_numbers(space: Space) -> list[int]:
    """Return the columns of the numeric parameters that vary."""
    return [column for column in space.varying if isinstance(space.parameters[column], Numeric)]


def _remarks(model: TargetModel, setting: Setting, n_present: int) -> Iterator[str]:
    """Say which parameters have no column, and why."""
    space = setting.space
    if n_present > _MOST_COLUMNS:
        yield f"Showing the {_MOST_COLUMNS} most important of {n_present:,} parameters."

    is_absent = np.isnan(setting.positions)
    inactive = [
        f"{space.names[column]} (if {space.condition(column)})"
        for column in _column_order(model)
        if is_absent[column] and column in space.rules
    ]
    if inactive:
        yield f"Not in this setting: {listing(inactive)}."
    if space.irregular:
        names = listing(space.names[column] for column in space.irregular)
        yield f"Only some trials have {names}. Use “Load trial” to add or drop that."
