"""The paper's four gates, and the lookup by name that also finds a user's own."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from gating.ascent import Gate, State
from gating.common.errors import UserError
from gating.common.plugins import load_plugin
from gating.confidence import lower_adaptively, lower_at_fixed
from gating.verifier import Probe, Verifier

AnyState = State[Any, Any]

Judge = Callable[[str, str], bool]
"""Reads the committed memory's text and the candidate's, and says whether the candidate is better."""


def grounded(
    committed: AnyState,
    candidate: AnyState,
    verifier: Verifier[Any],
    confident: Callable[[Probe], bool] = lower_adaptively,
) -> bool:
    """Commit only at strictly lower risk, so committed risk never rises. A noisy drop must pass `confident` too."""
    if candidate.verdict.risk >= committed.verdict.risk:
        return False
    probe = verifier.probe(committed.output, candidate.output)
    return probe is None or confident(probe)


def free_form(committed: AnyState, candidate: AnyState, verifier: Verifier[Any]) -> bool:
    """Commit everything."""
    return True


def no_memory(committed: AnyState, candidate: AnyState, verifier: Verifier[Any]) -> bool:
    """Commit nothing, so that every attempt starts from the first memory."""
    return False


def self_judged(judge: Judge) -> Gate:
    """Commit what `judge` prefers. It sees the two texts and nothing that was run."""
    return lambda committed, candidate, _: judge(str(committed.memory), str(candidate.memory))


@dataclass(frozen=True)
class GatePolicy:
    """A gate, and how far the rest of an episode may rely on tests. An ablation must not benefit from tests.

    With `chooses_by_risk`, risk orders the proposals and picks the one to submit. With `consults_tests`, ties are
    examined and zero risk ends the episode. With `keeps_memory`, a round is told how the last one went.
    """

    gate: Gate
    chooses_by_risk: bool
    consults_tests: bool
    keeps_memory: bool


def policy_named(name: str, judge: Judge) -> GatePolicy:
    """Raises UserError as `gate_named` does."""
    return GatePolicy(
        gate_named(name, judge),
        chooses_by_risk=name in ("grounded", "grounded-fixed"),
        consults_tests=name not in ("free-form", "self", "none"),
        keeps_memory=name != "none",
    )


def gate_named(name: str, judge: Judge) -> Gate:
    """A built-in gate, or the user's own from `FILE.py:NAME` or `MODULE:NAME`. Raises UserError for any other name."""
    gates: dict[str, Gate] = {
        "grounded": grounded,
        "grounded-fixed": partial(grounded, confident=lower_at_fixed),
        "free-form": free_form,
        "self": self_judged(judge),
        "none": no_memory,
    }
    gate = gates.get(name) or load_plugin(name, "gate", built_in=gates)
    try:
        inspect.signature(gate).bind("committed", "candidate", "verifier")
    except TypeError:
        raise UserError(f"The gate {name} must take three arguments: committed, candidate, verifier.") from None
    return gate
