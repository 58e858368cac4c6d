"""The test verifier: a patch is scored on checks written from the issue, and on the repository's own tests.

verifier                          what an episode calls
vetting, delivery                 admit a check, and add it to the user's patch
run_suite, other_suites, reruns   run the tests on one patch, and tell its failures from chance
risk, tie_break, diagnostics      turn outcomes into an order of patches, and into feedback
existing, edits, revision         choose existing tests, discount edits to them, and carry earlier failures over
cached_runner, building           lay out and build a patched tree, and remember each run
runners, languages                start a test framework and read its results
"""
