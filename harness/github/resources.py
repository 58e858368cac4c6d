"""The fields that we read from GitHub's answers, under GitHub's own names."""

from pydantic import BaseModel, ConfigDict, Field


class Resource(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class User(Resource):
    login: str
    type: str = "User"


class Post(Resource):
    """Text that someone wrote. `body_html` is never stored, because its addresses of pictures are signed."""

    id: int = 0
    body: str | None = None
    body_html: str | None = Field(None, exclude=True)
    user: User | None = None


class Comment(Post):
    author_association: str = "NONE"


class Numbered(Post):
    """What an issue and a pull request have in common."""

    number: int
    title: str
    state: str = "open"
    html_url: str

    @property
    def repository(self) -> str:
        """OWNER/NAME of where it is now, after any transfer or renaming."""
        return "/".join(self.html_url.split("/")[-4:-2])


class GitHubIssue(Numbered):
    """An issue. GitHub also serves pull requests as issues, and only those have `pull_request`."""

    pull_request: dict[str, object] | None = None


class Permissions(Resource):
    """The user's role, which is not always what the token may do."""

    push: bool = False


class Repository(Resource):
    full_name: str
    clone_url: str
    default_branch: str
    archived: bool = False
    private: bool = False
    permissions: Permissions = Permissions()

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]


class Branch(Resource):
    """`repo` is None if the fork was deleted."""

    ref: str = ""
    repo: Repository | None = None


class PullRequest(Numbered):
    title: str = ""
    head: Branch = Branch()
    base: Branch = Branch()


class GitCommit(Resource):
    message: str


class Commit(Resource):
    commit: GitCommit
    parents: list[object] = []
