"""The task that every data set's adapter yields, and what the adapters share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from evaluation.datasets.checkout import Checkout
from evaluation.files import Record
from gating.common.errors import UserError

GraderName = Literal["swebench", "harbor", "smith", "rebench", "rebench-v2", "live", "live-python", "pro", "pro-v2"]

FAULT = "srma_fault"
"""The key under which a reader says why it could not read a row."""

SAFE_ID = re.compile(r"\w[\w.+@-]{0,199}", re.ASCII)

_HEADINGS = {"requirements": "Requirements", "interface": "New interfaces introduced"}


@dataclass(frozen=True)
class Instance:
    """What a batch may see of a row. Only `issue`, `pictures`, `env` and the contents of `image` reach an agent.

    `pictures` are URLs. `time_limit`, in seconds, and `memory`, in GiB, are the task's own limits, or 0 if it sets
    none. An instance with a `fault` cannot run, and the fault says why.
    """

    id: str
    issue: str
    image: str
    repo: str = ""
    difficulty: str = ""
    checkout: Checkout = field(default_factory=Checkout)
    grader: GraderName = "swebench"
    pictures: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    time_limit: float = 0
    memory: float = 0
    fault: str = ""

    @property
    def problem_statement(self) -> str:
        """The issue without the sections that other columns add to it."""
        return min((self.issue.rsplit(f"\n\n{heading}:\n", 1)[0] for heading in _HEADINGS.values()), key=len)


def check_id(instance_id: object) -> str:
    """Return the id, or raise UserError if it is not safe as the name of a folder or a container."""
    if not isinstance(instance_id, str) or not SAFE_ID.fullmatch(instance_id):
        raise UserError(
            f"The instance id {instance_id!r:.80} cannot name a folder. Use up to 200 letters, digits and _.+@-."
        )
    return instance_id


def from_columns(row: Record, grader: GraderName, *, sections: tuple[str, ...] = (), image: str = "") -> Instance:
    """Read the columns that the data sets inherit from SWE-bench.

    `sections` are the columns that follow the problem statement in the issue. `image` is for a row that names none.
    """
    statement = row.get("problem_statement")
    more = "".join(f"\n\n{_HEADINGS[column]}:\n{text(row, column)}" for column in sections if text(row, column))
    return Instance(
        row["instance_id"],
        f"{statement}{more}" if text(row, "problem_statement") else "",
        text(row, "image", "docker_image", "image_name") or image,
        text(row, "repo"),
        text(row, "difficulty"),
        Checkout(commit=text(row, "base_commit")),
        grader,
    )


def text(row: Record, *columns: str) -> str:
    """The first of `columns` that holds text, stripped. Published files have nulls, NaN and blanks for "none"."""
    return next((row[name].strip() for name in columns if isinstance(row.get(name), str) and row[name].strip()), "")


def image_from_id(namespace: str, instance_id: str) -> str:
    """The name that swebench gives an instance's image. Docker Hub allows no double underscore."""
    return f"{namespace}/sweb.eval.x86_64.{instance_id.lower().replace('__', '_1776_')}:latest"
