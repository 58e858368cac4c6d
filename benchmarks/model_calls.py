"""What the loop and the model client cost for each step, against a loopback model and a tool that does nothing.

Times are CPU time of the whole process, the server included, so that other load on the machine matters less.
"""

import resource
import time
from concurrent.futures import ThreadPoolExecutor

from agents.budget import Budget
from agents.event_log import EventLog
from agents.loop.agent import Agent
from agents.loop.tools import Bash, Done, Tool
from agents.model.client import connect
from agents.model.litellm_loader import load_litellm
from agents.model.messages import Message
from agents.model.options import NO_LIMITS, ModelOptions
from benchmarks.support.model_server import ModelServer, bash
from prompts import Prompts

OPENING = [Message("system", "s" * 3000), Message("user", "u" * 3000)]


def milliseconds_per_step(url: str, agents: int, steps: int) -> float:
    model, prompts = connect(ModelOptions(model="scripted", api_base=url))("worker"), Prompts()
    tool = Tool("bash", Bash, lambda arguments: Done(None) if int(arguments.command) >= steps else "o" * 1000)

    def run_agent(number: int) -> None:
        Agent(str(number), model, [tool], Budget(NO_LIMITS), EventLog(), prompts).run(OPENING)

    began = time.process_time()
    with ThreadPoolExecutor(agents) as pool:
        list(pool.map(run_agent, range(agents)))
    return 1000 * (time.process_time() - began) / (agents * steps)


def main() -> None:
    began = time.process_time()
    load_litellm()
    print(f"loading litellm: {time.process_time() - began:.1f} s")
    with ModelServer(lambda request: bash(str(len(request["messages"]) // 2)), keep_requests=False) as server:
        milliseconds_per_step(server.url, agents=1, steps=2)
        for agents, steps in [(1, 25), (1, 250), (16, 25)]:
            print(f"{agents:2} x {steps:3} steps: {milliseconds_per_step(server.url, agents, steps):.1f} ms a step")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
