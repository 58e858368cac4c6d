"""Docker Hub's limit on pulls: what it means for a run, and how a pull that meets it waits."""

import math
import re
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from gating.workspace.sandbox import SandboxError

WINDOW_HOURS = 6
WITHOUT_LOGIN, WITH_FREE_LOGIN = 100, 200
"""Pulls in each window. Paid accounts have no such limit."""

REFUSAL = re.compile(r"toomanyrequests|too many requests|rate limit", re.IGNORECASE)

_LONGEST_PAUSE = 300
_POLL_SECONDS = 0.5


class PullLimitReached(SandboxError):
    """The registry went on refusing pulls for longer than the caller would wait."""


@dataclass(frozen=True)
class Patience:
    """How long a pull waits out a limit. `check` is called during the wait, and ends it by raising."""

    seconds: float = 30
    check: Callable[[], None] = lambda: None
    note: Callable[[str], None] = lambda text: None

    def pauses(self, image: str) -> Iterable[None]:
        """Yields when it is time for another try, after pauses that double. Ends when the patience is used up."""
        until = time.strftime("%H:%M", time.localtime(time.time() + self.seconds))
        self.note(
            f"The registry's pull limit holds back {image}. Waiting for it to lift, until {until} at the latest. "
            "`docker login` raises Docker Hub's limit, and takes effect during the wait."
        )
        deadline, pause = time.monotonic() + self.seconds, 1
        while time.monotonic() < deadline:
            for _ in range(math.ceil(pause / _POLL_SECONDS)):
                self.check()
                time.sleep(_POLL_SECONDS)
            yield
            pause = min(2 * pause, _LONGEST_PAUSE)


def is_on_docker_hub(image: str) -> bool:
    from docker.auth import INDEX_NAME, resolve_index_name, split_repo_name

    return bool(resolve_index_name(split_repo_name(image)[0]) == INDEX_NAME)


def has_login() -> bool:
    """Whether `docker login` has stored an account for Docker Hub. The registry is not asked."""
    from docker.auth import load_config
    from docker.errors import DockerException

    try:
        return bool(load_config().resolve_authconfig())
    except DockerException:
        return False


def hours_of_waiting(pulls: int, is_logged_in: bool) -> int:
    return max(pulls - 1, 0) // (WITH_FREE_LOGIN if is_logged_in else WITHOUT_LOGIN) * WINDOW_HOURS


def forecast(pulls: int, is_logged_in: bool) -> str:
    """What the limit means for `pulls` images from Docker Hub."""
    who, allowed = ("a free account", WITH_FREE_LOGIN) if is_logged_in else ("no login", WITHOUT_LOGIN)
    text = f"With {who}, Docker Hub allows {allowed} pulls in {WINDOW_HOURS} hours"
    if not (hours := hours_of_waiting(pulls, is_logged_in)):
        return f"{text}, which is enough for {pulls}."
    login = "" if is_logged_in else f"`docker login` allows {WITH_FREE_LOGIN}. "
    return (
        f"{text}, so {pulls} images take at least {hours} hours. srma waits by itself. "
        f"{login}A paid account or a --registry mirror avoids the limit."
    )
