"""Ranks the candidates of many instances at once, and saves each instance as it finishes."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from importlib import metadata
from pathlib import Path

from agents.budget import Budget
from agents.model.protocol import Models
from agents.stop import Stop, Stopped
from evaluation.digest import digest
from evaluation.files import exclusive_lock
from evaluation.formatting import counted
from gating.common.errors import UserError
from harness.display.progress import progress_display
from harness.portable_settings import PortableSettings
from harness.rank.candidates import CandidateSet
from harness.rank.output import RankingOutput
from harness.rank.scoring import CandidateRuns, CandidateScorer, rank_patches
from harness.run_limits import run_budget, worst_case
from harness.sandboxes.backend import backend_for
from harness.settings import Settings, catalogue

_STOPS_EVERY_INSTANCE = (Stop.INTERRUPTED, Stop.RUN_LIMIT, Stop.OUT_OF_CREDIT, Stop.MODEL_REJECTED)
_OUTAGE = 3
"""This many provider errors, with no instance ranked between them, end the run."""


def rank_all(
    candidate_sets: Sequence[CandidateSet],
    settings: Settings,
    models: Models | None,
    ranking: Path,
    winners: Path | None,
) -> list[str]:
    """Rank the instances that `ranking` lacks or has out of date. Returns the ids of those that failed.

    Raises Stopped or KeyboardInterrupt for a cause that would stop every instance, such as a refused key.
    """
    with exclusive_lock(ranking.with_name(f".{ranking.name}.lock"), ranking):
        output = RankingOutput(ranking, winners, _method(settings))
        ranking.touch()  # A run that stops before its first instance still points the user to this file.
        output.write_winners()
        return _rank_outdated(candidate_sets, settings, models, output, ranking)


def _rank_outdated(
    candidate_sets: Sequence[CandidateSet],
    settings: Settings,
    models: Models | None,
    output: RankingOutput,
    ranking: Path,
) -> list[str]:
    order = list(dict.fromkeys([*output.lines, *(each.instance.id for each in candidate_sets)]))
    # Instances that share an image run in a row, so that the image is pulled once.
    left = sorted(
        (each for each in candidate_sets if not output.is_up_to_date(each, settings.limits)),
        key=lambda each: each.instance.image,
    )
    budget, failed, provider_errors = run_budget(settings.batch), [], 0
    for usage in output.conversations.usages():
        budget.carry_over(usage)

    def rank_one(candidates: CandidateSet) -> None:
        budget.check()
        if candidates.instance.fault:
            raise UserError(candidates.instance.fault)
        with hold_image(candidates.instance.image, budget.check):
            log = output.conversations.log(output.digest_of_inputs(candidates), progress.sink)
            own_budget = Budget(settings.limits, budget)
            own_budget.count_earlier_calls(log)
            runs = CandidateScorer(candidates, settings, own_budget, log, models).score()
        limit = _limit_reached(own_budget)
        for note in _notes(runs, limit):
            progress.note(f"{candidates.instance.id}: {note}")
        output.save(candidates, rank_patches(candidates, runs), order, settings.limits if limit else None)

    backend = backend_for(settings.sandboxes)
    with (
        progress_display("Ranking", len(left), settings.batch.jobs or backend.default_jobs()) as progress,
        backend.images(ranking, settings.batch.disk_budget, progress.note) as hold_image,
        ThreadPoolExecutor(progress.tally.jobs) as threads,
    ):
        if kept := len(order) - len(left):
            progress.note(f"Keeping the earlier ranks of {counted(kept, 'instance')} in {ranking}.")
        if models and left:
            progress.note(worst_case(len(left), settings.limits.cost_limit, settings.batch.run_cost_limit))
        try:
            jobs = {threads.submit(copy_context().run, rank_one, each): each.instance.id for each in left}
            for job in as_completed(jobs):
                error = job.exception()
                reason = error.reason if isinstance(error, Stopped) else None
                provider_errors = provider_errors + (reason is Stop.PROVIDER_ERROR) if error else 0
                if error and (reason in _STOPS_EVERY_INSTANCE or provider_errors == _OUTAGE):
                    raise error
                if error:
                    failed.append(jobs[job])
                    cause = error if isinstance(error, Stopped | UserError) else repr(error)
                    progress.note(f"{jobs[job]} was not ranked: {cause}")
                progress.advance("failed" if error else "ranked")
        finally:
            budget.cancel(Stopped(Stop.INTERRUPTED))
    return failed


def _notes(runs: CandidateRuns, limit: Stopped | None) -> Iterator[str]:
    for source, reason in runs.refused.items():
        yield f"the patch of {source} does not apply and comes last: {reason}"
    if limit:
        yield f"ranked on the checks found so far. {limit}"


def _limit_reached(budget: Budget) -> Stopped | None:
    try:
        budget.check_limits()
    except Stopped as stopped:
        return stopped
    return None


def _method(settings: Settings) -> object:
    """What ranks depend on besides an instance's inputs: the settings, the user's plug-ins and prompts, and srma."""
    fixed = {
        name: value for name, value in settings.record().items() if not catalogue()[name].option.may_change_on_resume
    }
    files = {name: digest(data) for name, data in PortableSettings.pack(settings).files.items()}
    return [fixed, repr(settings.suite), files, metadata.version("srma")]
