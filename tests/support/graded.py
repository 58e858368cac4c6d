"""Rows that the official evaluator can grade on the small image, patches for them, and runs that predict them."""

import json

from agents.events import Proposed
from agents.stop import Stop
from agents.task import Result
from evaluation.run_folder import Manifest, ManifestEntry, RunFolder
from gating.memory import Proposal
from gating.workspace.patch import Patch

_EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
printf 'from calc import add\\n\\n\\ndef test_hidden():\\n    assert add(2, 3) == 5\\n' > tests/test_hidden.py
: '>>>>> Start Test Output'
{command}
: '>>>>> End Test Output'
"""


def returning(expression):
    """A patch that makes `add` return `expression`."""
    return (
        "diff --git a/calc/__init__.py b/calc/__init__.py\n--- a/calc/__init__.py\n+++ b/calc/__init__.py\n"
        f"@@ -1,3 +1,3 @@\n def add(a, b):\n-    return a - b\n+    return {expression}\n \n"
    )


RIGHT, WRONG = returning("a + b"), returning("a * b")


def row(instance_id, image="no-image", command="python -m pytest -rA tests", **columns):
    return {
        "instance_id": instance_id,
        "repo": "example/calc",
        "version": "1",
        "created_at": "2020-05-01T10:00:00Z",
        "problem_statement": "add(2, 3) returns -1.",
        "patch": RIGHT,
        "image": image,
        "eval_script": _EVAL_SCRIPT.format(command=command),
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "FAIL_TO_PASS": '["tests/test_hidden.py::test_hidden"]',
        "PASS_TO_PASS": ["tests/test_calc.py::test_double"],
        **columns,
    }


def write_rows(path, *rows):
    path.write_text("".join(json.dumps(each) + "\n" for each in rows))
    return path


def make_run(path, dataset, patches, **settings):
    """A batch with these patches by instance id. An instance whose patch is None is not finished."""
    settings = {"model": "maker/model-1", "mode": "bilevel", "workers": 2, "rounds": 3, "sandbox": "docker"} | settings
    run = RunFolder.create(
        path, Manifest("batch", settings, dict.fromkeys(patches, ManifestEntry()), str(dataset), "test")
    )
    with run.lock():
        for instance_id, text in patches.items():
            if text is not None:
                run.store(instance_id, Proposed(proposal=Proposal("r1-w1", 1, Patch(text), "It subtracted.")))
                run.finish(instance_id, Result("unverified", Stop.ROUND_LIMIT, patch=Patch(text), proposal="r1-w1"))
    return run
