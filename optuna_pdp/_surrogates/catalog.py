"""The surrogates that a user can choose, and what each offers.

A surrogate's module is imported when it is first fitted, since it loads SciPy or scikit-learn.
"""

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
    fits_warp: bool = False  # fits a warp of the target, or a link to a probability

    def fit(self, data: TrainingData) -> Surrogate:
        """Fit a surrogate of this family.

        For a probability, a family without a link regresses on the outcomes, and is clipped.
        """
        module_name, function_name = self.fitter.split(":")
        module = importlib.import_module(f"{__package__}.{module_name}")
        fitter = getattr(module, function_name)
        if self.fits_warp or not data.is_probability:
            return fitter(data)
        offset = float(data.y.mean())
        scale = float(data.y.std())
        standardised = replace(data, y=(data.y - offset) / scale)
        return Clipped(fitter(standardised), offset, scale)


SURROGATES = {
    "auto": Family(
        label="Warped GP",
        fitter="gp.fit:fit_auto",
        bands=("posterior", "centroid", "full", "monte_carlo"),
        has_inducing_points=True,
        fits_warp=True,
    ),
    "ridge": Family(
        label="Ridge",
        fitter="linear:Ridge",
        grid_sizes=(50, 20),
        why_no_ard="it has no length scales",
    ),
    "random_forest": Family(
        label="Random forest",
        fitter="forest:Forest",
        grid_sizes=(30, 30),
        why_no_ard="it has no length scales",
    ),
    "gp_fitc": Family(
        label="GP-FITC",
        fitter="gp.fit:fit_fitc",
        bands=BANDS,
        has_inducing_points=True,
    ),
    "gp_vfe": Family(
        label="GP-VFE",
        fitter="gp.fit:fit_vfe",
        bands=BANDS,
        has_inducing_points=True,
    ),
    "gp_moe": Family(
        label="GP-MoE",
        fitter="mixture:fit_mixture",
        bands=("centroid", "full", "monte_carlo"),
        why_no_ard="each of its experts has length scales of its own",
        has_inducing_points=True,
    ),
}
