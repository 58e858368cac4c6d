"""Tells a patch's edits to tests from its edits to code, so that editing a test gains nothing."""
