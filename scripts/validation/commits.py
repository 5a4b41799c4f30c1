"""The scratch commits. Each edits every timed Python function and moves all native code."""

import random
import shlex
import shutil
import sys
from pathlib import Path

import numpy

from .scratch import Scratch

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
# The linker takes a library's files in the order of their names.
_PADDED = [f"package/kernels/{family}/a_padding.cpp" for family in ("_runtime", "bias")]


def open_scratch(folder: Path) -> Scratch:
    build = f"in-dir={{build_dir}}/package {shlex.quote(sys.executable)} setup.py --quiet build_ext --inplace"
    scratch = Scratch(folder, build)
    package, libraries = scratch.root / "package", folder / "libraries"
    if not package.exists():
        shutil.copytree(
            ROOT / "kernels", package / "kernels", ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
        for binding in package.glob("kernels/*/binding.cpp"):
            if binding.parent.name not in ("_runtime", "bias"):
                binding.unlink()
        for name in "setup.py", "object_cache.py":
            shutil.copy(ROOT / name, package)
        shutil.copy(HERE / "suite.py", scratch.root / "benchmarks")
        libraries.mkdir()
        source = Path(numpy.__path__[0])
        for path in filter(Path.exists, [source, source.with_suffix(".libs")]):
            (libraries / path.name).symlink_to(path)
        (package / "libraries.pth").write_text(str(libraries))
    return scratch


def commit(scratch: Scratch, number: int, percent: int = 0) -> str:
    """The tag of the commit with that number, whose calls process `percent` more elements."""
    tag = f"commit-{number}-plus-{percent}"
    if not scratch.has(tag):
        source = (HERE / "workloads.py").read_text()
        source = source.replace("PERCENT = 0", f"PERCENT = {percent}").replace("result", f"result_{number}")
        padding = f'asm(".text\\n.skip {random.Random(tag).randrange(64, 8192)}");\n'
        scratch.commit(tag, {"package/workloads.py": source, **dict.fromkeys(_PADDED, padding)})
    return tag
