"""The five surrogates and what each offers. A model's module is imported when it is first used."""

from __future__ import annotations

import importlib
from dataclasses import dataclass

from optuna_pdp._surrogates.protocol import Flat, Problem, Surrogate

BACKENDS = ("numpy", "egobox")
BANDS = ("centroid", "full", "monte_carlo", "posterior")


@dataclass(frozen=True)
class Kind:
    label: str
    fitter: str  # "module:function" below this package
    grid_sizes: tuple[int, int] = (30, 20)  # for a curve, and a side of a surface
    bands: tuple[str, ...] = ()
    why_no_ard: str | None = None

    @property
    def is_gp(self) -> bool:
        return bool(self.bands)

    def fit(self, problem: Problem) -> Surrogate:
        if not (problem.y.any() and problem.varying.any()):
            return Flat()
        module, function = self.fitter.split(":")
        return getattr(importlib.import_module(f"{__package__}.{module}"), function)(problem)


SURROGATES = {
    "ridge": Kind("Ridge", "ridge:Ridge", (50, 20), why_no_ard="it has no length scales"),
    "random_forest": Kind(
        "Random forest", "forest:Forest", (30, 30), why_no_ard="it has no length scales"
    ),
    "gp_fitc": Kind("GP-FITC", "gp.fit:fit_fitc", bands=BANDS),
    "gp_vfe": Kind("GP-VFE", "gp.fit:fit_vfe", bands=BANDS),
    "gp_moe": Kind(
        "GP-MoE",
        "mixture:fit_mixture",
        bands=("centroid", "full", "monte_carlo"),
        why_no_ard="each of its experts has length scales of its own",
    ),
}
