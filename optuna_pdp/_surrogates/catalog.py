"""The surrogates and what each offers. A model's module is imported when it is first used."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace

from optuna_pdp._surrogates.base import Clipped, Surrogate, TrainingData

BANDS = ("centroid", "full", "monte_carlo", "posterior")


@dataclass(frozen=True)
class Family:
    """What can be known of a surrogate before it is fitted, so that a mistake is caught early."""

    label: str
    fitter: str  # "module:function" below this package
    grid_sizes: tuple[int, int] = (30, 20)  # for a curve, and a side of a surface
    bands: tuple[str, ...] = ()  # the first is what "auto" means
    why_no_ard: str | None = None
    has_inducing_points: bool = False  # and so reads `n_inducing` and `backend`
    warps: bool = False  # fits a warp of the target, or a link to a probability

    def fit(self, problem: TrainingData) -> Surrogate:
        module, function = self.fitter.split(":")
        fitter = getattr(importlib.import_module(f"{__package__}.{module}"), function)
        if self.warps or not problem.is_probability:
            return fitter(problem)
        offset, scale = float(problem.y.mean()), float(problem.y.std())
        return Clipped(fitter(replace(problem, y=(problem.y - offset) / scale)), offset, scale)


SURROGATES = {
    "auto": Family(
        "Warped GP",
        "gp.warped_fit:fit_auto",
        bands=("posterior", *BANDS[:-1]),
        has_inducing_points=True,
        warps=True,
    ),
    "ridge": Family("Ridge", "linear:Ridge", (50, 20), why_no_ard="it has no length scales"),
    "random_forest": Family(
        "Random forest", "forest:Forest", (30, 30), why_no_ard="it has no length scales"
    ),
    "gp_fitc": Family("GP-FITC", "gp.fit:fit_fitc", bands=BANDS, has_inducing_points=True),
    "gp_vfe": Family("GP-VFE", "gp.fit:fit_vfe", bands=BANDS, has_inducing_points=True),
    "gp_moe": Family(
        "GP-MoE",
        "mixture:fit_mixture",
        bands=("centroid", "full", "monte_carlo"),
        why_no_ard="each of its experts has length scales of its own",
        has_inducing_points=True,
    ),
}
