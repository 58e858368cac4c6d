"""The test verifier: a patch is scored on checks written from the issue, and on the repository's own tests."""
