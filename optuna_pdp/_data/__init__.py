"""Turns a study into arrays: a `Snapshot`, then its `Trials`, then a `Dataset` for each target."""
