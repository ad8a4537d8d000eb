"""Standard test functions on the unit cube, and studies of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import optuna
from scipy.stats import qmc, sobol_indices, uniform


@dataclass(frozen=True)
class Function:
    n_active: int
    formula: Callable[[np.ndarray], np.ndarray]  # of an array with one row per parameter

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """For rows of `x`. Columns beyond `n_active` are inert."""
        return self.formula(x[:, : self.n_active].T)

    def deviation(self) -> float:
        return float(self(qmc.Sobol(self.n_active, seed=0).random(1 << 14)).std())

    def total_indices(self) -> np.ndarray:
        inputs = [uniform()] * self.n_active
        return sobol_indices(func=self.formula, n=1 << 15, dists=inputs, rng=0).total_order


def _friedman(u: np.ndarray) -> np.ndarray:
    return 10 * np.sin(np.pi * u[0] * u[1]) + 20 * (u[2] - 0.5) ** 2 + 10 * u[3] + 5 * u[4]


def _ishigami(u: np.ndarray) -> np.ndarray:
    x = np.pi * (2 * u - 1)
    return np.sin(x[0]) * (1 + 0.1 * x[2] ** 4) + 7 * np.sin(x[1]) ** 2


def _branin(u: np.ndarray) -> np.ndarray:
    x, y = 15 * u[0] - 5, 15 * u[1]
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def _hartmann6(u: np.ndarray) -> np.ndarray:
    widths = np.array(
        [
            [10, 3, 17, 3.5, 1.7, 8],
            [0.05, 10, 17, 0.1, 8, 14],
            [3, 3.5, 1.7, 10, 17, 8],
            [17, 8, 0.05, 10, 0.1, 14],
        ]
    )
    centres = 1e-4 * np.array(
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ]
    )
    distances = (widths[:, :, None] * (u - centres[:, :, None]) ** 2).sum(axis=1)
    return -np.array([1.0, 1.2, 3.0, 3.2]) @ np.exp(-distances)


def _borehole(u: np.ndarray) -> np.ndarray:
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])[:, None]
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])[:, None]
    rw, r, tu, hu, tl, hl, length, kw = low + u * (high - low)
    log_ratio = np.log(r / rw)
    resistance = 1 + 2 * length * tu / (log_ratio * rw**2 * kw) + tu / tl
    return 2 * np.pi * tu * (hu - hl) / (log_ratio * resistance)


def _rosenbrock(u: np.ndarray) -> np.ndarray:
    x = 2.048 * (2 * u - 1)
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2).sum(axis=0)


def _styblinski_tang(u: np.ndarray) -> np.ndarray:
    x = 10 * u - 5
    return (x**4 - 16 * x**2 + 5 * x).sum(axis=0) / 2


def _sobol_g(u: np.ndarray) -> np.ndarray:
    a = np.array([0, 1, 4.5, 9])[:, None]
    return ((np.abs(4 * u - 2) + a) / (1 + a)).prod(axis=0)


FUNCTIONS = {
    "Friedman 1": Function(5, _friedman),
    "Ishigami": Function(3, _ishigami),
    "Branin": Function(2, _branin),
    "Hartmann 6": Function(6, _hartmann6),
    "borehole": Function(8, _borehole),
    "Rosenbrock": Function(4, _rosenbrock),
    "Styblinski-Tang": Function(4, _styblinski_tang),
    "Sobol g": Function(4, _sobol_g),
}
FRIEDMAN = FUNCTIONS["Friedman 1"]


def parameter_names(count: int) -> list[str]:
    return [f"x{index:03}" for index in range(count)]


def study_of(x: np.ndarray, y: np.ndarray, **arguments: object) -> optuna.Study:
    names = parameter_names(x.shape[1])
    study = optuna.create_study(**arguments)
    for row, value in zip(x.tolist(), y.tolist(), strict=True):
        # New objects for each trial, as in a real study.
        ranges = {name: optuna.distributions.FloatDistribution(0, 1) for name in names}
        params = dict(zip(names, row, strict=True))
        study.add_trial(optuna.create_trial(params=params, distributions=ranges, value=value))
    return study


def friedman_data(n_trials: int, n_params: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    x = rng.random((n_trials, n_params))
    return x, FRIEDMAN(x) + rng.normal(0, 0.3, n_trials)


def optimised_data(
    function: Function, sampler: str, seed: int, n_trials: int = 200, n_inert: int = 3
) -> tuple[np.ndarray, np.ndarray]:
    """Trials by "random" or "TPE", with noise of 5% of the function's standard deviation."""
    rng, noise = np.random.default_rng(seed), 0.05 * function.deviation()
    names = parameter_names(function.n_active + n_inert)

    def objective(trial: optuna.Trial) -> float:
        x = np.array([[trial.suggest_float(name, 0, 1) for name in names]])
        return float(function(x)[0] + rng.normal(0, noise))

    kind = optuna.samplers.TPESampler if sampler == "TPE" else optuna.samplers.RandomSampler
    study = optuna.create_study(sampler=kind(seed=seed))
    study.optimize(objective, n_trials=n_trials)
    trials = study.get_trials(deepcopy=False)
    x = np.array([[trial.params[name] for name in names] for trial in trials])
    return x, np.array([trial.value for trial in trials])


def brute_force_curve(
    predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray, column: int, grid: np.ndarray
) -> np.ndarray:
    rows = np.tile(x, (len(grid), 1))
    rows[:, column] = np.repeat(grid, len(x))
    return predict(rows).reshape(len(grid), -1).mean(axis=1)
