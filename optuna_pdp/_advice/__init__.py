"""From a model to a decision: a setting to use, its ranges, and the trials to run next."""
