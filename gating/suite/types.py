"""What goes into the suite, and what comes out of it."""

from dataclasses import dataclass
from typing import Literal

from gating.verifier import Verdict


@dataclass(frozen=True)
class Check:
    """Tests written for the issue: a diff that adds or changes tests, or a script that is judged by its exit status."""

    name: str
    kind: Literal["patch", "script"]
    content: str


@dataclass(frozen=True)
class Vetting:
    """What became of a check's tests, by id. Each problem says, for the check's writer, why a test was left out."""

    reproduces: tuple[str, ...] = ()
    guards: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence(Verdict):
    """The suite's verdict on a patch, with the tests behind it.

    `fixed` checks failed on the base and pass now. `held` checks pass on both. `failing` checks do not pass now.
    `broken` existing tests passed on the base and do not now, and `kept` counts those that still do.
    The patch's changes to the `left_out` paths, which are tests or their configuration, were no part of the run.
    """

    fixed: tuple[str, ...] = ()
    held: tuple[str, ...] = ()
    failing: tuple[str, ...] = ()
    broken: tuple[str, ...] = ()
    kept: int = 0
    left_out: tuple[str, ...] = ()
