from dataclasses import replace

from gating.suite.outcomes import RunRequest, targets_of
from gating.suite.runners.python import UNITTEST
from tests.support.suites import CALC

TESTS = {
    f"test_{name}.py": "import calc, os\nopen('processes', 'a').write(f'{os.getpid()} ')\n"
    + "".join(f"def test_{number}(): assert calc.{call}\n" for number in range(100))
    for name, call in {"add": "add(1, 1) == 2", "half": "half(3) == 1.5"}.items()
}


def executed(trace):
    return {
        test: {function for number, function in enumerate(trace.functions) if bits >> number & 1}
        for test, bits in trace.by_test.items()
    }


def test_a_large_suite_runs_in_several_processes_with_the_same_outcomes_and_traces(open_sandbox):
    sandbox = open_sandbox({"calc.py": CALC, **TESTS})
    whole = UNITTEST.run(sandbox, RunRequest(trace=True), TESTS)
    sandbox.run("rm processes")

    divided = replace(UNITTEST, is_large=True).run(sandbox, RunRequest(targets_of(whole.collected), trace=True), TESTS)

    assert len(set(sandbox.run("cat processes").text.split())) == min(2, int(sandbox.run("nproc").text))
    assert (divided.outcomes, divided.collected) == (whole.outcomes, whole.collected)
    assert executed(divided.trace) == executed(whole.trace)
    assert ("calc.py", 5) in executed(divided.trace)["test_half.py::test_0"]
