"""Gives a command one flag for each setting."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from harness.settings import Setting, Settings, catalogue

Command = Callable[..., None]

_CONFIG = Annotated[Path | None, typer.Option(envvar="SRMA_CONFIG", help="A TOML file of settings.")]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Replace a command's `settings` parameter by `--config` and the flags of these groups or single settings."""
    offered = [setting for setting in catalogue().values() if setting.group in names or setting.name in names]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_flags(config: Path | None = None, **arguments: Any) -> None:
            flags = {setting.name: arguments.pop(setting.name, None) for setting in offered}
            given = {name: value for name, value in flags.items() if value not in (None, [])}
            command(settings=Settings.load(config, **given), **arguments)

        own = inspect.signature(command, eval_str=True).parameters.values()
        parameters = [
            *(parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in own if parameter.name != "settings"),
            _optional("config", _CONFIG),
            *(_optional(setting.name, _flag(setting)) for setting in offered),
        ]
        with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return with_flags

    return decorate


def _flag(setting: Setting) -> Any:
    # Every flag defaults to None, so that a flag that is not given does not override a variable or the file.
    default = "" if setting.default in (None, ()) else f"  [default: {setting.default}]"
    kind = list[str] if setting.repeats else str if setting.is_table else setting.type
    return Annotated[kind | None, typer.Option(help=setting.option.help + default, show_default=False)]


def _optional(name: str, annotation: Any) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
