"""The cooks' memory, which says what errand to run in a situation, and how an errand becomes actions."""

from collections import deque
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from random import Random
from typing import Literal, get_args

from evaluation.testbeds.overcooked.kitchen import (
    COUNTER,
    DIRECTIONS,
    DISHES,
    FLOOR,
    FULL,
    HATCH,
    INTERACT,
    ONIONS,
    READY,
    STAY,
    Action,
    Cell,
    Kitchen,
    Scene,
    ahead,
    holding,
)

Errand = Literal["fetch onion", "fetch dish", "fill pot", "light pot", "plate soup", "serve", "discard", "wander"]
ERRANDS: tuple[Errand, ...] = get_args(Errand)
COOKS = (0, 1)


@dataclass(frozen=True)
class Situation:
    """What a cook notices. `pots` is a sorted set of the words filling, full, cooking and ready."""

    cook: int
    held: str
    partner_has_dish: bool
    pots: tuple[str, ...]

    @classmethod
    def of(cls, kitchen: Kitchen, scene: Scene, cook: int) -> "Situation":
        pots = sorted({_pot_word(kitchen.level(scene, pot)) for pot in kitchen.pots})
        return cls(cook, holding(scene.players[cook]), holding(scene.players[1 - cook]) == "dish", tuple(pots))

    def __str__(self) -> str:
        partner = "a dish" if self.partner_has_dish else "no dish"
        return f"Cook {self.cook + 1} holds {self.held}, its partner has {partner}, pots are {' and '.join(self.pots)}"


@dataclass(frozen=True)
class Playbook:
    rules: Mapping[Situation, Errand] = field(default_factory=dict)

    def with_rules(self, rules: Mapping[Situation, Errand]) -> "Playbook":
        return Playbook({**self.rules, **rules})

    def __str__(self) -> str:
        return "\n".join(f"{situation}: {errand}" for situation, errand in self.rules.items())


def greedy_errand(situation: Situation) -> Errand:
    """The obvious next thing to do, with no look ahead."""
    soup_coming = "cooking" in situation.pots or "ready" in situation.pots
    match situation.held:
        case "soup":
            return "serve"
        case "dish":
            return "plate soup" if soup_coming else "discard"
        case "onion" if "filling" in situation.pots:
            return "fill pot"
        case "onion":
            return "wander" if situation.partner_has_dish and soup_coming else "discard"
        case _ if "full" in situation.pots:
            return "light pot"
        case _:
            return "fetch dish" if soup_coming and not situation.partner_has_dish else "fetch onion"


def joint_action(kitchen: Kitchen, scene: Scene, errands: Collection[Errand], rng: Random) -> list[Action]:
    """Each cook's next action on its errand. The second cook avoids the first, and a blocked cook moves at random."""
    actions: list[Action] = []
    taken = {cook.position for cook in scene.players}
    for cook, errand in zip(scene.players, errands, strict=True):
        free = set(kitchen.cells(FLOOR)) - taken
        stations = _stations(kitchen, scene, errand)
        if ahead(*cook.pos_and_or) in stations:
            actions.append(INTERACT)
            continue
        ways_out = [direction for direction in DIRECTIONS if ahead(cook.position, direction) in free]
        direction = _towards(stations, cook.position, free) or rng.choice([STAY, *ways_out])
        actions.append(direction)
        taken.add(ahead(cook.position, direction))
    return actions


def _stations(kitchen: Kitchen, scene: Scene, errand: Errand) -> Collection[Cell]:
    """The cells where an errand can be done. Of the suitable pots, only those closest to ready count."""
    if terrain := {"fetch onion": ONIONS, "fetch dish": DISHES, "serve": HATCH, "discard": COUNTER}.get(errand):
        return kitchen.cells(terrain)
    wanted = {"fill pot": ["filling"], "light pot": ["full"], "plate soup": ["cooking", "ready"]}.get(errand, [])
    levels = {pot: level for pot in kitchen.pots if _pot_word(level := kitchen.level(scene, pot)) in wanted}
    return [pot for pot, level in levels.items() if level == max(levels.values())]


def _towards(stations: Collection[Cell], start: Cell, free: Collection[Cell]) -> Cell | None:
    """The first direction of a shortest walk over `free` cells that ends facing a station."""
    frontier, seen = deque((ahead(start, direction), direction) for direction in DIRECTIONS), set()
    while frontier:
        cell, first = frontier.popleft()
        if cell in stations:
            return first
        if cell in free and cell not in seen:
            seen.add(cell)
            frontier += [(ahead(cell, direction), first) for direction in DIRECTIONS]
    return None


def _pot_word(level: int) -> str:
    return "filling" if level < FULL else {FULL: "full", READY: "ready"}.get(level, "cooking")
