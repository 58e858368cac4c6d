"""JavaScript and TypeScript: the packages and workspaces of npm, pnpm and Yarn."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from graphlib import CycleError, TopologicalSorter
from typing import Any

from gating.suite.languages.javascript_tests import NodeTests, Program, Suite, test_files
from gating.suite.languages.protocol import Installation, Signs
from gating.suite.runners.command import CommandRunner
from gating.suite.runners.framework import FrameworkRunner
from gating.suite.runners.job import Job, Result
from gating.suite.runners.protocol import Runner
from gating.suite.runners.tree import Tree, folder_of, is_in, join, named

SIGNS = Signs("JavaScript", sources=r"[cm]?[jt]sx?|vue|svelte", programs=r"p?npm|npx|yarn|node|jest|mocha|vitest")
USUAL_NODE = 22
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8"}
_INPUTS = (
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|\.(npmrc|yarnrc(\.yml)?|nvmrc)"
    r"|\.node-version|patches/[^/]*\.patch"
)

_COMMAND = re.compile(r"(?:npm|pnpm|yarn)(?: run)?(?: -s| --silent)* (?P<script>[\w:.-]+)(?: --)?(?P<rest>(?: .*)?)")
_SEVERAL_SCRIPTS = re.compile(r"(?:run-[sp]|npm-run-all) (.*)")
_STARTS_A_TOOL = re.compile(
    r"(?P<before>(?:[^|<>]*?[ /])??)(?:_?(?P<tool>jest|vitest|mocha|react-scripts test)(?:\.[cm]?js)?"
    r"|(?P<node>node|tsx)(?=(?: \S+)* --test(?: |$)))(?P<arguments>(?: (?:'[^']*'|\"[^\"]*\"|[^|<>'\"])*)?)(?:[|<>].*)?"
)
_TAP_FLAGS = {"ava": " --tap", "tap": " --reporter=tap", "tape": ""}
_PRINTS_TAP = re.compile(r"(?:^| )(ava|tape?)( [^|>]*|$)")
_BUILDS = re.compile(r"(tsc|tshy|tsup|babel|rollup|webpack|esbuild)\b")
_PROGRAM = re.compile(r"""(?:\w+=\S* |cross-env |nyc |c8 |npx (?:-\S+ )*)*(?P<program>[\w./@-]+)(?: (?:[^&]|>&)*)?""")
_NO_TEST = re.compile(
    r"-.*|echo|true|exit|cd|export|set|rm|rimraf|del|shx|mkdirp?|cp|mv|cat|git|open|if|then|else|fi|for|do|done"
    r"|nyc|c8|istanbul|report|check-coverage|codecov|coveralls|npm|pnpm|yarn|lerna|turbo|nx|eslint|prettier"
)
"""Chores, reports of coverage, programs that start the members' scripts, and tools that `standards` runs."""
_SCRIPT = re.compile(r"node|tsx|ts-node|sh|bash|make|python3?|.*[./].*")
_STARTED_FILE = re.compile(r"^(?:\S+ )*?([\w./-]+\.(?:[cm]?[jt]s|sh|bash|py)|\./[\w./-]+)(?= |$)")
_TESTS = re.compile(r"test|spec|lint|check")
_DEEPEST_SCRIPT = 5

_Steps = Mapping[str, list[tuple[bool, str]]]
"""The commands that run in each folder, each with whether it builds."""


@dataclass(frozen=True)
class _ScriptedTests(NodeTests):
    """Reads the test script again for each run, so that a patch which breaks or empties the script loses its tests."""

    command: str | None = None
    is_guessed: bool = False

    def run(self, job: Job) -> Iterator[Result]:
        steps = _test_steps(job.tree, self.command)
        suites = self.suites if self.is_guessed else _suites(steps)
        return NodeTests(suites, self.builds, tuple(_programs(steps))).run(job)


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    if "package.json" not in tree.files:
        return
    steps = _test_steps(tree, command)
    suites, builds = _suites(steps), tuple(_builds(tree, steps))
    if command and not _COMMAND.fullmatch(command) and len(steps["."]) > len(suites):
        return
    if suites:
        yield FrameworkRunner(_ScriptedTests(suites, builds, command=command))
    elif not command and (guessed := _guessed_suites(tree)):
        yield FrameworkRunner(_ScriptedTests(tuple(guessed), builds, is_guessed=True))
    if command is None:
        for found in filter(None, (_PRINTS_TAP.search(step) for _, step in steps["."])):
            yield CommandRunner(f"npx --no-install {found[1]}{_TAP_FLAGS[found[1]]}{found[2]}".strip())
        if "test" in _table(tree, ".", "scripts"):
            yield CommandRunner("npm test")


