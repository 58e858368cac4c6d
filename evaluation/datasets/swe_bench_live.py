"""SWE-bench-Live: the Python set, and MultiLang."""

from dataclasses import replace

from evaluation.datasets.instance import Instance, from_columns, image_from_id
from evaluation.files import Record


def matches(row: Record) -> bool:
    return "test_cmds" in row


def instance(row: Record) -> Instance:
    image = image_from_id("starryzhang", row["instance_id"])
    found = from_columns(row, "live" if "rebuild_cmds" in row else "live-python", image=image)
    return replace(found, fault="It needs a Windows container.") if "sweb.eval.win." in found.image else found
