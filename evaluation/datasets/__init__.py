"""Reading benchmark data sets. `load.py` is the way in, and each data set has an adapter in a file of its name."""
