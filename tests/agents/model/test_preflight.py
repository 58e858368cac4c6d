"""What is checked before anything is spent."""

import os
import subprocess
import sys
from dataclasses import replace

import pytest

from agents.model.client import preflight
from agents.model.options import ModelOptions, ModelProfile
from benchmarks.support.model_server import ModelServer, bash, hang, in_turn
from gating.common.errors import UserError
from harness import doctor

pytestmark = pytest.mark.slow


def test_a_socks_proxy_in_the_environment_is_no_obstacle():
    script = """
import sys
from agents.model.options import ModelOptions
from harness.doctor import check_models
print(next(check_models(ModelOptions(model="local", api_base=sys.argv[1]), call=True)).verdict)
"""
    with ModelServer(in_turn(bash("ls"))) as server:
        proxy = {"all_proxy": f"socks5://127.0.0.1:{server.server_port}", "no_proxy": "127.0.0.1"}
        assert subprocess.check_output([sys.executable, "-c", script, server.url], env=os.environ | proxy) == b"ok\n"


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        ({}, "--model"),
        ({"worker_model": "local", "api_base": "http://localhost/v1"}, "--model"),
        ({"model": "no-such-model"}, "PROVIDER/NAME"),
        ({"model": "nobody/model"}, "PROVIDER/NAME"),
        ({"model": "anthropic/claude-sonnet-5-5"}, "ANTHROPIC_API_KEY"),
        ({"model": "moonshot/kimi-k2.6"}, "MOONSHOT_API_KEY"),
        ({"model": "deepseek/deepseek-v4-pro"}, "DEEPSEEK_API_KEY"),
        ({"model": "a", "profiles": {"a": ModelProfile("zai/x", api_key_variable="UNSET")}}, "api_key_variable"),
        ({"model": "zai/glm-5.3"}, "ZAI_API_KEY"),
        ({"model": "azure/gpt-5.6"}, "AZURE_API_KEY"),
        ({"model": "local", "api_base": "http://localhost/v1", "fallback_model": "xai/grok"}, "XAI_API_KEY"),
        ({"model": "local", "api_base": "localhost:8000"}, "http://"),
        ({"model": "local", "api_base": "http://localhost:port"}, "http://"),
        ({"model": "local", "api_base": "http://localhost/v1", "price": "cheap"}, "--price"),
        ({"model": "local", "api_base": "http://localhost/v1", "price": "nan,1"}, "--price"),
    ],
)
def test_bad_settings_get_one_line_with_the_remedy(options, remedy, capfd):
    with pytest.raises(UserError, match=remedy):
        preflight(ModelOptions(**options))
    assert capfd.readouterr() == ("", "")


def test_a_key_may_come_from_the_environment_or_an_option(monkeypatch):
    options = ModelOptions(model="deepseek/deepseek-v4-pro")
    monkeypatch.setenv("DEEPSEEK_API_KEY", "")
    with pytest.raises(UserError, match="DEEPSEEK_API_KEY"):
        preflight(options)
    preflight(replace(options, api_key="given"))
    monkeypatch.setenv("DEEPSEEK_API_KEY", "set")
    preflight(options)


def test_the_doctor_tries_a_single_roles_model_and_gives_up_on_one_that_never_ends(monkeypatch):
    monkeypatch.setattr(doctor, "_MODEL_TIME_LIMIT", 0.01)
    with ModelServer(in_turn(hang())) as server:
        options = ModelOptions(examiner_model="local", api_base=server.url, price="0,0")
        missing, tried = doctor.check_models(options, call=True)
    assert (missing.verdict, tried.verdict) == ("warn", "fail") and "did not finish" in tried.text
