"""Tells whether a file, or an edit of one, holds credentials. The time that takes is linear in the file's size.

Of detect-secrets, only patterns are used: its `analyze_line` can send a match to the provider. Entropy does not count,
since source files and lock files are full of hashes.
"""

import json
import os
import re
from functools import cache
from pathlib import Path

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins import keyword
from detect_secrets.plugins.artifactory import ArtifactoryDetector
from detect_secrets.plugins.base import RegexBasedDetector
from pygments.lexers import find_lexer_class_for_filename

SCANNED_BYTES = 1 << 20

# Files that exist to hold credentials, and whose values may be binary or have no telling name.
_KNOWN_NAME = re.compile(
    r".*\.(env|key|p8|p12|pfx|ppk|jks|jceks|keystore|kdbx|gpg|tfvars|tfstate(\.backup)?)|\.(env|dev\.vars)([._-].*)?"
    r"|\.(envrc|pgpass|pypirc|git-credentials|vault-token)|[._]netrc|id_(rsa|dsa|ecdsa|ed25519)"
    r"|\.?secrets?(\.(json|properties|toml|ya?ml))?",
    re.IGNORECASE,
)
# Keys that detect-secrets does not know: of model providers, Google, GitHub, GitLab, Hugging Face and registries.
_KEY_PREFIX = r"sk-|sk-or-v1-|xai-|gsk_|hf_|github_pat_|glpat-|dckr_pat_|pypi-|AIza|AKC|cio"
_KEY_BODY = r"(?=[\w-]{0,60}\d)(?=[\w-]{0,60}[A-Z]|[0-9a-f]{32})[\w-]{20}"
_KEY_FORM = re.compile(rf"(?<![\w+/-])(?:{_KEY_PREFIX}){_KEY_BODY}")
_PRIVATE_KEY = re.compile(r"BEGIN [A-Z\d ]{0,20}PRIVATE KEY|PuTTY-User-Key-File")
_KEY_VARIABLE = re.compile(r".*(KEY|TOKEN|SECRET|PASSWORD)")

_SECRET_NAME = re.compile(
    rf"(?i:{'|'.join(keyword.DENYLIST)}|passphrase|(access|signing)[_.-]?key|key-data|auth(ident)?$)(?!i[sz])|_KEY$"
)
_SECRET_WORD = re.compile(r"pass|pwd|secret|token|key|auth|contrase", re.IGNORECASE)
_NAME = r"""(?<![\w.-])(?=(?P<name>[\w.-]{1,100}+)["'\]]{0,2}"""
_VALUE = r"""(?P<value>[\w!@#%^&][^\s"'`<]{0,200}+)"""
_IN_SETTINGS = re.compile(rf"""{_NAME}(?: ?[:=]+ ?| value=|>)["'`]?{_VALUE})""")
_TYPE = r"(?::? &?(?:'static )?\w++(?= ?=))?"
_IN_CODE = re.compile(rf"""{_NAME}{_TYPE}(?: ?[:=!]{{1,3}}>? ?|[ (])["'`]{_VALUE}["'`])""")
_SETTINGS_LEXERS = ("configs", "data", "shell", "special")
_OVERLAPPING_PIECES = re.compile(r"(?=(\S{8,400}))\S{1,200}")
_VERSION = re.compile(r"\^?v?\d+\.\d+\..*")
_EXAMPLE = re.compile(r"example|sample|template")
_TEST = re.compile(r"(?<![a-z])(test|spec)|Test")


def holds_credentials(file: Path) -> bool:
    """Whether the file has a private key, a token of a known form, or a value under a name like `password`.

    Raises OSError.
    """
    if _KNOWN_NAME.fullmatch(file.name):
        return True
    with file.open("rb") as stream:
        text = _text_of(stream.read(SCANNED_BYTES))
    return _has_key(text) or _has_token(text) or bool(_passwords(text, file.name))


