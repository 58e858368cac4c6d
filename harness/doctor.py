"""Whether this machine and these settings are fit for a long run."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from agents.budget import Budget
from agents.model.client import LiteLLMModel, preflight
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from agents.stop import Stopped
from gating.common.errors import UserError
from harness.batch.runner import jobs_for, memory_per_job
from harness.sandboxes.image_cache import GB, RESERVE, free_space
from harness.sandboxes.images import docker_client
from harness.settings import Settings

_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Diagnosis:
    verdict: Literal["ok", "warn", "fail"]
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.verdict:<5}{self.subject:<14}{self.text}"


def run_checks(settings: Settings, call: bool) -> Iterator[Diagnosis]:
    """One finding for each subject, as it is made. With `call`, each model gets one request of a few tokens."""
    try:
        engine = docker_client().info()
    except (UserError, OSError) as error:
        yield Diagnosis("fail", "Docker", str(error))
    else:
        yield Diagnosis("ok", "Docker", f"{engine['ServerVersion']} on {engine['OperatingSystem']}")
        yield architecture(engine)
        yield memory(engine, settings)
        yield disk(free_space(), settings.batch.disk_budget)
    yield from _models(settings.models, call)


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
    return Diagnosis("ok", "memory", text)


def disk(free: int | None, budget: float) -> Diagnosis:
    if free is None:
        return Diagnosis("warn", "disk", f"The engine's disk cannot be seen from here. Leave {budget:g} GB free on it.")
    text = f"{free / GB:.0f} GB free for a --disk-budget of {budget:g}"
    if free < RESERVE:
        return Diagnosis("fail", "disk", f"{text}: too little to pull an image. Make room.")
    if free < budget * GB + RESERVE:
        return Diagnosis("warn", "disk", f"{text}: pulls will wait for room.")
    return Diagnosis("ok", "disk", text)


def _models(options: ModelOptions, call: bool) -> Iterator[Diagnosis]:
    names = [options.model, options.orchestrator_model, options.worker_model, options.check_model]
    named = dict.fromkeys(name for name in [*names, options.examiner_model] if name)
    try:
        preflight(options)
    except UserError as error:
        yield Diagnosis("fail" if named else "warn", "model", str(error))
        return
    for name in named:
        yield _try(name, options) if call else Diagnosis("ok", "model", f"{name} is set up, but was not called")


def _try(name: str, options: ModelOptions) -> Diagnosis:
    hasty = replace(options, retry_time=0, request_timeout=min(options.request_timeout, _PATIENCE_SECONDS))
    try:
        reply = LiteLLMModel(name, hasty).reply([Message("user", "Say OK.")], (), Budget(NO_LIMITS), lambda *_: None)
    except Stopped as stopped:
        return Diagnosis("fail", "model", str(stopped))
    if reply.usage.cost is None:
        return Diagnosis(
            "warn", "model", f"{name} answers, but has no known price. Give --price for cost limits to hold."
        )
    return Diagnosis("ok", "model", f"{name} answers")
