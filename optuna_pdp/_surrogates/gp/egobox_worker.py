"""A script that makes one egobox fit, in a process of its own. `fit` starts it."""

from __future__ import annotations

import json
import sys


def main() -> None:
    """Read a job as JSON from standard input, and print its hyperparameters as the last line."""
    import egobox
    import numpy as np

    job = json.load(sys.stdin)
    x = np.array(job["x"])
    y = np.array(job["y"])
    model = egobox.SparseGpMix(
        corr_spec=egobox.CorrelationSpec.MATERN52,
        # COBYLA's budget grows with the length of theta_init; bounds by dimension would panic.
        theta_init=[job["start"]] * x.shape[1],
        theta_bounds=[[1e-3, 20.0]],
        theta_n_start=2,  # egobox does not seed the case of 1
        inducing=x[job["inducing"]],
        method=getattr(egobox.SparseMethod, job["method"].upper()),
        seed=job["seed"],
    ).fit(x, y)

    # Its predicted variances are unusable, so only the hyperparameters are taken.
    hyperparameters = {
        "inverse_lengthscales": np.ravel(model.thetas).tolist(),
        "outputscale": float(np.ravel(model.variances)[0]),
        "noise": json.loads(repr(model))["experts"][0]["noise"],
    }
    print("\n" + json.dumps(hyperparameters))


if __name__ == "__main__":
    main()
