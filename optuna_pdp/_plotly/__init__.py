"""Records become Plotly figures, built as plain dicts, which is far quicker than Plotly's classes.

`draw` is the way in. `curves`, `surfaces` and `charts` each turn a record into a section of panels,
with the help of `axes`, `marks` and `style`. `sheet` lays the sections out as one figure.
"""