def install(tree: Tree) -> Installation | None:
    if "package.json" not in tree.files:
        return None
    # Plug'n'Play would leave no node_modules/.bin to start a test runner from.
    env = {"YARN_NODE_LINKER": "node-modules"} if "yarn.lock" in tree.files else {}
    return Installation(f"node:{_node_version(tree)}", _install_commands(tree), named(tree, _INPUTS), env)


def _install_commands(tree: Tree) -> tuple[str, ...]:
    if "pnpm-lock.yaml" in tree.files or "pnpm-workspace.yaml" in tree.files:
        pinned = re.search(r'"packageManager"\s*:\s*"pnpm@([\d.]+)', tree.text("package.json"))
        lock = re.match(r"lockfileVersion: '?(\d+)", tree.text("pnpm-lock.yaml"))
        version = pinned[1] if pinned else _PNPM_BY_LOCK_VERSION.get(lock[1] if lock else "", "10")
        frozen = "--frozen-lockfile" if lock else "--no-lockfile"
        return f"command -v pnpm || npm install --global pnpm@{version}", f"pnpm install {frozen}"
    if "__metadata:" in tree.text("yarn.lock"):
        return "command -v corepack || npm install --global --force corepack", "corepack enable", "yarn install"
    if "yarn.lock" in tree.files:
        return "command -v yarn || npm install --global yarn@1", "yarn install --pure-lockfile --ignore-engines"
    unlocked = "npm install --no-audit --no-fund --no-save"
    is_locked = "package-lock.json" in tree.files or "npm-shrinkwrap.json" in tree.files
    attempts = ["npm ci --no-audit --no-fund" if is_locked else unlocked, f"{unlocked} --legacy-peer-deps"]
    # A project's own scripts may want git hooks, its history or tools for publishing, none of which tests need.
    return (" || ".join([*attempts, f"{attempts[1]} --ignore-scripts"]),)


def _node_version(tree: Tree) -> int:
    """The pinned major version, or else the one nearest to USUAL_NODE that `engines` allows."""
    if pinned := re.match(r"\s*v?([1-9]\d)\b", tree.text(".nvmrc") or tree.text(".node-version")):
        return int(pinned[1])
    engines = re.search(r'"engines"\s*:\s*\{[^}]*?"node"\s*:\s*"([^"]*)', tree.text("package.json"))
    allowed: set[int] = set()
    for choice in engines[1].split("||") if engines else ():
        if lowest := re.match(r"\s*(>?)[=^~v ]*(\d{1,2})", choice):
            below = re.search(r"<=? *(\d{1,2})", choice)
            first, end = int(lowest[2]), int(below[1]) if below else 100
            allowed.update(range(first, end) if lowest[1] else [first])
    return min(
        (major for major in allowed if major >= 10),
        key=lambda major: (major % 2, abs(major - USUAL_NODE)),
        default=USUAL_NODE,
    )


