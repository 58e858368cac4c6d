import subprocess

import pytest

from gating.common.errors import UserError
from harness.environment.index_settings import IndexSettings
from harness.environment.recipe import Recipe, read_recipe
from harness.options.environment import EnvironmentOptions

DEFAULTS = Recipe("python:3.12", ("pip install -e .",), env={"PATH": "/opt/venv/bin:$PATH"})


def read(folder, content):
    (folder / "recipe.toml").write_bytes(content)
    return read_recipe(folder / "recipe.toml", DEFAULTS)


def test_a_saved_recipe_reads_back_after_windows_has_saved_it(tmp_path):
    recipe = Recipe("node:22", ('echo "é"', "npm ci"), "npm test", {"PATH": "/x"})
    assert read(tmp_path, recipe.as_toml().replace("\n", "\r\n").encode("utf-8-sig")) == recipe


def test_keys_that_are_left_out_are_inferred(tmp_path):
    recipe = read(tmp_path, b'test_command = "make test"\nenv.TZ = "UTC"')
    assert recipe == Recipe("python:3.12", DEFAULTS.install, "make test", {**DEFAULTS.env, "TZ": "UTC"})


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b'api_base = "http://localhost"', "'api_base' is no part of a recipe"),
        (b'install = "npm ci"', "install must be a list"),
        (b'env = {"A; B" = "1"}', "env must be a table"),
        (b'base_image = ""', "base_image must be"),
        (b"install = [", "not valid"),
        (b"# caf\xe9", "not UTF-8"),
        (b"#" * 1_000_001, "larger than 1 MB"),
    ],
    ids=range(7),
)
def test_a_wrong_recipe_is_refused_in_one_line(tmp_path, content, complaint):
    with pytest.raises(UserError, match=complaint) as refusal:
        read(tmp_path, content)
    assert "\n" not in str(refusal.value)


def test_a_variable_is_expanded_and_all_else_stays_text():
    recipe = Recipe("x", env={"A": "1", "B": '$A "`id`" $(id) \\'})
    assert subprocess.check_output(["bash", "-c", f'{recipe.exports}; printf %s "$B"']) == b'1 "`id`" $(id) \\'


def test_options_beat_the_standard_variables_and_nothing_else_is_passed_on(monkeypatch):
    for name in ("PIP_INDEX_URL", "HTTPS_PROXY", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "http://localhost/variable")
    variables = IndexSettings.of(EnvironmentOptions(index_url="http://localhost/option")).variables
    assert variables["PIP_INDEX_URL"] == "http://localhost/option"
    assert variables["HTTPS_PROXY"] == "http://localhost/variable"
    assert "GITHUB_TOKEN" not in variables


def test_credentials_are_blanked_in_every_spelling():
    index = IndexSettings.of(
        EnvironmentOptions(index_url="http://me:p%40ssword@localhost", proxy="http://t0kenonly@localhost")
    )
    said = b"http://me:p%40ssword@localhost p@ssword Basic bWU6cEBzc3dvcmQ= t0kenonly, for me"
    assert index.redact(said) == b"http://****@localhost **** Basic **** ****, for me"


def test_only_the_certificates_of_a_ca_file_are_taken(tmp_path):
    certificate = b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"
    (tmp_path / "ca.pem").write_bytes(certificate.replace(b"CERTIFICATE", b"PRIVATE KEY") + certificate)
    assert IndexSettings.of(EnvironmentOptions(ca_file=tmp_path / "ca.pem")).certificates == certificate


def test_a_missing_ca_file_is_refused(tmp_path):
    with pytest.raises(UserError, match="Cannot read the CA file"):
        IndexSettings.of(EnvironmentOptions(ca_file=tmp_path / "ca.pem"))
