"""How to build an environment, as a value and as a TOML file that people edit."""

import re
import shlex
import tomllib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

import tomli_w
from pydantic import Field, TypeAdapter, ValidationError

from gating.common.errors import UserError

REPOSITORY_FILE = ".srma.toml"
LARGEST_FILE = 10**6


@dataclass(frozen=True)
class Recipe:
    """How to build an environment. Each `install` command runs in a fresh bash at /testbed, with a network.

    `test_command` runs without a network. If it is None, the verifier picks a runner. `env` is set for all these
    commands, and a `$NAME` in a value is expanded. `lint_command` and `format_command` replace the detected tools.
    """

    base_image: str
    install: tuple[str, ...] = ()
    test_command: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    lint_command: str | None = None
    format_command: str | None = None

    def as_toml(self) -> str:
        return tomli_w.dumps({key: value for key, value in asdict(self).items() if value is not None})

    @property
    def exports(self) -> str:
        """`env` as a line of bash."""
        quoted = {name: re.sub(r'["`\\]|\$(?=\()', r"\\\g<0>", value) for name, value in self.env.items()}
        return "; ".join(f'export {name}="{value}"' for name, value in quoted.items()) or "true"

    @property
    def uses_uv(self) -> bool:
        return any(re.search(r"\buv\b", command) for command in self.install)

    def adds_to(self, other: "Recipe") -> bool:
        """Whether this recipe names an image, a package or an extra that `other` does not, in any version."""
        return not self._names <= other._names

    @property
    def _names(self) -> set[str]:
        unversioned = re.sub(r"[<>=!~]=?\d[\w.*]*", "", " ".join(self.install))
        return {self.base_image, *re.findall(r"[\w./@:+-]+", unversioned)}

    def changed(self, changes: dict[str, object]) -> "Recipe":
        """This recipe with `changes` applied. Raises ValueError, which names the wrong key and what it takes."""
        for key, value in changes.items():
            if key not in _KEYS:
                raise ValueError(f"{key!r} is no part of a recipe. The keys are {', '.join(_KEYS)}")
            kind, example = _KEYS[key]
            try:
                TypeAdapter(kind).validate_python(value, strict=True)
            except ValidationError:
                raise ValueError(f"{key} must be {example}") from None
        recipe = replace(self, **changes)  # type: ignore[arg-type]
        return replace(recipe, install=tuple(recipe.install), env=self.env | recipe.env)


def in_folder(folder: str, command: str) -> str:
    """`command`, to be run in a folder of the repository."""
    if folder in ("", "."):
        return command
    path = shlex.quote(f"./{folder}" if folder.startswith("-") else folder)
    return f"cd {path} && {{ {command}; }}" if re.search(r"[\n;|]", command) else f"cd {path} && {command}"


def read_recipe(file: Path, defaults: Recipe, name: str | None = None) -> Recipe:
    """The recipe in `file`, with `defaults` for what it leaves out. Raises UserError, which calls the file `name`."""
    try:
        if file.stat().st_size > LARGEST_FILE:
            raise ValueError(f"it is larger than {LARGEST_FILE // 10**6} MB")
        return defaults.changed(tomllib.loads(file.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UserError(f"Cannot read the recipe {name or file}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise UserError(f"The recipe {name or file} is not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"The recipe {name or file} is not valid: {error}. Mend it.") from error


_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Command = Annotated[str, Field(pattern=r"^\s*[^\s\x00][^\x00]*$")]
_Image = Annotated[str, Field(pattern=r"^[a-z0-9][A-Za-z0-9_./:@-]*$")]
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_KEYS: dict[str, tuple[Any, str]] = {
    "base_image": (_Image, 'an image\'s name, such as "node:22"'),
    "install": (list[_Command], 'a list of commands, such as ["npm ci"]'),
    "test_command": (_Command, 'one command, such as "npm test"'),
    "env": (dict[_Variable, _Text], 'a table of variables, such as {CI = "1"}'),
    "lint_command": (_Command, 'a command, such as "make lint"'),
    "format_command": (_Command, 'a command, such as "yapf -i {files}"'),
}
