"""From settings to a running episode."""

from dataclasses import replace
from functools import partial

from jinja2 import TemplateError

from agents.budget import Budget
from agents.episode.bilevel import BilevelEpisode
from agents.episode.resources import EpisodeResources
from agents.episode.single import SingleEpisode
from agents.event_log import EventLog
from agents.events import Finished, Started
from agents.model.client import connect, preflight
from agents.model.protocol import Models
from agents.roles.context import RoleContext
from agents.roles.judge import model_judge
from agents.task import Result, Task
from gating.common.errors import UserError
from gating.common.plugins import load_plugin
from gating.gates import gate_named, policy_named
from gating.suite.verifier import SuiteVerifier
from gating.workspace.sandbox import OpenSandbox
from gating.workspace.workspace import Workspace
from harness.settings import Settings
from prompts import Prompts


def check_settings(settings: Settings) -> None:
    """Raise UserError for a model, key, gate, verifier or prompts folder that cannot work, before anything is spent."""
    gate_named(settings.episode.gate, judge=lambda kept, candidate: False)
    _verifier_class(settings)
    checked_prompts(settings)
    preflight(settings.models)


def checked_prompts(settings: Settings) -> Prompts:
    prompts = Prompts(settings.episode.prompts)
    try:
        prompts.check()
    except TemplateError as error:
        raise UserError(f"--prompts {settings.episode.prompts}: {error}") from None
    return prompts


def run_task(
    task: Task,
    open_sandbox: OpenSandbox,
    settings: Settings,
    log: EventLog,
    budget: Budget,
    models: Models | None = None,
) -> Result:
    """Run one episode, going on from `log.earlier`, and use up `budget`, which must be this episode's own.

    Earlier calls count against the budget, but the clock starts again, because a replay has its commands to rerun.
    The best patch comes back on every way out, Ctrl-C and a dead sandbox included, and no sandbox is left.
    """
    budget.count_earlier_calls(log)
    log.emit_once(Started(issue=task.issue))
    prompts = Prompts(settings.episode.prompts)
    context = RoleContext(task, settings.episode, models or connect(settings.models, prompts), budget, log, prompts)
    resources = EpisodeResources(open_sandbox, budget)
    episode = (
        SingleEpisode(context, resources)
        if settings.episode.mode == "single"
        else _bilevel(context, resources, settings)
    )
    result = replace(episode.result(resources.run(episode.play)), usage=budget.usage, seconds=budget.elapsed)
    log.emit(Finished(result=result))
    return result


def open_verifier(settings: Settings, workspace: Workspace, task: Task) -> SuiteVerifier:
    return _verifier_class(settings)(workspace, settings.suite, task.test_command, task.request, task.keep_tests)


def _bilevel(context: RoleContext, resources: EpisodeResources, settings: Settings) -> BilevelEpisode:
    judge = model_judge(context.task.issue, context.models("examiner"), context.budget, context.log, context.prompts)
    return BilevelEpisode(
        context, resources, policy_named(context.options.gate, judge), partial(open_verifier, settings)
    )


def _verifier_class(settings: Settings) -> type[SuiteVerifier]:
    if settings.episode.verifier is None:
        return SuiteVerifier
    plugin = load_plugin(settings.episode.verifier, "verifier")
    if not (isinstance(plugin, type) and issubclass(plugin, SuiteVerifier)):
        raise UserError(f"{settings.episode.verifier} must be a subclass of gating.suite.verifier.SuiteVerifier.")
    return plugin
