"""Trains scikit-learn's models four times at every cell of a grid: make_noisy.py FOLDER NAME...

`run_K` is the validation score of seed K. The last three tables are held out: choose no constant of
the package by them.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import accuracy_score, log_loss
from sklearn.model_selection import ParameterGrid, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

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
    "tree_digits_accuracy": (
        DecisionTreeClassifier,
        datasets.load_digits,
        {
            "max_depth": [2, 4, 6, 9, 14],
            "min_samples_leaf": [1, 2, 5, 12],
            "max_features": [3, 8, 20, 50],
            "ccp_alpha": [0.001, 0.004, 0.016, 0.064],
            "criterion": ["entropy", "gini"],
            "splitter": ["best", "random"],
        },
    ),
    "boosting_cancer_logloss": (
        GradientBoostingClassifier,
        datasets.load_breast_cancer,
        {
            "n_estimators": [4, 10, 25],
            "learning_rate": [0.03, 0.08, 0.2, 0.45, 0.9],
            "max_depth": [1, 2, 3, 5],
            "subsample": [0.4, 0.7, 1.0],
            "max_features": [1, 3, 9],
        },
    ),
    "neighbours_digits_accuracy": (
        lambda n_neighbors, weights, **params: BaggingClassifier(
            KNeighborsClassifier(n_neighbors, weights=weights, algorithm="brute"), **params
        ),
        datasets.load_digits,
        {
            "n_estimators": [1, 2, 4],
            "n_neighbors": [1, 3, 8, 20],
            "max_samples": [0.1, 0.25, 0.5, 1.0],
            "max_features": [0.1, 0.25, 0.5, 1.0],
            "weights": ["distance", "uniform"],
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
    for name in sys.argv[2:]:
        compression = {"method": "gzip", "mtime": 0}
        table(name).to_csv(f"{sys.argv[1]}/{name}.csv.gz", index=False, compression=compression)
