"""Regression models: arrays in, arrays out. They know neither Optuna nor Plotly.

`base` says what a surrogate must do, and `catalog` lists those that a user can choose.
"""
