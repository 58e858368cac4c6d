"""The git repository that an agent finds in a sandbox: an ordinary one, with nothing from after the base commit."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from shlex import quote

from evaluation.datasets.checkout import Checkout
from gating.workspace.git import terminated
from gating.workspace.sandbox import Sandbox, SandboxError
from gating.workspace.shared_preparation import fill_once
from harness.sandboxes.images import UnfitImage

_TIMEOUT = 1800

IS_OURS = """{
    grep -qs '^# Made by srma' .git/info/attributes && [[ -f .git/index ]] &&
        (export GIT_DIR=.git; [[ $(git -c safe.directory='*' rev-list --all --reflog --count) == 1 ]] &&
            git -c safe.directory='*' diff-index --cached --quiet HEAD)
}"""
"""A condition in bash: `commit_files` made the repository, and nobody has staged or committed anything since."""

# The attributes keep every file's bytes as they are, and the fixed date gives all sandboxes the same commit. Objects
# are made elsewhere and arrive as one pack, since a layered file system is slow to make, copy and remove small files.
# An earlier repository of ours hands on its index and objects, so that only the changed files are read.
_COMMIT = """
mkdir "$SRMA_DIR/objects"
if {is_ours}; then cp -pR .git/index .git/objects/* "$SRMA_DIR/objects"; fi
rm -rf .git
git init -q --template= .
mkdir -p .git/info
printf '%s\\n' '* -text -filter -ident -working-tree-encoding' '# Made by srma' >.git/info/attributes
git config user.name srma
git config user.email srma@example.invalid
git config gc.auto 0
git config core.checkStat minimal
git config core.trustctime false
export GIT_OBJECT_DIRECTORY=$SRMA_DIR/objects
if [[ -f $GIT_OBJECT_DIRECTORY/index ]]; then
    cp -p "$GIT_OBJECT_DIRECTORY/index" .git/index
    git ls-files -z --deleted | git update-index --force-remove -z --stdin
fi
git -c core.compression=1 -c core.bigFileThreshold=1 {add}
export GIT_AUTHOR_DATE=2000-01-01T00:00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00:00Z
git update-ref HEAD "$(git commit-tree -m 'Base commit' "$(git write-tree)")"
echo HEAD | git pack-objects -q --revs --window=0 "$SRMA_DIR/objects/base"
for file in "$SRMA_DIR"/objects/base-*; do mv "$file" ".git/objects/pack/pack-${{file##*-}}"; done
rm -rf "$SRMA_DIR/objects"
"""

# Whatever is ignored, hidden or installed may have been built by the image.
_REMOVE_STALE = "git clean -fdq -e '.*' -e '*.egg-info' -e '*.so' -e node_modules -e target -e vendor -e venv -e env"

_NO_SUCH_COMMIT = 3

# Official images end with a commit called SWE-bench, which holds their set-up's edits and is the tree that is graded.
# Any other commit on top of the task's could be the fix. So could bytecode that was compiled from another tree.
_CHECK_OUT = """
target=$(git rev-parse -q --verify "$commit^{commit}" || git rev-parse -q --verify "origin/$commit^{commit}") || exit 3
if [[ $history ]] && git merge-base --is-ancestor "$target" HEAD; then
    git log --format=%s "$target..HEAD" | grep -qviE '^(SWE-bench|set-?up)$' || exit 0
fi
set -e
git reset -q --hard "$target"
find . -name .git -prune -o -name __pycache__ -prune -exec rm -rf {} +
if [[ ! $history ]]; then
    export GIT_{AUTHOR,COMMITTER}_{NAME=srma,EMAIL=srma@example.invalid,DATE=2000-01-01T00:00:00Z}
    git update-ref HEAD "$(git commit-tree -m 'Base commit' 'HEAD^{tree}')"
fi
echo moved
"""

# Every stored object must be reachable from HEAD or its tags. Counting names spares opening each object.
_HAS_NO_LATER_COMMITS = """
set -o pipefail
[[ -d .git && ! -s .git/objects/info/alternates && ! -d .git/modules ]] &&
    stored=$(git cat-file --batch-all-objects --batch-check='%(objectname)' | wc -l) &&
    reachable=$(git tag --merged HEAD | git rev-list --objects --missing=allow-any HEAD --stdin | wc -l) &&
    ((stored == reachable))
"""

# A new .git is filled with what HEAD reaches. Pruning the old one would mean knowing everywhere that git keeps things.
_PRUNE_LATER_COMMITS = """
past=.git-past
git init -q --bare --template= $past
[[ ! -f .git/shallow ]] || cp .git/shallow $past/
git for-each-ref --merged HEAD --format='%(objectname) %(refname)' refs/tags >$past/packed-refs
{ git rev-parse HEAD; cut -d' ' -f1 $past/packed-refs; } |
    git pack-objects -q --revs --window=0 --delta-base-offset $past/objects/pack/pack >/dev/null
git --git-dir=$past update-ref HEAD "$(git rev-parse HEAD)"
git --git-dir=$past config core.bare false
git --git-dir=$past config user.name srma
git --git-dir=$past config user.email srma@example.invalid
cp -p .git/index .git/sharedindex.* $past/ 2>/dev/null || true
[[ ! -d .git/info ]] || { mkdir $past/info; cp .git/info/{exclude,attributes} $past/info/ 2>/dev/null || true; }
git submodule --quiet foreach --recursive 'echo "$PWD/.git"' >$past/submodules 2>/dev/null || true
while IFS= read -r link; do rm -rf "$link"; done <$past/submodules
rm -rf .git $past/submodules
mv $past .git
git read-tree --reset HEAD
"""


def files_in(folder: Path | str) -> Iterator[str]:
    """The files and links under `folder`, as relative paths, less git's own and Python's caches."""
    for entry in os.scandir(folder):
        if entry.name in (".git", "__pycache__"):
            continue
        if entry.is_dir(follow_symlinks=False):
            yield from (f"{entry.name}/{path}" for path in files_in(entry.path))
        elif entry.is_symlink() or entry.is_file():
            yield entry.name


def commit_files(sandbox: Sandbox, paths: list[str]) -> None:
    """Make a repository whose one commit holds `paths`, even those that a .gitignore names."""
    script = _COMMIT.format(is_ours=IS_OURS, add="update-index --add --replace -z --stdin")
    fill_once(sandbox, "base commit", ".git", lambda: run_script(sandbox, script, paths))


def has_repository(sandbox: Sandbox) -> bool:
    return sandbox.run("[[ -d .git ]]").status == 0


def remove_stale_files(sandbox: Sandbox) -> None:
    """Remove what is left of an image's older copy of the project, if that copy had no .git to list its files."""
    run_script(sandbox, _REMOVE_STALE)


def check_out(sandbox: Sandbox, checkout: Checkout, image: str) -> bool:
    """Put the tree at the checkout's commit, and return whether it had to move. If so, prune the history next.

    Raises UnfitImage if the repository lacks the commit.
    """
    if not checkout.commit:
        return False
    variables = f"commit={quote(checkout.commit)} history={'yes' if checkout.history else ''}"
    done = sandbox.run(f"{variables}\n{_CHECK_OUT}", timeout=_TIMEOUT, limit=1000)
    if done.status == _NO_SUCH_COMMIT:
        raise missing_commit(checkout, image)
    if done.status:
        raise SandboxError(f"The task's commit could not be checked out: {' '.join(done.text.split())}")
    return done.text.endswith("moved\n")


def missing_commit(checkout: Checkout, image: str) -> UnfitImage:
    what = "base_commit" if checkout.history else "branch"
    return UnfitImage(f"No repository in {image} has the task's {what}, {checkout.commit}. Check the row's image.")


def has_no_later_commits(sandbox: Sandbox) -> bool:
    return sandbox.run(_HAS_NO_LATER_COMMITS, timeout=_TIMEOUT).status == 0


def prune_later_commits(sandbox: Sandbox) -> None:
    """Keep the history up to HEAD and its tags, and nothing else. A tree with no history gets one commit."""
    has_history = sandbox.run("[[ -e .git ]] && git rev-parse --verify HEAD").status == 0
    run_script(sandbox, _PRUNE_LATER_COMMITS if has_history else _COMMIT.format(is_ours="false", add="add -A"))


def run_script(sandbox: Sandbox, script: str, paths: Iterable[str] = ()) -> None:
    """Run a script that reads NUL-terminated `paths`. Raises SandboxError as soon as one of its commands fails."""
    done = sandbox.run(f"set -eo pipefail\n{script}", timeout=_TIMEOUT, stdin=terminated(paths), limit=1000)
    if done.status:
        raise SandboxError(f"The repository could not be prepared: {' '.join(done.text.split())}")
