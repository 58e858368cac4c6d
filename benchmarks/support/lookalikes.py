"""One task in each data set's published format, on an image that is laid out like that data set's.

Every task is to mend `add` in `benchmarks.support.images.FILES`. Whatever an agent must not see contains HIDDEN.
"""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from benchmarks.support.images import derived_image, small_image
from benchmarks.support.players import ISSUE
from benchmarks.support.repos import write_files
from harness.sandboxes.images import docker_client

HIDDEN = "zq7hidden"
REQUIREMENT, INTERFACE = "It must also add negative numbers.", "Function: add(a, b)"
SMITH_ID = f"mewwts__addict.75284f95.func_basic__{HIDDEN}"  # swesmith grades only the repositories that it knows.

FIX = (
    "diff --git a/calc/__init__.py b/calc/__init__.py\n--- a/calc/__init__.py\n+++ b/calc/__init__.py\n"
    "@@ -1,3 +1,3 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n \n"
)
_BUG = FIX.replace("-    return a - b\n+    return a + b", "-    return a + b\n+    return a - b")
_TEST_FILE = f"tests/test_{HIDDEN}.py"
_TEST = "from calc import add\ndef test_add(): assert add(2, 3) == 5\ndef test_zero(): assert add(2, 0) == 2\n"
_TEST_PATCH = (
    f"diff --git a/{_TEST_FILE} b/{_TEST_FILE}\nnew file mode 100644\n--- /dev/null\n+++ b/{_TEST_FILE}\n"
    f"@@ -0,0 +1,3 @@\n{''.join(f'+{line}' for line in _TEST.splitlines(keepends=True))}"
)
_TO_FIX, _TO_KEEP = [f"{_TEST_FILE}::test_add"], [f"{_TEST_FILE}::test_zero"]

_PYTEST = "python -m pytest -rA"

_GIT = "cd /testbed && git config user.name T && git config user.email t@example.invalid"
_SOLVE = (
    f"sed -i 's/a - b/a + b/' calc/__init__.py && printf {_TEST!r} > {_TEST_FILE} && git add -A"
    f" && git commit -qm {HIDDEN}"
)
_FIX_ON_A_BRANCH = f"{_GIT} && git tag base && git checkout -qb later && {_SOLVE} && git checkout -q main"
_LAYOUTS = {
    "swe-bench": f"RUN {_FIX_ON_A_BRANCH} && git commit -q --allow-empty -m SWE-bench",
    "rebench-v2": f"RUN {_FIX_ON_A_BRANCH} && cd / && mv /testbed /calc\nWORKDIR /calc",
    "live": f"RUN {_FIX_ON_A_BRANCH} && cd / && mv /testbed /calc && mkdir /testbed && mv /calc /testbed/",
    "pro": f'RUN {_FIX_ON_A_BRANCH} && cd / && mv /testbed /app\nWORKDIR /app\nENTRYPOINT ["/bin/bash"]',
    "harbor": f"RUN {_FIX_ON_A_BRANCH} && cd / && mv /testbed /app\nWORKDIR /app",
    "smith": (
        f"RUN {_GIT} && git tag base && {_SOLVE} && python -m compileall -q calc tests && git checkout -qb task"
        " && sed -i 's/a + b/a - b/' calc/__init__.py && git commit -qam 'Bug Patch'"
        f" && git rm -q {_TEST_FILE} && git commit -qm 'Remove F2P Tests' && git remote add origin /nowhere"
        f" && git update-ref refs/remotes/origin/{SMITH_ID} HEAD && git checkout -q main && git branch -D task"
        "\nRUN git -C /testbed reset -q --hard"  # fuse-overlayfs can leave a file's last rewrite out of a layer.
        "\nENV PYTHONPATH=/testbed"
    ),
}
_SHARED_LAYOUTS = {"multimodal": "swe-bench", "rebench": "swe-bench", "deepswe": "harbor"}
DATA_SETS = (*_LAYOUTS, *_SHARED_LAYOUTS)


@contextmanager
def lookalike(name: str, folder: Path) -> Iterator[tuple[Path, str]]:
    """The data set `name` with its one task, written in `folder`, and the task's image while the block lasts."""
    with derived_image(small_image(), _LAYOUTS[_SHARED_LAYOUTS.get(name, name)]) as image:
        yield write_data_set(name, folder, image, _first_commit()), image


@cache
def _first_commit() -> str:
    command = "git -C /testbed rev-parse HEAD"
    return docker_client().containers.run(small_image(), command, remove=True, network_mode="none").decode().strip()


def write_data_set(name: str, folder: Path, image: str, commit: str) -> Path:
    if name in ("harbor", "deepswe"):
        write_files(folder / "tasks" / f"calc-{HIDDEN}", harbor_task(image, commit, is_deepswe=name == "deepswe"))
        return folder / "tasks"
    (path := folder / f"{name}.jsonl").write_text(json.dumps(row(name, image, commit)) + "\n")
    return path


