"""Which images a batch must pull, and what Docker Hub's limit means for them."""

from collections.abc import Iterable, Mapping

from evaluation.datasets.instance import Instance
from gating.common.errors import UserError
from harness.sandboxes.backend import backend_for
from harness.sandboxes.images import id_of, mirrored
from harness.sandboxes.pull_limit import forecast, has_login, is_on_docker_hub
from harness.settings import Settings


def image_states(instances: Iterable[Instance], settings: Settings) -> dict[str, str]:
    """`present`, `pull` or `unknown` for each image."""
    images = {instance.image for instance in instances}
    if not backend_for(settings.sandboxes).uses_images:
        return dict.fromkeys(images, "present")
    try:
        return {name: "unknown" if settings.batch.ray else "present" if id_of(name) else "pull" for name in images}
    except UserError:
        return dict.fromkeys(images, "unknown")


def pull_limit_notes(states: Mapping[str, str], settings: Settings) -> list[str]:
    """One sentence, or none if nothing comes from Docker Hub."""
    sources = (mirrored(image, settings.sandboxes.registry) for image, state in states.items() if state != "present")
    pulls = sum(map(is_on_docker_hub, sources))
    return [forecast(pulls, has_login())] if pulls else []
