"""The main job and the page's files, from an installed package."""

from importlib import resources

import optuna

import optuna_pdp

optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
study.optimize(lambda t: t.suggest_float("a", -1, 1) ** 2 + 0.1 * t.suggest_float("b", 0, 1), 30)

assert "site-packages" in optuna_pdp.__file__
assert optuna_pdp.plot_pdp(study).data
assert optuna_pdp.plot_pdp_2d(study, ["a", "b"]).data
evaluator = optuna_pdp.ArdImportanceEvaluator()
assert optuna.importance.get_param_importances(study, evaluator=evaluator)["a"] > 0.9
assert optuna_pdp.fit(study, backend="egobox").n_trials == 30
for name in ("py.typed", "dashboard/static/page.js", "static/report.css"):
    assert resources.files("optuna_pdp").joinpath(name).is_file()
