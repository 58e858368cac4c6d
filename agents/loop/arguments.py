"""Reads a tool call's arguments, and repairs the slips of open models whose meaning is beyond doubt."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Arguments = TypeVar("Arguments", bound=BaseModel)

_MOST_REPAIRS = 50
_WANTS_A_LIST = ("list_type", "tuple_type", "set_type", "frozen_set_type")
_WANTS_AN_OBJECT = ("dict_type", "model_type", "dataclass_type")


def read_arguments(schema: type[Arguments], text: str) -> Arguments:
    """Raises ValidationError, for the faults that are left after the repairs.

    These are repaired: a raw line break in a string; a list or an object that was sent as a JSON string; a single
    item in place of a list; and a null for an argument that can be left out.
    """
    try:
        root = [json.loads(text.strip() or "{}", strict=False)]
    except (ValueError, RecursionError):
        return schema.model_validate_json(text)
    for _ in range(_MOST_REPAIRS):
        try:
            return schema.model_validate_json(json.dumps(root[0]))
        except ValidationError as error:
            if not any(_repair(root, fault) for fault in error.errors()):
                raise
    return schema.model_validate_json(json.dumps(root[0]))


def _repair(root: list[Any], fault: ErrorDetails) -> bool:
    """Change the value that `fault` points at, if there is a repair for it."""
    *parents, key = (0, *fault["loc"])
    holder: Any = root
    try:
        for parent in parents:
            holder = holder[parent]
        value = holder[key]
    except (LookupError, TypeError):
        return False
    if value is None and isinstance(holder, dict):
        del holder[key]
    elif fault["type"] in _WANTS_A_LIST + _WANTS_AN_OBJECT and isinstance(decoded := _decoded(value), list | dict):
        holder[key] = decoded
    elif fault["type"] in _WANTS_A_LIST and _is_one_item(value):
        holder[key] = [value]
    else:
        return False
    return True


def _decoded(value: Any) -> Any:
    try:
        return json.loads(value, strict=False) if isinstance(value, str) else None
    except (ValueError, RecursionError):
        return None


def _is_one_item(value: Any) -> bool:
    """A string with a bracket, a comma or a line break may be a list that went wrong."""
    return isinstance(value, dict) or (isinstance(value, str) and bool(value) and not set(value) & set("[{,\n"))
