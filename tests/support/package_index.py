"""A Python package index on loopback, and a build backend that needs nothing from it."""

import io
import zipfile

from benchmarks.support.loopback import Handler, LoopbackServer

BACKEND = """
import os, tomllib, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    project = tomllib.load(open("pyproject.toml", "rb"))["project"]
    name = project["name"]
    metadata = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n"
    with zipfile.ZipFile(f"{folder}/{name}-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.pth", os.getcwd())
        needs = "".join(f"Requires-Dist: {each}\\n" for each in project["dependencies"])
        wheel.writestr(f"{name}-1.dist-info/METADATA", metadata + needs)
        wheel.writestr(f"{name}-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr(f"{name}-1.dist-info/RECORD", "")
    return f"{name}-1-py3-none-any.whl"
"""


def package(name, *dependencies, folder="."):
    """The files that make `folder` an installable package."""
    settings = (
        f"[project]\nname = '{name}'\nversion = '1'\ndependencies = {list(dependencies)}\n"
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['tools']\n"
    )
    return {f"{folder}/pyproject.toml": settings, f"{folder}/tools/backend.py": BACKEND}


class PackageIndex(LoopbackServer):
    """Serves versions 1 and 2 of each of `modules`, and what a virtual environment is seeded with.

    Its pytest only points at the test image's own. `asked` has the names that were looked up.
    """

    def __init__(self, *modules):
        super().__init__(_Handler)
        self.url, self.asked = f"{self.origin}/simple", set()
        self.names = {*modules, "pip", "setuptools", "wheel", "pytest"}


class _Handler(Handler):
    def do_GET(self):
        name, _, file = self.path.removeprefix("/simple/").partition("/")
        self.server.asked.add(name)
        links = "".join(f'<a href="{name}-{version}-py3-none-any.whl">wheel</a>' for version in "12")
        body = _wheel(name, file.split("-")[1]) if file else links.encode()
        self.reply(200 if name in self.server.names else 404, body, {"Content-Type": "text/html"})

    def do_HEAD(self):
        self.do_GET()


def _wheel(name, version):
    content, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(content, "w") as wheel:
        if name == "pytest":
            wheel.writestr("system.pth", "/usr/lib/python3/dist-packages")
        else:
            wheel.writestr(f"{name}.py", f"VERSION = {version}\n")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return content.getvalue()
