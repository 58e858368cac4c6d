"""Settings together with the files that they name, for a machine that shares no files with this one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from evaluation.files import write_atomically
from gating.common.errors import UserError
from harness.settings import Settings

_PLUGINS = ("gate", "verifier")


@dataclass(frozen=True)
class PortableSettings:
    """`settings`, with the contents of the prompts folder and the plug-in files that they name."""

    settings: Settings
    files: dict[str, bytes]

    @classmethod
    def pack(cls, settings: Settings) -> Self:
        sources = {f"{kind}.py": Path(file) for kind, (file, _) in _plugin_files(settings).items()}
        if folder := settings.episode.prompts:
            if not folder.is_dir():
                raise UserError(f"--prompts {folder} is not a folder. Check the path.")
            sources |= {f"prompts/{path.relative_to(folder).as_posix()}": path for path in folder.rglob("*.j2")}
        try:
            return cls(settings, {name: path.read_bytes() for name, path in sources.items()})
        except OSError as error:
            raise UserError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error

    def unpack(self, folder: Path) -> Settings:
        """Write the files into `folder`, and return settings that name those copies."""
        (folder / "prompts").mkdir(exist_ok=True)
        for name, data in self.files.items():
            write_atomically(folder / name, data)
        episode = self.settings.episode
        moved = {kind: f"{folder / kind}.py:{name}" for kind, (_, name) in _plugin_files(self.settings).items()}
        episode = replace(
            episode,
            prompts=episode.prompts and folder / "prompts",
            gate=moved.get("gate", episode.gate),
            verifier=moved.get("verifier", episode.verifier),
        )
        return replace(self.settings, episode=episode)


def _plugin_files(settings: Settings) -> dict[str, tuple[str, str]]:
    parts = {kind: str(getattr(settings.episode, kind)).rpartition(":") for kind in _PLUGINS}
    return {kind: (file, name) for kind, (file, _, name) in parts.items() if file.endswith(".py")}
