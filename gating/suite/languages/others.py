"""PHP, C and C++: the usual commands that write JUnit XML or TAP. Their environments are left to the set-up agent."""

import re
from collections.abc import Iterator

from gating.suite.languages.protocol import Signs
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.protocol import Runner
from gating.suite.runners.tree import Tree, named

SIGNS = Signs("PHP, C or C++", sources=r"php|[ch]|cc|[ch]pp|cxx", programs=r"phpunit|ctest|meson|make --keep-going")
_BUILD = '"${TMPDIR:-/tmp}/srma-build"'
"""Outside the tree, so that it lasts from one patch to the next."""

CMAKE = (
    f"cmake -S . -B {_BUILD} -DBUILD_TESTING=ON && cmake --build {_BUILD} && "
    f"ctest --test-dir {_BUILD} --output-on-failure --output-junit {{junit}}"
)
MESON = (
    f"{{ [ -d {_BUILD}/meson-logs ] || meson setup {_BUILD}; }} && meson compile -C {_BUILD} && "
    f"{{ meson test -C {_BUILD}; mv {_BUILD}/meson-logs/testlog.junit.xml {{junit}}; }}"
)


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    if command or "setup.py" in tree.files or "pyproject.toml" in tree.files:
        return
    if any(name in tree.files for name in ("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")):
        yield CommandRunner("PATH=vendor/bin:$PATH phpunit --do-not-cache-result --log-junit {junit} {file}")
    if re.search(r"enable_testing|include *\( *CTest", tree.text("CMakeLists.txt"), re.IGNORECASE):
        yield CommandRunner(CMAKE, goes_on=True)
    if "meson.build" in tree.files:
        yield CommandRunner(MESON, goes_on=True)
    target = re.search(r"^(test|check) *:", tree.text("Makefile"), re.MULTILINE)
    if target and named(tree, r"[^/]*\.(c|cc|cpp)") and "package.json" not in tree.files:
        yield CommandRunner(f"make --keep-going {target[1]}")


def install(tree: Tree) -> None:
    return None
