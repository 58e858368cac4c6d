"""Which GitHub we talk to, and the only places that its token may go."""

import base64
import os
import re
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from gating.common.errors import UserError

PUBLIC_API = "https://api.github.com"

_PUBLIC_PICTURE_ORIGINS = (
    "https://github.com",
    "https://github-production-user-asset-6210df.s3.amazonaws.com",  # github.com/user-attachments redirects here.
    "https://private-user-images.githubusercontent.com",
    "https://user-images.githubusercontent.com",
    "https://cloud.githubusercontent.com",
    "https://raw.githubusercontent.com",
)


@dataclass(frozen=True)
class Server:
    """Only the user's environment chooses the server. A pasted URL, a redirect or a submodule never does."""

    api_url: str = PUBLIC_API
    token: str | None = field(default=None, repr=False)

    @classmethod
    def from_environment(cls) -> "Server":
        """Read GITHUB_API_URL, and GITHUB_TOKEN or else GH_TOKEN."""
        api_url = os.environ.get("GITHUB_API_URL", "").strip().rstrip("/") or PUBLIC_API
        token = os.environ.get("GITHUB_TOKEN", "").strip() or os.environ.get("GH_TOKEN", "").strip()
        if not re.fullmatch(r"https?://[\w.-]+(:\d+)?(/\S*)?", api_url):
            raise UserError("GITHUB_API_URL is not a plain URL. Write it like https://github.example.com/api/v3.")
        if not re.fullmatch(r"[!-~]*", token):  # The HTTP library would refuse it too, but would quote it.
            raise UserError("The GitHub token has a space or an odd character in it. Copy it again.")
        return cls(api_url, token or None)

    @property
    def web_url(self) -> str:
        """The origin of the server's pages and git remotes."""
        origin = _origin(self.api_url)
        return origin if self.api_url.endswith("/api/v3") else origin.replace("//api.", "//")

    @property
    def graphql_url(self) -> str:
        return f"{self.api_url.removesuffix('/v3')}/graphql"

    @property
    def picture_origins(self) -> tuple[str, ...]:
        """Where the server keeps the pictures that people upload."""
        return (self.web_url, *_PUBLIC_PICTURE_ORIGINS)

    @property
    def is_enterprise(self) -> bool:
        """An API URL that is not Enterprise's is taken for github.com's."""
        return self.api_url.endswith(("/api/v3", ".ghe.com"))

    def serves(self, host: str) -> bool:
        """Whether pages on `host` belong to this server."""
        return host == urlsplit(self.web_url).hostname or (host == "github.com" and not self.is_enterprise)

    def headers_for(self, url: str) -> dict[str, str]:
        """The token as a header, if `url` is the API's."""
        return {"Authorization": f"Bearer {self.token}"} if self.token and _origin(url) == _origin(self.api_url) else {}

    def git_config(self) -> list[tuple[str, str]]:
        """Settings with which git sends the token to this server alone. They are secret."""
        if not self.token:
            return []
        credentials = base64.b64encode(f"x-access-token:{self.token}".encode()).decode()
        section = f"http.{self.web_url}/"
        return [
            (f"{section}.extraHeader", ""),  # An empty value drops the user's own, which GitHub would call a duplicate.
            (f"{section}.extraHeader", f"Authorization: Basic {credentials}"),
            (f"{section}.followRedirects", "false"),  # Git would take the header along to the new host.
        ]


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}".lower()
