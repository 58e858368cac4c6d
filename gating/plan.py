"""Plans, how tightly their subtasks are coupled, and the objective that picks one."""

from dataclasses import dataclass
from itertools import combinations
from typing import Literal

COUPLING_PRICE = 2.5


@dataclass(frozen=True)
class Subtask:
    """One worker's assignment, with the files and the functions or classes that it is expected to change."""

    goal: str
    files: tuple[str, ...] = ()
    symbols: tuple[str, ...] = ()


@dataclass(frozen=True)
class Plan:
    """One subtask for each worker. `promise` is the paper's J_local: the orchestrator's odds that the plan works."""

    kind: Literal["rivals", "split"]
    subtasks: tuple[Subtask, ...]
    promise: float = 0.5


@dataclass(frozen=True)
class Coupling:
    """The largest degree d of the graph of interacting subtasks, and the strongest interaction κ."""

    degree: int = 0
    strength: float = 0.0

    @property
    def slack(self) -> float:
        """η = 2dκ. When each worker improves only its own part, the team ends within this of a joint optimum."""
        return 2 * self.degree * self.strength


def interaction(one: Subtask, other: Subtask) -> float:
    """The share of their files and symbols that two subtasks have in common."""
    ours, theirs = {*one.files, *one.symbols}, {*other.files, *other.symbols}
    return len(ours & theirs) / len(ours | theirs) if ours & theirs else 0.0


def coupling(plan: Plan) -> Coupling:
    """Rivals are never merged, so only the parts of a split couple."""
    if plan.kind == "rivals":
        return Coupling()
    parts = range(len(plan.subtasks))
    edges = {(i, j): k for i, j in combinations(parts, 2) if (k := interaction(plan.subtasks[i], plan.subtasks[j]))}
    return Coupling(max(sum(part in edge for edge in edges) for part in parts), max(edges.values(), default=0.0))


def objective(plan: Plan) -> float:
    """J_local − 2.5·N·d·κ, which the orchestrator maximises."""
    coupled = coupling(plan)
    return plan.promise - COUPLING_PRICE * len(plan.subtasks) * coupled.degree * coupled.strength
