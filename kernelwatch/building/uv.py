"""uv, for the environments and builds that are ours, with the index that the user has set for pip."""

import configparser
import os
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from uv import find_uv_bin

from .installer import LINES_SHOWN, InstallerFailed

# pip's settings, with uv's variable for each and what separates its values there.
_VARIABLES = {
    "index-url": ("UV_INDEX_URL", " "),
    "extra-index-url": ("UV_EXTRA_INDEX_URL", " "),
    "find-links": ("UV_FIND_LINKS", ","),
    "trusted-host": ("UV_INSECURE_HOST", " "),
    "constraint": ("UV_CONSTRAINT", " "),
    "cert": ("SSL_CERT_FILE", " "),
    "client-cert": ("SSL_CLIENT_CERT", " "),
    "proxy": ("ALL_PROXY", " "),
}
_TOOLS = re.compile(r"Installing build requirements?: (.*)")


class Uv:
    """An `Installer` for the environment in `home`."""

    def __init__(self, home: Path, environ: Mapping[str, str]) -> None:
        self._home, settings = home, pip_settings(environ)
        given = {
            name: gap.join(settings[key].split())
            for key, (name, gap) in _VARIABLES.items()
            if settings.get(key)
        }
        # pip takes the best version from any of its indexes.
        self._environ = {"UV_INDEX_STRATEGY": "unsafe-best-match", **given, **environ, "NO_COLOR": "1"}
        has_no_index = configparser.ConfigParser.BOOLEAN_STATES.get(settings.get("no-index", "").lower())
        self._options = "--python", str(home / "bin" / "python"), *["--no-index"] * bool(has_no_index)

    def create(self, python: str) -> None:
        self._run("venv", "--no-project", "--allow-existing", "--python", python, str(self._home))

    def install(self, *arguments: str) -> None:
        self._run("pip", "install", *self._options, *arguments)

    def replace(self, wheel: str) -> None:
        """Past uv's cache, which every edit would add to."""
        self.install("--no-cache", "--link-mode=copy", "--no-deps", "--reinstall", wheel)

    def build_wheel(self, project: Path, folder: Path) -> list[str]:
        arguments = "build", "--wheel", *self._options, "--out-dir", str(folder), str(project)
        log = self._run(*arguments, RUST_LOG="uv_dispatch=debug")
        return [each for line in _TOOLS.findall(log) for each in re.findall(r"[\w.-]+==[^\s,]+", line)]

    def _run(self, *arguments: str, **variables: str) -> str:
        """Outside any project, whose own settings for uv are for its developers."""
        done = subprocess.run(
            [find_uv_bin(), *arguments],
            cwd=os.sep,
            env=self._environ | variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        if done.returncode:
            lines = [
                line for line in done.stdout.splitlines() if line.strip() and not line.startswith("DEBUG ")
            ]
            raise InstallerFailed("\n".join(lines[-LINES_SHOWN:]))
        return done.stdout


def pip_settings(environ: Mapping[str, str]) -> dict[str, str]:
    """From the places that pip reads, in its order. The tool's own environment need not have a pip to ask."""
    home, named = Path(environ.get("HOME") or Path.home()), environ.get("PIP_CONFIG_FILE", "")
    shared = [Path(each, "pip") for each in (environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(":")]
    own = [
        home / ".pip",
        home / "Library" / "Application Support" / "pip",
        Path(environ.get("XDG_CONFIG_HOME") or home / ".config", "pip"),
    ]
    folders = [*shared, Path("/etc"), *([] if os.path.exists(named) else own), Path(sys.prefix)]
    parser = configparser.RawConfigParser()
    try:
        parser.read([] if named == os.devnull else [*(each / "pip.conf" for each in folders), named])
    except (configparser.Error, ValueError) as error:
        raise InstallerFailed(f"pip's settings cannot be read: {error}") from None
    listed = [
        each for name in ("global", "install") if parser.has_section(name) for each in parser.items(name)
    ]
    listed += [(name[4:], value) for name, value in environ.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value for name, value in listed}
