"""The calls of GitHub's REST API that take an issue to a pull request."""

from collections.abc import Iterator
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter, ValidationError
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from harness.github.addresses import IssueAddress
from harness.github.errors import GitHubError, explain
from harness.github.resources import Comment, Commit, GitHubIssue, PullRequest, Repository
from harness.github.server import Server

Answer = TypeVar("Answer")

_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "srma"}
_WITH_HTML = {"Accept": "application/vnd.github.full+json"}


class GitHub:
    """Every method raises GitHubError, with the remedy."""

    def __init__(self, server: Server) -> None:
        self.server = server

    def issue(self, address: IssueAddress) -> GitHubIssue:
        self._check_host(address)
        url = self.url(address.repository, f"/issues/{address.number}")
        return self.get(GitHubIssue, url, f"read {address}", headers=_WITH_HTML)

    def pull_request(self, address: IssueAddress) -> PullRequest:
        self._check_host(address)
        url = self.url(address.repository, f"/pulls/{address.number}")
        return self.get(PullRequest, url, f"read the pull request {address}")

    def comments(self, issue: GitHubIssue | PullRequest) -> Iterator[Comment]:
        """The comments in the conversation, oldest first."""
        url = self.url(issue.repository, f"/issues/{issue.number}/comments")
        for page in self.pages(list[Comment], url, "read the comments", headers=_WITH_HTML):
            yield from page

    def add_comment(self, pull_request: PullRequest, body: str) -> None:
        url = self.url(pull_request.repository, f"/issues/{pull_request.number}/comments")
        self.send("POST", url, "comment on the pull request", json={"body": body})

    def repository(self, name: str) -> Repository:
        return self.get(Repository, self.url(name), f"read {name}")

    def commits(self, repository: str, start: str, count: int) -> list[Commit]:
        """The commit `start` and its ancestors, newest first."""
        query = {"sha": start, "per_page": count}
        return self.get(list[Commit], self.url(repository, "/commits"), "list commits", params=query)

    def fork(self, repository: Repository) -> Repository:
        """The user's fork, new or not. Git may not reach a new one for a while."""
        url = self.url(repository.full_name, "/forks")
        return parse(Repository, self.send("POST", url, f"fork {repository.full_name}", json={}))

    def find_pull_request(self, repository: Repository, head: str) -> PullRequest | None:
        """The open pull request from `head`, which is OWNER:BRANCH."""
        url = self.url(repository.full_name, "/pulls")
        found = self.get(list[PullRequest], url, "list pull requests", params={"head": head, "state": "open"})
        return next(iter(found), None)

    def open_pull_request(self, repository: Repository, head: str, base: str, title: str, body: str) -> PullRequest:
        """Open a draft pull request. If the owner's plan has no drafts, open a normal one whose title starts "Draft:".

        GitHub has no separate code for that refusal, so every 422 is retried this way. A 422 with another cause recurs.
        """
        url, purpose = self.url(repository.full_name, "/pulls"), "open a pull request"
        fields = {"head": head, "base": base, "title": title, "body": body, "draft": True}
        try:
            response = self.send("POST", url, purpose, json=fields)
        except GitHubError as error:
            if error.status != httpx.codes.UNPROCESSABLE_ENTITY:
                raise
            response = self.send("POST", url, purpose, json=fields | {"draft": False, "title": f"Draft: {title}"})
        return parse(PullRequest, response)

    def update_pull_request(self, pull_request: PullRequest, base: str, body: str) -> None:
        url = self.url(pull_request.repository, f"/pulls/{pull_request.number}")
        self.send("PATCH", url, "update the pull request", json={"base": base, "body": body})

    def url(self, repository: str, path: str = "") -> str:
        return f"{self.server.api_url}/repos/{repository}{path}"

    def get(self, shape: type[Answer], url: str, purpose: str, **content: Any) -> Answer:
        return parse(shape, self.send("GET", url, purpose, **content))

    def pages(self, shape: type[Answer], url: str, purpose: str, **content: Any) -> Iterator[Answer]:
        """Each page of a list, fetched when it is needed."""
        next_url: str | None = f"{url}?per_page=100"
        while next_url:
            response = self.send("GET", next_url, purpose, **content)
            yield parse(shape, response)
            next_url = response.links.get("next", {}).get("url")

    @retry(
        retry=retry_if_exception(lambda error: isinstance(error, GitHubError) and error.transient),
        wait=wait_exponential(0.5),
        stop=stop_after_attempt(3),
        reraise=True,
    )
    def send(self, method: str, url: str, purpose: str, **content: Any) -> httpx.Response:
        """Send a request, and retry a GET that failed transiently.

        httpx drops the token on a redirect to another origin.
        """
        headers = _HEADERS | content.pop("headers", {}) | self.server.headers_for(url)
        try:
            response = httpx.request(method, url, headers=headers, follow_redirects=True, timeout=30, **content)
        except httpx.RequestError as error:
            problem = f"{self.server.api_url} did not answer ({error}). Check the network and GITHUB_API_URL."
            raise GitHubError(f"Could not {purpose}: {problem}", transient=method == "GET") from None
        if not response.is_success:
            problem = explain(response, has_token=bool(self.server.token))
            transient = method == "GET" and response.is_server_error
            raise GitHubError(f"Could not {purpose}: {problem}", response.status_code, transient)
        return response

    def _check_host(self, address: IssueAddress) -> None:
        if address.host and not self.server.serves(address.host):
            remedy = "Unset it" if address.host == "github.com" else "If you trust that host, set it to its /api/v3"
            raise GitHubError(f"{address} is on {address.host}, but GITHUB_API_URL is {self.server.api_url}. {remedy}.")


def parse(shape: type[Answer], response: httpx.Response) -> Answer:
    try:
        return TypeAdapter(shape).validate_json(response.content)
    except ValidationError:
        raise GitHubError(f"{response.url.host} does not answer like GitHub's API. Check GITHUB_API_URL.") from None
