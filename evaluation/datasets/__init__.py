"""Reading benchmark data sets."""
