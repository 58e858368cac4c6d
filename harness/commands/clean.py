"""srma clean"""

from typing import Annotated

from typer import Option


def clean(
    unused_days: Annotated[
        float, Option(min=0, help="Remove the environment images that no solve has used for so long. 0 removes all.")
    ] = 30,
) -> None:
    """Remove old environment images, and what killed runs left.

    A killed run can leave containers, copies of repositories and the images that it pulled.
    """
    from harness.display.console import show
    from harness.environment.old_images import remove_unused_images
    from harness.sandboxes.cleanup import remove_orphans
    from harness.sandboxes.pull_record import remove_abandoned_images
    from harness.solve.scratch import remove_abandoned_trees

    folders = remove_abandoned_trees()  # First, since the rest fails without Docker.
    for folder in folders:
        show(f"Removed the folder {folder}.")
    removed = [f"Removed the container {name}." for name in remove_orphans()]
    removed += [f"Removed the image {name}." for name in remove_abandoned_images() + remove_unused_images(unused_days)]
    if removed or not folders:
        show("\n".join(removed) or "Nothing to remove.")
