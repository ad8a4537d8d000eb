"""Objectives that really train a model, where `landscapes` only interpolates a table."""
