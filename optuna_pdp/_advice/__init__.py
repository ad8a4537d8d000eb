"""From a model to a decision: a setting, a space, more trials, and a summary of them."""
