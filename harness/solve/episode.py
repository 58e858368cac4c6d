"""Prepares a solve's environment and runs its episode, which goes on if the user allows a package that the fix adds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog
from agents.events import Finished
from agents.stop import Stop
from agents.task import Result, Task
from gating.common.errors import UserError
from gating.suite.new_dependencies import Dependency
from harness.environment.additions import with_dependencies
from harness.environment.environment import Environment
from harness.environment.index_settings import variables_with_logins
from harness.environment.prepare import prepare_environment
from harness.environment.progress import Tell
from harness.environment.project import Project
from harness.run_episode import run_task
from harness.settings import Settings
from harness.solve.conventions import read_conventions
from harness.solve.early_scout import scouting_meanwhile
from harness.solve.source import Source
from prompts import Prompts

Confirm = Callable[[str], bool]
"""Asks the user a question, to which the answer is yes or no."""


def run_episode(
    task: Task,
    tree: Path,
    source: Source,
    settings: Settings,
    log: EventLog,
    tell: Tell,
    confirm: Confirm | None = None,
) -> Result:
    """Calls made during set-up count towards the issue's limits. Its time does not.

    Raises UserError, but only before the episode.
    """
    events = list(log.earlier)

    def continued_log() -> EventLog:
        return EventLog([log.emit, events.append], tuple(events))

    if source.withhold_logins:
        settings = _without_logins(settings, tell)
    task = replace(task, conventions=read_conventions(tree, settings.suite))
    if source.package:
        where = Prompts(settings.episode.prompts).render("package", package=source.package)
        task = replace(task, hint=f"{where}\n\n{task.hint}".strip())
    environment = _prepare(task, tree, source, settings, continued_log(), tell)
    suite = settings.suite.with_commands(environment.lint_command, environment.format_command)
    if suite != settings.suite:
        settings, task = replace(settings, suite=suite), replace(task, conventions=read_conventions(tree, suite))
    task = replace(task, test_command=environment.test_command)

    finished = log.recorded(Finished)
    if finished and (result := finished[-1].result).missing_dependencies:  # A replay would only stop there again.
        log.emit(Finished(result=result))
    else:
        result = run_task(task, environment.open_sandbox, settings, continued_log(), Budget(settings.limits))
    while wanted := result.missing_dependencies:
        try:
            _check_consent(wanted, settings, confirm)
            environment = with_dependencies(environment, wanted, Project(tree, source.package), settings, tell)
        except UserError as error:
            return replace(result, detail=f"{result.detail} {error}")
        except KeyboardInterrupt:
            return replace(result, stop=Stop.INTERRUPTED)
        task = replace(task, installed=task.installed + wanted)
        budget = Budget(settings.limits, elapsed=result.seconds)
        result = _keeping_patch(result, run_task(task, environment.open_sandbox, settings, continued_log(), budget))
    if result.status in ("verified", "untestable") and not environment.can_test:
        return replace(result, status="unverified")
    return result


def may_go_on(result: Result, settings: Settings, confirm: Confirm | None = None) -> bool:
    """Whether a finished run lacked only a consent that it could now get."""
    wanted = result.missing_dependencies
    return bool(wanted) and (confirm is not None or not _not_allowed(wanted, settings))


def _without_logins(settings: Settings, tell: Tell) -> Settings:
    tell(
        f"This is a stranger's code, so its install scripts do not get {', '.join(variables_with_logins())}. "
        "To trust them with a login, give --index-url or --proxy, or solve in your own clone with --repo."
    )
    return replace(settings, environment=replace(settings.environment, withhold_logins=True))


def _prepare(task: Task, tree: Path, source: Source, settings: Settings, log: EventLog, tell: Tell) -> Environment:
    budget = Budget(replace(settings.limits, time_limit=0))
    budget.count_earlier_calls(log)
    scouting = partial(scouting_meanwhile, task, settings, log, budget)
    environment = prepare_environment(
        tree, settings, log, budget, tell, repository=source.repository, package=source.package, meanwhile=scouting
    )
    tell(environment.note)
    if not environment.can_test:
        tell("No test can run, so any patch will be unverified. Ctrl-C stops; --image or --test-command can help.")
    return environment


def _not_allowed(wanted: Sequence[Dependency], settings: Settings) -> list[Dependency]:
    return [each for each in wanted if not any(map(each.is_called, settings.environment.allow_dependency))]


def _check_consent(wanted: Sequence[Dependency], settings: Settings, confirm: Confirm | None) -> None:
    if not (unasked := _not_allowed(wanted, settings)):
        return
    names = ", ".join(map(str, unasked))
    question = f"The fix adds {names}. An issue can steer that choice, and installing runs a package's code. Install?"
    if not (confirm and confirm(question)):
        flags = " ".join(f"--allow-dependency {each.name}" for each in wanted)
        raise UserError(
            f"If you trust it, go on by running this again with {flags}, and this run's folder as --output."
        )


def _keeping_patch(earlier: Result, later: Result) -> Result:
    """`later`, unless it was stopped before it had got as far as the earlier patch."""
    if later.patch or not earlier.patch:
        return later
    return replace(earlier, stop=later.stop, detail=later.detail, usage=later.usage, missing_dependencies=())
