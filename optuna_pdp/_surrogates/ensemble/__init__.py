"""The default model: weighted Gaussian processes, each on its own monotone warp of the target.

A member's process models z = warp(y). Its *link* leads from z back to the target.
"""
