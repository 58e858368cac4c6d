"""SWE-bench Pro as rows. V2 is also published as Harbor task folders, and only those can grade it."""

from dataclasses import replace

from evaluation.datasets.instance import Instance, from_columns, text
from evaluation.files import Record


def matches(row: Record) -> bool:
    return "dockerhub_tag" in row or "before_repo_set_cmd" in row or "swe-bench_pro-v2:" in text(row, "docker_image")


def instance(row: Record) -> Instance:
    # `image_name`, where a file has it, is in Scale's private registry.
    tag = text(row, "dockerhub_tag")
    image = text(row, "image", "docker_image") or (tag and f"jefzda/sweap-images:{tag}")
    found = from_columns(
        row, "pro-v2" if "swe-bench_pro-v2:" in image else "pro", sections=("requirements", "interface")
    )
    return replace(found, image=image, checkout=replace(found.checkout, root="/app"))
