"""Works out what a revision starts from and what it is asked, from an earlier run or a pull request."""

import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from agents.events import Started, Vetted
from agents.task import Result
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from gating.suite.options import SuiteOptions
from gating.suite.types import Check
from harness.environment.progress import Tell
from harness.github.access import Writers
from harness.github.addresses import IssueAddress
from harness.github.ci import failing_checks
from harness.github.client import GitHub
from harness.github.errors import GitHubError
from harness.github.resources import GitHubIssue, PullRequest
from harness.github.reviews import Discussion, Remark
from harness.options.environment import EnvironmentOptions
from harness.revise.branch import PullRequestBranch
from harness.settings import Settings
from harness.solve.description import broken_tests_in
from harness.solve.episode import may_go_on
from harness.solve.issue import Issue, read_thread
from harness.solve.record import Feedback, Record
from harness.solve.solution import Base

MAX_FEEDBACK = 200_000

_NAMES_THE_ISSUE = re.compile(r"(?:\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?|^See) #(\d+)", re.IGNORECASE)
_SUITE_COMMANDS = ("build_command", "lint_command", "format_command")

_Options = TypeVar("_Options", EnvironmentOptions, SuiteOptions)


def after_run(run: RunFolder, settings: Settings) -> Record:
    """The record of a revision of `run`, as yet without feedback. Raises UserError if `run` cannot be revised."""
    if run.manifest.command not in ("solve", "revise"):
        raise UserError(f"{run.path} was written by `srma {run.manifest.command}`. Give the run of a solve.")
    [(name, entry)] = run.manifest.instances.items()
    if not (result := run.final_result(name)):
        raise UserError(f"{run.path} has not finished. Resume it first.")
    if result.missing_dependencies and not may_go_on(result, settings):
        flags = " ".join(f"--allow-dependency {each.name}" for each in result.missing_dependencies)
        raise UserError(f"A revision would install what the patch adds. Give {flags}, or solve again with a --hint.")
    if not (record := Record.load(run.path)):  # srma 0.1 kept the issue among the events, and no path but this name.
        text = next((event.issue for event in run.events(name) if isinstance(event, Started)), "")
        record = Record(Issue(text), repo=Path(entry.repo) if Path(entry.repo).is_absolute() else None)
    checks = _undelivered_checks(run, name, result) if result.patch else record.checks
    if record.pushed_commit:
        return Record(record.issue, repo=record.repo, hint=record.hint, pull_request=record.pull_request, checks=checks)
    if result.patch:
        answered = Feedback(keys=record.feedback.keys)
        return replace(record, earlier=(*record.earlier, result), checks=checks, feedback=answered)
    if not record.revises:
        raise UserError(f"{run.path} made no patch to revise. Solve the issue again, with --hint.")
    return replace(record, feedback=Feedback())


def with_environment_of(run: RunFolder, settings: Settings, tell: Tell) -> Settings:
    """`settings` with the run's image, recipe and commands, unless the user gives others.

    A run folder never turns the sandbox off, and never chooses a model: it may be someone else's.
    """
    stored, given = run.manifest.settings, settings.environment
    if (sandbox := stored.get("sandbox")) != settings.sandboxes.sandbox:
        tell(f"The run used --sandbox {sandbox}. Give that again to use the same environment.")
        return settings
    images = () if given.image or given.base_image or given.recipe else ("image", "base_image", "recipe")
    earlier = Settings.of(**{name: stored.get(name) for name in (*images, "test_command", *_SUITE_COMMANDS)})
    environment = _filled(given, earlier.environment, (*images, "test_command"))
    return replace(settings, environment=environment, suite=_filled(settings.suite, earlier.suite, _SUITE_COMMANDS))


def _filled(given: _Options, earlier: _Options, names: tuple[str, ...]) -> _Options:
    return replace(given, **{name: getattr(given, name) or getattr(earlier, name) for name in names})


def with_feedback(record: Record, given: str, branch: PullRequestBranch | None, github: GitHub, tell: Tell) -> Record:
    """Add the user's words and, from a pull request, whatever is unanswered. Raises UserError if there is nothing."""
    remarks = []
    if branch:
        writers = Writers(github, branch.pull_request.repository)
        record = replace(
            record,
            issue=_issue_of(branch.pull_request, record.issue, github, writers),
            base=record.base if record.earlier else Base(branch.fetch_tip()),
            pull_request=branch.pull_request.html_url,
            broken_on_branch=broken_tests_in(branch.pull_request.body or ""),
        )
        remarks = _open_remarks(record, branch.pull_request, github, writers, tell)
        for note in writers.notes:
            tell(note)
    if not (texts := list(filter(None, [given, *(remark.text for remark in remarks)]))):
        cause = "The pull request has no unanswered feedback and no failing check" if branch else "There is no feedback"
        raise UserError(f'{cause}. Say what to change: srma revise RUN_OR_URL "FEEDBACK".')
    if faults := record.earlier_faults:
        texts.append("\n".join(["The change so far caused these failures. Mend any that remain:", *faults]))
    if len(text := "\n\n".join(texts)) > MAX_FEEDBACK:
        raise UserError(f"The feedback is over {MAX_FEEDBACK:,} characters. Shorten it, or resolve some threads.")
    keys = (*record.feedback.keys, *(key for remark in remarks for key in remark.keys))
    return replace(record, feedback=Feedback(given, text, tuple(dict.fromkeys(keys))))


def _undelivered_checks(run: RunFolder, name: str, result: Result) -> tuple[Check, ...]:
    """The checks that fail, or that could not go in the patch. The others are among the repository's tests now."""
    if not (evidence := result.evidence):
        return ()
    last = {event.check.name: event for event in run.events(name) if isinstance(event, Vetted)}
    return tuple(
        vetted.check
        for check, vetted in last.items()
        if any(reason.startswith(f"{check} ") for reason in evidence.undelivered)
        or set(evidence.failing) & {*vetted.vetting.reproduces, *vetted.vetting.guards}
    )


def _issue_of(pull_request: PullRequest, known: Issue, github: GitHub, writers: Writers) -> Issue:
    """The `known` issue, or else the one that the description names, or else the description. No stranger's comment."""
    if known.text:
        return read_thread(known.online, github, writers.wrote) if known.online else known
    if found := _NAMES_THE_ISSUE.search(pull_request.body or ""):
        with suppress(GitHubError):
            online = github.issue(IssueAddress(None, pull_request.repository, int(found[1])))
            return read_thread(online, github, writers.wrote)
    return read_thread(GitHubIssue(**pull_request.model_dump()), github, is_wanted=lambda comment: False)


def _open_remarks(
    record: Record, pull_request: PullRequest, github: GitHub, writers: Writers, tell: Tell
) -> list[Remark]:
    discussion = Discussion(github, pull_request, writers)
    answered = {*record.feedback.keys, *(key for keys in discussion.replies().values() for key in keys)}
    remarks = discussion.remarks(answered)
    try:
        checks = failing_checks(github, pull_request.repository, record.base.commit or "")
        remarks.extend(check for check in checks if not answered >= set(check.keys))
    except GitHubError as error:
        tell(f"The model will not see all CI results. {error}")
    return remarks
