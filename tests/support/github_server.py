"""A GitHub on loopback: the documented API calls that srma makes, and real git remotes behind `git http-backend`.

It is laid out like GitHub Enterprise Server, with the API under /api/v3.
"""

import base64
import itertools
import json
import os
import re
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, unquote, urlsplit

from benchmarks.support.loopback import Handler, LoopbackServer
from benchmarks.support.repos import git

TOKEN = "ghp_MarkerThatMustTurnUpNowhere0123456789"
BASIC = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
USER = "visitor"
"""The token's user."""
NOT_FOUND = 404, {"message": "Not Found"}


@dataclass
class Hosted:
    """`access` is what the token may do: "write", "read", "app" (it may write, but has no role that says so), or
    "narrow" (the user's role may write, but the token may not). `roles` has each collaborator's permission.

    `pulls` holds pull requests as they were posted. `reviews` and `inline` are by pull request, CI results by commit.
    """

    name: str
    folder: object
    default_branch: str
    private: bool = False
    access: str = "write"
    has_drafts: bool = True
    archived: bool = False
    issues: dict = field(default_factory=dict)
    comments: dict = field(default_factory=lambda: defaultdict(list))
    pulls: list = field(default_factory=list)
    roles: dict = field(default_factory=lambda: {"ada": "write"})
    reviews: dict = field(default_factory=lambda: defaultdict(list))
    inline: dict = field(default_factory=lambda: defaultdict(list))
    resolved: set = field(default_factory=set)
    check_runs: dict = field(default_factory=lambda: defaultdict(list))
    statuses: dict = field(default_factory=lambda: defaultdict(list))
    annotations: dict = field(default_factory=dict)

    def pull(self, number):
        return next((pull for pull in self.pulls if pull["number"] == int(number)), None)

    def comment(self, number, body, by="ada"):
        self.comments[number].append(post := _post(body, by))
        return post

    def review(self, number, body, by="ada", state="CHANGES_REQUESTED"):
        self.reviews[number].append(post := _post(body, by) | {"state": state})
        return post

    def comment_inline(self, number, body, path, line, hunk, by="ada", **fields):
        """As on GitHub, the comment belongs to a review, which by default is a new one without a body."""
        review = fields.pop("review", None) or self.review(number, "", by, "COMMENTED")
        place = {"path": path, "line": line, "side": "RIGHT", "diff_hunk": hunk, "pull_request_review_id": review["id"]}
        self.inline[number].append(post := _post(body, by) | place | fields)
        return post


_ids = itertools.count(1000)


def _post(body, by):
    """Every author is a member of the organisation, which says nothing about what they may do."""
    number, user = next(_ids), {"login": by, "type": "Bot" if by.endswith("[bot]") else "User"}
    return {"id": number, "node_id": f"node{number}", "body": body, "user": user, "author_association": "MEMBER"}


