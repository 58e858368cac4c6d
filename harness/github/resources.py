"""The fields that we read from GitHub's answers, under GitHub's own names."""

from pydantic import BaseModel, ConfigDict


class Resource(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class User(Resource):
    login: str


class Comment(Resource):
    body: str | None = None
    user: User | None = None
    author_association: str = "NONE"


class GitHubIssue(Resource):
    """An issue. GitHub also serves pull requests as issues, and only those have `pull_request`."""

    number: int
    title: str
    body: str | None = None
    state: str = "open"
    html_url: str
    pull_request: dict[str, object] | None = None

    @property
    def repository(self) -> str:
        """OWNER/NAME of where the issue is now, after any transfer or renaming."""
        return "/".join(self.html_url.split("/")[-4:-2])


class Permissions(Resource):
    """The user's role, which is not always what the token may do."""

    push: bool = False


class Repository(Resource):
    full_name: str
    clone_url: str
    default_branch: str
    archived: bool = False
    permissions: Permissions = Permissions()

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]


class PullRequest(Resource):
    number: int
    html_url: str
