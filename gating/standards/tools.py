"""The linters, formatters and type checkers that srma knows. To support another, add a row."""

from dataclasses import dataclass
from typing import Literal

PYTHON = (".py", ".pyi")
TYPESCRIPT = (".ts", ".tsx", ".mts", ".cts")
JAVASCRIPT = (".js", ".jsx", ".mjs", ".cjs", *TYPESCRIPT)


@dataclass(frozen=True)
class Tool:
    """`check` prints complaints and `format` rewrites files. In both, `{options}` stands for the project's own options.

    A command without `{files}` runs on the whole project.
    """

    name: str
    suffixes: tuple[str, ...]
    check: str = ""
    format: str = ""
    spelling: str = ""
    """A pattern for the start of a command that runs the tool, if that is not just `name`."""
    short_options: tuple[str, ...] = ()
    """The short options to keep from the project's command. As in getopt, a colon marks one that takes a value."""
    hooks: tuple[str, ...] = ()
    """The ids of its pre-commit hooks."""
    settings: tuple[str, ...] = ()
    """Where it is configured: a glob for a file's name, with `:SECTION` if the file also serves other purposes."""
    also_reads: tuple[str, ...] = ()
    """More `settings`, which do not show that the project uses the tool."""
    yields_to: tuple[str, ...] = ()
    """If the project runs one of these tools and not this one, the `settings` are left over, or are that tool's."""
    excludes: Literal["regex", "glob", None] = None
    """The syntax of its `exclude` settings, if the tool does not apply them to files that a command names."""
    follows_imports: bool = False
    """Whether a change to one file can cause a complaint in another."""
    needs_no_fix: str = ""
    """A pattern for the complaints about a new test that would remain once the code under test is written."""
    gave_up: str = ""
    """What the tool prints if one complaint kept it from looking for others."""
    package: str = ""
    plugins: str = ""
    """A pattern for the names of the Python packages that extend `package`."""


_RUFF = ("ruff.toml", ".ruff.toml", "pyproject.toml:tool.ruff")
_GO_TYPES_FIT = r"^(?!.*(undefined|cannot use|arguments in call|unknown field|assignment mismatch))"

