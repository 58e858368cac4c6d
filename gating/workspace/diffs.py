"""Between git trees and patches. Nothing here touches the files in the sandbox."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from gating.workspace.git import GitError, PrivateGit, terminated
from gating.workspace.patch import MergeConflict, PatchError

_SPARE_INDEX = 'export GIT_INDEX_FILE=$GIT_DIR/spare-index\nrm -f "$GIT_INDEX_FILE"\n'

# From exact to as lax as the official evaluator's `patch --fuzz=5`, which may disregard all context.
_EVER_LAXER = ("", "--recount", "-C1 --ignore-whitespace", "-C0 --unidiff-zero --ignore-whitespace")

_MERGE_FILE = """
cd "$GIT_DIR"
git cat-file blob {base} >base
git cat-file blob {ours} >ours
git cat-file blob {theirs} >theirs
git merge-file -q ours base theirs
git hash-object -w --stdin <ours
"""


@dataclass(frozen=True, order=True)
class Change:
    """What one path becomes."""

    path: str
    mode: str
    blob: str
    is_new: bool

    @property
    def is_removal(self) -> bool:
        return not int(self.mode)

    @property
    def entry(self) -> str:
        """As `git update-index --index-info` reads it."""
        return f"{self.mode} {self.blob}\t{self.path}"


def changes_between(git: PrivateGit, old: str, new: str) -> list[Change]:
    return read_changes(git, f"git diff-tree -r -z {old} {new}")


def read_changes(git: PrivateGit, script: str) -> list[Change]:
    """Run a script that prints git's raw diff format."""
    listing = git.records(script)
    entries = zip(map(str.split, listing[::2]), listing[1::2], strict=True)
    return [Change(path, mode, blob, is_new=status == "A") for (_, mode, _, blob, status), path in entries]


def keep_index_of(git: PrivateGit, tree: str) -> None:
    """Keep the index, which must hold `tree`. A copy of it is many times quicker to come by than `git read-tree`."""
    git.run(f'[[ ! -f $GIT_DIR/index ]] || cp "$GIT_DIR/index" "$GIT_DIR/{tree}.index"')


def with_changes(git: PrivateGit, tree: str, changes: Iterable[Change]) -> str:
    return _write_tree(git, _spare_index_of(tree), changes)


def diff_text(git: PrivateGit, old: str, new: str) -> str:
    """The patch from one tree to another. A file whose part is not UTF-8 is given in git's binary form."""
    command = f"diff-tree -r -p --binary {old} {new}"
    patch = git.run(f"git {command}")
    if _is_utf8(patch):
        return patch.decode()
    parts = zip(_by_file(patch), _by_file(git.run(f"git -c diff.srma.binary=true {command}")), strict=True)
    return b"".join(text if _is_utf8(text) else binary for text, binary in parts).decode()


def added_lines(git: PrivateGit, old: str, new: str) -> str:
    patch = git.run(f"git diff-tree -r -p -U0 {old} {new}").decode(errors="replace")
    return "\n".join(re.findall(r"^\+(?!\+\+ )(.*)", patch, re.M))


def apply_exactly(git: PrivateGit, tree: str, text: str, flags: str = "") -> str:
    """Return `tree` with a patch applied. Raises PatchError."""
    script = f"{_spare_index_of(tree)}\ngit apply --cached {flags}\ngit write-tree"
    try:
        return git.line(script, text.encode(errors="replace"))
    except GitError as error:
        raise PatchError(str(error)) from error


def apply_laxly(git: PrivateGit, tree: str, text: str) -> str:
    """Like `apply_exactly`, for a diff that lost its last newline, has wrong counts or was made on a nearby version."""
    if re.search(r"^\+\+\+ .*\r$", text, re.M):  # Even its headers end in CRLF, so it was saved that way.
        text = text.replace("\r\n", "\n")
    text = text if text.endswith("\n") else f"{text}\n"
    refusals = []
    for flags in _EVER_LAXER:
        try:
            return apply_exactly(git, tree, text, flags)
        except PatchError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def merge_trees(git: PrivateGit, base: str, ours: str, theirs: str) -> str:
    """Merge as `git merge-tree` would, which the git of most benchmark images predates. Raises MergeConflict."""
    script = f"{_SPARE_INDEX}git read-tree -i -m --aggressive {base} {ours} {theirs}\ngit ls-files -z --unmerged"
    versions: dict[str, list[tuple[str, str]]] = {}
    for entry in git.records(script):
        mode, blob, _, path = re.split(r"[ \t]", entry, maxsplit=3)
        versions.setdefault(path, []).append((mode, blob))
    merged = {path: _merge_file(git, path, sides) for path, sides in versions.items()}
    if conflicts := tuple(printable(path) for path, change in merged.items() if not change):
        raise MergeConflict(conflicts)
    return _write_tree(git, _SPARE_INDEX.splitlines()[0], filter(None, merged.values()))


def printable(path: str) -> str:
    """A file's name need not be UTF-8, but what goes into logs and prompts must be."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _merge_file(git: PrivateGit, path: str, sides: list[tuple[str, str]]) -> Change | None:
    if len(sides) < 3:  # Both added it, or one deleted what the other changed.
        return None
    (base_mode, base), (our_mode, ours), (their_mode, theirs) = sides
    try:
        blob = git.line(_MERGE_FILE.format(base=base, ours=ours, theirs=theirs))
    except GitError:
        return None
    return Change(path, their_mode if our_mode == base_mode else our_mode, blob, is_new=False)


def _spare_index_of(tree: str) -> str:
    return f'{_SPARE_INDEX}cp "$GIT_DIR/{tree}.index" "$GIT_INDEX_FILE" 2>/dev/null || git read-tree {tree}'


def _write_tree(git: PrivateGit, choose_index: str, changes: Iterable[Change]) -> str:
    entries = terminated(change.entry for change in changes)
    return git.line(f"{choose_index}\ngit update-index -z --index-info\ngit write-tree", entries)


def _by_file(patch: bytes) -> list[bytes]:
    return re.split(rb"(?m)^(?=diff --git )", patch)


def _is_utf8(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True
