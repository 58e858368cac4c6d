"""Which tree of an image a task is about."""

from dataclasses import dataclass
from shlex import quote

# A commit tells the task's repository from any other in the image. Without one, a search counts only if it finds
# exactly one repository, and a folder that is no repository will do.
_FIND = r"""
take() {
    cd "$1" && [[ $PWD != / && $(ls -A) ]] || return
    local top=$(git rev-parse --show-toplevel)
    if [[ $commit ]]; then
        git cat-file -e "$commit^{commit}" || git cat-file -e "origin/$commit^{commit}" || return
    elif [[ ! $top && $2 != or_plain_folder ]]; then
        return
    fi
    echo "${top:-$PWD}"
    exit 0
}
exec 2>/dev/null
workdir=$PWD
[[ $root ]] && take "$root"
take /testbed or_plain_folder
take "$workdir"
take /app
for base in "$workdir" /; do
    found=$(find "$base" -maxdepth 4 \( -path /proc -o -path /sys -o -name '.?*' \) -prune -name .git -print)
    if [[ $found && ($commit || $found != *$'\n'*) ]]; then
        while IFS= read -r git; do take "${git%/.git}"; done <<<"$found"
    fi
    [[ $base == "$HOME" ]] || take "$base" or_plain_folder
done
exit 1
"""


@dataclass(frozen=True)
class Checkout:
    """`root` is where to look first for the repository, relative to the image's working directory.

    `commit` is a hash or a branch, and empty means whatever the image has checked out. Without `history`, the agent
    gets the commit's files alone.
    """

    root: str = ""
    commit: str = ""
    history: bool = True

    @property
    def find_script(self) -> str:
        """Bash, to run in the image's working directory. It prints the repository's folder, or exits with 1."""
        return f"root={quote(self.root)} commit={quote(self.commit)}\n{_FIND}"
