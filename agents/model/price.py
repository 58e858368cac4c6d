"""A price that the user gives, for a model that litellm's table lacks."""

import math
from dataclasses import dataclass

from agents.model.messages import Usage
from gating.common.errors import UserError


@dataclass(frozen=True)
class Price:
    """US dollars per million tokens."""

    input: float
    output: float
    cached: float

    @classmethod
    def parse(cls, text: str) -> "Price":
        """Read INPUT,OUTPUT or INPUT,OUTPUT,CACHED. Raises UserError for anything else."""
        try:
            rates = [float(part.strip().removeprefix("$")) for part in text.split(",")]
        except ValueError:
            rates = []
        if len(rates) not in (2, 3) or not all(0 <= rate < math.inf for rate in rates):
            raise UserError(f"--price {text!r} is not a price. Give dollars per million tokens in and out, as 0.6,2.5.")
        return cls(rates[0], rates[1], cached=rates[2] if len(rates) == 3 else rates[0])

    def of(self, usage: Usage) -> float:
        fresh = usage.prompt_tokens - usage.cached_tokens
        return (fresh * self.input + usage.cached_tokens * self.cached + usage.completion_tokens * self.output) / 1e6
