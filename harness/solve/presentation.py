"""A solution in words for people, and as one object for scripts."""

import json
from dataclasses import asdict
from shlex import quote

from agents.task import Result
from evaluation.formatting import cost_of, counted, duration, name_some, words
from harness.solve.solution import Base, Solution

MAX_DIFF_LINES = 400
MAX_TESTS_NAMED = 10

VERDICTS = {
    "verified": "Verified: a check that failed now passes, and no test that was run on this patch broke.",
    "unverified": "Unverified: this is the best patch seen, but tests did not show that it is right.",
    "no_patch": "No patch was made.",
}


def present(solution: Solution) -> str:
    """The diff, the account, the evidence and the cost, and last how to apply the patch. Print it with `show`."""
    result = solution.result
    sections = [
        _shorten(result.patch.text),
        result.account.strip(),
        "\n".join([VERDICTS[result.status], *evidence_lines(result)]),
        "\n".join([f"{label + ':':<14}{text}" for label, text in _facts(solution).items() if text]),
    ]
    return "\n\n".join(filter(None, sections))


def as_json(solution: Solution) -> str:
    result = solution.result
    fields = {
        "status": result.status,
        "exit_code": solution.exit_code,
        "stop": result.stop,
        "detail": result.detail,
        "patch": result.patch.text,
        "paths": result.patch.paths,
        "dropped": result.patch.dropped,
        "account": result.account,
        "evidence": result.evidence and asdict(result.evidence),
        "retired": result.retired,
        "rounds": result.rounds,
        "usage": asdict(result.usage),
        "seconds": result.seconds,
        "folder": str(solution.folder),
        "patch_file": str(solution.patch_file) if result.patch else None,
        "base_commit": solution.base.commit,
        "uncommitted_changes": solution.base.uncommitted,
        "apply_command": solution.apply_command if result.patch else None,
        "applied": solution.applied,
        "already_applied": solution.already_applied,
        "pull_request": solution.pull_request,
        "problems": solution.problems,
    }
    return json.dumps(fields)


def evidence_lines(result: Result) -> list[str]:
    """What the suite showed, with tests by name."""
    if not (evidence := result.evidence):
        return []
    groups = {
        "Failed before, pass now": evidence.fixed,
        "Checks that pass before and after": evidence.held,
        "Checks that fail": evidence.failing,
        "Existing tests that broke": evidence.broken,
        "Tests that an examiner ruled wrong or out of date": tuple(result.retired),
        "Checks that are not in the patch": evidence.undelivered,
        "Changes to tests or their configuration that were not run": evidence.left_out,
    }
    lines = []
    for heading, tests in groups.items():
        if tests:
            lines += [f"{heading}: {len(tests)}", *(f"  {test}" for test in tests[:MAX_TESTS_NAMED])]
            lines += ["  ..."] * (len(tests) > MAX_TESTS_NAMED)
    lines += [f"The examiner's reason: {reason}" for reason in dict.fromkeys(result.retired.values())]
    lines += [f"{gap}." for gap in evidence.gaps]
    return [*lines, f"Existing tests that still pass: {evidence.kept:,}. {evidence.coverage}".rstrip()]


def _facts(solution: Solution) -> dict[str, str | None]:
    result = solution.result
    resume = f"run the same command with --output {quote(str(solution.folder))}, so that nothing is paid twice"
    can_go_on = not result.stop.is_final or (solution.problems and not result.broken_tests)
    facts = {
        "Stopped": ": ".join(filter(None, [words(result.stop), result.detail])),
        "Cost": _cost(result),
        "Run folder": str(solution.folder),
        "Resume": resume if can_go_on else None,
    }
    if not result.patch:
        return facts
    already = " (already applied, so nothing was changed)" * solution.already_applied
    return facts | {
        "Left out": name_some(result.patch.dropped),
        "Pull request": solution.pull_request,
        "Patch": str(solution.patch_file),
        "Base commit": _describe(solution.base),
        "Applied to": f"{solution.base.checkout}{already}" if solution.applied else None,
        "Apply": None if solution.applied else solution.apply_command,
    }


def _cost(result: Result) -> str:
    usage = result.usage
    tokens = counted(usage.prompt_tokens + usage.completion_tokens, "token")
    return ", ".join([cost_of(usage), counted(usage.calls, "model call"), tokens, duration(result.seconds)])


def _describe(base: Base) -> str | None:
    return f"{base.commit}, with your uncommitted changes" if base.commit and base.uncommitted else base.commit


def _shorten(diff: str) -> str:
    lines = diff.removesuffix("\n").split("\n")
    more = len(lines) - MAX_DIFF_LINES
    return "\n".join(lines if more <= 0 else [*lines[:MAX_DIFF_LINES], f"... {more:,} more lines in the patch file"])
