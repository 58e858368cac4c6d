"""Where commands run, and within what limits."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gating.common.options import Option


@dataclass(frozen=True)
class SandboxOptions:
    sandbox: Annotated[
        Literal["docker", "local"],
        Option("Containers, or temporary copies in which the model's commands run on this machine with your rights."),
    ] = "docker"
    memory: Annotated[
        float, Option("GiB of memory for each container. 0 sets no limit.", minimum=0, may_change_on_resume=True)
    ] = 4
    pids: Annotated[
        int, Option("Processes and threads in each container. 0 sets no limit.", minimum=0, may_change_on_resume=True)
    ] = 2048
    registry: Annotated[
        str | None,
        Option("A mirror to pull Docker Hub images from, such as mirror.example.com/hub.", may_change_on_resume=True),
    ] = None
