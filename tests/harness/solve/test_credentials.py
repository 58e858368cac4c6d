import socket

import pytest

from harness.solve.credentials import holds_credentials

KEY = "PRIVATE KEY"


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
    (tmp_path / name).write_text(text)
    assert holds_credentials(tmp_path / name) is expected
