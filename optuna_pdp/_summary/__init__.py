"""All the prose of a summary, and the same as data."""
