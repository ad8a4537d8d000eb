"""From results to records: frozen, picklable, and holding all that a figure shows.

`elements` and `records` define them, and are all that a drawing back end may import.
"""
