import socket
from pathlib import Path

import pytest

from harness.solve.credentials import SCANNED_BYTES, adds_credentials, holds_credentials

KEY = "PRIVATE KEY"
RANDOM = "madeUp4Tests" * 3


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("prod.env", "ANYTHING=1", True),
        ("deploy", f"-----BEGIN RSA {KEY}-----\nProc-Type: 4,ENCRYPTED\n", True),
        ("setup.sh", "use nix\nexport GH_TOKEN=made-up-value\n", True),
        ("credentials", "[default]\naws_secret_access_key = madeUpValue\n", True),
        ("local.yml", "db:\n  password: hunter2\n", True),
        ("account.json", '{"api_key": "made-up-value"}', True),
        ("local_settings.py", 'SECRET_KEY = "made-up-value"', True),
        ("notes.md", "Use postgres://app:madeup@db.invalid/app", True),
        ("bot.js", f"login('xoxb-{'1' * 12}-{'2' * 12}-madeup')", True),
        ("tls.pem", f"-----BEGIN ENCRYPTED {KEY}-----\n", True),
        (".npmrc", "_auth=bWFkZTp1cA==\n", True),
        (".yarnrc.yml", "npmAuthIdent: made:up123\n", True),
        (".dev.vars", "ANYTHING=1", True),
        (".env-prod", "ANYTHING=1", True),
        ("client.ts", 'const apiKey: string = "made-up-value";', True),
        ("_netrc", "machine host.invalid login me password madeup", True),
        ("local.go", f'var provider = "sk-proj-{RANDOM}"', True),
        ("credentials.toml", '[registry]\ntoken = "madeUp123"\n', True),
        ("local.rs", 'const DB_PASSWORD: &str = "made-up-value";', True),
        ("settings.xml", "<server><password>madeup</password></server>", True),
        ("beans.xml", '<property name="password" value="madeup"/>', True),
        ("signing.gradle", "storePassword 'made-up-value'", True),
        ("local.properties", "MAPS_KEY=madeUp123\n", True),
        ("release.keystore", "\0", True),
        ("config.json", '{"auths": {"host.invalid": {"auth": "bWFkZTp1cA=="}}}', True),
        ("kubeconfig", "client-key-data: bWFkZTp1cA==\n", True),
        ("scratch.txt", f"github_pat_{RANDOM}", True),
        ("history.txt", "curl -H 'X: own-key-of-no-known-form-1'", True),
        ("package.json", '{"jsonwebtoken": "^9.0.2", "author": "Someone"}', False),
        ("pom.xml", "<password>${env.PASSWORD}</password>", False),
        ("model.yml", "tokenizer: bert-base-uncased\nSORT_KEY: created_at\nclass: sk-fading-circle-large-2", False),
        ("digests.py", 'BLOB = "q8Zr3LmX0vTb7KpW2nYc9HdF5sJg1AeU6iOw4RzN"', False),
        ("lexer.py", 'token = lexer.next_token\nif token == "NAME":\n    password = input()\n', False),
        ("kinds.py", 'TOKEN_OPERATOR = "operator"', False),
        ("ci.yml", "token: ${{ secrets.TOKEN }}\nmax_tokens: 4096\nask_password: false\n", False),
        ("bundle.min.js", "token" + "a" * 20_000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_credentials_are_told_from_ordinary_work_offline(tmp_path, monkeypatch, name, text, expected):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("The detector used the network."))
    monkeypatch.setenv("SRMA_API_KEY", "own-key-of-no-known-form-1")
    (tmp_path / name).write_text(text)
    assert holds_credentials(tmp_path / name) is expected


@pytest.mark.parametrize(
    ("name", "added", "expected"),
    [
        (".npmrc", "//host.invalid/:_authToken=madeUp123", True),
        ("gradle.properties", "signingPassword=madeUp123", True),
        (".env", "ANYTHING=1", True),
        ("settings.py", f'SECRET_KEY = "{RANDOM}"', True),
        ("tests/test_live.py", f'client = Client("sk-ant-{RANDOM}")', True),
        (".npmrc", "save-exact=true", False),
        (".env.example", "PASSWORD=change-me", False),
        ("en.json", '"password": "Password"', False),
        ("forms.py", 'PASSWORD_FIELD = "new-password"', False),
        ("tests/test_login.py", f'log_in(password="{RANDOM}")', False),
    ],
)
def test_an_edit_is_judged_by_the_lines_that_it_adds(name, added, expected):
    before = f'password = "{RANDOM}"\n'.encode()
    assert adds_credentials(Path(name), before, before + added.encode()) is expected


def test_a_file_of_nothing_but_near_misses_is_searched_to_its_end(tmp_path):
    pieces = ("token", "eyJ", "artif ", "ibm_key ", "a://", "password \t", "sk-")
    (file := tmp_path / "data").write_text("\n".join(piece * (SCANNED_BYTES // 100) for piece in pieces))
    assert not holds_credentials(file)
