"""From a study to a fitted model of each target, and all that such a model can be asked.

`fit_study` is the one way in, for scripts, plots, evaluators, the command, the page and publishing:

1. A `Snapshot` fixes the study's trials at one moment, and `Trials` holds them as arrays.
2. A `Dataset` is the part of those trials in which one *target* has a value. A target is what is
   modelled: an objective, a constraint, a user attribute, or a function of the trial.
3. A `PreparedTarget` has those values as they are learnt: freed of any drift over time, and with
   diverged runs capped. Its `scale` is logarithmic on request, or if the values span orders of
   magnitude.
4. A `Surrogate` is the regression model that learns them, arrays in and arrays out. By default it
   is a Gaussian process with a Matérn kernel and one length scale for each parameter. Its noise,
   and its warps of the inputs and of the target, are fitted by the marginal likelihood. It is exact
   up to `n_inducing` trials and sparse beyond (`_surrogates/gp/`).

A `TargetModel` holds the last three together, and answers in the user's units. It takes settings
as *rows*: one column for each parameter, with a choice as 0, 1, 2, ..., and NaN where a conditional
parameter is absent. A number is scaled to [0, 1] over its tried range, through the logarithm if its
axis is logarithmic.

A surrogate sees *standardised* values: shifted, divided by their deviation, and negated if the
target is maximised. `Units` converts both ways. The surrogate undoes its own warp before it
answers.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence, ValuesView
from dataclasses import dataclass, field, replace

import numpy as np
from optuna.study import Study

from optuna_pdp._analysis.training import (
    FEWEST_TRIALS,
    POOR_R2,
    Validation,
    cross_validate,
    train_surrogate,
)
from optuna_pdp._data.dataset import Dataset, NoTrialsError
from optuna_pdp._data.pooling import pool, snapshots_of
from optuna_pdp._data.snapshot import Snapshot
from optuna_pdp._data.space import Space
from optuna_pdp._data.targets import Target, TargetLike, resolve_target, resolve_targets
from optuna_pdp._data.trials import TrialFilter, Trials, read_response, read_trials
from optuna_pdp._options import FitOptions
from optuna_pdp._preprocessing.transform import PreparedTarget, Scale, Units, prepare_target
from optuna_pdp._surrogates.base import Z_95, Draws, Marginal, Surrogate
from optuna_pdp._utils.arrays import Floats, blocks, moments, point_ids
from optuna_pdp._utils.messages import USE_DEFAULT_MODEL, InputError, Note, caution, info
from optuna_pdp._utils.runtime import (
    Cache,
    RecentCaches,
    cached,
    pause,
    progress,
    single_blas_thread,
)

N_DRAWS = 200  # functions from the posterior: five lie beyond each end of a 95% interval
QUANTILE_OF_SCORE = 0.7  # of a setting's drawn losses; above the median, so doubt counts against it
_LEAST_EVIDENCE = 4.0  # nats; studies of pure noise seldom reach 2
_POOR_SKILL = 0.05  # Brier's skill score; below it, an outcome is as good as random
_FEWEST_FOR_A_TELLING_R2 = (
    30  # distinct settings; with fewer, one badly predicted trial sinks the R²
)
_POINTS_AT_ONCE = 4096  # keeps the temporary arrays of a prediction to a few megabytes
# Each new pin or bound on the page leaves about 110 kB of advice. One reader needs up to five sets.
MOST_ADVICE_CACHES = 16

_CONSTANT = info(
    "The target is constant at {value:.6g}: every curve is flat, and no parameter matters more "
    "than another."
)
_FEW_TRIALS = info("{count:#trial}: too few to tell effects from chance.")
_FEW_POINTS = caution(
    "{count:#distinct setting} for {n_parameters:,} parameters: too few to tell their effects "
    "apart. Do not trust the ranking.",
    "Too few settings: do not trust the ranking.",
)
_REPEATS = info(
    "{count:#trial} repeated an earlier setting. Repeats with equal values count once, and the R² "
    "is for settings that the model has not seen.",
    "{count:#trial} repeated an earlier setting.",
)


class NoAnswerError(InputError):
    """The study or the surrogate cannot answer this question."""


def fit_study(
    study: Study | Sequence[Study] | Snapshot,
    options: FitOptions,
    target: TargetLike | Target = None,
    *,
    target_name: str | None = None,
    direction: str | None = None,
    trial_filter: TrialFilter | None = None,
    one_target: bool = False,
) -> StudyFit:
    """Read a study, and return its models: one for `target`, or else one for each objective.

    The study is read at once. The models are fitted when they are first asked for, so that a
    caller can check the user's arguments against the data before the slow part.

    Args:
        study: A study, a list of studies whose trials are to be pooled, or a snapshot of either.
        options: How to read and to model it.
        target: As for `fit`, like the next three arguments.
        target_name: The target's label.
        direction: For a target that has none of its own.
        trial_filter: Tells of each trial whether it is used.
        one_target: Refuse a study of several objectives unless `target` picks one.
    """
    runs_users_code = callable(target) or trial_filter is not None
    with_reports = options.step is not None
    if isinstance(study, Snapshot):
        snapshot = study
    elif isinstance(study, (Sequence, ValuesView, Iterator)) and not isinstance(study, str):
        snapshots = snapshots_of(study, runs_users_code, with_reports)
        snapshot = pool(snapshots, names_with_default=dict(options.defaults))
    else:
        snapshot = Snapshot.of(study, runs_users_code, with_reports)

    if one_target:
        targets = [resolve_target(snapshot, target, target_name, direction)]
    else:
        targets = resolve_targets(snapshot, target, target_name, direction)
    if len(targets) > 1 and (options.noise or isinstance(options.tolerance, str)):
        option = "noise" if options.noise else "tolerance"
        raise InputError(
            f"The {option} is in the units of one target, but the study has several objectives. "
            "Choose one as the target."
        )

    trials = read_trials(snapshot, options, trial_filter)
    study_fit = StudyFit(trials, options)
    for one in targets:
        response = read_response(snapshot, trials, one)
        try:
            study_fit.datasets.append(Dataset.of(trials, response))
        except NoTrialsError as problem:
            study_fit.problems.append(problem)
    return study_fit


@dataclass(eq=False)
class StudyFit:
    """One study's trials and the models of their results, kept together so none is fitted twice."""

    trials: Trials
    options: FitOptions
    datasets: list[Dataset] = field(default_factory=list)  # of the targets that have trials
    problems: list[NoTrialsError] = field(default_factory=list)  # why the other targets have none
    # Advice adds models of other results, such as a second objective, as it needs them.
    all_models: list[TargetModel] = field(default_factory=list)
    cache: Cache = field(default_factory=Cache)

    @cached
    def models(self) -> list[TargetModel]:
        """Return a model for each of `datasets`. The first call fits them."""
        return [self.add_model(dataset, self.options) for dataset in self.datasets]

    def only_model(self) -> TargetModel:
        """Return the model of the one target that was asked for, or raise why there is none."""
        if self.problems:
            raise self.problems[0]
        [model] = self.models()
        return model

    def add_model(self, dataset: Dataset, options: FitOptions) -> TargetModel:
        """Fit a model of another result of these trials, and keep it in `all_models`."""
        model = TargetModel.fit(dataset, options, self)
        self.all_models.append(model)
        return model

    def __reduce__(self) -> tuple:
        # A pickled model leaves the study's other models behind. They can be fitted again.
        return StudyFit, (self.trials, self.options)


