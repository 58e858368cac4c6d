"""How much of the machine, and of the user's money, a whole run may use."""

from dataclasses import dataclass
from typing import Annotated

from gating.common.options import Option


def _limit(help: str) -> Option:
    return Option(f"{help} 0 is no limit.", minimum=0, may_change_on_resume=True)


@dataclass(frozen=True)
class BatchOptions:
    jobs: Annotated[
        int | None,
        Option(
            "Instances at once, on each machine. By default, as many as fit it.", minimum=1, may_change_on_resume=True
        ),
    ] = None
    run_cost_limit: Annotated[float, _limit("US dollars for the whole run, resumes included.")] = 200
    run_token_limit: Annotated[int, _limit("Tokens in and out for the whole run, resumes included.")] = 0
    failure_limit: Annotated[int, _limit("Stop when infrastructure fails this many instances in a row.")] = 5
    disk_budget: Annotated[float, _limit("GB for the images that the run pulls, on each machine.")] = 60
    ray: Annotated[
        str | None,
        Option("Run the episodes on the Ray cluster at this address, such as auto.", may_change_on_resume=True),
    ] = None
