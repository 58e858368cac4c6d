"""The confidence gate: repeated probes, for comparisons that one run cannot settle."""

import math
from statistics import fmean

from gating.verifier import Probe

DELTA = 0.05
MAX_PROBES = 32
STAKES = (0.4, 0.7, 1.0)
GIVE_UP_WEALTH = 0.25


def margin(probes: int, delta: float) -> float:
    """The paper's a: with probability 1 − δ, the means of both sides are within this of their true risks."""
    return math.sqrt(math.log(4 / delta) / (2 * probes))


def lower_at_fixed(probe: Probe, probes: int = MAX_PROBES, delta: float = DELTA) -> bool:
    """Whether the candidate's risk is confidently lower after exactly `probes` samples of each side.

    At δ = 0.05, the answer is always no for fewer than 9 probes.
    """
    return fmean(_drop(probe) for _ in range(probes)) > 2 * margin(probes, delta)


def lower_adaptively(probe: Probe, cap: int = MAX_PROBES, delta: float = DELTA) -> bool:
    """Like `lower_at_fixed`, but stops as soon as the answer is clear. If it is not clear after `cap` probes, it is no.

    Each look at the data is another chance of a false acceptance. Dividing δ among the looks would widen every margin,
    so this is a betting test instead: each probe multiplies a wealth by 1 + stake × drop. If the candidate is no
    better, the chance that the mean wealth ever reaches 1/δ is at most δ (Ville's inequality).

    It never accepts on fewer probes than `lower_at_fixed` could.
    """
    wealths, total_drop = dict.fromkeys(STAKES, 1.0), 0.0
    for taken in range(1, cap + 1):
        drop = _drop(probe)
        total_drop += drop
        wealths = {stake: wealth * (1 + stake * drop) for stake, wealth in wealths.items()}
        wealth, enough = fmean(wealths.values()), 2 * margin(taken, delta) < 1
        if enough and wealth >= 1 / delta:
            return True
        if wealth <= GIVE_UP_WEALTH or (enough and total_drop <= 0):
            return False
    return False


def _drop(probe: Probe) -> float:
    committed, candidate = probe()
    return committed - candidate
