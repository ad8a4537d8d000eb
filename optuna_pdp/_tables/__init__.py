"""A table of results, as a DataFrame or a CSV file, becomes an ordinary study in memory."""
