"""From a study to a table of numbers. Nothing else reads trials."""
