"""A Harbor agent that only applies a patch. `HarborGrader` copies this file beside the patch for Harbor to import."""

import json
from pathlib import Path
from typing import Any

from harbor.agents.base import BaseAgent

_HERE = Path(__file__).parent
_COMMIT = "git add -A && git -c user.name=srma -c user.email=srma@example.invalid commit -qn --allow-empty -m Patch"


class PatchDoesNotApply(Exception):
    pass


class ApplyPatch(BaseAgent):  # type: ignore[misc]
    @staticmethod
    def name() -> str:
        return "srma-apply-patch"

    def version(self) -> str:
        return "1"

    async def setup(self, environment: Any) -> None:
        await environment.exec("git config --global --add safe.directory '*'")

    async def run(self, instruction: str, environment: Any, context: Any) -> None:
        job = json.loads((_HERE / "job.json").read_bytes())
        task = Path(job["task"])
        if job["is_reference_fix"]:
            await environment.upload_dir(task / "solution", "/solution")
            await _must(environment, "bash /solution/solve.sh")
        else:
            root = (await _must(environment, job["find_root"])).splitlines()[-1]
            await environment.upload_file(_HERE / "patch.diff", "/tmp/srma.diff")
            applied = await environment.exec("git apply --whitespace=nowarn /tmp/srma.diff", cwd=root)
            if applied.return_code in (1, 128):  # Git's own refusals.
                raise PatchDoesNotApply(applied.stdout or applied.stderr)
            if applied.return_code:
                raise RuntimeError(f"git apply ended with status {applied.return_code}")
            if job["must_commit"]:
                await _must(environment, _COMMIT, cwd=root)
        # DeepSWE hands the commits to its verifier with this script, which Pier runs and Harbor does not know.
        if (task / "pre_artifacts.sh").is_file():
            await environment.upload_file(task / "pre_artifacts.sh", "/tmp/pre_artifacts.sh")
            await _must(environment, "bash /tmp/pre_artifacts.sh")


async def _must(environment: Any, command: str, cwd: str | None = None) -> str:
    done = await environment.exec(command, cwd=cwd)
    if done.return_code:
        raise RuntimeError(f"{command[:60]!r} ended with status {done.return_code}: {done.stdout or done.stderr}")
    return str(done.stdout)
