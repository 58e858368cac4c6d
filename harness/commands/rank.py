"""`srma rank`."""

from pathlib import Path
from typing import Annotated

import typer

from gating.common.errors import UserError
from harness.commands.options import with_settings
from harness.settings import Settings

_BATCH_SETTINGS = ("jobs", "disk_budget", "run_cost_limit", "run_token_limit")


@with_settings("suite", "models", "limits", "sandboxes", *_BATCH_SETTINGS, "examinations", "verifier", "seed")
def rank(
    settings: Settings,
    dataset: Annotated[str, typer.Option(help="A data set's name or file. Its hidden fields are never read.")],
    candidates: Annotated[
        list[Path], typer.Option(help="Lines of {instance_id, source, patch}, or a predictions file. Repeatable.")
    ],
    output: Annotated[Path, typer.Option(help="Where to write lines of {instance_id, source, risk, rank}.")],
    checks: Annotated[
        Path | None, typer.Option(help='Lines of {instance_id, kind: "patch" | "script", content}.')
    ] = None,
    predictions: Annotated[Path | None, typer.Option(help="Also write the winners here, as predictions.")] = None,
    instance: Annotated[list[str] | None, typer.Option(help="Rank only this instance. Repeatable.")] = None,
    split: Annotated[str, typer.Option(help="The data set's split.")] = "test",
) -> None:
    """Rank any agents' patches for each issue. With --model, an examiner breaks ties.

    The same command again ranks only the instances that failed, or whose candidates, checks or settings changed.
    """
    from agents.model.client import connect, preflight, price_warnings
    from agents.model.protocol import Role
    from agents.stop import Stopped
    from evaluation.datasets.load import load_instances
    from evaluation.formatting import name_some
    from harness.display.console import say, show
    from harness.rank.candidates import read_candidate_sets
    from harness.rank.output import check_outputs
    from harness.rank.run import rank_all
    from harness.sandboxes.backend import backend_for

    check_outputs([output, *filter(None, [predictions])], [Path(dataset), *candidates, *filter(None, [checks])])
    candidate_sets = read_candidate_sets(load_instances(dataset, split), candidates, checks, instance or ())
    models = None
    if settings.models.model or settings.models.examiner_model:
        unchecked = not all(candidate_set.checks for candidate_set in candidate_sets)
        roles: list[Role] = ["examiner", "check"] if unchecked else ["examiner"]
        preflight(settings.models, roles)
        for warning in price_warnings(settings.models, roles):
            say(warning)
        models = connect(settings.models)
    backend_for(settings.sandboxes).check()

    try:
        failed = rank_all(candidate_sets, settings, models, output, predictions)
    except Stopped as stopped:
        raise UserError(f"{stopped} Finished instances are in {output}, and the same command resumes.") from stopped
    if len(failed) < len(candidate_sets):
        show(f"Ranked {len(candidate_sets) - len(failed)} of {len(candidate_sets)} instances: {output}")
    if failed:
        raise UserError(f"Could not rank {name_some(failed)}. Run the same command again to retry only those.")
