"""Training runs of a few milliseconds each. All are seeded, so a setting always gives the same."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import lightgbm
import numpy as np
import optuna
from optuna.distributions import CategoricalDistribution as Choice
from optuna.distributions import FloatDistribution as Float
from optuna.distributions import IntDistribution as Int
from sklearn import datasets, metrics
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import SGDClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

MOST_SAMPLES = 700  # keeps a run to a few milliseconds


@dataclass(frozen=True)
class Objective:
    """A search space, and the training that gives a setting's result."""

    name: str
    space: dict
    train: Callable  # from a setting to its reports, of which the last is the result
    sign: int = 1  # times the result gives a loss
    has_steps: bool = False
    idle: tuple = ()  # the parameters without any effect

    def __call__(self, trial):
        params = {name: trial._suggest(name, declared) for name, declared in self.space.items()}
        reports = self.train(params)
        if self.has_steps:
            for step, value in enumerate(reports):
                trial.report(float(value), step)
                if trial.should_prune():
                    raise optuna.TrialPruned
        return float(reports[-1])

    def new_study(self, seed, prunes=False):
        """Return an empty study of TPE, with the median pruner or without."""
        return optuna.create_study(
            direction="minimize" if self.sign > 0 else "maximize",
            sampler=optuna.samplers.TPESampler(seed=seed),
            pruner=optuna.pruners.MedianPruner() if prunes else optuna.pruners.NopPruner(),
        )


@functools.cache
def split(data):
    """Return the standardised rows for training and for validation, and then their targets."""
    if data == "friedman":
        x, y = datasets.make_friedman1(500, noise=1.0, random_state=0)
    elif data == "parity":
        x, digits = datasets.load_digits(return_X_y=True)
        y = digits % 2
    else:
        x, y = getattr(datasets, f"load_{data}")(return_X_y=True)
    standardised = StandardScaler().fit_transform(x[:MOST_SAMPLES])
    return train_test_split(standardised, y[:MOST_SAMPLES], test_size=0.4, random_state=0)


def boosting(data):
    """Return LightGBM's validation loss, reported at every fifth of 40 rounds."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        fixed = {
            "objective": "binary" if len(set(y)) == 2 else "l2",
            "verbose": -1,
            "bagging_freq": 1,
            "num_threads": 1,
            "seed": 0,
        }
        history = {}
        lightgbm.train(
            params | fixed,
            lightgbm.Dataset(x, y),
            num_boost_round=40,
            valid_sets=[lightgbm.Dataset(x_valid, y_valid)],
            callbacks=[lightgbm.record_evaluation(history)],
        )
        [losses] = history["valid_0"].values()
        return losses[4::5]

    space = {
        "learning_rate": Float(1e-3, 1, log=True),
        "num_leaves": Int(2, 64, log=True),
        "min_child_samples": Int(5, 100, step=5),
        "feature_fraction": Float(0.1, 1, step=0.1),
        "lambda_l2": Float(1e-6, 100, log=True),
        "bagging_fraction": Float(0.4, 1),
        "extra_trees": Choice([False, True]),
        "max_bin": Choice([15, 63, 255]),
    }
    return Objective(f"boosting_{data}", space, train, has_steps=True)


def svc(data):
    """Return a support vector classifier's accuracy."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        return [SVC(**params).fit(x, y).score(x_valid, y_valid)]

    space = {
        "C": Float(2**-5, 2**15, log=True),
        "gamma": Float(2**-15, 8, log=True),
        "cache_size": Float(50, 500),
        "break_ties": Choice([False, True]),
    }
    return Objective(f"svc_{data}", space, train, sign=-1, idle=("cache_size",))


def svr(data):
    """Return a support vector regression's root mean squared error."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        model = SVR(**params, max_iter=20_000).fit(x, y / y.std())
        errors = model.predict(x_valid) * y.std() - y_valid
        return [np.sqrt(np.mean(errors**2))]

    space = {
        "C": Float(0.01, 1000, log=True),
        "gamma": Float(1e-4, 10, log=True),
        "epsilon": Float(0.003, 1, log=True),
        "cache_size": Float(50, 500),
    }
    return Objective(f"svr_{data}", space, train, idle=("cache_size",))


def network(data):
    """Return a small network's log loss, reported after each of six epochs."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        model = MLPClassifier(
            (params["units"],),
            params["activation"],
            alpha=params["decay"],
            learning_rate_init=params["rate"],
            batch_size=params["batch"],
            beta_1=params["beta"],
            random_state=0,
        )
        losses = []
        for _ in range(6):
            model.partial_fit(x, y, classes=np.unique(y))
            losses.append(metrics.log_loss(y_valid, model.predict_proba(x_valid)))
        return losses

    space = {
        "rate": Float(1e-4, 1, log=True),
        "units": Int(4, 128, log=True),
        "decay": Float(1e-5, 10, log=True),
        "batch": Int(32, 256, log=True),
        "beta": Float(0.5, 0.99),
        "activation": Choice(["relu", "tanh", "logistic"]),
    }
    return Objective(f"network_{data}", space, train, has_steps=True)


def linear(data):
    """Return a linear classifier's accuracy, reported after each of five epochs."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        model = SGDClassifier(**params, penalty="elasticnet", random_state=0)
        accuracies = []
        for _ in range(5):
            model.partial_fit(x, y, classes=np.unique(y))
            accuracies.append(model.score(x_valid, y_valid))
        return accuracies

    space = {
        "alpha": Float(1e-7, 1, log=True),
        "eta0": Float(1e-5, 10, log=True),
        "l1_ratio": Float(0, 1),
        "average": Choice([False, True]),
        "loss": Choice(["hinge", "log_loss", "modified_huber"]),
        "learning_rate": Choice(["constant", "invscaling"]),
    }
    return Objective(f"linear_{data}", space, train, sign=-1, has_steps=True)


def trees(data):
    """Return the R² of twelve extremely randomised trees."""

    def train(params):
        x, x_valid, y, y_valid = split(data)
        model = ExtraTreesRegressor(12, **params, random_state=0).fit(x, y / y.std())
        return [model.score(x_valid, y_valid / y.std())]

    space = {
        "max_depth": Int(1, 20),
        "min_samples_leaf": Int(1, 40, log=True),
        "max_features": Float(0.1, 1),
        "ccp_alpha": Float(1e-6, 0.1, log=True),
        "bootstrap": Choice([False, True]),
    }
    return Objective(f"trees_{data}", space, train, sign=-1)


OBJECTIVES = [
    boosting("breast_cancer"),
    boosting("diabetes"),
    svc("digits"),
    svr("friedman"),
    network("digits"),
    linear("parity"),
    trees("diabetes"),
]
