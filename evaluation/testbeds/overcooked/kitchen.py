"""overcooked-ai's gridworld, with two extra rules that keep its states few enough to search them all.

Anything put on a counter is removed, and a pot can be lit only when it is full.
"""

import io
from collections.abc import Sequence
from contextlib import redirect_stderr
from functools import cache
from typing import Any

Cell = tuple[int, int]
Action = Cell | str
Scene = Any
"""overcooked-ai's `OvercookedState`. That package has no types."""

DIRECTIONS: tuple[Cell, ...] = ((0, -1), (0, 1), (1, 0), (-1, 0))
STAY, INTERACT = (0, 0), "interact"
ACTIONS: tuple[Action, ...] = (*DIRECTIONS, STAY, INTERACT)
FLOOR, COUNTER, ONIONS, DISHES, POT, HATCH = " XODPS"

# A pot's level counts its onions up to FULL, and then the ticks since it was lit.
FULL, LIT, READY = 3, 4, 24


class Kitchen:
    def __init__(self, layout: str) -> None:
        with redirect_stderr(io.StringIO()):  # Importing it prints gym's advice to upgrade, which no user can follow.
            from overcooked_ai_py.mdp.overcooked_mdp import OvercookedGridworld

        self.world = OvercookedGridworld.from_layout_name(layout)
        self.pots = self.cells(POT)

    def start(self) -> Scene:
        return self.world.get_standard_start_state()

    def cells(self, terrain: str) -> tuple[Cell, ...]:
        return tuple(self.world.terrain_pos_dict[terrain])

    def terrain(self, cell: Cell) -> str:
        return str(self.world.get_terrain_type_at_pos(cell))

    def level(self, scene: Scene, pot: Cell) -> int:
        soup = scene.objects.get(pot)
        if soup is None:
            return 0
        return len(soup.ingredients) if soup.is_idle else int(READY - soup.cook_time_remaining)

    def step(self, scene: Scene, actions: Sequence[Action]) -> tuple[Scene, int]:
        """The scene after one joint action, and the points that it scored."""
        allowed = [
            STAY if action == INTERACT and self._would_light_early(scene, cook) else action
            for cook, action in zip(scene.players, actions, strict=True)
        ]
        after, infos = self.world.get_state_transition(scene, allowed)
        for cell in set(after.objects) - set(self.pots):
            after.remove_object(cell)
        return after, sum(infos["sparse_reward_by_agent"])

    def _would_light_early(self, scene: Scene, cook: Any) -> bool:
        faced = ahead(*cook.pos_and_or)
        return faced in self.pots and holding(cook) == "nothing" and self.level(scene, faced) < FULL


@cache
def kitchen_named(layout: str) -> Kitchen:
    return Kitchen(layout)


def ahead(cell: Cell, direction: Cell) -> Cell:
    return cell[0] + direction[0], cell[1] + direction[1]


def holding(cook: Any) -> str:
    """One of nothing, onion, dish and soup."""
    return str(cook.held_object.name) if cook.held_object else "nothing"
