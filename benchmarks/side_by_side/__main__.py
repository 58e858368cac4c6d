"""srma beside mini-swe-agent. Each scenario prints one table, with the load average before and after it.

python -m benchmarks.side_by_side --mini MINI_VENV/bin/mini-extra --lab FOLDER [SCENARIO]...

FOLDER holds issues.jsonl, trajectories.jsonl and checks.jsonl, and the issues' images must be present.
The model only replays, so nothing here says how many issues either harness would resolve.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.side_by_side.bill import Bill
from benchmarks.side_by_side.contenders import SRMA, Run, launch, run_mini, run_srma, seconds_of_commands
from benchmarks.side_by_side.model import LONE, Replay
from benchmarks.side_by_side.scripts import Script, Step, made_up, recorded
from benchmarks.support.images import small_image
from benchmarks.support.players import RIGHT, checks, plans, works
from benchmarks.support.timed import seconds_in

Figures = dict[str, float]


@dataclass(frozen=True)
class Contest:
    """The command line's options. Each public method is a scenario."""

    mini: Path
    lab: Path
    image: str
    sample: int
    seed: int
    latency: float
    scale: float
    jobs: int
    interface: str

    def help(self) -> None:
        """The median of five runs."""
        show(_quick_answers(self.mini.with_name("mini"), self.mini, "swebench"), _quick_answers(SRMA, SRMA, "batch"))

    def one_agent(self) -> None:
        self._trivial(self.image, agents=1, steps=40)

    def sixteen_agents(self) -> None:
        self._trivial(self.image, agents=16, steps=5)

    def first_call(self) -> None:
        """Sixteen default episodes beside sixteen mini agents. Each makes one call."""
        limits = ("--step-limit", "1", "--time-limit", "20")
        for image in (small_image(), self.image):
            scripts = made_up(image, self._scaled(16), 0)
            mini = run_mini(self.mini, scripts, _lone(scripts, Script.for_mini, False), len(scripts))
            model = Replay({script.issue: {LONE: [Step("true").reply]} for script in scripts})
            srma = run_srma(scripts, model, len(scripts), *limits, interface=self.interface)
            print(image)
            show(*(_first_calls(run) for run in _told(mini, srma)))

    def without_conda(self) -> None:
        self._trivial(small_image(), agents=1, steps=40)
        self._trivial(small_image(), agents=16, steps=5)

    def trajectories(self) -> None:
        """One agent at a time, and a model that answers at once."""
        scripts = self._recorded()
        runs = self._lone_agents(scripts, jobs=1, in_step=False)
        show(*({**_whole(run), "from first call to last, s": run.model.seconds_of_steps, **_bill(run)} for run in runs))
        print(f"the commands alone: {sum(map(seconds_of_commands, scripts)):.1f} s")

    def episodes(self) -> None:
        """The default episode, held to one round, beside one mini agent that makes the calls of its longest chain."""
        scripts = self._recorded()
        chains = Replay(
            {script.issue: {LONE: script.as_longest_chain().for_mini()} for script in scripts}, self.latency
        )
        crews = Replay({script.issue: script.for_episode() for script in scripts}, self.latency)
        mini = run_mini(self.mini, scripts, chains, self.jobs)
        runs = _told(mini, run_srma(scripts, crews, self.jobs, "--rounds", "1", interface=self.interface))
        show(*({**_whole(run), **_bill(run)} for run in runs))
        spans, calls = runs[1].process.spans, [(call.at, call.at + self.latency) for call in crews.calls]
        agents, floor = (seconds_in(calls + spans["commands"] + tests) for tests in ([], spans["tests"]))
        print(f"a model call or a command ran for {agents:.1f} s, and only tests for {floor - agents:.1f} s more")
        print(f"srma took {runs[1].process.seconds / floor:.2f} times that floor of {floor:.1f} s")

    def growth(self) -> None:
        """srma alone, with 1,000 bytes of output a step."""
        figures = []
        for steps in (25, 250):
            scripts = made_up(small_image(), 1, 1 + steps, "printf %01000d {}")
            (run,) = _told(run_srma(scripts, _lone(scripts, Script.for_one_worker, True), 1, "--mode", "single"))
            figures.append({"a step, ms": 1000 * run.model.seconds_of_steps / steps, "log, kB": run.log_bytes / 1000})
        show(*figures, titles=("25 steps", "250 steps"))

    def crowd(self) -> None:
        """srma alone, with 64 default episodes of 20 steps a role. They wait for each other in mid-round."""
        output = [Step(f"printf %02000d {number}").reply for number in range(20)]
        roles = {"Orchestrator": plans(), "Check writer": checks(), "Worker": works(RIGHT)}
        context = {role: [*output, *replies] for role, replies in roles.items()}
        scripts = made_up(small_image(), self._scaled(64), 0)
        model = Replay({script.issue: context for script in scripts}, in_step="Check writer")
        (run,) = _told(run_srma(scripts, model, len(scripts)))
        print(*(f"{name}: {figure:.0f}" for name, figure in _whole(run).items()), sep="\n")

    def _trivial(self, image: str, agents: int, steps: int) -> None:
        agents, steps = self._scaled(agents), self._scaled(steps)
        runs = self._lone_agents(made_up(image, agents, 1 + steps), jobs=agents, in_step=True)
        print(f"{agents} x {steps} steps on {image}")
        show(*({"steps a second": agents * steps / run.model.seconds_of_steps, **_whole(run)} for run in runs))

    def _lone_agents(self, scripts: Sequence[Script], jobs: int, in_step: bool) -> Sequence[Run]:
        mini = run_mini(self.mini, scripts, _lone(scripts, Script.for_mini, in_step), jobs)
        model = _lone(scripts, Script.for_one_worker, in_step)
        return _told(mini, run_srma(scripts, model, jobs, "--mode", "single", interface=self.interface))

    def _recorded(self) -> list[Script]:
        files = (self.lab / f"{name}.jsonl" for name in ("issues", "trajectories", "checks"))
        scripts = recorded(*files, self.sample, self.seed)
        print(", ".join(f"{len(script.steps)} steps on {script.image}" for script in scripts))
        return scripts

    def _scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))


