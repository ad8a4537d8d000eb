"""The options that decide what is read from a study."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from optuna_pdp._utils.checks import as_names, check_integer, check_option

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