def row(name: str, image: str, commit: str) -> dict:
    common = {
        "instance_id": f"{HIDDEN}__calc-1",
        "repo": f"{HIDDEN}/calc",
        "base_commit": commit,
        "problem_statement": ISSUE,
        "patch": FIX,
        "test_patch": _TEST_PATCH,
        "hints_text": HIDDEN,
        "created_at": "2025-05-01T10:00:00Z",
        "FAIL_TO_PASS": _TO_FIX,
        "PASS_TO_PASS": _TO_KEEP,
    }
    script = f"cd /testbed\ngit apply - <<'EOF'\n{_TEST_PATCH}EOF\n: '>>>>> Start Test Output'\n{_PYTEST}\n"
    swe_bench = common | {
        "image": image,
        "version": "1",
        "eval_script": f"#!/bin/bash\nset -uxo pipefail\n{script}: '>>>>> End Test Output'\n",
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
    }
    install = {"test_cmd": _PYTEST, "log_parser": "parse_log_pytest", "python": "3.11", "install": "true"}
    return {
        "swe-bench": swe_bench,
        "multimodal": swe_bench
        | {"image_assets": json.dumps({"problem_statement": [], "patch": [], "test_patch": [{"url": HIDDEN}]})},
        "rebench": common
        | {"docker_image": image, "version": "1", "install_config": install, "requirements": f"{HIDDEN}==1.0\n"},
        "rebench-v2": common
        | {"image_name": image, "language": "python", "install_config": install}
        | {"interface": INTERFACE, "pr_description": HIDDEN},
        "live": common
        | {"docker_image": image, "rebuild_cmds": [], "test_cmds": ["cd /testbed/calc", _PYTEST], "print_cmds": []}
        | {"log_parser": "pytest", "all_hints_text": HIDDEN, "difficulty": {"files": 1, "hunks": 1, "lines": 2}},
        "pro": {key: value for key, value in common.items() if not key.isupper()}
        | {"docker_image": image, "dockerhub_tag": HIDDEN, "requirements": REQUIREMENT, "interface": INTERFACE}
        | {"fail_to_pass": repr(_TO_FIX), "pass_to_pass": repr(_TO_KEEP), "selected_test_files_to_run": '["tests"]'}
        | {"before_repo_set_cmd": f"git checkout later -- {_TEST_FILE}"},
        "smith": {key: common[key] for key in ("problem_statement", "FAIL_TO_PASS", "PASS_TO_PASS")}
        | {"instance_id": SMITH_ID, "repo": "swesmith/mewwts__addict.75284f95", "image_name": image, "patch": _BUG},
    }[name]


def harbor_task(image: str, commit: str = "", is_deepswe: bool = False) -> dict[str, str]:
    """The files of a task as in Pro V2, or as in DeepSWE, whose verifier gets the commits in another container."""
    verify = (
        "git apply /tests/test.patch && python -m pytest && reward=1\necho ${reward:-0} > /logs/verifier/reward.txt\n"
    )
    config = (
        "[verifier]\ntimeout_sec = 600.0\n{verifier}\n[agent]\ntimeout_sec = 3000.0\n\n"
        f'[environment]\ndocker_image = "{image}"\nmemory_mb = 1536\n\n[environment.env]\nTASK_SETTING = "on"\n'
    )
    files = {
        "instruction.md": f"<!-- canary {HIDDEN} -->\n\n{ISSUE}\n",
        "task.toml": config.format(verifier=""),
        "environment/Dockerfile": f"FROM {image}\n",
        "solution/fix.patch": FIX,
        "solution/solve.sh": f"cd /app && git apply /solution/fix.patch && git commit -qam {HIDDEN}\n",
        "tests/test.patch": _TEST_PATCH,
        "tests/test.sh": f"#!/bin/bash\ncd /app\n{verify}",
    }
    if is_deepswe:
        top = f'artifacts = ["/logs/artifacts/model.patch"]\n\n[metadata]\nbase_commit_hash = "{commit}"\n\n'
        separate = 'environment_mode = "separate"\n\n[verifier.environment]\nmemory_mb = 1536\n'
        files |= {
            "task.toml": top + config.format(verifier=separate),
            "pre_artifacts.sh": f"git -C /app diff {commit} HEAD > /logs/artifacts/model.patch\n",
            "tests/Dockerfile": f"FROM {image}\nCOPY test.sh test.patch /tests/\nRUN chmod +x /tests/test.sh\n",
            "tests/test.sh": f"#!/bin/bash\ncd /app\ngit apply /logs/artifacts/model.patch\n{verify}",
        }
    return files
