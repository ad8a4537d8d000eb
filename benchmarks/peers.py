"""The peers, each set up as its documentation advises."""

import time
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel
from sklearn.inspection import partial_dependence


def sklearn_gp_with_curves(x, y):
    kernel = ConstantKernel() * Matern(np.ones(x.shape[1]), nu=2.5) + WhiteKernel()
    with warnings.catch_warnings():
        # An inert parameter's length scale ends at its bound, as it should.
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = GaussianProcessRegressor(kernel, normalize_y=True, random_state=0).fit(x, y)
    for column in range(x.shape[1]):
        partial_dependence(model, x, [column], grid_resolution=30, percentiles=(0, 1))
    return model


def egobox_fit(x, y, new):
    """Seconds for one start, and predictions. Run it in a process of its own: it takes Ctrl-C."""
    import egobox

    model = egobox.SparseGpMix(
        corr_spec=egobox.CorrelationSpec.MATERN52,
        theta_init=[0.7] * x.shape[1],
        theta_bounds=[[1e-3, 20.0]],
        theta_n_start=0,  # no restart
        inducing=x[:100].copy(),
        method=egobox.SparseMethod.FITC,
        seed=0,
    )
    start = time.perf_counter()
    fitted = model.fit(x, (y - y.mean()) / y.std())
    return time.perf_counter() - start, y.mean() + y.std() * fitted.predict(new).ravel()
