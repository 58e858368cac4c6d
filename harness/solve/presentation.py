"""A solution in words for people, and as one object for scripts."""

import json
from dataclasses import asdict
from shlex import quote

from agents.task import Result
from evaluation.formatting import cost_of, counted, name_some, words
from harness.solve.findings import VERDICTS, Finding, not_shown, shown
from harness.solve.solution import Base, Solution
from harness.solve.timing import describe_time

__all__ = ["VERDICTS", "as_json", "evidence_lines", "present"]

MAX_DIFF_LINES = 400


def present(solution: Solution) -> str:
    """The diff, the account, the evidence and the cost, and last how to apply the patch. Print it with `show`."""
    result = solution.result
    untested = ["srma has no test results for this patch."] if result.patch and not result.evidence else []
    sections = [
        _shorten(result.patch.text),
        _account(result).strip(),
        "\n".join([VERDICTS[result.status], *untested, *evidence_lines(result)]),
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
        "summary": result.summary and asdict(result.summary),
        "concerns": result.concerns,
        "uncovered": result.uncovered,
        "unexecuted": result.unexecuted,
        "missing_dependencies": list(map(str, result.missing_dependencies)),
        "rounds": result.rounds,
        "usage": asdict(result.usage),
        "seconds": result.seconds,
        "seconds_by_phase": solution.seconds,
        "folder": str(solution.folder),
        "patch_file": str(solution.patch_file) if result.patch else None,
        "whole_patch_file": str(solution.whole_patch_file or solution.patch_file) if result.patch else None,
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
    """What the suite showed, with tests by name, and then what was not shown."""
    unshown = _lines(not_shown(result))
    return [*_lines(shown(result)), *["", "Not shown:"] * bool(unshown), *(f"  {line}" for line in unshown)]


def _lines(findings: list[Finding]) -> list[str]:
    return [line for finding in findings for line in [finding.text, *(f"  {name}" for name in finding.first_names)]]


def _account(result: Result) -> str:
    summary = result.summary
    return "\n\n".join(filter(None, [summary.title, summary.cause, summary.change] if summary else [result.account]))


def _facts(solution: Solution) -> dict[str, str | None]:
    result = solution.result
    folder = quote(str(solution.folder))
    resume = f"run the same command with --output {folder}, so that nothing is paid twice"
    can_go_on = not result.stop.is_final or (solution.problems and not result.broken_tests)
    facts = {
        "Stopped": ": ".join(filter(None, [words(result.stop), result.detail])),
        "Cost": _cost(result),
        "Time": describe_time(solution.seconds or {"episode": result.seconds}),
        "Run folder": str(solution.folder),
        "View": f"srma view {folder}",
        "Resume": resume if can_go_on else None,
    }
    if not result.patch:
        return facts
    already = " (already applied, so nothing was changed)" * solution.already_applied
    return facts | {
        "Left out": name_some(result.patch.dropped),
        "Proposals": f"srma proposals {folder}",
        "Revise": f'srma revise {folder} "WHAT TO CHANGE"' if result.stop.is_final and solution.base.commit else None,
        "Pull request": solution.pull_request,
        "Patch": str(solution.patch_file),
        "Whole patch": str(solution.whole_patch_file or ""),
        "Base commit": _describe(solution.base),
        "Applied to": f"{solution.base.checkout}{already}" if solution.applied else None,
        "Apply": None if solution.applied else solution.apply_command,
    }


def _cost(result: Result) -> str:
    usage = result.usage
    tokens = counted(usage.prompt_tokens + usage.completion_tokens, "token")
    return ", ".join([cost_of(usage), counted(usage.calls, "model call"), tokens])


def _describe(base: Base) -> str | None:
    return f"{base.commit}, with your uncommitted changes" if base.commit and base.uncommitted else base.commit


def _shorten(diff: str) -> str:
    lines = diff.removesuffix("\n").split("\n")
    more = len(lines) - MAX_DIFF_LINES
    return "\n".join(lines if more <= 0 else [*lines[:MAX_DIFF_LINES], f"... {more:,} more lines in the patch file"])