class GitHubServer(LoopbackServer):
    """`requests` has (method, path, Authorization). `scripted[path]` lists (status, body, headers) to send first.

    An entry there can also be a function, which is called before the request gets its usual answer.
    """

    def __init__(self, folder):
        super().__init__(_Handler)
        self.folder, self.url = folder, self.origin
        self.api_url = f"{self.url}/api/v3"
        self.repositories, self.requests, self.scripted, self.logs = {}, [], {}, {}

    def host(self, name, checkout, **traits):
        """Publish the commits of `checkout` as OWNER/NAME."""
        folder = self.folder / f"{name}.git"
        git(checkout, "clone", "--quiet", "--bare", "--template=", ".", str(folder))
        self.repositories[name] = Hosted(name, folder, git(folder, "branch", "--show-current").strip(), **traits)
        return self.repositories[name]

    def add_issue(self, name, number, title, body="", comments=(), **fields):
        """Returns the issue's URL."""
        url = f"{self.url}/{name}/issues/{number}"
        hosted = self.repositories[name]
        hosted.issues[number] = {"number": number, "title": title, "body": body, "state": "open", "html_url": url}
        hosted.issues[number] |= fields
        hosted.comments[number] = [_post(text, "ada") for text in comments]
        return url

    def add_pull_request(self, name, head, title, body="", base="main"):
        """`head` is OWNER:BRANCH. Returns the pull request's URL."""
        pull = {"head": head, "base": base, "title": title, "body": body}
        return self._open_pull_request(self.repositories[name], pull)[1]["html_url"]

    def add_failed_job(self, name, commit, job, log, annotations=()):
        """A job of GitHub Actions is also a check run with the same id. Its log is behind a redirect."""
        hosted, number = self.repositories[name], next(_ids)
        output = {"title": None, "summary": None, "text": None, "annotations_count": len(annotations)}
        run = {"id": number, "name": job, "status": "completed", "conclusion": "failure", "output": output}
        hosted.check_runs[commit].append(run | {"app": {"slug": "github-actions"}})
        hosted.annotations[number] = list(annotations)
        self.logs[f"/logs/{number}"] = log.encode()

    def answer(self, method, hosted, path, query, content):  # noqa: C901 (One case for each route.)
        def page(items, key=None):
            status, items, headers = self._page(f"/repos/{hosted.name}{path}", items, query)
            return status, {key: items} if key else items, headers

        match method, *path.split("/")[1:]:
            case ("GET",):
                return 200, self._describe(hosted)
            case "GET", "issues", number if int(number) in hosted.issues:
                return 200, hosted.issues[int(number)]
            case "GET", "issues", number, "comments":
                return page(hosted.comments[int(number)])
            case "POST", "issues", number, "comments":
                by = "github-actions[bot]" if hosted.access == "app" else USER
                return 201, hosted.comment(int(number), content["body"], by)
            case "GET", "collaborators", login, "permission":
                return self._permission(hosted, login)
            case "GET", "commits":
                log = git(hosted.folder, "log", "-z", "--format=%P:%B", query["sha"]).split("\0")[:-1]
                commits = [entry.split(":", 1) for entry in log]
                return page(
                    [{"parents": [{"sha": p} for p in ps.split()], "commit": {"message": m}} for ps, m in commits]
                )
            case "GET", "commits", commit, "check-runs":
                return page(hosted.check_runs[commit], "check_runs")
            case "GET", "commits", commit, "status":
                return page(hosted.statuses[commit], "statuses")
            case "GET", "check-runs", number, "annotations":
                return page(hosted.annotations[int(number)])
            case "GET", "actions", "jobs", number, "logs":
                return 302, b"", {"Location": f"{self.url}/logs/{number}"}
            case "POST", "forks":
                name = f"{USER}/{hosted.name.split('/')[1]}"
                return 202, self._describe(self.repositories.get(name) or self.host(name, hosted.folder))
            case "GET", "pulls":
                pulls = [pull for pull in hosted.pulls if pull["head"] == query.get("head", pull["head"])]
                return page([self._describe_pull(hosted, pull) for pull in pulls if pull["state"] == "open"])
            case "POST", "pulls":
                return self._open_pull_request(hosted, content)
            case "GET" | "PATCH", "pulls", number if pull := hosted.pull(number):
                pull.update(content)
                return 200, self._describe_pull(hosted, pull)
            case "GET", "pulls", number, "reviews":
                return page(hosted.reviews[int(number)])
            case "GET", "pulls", number, "comments":
                return page(hosted.inline[int(number)])
        return NOT_FOUND

    def review_threads(self, owner, name, number):
        """The answer to srma's one GraphQL query."""
        hosted = self.repositories[f"{owner}/{name}"]
        threads = [
            {"isResolved": first["id"] in hosted.resolved, "comments": {"nodes": [{"id": first["node_id"]}]}}
            for first in hosted.inline[number]
            if "in_reply_to_id" not in first
        ]
        return 200, {"data": {"repository": {"pullRequest": {"reviewThreads": {"nodes": threads}}}}}

    def _permission(self, hosted, login):
        if hosted.access == "read":
            return 403, {"message": "Must have push access to view collaborator permission."}
        return NOT_FOUND if "[" in unquote(login) else (200, {"permission": hosted.roles.get(login, "read")})

    def _describe_pull(self, hosted, pull):
        owner, branch = pull["head"].split(":")
        home = self.repositories[f"{owner}/{hosted.name.split('/')[1]}"]
        head, base = (
            {"ref": branch, "repo": self._describe(home)},
            {"ref": pull["base"], "repo": self._describe(hosted)},
        )
        return pull | {"head": head, "base": base, "user": {"login": USER, "type": "User"}}

    def _describe(self, hosted):
        return {
            "full_name": hosted.name,
            "clone_url": f"{self.url}/{hosted.name}.git",
            "default_branch": hosted.default_branch,
            "archived": hosted.archived,
            "private": hosted.private,
            "permissions": {"admin": False, "pull": True, "push": hosted.access in ("write", "narrow")},
        }

    def _page(self, path, items, query):
        size, page = min(int(query.get("per_page", 30)), 100), int(query.get("page", 1))
        link = {"Link": f'<{self.api_url}{path}?per_page={size}&page={page + 1}>; rel="next"'}
        return 200, items[(page - 1) * size : page * size], link if page * size < len(items) else {}

    def _open_pull_request(self, hosted, pull):
        owner, branch = pull["head"].split(":")
        git(self.repositories[f"{owner}/{hosted.name.split('/')[1]}"].folder, "rev-parse", f"refs/heads/{branch}")
        git(hosted.folder, "rev-parse", f"refs/heads/{pull['base']}")
        if pull.get("draft") and not hosted.has_drafts:
            return 422, {"message": "Draft pull requests are not supported in this repository."}
        refusals = {
            f"A pull request already exists for {pull['head']}.": any(p["head"] == pull["head"] for p in hosted.pulls),
            "body is too long (maximum is 65536 characters)": len(pull["body"]) > 65536,
            "title is too long (maximum is 256 characters)": len(pull["title"]) > 256,
        }
        if errors := [{"code": "custom", "message": message} for message, applies in refusals.items() if applies]:
            return 422, {"message": "Validation Failed", "errors": errors}
        number = 100 + len(hosted.pulls)
        url = f"{self.url}/{hosted.name}/pull/{number}"
        hosted.pulls.append(pull | {"number": number, "html_url": url, "state": "open"})
        return 201, self._describe_pull(hosted, hosted.pulls[-1])


