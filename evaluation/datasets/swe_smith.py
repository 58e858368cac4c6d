"""SWE-smith. All the tasks of a repository share one image, and each task is a branch named after its id."""

import re
from dataclasses import replace

from evaluation.datasets.checkout import Checkout
from evaluation.datasets.instance import Instance, from_columns, text
from evaluation.files import Record


def matches(row: Record) -> bool:
    has_its_id = re.fullmatch(r".+__.+\.\w+\.\w+", row["instance_id"])  # OWNER__REPO.COMMIT.BUG
    return bool(has_its_id and "image_name" in row) or "swesmith" in text(row, "repo") + text(row, "image_name")


def instance(row: Record) -> Instance:
    # The branch's commits add the bug and remove the tests that show it, so its history holds both answers.
    return replace(from_columns(row, "smith"), checkout=Checkout(commit=row["instance_id"], history=False))
