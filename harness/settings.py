"""All settings in one value: flags over the environment over a TOML file over the defaults."""

import difflib
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

from agents.model.options import Limits, ModelOptions
from agents.options import EpisodeOptions
from gating.common.errors import UserError
from gating.common.options import Option
from gating.suite.options import SuiteOptions
from harness.options.batch import BatchOptions
from harness.options.environment import EnvironmentOptions
from harness.options.sandbox import SandboxOptions


@dataclass(frozen=True)
class Settings:
    """The options of every part. Their names are unique across the groups, so users never name a group."""

    models: ModelOptions = field(default_factory=ModelOptions)
    limits: Limits = field(default_factory=Limits)
    episode: EpisodeOptions = field(default_factory=EpisodeOptions)
    suite: SuiteOptions = field(default_factory=SuiteOptions)
    sandboxes: SandboxOptions = field(default_factory=SandboxOptions)
    environment: EnvironmentOptions = field(default_factory=EnvironmentOptions)
    batch: BatchOptions = field(default_factory=BatchOptions)

    @classmethod
    def of(cls, **values: object) -> "Settings":
        """The defaults with `values`, and nothing from outside. Raises UserError for a wrong name or value."""
        given = {name: _setting_named(name, "the arguments").parse(value, name) for name, value in values.items()}
        return cls(
            **{
                group.name: group.type(**{n: v for n, v in given.items() if catalogue()[n].group == group.name})  # type: ignore[operator]
                for group in fields(cls)
            }
        )

    @classmethod
    def load(cls, config: Path | None = None, **flags: object) -> "Settings":
        """`flags` over `SRMA_*` variables over `config`, or else over the user's own config.toml if there is one."""
        given = {name: _setting_named(name, "the arguments") for name in flags}
        return cls.of(
            **_from_file(config)
            | _from_environment()
            | {name: setting.parse(flags[name], setting.flag) for name, setting in given.items()}
        )

    def record(self) -> dict[str, Any]:
        """Every setting that is not a secret, as JSON values, for a run folder."""
        from pydantic_core import to_jsonable_python

        return {
            name: to_jsonable_python(getattr(getattr(self, setting.group), name))
            for name, setting in catalogue().items()
            if not setting.option.secret
        }

    def changes_from(self, record: Mapping[str, Any]) -> list[str]:
        """Each difference from an earlier `record()` that would change a run's results, in words."""
        return [
            f"{catalogue()[name].flag} was {record[name]!r} and is now {value!r}"
            for name, value in self.record().items()
            if record.get(name, value) != value and not catalogue()[name].option.may_change_on_resume
        ]


@dataclass(frozen=True)
class Setting:
    """One field of one group, with the names that it goes by."""

    name: str
    group: str
    type: Any
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def variable(self) -> str:
        return f"SRMA_{self.name.upper()}"

    @property
    def repeats(self) -> bool:
        return get_origin(self.type) is tuple

    def parse(self, value: object, where: str) -> Any:
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        value = value.split(",") if self.repeats and isinstance(value, str) else value
        try:
            parsed = TypeAdapter(self.type, config=ConfigDict(allow_inf_nan=False)).validate_python(value)
        except ValidationError as error:
            shown = "" if self.option.secret else f", not {value!r}"
            raise UserError(f"{where}: {error.errors()[0]['msg'].removeprefix('Input ')}{shown}.") from None
        if None not in (parsed, self.option.minimum) and parsed < self.option.minimum:
            raise UserError(f"{where}: should be at least {self.option.minimum}, not {value}.")
        return parsed.expanduser() if isinstance(parsed, Path) else parsed


@cache
def catalogue() -> dict[str, Setting]:
    """Every setting by name: the one source of the flags, their help and the reference."""
    return {
        member.name: Setting(member.name, group.name, kind, member.default, option)
        for group in fields(Settings)
        for member in fields(group.type)  # type: ignore[arg-type]
        for kind, option in [get_args(member.type)]
    }


def _setting_named(name: str, where: str) -> Setting:
    if name not in catalogue():
        nearest = _nearest(name, catalogue(), cutoff=0)
        raise UserError(f"There is no setting {name!r} (in {where}): did you mean {nearest!r}?")
    return catalogue()[name]


def _nearest(name: str, names: Iterable[str], cutoff: float) -> str | None:
    return next(iter(difflib.get_close_matches(name, list(names), n=1, cutoff=cutoff)), None)


def _from_environment() -> dict[str, Any]:
    settings = {setting.variable: setting for setting in catalogue().values()}
    given = {name: value for name, value in os.environ.items() if name.startswith("SRMA_") and value}
    for name in given.keys() - settings.keys():
        # Only a near miss is an error, since other programs may use the prefix too.
        if nearest := _nearest(name, settings, cutoff=0.9):
            raise UserError(f"There is no setting {name} (in the environment): did you mean {nearest}?")
    return {settings[name].name: settings[name].parse(given[name], name) for name in given.keys() & settings.keys()}


def _from_file(path: Path | None) -> dict[str, Any]:
    # The working directory is never searched: a cloned repository could then send the user's key to its own server.
    if path is None:
        from platformdirs import user_config_path

        path = user_config_path("srma") / "config.toml"
        if not path.exists():
            return {}
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read the settings in {path} ({error}): give a TOML file in UTF-8.") from None
    values = {}
    for key, value in table.items():
        if isinstance(value, dict):
            raise UserError(f"{path} has a [{key}] table: put every setting at the top level.")
        setting = _setting_named(key.replace("-", "_"), str(path))
        parsed = setting.parse(value, f"{key} in {path}")
        values[setting.name] = path.parent / parsed if isinstance(parsed, Path) else parsed
    return values
