"""What the official evaluator needs of a data set's rows."""

from collections.abc import Mapping

from evaluation.datasets.load import TEST_LISTS
from evaluation.files import Record
from gating.common.errors import UserError

_SINCE_SWEBENCH_5 = ("image", "eval_script", "log_parser", "eval_type")


def check_rows(rows: Mapping[str, Record]) -> None:
    """Raise UserError for the first row that the official evaluator could not grade."""
    for instance_id, row in rows.items():
        if missing := [
            column for column in _SINCE_SWEBENCH_5 if not (row.get(column) and isinstance(row[column], str))
        ]:
            raise UserError(
                f"{instance_id} has no {', '.join(missing)}, like rows from before swebench 5, and cannot be graded. "
                "Use a current copy of the data set, such as --dataset verified."
            )
        if missing := [column for column in TEST_LISTS if not isinstance(row.get(column), list | str)]:
            raise UserError(f"{instance_id} has no {', '.join(missing)}, and cannot be graded. Add its hidden tests.")


def for_swebench(row: Record) -> Record:
    """The columns that a grade depends on."""
    return {
        **{column: row[column] for column in ("instance_id", *_SINCE_SWEBENCH_5, *TEST_LISTS)},
        **{column: str(row.get(column) or "") for column in ("repo", "version")},
        "image_assets": row.get("image_assets"),
    }
