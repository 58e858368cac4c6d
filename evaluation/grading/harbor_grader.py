"""Grades a Harbor task with Harbor itself: a trial whose agent applies the patch, followed by the task's verifier."""

import json
import shutil
import subprocess
import uuid
from pathlib import Path

from evaluation.datasets import harbor
from evaluation.digest import digest
from evaluation.files import Record, write_atomically
from evaluation.grading.grader import REPORT, GraderFault, is_reference_fix
from evaluation.grading.grades import Grade
from evaluation.grading.tool import LOG, ToolRunner
from evaluation.predictions import Prediction
from gating.common.errors import UserError

_OFFLINE = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}


class HarborGrader:
    """The task's own limits on time and memory hold, because Harbor reads them."""

    def __init__(self) -> None:
        self._tools = ToolRunner()

    def fault(self, row: Record) -> str:
        return harbor.instance(row).fault

    def digest(self, row: Record) -> str:
        folder: Path = row[harbor.FOLDER]
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        return digest([(path.relative_to(folder).as_posix(), digest(path.read_bytes())) for path in files])

    def start(self) -> None:
        if not shutil.which("harbor"):
            raise UserError("Harbor grades these tasks, and is not on the PATH. Run `uv tool install harbor`.")
        if subprocess.run(["docker", "compose", "version"], capture_output=True).returncode:
            raise UserError("Harbor needs `docker compose`. Install Docker's Compose plug-in.")

    def grade(self, row: Record, prediction: Prediction, logs: Path) -> Grade:
        task, trial = row[harbor.FOLDER], f"srma-{uuid.uuid4().hex[:12]}"
        verifier = harbor.read_config(task).get("verifier", {})
        job = {
            "task": str(task),
            "find_root": harbor.instance(row).checkout.find_script,
            "is_reference_fix": is_reference_fix(row, prediction),
            # A verifier in a container of its own is given the agent's commits, and not its files.
            "must_commit": verifier.get("environment_mode") == "separate" or "environment" in verifier,
        }
        write_atomically(logs / "job.json", json.dumps(job))
        write_atomically(logs / "patch.diff", prediction.model_patch)
        shutil.copy(Path(__file__).with_name("harbor_agent.py"), logs)
        command = ["harbor", "trial", "start", "--path", task, "--agent", "harbor_agent:ApplyPatch"]
        command += ["--trials-dir", logs.absolute(), "--trial-name", trial]
        self._tools.run(command, logs, _OFFLINE | {"PYTHONPATH": str(logs.absolute())})
        try:
            result = Path(shutil.copy(logs / trial / "result.json", logs / REPORT))
            return grade_from_trial(json.loads(result.read_bytes()))
        except (FileNotFoundError, ValueError, LookupError, TypeError) as error:
            raise GraderFault(f"Harbor left no result that can be read. See {logs / LOG}.") from error

    def close(self) -> None:
        self._tools.close()


def grade_from_trial(result: Record) -> Grade:
    """A reward of 1 resolves a task. DeepSWE's verifier gives -1 when it has crashed."""
    if failure := result["exception_info"]:
        kind = failure["exception_type"]
        if kind == "PatchDoesNotApply":
            return Grade("error", "The patch does not apply.")
        detail = f"Harbor gave {kind}: {' '.join(failure['exception_message'].split()):.300}"
        return Grade("error", detail, infrastructure=kind != "VerifierTimeoutError")
    rewards = result["verifier_result"]["rewards"]
    (reward,) = [rewards["reward"]] if "reward" in rewards else rewards.values()
    if reward < 0:
        return Grade("error", f"The task's verifier failed, with a reward of {reward:g}.", infrastructure=True)
    return Grade("resolved") if reward >= 1 else Grade("unresolved", f"The reward is {reward:g}.")
