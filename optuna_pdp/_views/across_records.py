"""The records of the two figures that show several studies, each in its own units."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from optuna_pdp._utils.arrays import Floats
from optuna_pdp._views.records import ChoiceAxis, Curve, CurvesRecord, ImportanceRecord

MEAN_NAME = "Mean of the studies"
COMMON_NAME = "Common setting"
ANY_STUDY_NAME = "One study"
MOST_NAMED_STUDIES = 6  # more colours cannot be told apart, so beyond it all studies share one
_HALF_DASH = 0.38  # of the mean at a choice, in choices; as wide as the studies beside each other
_LEAST_TOP_SHARE = 0.1  # of the axis, so that tiny shares look tiny


@dataclass(frozen=True, eq=False)
class CrossCurvesRecord(CurvesRecord):
    """Each study's costs along each parameter. `curves` holds their mean, one for each panel."""

    studies: tuple[str, ...]  # their labels, in the order of the curves' `series`
    study_curves: tuple[tuple[Curve, ...], ...]  # by panel
    common_positions: tuple[float | None, ...]  # by panel, where the common setting is marked


def line_of_mean(mean: Curve) -> tuple[Floats, Floats]:
    """Return the x and y of a mean's line. At each choice it is a dash: two ends and a gap."""
    if not isinstance(mean.axis, ChoiceAxis):
        return mean.positions, mean.mean
    x = np.add.outer(mean.positions, [-_HALF_DASH, _HALF_DASH, np.nan])
    return x.ravel(), mean.mean.repeat(3)


@dataclass(frozen=True, eq=False)
class CrossImportanceRecord(ImportanceRecord):
    """Each study's importances. `shares` holds their mean, of one kind."""

    studies: tuple[str, ...]  # their labels
    study_shares: Floats  # (studies, names); NaN where a study lacks the parameter

    @property
    def means(self) -> Floats:
        """The mean shares, and the ends of their intervals or NaN; shape (3, names)."""
        [triples] = self.shares.values()
        return triples

    @property
    def number_places(self) -> Floats:
        """Where the number of each bar starts: after its interval and all its dots."""
        return np.nanmax(np.vstack([self.means, self.study_shares]), axis=0)

    @property
    def extent(self) -> tuple[float, float]:
        """The ends of the axis, with room for a whole dot at zero and for every number."""
        longest = max(_LEAST_TOP_SHARE, float(self.number_places.max()))
        return -0.015 * longest, 1.25 * longest
