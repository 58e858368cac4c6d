"""The scripts and plugins that a Python package declares. Installing fixes them, so no test sees a patch's edit."""

import re

from gating.suite.changes import Change

_MANIFEST = re.compile(r"(.*/)?(setup\.(py|cfg)|pyproject\.toml)")
_ENTRY_POINT = re.compile(rb"""([\w.-]+)["']? *= *["']?([a-zA-Z_][\w.]*:[a-zA-Z_][\w.]*)(?![\w.:/-])""")


def changed_entry_points(change: Change) -> list[str]:
    """The names of the entry points that `change` removes, or points at other code."""
    manifests = list(filter(_MANIFEST.fullmatch, change.patch.paths))
    before, after = (
        {entry for path in manifests for entry in _ENTRY_POINT.findall(files.get(path, b""))}
        for files in (change.before, change.after)
    )
    return sorted(name.decode() for name, _ in before - after)
