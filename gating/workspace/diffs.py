"""Converts between git trees and patches. Nothing here touches the files in the sandbox."""

import io
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from gating.workspace.git import GitError, PrivateGit, records_in, terminated
from gating.workspace.patch import MergeConflict, PatchError

_SPARE_INDEX = 'export GIT_INDEX_FILE=$GIT_DIR/spare-index\nrm -f "$GIT_INDEX_FILE"\n'

# Flags for `git apply`, strictest first. The last ignores context, as the official evaluator's `patch --fuzz=5` may.
_APPLY_FLAGS = ("", "--recount", "-C1 --ignore-whitespace", "-C0 --unidiff-zero --ignore-whitespace")

_MERGE_FILE = """
cd "$GIT_DIR"
if [[ "{base}" ]]; then git cat-file blob {base}; fi >base
git cat-file blob {ours} >ours
git cat-file blob {theirs} >theirs
git merge-file -q {flags} ours base theirs
git hash-object -w --stdin <ours
"""


@dataclass(frozen=True, order=True)
class PathChange:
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


def changes_between(git: PrivateGit, old: str, new: str) -> list[PathChange]:
    return changes_in(git.ask(f"git diff-tree -r -z {old} {new}"))


def changes_in(raw_diff: bytes) -> list[PathChange]:
    """Reads git's raw diff format."""
    listing = records_in(raw_diff)
    entries = zip(map(str.split, listing[::2]), listing[1::2], strict=True)
    return [PathChange(path, mode, blob, is_new=status == "A") for (_, mode, _, blob, status), path in entries]


def keep_index_of(git: PrivateGit, tree: str) -> None:
    """Save a copy of the index, which must hold `tree`. Copying it back is many times quicker than `git read-tree`."""
    git.run(f'[[ ! -f $GIT_DIR/index ]] || cp "$GIT_DIR/index" "$GIT_DIR/{tree}.index"')


def with_changes(git: PrivateGit, tree: str, changes: Iterable[PathChange]) -> str:
    return _write_tree(git, _spare_index_of(tree), changes)


def with_content(git: PrivateGit, change: PathChange, content: bytes) -> PathChange:
    return replace(change, blob=git.line("git hash-object -w --stdin", content))


def diff_text(git: PrivateGit, old: str, new: str) -> str:
    """The patch from one tree to another. A file whose part is not UTF-8 is given in git's binary form."""
    command = f"diff-tree -r -p --binary {old} {new}"
    patch = git.ask(f"git {command}")
    if _is_utf8(patch):
        return patch.decode()
    parts = zip(_by_file(patch), _by_file(git.run(f"git -c diff.srma.binary=true {command}")), strict=True)
    return b"".join(text if _is_utf8(text) else binary for text, binary in parts).decode()


def added_lines(git: PrivateGit, old: str, new: str) -> str:
    patch = git.run(f"git diff-tree -r -p -U0 {old} {new}").decode(errors="replace")
    return "\n".join(re.findall(r"^\+(?!\+\+ )(.*)", patch, re.M))


def read_files(git: PrivateGit, tree: str, paths: Collection[str]) -> dict[str, bytes]:
    """The content of those of `paths` that `tree` has. A link's content is the name of its target."""
    wanted = set(paths)
    pathspecs = shlex.join(sorted(wanted)) if len(wanted) <= 100 and "\ufffd" not in "".join(wanted) else ""
    listing = records_in(git.ask(f"git --literal-pathspecs ls-tree -rz {tree} -- {pathspecs}"))
    entries = (entry.split("\t", 1) for entry in listing)
    blobs = {name: details.split()[2] for details, path in entries if (name := printable(path)) in wanted}
    names = "".join(f"{blob}\n" for blob in blobs.values())
    batch = io.BytesIO(git.ask("git cat-file --batch", names.encode()) if blobs else b"")
    return {path: batch.read(int(batch.readline().split()[2]) + 1)[:-1] for path in blobs}


def search(git: PrivateGit, tree: str, word: str, pathspec: str) -> list[str]:
    found = git.ask(f"git grep -zlwF -e {shlex.quote(word)} {tree} -- {shlex.quote(pathspec)} || (($? == 1))")
    return [printable(path.removeprefix(f"{tree}:")) for path in records_in(found)]


def apply_exactly(git: PrivateGit, tree: str, text: str, flags: str = "") -> str:
    """Return `tree` with a patch applied. Raises PatchError."""
    script = f"{_spare_index_of(tree)}\ngit apply --cached {flags}\ngit write-tree"
    try:
        return git.ask(script, text.encode(errors="replace")).decode().strip()
    except GitError as error:
        raise PatchError(str(error)) from error


def apply_laxly(git: PrivateGit, tree: str, text: str) -> str:
    """Like `apply_exactly`, for a diff that lost its last newline, has wrong counts or was made on a nearby version."""
    if re.search(r"^\+\+\+ .*\r$", text, re.M):  # Even its headers end in CRLF, so it was saved that way.
        text = text.replace("\r\n", "\n")
    text = text if text.endswith("\n") else f"{text}\n"
    refusals = []
    for flags in _APPLY_FLAGS:
        try:
            return apply_exactly(git, tree, text, flags)
        except PatchError as refusal:
            refusals.append(refusal)
    raise refusals[0]


def merge_trees(git: PrivateGit, trees: Sequence[str], keep_both: bool) -> str:
    """Merge the `trees` base, ours and theirs. Raises MergeConflict.

    `git merge-tree` does the same, but the git of most benchmark images is too old to have it.
    """
    script = f"{_SPARE_INDEX}git read-tree -i -m --aggressive {' '.join(trees)}\ngit ls-files -z --unmerged"
    versions: dict[str, dict[str, tuple[str, str]]] = {}
    for entry in git.records(script):
        mode, blob, stage, path = re.split(r"[ \t]", entry, maxsplit=3)
        versions.setdefault(path, {})[stage] = (mode, blob)
    merged = {path: _merge_file(git, path, stages, keep_both) for path, stages in versions.items()}
    if conflicts := tuple(printable(path) for path, change in merged.items() if not change):
        raise MergeConflict(conflicts)
    return _write_tree(git, _SPARE_INDEX.splitlines()[0], filter(None, merged.values()))


def printable(path: str) -> str:
    """A file's name need not be UTF-8, but what goes into logs and prompts must be."""
    return path.encode(errors="surrogateescape").decode(errors="replace")


def _merge_file(git: PrivateGit, path: str, stages: dict[str, tuple[str, str]], keep_both: bool) -> PathChange | None:
    """Git numbers the `stages` 1 for the base, 2 for ours and 3 for theirs. Returns None for a conflict."""
    if "2" not in stages or "3" not in stages:  # One side deleted what the other changed.
        return None
    (base_mode, base), (our_mode, ours), (their_mode, theirs) = stages.get("1", ("", "")), stages["2"], stages["3"]
    flags = "--union --diff3" if keep_both else ""  # With --diff3, lines that two additions share are not folded.
    try:
        blob = git.line(_MERGE_FILE.format(base=base, ours=ours, theirs=theirs, flags=flags))
    except GitError:
        return None
    return PathChange(path, their_mode if our_mode == base_mode else our_mode, blob, is_new=False)


def _spare_index_of(tree: str) -> str:
    return f'{_SPARE_INDEX}cp "$GIT_DIR/{tree}.index" "$GIT_INDEX_FILE" 2>/dev/null || git read-tree {tree}'


def _write_tree(git: PrivateGit, choose_index: str, changes: Iterable[PathChange]) -> str:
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
