"""The few calls of GitHub's REST API that take an issue to a pull request."""

import time
from collections.abc import Iterator
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from gating.common.errors import UserError
from harness.github.addresses import IssueAddress
from harness.github.resources import Comment, GitHubIssue, PullRequest, Repository
from harness.github.server import Server

Answer = TypeVar("Answer")

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "srma"}


class GitHubError(UserError):
    """GitHub refused with `status`, or could not be reached. `transient` means that a retry at once may succeed."""

    def __init__(self, message: str, status: int | None = None, transient: bool = False) -> None:
        super().__init__(message)
        self.status, self.transient = status, transient


class GitHub:
    """Every method raises GitHubError, with the remedy."""

    def __init__(self, server: Server) -> None:
        self.server = server

    def issue(self, address: IssueAddress) -> GitHubIssue:
        if address.host and not self.server.serves(address.host):
            remedy = "Unset it" if address.host == "github.com" else "If you trust that host, set it to its /api/v3"
            raise GitHubError(f"The issue is on {address.host}, but GITHUB_API_URL is {self.server.api_url}. {remedy}.")
        url = self._url(address.repository, f"/issues/{address.number}")
        return _read(GitHubIssue, self._send("GET", url, f"read {address}"))

    def comments(self, issue: GitHubIssue) -> Iterator[Comment]:
        """Every page of comments, oldest first."""
        url: str | None = self._url(issue.repository, f"/issues/{issue.number}/comments?per_page=100")
        while url:
            response = self._send("GET", url, "read the issue's comments")
            yield from _read(list[Comment], response)
            url = response.links.get("next", {}).get("url")

    def repository(self, name: str) -> Repository:
        return _read(Repository, self._send("GET", self._url(name), f"read {name}"))

    def fork(self, repository: Repository) -> Repository:
        """The user's fork, new or not. Git may not reach a new one for a while."""
        url = self._url(repository.full_name, "/forks")
        return _read(Repository, self._send("POST", url, f"fork {repository.full_name}", json={}))

    def find_pull_request(self, repository: Repository, head: str) -> PullRequest | None:
        """The open pull request from `head`, which is OWNER:BRANCH."""
        url = self._url(repository.full_name, "/pulls")
        response = self._send("GET", url, "list pull requests", params={"head": head, "state": "open"})
        return next(iter(_read(list[PullRequest], response)), None)

    def open_pull_request(self, repository: Repository, head: str, base: str, title: str, body: str) -> PullRequest:
        """Open a draft pull request. If the owner's plan has no drafts, open a normal one whose title starts "Draft:".

        GitHub has no separate code for that refusal, so every 422 is retried this way. A 422 with another cause recurs.
        """
        url, purpose = self._url(repository.full_name, "/pulls"), "open a pull request"
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": True}
        try:
            response = self._send("POST", url, purpose, json=fields)
        except GitHubError as error:
            if error.status != httpx.codes.UNPROCESSABLE_ENTITY:
                raise
            response = self._send("POST", url, purpose, json=fields | {"draft": False, "title": f"Draft: {title}"})
        return _read(PullRequest, response)

    def update_pull_request(self, repository: Repository, pull_request: PullRequest, base: str, body: str) -> None:
        url = self._url(repository.full_name, f"/pulls/{pull_request.number}")
        self._send("PATCH", url, "update the pull request", json={"base": base, "body": body})

    def _url(self, repository: str, path: str = "") -> str:
        return f"{self.server.api_url}/repos/{repository}{path}"

    @retry(
        retry=retry_if_exception(lambda error: isinstance(error, GitHubError) and error.transient),
        wait=wait_exponential(0.5),
        stop=stop_after_attempt(3),
        reraise=True,
    )
    def _send(self, method: str, url: str, purpose: str, **content: Any) -> httpx.Response:
        """Send a request, and retry a GET that failed transiently.

        httpx drops the token on a redirect to another origin.
        """
        headers = _HEADERS | self.server.headers_for(url)
        try:
            response = httpx.request(method, url, headers=headers, follow_redirects=True, timeout=30, **content)
        except httpx.RequestError as error:
            problem = f"{self.server.api_url} did not answer ({error}). Check the network and GITHUB_API_URL."
            raise GitHubError(f"Could not {purpose}: {problem}", transient=method == "GET") from None
        if not response.is_success:
            problem = _explain(response, has_token=bool(self.server.token))
            transient = method == "GET" and response.is_server_error
            raise GitHubError(f"Could not {purpose}: {problem}", response.status_code, transient)
        return response


def _read(shape: type[Answer], response: httpx.Response) -> Answer:
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError:
        raise GitHubError(f"{response.url.host} does not answer like GitHub's API. Check GITHUB_API_URL.") from None


def _explain(response: httpx.Response, has_token: bool) -> str:
    """The cause of a refusal, then its remedy."""
    if (seconds := _rate_limit_wait(response)) is not None:
        or_else = "" if has_token else ", or set GITHUB_TOKEN for a higher limit"
        return f"GitHub's rate limit is used up. Try again in {seconds // 60 + 1:.0f} min{or_else}."
    match response.status_code:
        case 401 if has_token:
            return "GitHub does not accept the token. Put a current one in GITHUB_TOKEN."
        case 401:
            return "GitHub wants a token. Set GITHUB_TOKEN."
        case 404 if has_token:
            return "it does not exist, or the token may not see it. Check the address and the token's access."
        case 404:
            return "it does not exist, or it is private. Check the address, or set GITHUB_TOKEN."
        case 410:
            return "it was deleted, or the repository has turned issues off. Pass its text with --issue and --repo."
        case 403:
            return f"GitHub said: {_message(response)}. Check the token's permissions."
        case status:
            return f"GitHub answered {status}: {_message(response)}."


def _rate_limit_wait(response: httpx.Response) -> float | None:
    """How long GitHub asks us to wait, by its primary or its secondary limit. None if this is no rate limit."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if headers.get("retry-after", "").isdigit():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdigit():
        return max(0, float(headers["x-ratelimit-reset"]) - time.time())
    return 60 if response.status_code == 429 or "rate limit" in response.text else None


def _message(response: httpx.Response) -> str:
    try:
        problem = response.json()
        details = [
            error.get("message") or f"{error['field']} is {error['code']}" for error in problem.get("errors", ())
        ]
        return "; ".join([problem["message"], *details]).rstrip(".")
    except (ValueError, LookupError, AttributeError):
        return response.reason_phrase
