"""The repository's own tests: how they end on the base, and which of them to run on a patch."""
