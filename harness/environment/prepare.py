"""Prepares the sandboxes in which a repository's tests run. The steps, and their modules:

project, dependencies, members, hints            read the repository
infer_recipes, python_recipes, python_install    work out recipes
recipe, recipe_rules                             what a recipe is, and what a repository or a model may put in one
index_settings, uv, build_sandbox, builder       run a recipe with a network, and keep the result as an image
smoke_test                                       check that tests run in the image, on the working tree
repair                                           ask the set-up agent for a recipe, if no test runs
cache, build_inputs, old_images, tree_image      keep the recipe and the image for the next solve
environment, additions                           the result, and installing in it a dependency that a fix adds
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial
from pathlib import Path

from agents.budget import Budget
from agents.event_log import EventLog
from agents.model.client import connect
from gating.common.errors import UserError
from gating.workspace.sandbox import OpenSandbox
from harness.environment.builder import Build, Builder
from harness.environment.cache import EnvironmentCache, RecipeHistory
from harness.environment.environment import Environment, as_user_error, with_tree_first
from harness.environment.infer_recipes import infer_recipes, infer_test_command
from harness.environment.old_images import note_use
from harness.environment.progress import Tell, step
from harness.environment.project import Project
from harness.environment.recipe import Recipe, read_recipe
from harness.environment.recipe_rules import repository_file, with_flags, written_recipe
from harness.environment.repair import Repair
from harness.environment.smoke_test import run_smoke_test
from harness.environment.tree_image import image_with_tree
from harness.options.environment import EnvironmentOptions
from harness.sandboxes.backend import backend_for
from harness.sandboxes.images import id_of
from harness.settings import Settings
from prompts import Prompts

SMOKE_TEST_FILES = 5


Meanwhile = Callable[[OpenSandbox, str | None], AbstractContextManager[None]]
"""Runs something during a build. It gets sandboxes in which nothing is installed yet, and the likely test command."""


def prepare_environment(
    tree: Path,
    settings: Settings,
    log: EventLog,
    budget: Budget,
    tell: Tell = lambda line: None,
    *,
    repository: str = "",
    package: str = "",
    meanwhile: Meanwhile = lambda open_sandbox, test_command: nullcontext(),
) -> Environment:
    """Find or build an environment for `tree`, a folder with no secrets and no history, and run its smoke test.

    Trees with the same name of `repository` pass recipes on. `package` is the folder to work on in a monorepo.
    Only the set-up agent uses `log` and `budget`. If no test runs, `can_test` is False.
    Raises UserError for a wrong setting or recipe, and if Docker, an image or the package index is out of reach.
    """
    uses_images = backend_for(settings.sandboxes).uses_images
    _check_options(settings.environment, uses_images)
    project = Project(tree, package)
    with as_user_error():
        if settings.environment.image or not uses_images:
            return _given_environment(project, repository, settings, tell)
        builder = Builder(project, settings.environment, settings.sandboxes, tell)
        history = RecipeHistory(repository or str(project.tree), package, settings.environment)
        return _built_environment(project, builder, history, partial(_build, builder, settings, log, budget, meanwhile))


def _check_options(options: EnvironmentOptions, uses_images: bool) -> None:
    if not uses_images and (options.image or options.base_image):
        raise UserError("--sandbox local uses no image. Drop it, or drop --image and --base-image.")
    if options.image and options.base_image:
        raise UserError("--image is used as it is, and --base-image is built on. Give only one of them.")


def _given_environment(project: Project, repository: str, settings: Settings, tell: Tell) -> Environment:
    """Use `--image` or this machine, and install nothing."""
    options = settings.environment
    inferred = Recipe(options.image or "", test_command=infer_test_command(project))
    written = options.recipe or repository_file(project)
    recipe = with_flags(read_recipe(written, inferred) if written else inferred, options)
    image = options.image and image_with_tree(options.image, project, repository, settings.sandboxes, tell)
    open_sandbox = with_tree_first(backend_for(settings.sandboxes).opener(image or "", project.tree), project)
    place = f"in {options.image}" if options.image else "on this machine"
    with step(f"Trying the tests {place}", tell), closing(open_sandbox()) as sandbox:
        smoke_test = run_smoke_test(sandbox, project, recipe.test_command, SMOKE_TEST_FILES)
    note = f"Environment {place}: {smoke_test.summary}."
    return Environment.of(open_sandbox, Build(recipe, options.image, smoke_test), note)


def _built_environment(
    project: Project, builder: Builder, history: RecipeHistory, build_best: Callable[[Sequence[Recipe], bool], Build]
) -> Environment:
    options = builder.options
    cache = EnvironmentCache(project.fingerprint, options)
    with cache.lock:
        inferred = [with_flags(recipe, options) for recipe in infer_recipes(project)]
        written = written_recipe(project, cache, options, inferred[0])
        last = cache.last_working()
        if last and last.is_inferred and last.recipe not in inferred:  # A hint or a linter has changed.
            last = None
        if last and written in (None, last.recipe) and _is_current(last, builder):
            build, state = last, "reused"
        else:
            # A written recipe is built unchanged. Otherwise the last working recipe is tried first.
            earlier = last.recipe if last else history.earlier_recipe()
            recipes = [written] if written else _unique([earlier, *inferred] if earlier else inferred)
            build, state = build_best(recipes, not written), "built"
            build = replace(build, is_inferred=build.recipe in inferred)
            if build.smoke_test.holds and not repository_file(project):  # That file is for its own branch alone.
                history.note(project.fingerprint)
        cache.keep(build)
    if build.image:
        note_use(build.image)
    recipe = options.recipe or cache.recipe_file
    if build.smoke_test.holds:
        note = f"Environment {state}: {build.smoke_test.summary}. Its recipe: {recipe}"
    else:
        note = f"Environment not working: {build.smoke_test.summary}. Read {cache.log_file}, and edit {recipe}"
    image = build.image or build.recipe.base_image
    return Environment.of(builder.opener(image), replace(build, image=image), note)


def _is_current(build: Build, builder: Builder) -> bool:
    image = builder.image_for(build.recipe)
    return image == build.image and id_of(image) is not None


def _unique(recipes: Sequence[Recipe]) -> list[Recipe]:
    return [recipe for place, recipe in enumerate(recipes) if recipe not in recipes[:place]]


def _build(
    builder: Builder,
    settings: Settings,
    log: EventLog,
    budget: Budget,
    meanwhile: Meanwhile,
    recipes: Sequence[Recipe],
    may_repair: bool,
) -> Build:
    builder.check(recipes[0])
    kept = None
    try:
        with meanwhile(builder.opener(recipes[0].base_image), recipes[0].test_command):
            build = builder.best_of(recipes)
            has_model = settings.models.orchestrator_model or settings.models.model
            if not build.smoke_test.holds and may_repair and has_model and settings.environment.setup_steps:
                prompts = Prompts(settings.episode.prompts)
                model = connect(settings.models, prompts)("orchestrator")
                build = Repair(build, builder).run(model, prompts, log, budget)
            kept = build.image
        return build
    finally:
        builder.discard_all_but(kept)
