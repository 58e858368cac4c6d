"""`srma settings`"""

from harness.settings import Setting, catalogue


def settings() -> None:
    """Print the reference of all settings, as Markdown."""
    print("| Setting | Default | Meaning |\n| --- | --- | --- |")
    for setting in catalogue().values():
        print(_row(setting))
    print("\n† may change when a run is resumed.")


def _row(setting: Setting) -> str:
    default = "" if setting.default in (None, ()) else f"`{setting.default}`"
    return (
        f"| `{setting.name}`{' †' if setting.option.may_change_on_resume else ''} | {default} | {setting.option.help} |"
    )
