import os
import subprocess
import sys
from pathlib import Path

from benchmarks.support.model_server import ModelServer
from benchmarks.support.players import players


def test_a_git_that_would_ignore_the_safe_settings_is_refused_before_it_touches_the_repository(tmp_path):
    (old := tmp_path / "git").write_text(f'#!/bin/sh\necho "$1" >>{tmp_path}/asked\necho git version 2.25.1\n')
    old.chmod(0o755)
    command = [Path(sys.executable).with_name("srma"), "solve", "--repo", tmp_path, "--issue", "It is broken."]
    env = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    with ModelServer(players()) as server:
        command += ["--model", "scripted", "--api-base", server.url, "--sandbox", "local"]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "This git is 2.25.1. Install 2.31 or later" in done.stderr
    assert set((tmp_path / "asked").read_text().split()) == {"version"}
