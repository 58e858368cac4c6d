"""srma clean"""


def clean() -> None:
    """Remove the containers and copies of repositories that dead runs left, and the images that they pulled."""
    from harness.display.console import show
    from harness.sandboxes.cleanup import remove_orphans
    from harness.sandboxes.pull_record import remove_abandoned_images
    from harness.solve.scratch import remove_abandoned_trees

    folders = remove_abandoned_trees()  # First, since the rest fails without Docker.
    for folder in folders:
        show(f"Removed the folder {folder}.")
    removed = [f"Removed the container {name}." for name in remove_orphans()]
    removed += [f"Removed the image {name}." for name in remove_abandoned_images()]
    if removed or not folders:
        show("\n".join(removed) or "Nothing to remove.")
