"""Takes the snapshot of a sandbox's files, records their changes as a git tree, and restores a tree."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from gating.workspace import diffs
from gating.workspace.file_names import CACHE_FOLDERS, COMPILED_FILES
from gating.workspace.git import GitError, PrivateGit, terminated
from gating.workspace.shared_preparation import fill_once

_CACHES = ("__pycache__/", "*.py[co]", ".pytest_cache/", ".mypy_cache/", ".ruff_cache/", ".hypothesis/", ".tox/")
_CACHE = re.compile(r"__pycache__/|\.py[co]$")

_REPOSITORY_GIT = """repository_git() { GIT_DIR=.git git -c safe.directory='*' "$@"; }\n"""

# The repository's own index already holds the hash of every file, so copying it saves reading them all. That is sound
# only if it describes the bytes on disk: no conversions, no submodules, no entries that git was told not to look at.
# The contents are copied, because the agent may delete .git. From packs, only the current files are copied.
_COPY_INDEX = """
if [[ $(head -c 7 .git/info/attributes) != '* -text' ]]; then
    repository_git grep -q --cached -E 'text|crlf|eol|filter|ident|encoding' -- '*.gitattributes' && exit 1
fi
repository_git config --get-regexp '^(core.(autocrlf|splitindex|sparsecheckout)|extensions)' && exit 1
[[ $(repository_git ls-files -v -s | cut -c1-4 | sort -u | tr -d '\\n') =~ ^(H\\ 1[02])+$ ]] || exit 1
if compgen -G '.git/objects/pack/*.pack' || [[ -s .git/objects/info/alternates ]]; then
    {
        repository_git ls-files -s | cut -d' ' -f2
        repository_git ls-tree -r -d HEAD | cut -f1 | sed -n 's/.* tree //p' || true # Or each would be written anew.
    } |
        GIT_ALTERNATE_OBJECT_DIRECTORIES=.git/objects git pack-objects -q --window=0 "$GIT_DIR/objects/pack/pack"
else
    for digit in {0..9} {a..f}; do # Side by side, since on a layered file system the time goes in waiting.
        compgen -G ".git/objects/$digit?" || continue
        cp -R .git/objects/$digit? "$GIT_DIR/objects/" &
        copies+=" $!"
    done
    for copy in $copies; do wait "$copy"; done
fi
cp -p .git/index "$GIT_DIR/index"
"""

_EXISTING = """
while IFS= read -r -d '' path; do
    if [[ -f $path || -L $path ]]; then printf '%s\\0' "$path"; fi
done
"""

_CONTENTS = """
while IFS= read -r -d '' path; do
    if [[ -f $path ]]; then tr -d '\\0\\r' <"$path"; fi
    printf '\\0'
