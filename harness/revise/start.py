"""The files that a revision starts from, and the patches that lead to them."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from evaluation.files import write_atomically
from gating.common.errors import UserError
from gating.workspace.patch import Patch
from harness.github.addresses import parse_remote
from harness.revise.branch import PullRequestBranch
from harness.revise.series import open_series
from harness.solve.checkout import Checkout
from harness.solve.record import Record
from harness.solve.solution import Base, Solution
from harness.solve.source import Source
from harness.solve.trust import must_withhold_logins


@dataclass(frozen=True)
class Start:
    """`tree` is the original base with `patches`, which together are `change`.

    `undos[n]` takes out all but the first n patches. The source had the first `exported` of them.
    """

    tree: Path
    patches: list[bytes]
    exported: int
    change: str
    undos: list[str]

    @classmethod
    def make(cls, tree: Path, patches: list[bytes], own: Patch) -> "Start":
        """Bring `tree` to the end of `patches`. Raises UserError if it does not fit them.

        The source may hold any number of them already. If a finished revision is repeated, it may hold that `own` too.
        """
        with open_series(tree, [*patches, own.text.encode()]) as series:
            series.move_folder_to(len(patches))
            change = series.diff(0, len(patches)).decode(errors="replace")
            undos = [series.undo(start, len(patches)) for start in range(len(patches) + 1)]
            return cls(tree, patches, min(series.applied, len(patches)), change, undos)

    def beyond_the_source(self, new: Patch) -> bytes:
        """One patch from the exported files to the end of the `new` one."""
        with open_series(self.tree, [*self.patches, new.text.encode()]) as series:
            return series.diff(self.exported)

    def with_whole_patch(self, solution: Solution) -> Solution:
        """Write the whole patch beside the new one, and the rest of it if the checkout has a part."""
        patches, folder = [*self.patches, solution.result.patch.text.encode()], solution.patch_file.parent
        with open_series(self.tree, patches) as series:
            write_atomically(folder / "whole.diff", series.diff(0))
        solution = replace(solution, whole_patch_file=folder / "whole.diff")
        if checkout := solution.base.checkout:
            with suppress(UserError), open_series(checkout, patches) as series:  # Applying will name the conflict.
                if 0 < series.applied < len(patches):
                    write_atomically(folder / "remaining.diff", series.diff(series.applied))
                    return replace(solution, remaining_patch_file=folder / "remaining.diff")
        return solution


def export_branch(record: Record, branch: PullRequestBranch, tree: Path) -> tuple[Source, bytes]:
    """Fill `tree` with the commit that the revision began on. Also returns the pull request's diff up to there."""
    commit = record.base.commit or branch.fetch_tip()
    original, change = branch.change_up_to(commit)
    notes = branch.clone.export(commit, tree)
    name = str(parse_remote(branch.clone.url) or branch.pull_request.repository)
    withhold = must_withhold_logins(branch.home, branch.clone, commit)
    source = Source(name, Base(original), tuple(notes), withhold_logins=withhold)
    if not record.repo:
        return source, change
    checkout = Checkout.at(record.repo)
    return replace(source, base=Base(original, checkout.root), package=checkout.package), change
