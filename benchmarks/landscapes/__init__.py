"""Full grids of real results, on which the true curve of any study is known."""
