"""Regression models: arrays in, arrays out. They know neither Optuna nor Plotly."""
