"""How much the test verifier runs."""

from dataclasses import dataclass
from typing import Annotated

from gating.common.options import Option


@dataclass(frozen=True)
class SuiteOptions:
    test_files: Annotated[
        int | None,
        Option("Most files of existing tests to run on a patch. 0 runs none.", minimum=0, may_change_on_resume=True),
    ] = None
    test_budget: Annotated[
        float,
        Option(
            "Processor seconds for one run of existing tests. A suite that fits is run whole.",
            minimum=1,
            may_change_on_resume=True,
        ),
    ] = 400
    test_timeout: Annotated[
        float, Option("Seconds after which one test or script has failed.", minimum=1, may_change_on_resume=True)
    ] = 60
    build_command: Annotated[
        str | None, Option("Rebuilds compiled or generated files before tests run, if srma cannot work that out.")
    ] = None
