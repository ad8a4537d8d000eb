"""Slices of every result through one setting, which the reader moves."""
