"""Builds an image from a recipe, and runs the smoke test in it."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated

from docker.errors import APIError
from pydantic import AliasChoices, Field

from evaluation.digest import digest
from gating.common.errors import UserError
from gating.workspace.sandbox import Completed, OpenSandbox
from harness.environment.build_sandbox import BuildSandbox
from harness.environment.index_settings import IndexSettings
from harness.environment.project import Project
from harness.environment.recipe import Recipe
from harness.environment.smoke_test import LONGEST_OUTPUT, SmokeTest, how_it_failed, run_smoke_test
from harness.options.environment import EnvironmentOptions
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.images import docker_client, ensure_image, id_of

REPOSITORY = "srma-environment"
SMOKE_TEST_FILES = 20

_UNREACHABLE = re.compile(r"Retrying \(Retry\(total=0.*after connection broken by '?(\w+)")
# pip reports a refused password or a wrong path as an empty index. Every real index has these packages.
_EMPTY = re.compile(r"requirement (pytest|setuptools|wheel|hatchling|flit.core|poetry.core)[^\w-].*from versions: none")


@dataclass(frozen=True)
class Build:
    """The result of building a recipe. `image` is None if an install command failed."""

    recipe: Recipe
    image: str | None
    smoke_test: Annotated[SmokeTest, Field(validation_alias=AliasChoices("smoke_test", "proof"))]  # As 0.1.0 stored it.

    @property
    def quality(self) -> tuple[bool, bool, int]:
        return self.smoke_test.holds, self.image is not None, -self.smoke_test.gaps


class Builder:
    """Builds environments for one project. An image's tag is a digest of its inputs, so no image is built twice."""

    def __init__(
        self, project: Project, options: EnvironmentOptions, sandboxes: SandboxOptions, tell: Callable[[str], None]
    ) -> None:
        self._project, self.options, self._sandboxes, self.tell = project, options, sandboxes, tell
        self._made: set[str] = set()

    def image_for(self, recipe: Recipe) -> str:
        """The name that the recipe's image has or will have. This pulls the base image if need be."""
        if not id_of(recipe.base_image):
            self.tell(f"Pulling {recipe.base_image}")
            ensure_image(recipe.base_image, self._sandboxes)
        base = id_of(recipe.base_image)
        return f"{REPOSITORY}:{digest([base, recipe.install, recipe.env, self._project.fingerprint])[:20]}"

    def build(self, recipe: Recipe) -> Build:
        """Build and test `recipe`.

        Raises UserError for an unreachable index or a wrong setting, which no recipe fixes.
        """
        image = self.image_for(recipe)
        if not id_of(image) and (failure := self._install(recipe, image)):
            return Build(recipe, None, failure)
        self.tell("Trying the tests")
        with closing(self.opener(image)()) as sandbox:
            return Build(recipe, image, run_smoke_test(sandbox, self._project, recipe.test_command, SMOKE_TEST_FILES))

    def best_of(self, recipes: Iterable[Recipe]) -> Build:
        """Build recipes in turn, and return the best build.

        Stops at a working build in which all sampled test files run, or when a recipe does not improve on a working
        build.
        """
        builds: list[Build] = []
        for recipe in recipes:
            if builds:
                self.tell(f"Trying other packages, because {builds[-1].smoke_test.summary}")
            builds.append(self.build(recipe))
            best = max(builds, key=lambda build: build.quality)
            if best.smoke_test.holds and (not best.smoke_test.gaps or best is not builds[-1]):
                break
        return best

    def opener(self, image: str) -> OpenSandbox:
        return partial(DockerSandbox, image, self._sandboxes, repo=self._project.tree)

    def open_build_sandbox(self, image: str) -> BuildSandbox:
        return BuildSandbox(image, self._project.tree, self._sandboxes, self.options.setup_network, self._index)

    def discard_all_but(self, kept: str | None) -> None:
        """Remove the other images that this builder made."""
        for image in self._made - {kept}:
            with suppress(APIError):
                docker_client().api.remove_image(image)

    @cached_property
    def _index(self) -> IndexSettings:
        return IndexSettings.of(self.options)

    def _install(self, recipe: Recipe, image: str) -> SmokeTest | None:
        """Build `image`. Returns None on success, and otherwise the failure."""
        self.tell(f"Building an environment on {recipe.base_image}")
        timeout = self.options.setup_timeout
        with closing(self.open_build_sandbox(recipe.base_image)) as sandbox:
            for command in recipe.install:
                self.tell(f"  $ {command}")
                done = sandbox.run(f"{recipe.exports}; {command}", timeout=timeout, limit=LONGEST_OUTPUT)
                if done.status:
                    _check_reach(done)
                    return SmokeTest(False, f"`{command:.80}` {how_it_failed(done)}", f"$ {command}\n{done.text}")
            if files := sandbox.files_with_credentials():
                return SmokeTest(
                    False, f"the install commands stored your index's or proxy's credentials in {files[0]}"
                )
            # Sandboxes start from ~/.bashrc. The image's ENV would lose to a conda that the base activates there.
            sandbox.run("cat >>~/.bashrc", stdin=f"\n{recipe.exports}\n".encode())
            sandbox.save_as(image)
        self._made.add(image)
        return None


def _check_reach(done: Completed) -> None:
    if found := _UNREACHABLE.search(done.text):
        remedy = "Check --index-url, --proxy and --ca-file, or try --setup-network host."
        raise UserError(f"Set-up cannot reach the package index ({found[1]}). {remedy}")
    if found := _EMPTY.search(done.text):
        raise UserError(f"The package index offers no {found[1]}. Check --index-url and the credentials in it.")
