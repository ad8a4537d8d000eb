"""What the `optuna-pdp` command reads from its flags, and what it prints."""
