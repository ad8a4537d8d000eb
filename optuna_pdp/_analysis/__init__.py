"""Fits a model of each target, and reads curves, importances, trust and feasibility from it.

Start with `model`, and then `partial_dependence`.
"""