class _Handler(Handler):
    def _handle(self):
        url, authorization = urlsplit(self.path), self.headers["Authorization"]
        content = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.command, url.path, authorization))
        signed_in = authorization in (f"Bearer {TOKEN}", f"Basic {BASIC}")
        scripted = self.server.scripted[url.path].pop(0) if self.server.scripted.get(url.path) else None
        if callable(scripted):
            scripted()
        if isinstance(scripted, tuple):
            self._send(*scripted)
        elif authorization and not signed_in:
            self._send(401, {"message": "Bad credentials"})
        elif url.path == "/api/graphql" and signed_in:
            self._send(*self.server.review_threads(**json.loads(content)["variables"]))
        elif url.path in self.server.logs:
            self._send(200, self.server.logs[url.path], {"Content-Type": "text/plain"})
        elif found := re.fullmatch(r"/api/v3/repos/([^/]+/[^/]+)(.*)", url.path):
            self._send(*self._api(self.server.repositories.get(found[1]), found[2], url.query, content, signed_in))
        elif found := re.match(r"/([^/]+/[^/]+)\.git/", url.path):
            self._send(*self._git(self.server.repositories.get(found[1]), url, content, signed_in))
        else:
            self._send(*NOT_FOUND)

    do_GET = do_POST = do_PATCH = _handle

    def _api(self, hosted, path, query, content, signed_in):
        if not hosted or (hosted.private and not signed_in):
            return NOT_FOUND
        if self.command != "GET" and not signed_in:
            return 401, {"message": "Requires authentication"}
        return self.server.answer(self.command, hosted, path, dict(parse_qsl(query)), json.loads(content or "{}"))

    def _git(self, hosted, url, content, signed_in):
        is_push = "git-receive-pack" in self.path
        if not hosted:
            return NOT_FOUND
        if (hosted.private or is_push) and not signed_in:
            return 401, b"", {"WWW-Authenticate": 'Basic realm="GitHub"'}
        if is_push and hosted.access in ("read", "narrow"):
            return 403, b"Permission denied.", {"Content-Type": "text/plain"}
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": str(self.server.folder),
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
            "REMOTE_USER": USER,
            "REQUEST_METHOD": self.command,
            "PATH_INFO": url.path,
            "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers["Content-Type"] or "",
            "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
        }
        output = subprocess.run(["git", "http-backend"], input=content, env=variables, capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return int(headers.pop("Status", "200")[:3]), body, headers

    def _send(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.reply(status, data, {"Content-Type": "application/json", **(headers or {})})
