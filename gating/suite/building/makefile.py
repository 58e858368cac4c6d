"""Which files a repository's Makefile generates, and from what."""

import re
from typing import NamedTuple

from gating.workspace.workspace import Workspace

MAKEFILES = frozenset({"Makefile", "makefile", "GNUmakefile"})

_RULE = re.compile(r"^([\w%][\w%./+-]*):( [^=\n]*)?$", re.MULTILINE)


class Rule(NamedTuple):
    """`target` and `sources` may be patterns, in which % stands for any text."""

    target: str
    sources: list[str]
    has_recipe: bool
    is_phony: bool


def read_rules(workspace: Workspace) -> list[Rule]:
    """The rules of the snapshot's Makefile, if it has one. This resets `workspace`."""
    if MAKEFILES.isdisjoint(workspace.files()):
        return []
    workspace.reset()
    # Asked for a target that does not exist, make prints its rules and runs none of them.
    database = workspace.sandbox.run("make -pqr .no-such-target 2> /dev/null", limit=1 << 24).text
    return [
        Rule(found[1], (found[2] or "").partition("|")[0].split(), "\n\t" in entry, "#  Phony" in entry)
        for entry in database.split("\n\n")
        if "# Not a target" not in entry and (found := _RULE.search(entry)) and found[1] != "%"
    ]


def generated_among(files: frozenset[str], rules: list[Rule]) -> dict[str, set[str]]:
    """Each of `files` that a rule makes from others of them, with those others."""
    sources: dict[str, set[str]] = {}
    made = set()
    for rule in rules:
        pattern = re.compile(re.escape(rule.target).replace("%", "(.+)", 1))
        for match in filter(None, map(pattern.fullmatch, files if "%" in rule.target else files & {rule.target})):
            named = {source.replace("%", "".join(match.groups())) for source in rule.sources}
            if named <= files or "%" not in rule.target:
                sources.setdefault(match[0], set()).update(named & files)
                made.update([match[0]] * (rule.has_recipe and not rule.is_phony))
    return {target: sources[target] for target in sorted(made - MAKEFILES) if sources[target]}
