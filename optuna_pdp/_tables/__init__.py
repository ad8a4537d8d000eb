"""Turns a table of results, as a DataFrame or a CSV file, into an ordinary study in memory.

`study` is the way in, and builds the study from the work of the other modules:

1. `source` reads the table into a `Sheet`: named columns of text.
2. `cells` tells what a column's text stands for, such as numbers, choices or dates.
3. `roles` recognises the program that wrote the table, and picks the targets and the parameters.
4. `parameters` reads the parameters' values, checks that none is a result, and infers their
   distributions. `choices` tells which numbers of Optuna's export were a list.
5. `runs` gathers each row's setting, results, state and time.
"""
