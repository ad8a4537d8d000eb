"""optuna-dashboard with a Partial Dependence page, and figures for a dashboard without it."""

from optuna_pdp.dashboard._publish import PublishCallback, publish
from optuna_pdp.dashboard._serve import run_server, wsgi

__all__ = ["PublishCallback", "publish", "run_server", "wsgi"]
