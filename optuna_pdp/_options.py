"""The options of a fit, and the values that the public functions accept for their options."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, get_args

from optuna_pdp._surrogates.catalog import BANDS, SURROGATES, Family
from optuna_pdp._utils.checks import (
    MAX_INDUCING,
    as_names,
    check_flag,
    check_integer,
    check_option,
    check_seed,
    check_size_or_attribute,
)

SurrogateName = Literal["auto", "ridge", "random_forest", "gp_fitc", "gp_vfe", "gp_moe"]
BackendName = Literal["numpy", "egobox"]
OutlierHandling = Literal["auto", "keep"]
AutoOrIgnore = Literal["auto", "ignore"]
ScaleName = Literal["log", "linear", "categorical"]


@dataclass(frozen=True)
class FitOptions:
    """Everything that decides how a study is read and modelled. `fit` documents each field.

    Wrong options raise when the object is made, before any work is done. It is hashable, so that
    the dashboard can look up a fit by its options.
    """

    # How the study is read:
    pruned: str = "auto"
    step: int | None = None
    nuisance: tuple[str, ...] = ()
    scales: tuple[tuple[str, str], ...] = ()  # pairs of a parameter's name and its scale
    defaults: tuple[tuple[str, Any], ...] = ()  # pairs of a name and its value while not tuned
    noise: float | str | None = None  # of the target alone; a text is a user attribute's name
    # How the target's values are prepared:
    outliers: str = "auto"
    changes: str = "auto"
    log_target: bool = False
    # How they are modelled:
    surrogate: str = "auto"
    backend: str = "numpy"
    n_inducing: int = 100
    seed: int = 0
    show_progress_bar: bool = False
    # What the advice takes for no difference:
    tolerance: float | str | None = None  # a text is a user attribute's name

    @classmethod
    def from_arguments(
        cls,
        *,
        nuisance: str | Iterable[str] | None = None,
        scales: Mapping[str, str] | None = None,
        defaults: Mapping[str, Any] | None = None,
        **others: Any,
    ) -> FitOptions:
        """Make the options from `fit`'s arguments, where names may come in any collection."""
        if not (scales is None or isinstance(scales, Mapping)):
            raise TypeError(f"scales must be a dict, as in {{'lr': 'log'}}, not {scales!r}.")
        if not (defaults is None or isinstance(defaults, Mapping)):
            raise TypeError(f"defaults must be a dict, as in {{'decay': 0.1}}, not {defaults!r}.")
        scale_by_name = scales or {}
        default_by_name = defaults or {}
        scaled_names = sorted(as_names(scale_by_name))
        defaulted_names = sorted(as_names(default_by_name))
        nuisance_names = sorted(as_names(() if nuisance is None else nuisance))
        return cls(
            nuisance=tuple(nuisance_names),
            scales=tuple((name, scale_by_name[name]) for name in scaled_names),
            defaults=tuple((name, default_by_name[name]) for name in defaulted_names),
            **others,
        )

    def __post_init__(self) -> None:
        check_option("pruned", self.pruned, get_args(AutoOrIgnore))
        if self.step is not None:
            check_integer("step", self.step, 0, 2**63 - 1)
        for name, scale in self.scales:
            check_option(f"The scale of {name!r}", scale, get_args(ScaleName))
        check_option("surrogate", self.surrogate, SURROGATES)
        check_option("backend", self.backend, get_args(BackendName))
        check_integer("n_inducing", self.n_inducing, 1, MAX_INDUCING)
        check_option("outliers", self.outliers, get_args(OutlierHandling))
        check_option("changes", self.changes, get_args(AutoOrIgnore))
        check_flag("log_target", self.log_target)
        check_flag("show_progress_bar", self.show_progress_bar)
        check_seed(self.seed)
        check_size_or_attribute("tolerance", self.tolerance)
        check_size_or_attribute("noise", self.noise)
        if self.noise == 0 and self.nuisance:
            raise ValueError(
                "A noise of 0 says that a rerun gives the same, but a nuisance parameter differs "
                "from run to run. Drop one of the two."
            )
        if self.surrogate == "auto" and self.backend == "egobox":
            # egobox cannot fit the default model's warps.
            object.__setattr__(self, "surrogate", "gp_fitc")
        if not self.family.has_inducing_points:
            self._refuse_options_of_gaussian_processes()

    def _refuse_options_of_gaussian_processes(self) -> None:
        for name in ("backend", "n_inducing"):
            default = getattr(FitOptions, name)
            if getattr(self, name) != default:
                raise ValueError(
                    f"{name} applies to the Gaussian processes, not to {self.surrogate!r}. "
                    "Drop it, or use the default surrogate."
                )

    @property
    def family(self) -> Family:
        """What is known of the chosen surrogate before it is fitted."""
        return SURROGATES[self.surrogate]

    @property
    def keeps_penalties(self) -> bool:
        """Whether a penalty, such as 1e9 for a crash, counts as a result and not as a failure."""
        return self.outliers == "keep"

    def resolve_band(self, band: str | None) -> str | None:
        """Return the kind of band to draw, with "auto" replaced by the surrogate's own.

        Raises a `ValueError` if the surrogate has no such band.
        """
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
        """Raise a `ValueError` unless the surrogate has one length scale for each parameter."""
        if self.family.why_no_ard:
            raise ValueError(
                f"{self.surrogate!r} has no ARD importance: {self.family.why_no_ard}. "
                "Use the default surrogate, or sobol_indices(), which every surrogate has."
            )
