"""A scratch project that pip can install, with pytest benchmarks and no asv files."""

import json
import sys
import zipfile

from ..scratch_project import ScratchProject

# A backend of its own needs nothing from the package index, and builds in a moment.
BACKEND = """
import pathlib, zipfile

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    top = pathlib.Path("src" if pathlib.Path("src").is_dir() else ".")
    name, info = "toy-1-py3-none-any.whl", "toy-1.dist-info"
    with zipfile.ZipFile(pathlib.Path(wheel_directory, name), "w") as wheel:
        for path in top.glob("toy*/**/*.py"):
            wheel.write(path, path.relative_to(top))
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\\nName: toy\\nVersion: 1\\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n")
        wheel.writestr(f"{info}/RECORD", "")
    return name
"""

PYPROJECT = """
[build-system]
requires = []
build-backend = "backend"
backend-path = ["."]
"""

# Identical builds get only a short look, in which a busy machine would not reach every case.
_PATIENTLY = """
from kernelwatch import cli
from kernelwatch.jobs import pairing
pairing.BUDGET_IF_IDENTICAL += 200
pairing.LIMIT_IF_IDENTICAL += 200
raise SystemExit(cli.main())
"""


def packaged_project(folder, files):
    """Its first commit holds `files`, of which the folders named toy* are installed."""
    project = ScratchProject(folder, None)
    project.git("rm", "-r", "--quiet", ".")
    project.first = project.commit("Package", {"backend.py": BACKEND, "pyproject.toml": PYPROJECT, **files})
    return project


def write_wheel(folder, version, source):
    """Of the module `helper`."""
    path, info = folder / f"helper-{version}-py3-none-any.whl", f"helper-{version}.dist-info"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("helper.py", source)
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: helper\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "helper.py,,")
    return path


def files_of(project):
    """Everything in the project, git's own folder too."""
    return {path: path.is_file() and path.read_bytes() for path in project.root.rglob("*")}


def cases_of(project, *arguments, expect):
    """Runs `compare`. Returns its cases by name, and what it printed."""
    path = project.home / "result.json"
    command = sys.executable, "-c", _PATIENTLY, "compare", *arguments, "--json", path
    output = project.run(*command, expect=expect).stdout
    return {case["name"]: case for case in json.loads(path.read_text())["cases"]}, output