done
"""

# Two lists of patterns are fixed with the snapshot, so that no later edit to a .gitignore changes them. "ignored" has
# the project's patterns. "untouched" has caches, and the ignored files that were there already, such as build products.
_NEW = 'git ls-files -z --others --exclude-from="$GIT_DIR/untouched"'
_NEW_UNIGNORED = f'{_NEW} --exclude-from="$GIT_DIR/ignored"'
_IGNORED = 'git ls-files -z --others --ignored --directory --exclude-from="$GIT_DIR/ignored"'
_LESS_BUILD_CACHES = shlex.join(f"--exclude={name}" for name in (*COMPILED_FILES, *(f"{f}/" for f in CACHE_FOLDERS)))

# With this threshold, new contents go into one pack rather than a file each.
_ADD = "git -c core.bigFileThreshold=1 update-index --add --replace -z --stdin"

# A source's bytecode is removed with it. Python reuses bytecode if the source's size and time in whole seconds are
# unchanged, and that can happen when two patches are applied within a second.
_REMOVE = """
while IFS= read -r -d '' path; do
    path=./$path
    if [[ $path == *.py ]]; then
        name=${path##*/} cache=${path%/*}/__pycache__
        if [[ -d $cache ]]; then rm -f "$cache/${name%py}"*pyc; rmdir "$cache" || true; fi
    fi
    if [[ -e $path || -L $path ]]; then rm -rf "$path"; fi
    folder=${path%/*}
    while [[ $folder != . ]] && rmdir "$folder"; do folder=${folder%/*}; done
done
"""

# A file that one run generated must not serve the next, so new files go even if they are ignored. Ignored build caches
# stay. Any link that has replaced a folder goes too, so that no later removal can follow it.
_REMOVE_NEW = f"""
{_NEW} >"$GIT_DIR/stale"
if [[ -s $GIT_DIR/stale ]]; then
    {{ {_NEW_UNIGNORED}; {_NEW} {_LESS_BUILD_CACHES}; }} >"$GIT_DIR/stale"
    {{ {_REMOVE} }} <"$GIT_DIR/stale"
fi
"""

# The changes that take the index, and then the files, to a tree. This is quicker than `git read-tree`.
_TO_REACH = "git diff-index -R -z --cached {tree}\ngit diff-index -R -z {tree}"

# Reads index entries, and makes both the index and the files agree with them. The mode of a removed file is 000000.
_WRITE = f"""
paths_of() {{
    while IFS= read -r -d '' entry; do
        if [[ $entry == $1 ]]; then printf '%s\\0' "${{entry#*$'\\t'}}"; fi
    done <"$GIT_DIR/entries"
}}
cat >"$GIT_DIR/entries"
paths_of '*' | {{ {_REMOVE} }}
git update-index -z --index-info <"$GIT_DIR/entries"
paths_of '1*' | git checkout-index -f -u -z --stdin
"""


def take_snapshot(git: PrivateGit) -> str:
    """Record the tracked files and all others that are not ignored, fix what counts as ignored, and return the tree."""
    fill_once(git.sandbox, "snapshot", git.folder, lambda: _store_files(git))
    return git.line('cat "$GIT_DIR/snapshot"')


def new_files(git: PrivateGit) -> tuple[list[str], set[str]]:
    """The paths that are not recorded yet, and those among them that the project ignores."""
    new = git.records(_NEW)
    return new, set(new).difference(git.records(_NEW_UNIGNORED) if new else ())


def is_nested_repository(untracked_path: str) -> bool:
    return untracked_path.endswith("/")


def record(git: PrivateGit, new_paths: Sequence[str]) -> str:
    """Return the tree of the known files as they are now, together with `new_paths`."""
    changes = diffs.changes_in(git.run("git diff-files -z"))
    if deleted := [change.path for change in changes if change.is_removal]:
        git.records("git update-index --force-remove -z --stdin", deleted)
    present = [change.path for change in changes if not change.is_removal]
    return git.line(f"{_ADD}\ngit write-tree", terminated([*present, *new_paths]))


def restore(git: PrivateGit, tree: str) -> None:
    """Make the files those of `tree`, touching only the files that differ."""
    listed = diffs.changes_in(git.run(f"{{ {_REMOVE_NEW} }} &\n{_TO_REACH.format(tree=tree)}\nwait $!"))
    if changes := sorted({change.path: change for change in listed}.values()):
        git.records(_WRITE, (change.entry for change in changes))


def _store_files(git: PrivateGit) -> None:
    _store_tracked_files(git)
    _add_patterns(git, "untouched", _CACHES)
    _add_patterns(git, "ignored", _ignore_patterns(git, git.records("git ls-files -z -- '*.gitignore'")))
    others = git.records(_NEW_UNIGNORED)
    tree = record(git, [path for path in others if not is_nested_repository(path)])
    present = [*filter(is_nested_repository, others), *git.records(_IGNORED)]
    _add_patterns(git, "untouched", (f"/{_literal(path)}" for path in present if not _CACHE.search(path)))
    diffs.keep_index_of(git, tree)
    git.run(f'echo {tree} >"$GIT_DIR/snapshot"')


def _store_tracked_files(git: PrivateGit) -> None:
    try:
        git.run(_REPOSITORY_GIT + _COPY_INDEX)
    except GitError:
        tracked = []
        with suppress(GitError):  # There may be no repository.
            tracked = git.records(f"{_REPOSITORY_GIT}repository_git ls-files -z | {_EXISTING}")
        git.records(_ADD, tracked)
    git.run("git write-tree --missing-ok")


def _add_patterns(git: PrivateGit, name: str, patterns: Iterable[str]) -> None:
    git.run(f'cat >>"$GIT_DIR/{name}"', "".join(f"{line}\n" for line in patterns).encode(errors="surrogateescape"))


def _ignore_patterns(git: PrivateGit, tracked: Sequence[str]) -> Iterator[str]:
    """The patterns of all ignore files as one list, rewritten to hold from the root, with deeper files overriding."""
    sources = sorted((path for path in tracked if f"/{path}".endswith("/.gitignore")), key=len)
    folders = ["", *(path.removesuffix(".gitignore") for path in sources)]
    for folder, text in zip(folders, git.records(_CONTENTS, [".git/info/exclude", *sources]), strict=True):
        for line in text.removeprefix("\ufeff").split("\n"):
            if line.strip() and not line.startswith("#"):
                yield _rooted(line, folder)


def _rooted(line: str, folder: str) -> str:
    if not folder:
        return line
    negation, pattern = ("!", line[1:]) if line.startswith("!") else ("", line)
    is_anchored = "/" in pattern.rstrip(" /")
    return f"{negation}/{_literal(folder)}{pattern.removeprefix('/') if is_anchored else f'**/{pattern}'}"


def _literal(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)
