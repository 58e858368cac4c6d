"""One solve, from top to bottom: the issue, the tree, the episode, and what is done with the patch."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.event_log import Sink
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from harness.environment.progress import Tell
from harness.github.client import GitHub
from harness.github.server import Server
from harness.run_episode import check_settings
from harness.settings import Settings
from harness.solve.attempt import Attempt
from harness.solve.checkout import Checkout
from harness.solve.delivery import deliver, open_pull_request, prepare_pull_request
from harness.solve.episode import Confirm
from harness.solve.issue import Issue, read_issue
from harness.solve.manifest import manifest_of
from harness.solve.paths import new_run_folder
from harness.solve.record import Record
from harness.solve.scratch import temporary_tree
from harness.solve.solution import Request, Solution
from harness.solve.source import Source, export_source
from harness.solve.timing import PhaseTimer


def solve_issue(
    request: Request,
    settings: Settings,
    sinks: Sequence[Sink] = (),
    tell: Tell = lambda line: None,
    confirm: Confirm | None = None,
) -> Solution:
    """Solve one issue, or go on from what `request.output` holds of an earlier try.

    `sinks` get the episode's events from its start, also on a resume, and `tell` gets lines of progress. `confirm` is
    asked before a package that the fix adds is installed. Raises UserError, but only before the episode: from then on a
    Solution comes back with the best patch saved, and a step that fails is among its `problems`.
    """
    timer = PhaseTimer()
    github = GitHub(Server.from_environment())
    _check_request(request, github)
    check_settings(settings)
    issue = read_issue(request.issue, github, request.repo)
    _check_is_open(issue, request, tell)
    request = _with_pr_base(request, settings)
    with temporary_tree() as tree:
        tell(f"Issue: {issue.title:.100}")
        source = export_source(request, issue, github, tree)
        publisher = prepare_pull_request(source, issue, request.pr_base, request.allow_ci_changes, settings, tell)
        output = (request.output or new_run_folder(source.repository)).expanduser().resolve()
        manifest, was_applied = _manifest_for(output, request, issue, source, tree, settings)
        record = _record_for(output, request, issue, source, manifest)
        attempt = Attempt(record, source, tree, settings, github, [*sinks, timer.sink], tell, confirm, request.remember)
        solution = attempt.run(output, manifest)
    if was_applied:
        solution = replace(solution, applied=True, already_applied=True)
    else:
        publish = partial(open_pull_request, publisher, record, solution, solution.patch_file) if publisher else None
        solution = deliver(solution, source.repository if request.remember else None, request.apply, publish)
    return replace(solution, seconds=timer.seconds())


def _with_pr_base(request: Request, settings: Settings) -> Request:
    """Unless the user names the code, the branch that a pull request would target is the one that is solved."""
    base = request.pr_base or settings.pull_requests.pr_base
    return replace(request, pr_base=base, ref=request.ref or (None if request.repo else base))


def _record_for(output: Path, request: Request, issue: Issue, source: Source, manifest: Manifest) -> Record:
    """A repeated command keeps the run's pull request, and need not give the hint again."""
    repo = request.repo and request.repo.expanduser().resolve()
    record = Record(issue, source.base, repo, request.ref, request.hint)
    if not (stored := Record.load(output)) or RunFolder.open(output).manifest.instances != manifest.instances:
        return record
    hint = record.hint or stored.hint
    return replace(record, hint=hint, pull_request=stored.pull_request, pushed_commit=stored.pushed_commit)


def _manifest_for(
    output: Path, request: Request, issue: Issue, source: Source, tree: Path, settings: Settings
) -> tuple[Manifest, bool]:
    """The manifest, and whether an earlier `--apply` has put the run's patch in the checkout.

    The stored digest stands if that patch explains the difference, or if the run began with the files now left out.
    """
    manifest = manifest_of(source.repository, issue, tree, settings)
    [name] = manifest.instances
    if not RunFolder.exists(output) or (run := RunFolder.open(output)).manifest.instances == manifest.instances:
        return manifest, False
    if source.left_out.files:
        earlier = manifest_of(source.repository, issue, tree, settings, source.left_out.files)
        if earlier.instances == run.manifest.instances:
            return earlier, False
    checkout = source.base.checkout if request.apply and not request.open_pr else None
    is_finished = name in run.manifest.instances and run.final_result(name)
    if checkout and is_finished and Checkout(checkout).contains(run.folder(name) / "patch.diff"):
        return replace(manifest, instances={name: run.manifest.instances[name]}), True
    return manifest, False


def _check_request(request: Request, github: GitHub) -> None:
    if request.repo and request.ref:
        raise UserError("--repo uses the checkout as it stands, so --ref cannot apply. Check that out, or drop --repo.")
    if request.apply and not request.repo:
        raise UserError("--apply needs a checkout to change. Add --repo PATH.")
    if request.open_pr and not github.server.token:
        raise UserError("--open-pr needs a token. Set GITHUB_TOKEN or GH_TOKEN.")


def _check_is_open(issue: Issue, request: Request, tell: Tell) -> None:
    if issue.online and issue.online.state == "closed":
        if not (request.ref or request.repo):
            raise UserError(
                "The issue is closed, so it may be fixed already. To go on, name the code: --ref or --repo."
            )
        tell("The issue is closed. Going on with the code that you named.")