TOOLS = (  # Formatters run in this order, so imports are sorted before the code is laid out.
    Tool(
        "ruff check",
        PYTHON,
        check="ruff check {options} --no-fix --no-cache --force-exclude --output-format=pylint {files}",
        format="ruff check {options} --fix-only --fixable=I --no-cache --force-exclude {files}",
        spelling=r"ruff check|ruff(?= [-.])",
        hooks=("ruff", "ruff-check"),
        settings=_RUFF,
        yields_to=("ruff format", "flake8"),
        package="ruff",
    ),
    Tool(
        "flake8",
        (".py",),
        check="flake8 {options} --format=default {files}",
        hooks=("flake8",),
        settings=(".flake8", "setup.cfg:flake8", "tox.ini:flake8"),
        also_reads=("pyproject.toml:tool.flake8",),
        yields_to=("ruff check",),
        excludes="glob",
        package="flake8",
        plugins=r"flake8-[\w-]+|pep8-naming",
    ),
    Tool(
        "pylint",
        (".py",),
        check="pylint {options} --output-format=parseable --persistent=n {files}",
        short_options=("-E", "-d:", "-e:"),
        hooks=("pylint",),
        also_reads=("*pylintrc*", "pyproject.toml:tool.pylint"),
        needs_no_fix=r"^\[[CRW]",
        package="pylint",
        plugins=r"pylint[-_][\w-]+",
    ),
    Tool("pyflakes", (".py",), check="pyflakes {files}", hooks=("pyflakes",), package="pyflakes"),
    Tool(
        "pycodestyle",
        (".py",),
        check="pycodestyle {options} --format=default {files}",
        hooks=("pycodestyle",),
        also_reads=("setup.cfg:pycodestyle", "tox.ini:pycodestyle"),
        excludes="glob",
        package="pycodestyle",
    ),
    Tool(
        "isort",
        PYTHON,
        format="isort {options} --filter-files {files}",
        short_options=("-l:",),
        hooks=("isort",),
        settings=(
            ".isort.cfg",
            "pyproject.toml:tool.isort",
            "setup.cfg:isort",
            "setup.cfg:tool:isort",
            "tox.ini:isort",
        ),
        also_reads=(".editorconfig",),
        yields_to=("ruff check",),
        package="isort",
    ),
    Tool(
        "ruff format",
        PYTHON,
        format="ruff format {options} --no-cache --force-exclude {files}",
        hooks=("ruff-format",),
        settings=("ruff.toml:format", ".ruff.toml:format", "pyproject.toml:tool.ruff.format"),
        also_reads=_RUFF,
        yields_to=("black",),
        package="ruff",
    ),
    Tool(
        "black",
        PYTHON,
        format="black {options} {files}",
        short_options=("-l:", "-t:", "-S", "-C"),
        hooks=("black", "black-jupyter"),
        settings=("pyproject.toml:tool.black",),
        yields_to=("ruff format",),
        excludes="regex",
        package="black",
    ),
    Tool(
        "mypy",
        PYTHON,
        check="mypy {options} --no-pretty --no-color-output --show-error-codes {files}",
        short_options=("-p:", "-m:"),
        hooks=("mypy",),
        settings=("mypy.ini", ".mypy.ini", "pyproject.toml:tool.mypy", "setup.cfg:mypy"),
        excludes="regex",
        follows_imports=True,
        needs_no_fix=r"\[(no-untyped-def|type-arg|var-annotated|no-redef|name-defined)\]",
        gave_up="errors prevented further checking",
        package="mypy",
        plugins=r"types-[\w-]+|[\w-]+-stubs",
    ),
    Tool(
        "eslint",
        JAVASCRIPT,
        check="eslint {options} --no-color {files}",
        short_options=("-c:",),
        hooks=("eslint",),
        settings=("eslint.config.*", ".eslintrc*", "package.json:eslintConfig"),
        also_reads=(".eslintignore", "package.json:eslintIgnore"),
        needs_no_fix=r"^(?!.*(import/|no-unsafe-|no-missing-))",
    ),
    Tool(
        "prettier",
        (*JAVASCRIPT, ".vue", ".css", ".scss", ".less", ".html", ".json", ".md", ".yaml", ".yml"),
        format="prettier {options} --write {files}",
        hooks=("prettier",),
        settings=(".prettierrc*", "prettier.config.*", "package.json:prettier"),
        also_reads=(".prettierignore", ".editorconfig"),
    ),
    Tool(
        "tsc",
        JAVASCRIPT,
        check="tsc {options} --noEmit --pretty false",
        short_options=("-p:",),
        settings=("tsconfig.json",),
        also_reads=("tsconfig.*.json",),
        follows_imports=True,
        needs_no_fix=r"TS(6133|70\d\d)",
    ),
    Tool(
        "gofmt",
        (".go",),
        format="gofmt {options} -w {files}",
        spelling="gofmt|go fmt",
        short_options=("-s",),
        hooks=("go-fmt", "gofmt"),
        settings=("go.mod:module",),
    ),
    Tool(
        "go vet",
        (".go",),
        check="go vet ./...",
        hooks=("go-vet", "go-vet-mod"),
        follows_imports=True,
        needs_no_fix=_GO_TYPES_FIT,
    ),
    Tool(  # `go test` fails on these complaints. The verifier turns them off there, so that an old one hides no test.
        "vet of go test",
        (".go",),
        check="go vet -atomic -bools -buildtag -errorsas -ifaceassert -nilfunc -printf -stringintconv ./...",
        settings=("go.mod:module",),
        yields_to=("go vet",),
        follows_imports=True,
        needs_no_fix=_GO_TYPES_FIT,
    ),
    Tool(
        "rustfmt",
        (".rs",),
        format="cargo fmt --all",
        spelling=r"cargo (\+\S+ )?fmt|rustfmt",
        hooks=("fmt", "cargo-fmt", "rustfmt"),
        settings=("rustfmt.toml", ".rustfmt.toml"),
    ),
    Tool(
        "clippy",
        (".rs",),
        check="cargo clippy --offline --quiet --message-format=short {options}",
        spelling=r"cargo (\+\S+ )?clippy",
        short_options=("-p:", "--", "-A:", "-W:", "-D:"),
        hooks=("clippy", "cargo-clippy"),
        settings=("clippy.toml", ".clippy.toml", "Cargo.toml:lints.clippy", "Cargo.toml:workspace.lints.clippy"),
        also_reads=("Cargo.toml:lints", "Cargo.toml:workspace.lints"),
        follows_imports=True,
        needs_no_fix="^warning",
    ),
)

# Of the long options in a project's own command, only these are kept. The rest fix files, or only shape the output.
OPTIONS_WITH_A_VALUE = (
    r"--(config(-file)?|(extend-)?(select|ignore)|per-file-ignores|(max-)?line-length|max-complexity|profile|features"
    r"|(target|python)-version|settings-(path|file)|ignore-path|project|package|module|follow-imports|rule"
    r"|(en|dis)able(-error-code)?|(print|tab)-width|trailing-comma|rcfile|load-plugins)"
)
SWITCHES = (
    r"--(strict.*|(dis)?allow-.*|(no-)?(warn|implicit)-.*|no-strict-optional|check-untyped-defs|ignore-missing-imports"
    r"|scripts-are-modules|explicit-package-bases|preview|skip-(string-normalization|magic-trailing-comma)|workspace"
    r"|all(-targets|-features)?|tests|no-default-features|single-quote|no-semi|use-tabs|force-.*-imports|errors-only)"
)
