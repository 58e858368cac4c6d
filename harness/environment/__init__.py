"""Finds or builds the environment in which a repository's tests run, tests it, and caches it. Start at `prepare.py`."""
