"""A script, run in a process of its own: one egobox fit, from standard input to standard output."""

from __future__ import annotations

import json
import sys


def main() -> None:
    import egobox
    import numpy as np

    job = json.load(sys.stdin)
    x, y = np.array(job["x"]), np.array(job["y"])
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
    noise = json.loads(repr(model))["experts"][0]["noise"]
    found = {
        "rates": np.ravel(model.thetas).tolist(),
        "signal": float(np.ravel(model.variances)[0]),
        "noise": noise,
    }
    print("\n" + json.dumps(found))


if __name__ == "__main__":
    main()
