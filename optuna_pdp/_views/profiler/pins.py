"""The best of the rest, where the reader has pinned some parameters of the setting."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from optuna_pdp._advice.pick import NothingQualifiesError
from optuna_pdp._advice.recommend import Recommendation
from optuna_pdp._analysis.analysis import Analysis
from optuna_pdp._analysis.doubt import NoAnswerError
from optuna_pdp._utils.text import listing
from optuna_pdp._views.options import Options
from optuna_pdp._views.profiler.setting import Setting, positions_of, setting_from
from optuna_pdp._views.recommended import recommended


def best_of_the_rest(
    analysis: Analysis, options: Options, start: int | None, setting: Setting
) -> tuple[int | None, Setting, list[str]]:
    """The recommendation with those values given; the trial that a link builds it on; and words."""
    space, trials, positions = setting.space, analysis.table.trials, setting.positions
    pins = {
        name: float(positions[column])
        for name in options.pinned or ()
        for column in space.columns_by_name.get(name, ())
        if not np.isnan(positions[column])
    }
    given = tuple((name, ((at, at),)) for name, at in sorted(pins.items()))
    best = recommended(analysis, replace(options.required, given=given))
    if isinstance(best, NothingQualifiesError) and pins:
        raise NoAnswerError(
            f"With {listing(pins)} pinned there, the model knows no setting that is likely to "
            "finish and to meet every limit. Move a pinned value towards the trials, or unpin it."
        )
    if not isinstance(best, Recommendation):
        raise NoAnswerError("Without a recommendation, there is no best of the rest either.")
    found = positions_of(space, best.params)
    # A link cannot add or drop a parameter that comes and goes by no rule.
    for loaded in trials.positions[trials.trial_numbers == start][:, list(space.irregular)]:
        if (np.isnan(loaded) != np.isnan(found[list(space.irregular)])).any():
            start = best.trial_number
    words = [f"With {listing(pins)} pinned, this is the setting to use."] if pins else []
    return start, setting_from(analysis, found, {}), words
