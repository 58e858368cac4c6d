"""SWE-rebench, its leaderboard's sets, and SWE-rebench V2."""

from evaluation.datasets.instance import Instance, from_columns
from evaluation.files import Record


def matches(row: Record) -> bool:
    return "install_config" in row


def instance(row: Record) -> Instance:
    # The `requirements` column here is a list of pinned packages, and no part of the task.
    return from_columns(row, "rebench-v2" if "language" in row else "rebench", sections=("interface",))
