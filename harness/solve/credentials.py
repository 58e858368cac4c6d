"""Tells whether a file holds credentials.

Only the detector's patterns are called, through `analyze_string`. Its `analyze_line` can send a match to the provider.
"""

import json
import re
from functools import cache
from pathlib import Path

from detect_secrets.core.plugins.util import get_mapping_from_secret_type_to_class
from detect_secrets.plugins import keyword
from detect_secrets.plugins.base import RegexBasedDetector
from detect_secrets.plugins.private_key import PrivateKeyDetector
from pygments.lexers import find_lexer_class_for_filename

SCANNED_BYTES = 1 << 20

# Files that exist to hold credentials, and whose values may be binary or have no telling name.
_KNOWN_NAME = re.compile(
    r".*\.(env|p12|pfx|jks)|\.(envrc|netrc|pgpass|pypirc)|id_(rsa|dsa|ecdsa|ed25519)", re.IGNORECASE
)
_SETTINGS_LEXERS = ("configs", "data", "shell", "special")


def holds_credentials(file: Path) -> bool:
    """Whether the file has a private key, a token of a known form, or a value under a name like `password`.

    Entropy does not count, since source files and lock files are full of hashes. Raises OSError.
    """
    if _KNOWN_NAME.fullmatch(file.name):
        return True
    with file.open("rb") as stream:
        content = stream.read(SCANNED_BYTES)
    text = content.decode(json.detect_encoding(content), "replace")
    if "\0" in text:
        return False
    if re.search(PrivateKeyDetector.begin_key, text):
        return True
    return any(any(detector.analyze_string(text)) for detector in _token_detectors()) or _has_password(text, file.name)


@cache
def _token_detectors() -> list[RegexBasedDetector]:
    plugins: dict[str, type] = get_mapping_from_secret_type_to_class()
    return [plugin() for plugin in plugins.values() if issubclass(plugin, RegexBasedDetector)]


def _has_password(text: str, name: str) -> bool:
    """In code, only a quoted word of 8 characters counts. In settings, any value of 6 does, so `false` does not."""
    pieces = re.findall(r".{1,500}", text)  # The patterns take quadratic time on a long line.
    lines = [line for line in pieces if re.search(keyword.DENYLIST_REGEX, line, re.IGNORECASE)]
    if not lines:
        return False
    lexer = find_lexer_class_for_filename(name)
    if lexer and lexer.__module__.rpartition(".")[2] not in _SETTINGS_LEXERS:
        patterns, shape = keyword.QUOTES_REQUIRED_DENYLIST_REGEX_TO_GROUP, r"\S{8,}$"
    else:
        patterns, shape = keyword.CONFIG_DENYLIST_REGEX_TO_GROUP, r"\S{6}"
    detector = keyword.KeywordDetector()
    return any(
        re.match(shape, value) and not _is_token_name(line, value)
        for line in lines
        for value in detector.analyze_string(line, patterns)
    )


def _is_token_name(line: str, value: str) -> bool:
    """A password can be a plain word, but an access token cannot. So `TOKEN_NAME = "operator"` is a parser's."""
    return "token" in line.lower() and bool(re.fullmatch(r"[a-z_]+", value))