def _manifest(tree: Tree, folder: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(manifest := json.loads(tree.text(join(folder, "package.json"))), dict):
            return manifest
    return {}


def _table(tree: Tree, folder: str, *keys: str) -> dict[str, str]:
    """The entries of the tables `keys` in a package.json."""
    tables = filter(lambda table: isinstance(table, dict), map(_manifest(tree, folder).get, keys))
    return {name: str(value) for table in tables for name, value in table.items()}  # type: ignore[union-attr]


def _members(tree: Tree) -> list[str]:
    """The folders of a workspace's packages, each after those that it depends on."""
    declared = _manifest(tree, ".").get("workspaces")
    declared = declared.get("packages") if isinstance(declared, dict) else declared
    globs = list(map(str, declared)) if isinstance(declared, list) else []
    globs += re.findall(r"""^\s*- *["']?([^"'\s#]+)""", tree.text("pnpm-workspace.yaml"), re.MULTILINE)
    folders = [
        folder
        for folder in map(folder_of, named(tree, r"package\.json"))
        if folder != "."
        and any(
            fnmatch(folder, join(glob)) and ("**" in glob or folder.count("/") == join(glob).count("/"))
            for glob in globs
        )
        and not any(fnmatch(folder, join(glob[1:])) for glob in globs if glob.startswith("!"))
    ]
    by_name = {str(_manifest(tree, folder).get("name")): folder for folder in folders}
    needs = {
        f: [by_name[n] for n in _table(tree, f, "dependencies", "devDependencies") if n in by_name] for f in folders
    }
    with suppress(CycleError):
        return list(TopologicalSorter(needs).static_order())
    return folders


def _test_steps(tree: Tree, command: str | None) -> _Steps:
    if command and not re.fullmatch(r"(npm|pnpm|yarn)( run)? test", command):
        return {".": list(_steps(command, _table(tree, ".", "scripts")))}
    return {folder: list(_steps("npm test", _table(tree, folder, "scripts"))) for folder in [".", *_members(tree)]}


def _suites(steps: _Steps) -> tuple[Suite, ...]:
    suites = [suite for folder, own in steps.items() for _, step in own if (suite := _suite(folder, step))]
    if suites and suites[0].folder == "." and suites[0].tool in ("jest", "vitest"):  # These find the members' tests.
        suites = [suite for suite in suites if suite.folder == "."]
    return tuple(dict.fromkeys(suites))


def _programs(steps: _Steps) -> Iterator[Program]:
    for folder, own in steps.items():
        moves, comes_first = "", any(_suite(folder, step) for _, step in own)
        for is_build, step in own:
            if _suite(folder, step):
                comes_first = False
            elif step.startswith("cd "):
                moves += f"{step} && "
            elif not is_build and (found := _PROGRAM.fullmatch(step)) and not _NO_TEST.fullmatch(found["program"]):
                prepares = comes_first and bool(_SCRIPT.fullmatch(found["program"])) and not _TESTS.search(step)
                yield Program(folder, moves + step, prepares)


def test_scripts(tree: Tree) -> set[str]:
    """The files that a package's test script starts as tests. `tree` needs to hold only the manifests."""
    folders = map(folder_of, named(tree, r"package\.json"))
    steps = {folder: list(_steps("npm test", _table(tree, folder, "scripts"))) for folder in folders}
    started = ((each.folder, _STARTED_FILE.search(each.command)) for each in _programs(steps) if not each.prepares)
    return {join(folder, found[1]) for folder, found in started if found}


def _steps(line: str, scripts: Mapping[str, str], callers: tuple[str, ...] = ()) -> Iterator[tuple[bool, str]]:
    """The commands that `line` comes to once the scripts that it calls are put in, each with whether it builds."""
    for step in filter(None, map(str.strip, re.split(r"&&|;|\|\|", line))):
        if (call := _COMMAND.fullmatch(step)) and call["script"] in scripts:
            called = {f"pre{call['script']}": "", call["script"]: call["rest"], f"post{call['script']}": ""}
        elif several := _SEVERAL_SCRIPTS.fullmatch(step):
            called = {name: "" for glob in several[1].split() for name in scripts if fnmatch(name, glob.strip("'\""))}
        else:
            yield bool(_BUILDS.match(step) or re.search("build|compile", " ".join(callers))), step
            continue
        for name, rest in called.items():
            if name in scripts and name not in callers and len(callers) < _DEEPEST_SCRIPT:
                yield from _steps(scripts[name] + rest, scripts, (*callers, name))


def _suite(folder: str, step: str) -> Suite | None:
    """Of what precedes the tool, variables and Node's flags are kept. Wrappers that measure coverage are not."""
    if not (found := _STARTS_A_TOOL.fullmatch(step)) or re.match(r"(eslint|prettier|standard|xo|echo)\b", step):
        return None
    variables = re.findall(r"""(?<!\S)[A-Z_][A-Z_\d]*=(?:'[^']*'|"[^"]*"|\S*)""", found["before"])
    if flags := re.search(r"\bnode((?: --[\w=./-]+)+) ", found["before"]):
        variables.append(f"NODE_OPTIONS='{flags[1].strip()}'")
    return Suite(folder, found["tool"] or found["node"], found["arguments"].strip(), " ".join(variables))


def _guessed_suites(tree: Tree) -> list[Suite]:
    """For a project whose test script starts its tool through some other program."""
    dependencies = _table(tree, ".", "dependencies", "devDependencies")
    if tool := next((tool for tool in ("vitest", "jest", "mocha") if tool in dependencies), None):
        return [Suite(".", tool)]
    return [Suite(".", "node", "--test")] if any("node:test" in tree.text(path) for path in test_files(tree)) else []


def _builds(tree: Tree, steps: _Steps) -> Iterator[tuple[str, str]]:
    """Each folder that must be built before the tests, with its command."""
    for folder, own in steps.items():
        if commands := [step for is_build, step in own if is_build and not _suite(folder, step)]:
            yield folder, " && ".join(commands)
        elif "build" in _table(tree, folder, "scripts") and _tests_import_output(tree, folder):
            yield folder, "npm run build"


def _tests_import_output(tree: Tree, folder: str) -> bool:
    """A lone package's tests mostly import its sources. A workspace's members import each other's entry points."""
    entry_points = json.dumps([_manifest(tree, folder).get(key) for key in ("main", "exports")])
    tops = set(re.findall(r'"(?:\./)?([\w-]+)/', entry_points))
    output = [top for top in tops if not any(is_in(path, join(folder, top)) for path in tree.files)]
    imports = re.compile(r"""["']\.\.(/|/(""" + "|".join(output) + r""")\b[^"']*)?["']""")
    return bool(output) and (folder != "." or any(imports.search(tree.text(path)) for path in test_files(tree)))