def adds_credentials(name: Path, before: bytes, after: bytes) -> bool:
    """Whether the lines that an edit adds to the file `name` hold credentials.

    An edit is usually work that the issue depends on, so it takes more evidence than a new file. Tests and examples
    make up passwords, and a plain word is as likely to be a label or a default.
    """
    old_lines = set(before.splitlines())
    text = _text_of(b"\n".join(line for line in after.splitlines() if line not in old_lines)[:SCANNED_BYTES])
    is_code = _is_code(name.name)
    if _EXAMPLE.search(name.name) or (is_code and _TEST.search(str(name))):
        return _has_key(text)
    if _KNOWN_NAME.fullmatch(name.name):
        return not old_lines.issuperset(after.splitlines())
    passwords = _passwords(text, name.name)
    has_password = any(_is_random(each) if is_code else not each.isalpha() for each in passwords)
    return has_password or _has_key(text) or _has_token(text)


def credentials_in(text: str) -> list[str]:
    """The keys, tokens and passwords in a short `text` of prose."""
    keys = (word for word in re.findall(r"\w[\w.-]{14,}\w", text) if _has_key(word) or _has_token(word))
    passwords = (each.rstrip(".,;)") for each in _passwords(text, "prose") + re.findall(r"://[^\s/:]*:(\S{6,})@", text))
    return [*keys, *(each for each in passwords if re.search(r"\d", each))]


def _text_of(content: bytes) -> str:
    """The text with each run of blanks as one space, or nothing for a binary file."""
    text = content.decode(json.detect_encoding(content), "replace")
    return "" if "\0" in text else re.sub(r"[ \t]+", " ", text)


def _has_key(text: str) -> bool:
    """Whether `text` has an API key of a known form, or one that the user has in a variable."""
    own = (value.strip() for name, value in os.environ.items() if _KEY_VARIABLE.fullmatch(name))
    return any(key in text for key in own if _is_random(key)) or bool(_KEY_FORM.search(text))


def _has_token(text: str) -> bool:
    """The detectors get long words in pieces, because some of their patterns take quadratic time on one word."""
    if _PRIVATE_KEY.search(text):
        return True
    words = "\n".join(dict.fromkeys(_OVERLAPPING_PIECES.findall(text)))
    return any(any(detector.analyze_string(words)) for detector in _token_detectors())


@cache
def _token_detectors() -> list[RegexBasedDetector]:
    """Artifactory's detector tries 10,000 ways to match after each `artif`, so `_KEY_PREFIX` stands in for it."""
    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [
        each() for each in plugins.values() if issubclass(each, RegexBasedDetector) and each is not ArtifactoryDetector
    ]


def _passwords(text: str, file_name: str) -> list[str]:
    """In code, only a quoted word of 8 characters counts. In settings, any value of 6 does, so `false` does not."""
    if not _SECRET_WORD.search(text):  # Finding the file's language is slow.
        return []
    pattern, shortest = (_IN_CODE, 8) if _is_code(file_name) else (_IN_SETTINGS, 6)
    return [
        value
        for name, value in pattern.findall(text)
        if len(value) >= shortest and _SECRET_NAME.search(name) and not _is_harmless(name, value)
    ]


@cache
def _is_code(file_name: str) -> bool:
    lexer = None if file_name.endswith(".xml") else find_lexer_class_for_filename(file_name)
    return lexer is not None and lexer.__module__.rpartition(".")[2] not in _SETTINGS_LEXERS


def _is_harmless(name: str, value: str) -> bool:
    """Whether the value is a package's version, or a plain word, which only a password can be.

    So `"jsonwebtoken": "^9.0.2"` is a dependency, and `TOKEN_NAME = "operator"` is a parser's.
    """
    is_word = re.fullmatch(r"[a-z_]+", value) and not re.search("pass|pwd|secret", name, re.IGNORECASE)
    return bool(is_word or _VERSION.fullmatch(value))


def _is_random(value: str) -> bool:
    return len(value) >= 12 and "://" not in value and all(re.search(kind, value) for kind in (r"\d", "[A-Za-z]"))
