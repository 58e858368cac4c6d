"""Solves one issue in any repository, and delivers a patch, a changed checkout or a pull request. Start at `run.py`."""
