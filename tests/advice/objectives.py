"""Objectives whose advice can be checked by running them."""

import math

import optuna

from tests import studies

MATERIALS = {"steel": (7.85e-6, 210e3, 250), "alu": (2.7e-6, 70e3, 150), "ti": (4.5e-6, 114e3, 400)}


def tube_results(D, t, L, material):
    """Mass, deflection and overstress. Thin walls crash."""
    if D / t > 45:
        raise ArithmeticError("local buckling")
    density, stiffness, strength = MATERIALS[material]
    area, inertia = (math.pi * (D**n - (D - 2 * t) ** n) / k for n, k in ((2, 4), (4, 64)))
    return (
        density * area * L,
        2000 * L**3 / (3 * stiffness * inertia),
        1000 * L * D / inertia / strength - 1,
    )


def tube(seed):
    def objective(trial):
        ranges = {"D": (30, 120), "t": (0.5, 8), "L": (800, 1200)}
        sizes = [trial.suggest_float(name, *ends) for name, ends in ranges.items()]
        *results, stress = tube_results(
            *sizes, trial.suggest_categorical("material", list(MATERIALS))
        )
        trial.storage.set_trial_system_attr(trial._trial_id, "constraints:stress", stress)
        return results

    sampler = optuna.samplers.NSGAIISampler(population_size=30, seed=seed)
    return studies.run(
        objective, 180, sampler=sampler, directions=["minimize"] * 2, names=["mass", "sag"]
    )


def touchy(trial):
    """`tuned` is far worse on average, and the best once its own parameter is right."""
    if trial.suggest_categorical("kind", ["robust", "tuned"]) == "robust":
        return 0.5 + 0.1 * trial.suggest_float("x", 0, 1)
    return 0.1 * trial.suggest_float("x", 0, 1) + 12 * (trial.suggest_float("y", 0, 1) - 0.6) ** 2
