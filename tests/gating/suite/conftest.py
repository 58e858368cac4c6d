from contextlib import ExitStack, closing

import pytest

from benchmarks.support.repos import make_repo
from gating.suite.options import SuiteOptions
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace
from harness.sandboxes.local import LocalSandbox
from tests.support.suites import FILES


@pytest.fixture
def open_sandbox(tmp_path_factory):
    with ExitStack() as stack:
        yield lambda files: stack.enter_context(
            closing(LocalSandbox(make_repo(tmp_path_factory.mktemp("repo"), files)))
        )


@pytest.fixture
def open_verifier(open_sandbox):
    """Opens verifiers on local sandboxes. Unless told otherwise they run unittest, which starts fastest."""

    def open_verifier(files=FILES, command="python -m unittest", issue="", keep_tests=False, **options):
        return SuiteVerifier(Workspace(open_sandbox(files)), SuiteOptions(**options), command, issue, keep_tests)

    return open_verifier
