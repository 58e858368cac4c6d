"""A cached clone of a remote repository: where trees come from, and where pull requests are committed."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin

from filelock import FileLock

from gating.common.errors import UserError
from harness.github.addresses import parse_remote
from harness.github.server import Server
from harness.solve.git import HostGit, HostGitError, make_bare_repository
from harness.solve.paths import clone_folder

_GIVE_UP_WHEN_STALLED = (("http.lowSpeedLimit", "1"), ("http.lowSpeedTime", "120"))
_SUBMODULE_MODE = "160000"


class Clone:
    """A bare repository that solves running at the same time can share. It stores no remote and no token."""

    def __init__(self, url: str, server: Server) -> None:
        self.url, self.server = url, server
        folder = clone_folder(url)
        self._lock = FileLock(folder.with_suffix(".lock"))
        with self._lock:
            self.git = make_bare_repository(folder, [*_GIVE_UP_WHEN_STALLED, *server.git_config()])

    def fetch(self, ref: str) -> str:
        """The commit that a branch, tag or commit names now, fetched without its history. Raises UserError."""
        if ref.startswith(("-", "+", "^")) or self.git.ask("check-ref-format", "--allow-onelevel", ref) is None:
            raise UserError(f"{ref!r} cannot name a branch, a tag or a commit. Check --ref.")
        if self.git.resolve(ref) == ref:
            return ref
        try:
            return self.fetch_tip(self.url, ref)
        except HostGitError:
            self.fetch_history()  # Only the history can tell what a shortened commit id stands for.
        if commit := self.git.resolve(ref):
            return commit
        raise UserError(f"{self.url} has no branch, tag or commit {ref!r}. Check --ref.")

    def fetch_tip(self, url: str, ref: str) -> str:
        """Fetch `ref` from this repository or a fork. A clone that has the history keeps it. Raises GitError."""
        with self._lock:
            depth = [] if self.git("for-each-ref", "--count=1", "refs/heads") else ["--depth=1"]
            self.git("fetch", "--quiet", "--no-tags", *depth, "--", url, f"+{ref}:refs/srma/fetched")
            return self.git("rev-parse", "refs/srma/fetched^{commit}")

    def fetch_history(self) -> None:
        """Bring every branch and tag up to date, in full."""
        with self._lock:
            deepen = ["--unshallow"] if (self.git.folder / "shallow").exists() else []
            refs = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
            try:
                self.git("fetch", "--quiet", "--prune", *deepen, "--", self.url, *refs)
            except HostGitError as error:
                raise UserError(f"Could not fetch {self.url} ({error}). Check the network and GITHUB_TOKEN.") from None

    def is_on_branch(self, commit: str, branch: str) -> bool:
        """Whether `commit` is in the branch's history, as of the last `fetch_history`."""
        return self.git.ask("merge-base", "--is-ancestor", commit, f"refs/heads/{branch}") is not None

    def push_refusal(self, commit: str) -> HostGitError | None:
        """The error that pushing a new branch would get, or None. This is a dry run."""
        try:
            self.git("push", "--dry-run", "--force", "--", self.url, f"{commit}:refs/heads/srma/dry-run")
        except HostGitError as error:
            return error
        return None

    def export(self, commit: str, tree: Path) -> list[str]:
        """Write the commit's files to `tree`, with its submodules'. Returns a line on each one left empty."""
        with self._index_of(commit) as git:
            git("-c", "core.symlinks=true", f"--work-tree={tree}", "checkout-index", "--all")
        notes = []
        for path, url, pinned in self._submodules(commit):
            try:
                if (tree / path).resolve() != tree.resolve() / path:  # Possible where file names ignore case.
                    raise UserError("Its folder is a link.")
                submodule = Clone(self._over_http(url), self.server)
                notes += submodule.export(submodule.fetch(pinned), tree / path)
            except UserError as error:
                notes.append(f"The submodule {path} is left empty. {error}")
        return notes

    def tree_with(self, commit: str, patch_file: Path) -> str:
        """The id of the commit's tree after the patch. No file is checked out. Raises GitError."""
        with self._index_of(commit) as git:
            git("apply", "--cached", "--whitespace=nowarn", patch_file)
            return git("write-tree")

    @contextmanager
    def _index_of(self, commit: str) -> Iterator[HostGit]:
        """Git with a temporary index that holds `commit`, so that concurrent solves share no index."""
        with tempfile.TemporaryDirectory(prefix="srma-") as scratch:
            git = self.git.with_variables(GIT_INDEX_FILE=f"{scratch}/index")
            git("read-tree", commit)
            yield git

    def _submodules(self, commit: str) -> Iterator[tuple[str, str, str]]:
        """The path, URL and pinned commit of each."""
        listing = self.git.ask("config", "-z", "--list", "--blob", f"{commit}:.gitmodules") or ""
        config = dict(entry.partition("\n")[::2] for entry in listing.split("\0"))
        urls = {path: config.get(f"{key[:-4]}url", "") for key, path in config.items() if key.endswith(".path")}
        for entry in self.git.records("ls-tree", "-r", "-z", commit) if urls else ():
            details, _, path = entry.partition("\t")
            mode, _, pinned = details.split()
            if mode == _SUBMODULE_MODE:
                yield path, urls.get(path, ""), pinned

    def _over_http(self, url: str) -> str:
        """A submodule's full HTTP URL.

        Other transports are refused: they could read the user's disk or use SSH keys.
        """
        if url.startswith(("./", "../")):
            url = urljoin(f"{self.url}/", url)
        if url.startswith(("https://", "http://")):
            return url
        if (address := parse_remote(url)) and self.server.serves(address.host):
            return f"{self.server.web_url}/{address.path}.git"
        raise UserError("It is not served over HTTP. Check it out yourself, and use --repo.")
