"""How much the test verifier runs."""

from dataclasses import dataclass
from typing import Annotated

from gating.common.options import Option


@dataclass(frozen=True)
class SuiteOptions:
    test_files: Annotated[int, Option("Most existing test files selected in a round. 0 selects none.", minimum=0)] = 8
    test_budget: Annotated[
        float,
        Option("Processor seconds for the existing tests selected in a round. Waiting counts a quarter.", minimum=1),
    ] = 6
    test_timeout: Annotated[
        float,
        Option(
            "Seconds after which one test or script counts as hung, and so as failed.",
            minimum=1,
            may_change_on_resume=True,
        ),
    ] = 60
