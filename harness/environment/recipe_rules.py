"""Rules for recipes: the user's flags override a recipe, and only the user may choose a private base image."""

from dataclasses import replace

from gating.common.errors import UserError
from harness.environment.recipe import Recipe
from harness.options.environment import EnvironmentOptions
from harness.sandboxes.images import docker_client, id_of


def with_flags(recipe: Recipe, options: EnvironmentOptions) -> Recipe:
    return replace(
        recipe,
        base_image=options.base_image or recipe.base_image,
        test_command=options.test_command or recipe.test_command,
    )


def check_base_image(name: str, chooser: str) -> None:
    """Raise UserError unless `name` is one of Docker's official images.

    Whoever writes the install commands can send all that the base image holds over the network. So a repository or a
    model must not name one that was built on this machine, or one that the user's login can pull.
    """
    is_official = "/" not in name
    if is_official and id_of(name):
        sources = docker_client().images.get(name).attrs.get("RepoDigests") or []
        is_official = any(source.partition("@")[0] == name.partition(":")[0] for source in sources)
    if not is_official:
        raise UserError(f"{chooser} names {name}, which is no official image. To allow it, give --base-image {name}.")
