"""Which models to call, and how much one issue may use."""

from dataclasses import dataclass
from typing import Annotated, Literal

from gating.common.options import Option


@dataclass(frozen=True)
class ModelOptions:
    model: Annotated[str | None, Option("The model for every role, as PROVIDER/NAME in litellm's spelling.")] = None
    orchestrator_model: Annotated[str | None, Option("Another model for scouting and planning.")] = None
    worker_model: Annotated[str | None, Option("Another model for the workers.")] = None
    check_model: Annotated[str | None, Option("Another model for writing checks.")] = None
    examiner_model: Annotated[str | None, Option("Another model for cross-examination.")] = None
    api_base: Annotated[
        str | None, Option("Your own server, such as http://localhost:8000/v1.", may_change_on_resume=True)
    ] = None
    api_key: Annotated[
        str | None,
        Option("A key to use instead of the provider's own variable.", may_change_on_resume=True, secret=True),
    ] = None
    actions: Annotated[
        Literal["native", "text"], Option("Tool calls, or fenced blocks for a model that cannot make them.")
    ] = "native"
    temperature: Annotated[float | None, Option("Sent only if set: some models refuse it.", minimum=0)] = None
    reasoning_effort: Annotated[str | None, Option("Such as low, medium or high. Sent only if set.")] = None
    reply_tokens: Annotated[int | None, Option("Most tokens in one reply. Sent only if set.", minimum=1)] = None
    price: Annotated[
        str | None,
        Option("US dollars per million tokens, as INPUT,OUTPUT or INPUT,OUTPUT,CACHED.", may_change_on_resume=True),
    ] = None
    request_timeout: Annotated[
        float, Option("Seconds to wait for one reply.", minimum=0.1, may_change_on_resume=True)
    ] = 600
    retry_time: Annotated[
        float,
        Option("Seconds to keep retrying a failing provider. 0 never retries.", minimum=0, may_change_on_resume=True),
    ] = 900


@dataclass(frozen=True)
class Limits:
    """What all the agents of one episode may use together."""

    cost_limit: Annotated[
        float, Option("US dollars for one issue. 0 is no limit.", minimum=0, may_change_on_resume=True)
    ] = 6
    step_limit: Annotated[
        int, Option("Model calls for one issue. 0 is no limit.", minimum=0, may_change_on_resume=True)
    ] = 600
    token_limit: Annotated[
        int, Option("Tokens in and out for one issue. 0 is no limit.", minimum=0, may_change_on_resume=True)
    ] = 0
    time_limit: Annotated[
        float, Option("Seconds for one issue. 0 is no limit.", minimum=0, may_change_on_resume=True)
    ] = 7200


NO_LIMITS = Limits(cost_limit=0, step_limit=0, token_limit=0, time_limit=0)
