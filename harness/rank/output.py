"""The files that a ranking writes. A later run adds to them, and skips the instances that are up to date."""

import json
import os
import shutil
import threading
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from agents.model.options import Limits
from evaluation.digest import digest
from evaluation.files import Record, read_records, write_atomically
from evaluation.predictions import Prediction, read_predictions, write_predictions
from gating.common.errors import UserError
from harness.rank.candidates import CandidateSet
from harness.rank.conversations import Conversations
from harness.rank.scoring import RankedPatch


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Raise UserError now for a file that could not be written later, or that would replace another."""
    taken = {path.resolve() for path in inputs}
    for path in outputs:
        if path.resolve() in taken:
            raise UserError(f"{path} is named twice, and would be overwritten. Choose another file to write.")
        taken.add(path.resolve())
        folder = next(parent for parent in path.absolute().parents if parent.exists())
        if (path.exists() and not path.is_file()) or not folder.is_dir() or not os.access(folder, os.W_OK):
            raise UserError(f"Cannot write {path}. Name a file in a folder that you can write to.")


class RankingOutput:
    """The `ranking` file, and the `predictions` file of winners if one is wanted. `save` is thread-safe.

    A hidden state file beside `ranking` holds each instance's winning patch, and a digest of its inputs, its lines and
    `method`. `method` is a JSON value with everything else that the ranks depend on.
    """

    def __init__(self, ranking: Path, predictions: Path | None, method: object) -> None:
        self._ranking, self._predictions, self._method = ranking, predictions, method
        self._state_file = ranking.with_name(f".{ranking.name}.state")
        logs = ranking.with_name(f".{ranking.name}.logs")
        if not ranking.exists():
            shutil.rmtree(logs, ignore_errors=True)
        self.conversations = Conversations(logs)
        self._saving = threading.Lock()
        self.lines: dict[str, list[Record]] = {}
        for line in read_records(ranking) if ranking.exists() else ():
            if not isinstance(line.get("instance_id"), str) or "rank" not in line:
                raise UserError(f"{ranking} holds something other than a ranking. Give another --output.")
            self.lines.setdefault(line["instance_id"], []).append(line)
        states = read_records(self._state_file) if self.lines and self._state_file.exists() else []
        self._states = {state["instance_id"]: state for state in states}
        earlier = read_predictions(predictions) if self.lines and predictions and predictions.exists() else []
        self._winners = {prediction.instance_id: prediction.model_patch for prediction in earlier}
        self._winners |= {name: state["winner"] for name, state in self._states.items()}

    def is_up_to_date(self, candidates: CandidateSet, limits: Limits) -> bool:
        state = self._states.get(candidates.instance.id, {})
        return state.get("digest") == self._digest(candidates) and state.get("cut_short_by") in (None, asdict(limits))

    def save(
        self, candidates: CandidateSet, ranked: Sequence[RankedPatch], order: Sequence[str], cut_short_by: Limits | None
    ) -> None:
        """Replace one instance's lines. `order` has the ids of the instances in the order that the files list them."""
        name, winner = candidates.instance.id, candidates.patches[ranked[0].source]
        with self._saving:
            self.lines[name], self._winners[name] = list(map(asdict, ranked)), winner
            self.lines = {each: self.lines[each] for each in order if each in self.lines}
            self._states[name] = {"instance_id": name, "digest": self._digest(candidates), "winner": winner}
            self._states[name]["cut_short_by"] = cut_short_by and asdict(cut_short_by)
            _write_lines(self._ranking, [line for lines in self.lines.values() for line in lines])
            _write_lines(self._state_file, list(self._states.values()))
            self.write_winners()

    def write_winners(self) -> None:
        if self._predictions and self.lines:
            names = [name for name in self.lines if name in self._winners]
            write_predictions(self._predictions, (Prediction(name, "srma-rank", self._winners[name]) for name in names))

    def digest_of_inputs(self, candidates: CandidateSet) -> str:
        instance, checks = candidates.instance, [(check.kind, check.content) for check in candidates.checks]
        task = [instance.id, instance.issue, instance.image, instance.checkout.commit]
        return digest([self._method, task, list(candidates.patches.items()), checks])

    def _digest(self, candidates: CandidateSet) -> str:
        return digest([self.digest_of_inputs(candidates), self.lines.get(candidates.instance.id)])


def _write_lines(path: Path, records: Sequence[Record]) -> None:
    write_atomically(path, "".join(json.dumps(record) + "\n" for record in records))
