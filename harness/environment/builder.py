"""Builds an image from a recipe, and runs the smoke test in it."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

from docker.errors import APIError
from pydantic import AliasChoices, Field

from evaluation.digest import digest
from gating.common.errors import UserError
from gating.workspace.sandbox import Completed, OpenSandbox, Sandbox
from harness.environment.build_inputs import other_inputs
from harness.environment.build_sandbox import BuildSandbox, check_network
from harness.environment.index_settings import IndexSettings
from harness.environment.old_images import REPOSITORY
from harness.environment.prefixed_sandbox import PrefixedSandbox
from harness.environment.progress import Tell, step
from harness.environment.project import Project
from harness.environment.recipe import Recipe
from harness.environment.smoke_test import LONGEST_OUTPUT, SmokeTest, how_it_failed, run_smoke_test
from harness.environment.tree_image import MANY_FILES
from harness.environment.uv import UV_SETTINGS, provide_uv
from harness.options.environment import EnvironmentOptions
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.image_layout import DEFAULT_ROOT
from harness.sandboxes.images import docker_client, ensure_image, id_of

SMOKE_TEST_FILES = 20

_ON_EVERY_INDEX = r"pip|pytest|setuptools|wheel|hatchling|flit.core|poetry.core"
# Each pattern has pip's wording and then uv's. Both report a refused password or a wrong path as an empty index.
_UNREACHABLE = re.compile(
    r"Retrying \(Retry\(total=0.*after connection broken by '?(\w+)"
    rf"|Failed to fetch: \S+/(?:{_ON_EVERY_INDEX})/`?\n(?:.*\n)* *(?:cause|Caused by): (.*)"
)
_EMPTY = re.compile(
    rf"requirement ({_ON_EVERY_INDEX})[^\w-].*from versions: none"
    rf"|Because ({_ON_EVERY_INDEX}) was not found in the package registry"
)


@dataclass(frozen=True)
class Build:
    """The result of building a recipe. `image` is None if an install command failed."""

    recipe: Recipe
    image: str | None
    smoke_test: Annotated[SmokeTest, Field(validation_alias=AliasChoices("smoke_test", "proof"))]  # As 0.1.0 stored it.
    is_inferred: bool = False

    @property
    def quality(self) -> tuple[bool, bool, int]:
        return self.smoke_test.holds, self.image is not None, -self.smoke_test.gaps


class Builder:
    """Builds environments for one project. An image's tag is a digest of its inputs, so no image is built twice.

    With no `root`, the tree goes where the base image expects it.
    """

    def __init__(
        self,
        project: Project,
        options: EnvironmentOptions,
        sandboxes: SandboxOptions,
        tell: Tell,
        root: str | None = DEFAULT_ROOT,
    ) -> None:
        self._root = root
        self._project, self.options, self._sandboxes, self.tell = project, options, sandboxes, tell
        self._made: set[str] = set()

    def image_for(self, recipe: Recipe) -> str:
        """The name that the recipe's image has or will have. This pulls the base image if need be."""
        if not id_of(recipe.base_image):
            with step(f"Pulling {recipe.base_image}", self.tell):
                ensure_image(recipe.base_image, self._sandboxes)
        inputs = [id_of(recipe.base_image), recipe.install, recipe.env, self._project.fingerprint]
        return f"{REPOSITORY}:{digest(inputs + other_inputs(self._project, recipe))[:20]}"

    def check(self, recipe: Recipe) -> None:
        """Raise UserError for a base image, a network or an index setting with which no build could start."""
        self.image_for(recipe)
        check_network(self.options.setup_network)
        _ = self._index

    def build(self, recipe: Recipe) -> Build:
        """Build and test `recipe`.

        Raises UserError for an unreachable index or a wrong setting, which no recipe fixes.
        """
        if failure := self.install(recipe):
            return Build(recipe, None, failure)
        image = self.image_for(recipe)
        with step("Trying the tests", self.tell), closing(self.opener(image)()) as sandbox:
            return Build(recipe, image, run_smoke_test(sandbox, self._project, recipe.test_command, SMOKE_TEST_FILES))

    def install(self, recipe: Recipe) -> SmokeTest | None:
        """Make the recipe's image, unless it exists. Returns None on success, and otherwise the failure."""
        if id_of(image := self.image_for(recipe)):
            return None
        if recipe.install or recipe.env or len(self._project.files) >= MANY_FILES:
            if failure := self._run_and_save(recipe, image):
                return failure
        else:
            docker_client().images.get(recipe.base_image).tag(image)
        self._made.add(image)
        return None

    def best_of(self, recipes: Iterable[Recipe]) -> Build:
        """Build recipes in turn, and return the best build.

        Stops at a working build in which all sampled test files run, or when a recipe does not improve on a working
        build. A recipe that could not improve on an earlier build is skipped.
        """
        builds: list[Build] = []
        for recipe in recipes:
            if not all(_could_improve(recipe, build) for build in builds):
                continue
            if builds:
                self.tell(f"Trying other packages, because {builds[-1].smoke_test.summary}")
            builds.append(self.build(recipe))
            best = max(builds, key=lambda build: build.quality)
            if best.smoke_test.holds and (not best.smoke_test.gaps or best is not builds[-1]):
                break
        return best

    def opener(self, image: str) -> OpenSandbox:
        return partial(DockerSandbox, image, self._sandboxes, repo=self._project.tree, root=self._root)

    @contextmanager
    def scratch_sandbox(self, image: str) -> Iterator[Sandbox]:
        """A sandbox in which commands run as install commands do."""
        with closing(self._open_build_sandbox(image)) as sandbox:
            provide_uv(sandbox, self._project)
            yield PrefixedSandbox(sandbox, UV_SETTINGS)

    def discard_all_but(self, kept: str | None) -> None:
        """Remove the other images that this builder made."""
        for image in self._made - {kept}:
            with suppress(APIError):
                docker_client().api.remove_image(image)

    def _run_and_save(self, recipe: Recipe, image: str) -> SmokeTest | None:
        self.tell(f"Building an environment on {recipe.base_image}")
        timeout = self.options.setup_timeout
        with ExitStack() as stack:
            sandbox = stack.enter_context(closing(self._open_build_sandbox(recipe.base_image)))
            if recipe.uses_uv:
                with step("  Adding uv", self.tell, self._index.redact):
                    _check_reach(provide_uv(sandbox, self._project))
            for number, command in enumerate(recipe.install, start=1):
                with step(f"  {number}/{len(recipe.install)} $ {command}", self.tell, self._index.redact):
                    done = sandbox.run(recipe.exports + UV_SETTINGS + command, timeout=timeout, limit=LONGEST_OUTPUT)
                if done.status:
                    _check_reach(done)
                    return SmokeTest(False, f"`{command:.80}` {how_it_failed(done)}", f"$ {command}\n{done.text}")
            if recipe.install and (files := sandbox.files_with_credentials()):
                return SmokeTest(
                    False, f"the install commands stored your index's or proxy's credentials in {files[0]}"
                )
            # Sandboxes start from ~/.bashrc. The image's ENV would lose to a conda that the base activates there.
            sandbox.run("cat >>~/.bashrc", stdin=f"\n{recipe.exports}\n".encode())
            with step("  Saving the image", self.tell):
                sandbox.save_as(image)
            # Deleting the container's files and the installer's cache takes seconds, and nothing needs to wait for it.
            threading.Thread(target=stack.pop_all().close, name="remove build sandbox").start()
        return None

    @cached_property
    def _index(self) -> IndexSettings:
        return IndexSettings.of(self.options)

    def _open_build_sandbox(self, image: str) -> BuildSandbox:
        network = self.options.setup_network
        return BuildSandbox(image, self._project.tree, self._root, self._sandboxes, network, self._index)


def _could_improve(recipe: Recipe, build: Build) -> bool:
    """Fewer packages or other versions can mend a build in which no test runs.

    pip cannot mend what uv has installed, except that its virtual environment may have an older setuptools.
    """
    if build.image is None or recipe.adds_to(build.recipe):
        return True
    only_drops_uv = build.recipe.uses_uv and not recipe.uses_uv and "pkg_resources" not in build.smoke_test.output
    return not (build.smoke_test.holds or only_drops_uv)


def _check_reach(done: Completed) -> None:
    if found := _UNREACHABLE.search(done.text):
        remedy = "Check --index-url, --proxy and --ca-file, or try --setup-network host."
        raise UserError(f"Set-up cannot reach the package index ({found[found.lastindex or 0]:.100}). {remedy}")
    if found := _EMPTY.search(done.text):
        raise UserError(
            f"The package index offers no {found[found.lastindex or 0]}. Check --index-url and the credentials in it."
        )
