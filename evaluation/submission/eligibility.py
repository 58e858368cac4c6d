"""Whether a run may be submitted, and to which benchmark."""

import re
from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from evaluation.datasets.swe_bench import NAMED
from evaluation.formatting import name_some
from evaluation.predictions import Prediction, read_predictions
from evaluation.run_folder import RunFolder
from gating.common.errors import UserError

_SEARCHES_THE_WEB = re.compile(r":online\b|perplexity/|\bsonar\b|[-_]search\b|deep-?research|groq/compound", re.I)


def predictions_of(run: RunFolder, partial: bool) -> list[Prediction]:
    """A batch's predictions, sorted by id. Raises UserError if the batch is unfinished, unless `partial` is set."""
    if run.manifest.command != "batch":
        raise UserError(f"{run.path} was written by `srma {run.manifest.command}`. Only a batch can be submitted.")
    predictions = sorted(read_predictions(run.predictions_file), key=lambda prediction: prediction.instance_id)
    predicted = {prediction.instance_id for prediction in predictions}
    if not predicted:
        raise UserError(f"{run.path} has no predictions. Run its `srma batch` command again to resume it.")
    if strays := predicted - run.manifest.instances.keys():
        raise UserError(f"{run.predictions_file} has {name_some(strays)}, which the run lacks. Remove those lines.")
    if not partial and (missing := run.manifest.instances.keys() - predicted):
        raise UserError(f"{run.path} has no prediction for {name_some(missing)}. Resume it, or give --partial.")
    return predictions


def benchmark_of(dataset: str) -> str | None:
    """The benchmark's name, such as `verified`, if `dataset` is that benchmark or a file named after it."""
    words = re.findall(r"[a-z]+", PurePath(dataset).name.lower())
    return next((name for name, hub_id in NAMED.items() if dataset == hub_id or name in words), None)


def check_checklist(run: RunFolder, predictions: list[Prediction]) -> None:
    """Raise UserError for a run that breaks the leaderboard's checklist.

    The hidden tests and the hints need no check, because no setting can pass them to an agent.
    """
    settings = run.manifest.settings
    if settings.get("sandbox", "docker") != "docker":
        raise _breach(f"--sandbox {settings['sandbox']} let agents reach the network and this machine", "in Docker")
    if searching := [model for model in models_of(settings) if _SEARCHES_THE_WEB.search(model)]:
        raise _breach(f"{searching[0]} searches the web, where the solutions are", "with another model")
    if edited := {prediction.instance_id for prediction in set(predictions) - set(run.predictions())}:
        raise UserError(
            f"The prediction for {name_some(edited)} is not the one that the run made, so no trace shows it. "
            "Run the `srma batch` command again to restore predictions.jsonl."
        )


def own_code(settings: Mapping[str, Any]) -> list[str]:
    """The flags with which the run used its authors' own code or prompts. srma cannot vouch for those."""
    plugged_in = {
        "--gate": ":" in settings.get("gate", ""),
        "--verifier": settings.get("verifier"),
        "--prompts": settings.get("prompts"),
    }
    return [flag for flag, used in plugged_in.items() if used]


def models_of(settings: Mapping[str, Any]) -> list[str]:
    """Each model that could play a role, once, by its provider's name for it. Fallbacks are among them."""
    profiles = settings.get("profiles") or {}
    values = [value for name, value in settings.items() if (name == "model" or name.endswith("_model")) and value]
    names = [name.strip() for value in values for name in value.split(",")]
    for name in names:
        if (fallback := profiles.get(name, {}).get("fallback_model")) and fallback not in names:
            names.append(fallback)
    return list(dict.fromkeys(profiles.get(name, {}).get("name", name) for name in names))


def _breach(cause: str, how: str) -> UserError:
    return UserError(f"This run breaks the leaderboard's checklist: {cause}. Make a new run {how}.")
