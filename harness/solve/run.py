"""One solve, from top to bottom: the issue, the tree, the environment, the episode, and what is done with the patch."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog, Sink
from agents.events import Finished
from agents.model.client import price_warnings
from agents.model.litellm_loader import preload
from agents.task import Result, Task
from evaluation.formatting import name_some
from evaluation.run_folder import Manifest, RunFolder
from gating.common.errors import UserError
from gating.memory import StrategyMemory
from harness.environment.prepare import prepare_environment
from harness.github.client import GitHub
from harness.github.server import Server
from harness.resume import open_run
from harness.run_episode import check_settings, run_task
from harness.settings import Settings
from harness.solve.checkout import Checkout
from harness.solve.issue import Issue, read_issue
from harness.solve.manifest import changes, manifest_of
from harness.solve.memory import recall, remember
from harness.solve.paths import new_run_folder
from harness.solve.scratch import temporary_tree
from harness.solve.solution import Request, Solution
from harness.solve.source import Source, export_source

Tell = Callable[[str], None]


def solve_issue(
    request: Request, settings: Settings, sinks: Sequence[Sink] = (), tell: Tell = lambda line: None
) -> Solution:
    """Solve one issue, or go on from what `request.output` holds of an earlier try.

    `sinks` get the episode's events from its start, also on a resume, and `tell` gets lines of progress. Raises
    UserError, but only before the episode: from then on a Solution comes back with the best patch saved, and a step
    that fails is among its `problems`.
    """
    preload()
    github = GitHub(Server.from_environment())
    _check_request(request, github)
    check_settings(settings)
    issue = read_issue(request.issue, github, request.repo)
    _check_is_open(issue, request, tell)
    with temporary_tree() as tree:
        tell(f"Issue: {issue.title:.100}")
        source = export_source(request, issue, github, tree)
        for note in (*issue.notes, *source.notes, *price_warnings(settings.models)):
            tell(note)
        strategy = recall(source.repository) if request.remember else StrategyMemory()
        output = (request.output or new_run_folder(source.repository)).expanduser().resolve()
        manifest, was_applied = _manifest_for(output, request, issue, source, tree, settings)
        [name] = manifest.instances
        with open_run(output, manifest, partial(changes, settings, manifest)) as run:
            tell(f"Run folder: {run.path}")
            if result := run.final_result(name):
                tell("This run has finished already, so nothing is spent. Give a new --output for another try.")
            else:
                task = Task(issue.text + issue.linked, keep_tests=True, strategy=strategy)
                log = run.log(name, *sinks)
                _replay_events(sinks, log)
                result = run.finish(name, _run_episode(task, tree, settings, log, tell))
    patch_file = run.folder(name) / "patch.diff"
    solution = Solution(result, run.path, patch_file, source.base, applied=was_applied, already_applied=was_applied)
    return solution if was_applied else _deliver(solution, request, issue, source)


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


def _replay_events(sinks: Sequence[Sink], log: EventLog) -> None:
    """Send `sinks` the earlier attempts' events, except `Finished`, so that the display and the cost are complete."""
    unstored = EventLog(sinks)
    for event in log.earlier:
        if not isinstance(event, Finished):
            unstored.emit(event)


def _run_episode(task: Task, tree: Path, settings: Settings, log: EventLog, tell: Tell) -> Result:
    """Calls made for set-up count towards the issue's limits. Its time does not."""
    setup = Budget(replace(settings.limits, time_limit=0))
    environment = prepare_environment(tree, settings, log, setup, tell)
    tell(environment.note)
    if not environment.can_test:
        tell("No test can run, so any patch will be unverified. Ctrl-C stops; --image or --test-command can help.")
    task = replace(task, test_command=environment.test_command)
    result = run_task(task, environment.open_sandbox, settings, log, Budget(settings.limits, earlier=setup.usage))
    if result.status == "verified" and not environment.can_test:
        return replace(result, status="unverified")
    return result


def _deliver(solution: Solution, request: Request, issue: Issue, source: Source) -> Solution:
    """Store lessons, apply the patch and open a pull request, as requested. If one step fails, the others still run."""
    result, patch_file = solution.result, solution.patch_file
    if not result.patch:
        return solution
    if not result.stop.is_final and (request.apply or request.open_pr):
        return replace(solution, problems=("The episode was cut short, so nothing was applied or pushed. Resume it.",))
    problems: list[str] = []
    if request.remember:
        with _noting_failure(problems):
            remember(source.repository, result)
    if request.apply and result.broken_tests:
        problems.append(f"The patch was not applied, because it breaks {name_some(result.broken_tests)}.")
    elif request.apply and source.base.checkout:
        with _noting_failure(problems):
            changed = Checkout(source.base.checkout).apply(patch_file)
            solution = replace(solution, applied=True, already_applied=not changed)
    if source.publisher:
        with _noting_failure(problems):
            url = source.publisher.publish(issue, result, patch_file, request.allow_ci_changes)
            solution = replace(solution, pull_request=url)
    return replace(solution, problems=tuple(problems))


@contextmanager
def _noting_failure(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except (UserError, OSError) as error:
        problems.append(str(error))
