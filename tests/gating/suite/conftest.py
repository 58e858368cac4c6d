import sys
from contextlib import ExitStack, closing

import pytest

from benchmarks.support.repos import make_repo
from gating.suite.options import SuiteOptions
from gating.suite.verifier import SuiteVerifier
from gating.workspace.workspace import Workspace
from harness.sandboxes.local import LocalSandbox
from tests.support.suites import FILES


@pytest.fixture
def open_verifier(tmp_path_factory):
    """Opens verifiers on local sandboxes. Unless told otherwise they run unittest, which starts fastest."""
    with ExitStack() as stack:

        def open_verifier(files=FILES, command=f"{sys.executable} -m unittest", issue="", **options):
            sandbox = stack.enter_context(closing(LocalSandbox(make_repo(tmp_path_factory.mktemp("repo"), files))))
            return SuiteVerifier(Workspace(sandbox), SuiteOptions(**options), command, issue)

        yield open_verifier
