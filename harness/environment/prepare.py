"""Prepares the sandboxes in which a repository's tests run. The steps, and their modules:

project, dependencies, infer_recipes     read the repository, and work out recipes
recipe, recipe_rules                     what a recipe is, and what a repository or a model may put in one
index_settings, build_sandbox, builder   run a recipe with a network, and keep the result as an image
smoke_test                               check that tests run in the image, on the working tree
repair                                   ask the set-up agent for a recipe, if no test runs
cache                                    keep the recipe and the build for the next solve
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog
from agents.model.client import connect
from gating.common.errors import UserError
from gating.workspace.sandbox import OpenSandbox, Sandbox, SandboxError
from harness.environment.builder import Build, Builder
from harness.environment.cache import EnvironmentCache
from harness.environment.infer_recipes import infer_recipes
from harness.environment.prefixed_sandbox import PrefixedSandbox
from harness.environment.project import Project
from harness.environment.recipe import REPOSITORY_FILE, Recipe, read_recipe
from harness.environment.recipe_rules import check_base_image, with_flags
from harness.environment.repair import Repair
from harness.environment.smoke_test import run_smoke_test
from harness.options.environment import EnvironmentOptions
from harness.sandboxes.backend import backend_for
from harness.sandboxes.images import id_of
from harness.settings import Settings
from prompts import Prompts

SMOKE_TEST_FILES = 5


@dataclass(frozen=True)
class Environment:
    """`open_sandbox` starts a sandbox with the tree's present files. Show `note` before anything is spent.

    With no `test_command`, the verifier finds the runner. Unless `can_test`, no result can count as verified.
    """

    open_sandbox: OpenSandbox
    test_command: str | None
    can_test: bool
    note: str


def prepare_environment(
    tree: Path, settings: Settings, log: EventLog, budget: Budget, tell: Callable[[str], None] = lambda line: None
) -> Environment:
    """Find or build an environment for `tree`, a folder with no secrets and no history, and run its smoke test.

    `tell` gets lines of progress. Only the set-up agent uses `log` and `budget`. If no test runs, `can_test` is False.
    Raises UserError for a wrong setting or recipe, and if Docker, an image or the package index is out of reach.
    """
    uses_images = backend_for(settings.sandboxes).uses_images
    _check_options(settings.environment, uses_images)
    project = Project(tree)
    try:
        if settings.environment.image or not uses_images:
            return _given_environment(project, settings, tell)
        return _built_environment(project, settings, log, budget, tell)
    except (SandboxError, OSError) as error:
        raise UserError(f"The environment could not be prepared: {' '.join(str(error).split())}") from error


def _check_options(options: EnvironmentOptions, uses_images: bool) -> None:
    if not uses_images and (options.image or options.base_image):
        raise UserError("--sandbox local uses no image. Drop it, or drop --image and --base-image.")
    if options.image and options.base_image:
        raise UserError("--image is used as it is, and --base-image is built on. Give only one of them.")


def _given_environment(project: Project, settings: Settings, tell: Callable[[str], None]) -> Environment:
    """Use `--image` or this machine, and install nothing.

    The tree goes on Python's path ahead of any installed copy.
    """
    options = settings.environment
    inferred = infer_recipes(project)[0]
    written = options.recipe or _repository_file(project)
    command = with_flags(read_recipe(written, inferred) if written else inferred, options).test_command
    folders = ":".join(f"$PWD/{folder}".removesuffix("/.") for folder in project.source_folders)

    def open_sandbox() -> Sandbox:
        sandbox = backend_for(settings.sandboxes).opener(options.image or "", project.tree)()
        return PrefixedSandbox(sandbox, f'export PYTHONPATH="{folders}${{PYTHONPATH:+:$PYTHONPATH}}"')

    place = f"in {options.image}" if options.image else "on this machine"
    tell(f"Trying the tests {place}")
    with closing(open_sandbox()) as sandbox:
        smoke_test = run_smoke_test(sandbox, project, command, SMOKE_TEST_FILES)
    return Environment(open_sandbox, command, smoke_test.holds, f"Environment {place}: {smoke_test.summary}.")


def _built_environment(
    project: Project, settings: Settings, log: EventLog, budget: Budget, tell: Callable[[str], None]
) -> Environment:
    builder = Builder(project, settings.environment, settings.sandboxes, tell)
    cache = EnvironmentCache(project, settings.environment)
    with cache.lock:
        inferred = [with_flags(recipe, settings.environment) for recipe in infer_recipes(project)]
        written = _written_recipe(project, cache, settings.environment, inferred[0])
        last = cache.last_working()
        if last and written in (None, last.recipe) and _is_current(last, builder):
            build, state = last, "reused"
        else:
            # A written recipe is built unchanged. Otherwise the last working recipe is tried first.
            recipes = [written] if written else _unique([last.recipe, *inferred] if last else inferred)
            build, state = _build(builder, recipes, settings, log, budget, may_repair=not written), "built"
        cache.keep(build)
    recipe = settings.environment.recipe or cache.recipe_file
    if build.smoke_test.holds:
        note = f"Environment {state}: {build.smoke_test.summary}. Its recipe: {recipe}"
    else:
        note = f"Environment not working: {build.smoke_test.summary}. Read {cache.log_file}, and edit {recipe}"
    image = build.image or build.recipe.base_image
    return Environment(builder.opener(image), build.recipe.test_command, build.smoke_test.holds, note)


def _written_recipe(
    project: Project, cache: EnvironmentCache, options: EnvironmentOptions, inferred: Recipe
) -> Recipe | None:
    """The user's recipe, or else the repository's."""
    if own := options.recipe or (cache.recipe_file if cache.is_edited else None):
        return with_flags(read_recipe(own, inferred), options)
    if not (file := _repository_file(project)):
        return None
    recipe = with_flags(read_recipe(file, inferred, REPOSITORY_FILE), options)
    if recipe.base_image != inferred.base_image:
        check_base_image(recipe.base_image, REPOSITORY_FILE)
    return recipe


def _repository_file(project: Project) -> Path | None:
    return project.tree / REPOSITORY_FILE if project.has(REPOSITORY_FILE) else None


def _is_current(build: Build, builder: Builder) -> bool:
    image = builder.image_for(build.recipe)
    return image == build.image and id_of(image) is not None


def _unique(recipes: Sequence[Recipe]) -> list[Recipe]:
    return [recipe for place, recipe in enumerate(recipes) if recipe not in recipes[:place]]


def _build(
    builder: Builder, recipes: Sequence[Recipe], settings: Settings, log: EventLog, budget: Budget, may_repair: bool
) -> Build:
    kept = None
    try:
        build = builder.best_of(recipes)
        has_model = settings.models.orchestrator_model or settings.models.model
        if not build.smoke_test.holds and may_repair and has_model and settings.environment.setup_steps:
            prompts = Prompts(settings.episode.prompts)
            build = Repair(build, builder).run(connect(settings.models, prompts)("orchestrator"), prompts, log, budget)
        kept = build.image
        return build
    finally:
        builder.discard_all_but(kept)
