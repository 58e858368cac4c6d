"""The variables and certificates with which set-up reaches the package index. No image, model or log may get them."""

import base64
import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from gating.common.errors import UserError
from harness.options.environment import EnvironmentOptions

LARGEST_CA_FILE = 10**7

_INDEX_VARIABLES = ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL")
_PROXY_VARIABLES = ("HTTPS_PROXY", "HTTP_PROXY", "https_proxy", "http_proxy")
_CA_VARIABLES = ("PIP_CERT", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
_PASSED_ON = (
    *_INDEX_VARIABLES,
    *_PROXY_VARIABLES,
    *("NO_PROXY", "no_proxy"),
    *("PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "PIP_DEFAULT_TIMEOUT", "PIP_RETRIES"),
    *("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_INDEX_STRATEGY", "UV_INSECURE_HOST", "UV_HTTP_TIMEOUT", "UV_HTTP_RETRIES"),
    *("GOPROXY", "GOSUMDB", "GONOSUMDB", "GOFLAGS"),
    *("NPM_CONFIG_REGISTRY", "YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER", "COREPACK_NPM_REGISTRY"),
)

ADD_CERTIFICATES = rf"""
cat - /etc/ssl/certs/ca-certificates.crt >"$SRMA_DIR/ca.pem" 2>/dev/null
echo "Acquire::https::CAInfo \"$SRMA_DIR/ca.pem\";" >"$SRMA_DIR/apt.conf"
for name in {" ".join(_CA_VARIABLES)} NODE_EXTRA_CA_CERTS GIT_SSL_CAINFO CARGO_HTTP_CAINFO; do
    echo "export $name=$SRMA_DIR/ca.pem"
done
echo "export APT_CONFIG=$SRMA_DIR/apt.conf"
"""
"""Adds the certificates on stdin to the image's own, in memory, and prints the exports that make tools use them."""

_LOGIN = re.compile(r"(?:^|//)([^/\s]+)@", re.MULTILINE)
_SHORTEST_SECRET = 6
"""A shorter password would match ordinary text, so it is redacted only where it follows its user name."""


@dataclass(frozen=True, repr=False)
class IndexSettings:
    variables: dict[str, str]
    certificates: bytes

    @classmethod
    def of(cls, options: EnvironmentOptions) -> "IndexSettings":
        """Read the options, and fall back on the standard variables. Raises UserError if one cannot be used."""
        withheld = variables_with_logins() if options.withhold_logins else []
        variables = {name: os.environ[name] for name in _PASSED_ON if os.environ.get(name) and name not in withheld}
        for flag, names, given in (
            ("--index-url", _INDEX_VARIABLES, options.index_url),
            ("--proxy", _PROXY_VARIABLES, options.proxy),
        ):
            if given and not re.fullmatch(r"(https?|socks\w+)://\S+", given):
                raise UserError(f"{flag} is not a URL. Give one such as https://HOST:PORT/PATH.")
            variables |= dict.fromkeys(names, given) if given else {}
        if index := next((variables[name] for name in _INDEX_VARIABLES if name in variables), None):
            variables.setdefault("PIP_INDEX_URL", index)
        ca_file = options.ca_file or next((Path(os.environ[n]) for n in _CA_VARIABLES if os.environ.get(n)), None)
        return cls(variables, _read_certificates(ca_file) if ca_file else b"")

    @property
    def secrets(self) -> list[str]:
        """The credentials inside the URLs, in each spelling that a tool might print or store, longest first."""
        spellings = set()
        for login in _LOGIN.findall("\n".join(self.variables.values())):
            user, _, password = login.partition(":")
            secret = password if len(password) >= _SHORTEST_SECRET and password != "x-oauth-basic" else user
            header = base64.b64encode(unquote(f"{user}:{password}").encode()).decode()
            spellings |= {login + "@", secret, unquote(secret), header}
        return sorted((text for text in spellings if len(text) >= _SHORTEST_SECRET), key=len, reverse=True)

    def redact(self, output: bytes) -> bytes:
        for secret in self.secrets:
            output = output.replace(secret.encode(), b"****@" if secret.endswith("@") else b"****")
        return output


def variables_with_logins() -> list[str]:
    """The user's variables for set-up that hold a URL with a password or a token."""
    return [name for name in _PASSED_ON if _LOGIN.search(os.environ.get(name, ""))]


def _read_certificates(file: Path) -> bytes:
    """The certificates in `file`, without any private key that it also holds."""
    try:
        with file.open("rb") as opened:
            content = opened.read(LARGEST_CA_FILE)
    except OSError as error:
        raise UserError(f"Cannot read the CA file {file}: {error.strerror}. Give one with --ca-file.") from error
    if not (found := re.findall(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----", content)):
        raise UserError(f"The CA file {file} holds no PEM certificate. Give one that does with --ca-file.")
    return b"\n".join(found) + b"\n"
