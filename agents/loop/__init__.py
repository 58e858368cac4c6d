"""The agent loop that every role runs."""
