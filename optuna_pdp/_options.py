"""The options that decide what is read from a study.

The options of a fit, checked before any work is done.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from optuna_pdp._surrogates.catalog import BACKENDS, BANDS, SURROGATES, Family
from optuna_pdp._utils.checks import (
    MAX_INDUCING,
    as_names,
    check_flag,
    check_integer,
    check_option,
    check_seed,
    check_tolerance,
)

SCALES = ("log", "linear", "categorical")


@dataclass(frozen=True)
class Reading:
    pruned: str = "auto"
    step: int | None = None
    keeps_penalties: bool = False
    nuisance: tuple[str, ...] = ()
    scales: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(
        cls,
        pruned: str = "auto",
        step: int | None = None,
        outliers: str = "auto",
        nuisance: str | Iterable[str] | None = (),
        scales: Mapping[str, str] | None = None,
    ) -> Reading:
        """From the arguments of `fit`, checked."""
        check_option("pruned", pruned, ("auto", "ignore"))
        if step is not None:
            check_integer("step", step, 0, 2**63 - 1)
        if not isinstance(scales, (Mapping, type(None))):
            raise TypeError(f"scales must be a dict, as in {{'lr': 'log'}}, not {scales!r}.")
        for name in as_names(scales or ()):
            check_option(f"The scale of {name!r}", scales and scales[name], SCALES)
        names = tuple(sorted(as_names(() if nuisance is None else nuisance)))
        return cls(pruned, step, outliers == "keep", names, tuple(sorted((scales or {}).items())))


@dataclass(frozen=True)
class FitConfig:
    surrogate: str = "auto"
    backend: str = "numpy"
    n_inducing: int = 100
    outliers: str = "auto"
    log_target: bool = False
    seed: int = 0
    show_progress_bar: bool = False
    reading: Reading = field(default_factory=Reading)
    changes: str = "auto"
    tolerance: float | None = None

    def __post_init__(self) -> None:
        check_option("surrogate", self.surrogate, SURROGATES)
        check_option("backend", self.backend, BACKENDS)
        check_integer("n_inducing", self.n_inducing, 1, MAX_INDUCING)
        check_option("outliers", self.outliers, ("auto", "keep"))
        check_option("changes", self.changes, ("auto", "ignore"))
        check_flag("log_target", self.log_target)
        check_flag("show_progress_bar", self.show_progress_bar)
        check_seed(self.seed)
        check_tolerance(self.tolerance)
        if (self.surrogate, self.backend) == ("auto", "egobox"):  # which knows no warps
            object.__setattr__(self, "surrogate", "gp_fitc")
        for name in ("backend", "n_inducing"):
            if not self.family.has_inducing_points and getattr(self, name) != getattr(
                FitConfig, name
            ):
                raise ValueError(
                    f"{name} applies to the Gaussian processes, not to {self.surrogate!r}. "
                    "Drop it, or use the default surrogate."
                )

    @property
    def family(self) -> Family:
        return SURROGATES[self.surrogate]

    def resolve_band(self, band: str | None) -> str | None:
        check_option("band", band, ("auto", *BANDS, None))
        offered = self.family.bands
        if band == "auto":
            return offered[0] if offered else None
        if band is not None and band not in offered:
            raise ValueError(
                f"{self.surrogate!r} has no {band!r} band. Set band to "
                f"{' or '.join(map(repr, (*offered, None)))}, or use the default surrogate."
            )
        return band

    def check_has_ard(self) -> None:
        if self.family.why_no_ard:
            raise ValueError(
                f"{self.surrogate!r} has no ARD importance: {self.family.why_no_ard}. "
                "Use the default surrogate, or sobol_indices(), which every surrogate has."
            )
