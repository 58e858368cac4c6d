"""Compiled and generated files, and whatever else an installation fixes."""
