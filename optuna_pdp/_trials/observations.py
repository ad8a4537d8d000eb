"""What a surrogate learns from: one observation for each trial, and some of its early reports.

*Hidden* inputs follow the space's own. They are modelled, but no result is a function of them:
every result is taken at their values in `taken_at`, on average if there are several.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from optuna_pdp._utils.arrays import Bools, Floats, Ints, group_means, point_ids

MOST_COMBINATIONS = 64
_MOST_STAGES = 12


@dataclass(frozen=True, eq=False)
class Observations:
    x: Floats  # inputs
    n_choices: Ints  # by column; 0 for a number
    values: Floats
    owners: Ints  # the row of the table that each comes from
    is_last: Bools  # of its trial
    taken_at: Floats  # (combinations, hidden columns)
    n_trials: int  # with the repeats
    is_probability: bool = False
    is_discrete: bool = False  # in every parameter
    extra_noise: Floats | None = None  # by observation, as a share of the target's variance

    @property
    def visible(self) -> Floats:
        return self.x[:, : self.x.shape[1] - self.taken_at.shape[1]]

    def subset(self, kept: Bools | Ints) -> Observations:
        names = ("x", "values", "owners", "is_last")
        arrays = {name: getattr(self, name)[kept] for name in names}
        extra_noise = None if self.extra_noise is None else self.extra_noise[kept]
        return replace(self, **arrays, extra_noise=extra_noise)

    def with_hidden(self, codes: Floats, n_choices: int, values: Floats) -> Observations:
        """Columns with several values are crossed, or if that makes too many, run in step."""
        known, n_new = self.taken_at, len(values)
        if len(known) * n_new <= MOST_COMBINATIONS:
            old, new = np.divmod(np.arange(len(known) * n_new), n_new)
        else:
            turns = np.arange(min(math.lcm(len(known), n_new), MOST_COMBINATIONS))
            old, new = turns % len(known), turns % n_new
        return replace(
            self,
            x=np.column_stack([self.x, codes]),
            n_choices=np.append(self.n_choices, n_choices),
            taken_at=np.column_stack([known[old], values[new]]),
        )

    def without_echoes(self) -> Observations:
        """Repeats that agree exactly count once, or they would prove that there is no noise
        between other points too. Those that differ measure the noise, and keep their proportions.
        """
        points = point_ids(self.x)
        if points.max() + 1 == len(points):
            return self
        levels = np.unique(self.values, return_inverse=True)[1]
        pairs = point_ids(np.column_stack([points, levels]).astype(float))
        _, firsts, counts = np.unique(pairs, return_index=True, return_counts=True)
        # Of a probability, a setting that worked ten times tells more than one that worked once.
        groups = 0 * firsts if self.is_probability else points[firsts]
        divisors = np.zeros(groups.max() + 1, dtype=np.intp)
        np.gcd.at(divisors, groups, counts)
        return self.subset(np.repeat(firsts, counts // divisors[groups]))

    def baseline(self) -> Floats:
        """The prediction that knows the hidden inputs and no parameter."""
        size = float(np.abs(self.values).max()) or 1.0
        values = self.values / size
        predicted = np.full(len(values), values.mean())
        for column in range(self.visible.shape[1], self.x.shape[1]):
            codes = self.x[:, column]
            if not self.n_choices[column] and len(np.unique(codes)) > _MOST_STAGES:
                codes = np.floor(codes * _MOST_STAGES)
            stages = np.unique(codes, return_inverse=True)[1]
            predicted += group_means(stages, values - predicted)[stages]
        return size * predicted
