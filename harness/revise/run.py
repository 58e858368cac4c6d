"""One revision, from top to bottom: the feedback, the tree with the earlier change, the episode and the new commit."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from agents.event_log import Sink
from agents.task import Revision
from evaluation.files import write_atomically
from evaluation.formatting import name_some
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from gating.workspace.patch import Patch
from harness.environment.progress import Tell
from harness.github.client import GitHub
from harness.github.server import Server
from harness.revise.branch import PullRequestBranch
from harness.revise.inputs import after_run, with_environment_of, with_feedback
from harness.revise.reply import reply
from harness.revise.start import Start, export_branch
from harness.run_episode import check_settings
from harness.settings import Settings
from harness.solve.attempt import Attempt
from harness.solve.delivery import author_for, deliver, open_pull_request, prepare_pull_request
from harness.solve.episode import Confirm
from harness.solve.hint import joined_hints
from harness.solve.issue import Issue
from harness.solve.manifest import manifest_of
from harness.solve.paths import new_run_folder
from harness.solve.record import Record
from harness.solve.scratch import temporary_tree
from harness.solve.solution import Request, Solution
from harness.solve.source import Source, export_source
from harness.solve.timing import PhaseTimer

Publish = Callable[[Record, Solution, Path], str]
"""Pushes the patch in the file, and returns the pull request's URL."""


@dataclass(frozen=True)
class RevisionRequest:
    """`target` is a run folder or a pull request's URL. The other fields are the arguments of `srma revise`."""

    target: str | Path
    feedback: str = ""
    repo: Path | None = None
    output: Path | None = None
    apply: bool = False
    push: bool = False
    allow_ci_changes: bool = False
    remember: bool = True
    hint: str = ""


def revise(
    request: RevisionRequest,
    settings: Settings,
    sinks: Sequence[Sink] = (),
    tell: Tell = lambda line: None,
    confirm: Confirm | None = None,
) -> Solution:
    """Revise a patch, or go on from what `request.output` holds of an earlier try. Otherwise like `solve_issue`."""
    timer = PhaseTimer()
    github = GitHub(Server.from_environment())
    if request.push and not github.server.token:
        raise UserError("--push needs a token. Set GITHUB_TOKEN or GH_TOKEN.")
    run = _run_at(request.target)
    settings = with_environment_of(run, settings, tell) if run else settings
    check_settings(settings)
    record, branch = _read_inputs(request, run, github, settings, tell)
    with temporary_tree() as tree:
        tell(f"Revising: {record.issue.title:.100}")
        patches = [result.patch.text.encode() for result in record.earlier]
        if branch:
            source, pushed = export_branch(record, branch, tree)
            patches.insert(0, pushed)
        else:
            source = export_source(_as_solve(request, record, settings), record.issue, github, tree)
            record = replace(record, base=source.base)
        publish = _publisher(request, record, source, branch, github, settings, tell) if request.push else None
        output = (request.output or new_run_folder(source.repository)).expanduser().resolve()
        start = Start.make(tree, patches, own=_finished_patch(output, record))
        manifest = replace(manifest_of(source.repository, record.issue, tree, settings), command="revise")
        broken = {test: start.undos[place] for test, place in record.known_broken.items()}
        revision = Revision(start.change, record.feedback.text, record.checks, start.undos[0], broken)
        sinks = [*sinks, timer.sink]
        attempt = Attempt(record, source, tree, settings, github, sinks, tell, confirm, request.remember, revision)
        solution = attempt.run(output, manifest)
        solution = start.with_whole_patch(solution) if solution.result.patch else solution
        push = partial(_push, publish, record, solution, start) if publish else None
        solution = deliver(solution, source.repository if request.remember else None, request.apply, push)
    return replace(solution, seconds=timer.seconds())


def _run_at(target: str | Path) -> RunFolder | None:
    folder = os.path.expanduser(target)  # noqa: PTH111 (Path's methods raise on some text that is no path.)
    return RunFolder.open(Path(folder).resolve()) if os.path.isdir(folder) else None  # noqa: PTH112


def _read_inputs(
    request: RevisionRequest, run: RunFolder | None, github: GitHub, settings: Settings, tell: Tell
) -> tuple[Record, PullRequestBranch | None]:
    """A resume keeps the feedback and the commit that it began with, whatever has happened on GitHub since."""
    record = after_run(run, settings) if run else Record(Issue(""), pull_request=str(request.target))
    branch = None if record.pull_request is None else PullRequestBranch.of(record.pull_request, github)
    revises = str(run.path if run else branch and branch.pull_request.html_url)
    given = request.feedback.encode(errors="replace").decode().strip()
    stored = Record.load(request.output.expanduser()) if request.output else None
    if stored and (stored.revises, stored.feedback.given) == (revises, given):
        record = stored
    else:
        record = with_feedback(replace(record, revises=revises), given, branch, github, tell)
    repo = request.repo.expanduser().resolve() if request.repo else record.repo
    if request.apply and not repo:
        raise UserError("--apply needs a checkout to change. Add --repo PATH.")
    return replace(record, repo=repo, hint=joined_hints(record.hint, request.hint)), branch


def _as_solve(request: RevisionRequest, record: Record, settings: Settings) -> Request:
    """What a solve on the same code would be asked."""
    ref, base = None if record.repo else record.base.commit, settings.pull_requests.pr_base or record.ref
    return Request(record.issue.text, record.repo, ref, request.output, open_pr=request.push, pr_base=base)


def _publisher(
    request: RevisionRequest,
    record: Record,
    source: Source,
    branch: PullRequestBranch | None,
    github: GitHub,
    settings: Settings,
    tell: Tell,
) -> Publish | None:
    """Adds a commit to the pull request, or opens one if there is none. Raises UserError if that could not work."""
    if not branch:
        base, allows_ci = settings.pull_requests.pr_base, request.allow_ci_changes
        publisher = prepare_pull_request(source, record.issue, base, allows_ci, settings, tell)
        return partial(open_pull_request, replace(publisher, replaces_own_commit=False)) if publisher else None
    branch.check_may_push(record.base.commit or "")
    author = author_for(source.base.checkout, branch.clone, settings, request.allow_ci_changes)
    tell(author.note)
    return partial(reply, github, branch, author)


def _push(publish: Publish, record: Record, solution: Solution, start: Start) -> str:
    if (evidence := solution.result.evidence) and (faults := evidence.broken or evidence.complaints):
        raise UserError(f"Nothing was pushed, because the branch would fail {name_some(faults)}.")
    patch_file = solution.patch_file.with_name("commit.diff")
    write_atomically(patch_file, start.beyond_the_source(solution.result.patch))
    return publish(record, solution, patch_file)


def _finished_patch(output: Path, record: Record) -> Patch:
    """The patch that this very revision made when the command was last given."""
    if not (stored := Record.load(output)) or record.changes_from(stored):
        return Patch()
    run = RunFolder.open(output)
    return next((result.patch for name in run.manifest.instances if (result := run.final_result(name))), Patch())
