"""Workers write no bytecode, so a build is compiled beforehand."""

import contextlib
import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def compile_modules(
    home: Path, names: Sequence[str], environ: Mapping[str, str], earlier: Path | None
) -> None:
    """An `earlier` build has done it already for the very files that uv has linked into both."""
    for name in names if earlier else ():
        assert earlier
        with contextlib.suppress(OSError):
            if (home / name).samefile(earlier / name):
                cache = (home / name).with_name("__pycache__")
                cache.mkdir(exist_ok=True)
                for compiled in (earlier / name).with_name("__pycache__").glob(f"{Path(name).stem}.*.pyc"):
                    os.link(compiled, cache / compiled.name)
    listing = b"\n".join(bytes(home / name) for name in names)
    arguments = "-I", "-W", "ignore", "-m", "compileall", "-qq", "-i", "-"
    # Some files never compile.
    subprocess.run([home / "bin" / "python", *arguments], input=listing, env=environ, capture_output=True)


def compile_pytest_plugins(home: Path, environ: Mapping[str, str]) -> None:
    """pytest does that in a way of its own."""
    options = "--collect-only", "--noconftest", "-p", "no:cacheprovider", "-c", os.devnull, "bin"
    environ = {**environ, "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run(
        [home / "bin" / "python", "-m", "pytest", *options], cwd=home, env=environ, capture_output=True
    )
