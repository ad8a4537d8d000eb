"""The target's axis and colours."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from optuna_pdp._analysis.fitted import Fitted
from optuna_pdp._analysis.regression import moments
from optuna_pdp._arrays import Floats
from optuna_pdp._plots.axes import log_ticks
from optuna_pdp._plots.style import Json, Look, colour_scale
from optuna_pdp._plots.text import Escape, escape, markup, wrap


class TargetScale:
    """A range that the curves set. Bands and trials widen it, but cannot squash the curves."""

    def __init__(
        self, fitted: Fitted, means: Sequence[Floats], others: Sequence[Floats] = ()
    ) -> None:
        self._fitted, self._log = fitted, fitted.settings.log_target
        table = fitted.table
        curves = self._warp(_finite(means))
        low, high = float(curves.min()), float(curves.max())
        # Without a floor, the ripples of an inert parameter would fill the picture.
        self._least = moments(fitted.response)[1] / 2 or abs(low) / 10 or 1.0
        reach = max(high - low, self._least, np.ptp(np.percentile(fitted.response, [25, 75])))
        self._curves = (low, high)
        trials, best = self._warp(table.values), self._warp(table.values[table.best_first()[:1]])
        shown = np.concatenate(
            [
                np.clip(self._warp(_finite([*means, *others])), low - reach, high + reach),
                trials[(trials >= low - reach) & (trials <= high + reach)],
                best[(best >= low - 1.5 * reach) & (best <= high + 1.5 * reach)],
            ]
        )
        self._low, self._high = self._widened(float(shown.min()), float(shown.max()))

    def at(self, share: float) -> float:
        """The value at that share of the way from the lowest shown to the highest."""
        return float(self._fitted.in_user_units(np.array(self._between(share))))

    def clamp(self, values: Floats) -> tuple[Floats, Floats]:
        """The values to draw, and -1 or 1 for those moved to an edge."""
        side = 1.0 * (values > self.at(1.001)) - (values < self.at(-0.001))
        return np.select([side > 0, side < 0], [self.at(1.025), self.at(-0.025)], values), side

    def axis(
        self, look: Look, length: float, floor: float = -0.06, escaped: Escape = escape
    ) -> Json:
        ends = [self._between(floor), self._between(1.06)]
        layout: Json = {"range": ends, "exponentformat": "e", "nticks": 7}
        if self._log:
            layout |= {"type": "log", "range": [end / math.log(10) for end in ends]}
            if ticks := log_ticks(self.at(floor), self.at(1.06), 7):
                layout |= {"tickvals": ticks, "ticktext": [f"{tick:g}" for tick in ticks]}
        return {**layout, "title": self._title(look, length, escaped)}

    def colours(self, palette: list[str], look: Look, values: Floats | None = None) -> Json:
        """A colour axis for the curves' range, or for these values where they are on the scale."""
        low, high = self._curves
        if values is not None:
            on_scale = np.clip(self._warp(values), self._low, self._high)
            low, high = float(on_scale.min()), float(on_scale.max())
        low, high = self._widened(low, high)
        bar: Json = {"title": self._title(look, 220, escape) | {"side": "right"}}
        if self._log:
            ends = self._fitted.in_user_units(np.array([low, high])).tolist()
            ticks = log_ticks(ends[0], ends[1], 7) or ends
            bar |= {"tickvals": np.log(ticks).tolist(), "ticktext": [f"{t:.4g}" for t in ticks]}
        return {
            "colorscale": colour_scale(palette, self._fitted.table.direction),
            "cmin": low,
            "cmax": high,
            "colorbar": {**bar, "exponentformat": "e"},
        }

    def _title(self, look: Look, length: float, escaped: Escape) -> Json:
        lines = wrap(self._fitted.table.target_name, look.letters(length), 2 if self._log else 3)
        lines += ["(geometric mean)"] if self._log else []
        return {"text": markup(lines, escaped), "font": {"size": look.font_size}}

    def _widened(self, low: float, high: float) -> tuple[float, float]:
        extra = max(0.0, self._least - (high - low)) / 2
        return low - extra, high + extra

    def _between(self, share: float) -> float:
        return self._low + share * (self._high - self._low)

    def _warp(self, values: Floats) -> Floats:
        return shades_of(self._fitted, values)


def shades_of(fitted: Fitted, values: Floats) -> Floats:
    """Values on the colour axis. Plotly has no logarithmic one, so we take the logarithm."""
    return np.log(np.maximum(values, 1e-300)) if fitted.settings.log_target else values


def _finite(arrays: Sequence[Floats]) -> Floats:
    values = np.concatenate([array.ravel() for array in arrays])
    return values[np.isfinite(values)]
