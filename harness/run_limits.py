"""The caps on a whole batch or ranking, and what the user is told about them before it starts."""

from dataclasses import replace

from agents.budget import Budget
from agents.model.options import NO_LIMITS
from agents.stop import Stop
from evaluation.formatting import counted, dollars
from harness.options.batch import BatchOptions


def run_budget(options: BatchOptions) -> Budget:
    """The parent of every instance's budget."""
    limits = replace(NO_LIMITS, cost_limit=options.run_cost_limit, token_limit=options.run_token_limit)
    return Budget(limits, stop=Stop.RUN_LIMIT)


def worst_case(instances: int, cost_limit: float, run_cost_limit: float) -> str:
    """The most that `instances` can cost, and which limit decides that."""
    if instances and not (cost_limit or run_cost_limit):
        return "No limit on cost is set."
    if not instances or (cost_limit and not 0 < run_cost_limit < instances * cost_limit):
        most, why = instances * cost_limit, f"--cost-limit for {counted(instances, 'instance')}"
    else:
        most, why = run_cost_limit, "the run stops at --run-cost-limit, and resumes if that is raised"
    return f"The limits on cost allow {dollars(most)}, plus the calls in flight ({why})."
