"""Trains scikit-learn's models four times at every cell of a grid: make_noisy.py FOLDER

No constant of the package was chosen on these tables. `run_K` is the validation score of seed K.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale

TABLES = {
    "forest_digits_logloss": (
        RandomForestClassifier,
        datasets.load_digits,
        {
            "n_estimators": [3, 6, 12],
            "max_depth": [2, 3, 5, 8, 12],
            "min_samples_leaf": [1, 3, 9, 27],
            "max_features": [2, 5, 12, 30],
            "criterion": ["entropy", "gini"],
        },
    ),
    "sgd_digits_accuracy": (
        lambda **params: SGDClassifier(learning_rate="constant", tol=None, **params),
        datasets.load_digits,
        {
            "alpha": [1e-5, 1e-4, 1e-3, 1e-2, 1e-1],
            "eta0": [1e-4, 1e-3, 1e-2, 1e-1, 1.0],
            "max_iter": [1, 2, 4],
            "loss": ["hinge", "log_loss", "modified_huber"],
            "penalty": ["elasticnet", "l1", "l2"],
        },
    ),
    "mlp_wine_logloss": (
        lambda **params: MLPClassifier(max_iter=12, **params),
        datasets.load_wine,
        {
            "learning_rate_init": [0.001, 0.003, 0.01, 0.03, 0.1, 0.3],
            "alpha": [1e-3, 1e-2, 1e-1, 1.0],
            "hidden_layer_sizes": [2, 6, 18, 54],
            "batch_size": [16, 32, 64],
            "activation": ["logistic", "relu", "tanh"],
        },
    ),
}


def table(name):
    def score(params, seed):
        model = make(random_state=seed, **params).fit(x, y)
        if name.endswith("accuracy"):
            return accuracy_score(y_valid, model.predict(x_valid))
        return log_loss(y_valid, model.predict_proba(x_valid))

    make, load, grid = TABLES[name]
    x, y = (part[:700] for part in load(return_X_y=True))
    x, x_valid, y, y_valid = train_test_split(scale(x), y, test_size=0.4, random_state=0)
    return pd.DataFrame(
        params | {f"run_{k + 1}": np.round(score(params, 4 * cell + k), 4) for k in range(4)}
        for cell, params in enumerate(ParameterGrid(grid))
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Few epochs do not converge.
    for name in TABLES:
        compression = {"method": "gzip", "mtime": 0}
        table(name).to_csv(f"{sys.argv[1]}/{name}.csv.gz", index=False, compression=compression)
