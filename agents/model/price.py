"""What a model's tokens cost."""

import math
from dataclasses import dataclass

from agents.model.messages import Json, Usage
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

    @classmethod
    def from_table(cls, facts: Json) -> "Price | None":
        """The list price in an entry of litellm's table, which says 0 for a price that it does not know."""
        if not (rate := facts.get("input_cost_per_token")):
            return None
        output, cached = facts.get("output_cost_per_token") or rate, facts.get("cache_read_input_token_cost") or rate
        return cls(rate * 1e6, output * 1e6, cached * 1e6)

    def of(self, usage: Usage) -> float:
        fresh = usage.prompt_tokens - usage.cached_tokens
        return (fresh * self.input + usage.cached_tokens * self.cached + usage.completion_tokens * self.output) / 1e6


ASSUMED_PRICE = Price(input=5, output=25, cached=0.5)
"""What the cost limits count for a model with no known price: the price of a large hosted model."""
