"""SHA-256 digests, in hex. Run folders and file names store them, so a value's digest must never change."""

import hashlib
import json


def digest(value: object) -> str:
    """The digest of bytes, or of any JSON value."""
    data = value if isinstance(value, bytes) else json.dumps(value, sort_keys=True).encode()
    return hashlib.sha256(data).hexdigest()


def digest_texts(*texts: str) -> str:
    """The digest that format 1 uses in manifests, and in the names of instances and memory files."""
    return digest(ascii(texts).encode())
