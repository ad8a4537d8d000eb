"""Turns a model's results into *records*: frozen, picklable, and all that a figure shows.

A *view* is one figure, table or text. `registry` lists the views, each with the function that
builds its record. `records` defines the records, which a back end draws with no model at hand.
The back ends also share `appearance`, `ticks` and `geometry`, which need no model either.
"""