def _new_advice_caches() -> RecentCaches:
    return RecentCaches(MOST_ADVICE_CACHES)


@dataclass(frozen=True, eq=False)
class TargetModel:
    """A fitted model of one target: its data, its surrogate, and how well that predicts."""

    target: PreparedTarget
    options: FitOptions
    surrogate: Surrogate  # predicts standardised values, of which the lower is the better
    units: Units  # turns those into the user's
    notes: tuple[Note, ...]  # on what the fit left out or changed
    study_fit: StudyFit
    # Set on a copy that is shown before its cross-validation has run. The copy's verdict says so.
    is_unchecked: bool = False
    # A function that is marked `cached` keeps its results in its first argument's `cache`. Copies
    # of the model share this one, so nothing in it may hold the target's name.
    cache: Cache = field(default_factory=Cache)
    # The advice, by the user's requirements:
    advice_caches: RecentCaches = field(default_factory=_new_advice_caches)

    @classmethod
    def fit(cls, dataset: Dataset, options: FitOptions, study_fit: StudyFit) -> TargetModel:
        """Prepare the dataset's values, and train a surrogate on them."""
        # This takes `dataset.observations()`, and puts the prepared values in place of theirs.
        target = prepare_target(dataset, options)
        # `options.family` describes the chosen kind of surrogate: its label, bands and grid sizes.
        with progress(options.show_progress_bar, f"Fitting {options.family.label}") as step:
            surrogate, units = train_surrogate(target.observations, target.scale, options, step)

        # The surrogate may have learnt from inputs that are no parameters, such as the step of a
        # pruned trial's report. Results hold those at fixed values, such as the last step.
        fixed_features = target.observations.fixed_features
        if fixed_features.size:
            surrogate = Marginal(surrogate, fixed_features)

        notes = (*target.notes, *_notes_on_weak_data(target))
        return cls(target, options, surrogate, units, notes, study_fit)

    def renamed(self, target_name: str) -> TargetModel:
        """Return the same model, with another label for its target."""
        response = replace(self.dataset.response, name=str(target_name))
        dataset = replace(self.dataset, response=response)
        target = replace(self.target, dataset=dataset)
        # Advice names its target, so the copy must not share it.
        return replace(self, target=target, advice_caches=_new_advice_caches())

    @property
    def dataset(self) -> Dataset:
        """The trials that the model has learnt from, with their values as recorded."""
        return self.target.dataset

    @property
    def space(self) -> Space:
        """The parameters, their ranges, and the conditions under which they exist."""
        return self.target.dataset.space

    @property
    def scale(self) -> Scale:
        """The scale on which the target's values are compared: linear or logarithmic."""
        return self.target.scale

    @property
    def is_flat(self) -> bool:
        """Whether nothing varies, in the target or in the parameters."""
        return not self.units.factor

    # Prediction

    def predict(self, rows: Floats) -> Floats:
        """Return the predicted value at each row, in the user's units."""
        if not len(rows):
            return np.empty(0)
        with single_blas_thread():
            standardised = self.surrogate.predict(self.space.inputs(rows))
        return self.units.restore(standardised)

    def predict_interval(self, rows: Floats, of_a_run: bool = False) -> Prediction:
        """Return the prediction at each row with its 95% interval.

        The interval is for the objective's mean. With `of_a_run` it is for one new run, and so
        includes the noise.
        """
        inputs = self.space.inputs(rows)
        mean_and_edges = np.empty((3, len(rows)))
        with single_blas_thread():
            for part in blocks(len(inputs), 1, _POINTS_AT_ONCE):
                mean_and_edges[:, part] = self.surrogate.predict(inputs[part])
                if self.surrogate.has_variance:
                    mean_and_edges[1:, part] = self.surrogate.interval(inputs[part], of_a_run)
        mean, lower, upper = self.units.restore_band(mean_and_edges)
        return Prediction(mean, lower, upper)

    # Samples of the posterior. Each *draw* is a whole function that agrees with the trials, and
    # is the same function at every call. A question is put to each draw, and the spread of their
    # answers is its interval.

    def sample_posterior(
        self, rows: Floats, base: Floats | None = None, is_calibrated: bool = True
    ) -> Floats:
        """Return each draw's value at each row, in the user's units; shape (draws, rows).

        Args:
            rows: The settings.
            base: If `rows` is several copies of these rows with few columns changed, passing
                them is quicker.
            is_calibrated: False gives the surrogate's own variance, which suits a search but is
                too small for intervals.
        """
        return self.units.restore(self.sample_standardised(rows, base, is_calibrated))

    def sample_losses(self, rows: Floats, base: Floats | None = None) -> Floats:
        """Return the result of `sample_posterior` with the sign that makes lower better."""
        return self.dataset.sign * self.sample_posterior(rows, base)

    def sample_standardised(
        self, rows: Floats, base: Floats | None = None, is_calibrated: bool = True
    ) -> Floats:
        """Return the result of `sample_posterior` in the surrogate's units."""
        inputs = self.space.inputs(rows)
        base_inputs = None if base is None else self.space.inputs(base)
        copy_size = 1 if base is None else len(base)
        n_copies = len(inputs) // copy_size
        points_in_a_copy = copy_size * len(self.target.observations.fixed_features)
        samples = np.empty((N_DRAWS, len(inputs)))
        with single_blas_thread():
            for copies in blocks(n_copies, points_in_a_copy, _POINTS_AT_ONCE):
                pause()
                part = slice(copies.start * copy_size, copies.stop * copy_size)
                samples[:, part] = self._draws(is_calibrated)(inputs[part], base_inputs)
        return samples

    @cached
    def _draws(self, is_calibrated: bool) -> Draws:
        surrogate = self.surrogate if is_calibrated else self.surrogate.uncalibrated()
        return surrogate.draws(N_DRAWS, int(self.options.seed))

    def require_variance(self, answer: str) -> None:
        """Raise a `NoAnswerError` that names `answer`, unless the model knows how unsure it is."""
        lack = "has no variance, so it cannot tell a safe prediction from a guess"
        self._require(self.surrogate.has_variance, answer, lack)

    def require_covariance(self, answer: str) -> None:
        """Raise a `NoAnswerError` that names `answer`, unless the draws can compare settings."""
        lack = "has no covariances, so it cannot tell what one setting says of another"
        self._require(self.surrogate.has_covariance, answer, lack)

    def _require(self, is_able: bool, answer: str, lack: str) -> None:
        if self.is_flat:
            raise NoAnswerError(f"No {answer}: nothing varies yet. Run trials at other settings.")
        if not is_able:
            label = self.options.family.label
            raise NoAnswerError(f"No {answer}: {label} {lack}.", USE_DEFAULT_MODEL)

    # Validation

    @property
    @cached
    def validation(self) -> Validation:
        """How well the model predicts unseen trials. The first read takes five more fits."""
        return cross_validate(self.target, self.options)

    @property
    def has_evidence(self) -> bool | None:
        """Whether the model finds the values far likelier than one that knows no parameter does.

        That needs no cross-validation. It is None for a surrogate that cannot tell.
        """
        evidence = self.surrogate.evidence
        if evidence is None:
            return None
        has_enough_trials = self.target.observations.n_trials >= FEWEST_TRIALS
        return has_enough_trials and bool(evidence >= _LEAST_EVIDENCE)

    @property
    def beats_noise(self) -> bool:
        """Whether the parameters explain more than noise would: by the evidence, or else the R²."""
        if self.has_evidence is not None:
            return self.has_evidence
        least_score = _POOR_SKILL if self.dataset.response.is_probability else POOR_R2
        return self.validation.r2 is not None and self.validation.r2 >= least_score

    @property
    def is_trusted(self) -> bool:
        """Whether the model beats noise, and its cross-validation does not contradict that."""
        if not self.beats_noise:
            return False
        if self._n_distinct_settings() < _FEWEST_FOR_A_TELLING_R2:
            return True
        return self.validation.r2 is None or self.validation.r2 >= 0

    @property
    def tells_finished_apart(self) -> bool:
        """False if pruned trials earned the R², while finished ones are predicted worse than by
        their mean. Such a model tells good settings from bad ones, but cannot rank the good."""
        if self.dataset.is_final.all():
            return True
        r2_of_finished = self.validation.r2_of_finished
        return r2_of_finished is None or r2_of_finished >= 0

    @cached
    def _n_distinct_settings(self) -> int:
        return int(point_ids(self.dataset.rows).max()) + 1


