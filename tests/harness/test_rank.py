import json

import pytest
from typer.testing import CliRunner

from benchmarks.support import images, players
from benchmarks.support.model_server import ModelServer, call
from benchmarks.support.repos import make_repo
from evaluation.files import read_records
from evaluation.predictions import read_predictions
from gating.common.errors import UserError
from harness.cli import build_app
from tests.support.suites import diff

pytestmark = pytest.mark.slow

SOURCE = "calc/__init__.py"
CHECK = {"instance_id": "calc-1", "kind": "script", "content": "from calc import add\nassert add(2, 3) == 5"}
CRASHES_ONCE = """
from pathlib import Path
from gating.suite.verifier import SuiteVerifier

class Verifier(SuiteVerifier):
    def __init__(self, *arguments, **options):
        if not Path("crashed").exists():
            Path("crashed").touch()
            raise SystemError("a bug")
        super().__init__(*arguments, **options)
"""


def candidate(source, expression, instance_id="calc-1"):
    changed = {SOURCE: images.FILES[SOURCE].replace("a - b", expression)}
    return {"instance_id": instance_id, "source": source, "patch": diff(changed, images.FILES)}


@pytest.fixture
def rank(tmp_path, monkeypatch):
    """Runs the command on rows whose hidden fields are blank, and returns the rank of each source."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    repo = make_repo(tmp_path / "repo", images.FILES)

    def rank(candidates, *flags, checks=(CHECK,), image=None):
        row = {"problem_statement": players.ISSUE, "patch": "", "test_patch": "", "FAIL_TO_PASS": ""}
        rows = [
            *({"instance_id": name, "image": image or str(repo), **row} for name in ("calc-1", "calc-2")),
            {"instance_id": "gone-1", "image": str(tmp_path / "gone"), **row},
        ]
        arguments = ["rank", "--output", "ranking.jsonl", "--sandbox", "docker" if image else "local"]
        for name, records in {"dataset": rows, "candidates": candidates, "checks": checks}.items():
            (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
            arguments += [f"--{name}", f"{name}.jsonl"]
        CliRunner().invoke(build_app(["rank"]), [*arguments, *flags], catch_exceptions=False)
        return {line["source"]: line["rank"] for line in read_records(tmp_path / "ranking.jsonl")}

    return rank


def test_the_right_patch_wins_twins_share_a_rank_and_what_does_not_apply_comes_last(rank, image, tmp_path):
    candidates = [
        {"instance_id": "calc-1", "source": "garbled", "patch": "Sorry, I could not."},
        candidate("wrong", players.WRONG),
        candidate("right", players.RIGHT),
        candidate("twin", "(a+b)  # The sum."),
    ]

    ranks = rank(candidates, "--predictions", "winners.jsonl", image=image)

    assert ranks == {"right": 1, "twin": 1, "wrong": 3, "garbled": 4}
    assert [winner.model_patch for winner in read_predictions(tmp_path / "winners.jsonl")] == [candidates[2]["patch"]]


def test_an_examiners_ruling_breaks_a_tie_once_the_limits_allow_it_and_no_reply_is_paid_for_twice(rank):
    ruling = [
        players.bash("ls"),
        players.write("negative.py", "from calc import add\nassert add(-2, 3) == 1\n"),
        call("rule", reason="A sum keeps its signs.", check="negative.py"),
    ]
    candidates = [candidate("overfitted", players.OVERFITTED), candidate("right", players.RIGHT)]

    with ModelServer(players.players({"Examiner": ruling})) as server:
        model = ["--model=x", "--api-base", server.url, "--price=1,1"]
        for _ in range(2):
            with pytest.raises(UserError, match="run's cost"):
                rank(candidates, *model, "--run-cost-limit=0.00001")
        assert len(server.requests) == 1
        for _ in range(2):
            assert (rank(candidates, *model, "--step-limit=2"), len(server.requests)) == (
                {"right": 1, "overfitted": 1},
                2,
            )
        assert (rank(candidates, *model), len(server.requests)) == ({"right": 1, "overfitted": 2}, 3)


def test_an_instance_that_fails_is_named_and_the_others_are_kept(rank, tmp_path):
    with pytest.raises(UserError, match="gone-1"):
        rank([candidate("a", players.RIGHT, "gone-1"), candidate("b", players.RIGHT)], "--test-files", "0")

    assert read_records(tmp_path / "ranking.jsonl") == [{"instance_id": "calc-1", "source": "b", "risk": 0, "rank": 1}]


def test_a_retry_adds_to_the_ranking_and_the_winners(rank, tmp_path):
    candidates = [candidate("a", players.RIGHT), candidate("b", players.RIGHT, "gone-1")]
    with pytest.raises(UserError, match="gone-1"):
        rank(candidates)
    make_repo(tmp_path / "gone", images.FILES)

    assert rank(candidates, "--instance", "gone-1", "--predictions", "winners.jsonl") == {"a": 1, "b": 1}
    assert [winner.instance_id for winner in read_predictions(tmp_path / "winners.jsonl")] == ["calc-1", "gone-1"]


@pytest.mark.parametrize("change", ["nothing", "jobs", "candidates", "checks", "settings", "output"])
def test_a_rerun_ranks_an_instance_again_only_if_its_inputs_changed(rank, tmp_path, change):
    rank([candidate("a", players.RIGHT)])
    (tmp_path / "repo").rename(tmp_path / "moved")  # From here on, ranking the instance again would fail.
    if change == "output":
        (tmp_path / "ranking.jsonl").unlink()
    candidates = [candidate("a", players.WRONG if change == "candidates" else players.RIGHT)]
    flags = {"jobs": ["--jobs", "3"], "settings": ["--test-files", "1"]}.get(change, [])
    checks = [CHECK] * (2 if change == "checks" else 1)

    if change in ("nothing", "jobs"):
        assert rank(candidates, *flags) == {"a": 1}
    else:
        with pytest.raises(UserError, match="Could not rank calc-1"):
            rank(candidates, *flags, checks=checks)


def test_a_crash_in_one_instance_costs_no_other(rank, tmp_path):
    (tmp_path / "crash.py").write_text(CRASHES_ONCE)
    candidates = [candidate("a", players.RIGHT), candidate("b", players.RIGHT, "calc-2")]
    flags = ["--verifier", "crash.py:Verifier", "--jobs", "1"]
    with pytest.raises(UserError, match="Could not rank calc-1"):
        rank(candidates, *flags)

    assert [line["source"] for line in read_records(tmp_path / "ranking.jsonl")] == ["b"]
    assert rank(candidates, *flags) == {"a": 1, "b": 1}


@pytest.mark.parametrize(
    ("candidates", "flags", "checks", "cause"),
    [
        ([], [], [CHECK], "no candidates"),
        ([candidate("a", "0"), candidate("a", "1")], [], [CHECK], "repeats the source"),
        ([candidate("a", "0", "other-1")], [], [CHECK], "no instance 'other-1'"),
        ([{"instance_id": "calc-1", "source": "a"}], [], [CHECK], "has no patch"),
        ([candidate("a", "0")], ["--instance", "calc-2"], [CHECK], "no candidate for"),
        ([candidate("a", "0")], [], [CHECK | {"kind": "prose"}], "kind 'prose'"),
        ([candidate("a", "0")], ["--predictions", "candidates.jsonl"], [CHECK], "overwritten"),
        ([candidate("a", "0")], ["--predictions", "."], [CHECK], "Cannot write"),
    ],
)
def test_bad_input_is_refused_before_anything_runs(rank, tmp_path, candidates, flags, checks, cause):
    with pytest.raises(UserError, match=cause):
        rank(candidates, *flags, checks=checks)

    assert not (tmp_path / "ranking.jsonl").exists()
