"""Whether this machine and these settings are fit for a long run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

from agents.budget import Budget
from agents.loop.tools import Bash, Tool
from agents.model.client import open_model, preflight, price_warnings
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.model.profiles import profiles_in_use
from agents.model.protocol import Listener, Model, Role
from agents.stop import Stop, Stopped
from gating.common.errors import UserError
from harness.batch.runner import jobs_for, memory_per_job
from harness.sandboxes.image_cache import GB, RESERVE, free_space
from harness.sandboxes.images import docker_client
from harness.sandboxes.pull_limit import forecast, has_login
from harness.settings import Settings

_MODEL_TIME_LIMIT = 240
"""Seconds for both turns. A small model may write without end."""
_MODEL_RETRY_TIME = 2
"""Seconds. Enough for a server that closed its connection between the two turns, as llama.cpp may."""
_IMAGES_OF_VERIFIED = 500


@dataclass(frozen=True)
class Diagnosis:
    verdict: Literal["ok", "warn", "fail"]
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.verdict:<5}{self.subject:<14}{self.text}"


def run_checks(settings: Settings, call: bool) -> Iterator[Diagnosis]:
    """One finding for each subject, as it is made. With `call`, each model gets two short requests."""
    try:
        engine = docker_client().info()
    except (UserError, OSError) as error:
        yield Diagnosis("fail", "Docker", str(error))
    else:
        yield Diagnosis("ok", "Docker", f"{engine['ServerVersion']} on {engine['OperatingSystem']}")
        yield architecture(engine)
        yield memory(engine, settings)
        yield disk(free_space(), settings.batch.disk_budget)
        yield pulls(settings.sandboxes.registry, has_login())
    yield from check_models(settings.models, call)


def architecture(engine: dict[str, Any]) -> Diagnosis:
    if engine["OSType"] != "linux":
        return Diagnosis("fail", "architecture", "The engine runs Windows containers. Switch it to Linux containers.")
    if engine["Architecture"] not in ("x86_64", "amd64"):
        text = f"{engine['Architecture']}: benchmark images are for x86_64, and need emulation here, which is slow."
        return Diagnosis("warn", "architecture", text)
    return Diagnosis("ok", "architecture", engine["Architecture"])


def memory(engine: dict[str, Any], settings: Settings) -> Diagnosis:
    """Uses the engine's memory and cores, which under Docker Desktop are less than the machine's."""
    jobs = jobs_for(settings)
    text = f"{engine['MemTotal'] / 2**30:.1f} GiB and {engine['NCPU']} cores for --jobs {jobs}"
    if engine["MemTotal"] < (needed := jobs * memory_per_job(settings)):
        return Diagnosis("warn", "memory", f"{text}, which can need {needed / 2**30:.0f} GiB. Lower --jobs.")
    if not (engine.get("MemoryLimit", True) and engine.get("PidsLimit", True)):
        cause = "Rootless Docker needs cgroup v2 and systemd for that"
        return Diagnosis("warn", "memory", f"{text}, but the engine cannot enforce --memory and --pids. {cause}.")
    return Diagnosis("ok", "memory", text)


def pulls(registry: str | None, is_logged_in: bool) -> Diagnosis:
    if registry:
        return Diagnosis("ok", "pulls", f"Docker Hub's images come from {registry}")
    text = f"This matters only for a large batch. {forecast(_IMAGES_OF_VERIFIED, is_logged_in)}"
    return Diagnosis("ok" if is_logged_in else "warn", "pulls", text)


def disk(free: int | None, budget: float) -> Diagnosis:
    if free is None:
        return Diagnosis("warn", "disk", f"The engine's disk cannot be seen from here. Leave {budget:g} GB free on it.")
    text = f"{free / GB:.0f} GB free for a --disk-budget of {budget:g}"
    if free < RESERVE:
        return Diagnosis("fail", "disk", f"{text}: too little to pull an image. Make room.")
    if free < budget * GB + RESERVE:
        return Diagnosis("warn", "disk", f"{text}: pulls will wait for room.")
    return Diagnosis("ok", "disk", text)


def check_models(options: ModelOptions, call: bool) -> Iterator[Diagnosis]:
    roles = [role for role in get_args(Role) if options.model or getattr(options, f"{role}_model")]
    if len(roles) < len(get_args(Role)):
        yield Diagnosis("warn", "model", "No model is set. `solve` and `batch` need --model or SRMA_MODEL.")
    try:
        preflight(options, roles)
    except UserError as error:
        yield Diagnosis("fail", "model", str(error))
        return
    for name, profile in profiles_in_use(roles, options).items():
        if call:
            yield _try_model(name, open_model(profile, options.request_timeout, _MODEL_RETRY_TIME, prompts=None))
        else:
            yield Diagnosis("ok", "model", f"{name} is set up, but was not called")
    yield from (Diagnosis("warn", "price", warning) for warning in price_warnings(options, roles))


def _try_model(name: str, model: Model) -> Diagnosis:
    """Two turns, because most broken routes fail only when a reply and the answer to its call are sent back."""
    budget = Budget(replace(NO_LIMITS, time_limit=_MODEL_TIME_LIMIT))
    messages = [Message("user", "Run `echo hello` with the bash tool, then say its output.")]
    tools = [Tool("bash", Bash, lambda arguments: "").spec()]
    try:
        said = model.reply(messages, tools, budget, Listener()).message
        if not said.calls:
            remedy = "Check that the server has a parser for tool calls, or use --actions text."
            return Diagnosis("fail", "model", f"{name} answers, but called no tool. {remedy}")
        answers = [Message("tool", "hello", call_id=call.id) for call in said.calls]
        model.reply([*messages, said, *answers], tools, budget, Listener())
    except Stopped as stopped:
        too_slow = f"{name} did not finish two short turns in {_MODEL_TIME_LIMIT} s."
        return Diagnosis("fail", "model", too_slow if stopped.reason is Stop.TIME_LIMIT else str(stopped))
    if budget.usage.estimated_calls:
        return Diagnosis("warn", "model", f"{name} works, but reports no tokens. Costs and limits will use estimates.")
    cost = "" if budget.usage.cost is None else f", for ${budget.usage.cost:.4f}"
    return Diagnosis("ok", "model", f"{name} answers: two turns with a tool call{cost}")