def _quick_answers(program: Path, *batch: str | Path) -> Figures:
    commands = {
        "--help, s": [program, "--help"],
        "the batch command's --help, s": [*batch, "--help"],
        "an unknown flag, s": [*batch, "--no-such-flag"],
    }
    with tempfile.TemporaryDirectory() as home:
        return {
            name: statistics.median(launch(command, Path(home)).seconds for _ in range(5))
            for name, command in commands.items()
        }


def _lone(scripts: Sequence[Script], replies: Callable[[Script], list], in_step: bool) -> Replay:
    return Replay({script.issue: {LONE: replies(script)} for script in scripts}, in_step=LONE if in_step else None)


def _told(*runs: Run) -> Sequence[Run]:
    print("endings:", " | ".join(", ".join(f"{n} {ending}" for ending, n in run.endings.items()) for run in runs))
    return runs


def _whole(run: Run) -> Figures:
    return {
        "model calls": len(run.model.calls),
        "launch to first call, s": run.seconds_to_first_call,
        "whole run, s": run.process.seconds,
        "peak memory, MB": run.process.megabytes,
    }


def _first_calls(run: Run) -> Figures:
    last = max(call.at for call in run.model.calls) - run.process.began
    return {"launch to first call, s": run.seconds_to_first_call, "to the last issue's, s": last}


def _bill(run: Run) -> Figures:
    bill = Bill.of(run.model.calls)
    return {
        "prompt tokens, thousands": bill.prompt / 1000,
        "of them cached, %": 100 * bill.cached / bill.prompt,
        "output tokens, thousands": bill.output / 1000,
        "cost, $": bill.dollars,
    }


def show(first: Figures, second: Figures, titles: tuple[str, str] = ("mini", "srma")) -> None:
    print(f"{'':32}{titles[0]:>12}{titles[1]:>12}{'ratio':>8}")
    for name in first:
        print(f"{name:32}{first[name]:12.2f}{second[name]:12.2f}{second[name] / first[name]:8.2f}")


def main() -> None:
    scenarios = [name for name, value in vars(Contest).items() if callable(value) and not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=f"{', '.join(scenarios)}; by default all")
    parser.add_argument("--mini", type=Path, required=True, help="mini-swe-agent's mini-extra executable")
    parser.add_argument("--lab", type=Path, required=True, help="the folder of issues, trajectories and checks")
    parser.add_argument("--image", default="swelab/django:3.1", help="an image with conda, for trivial commands")
    parser.add_argument("--sample", type=int, default=4, help="how many trajectories")
    parser.add_argument("--seed", type=int, default=0, help="which trajectories")
    parser.add_argument("--latency", type=float, default=2, help="seconds that the model takes a call in `episodes`")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the made-up agents and steps")
    parser.add_argument("--jobs", type=int, default=1, help="issues at once in `episodes`")
    parser.add_argument("--interface", choices=["cli", "api"], default="cli", help="how srma is called")
    options = vars(parser.parse_args())
    if unknown := set(chosen := options.pop("scenarios") or scenarios) - set(scenarios):
        parser.error(f"there is no scenario {', '.join(sorted(unknown))}")
    contest = Contest(**options | {"mini": options["mini"].absolute()})
    for name in chosen:
        print(f"\n== {name}, load {os.getloadavg()[0]:.1f}", flush=True)
        getattr(contest, name)()
        print(f"load {os.getloadavg()[0]:.1f}", flush=True)


if __name__ == "__main__":
    main()
