"""Java, and other languages that Maven or Gradle builds."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import PurePosixPath

from gating.suite.languages.protocol import Installation, Signs
from gating.suite.outcomes import Outcome
from gating.suite.runners.framework import CompilerErrors, FrameworkRunner, run_in_halves
from gating.suite.runners.job import MOST_RESTARTS, REPORTS, Job, Result
from gating.suite.runners.protocol import Runner
from gating.suite.runners.reports import junit_cases
from gating.suite.runners.tree import Tree, named, nearest
from gating.workspace.sandbox import Completed

SIGNS = Signs("Java", sources=r"java|kt|scala|groovy", programs=r"mvnw?|gradlew?")
JDKS = (8, 11, 17, 21, 25)
USUAL_JDK = 17
GRADLE_FILES = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")

_TEST_CLASS = re.compile(r"(.*/)?src/test/(java|kotlin|groovy|scala)/(.*/)?(Test\w*|\w*(Tests?|TestCase|Spec))\.\w+")
_JAVA_VERSION = re.compile(
    r"(?:<(?:maven\.compiler\.)?(?:release|source|target)>|<(?:java|jdk)\.?[vV]ersion>|JavaLanguageVersion\.of\("
    r"|jvmToolchain\(|(?:source|target)Compatibility *= *(?:JavaVersion\.VERSION_|['\"])?)(?:1[._])?(\d{1,2})\b"
)
_FETCH_ALL = """allprojects { task("srmaFetch") { doLast {
    configurations.matching { it.canBeResolved }.toList().each { try { it.resolve() } catch (ignored) {} } } } }"""

_COMMAND = re.compile(r"(?P<program>mvn|\./mvnw|gradle|\./gradlew)(?P<flags>(?: +-[\w.,=!:/-]+)*)")
_TEST_NAME = re.compile(r"@\w*Test\b[^;]{0,2000}?\b(?:void|fun) +(?P<name>\w+)\s*\(")
_DISPLAY_NAME = re.compile(r'@DisplayName\("([^"\n]*)"\)[^;]{0,2000}?\b(?:void|fun|class) +(\w+)')
_ONLY_THESE = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"

ERRORS = CompilerErrors(
    mistake=r"' expected|> expected|illegal (start|character)|reached end of file|is already defined|unclosed ",
    unknown_name=r"symbol: +(?:class|method|variable|static) (\w+)|Unresolved reference:? '?(\w+)",
)

# Maven goes by modification times, and keeps the classes and resources whose sources are gone.
_REMOVE_STALE_CLASSES = """for module in {modules}; do
    sources=$(cd "$module" && find src pom.xml -type f -exec cksum {{}} + 2> /dev/null | sort | cksum)
    [[ $sources == "$(cat "$module/target/srma-sources" 2> /dev/null)" ]] && continue
    rm -rf "$module"/target/{{classes,test-classes,maven-status}}
    mkdir -p "$module/target" && echo "$sources" > "$module/target/srma-sources"
