"""srma clean"""


def clean() -> None:
    """Remove the containers that dead runs left, and the images that they pulled. Nothing else is touched."""
    from harness.display.console import show
    from harness.sandboxes.cleanup import remove_orphans
    from harness.sandboxes.pull_record import remove_abandoned_images

    removed = [f"Removed the container {name}." for name in remove_orphans()]
    removed += [f"Removed the image {name}." for name in remove_abandoned_images()]
    show("\n".join(removed) or "Nothing to remove.")
