"""SWE-bench's own sets: full, Lite, Verified, Multilingual and Multimodal, and any file in their format."""

import json
import re
from contextlib import suppress
from dataclasses import replace

from evaluation.datasets.instance import Instance, from_columns, image_from_id
from evaluation.files import Record

NAMED = {
    "verified": "SWE-bench/SWE-bench_Verified",
    "lite": "SWE-bench/SWE-bench_Lite",
    "full": "SWE-bench/SWE-bench",
    "multilingual": "SWE-bench/SWE-bench_Multilingual",
    "multimodal": "SWE-bench/SWE-bench_Multimodal",
}


def matches(row: Record) -> bool:
    return "eval_script" in row


def instance(row: Record) -> Instance:
    # Copies from before swebench 5 have no column for the image.
    is_old = not row.keys() & {"image", "docker_image", "image_name"} and re.fullmatch(
        r".+__.+-\d+", row["instance_id"]
    )
    image = image_from_id("swebench", row["instance_id"]) if is_old else ""
    found = from_columns(row, "swebench", sections=("requirements", "interface"), image=image)
    return replace(found, pictures=_pictures(row.get("image_assets")))


def current_copy(dataset: str) -> str:
    """The copy of `dataset` that swebench 5 can grade. The `princeton-nlp` copies lack its test scripts."""
    moved = dataset.replace("princeton-nlp/", "SWE-bench/", 1)
    return moved if moved in NAMED.values() else dataset


def _pictures(assets: object) -> tuple[str, ...]:
    """The issue's own pictures. The other lists in `image_assets` belong to the fix and the hidden tests."""
    with suppress(ValueError):
        assets = json.loads(assets) if isinstance(assets, str) else assets
    urls = assets.get("problem_statement") if isinstance(assets, dict) else None
    return tuple(dict.fromkeys(url for url in urls if isinstance(url, str))) if isinstance(urls, list) else ()
