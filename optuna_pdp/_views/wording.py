"""Probabilities and gains in words."""

from __future__ import annotations

import math


def percent(chance: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"


def gain_in_words(gain: float, lower: float = math.nan, upper: float = math.nan) -> str:
    """As "0.2 worse (-0.1 to 0.5)": the interval counts in the direction of the word."""
    word = "worse" if gain < 0 else "better"
    if gain < 0:
        gain, lower, upper = -gain, -upper, -lower
    if math.isnan(lower):
        return f"{_figures(gain, 3)} {word}"
    largest = max(abs(lower), abs(upper))
    # Enough to tell the ends apart.
    digits = next((n for n in (2, 3, 4, 5) if upper - lower > largest / 10 ** (n - 1)), 6)
    gain_text, low, high = (_figures(value, digits) for value in (gain, lower, upper))
    return f"{gain_text} {word} ({low} to {high})"


def _figures(value: float, digits: int) -> str:
    """Hundreds stay without an exponent."""
    return f"{float(f'{value:.{digits}g}') + 0.0:g}"
