"""Helpers that know nothing of studies or models."""