@dataclass(frozen=True, eq=False)
class Prediction:
    """Predicted values in the user's units, each with the ends of its 95% interval.

    For a surrogate without a variance, the ends equal the mean.
    """

    mean: Floats
    lower: Floats
    upper: Floats

    def cautious(self, sign: int) -> Floats:
        """Return the losses, each one standard deviation worse than predicted.

        `sign` is 1 for a target that is minimised, and -1 for one that is maximised.
        """
        worst = self.upper if sign > 0 else self.lower
        return sign * (self.mean + (worst - self.mean) / Z_95)

    def chance_below(self, level: Floats) -> Floats:
        """Return the probability that each value is at most `level`.

        The interval may be lopsided, so each side of the mean is half a normal distribution.
        """
        from scipy.special import ndtr

        gap = level - self.mean
        half_width = np.where(gap > 0, self.upper - self.mean, self.mean - self.lower)
        is_uncertain = half_width > 0
        z_scores = Z_95 * gap / np.where(is_uncertain, half_width, 1.0)
        return np.where(is_uncertain, ndtr(z_scores), gap >= 0)


@dataclass(frozen=True, repr=False)
class Estimate:
    """A number with its 95% interval.

    Attributes:
        value: The best estimate.
        lower: The lower end of the interval.
        upper: The upper end of the interval.
    """

    value: float
    lower: float
    upper: float

    def __repr__(self) -> str:
        return f"<Estimate: {self.value:.4g} (95%: {self.lower:.4g} to {self.upper:.4g})>"


def estimate_from_samples(samples: Floats, value: float) -> Estimate:
    """Return `value` with the middle 95% of the samples as its interval, widened to hold it."""
    lower, upper = np.quantile(samples, [0.025, 0.975])
    return Estimate(float(value), float(min(lower, value)), float(max(upper, value)))


def _notes_on_weak_data(target: PreparedTarget) -> Iterator[Note]:
    """Yield a note for each way in which the trials are too few or too alike to learn from."""
    dataset = target.dataset
    n_trials = len(target.values)
    n_varying = len(dataset.space.varying)
    n_points = point_ids(dataset.space.unmasked_inputs(dataset.rows)).max() + 1
    _, deviation = moments(target.values)
    if n_trials > 1 and deviation == 0:
        yield _CONSTANT(value=target.values[0])
    if n_trials < FEWEST_TRIALS:
        yield _FEW_TRIALS(count=n_trials)
    elif n_points <= n_varying:
        yield _FEW_POINTS(count=n_points, n_parameters=n_varying)
    if n_points < n_trials and n_varying and not dataset.response.is_probability:
        yield _REPEATS(count=n_trials - n_points)
