"""The environment variables for swebench and sb-cli. They leave out the keys to model providers and to GitHub."""

import os

_BASICS = ("HOME", "PATH", "TMPDIR", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH")
_NETWORK = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE")


def subprocess_env(*prefixes: str) -> dict[str, str]:
    """The variables that any Python program needs, and those that start with one of `prefixes`.

    Turns off `.env` files.
    """
    kept = {
        name: value
        for name, value in os.environ.items()
        if name.upper() in (*_BASICS, *_NETWORK) or name.startswith(prefixes)
    }
    return kept | {"PYTHONUTF8": "1", "PYTHON_DOTENV_DISABLED": "1"}
