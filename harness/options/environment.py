"""Where a repository's environment comes from, and how its set-up reaches the network."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from gating.common.options import Option


@dataclass(frozen=True)
class EnvironmentOptions:
    image: Annotated[str | None, Option("An image in which the tests already run. Nothing is built.")] = None
    base_image: Annotated[str | None, Option("The image to build on, in place of an official Python image.")] = None
    test_command: Annotated[str | None, Option("The command that runs the repository's tests.")] = None
    recipe: Annotated[Path | None, Option("A TOML file that says how to build the environment.")] = None
    allow_dependency: Annotated[
        tuple[str, ...], Option("A package that may be installed if the fix adds it.", may_change_on_resume=True)
    ] = ()
    setup_steps: Annotated[int, Option("Most model calls to repair a failed build. 0 makes none.", minimum=0)] = 40
    setup_timeout: Annotated[
        float, Option("Seconds that an install command may run.", minimum=1, may_change_on_resume=True)
    ] = 1800
    setup_network: Annotated[
        str, Option("The Docker network for set-up, such as host behind a VPN.", may_change_on_resume=True)
    ] = "bridge"
    index_url: Annotated[
        str | None,
        Option("The Python package index for set-up, if not PIP_INDEX_URL.", may_change_on_resume=True, secret=True),
    ] = None
    proxy: Annotated[
        str | None, Option("The proxy for set-up, if not HTTPS_PROXY.", may_change_on_resume=True, secret=True)
    ] = None
    withhold_logins: Annotated[
        bool,
        Option(
            "Give set-up no variable that holds a login, as for a stranger's repository.", may_change_on_resume=True
        ),
    ] = False
    ca_file: Annotated[
        Path | None, Option("Certificates that set-up trusts, if not SSL_CERT_FILE.", may_change_on_resume=True)
    ] = None
