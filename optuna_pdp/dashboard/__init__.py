"""optuna-dashboard with a Partial Dependence page, and figures for a dashboard without it.

:func:`run_server` and :func:`wsgi` serve optuna-dashboard with the page added, which only reads.
:func:`publish` and :class:`PublishCallback` store figures in a study, where an unmodified
optuna-dashboard shows them.
"""

from optuna_pdp.dashboard._publish import PublishCallback, publish
from optuna_pdp.dashboard._serve import run_server, wsgi

__all__ = ["PublishCallback", "publish", "run_server", "wsgi"]