done"""

_GRADLE_SETTINGS = """allprojects { tasks.withType(Test).all { test -> gradle.taskGraph.whenReady {
    def classes = System.getenv("SRMA_CLASSES").tokenize()
    test.ignoreFailures = true
    if (test.hasProperty("failFast")) test.failFast = false
    test.outputs.upToDateWhen { false }
    test.outputs.cacheIf { false }
    test.testLogging.events("passed", "failed")
    test.systemProperty("junit.jupiter.params.displayname.default", "{displayName}[{index}]")
    test.filter.failOnNoMatchingTests = false
    classes.collectMany { [it, it + '$*'] }.collectMany { [it, "*." + it] }.each(test.filter.&includeTestsMatching)
} } }"""


def detect(tree: Tree, command: str | None) -> Iterator[Runner]:
    if command:
        found = _COMMAND.fullmatch(re.sub(r" +(test|-q|--quiet)(?= |$)", "", command))
        if found and "test" in command.split() and "-Dtest=" not in command:
            yield FrameworkRunner(Maven(found[0]) if "mvn" in found["program"] else Gradle(found[0]))
        return
    if "pom.xml" in tree.files:
        yield FrameworkRunner(Maven("mvn"))
        if "mvnw" in tree.files:
            yield FrameworkRunner(Maven("bash mvnw"))
    if any(name in tree.files for name in GRADLE_FILES):
        yield from (FrameworkRunner(Gradle(program)) for program in dict.fromkeys([_gradle(tree), "gradle"]))


def install(tree: Tree) -> Installation | None:
    if "pom.xml" in tree.files:
        inputs = named(tree, r"pom\.xml|\.mvn/.*|\.java-version")
        # Surefire fetches its part for JUnit or TestNG only once it has a test to run. So each module runs one class.
        classes = {path.partition("src/test/")[0]: path for path in _test_classes(tree)}
        names = ",".join(PurePosixPath(path).stem for path in classes.values())
        command = f"mvn --batch-mode --fail-never test -Dtest={names} {_ONLY_THESE}"
        return Installation(f"maven:3-eclipse-temurin-{_jdk(tree, inputs)}", (command,), inputs)
    if any(name in tree.files for name in GRADLE_FILES):
        inputs = named(
            tree, r"[^/]*\.gradle(\.kts)?|gradle(-wrapper)?\.properties|[^/]*\.versions\.toml|\.java-version"
        )
        script = '"$SRMA_DIR/fetch.gradle"'
        fetch = f"echo {shlex.quote(_FETCH_ALL)} > {script} && {_gradle(tree)} --no-daemon -I {script} srmaFetch"
        return Installation(
            f"gradle:jdk{_jdk(tree, inputs)}",
            (fetch, f"{_gradle(tree)} --no-daemon --continue testClasses || true"),
            inputs,
            {"GRADLE_USER_HOME": "/opt/gradle-home"},  # The image's own is a volume, which a commit leaves out.
        )
    return None


def _jdk(tree: Tree, build_files: tuple[str, ...]) -> int:
    """The JDK that the project pins, or else one that compiles for its version of Java. JDK 17 starts at Java 7."""
    pinned = re.match(r"\D*(?:1\.)?(\d{1,2})", tree.text(".java-version"))
    build = "\n".join(map(tree.text, build_files))
    versions = [int(version) for version in _JAVA_VERSION.findall(build)] or [USUAL_JDK]
    wrapper = re.search(r"gradle-(\d+)\.(\d+)[^/\s]*\.zip", build)
    if pinned or re.search(r"JavaLanguageVersion\.of|jvmToolchain", build):
        needed = int(pinned[1]) if pinned else max(versions)
    elif min(versions) < 7 or (wrapper and (int(wrapper[1]), int(wrapper[2])) < (7, 3)):  # Too old for JDK 17.
        needed = max(versions) if max(versions) < USUAL_JDK else JDKS[0]
    else:
        needed = max(USUAL_JDK, *versions)
    return next((jdk for jdk in JDKS if jdk >= needed), JDKS[-1])


def _gradle(tree: Tree) -> str:
    return "bash gradlew" if "gradle/wrapper/gradle-wrapper.jar" in tree.files else "gradle"


def _test_classes(tree: Tree) -> list[str]:
    return sorted(filter(_TEST_CLASS.fullmatch, tree.files))


@dataclass(frozen=True)
class Maven:
    program: str
    test_name = _TEST_NAME

    @property
    def how_to_run(self) -> str:
        return f"{self.program} -q test -Dtest=CLASS {_ONLY_THESE}"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return _test_classes(tree)

    def run(self, job: Job) -> Iterator[Result]:
        modules = [f"./{PurePosixPath(path).parent}" for path in named(job.tree, r"pom\.xml")]
        job.prepare(_REMOVE_STALE_CLASSES.format(modules=shlex.join(modules)))
        for batch in job.batches(list(job.wanted)):
            yield from self._run_classes(job, batch)

    def _run_classes(self, job: Job, paths: Sequence[str] | None) -> Iterator[Result]:
        """A class that ends the JVM keeps later classes from running, so Maven is started again for those."""
        for _ in range(MOST_RESTARTS):
            done, results = self._start(job, paths)
            yield from results
            started = re.findall(r"^(?:\[INFO\] )?Running (?:\w+\.)*(\w+)", done.text, re.MULTILINE)
            if not started or not (done.timed_out or _jvm_ended(done)):
                return
            paths = paths or list(job.wanted)
            for path in (path for path in paths if _class_names([path]) == started[-1:] and not done.timed_out):
                methods = _TEST_NAME.findall(job.tree.text(path))
                yield from run_in_halves(path, methods, results, partial(self._run_methods, job, path))
            if not (paths := [path for path in paths if PurePosixPath(path).stem not in started]):
                return

    def _run_methods(self, job: Job, path: str, methods: Sequence[str]) -> list[Result] | None:
        done, results = self._start(job, [path], f"#{'+'.join(methods)}")
        return None if _jvm_ended(done) else results

    def _start(self, job: Job, paths: Sequence[str] | None, methods: str = "") -> tuple[Completed, list[Result]]:
        flags = "--batch-mode $OFFLINE --fail-at-end -Dmaven.test.failure.ignore -Dsurefire.skipAfterFailureCount=0"
        names = ",".join(f"{name}{methods},{name}$*{methods}" for name in _class_names(paths))
        only = f"{shlex.quote(f'-Dtest={names}')} {_ONLY_THESE}" if names else ""
        return _run_and_read(job, f"{self.program} {flags} test {only}", paths)


@dataclass(frozen=True)
class Gradle:
    program: str
    test_name = _TEST_NAME

    @property
    def how_to_run(self) -> str:
        return f"{self.program} --offline test --tests CLASS"

    def test_files(self, tree: Tree) -> Iterable[str]:
        return _test_classes(tree)

    def run(self, job: Job) -> Iterator[Result]:
        job.write("settings.gradle", _GRADLE_SETTINGS)
        flags = f"$OFFLINE --no-daemon --console=plain --continue --build-cache -I {REPORTS}/settings.gradle"
        for batch in job.batches(list(job.wanted)):
            classes = shlex.quote(" ".join(_class_names(batch)))
            yield from _run_and_read(job, f"SRMA_CLASSES={classes} {self.program} {flags} test", batch)[1]


def _jvm_ended(done: Completed) -> bool:
    """Tests run in a JVM of their own, or else in Maven's."""
    return "terminated without properly saying goodbye" in done.text or "] BUILD " not in done.text


