"""Loading a gate or a verifier that the user wrote."""

import pkgutil
import runpy
from collections.abc import Callable, Iterable
from typing import Any

from gating.common.errors import UserError


def load_plugin(reference: str, kind: str, built_in: Iterable[str] = ()) -> Callable[..., Any]:
    """The callable that `FILE.py:NAME` or `MODULE:NAME` refers to. A file needs no installing beside srma."""
    source, _, name = reference.rpartition(":")
    if not source:
        raise UserError(f"Unknown {kind} {reference!r}: use {', '.join([*built_in, 'FILE.py:NAME'])} or MODULE:NAME.")
    try:
        plugin = runpy.run_path(source)[name] if source.endswith(".py") else pkgutil.resolve_name(reference)
    except Exception as error:  # It is the user's code, so it can raise anything.
        raise UserError(f"Cannot load the {kind} {reference} ({error!r}): check the file and the name.") from error
    if not callable(plugin):
        raise UserError(f"The {kind} {reference} cannot be called: name a function or a class.")
    return plugin  # type: ignore[no-any-return]
