"""The real sb-cli against a loopback stand-in for the service, written from sb-cli's source."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from benchmarks.support.loopback import Handler, LoopbackServer
from evaluation.submission.hosted import HostedReport
from gating.common.errors import UserError
from harness.cli import build_app
from tests.support.graded import RIGHT, WRONG, make_run

KEY = "key-for-the-stand-in"


class Service(LoopbackServer):
    def __init__(self):
        super().__init__(Api)
        self.quota, self.refused, self.fails_all, self.runs = 1, set(), False, {}

    def answer(self, path, body):
        run = self.runs.get(body.get("run_id"), {})
        match path:
            case "/get-quotas":
                quotas = {"swe-bench_lite": {"test": 7}, "swe-bench_verified": {"dev": 7, "test": self.quota}}
                return 200, {"remaining_quotas": quotas}
            case "/list-runs":
                return 200, {"run_ids": list(self.runs)}
            case "/submit":
                return self.take(body)
            case "/poll-jobs":
                return 200, {"running": [], "completed": list(run)}
            case "/get-report":
                failed = len(run) * self.fails_all
                resolved = 0 if failed else list(run.values()).count(RIGHT)
                counts = {"total": 500, "submitted": len(run), "completed": len(run) - failed, "failed": failed}
                counts |= {"resolved": resolved, "pending": 0, "error": 0}
                return 200, {"report": {f"{name}_instances": count for name, count in counts.items()}}

    def take(self, body):
        instance_id = body["prediction"]["instance_id"]
        if instance_id in self.refused or (body["subset"], body["split"]) != ("swe-bench_verified", "test"):
            return 500, {"message": "Not now"}
        run = self.runs.setdefault(body["run_id"], {})
        launched, self.quota = instance_id not in run, 0
        run.setdefault(instance_id, body["prediction"]["model_patch"])
        return 200, {"launched": launched, "instance_id": instance_id}


class Api(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        known = self.headers["x-api-key"] == KEY
        status, answer = self.server.answer(self.path, body) if known else (401, {"message": "Invalid API key"})
        self.reply(status, json.dumps(answer).encode())

    def do_GET(self):
        self.do_POST()


@pytest.fixture(autouse=True)
def service(monkeypatch):
    with Service() as service:
        monkeypatch.setenv("SWEBENCH_API_URL", service.origin)
        monkeypatch.setenv("SWEBENCH_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield service


@pytest.fixture
def run(tmp_path):
    return make_run(tmp_path / "run", "SWE-bench/SWE-bench_Verified", {"a": RIGHT, "b": WRONG})


def submit(run, *flags):
    arguments = ["submit", str(run.path), "--to", "hosted", *flags]
    return CliRunner().invoke(build_app(["submit"]), arguments, catch_exceptions=False)


def test_refused_uploads_fail_the_command_and_running_it_again_sends_them_without_new_quota(service, run):
    service.refused = {"b"}
    first = submit(run)
    service.refused = set()
    second = submit(run)

    assert first.exit_code == 1 and "took only 1 of 2" in first.stderr
    assert second.exit_code == 0 and "Resolved 1 of the 2 sent" in second.stdout
    assert list(service.runs.values()) == [{"a": RIGHT, "b": WRONG}]
    assert json.loads(Path(second.stdout.split("Report: ")[1].strip()).read_text())["submitted_instances"] == 2


def test_a_report_in_which_every_prediction_failed_is_no_score(service, run):
    service.fails_all = True

    result = submit(run)

    assert result.exit_code == 1 and "this is no score" in result.stderr


def test_without_quota_nothing_is_sent_and_an_earlier_run_of_other_patches_is_not_reused(service, run):
    service.quota, service.runs = 0, {"srma-0123456789ab": {}}

    with pytest.raises(UserError, match="no quota left for verified"):
        submit(run)
    assert service.runs == {"srma-0123456789ab": {}}


def test_a_wrong_key_is_one_line_and_is_written_nowhere(run, monkeypatch):
    monkeypatch.setenv("SWEBENCH_API_KEY", "mistyped-key")

    with pytest.raises(UserError, match="401: Invalid API key") as raised:
        submit(run)
    assert "\n" not in str(raised.value)
    assert not any(b"mistyped-key" in path.read_bytes() for path in run.path.rglob("*") if path.is_file())


def test_a_missing_key_says_how_to_get_one(run, monkeypatch):
    monkeypatch.delenv("SWEBENCH_API_KEY")

    with pytest.raises(UserError, match="sb-cli gen-api-key"):
        submit(run)


@pytest.mark.parametrize(
    ("dataset", "patches", "complaint"),
    [
        ("/data/mine.jsonl", {"a": RIGHT}, "grades only verified and lite"),
        ("/data/verified.parquet", {"a": RIGHT, "b": None}, "no prediction for b"),
        ("/data/verified.parquet", {"a": None}, "has no predictions"),
    ],
)
def test_quota_is_not_spent_on_a_run_that_is_unfinished_or_on_another_data_set(
    service, tmp_path, dataset, patches, complaint
):
    with pytest.raises(UserError, match=complaint):
        submit(make_run(tmp_path / "run", dataset, patches))
    assert service.runs == {}


@pytest.mark.parametrize(("counts", "problem"), [({"pending": 3}, "yet to grade 3"), ({"failed": 2}, "failed on 2")])
def test_a_report_with_ungraded_predictions_is_not_final(counts, problem):
    graded = {"sent": 9, "total": 500, "submitted": 9, "resolved": 4, "pending": 0, "failed": 0, "error": 1}

    assert HostedReport(Path(), **graded).problem is None
    assert problem in HostedReport(Path(), **graded | counts).problem
