"""A probability in words."""

from __future__ import annotations


def percent(chance: float) -> str:
    """Never 0% or 100%, which no model can know."""
    return "<1%" if chance < 0.01 else ">99%" if chance > 0.99 else f"{chance:.0%}"
