"""What a run keeps about its inputs, so that it can be revised."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import TypeAdapter

from agents.task import Result
from evaluation.files import write_atomically
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError
from gating.suite.types import Check
from harness.solve.hint import without_hint
from harness.solve.issue import Issue
from harness.solve.solution import Base


@dataclass(frozen=True)
class Feedback:
    """`given` is what the user typed, and `text` is all that the model gets. `keys` name what it has from GitHub."""

    given: str = ""
    text: str = ""
    keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    """`repo` and `ref` are the flags of the solve. `pull_request` is the URL of the one that the run opened or revises.

    The last fields are a revision's: what it `revises`, and the results and `checks` of the `earlier` runs whose
    patches lie between `base` and its own. `broken_on_branch` are the tests that the pull request says it breaks.
    """

    issue: Issue
    base: Base = field(default_factory=Base)
    repo: Path | None = None
    ref: str | None = None
    hint: str = ""
    pull_request: str | None = None
    pushed_commit: str | None = None
    revises: str = ""
    feedback: Feedback = Feedback()
    earlier: tuple[Result, ...] = ()
    checks: tuple[Check, ...] = ()
    broken_on_branch: tuple[str, ...] = ()

    @property
    def earlier_faults(self) -> list[str]:
        """The broken tests and the linters' new complaints, as the last gate found them in the change so far."""
        shown = [result.evidence for result in self.earlier if result.evidence]
        return [*shown[-1].broken, *shown[-1].complaints] if shown else list(self.broken_on_branch)

    @property
    def known_broken(self) -> dict[str, int]:
        """The tests that the last gate found broken, each with the number of patches before the one that broke it.

        A pull request's commits count as one patch.
        """
        broken = dict.fromkeys(self.broken_on_branch, 0)
        for place, result in enumerate(self.earlier, bool(self.pull_request)):
            if result.evidence:
                broken = {test: broken.get(test, place) for test in result.evidence.broken}
        return broken

    def without_hint(self, result: Result) -> Result:
        return replace(result, lessons=tuple(without_hint(lesson, self.hint) for lesson in result.lessons))

    @staticmethod
    def load(folder: Path) -> "Record | None":
        """None unless `folder` is a run of one issue that has a record. srma 0.1 wrote none."""
        if not RunFolder.exists(folder) or len((run := RunFolder.open(folder)).manifest.instances) != 1:
            return None
        if not (path := _file_in(run)).exists():
            return None
        try:
            return TypeAdapter(Record).validate_python(json.loads(path.read_bytes()))
        except ValueError:
            raise UserError(f"{path} is damaged. Restore it, or start a new run.") from None

    def save(self, folder: Path) -> None:
        stored = TypeAdapter(Record).dump_python(self, mode="json", exclude=_HOLD_SIGNED_ADDRESSES)
        write_atomically(_file_in(RunFolder.open(folder)), json.dumps(stored, indent=2) + "\n")

    def changes_from(self, stored: "Record | None") -> list[str]:
        """How the user's request differs from the one that began the run."""
        if not stored:
            return []
        differs = {
            "it had another --hint": self.hint != stored.hint,
            f"it revises {stored.revises}": self.revises != stored.revises,
            "it had other feedback": self.feedback.given != stored.feedback.given,
        }
        return [change for change, applies in differs.items() if applies]


_HOLD_SIGNED_ADDRESSES = {"issue": {"rendered"}}


def _file_in(run: RunFolder) -> Path:
    [name] = run.manifest.instances
    return run.folder(name) / "inputs.json"
