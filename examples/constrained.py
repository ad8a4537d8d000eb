"""A cantilever beam that should be light and stiff, and must not yield."""

import warnings

import optuna

import optuna_pdp

HAS_NAMED_CONSTRAINTS = hasattr(optuna.Trial, "set_constraint")  # from Optuna 5 on
LOAD = 2000  # N, at the free end
# Density in kg/mm³, Young's modulus and allowed stress in MPa.
MATERIALS = {
    "steel": (7.85e-6, 210e3, 250),
    "aluminium": (2.7e-6, 70e3, 150),
    "titanium": (4.5e-6, 114e3, 400),
}


def objective(trial: optuna.Trial) -> tuple[float, float]:
    width, height = trial.suggest_float("width", 10, 60), trial.suggest_float("height", 25, 100)
    length = trial.suggest_float("length", 800, 1200)
    density, modulus, allowed = MATERIALS[trial.suggest_categorical("material", list(MATERIALS))]
    stress = 6 * LOAD * length / (width * height**2)
    keep_constraint = trial.set_constraint if HAS_NAMED_CONSTRAINTS else trial.set_user_attr
    keep_constraint("overstress", stress / allowed - 1)
    deflection = 4 * LOAD * length**3 / (modulus * width * height**3)
    return density * width * height * length, deflection


warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
optuna.logging.set_verbosity(optuna.logging.WARNING)
read_constraints = None if HAS_NAMED_CONSTRAINTS else lambda t: [t.user_attrs["overstress"]]
sampler = optuna.samplers.NSGAIISampler(constraints_func=read_constraints, seed=0)
study = optuna.create_study(directions=["minimize", "minimize"], sampler=sampler)
study.set_metric_names(["Mass (kg)", "Deflection (mm)"])
study.optimize(objective, n_trials=250, show_progress_bar=True)

deflection = optuna_pdp.fit(study, target="Deflection (mm)")
mass = optuna_pdp.fit(study, target="Mass (kg)")
print(mass.recommend(subject_to={"Deflection (mm)": (None, 10)}))
figures = {
    "curves": optuna_pdp.plot_pdp(study),
    "contour": optuna_pdp.plot_pdp_2d(study, ["width", "height"], target=0, kind="contour"),
    "matrix": optuna_pdp.plot_pdp_matrix(deflection),
}
for name, figure in figures.items():
    figure.write_html(f"constrained-{name}.html", config={"showSendToCloud": False})
    print(f"Wrote constrained-{name}.html")
