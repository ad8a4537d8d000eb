"""From a table and a surrogate to frozen results."""