def _class_names(paths: Sequence[str] | None) -> list[str]:
    return sorted({PurePosixPath(path).stem for path in paths or ()})


def _run_and_read(job: Job, command: str, paths: Sequence[str] | None) -> tuple[Completed, list[Result]]:
    """If a module does not compile, each of its wanted files gets the compiler's errors."""
    done = job.run(f": > {REPORTS}/started; {command}")
    reports = job.find(f"-name 'TEST-*.xml' -newer {REPORTS}/started")
    results = [result for path in sorted(reports) for result in _read_report(job.tree, path, reports[path])]
    errors = re.findall(r"^(?:\[ERROR\] |e: )?\S*/\S+\.(?:java|kt):.*(?:\n .*){0,4}", done.text, re.MULTILINE)
    if errors and re.search(r"COMPILATION ERROR|Compilation (failure|failed|error)", done.text):
        outcome = ERRORS.outcome("\n".join(dict.fromkeys(errors)).replace(f"{job.root}/", ""))
        reported = {result.path.partition("src/test/")[0] for result in results}
        unbuilt = [path for path in paths or job.wanted if path.partition("src/test/")[0] not in reported]
        unbuilt += [path for path in re.findall(r"(\S*src/main/\S+?):", outcome.message) if path in job.tree.files]
        results += [Result(path, "", outcome) for path in unbuilt]
    return done, results


def _read_report(tree: Tree, report_path: str, report: bytes) -> Iterator[Result]:
    """A test is named by its method, after any nested classes. Gradle reports display names, which are undone."""
    suite = PurePosixPath(report_path).stem.removeprefix("TEST-")
    homes: dict[str, str | None] = {}
    for class_name, name, outcome in junit_cases(report):
        if class_name not in homes:
            homes[class_name] = _source_of(tree, class_name, report_path) or _source_of(tree, suite, report_path)
        path = homes[class_name] or report_path
        shown, bracket, case = name.partition("[")
        methods = dict(_DISPLAY_NAME.findall(tree.text(path)))
        method = methods.get(name) or methods.get(shown, shown.removesuffix("()")) + bracket + case
        yield Result(path, "::".join([*class_name.split("$")[1:], method or "class"]), _without_framework(outcome))


def _source_of(tree: Tree, class_name: str, report_path: str) -> str | None:
    stem = class_name.partition("$")[0].replace(".", "/")
    endings = tuple(f"/{stem}.{suffix}" for suffix in ("java", "kt", "groovy", "scala"))
    return nearest((path for path in tree.files if path.endswith(endings)), report_path)


def _without_framework(outcome: Outcome) -> Outcome:
    """A JVM's trace starts at the error, and most of it is the test framework's."""
    if outcome.status != "failed":
        return outcome
    frames = re.findall(
        r"^\s*at (?!(?:app//)?(?:org\.(?:junit|gradle|testng|apache\.maven)|java|jdk|sun)\b).*",
        outcome.trace,
        re.MULTILINE,
    )
    return replace(outcome, error="Failed", message=outcome.message or outcome.trace[:200], trace="\n".join(frames[:5]))
