"""A git repository of the harness's own inside a sandbox, over the same files as the agent's."""

import secrets
from collections.abc import Iterable

from gating.workspace.sandbox import Sandbox, SandboxError

_TIMEOUT = 900
_LIMIT = 256 << 20
_LARGEST_REMEMBERED = 256 << 10

# Git reads no configuration that an agent can change: not the repository's, the user's or the system's.
_PRELUDE = """
set -eo pipefail
export GIT_DIR={folder} GIT_WORK_TREE=$PWD GIT_CONFIG_NOSYSTEM=1 LC_ALL=C
export HOME=$GIT_DIR XDG_CONFIG_HOME=$GIT_DIR
exec 2>"$GIT_DIR.errors"
trap '(($? == 0)) || {{ printf "\\0"; cat "$GIT_DIR.errors"; }}' EXIT
"""

# The attributes outrank any .gitattributes, so bytes are stored as they are. Of a file's status only its size and time
# count, because the rest differs between an image and its containers.
_CREATE = """
mkdir -p "$GIT_DIR"/{objects/pack,refs,info}
echo 'ref: refs/heads/none' >"$GIT_DIR/HEAD"
echo '* -text -filter -ident -working-tree-encoding diff=srma' >"$GIT_DIR/info/attributes"
cat >"$GIT_DIR/config" <<END
[core]
abbrev = 12
checkStat = minimal
trustctime = false
compression = 1
[apply]
whitespace = nowarn
END
"""


class GitError(SandboxError):
    """A git command failed. Unless the caller catches this, the workspace counts as damaged and the sandbox as down."""


class PrivateGit:
    """Runs scripts in which `git` means this repository."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.folder = f'"$SRMA_DIR"/git-{secrets.token_hex(4)}'
        self._prelude = _PRELUDE.format(folder=self.folder)
        self._answers: dict[tuple[str, bytes], bytes] = {}
        self.run(_CREATE)

    def run(self, script: str, stdin: bytes = b"") -> bytes:
        """Return the whole of what `script` prints. Raises GitError as soon as one of its commands fails."""
        done = self.sandbox.run(self._prelude + script, timeout=_TIMEOUT, stdin=stdin, limit=_LIMIT)
        if done.timed_out or done.omitted:
            raise SandboxError("Git took too long, or printed too much, to take the changes from the sandbox.")
        if done.status:
            reason = done.output.rpartition(b"\0")[2][-2000:].decode(errors="replace")
            raise GitError(" ".join(reason.split()) or f"git ended with status {done.status}")
        return done.output

    def ask(self, script: str, stdin: bytes = b"") -> bytes:
        """Like `run`, for a script that depends only on objects that it names by id. A short answer is reused."""
        if (answer := self._answers.get((script, stdin))) is None:
            answer = self.run(script, stdin)
            if len(answer) <= _LARGEST_REMEMBERED:
                self._answers[script, stdin] = answer
        return answer

    def line(self, script: str, stdin: bytes = b"") -> str:
        return self.run(script, stdin).decode().strip()

    def records(self, script: str, records: Iterable[str] = ()) -> list[str]:
        """Run a script that reads and prints NUL-terminated records, such as paths."""
        return records_in(self.run(script, terminated(records)))


def records_in(output: bytes) -> list[str]:
    return output.decode(errors="surrogateescape").split("\0")[:-1]


def terminated(records: Iterable[str]) -> bytes:
    return "".join(f"{record}\0" for record in records).encode(errors="surrogateescape")
