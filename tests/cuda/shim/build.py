"""Compiles CUDA source into a host library."""

import hashlib
import os
import re
import subprocess
from pathlib import Path

from kernels._runtime.cuda.compiler import PACKAGE

SHIM = Path(__file__).parent
FOLDER = SHIM.parents[2] / "build" / "cuda-shim"
SANITIZE = "libasan" in os.environ.get("LD_PRELOAD", "")
COMPILER = os.environ.get("CXX", "g++")
FLAGS = ["-std=c++17", "-shared", "-fPIC", "-ffp-contract=off", "-fno-strict-aliasing", "-fno-gnu-unique"]
# A misaligned pack is a fault on a GPU, and `alignment` makes it one here.
SANITIZERS = ["-fsanitize=address,alignment,bounds,signed-integer-overflow,shift", "-fno-sanitize-recover"]
_SHARED = re.compile(r"__shared__ (?P<type>[^;]+?) (?P<name>\w+)(?P<extents>(\[[^;]*\])?);")
_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def expand(source, included=None):
    """`source` with this package's headers written in."""
    included = set() if included is None else included

    def header(match):
        if match[1] in included:
            return ""
        included.add(match[1])
        path = SHIM / "ptx.h" if match[1].endswith("cuda/ptx.cuh") else PACKAGE / match[1]
        return expand(path.read_text().replace("#pragma once", ""), included)

    return _INCLUDE.sub(header, source)


def symbol(name):
    return "run_" + re.sub(r"\W", "_", name)


def build(source, names):
    """The path of a library that has `symbol(name)` for each of the kernels `names`."""
    # Shared variables move to the heap, where each block gets fresh ones and ASan guards their ends.
    host_source = _SHARED.sub(
        r"using \g<name>_t = \g<type>\g<extents>; "
        r"auto& \g<name> = *static_cast<\g<name>_t*>(shim::shared(__LINE__, sizeof(\g<name>_t)));",
        expand(source),
    )
    exports = "".join(f"SHIM_EXPORT({symbol(name)}, {name})\n" for name in names)
    text = f'#include "device.h"\nnamespace {{\n{host_source}\n}}\n{exports}'
    # The scheduler switches stacks, so it is never instrumented; ASan still sees its copies.
    scheduler = _compile((SHIM / "fibers.cpp").read_text(), ["-O2"])
    return _compile(text, [str(scheduler), *(["-Og", "-g1", *SANITIZERS] if SANITIZE else ["-O1"])])


def _compile(text, arguments):
    headers = [path.read_text() for path in sorted(SHIM.glob("*.h"))]
    name = hashlib.sha256(repr((text, headers, COMPILER, FLAGS, arguments)).encode()).hexdigest()[:16]
    library = FOLDER / f"{name}.so"
    if not library.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        own = FOLDER / f"{name}.{os.getpid()}"  # test processes share the folder
        command = [COMPILER, *FLAGS, f"-I{SHIM}", "-xc++", "-", "-xnone", *arguments, "-o", own]
        result = subprocess.run(
            command, input=text, capture_output=True, text=True, env=os.environ | {"LD_PRELOAD": ""}
        )
        assert result.returncode == 0, result.stderr
        own.rename(library)
    return library
