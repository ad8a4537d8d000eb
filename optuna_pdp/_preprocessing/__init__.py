"""The one path from the values that a study recorded to those that a surrogate learns."""
