"""How any layer declares a setting, so that its flag, variable, TOML key, help and reference have one source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Option:
    """Marks a field of a frozen dataclass, as in `rounds: Annotated[int, Option("Most rounds.", minimum=1)] = 3`.

    Set `may_change_on_resume` for a limit, a degree of concurrency or a location, which do not shape a result.
    A `secret` one is never written to a run folder. Modules that declare options import nothing slow.
    """

    help: str
    minimum: float | None = None
    may_change_on_resume: bool = False
    secret: bool = False
