"""Keeps a large tree in an image of its own, so that each sandbox copies only the files that have changed since."""

from contextlib import closing

from evaluation.digest import digest
from harness.environment.old_images import REPOSITORY, note_use
from harness.environment.progress import Tell, step
from harness.environment.project import Project
from harness.options.sandbox import SandboxOptions
from harness.sandboxes.docker import DockerSandbox
from harness.sandboxes.images import ensure_image, id_of

MANY_FILES = 1000
"""With fewer, copying them into every sandbox is quicker than saving an image."""


def image_with_tree(image: str, project: Project, repository: str, options: SandboxOptions, tell: Tell) -> str:
    """`image`, or for a large project `image` plus the files that `repository` had when it was first solved there."""
    if len(project.files) < MANY_FILES:
        return image
    ensure_image(image, options)
    name = f"{REPOSITORY}:{digest([id_of(image), repository, project.fingerprint])[:20]}"
    if not id_of(name):
        with (
            step(f"Copying {len(project.files):,} files onto {image}, for this solve and later ones", tell),
            closing(DockerSandbox(image, options, repo=project.tree)) as sandbox,
        ):
            sandbox.save_as(name)
    note_use(name)
    return name
