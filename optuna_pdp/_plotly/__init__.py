"""Records become Plotly figures. Figures are built as plain dicts, which is far quicker."""
