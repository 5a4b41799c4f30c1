"""Builds the native libraries; the metadata is in pyproject.toml.

Each folder of `kernels` that has a `binding.cpp` becomes an extension module, from all of its C++ files.
The others link to the runtime's, so a process has one thread pool and one buffer pool, and a change to one
folder leaves the other libraries as they were. `kernelwatch._probes` is a plain library, for ctypes.
"""

import hashlib
import os
import platform
import re
import shlex
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

RUNTIME, PROBES = "kernels._native_runtime", "kernelwatch._probes"
NANOBIND = Path(nanobind.source_dir()).parent
NANOBIND_SOURCE = str(NANOBIND / "src" / "nb_combined.cpp")
INCLUDE_DIRS = [".", nanobind.include_dir(), str(NANOBIND / "ext" / "robin_map" / "include")]
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=fast"]
# A loop's speed depends on how it lies across cache lines, which must not depend on the code before it.
FLAGS += ["-falign-functions=64", "-falign-loops=64"]
# No library records where it was built, so the same source gives the same bytes.
PLACES = {os.getcwd(): ".", sysconfig.get_path("include"): "python", NANOBIND: "nanobind"}
FLAGS += [f"-ffile-prefix-map={place}={name}" for place, name in PLACES.items()]

# A `*_simd.cpp` file is compiled once for each of these. They are linked in this order, so where the linker
# merges an inline function that several of them use, it keeps the copy that the oldest CPU can run.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = INSTRUCTION_SETS["avx2"] + [f"-mavx512{x}" for x in ("f", "bw", "dq", "vl")]

Job = tuple[str, tuple[str, ...]]  # a source file and its own flags


def extensions() -> list[Extension]:
    bindings = sorted(Path("kernels").glob("*/binding.cpp"))
    folders = {f"kernels._native_{path.parent.name.lstrip('_')}": path.parent for path in bindings}
    folders[PROBES] = Path("kernelwatch")
    sources = {name: sorted(map(str, folder.rglob("*.cpp"))) for name, folder in folders.items()}
    return [Extension(name, files, language="c++") for name, files in sources.items() if files]


def packages(root: str) -> list[str]:
    return find_namespace_packages(include=[root, f"{root}.*"], exclude=["*.__pycache__"])


def jobs_of(extension: Extension) -> list[Job]:
    jobs: list[Job] = [] if extension.name == PROBES else [(NANOBIND_SOURCE, ("-O2",))]
    jobs += [(source, ()) for source in extension.sources if not source.endswith("_simd.cpp")]
    vector_sources = [source for source in extension.sources if source.endswith("_simd.cpp")]
    for name, flags in INSTRUCTION_SETS.items():
        jobs += [(source, (f"-DKERNELS_ISA={name}", *flags)) for source in vector_sources]
    return jobs


def is_current(target: Path) -> bool:
    """Whether an object file is newer than all that the compiler read to make it."""
    try:
        _, _, read = target.with_suffix(".d").read_text().replace("\\\n", " ").partition(": ")
        inputs = [path.replace("\\ ", " ") for path in re.findall(r"(?:\\ |\S)+", read)]
        return target.stat().st_mtime > max(map(os.path.getmtime, inputs))
    except (FileNotFoundError, ValueError):
        return False


class BuildLibraries(build_ext):
    """Compiles in parallel, each file once, and only what has changed."""

    def build_extensions(self) -> None:
        jobs = list(dict.fromkeys(job for extension in self.extensions for job in jobs_of(extension)))
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = dict(zip(jobs, pool.map(self.compile, jobs), strict=True))
        for extension in sorted(self.extensions, key=lambda extension: extension.name != RUNTIME):
            self.link(extension.name, [objects[job] for job in jobs_of(extension)])

    def compile(self, job: Job) -> str:
        source, own_flags = job
        flags = [*FLAGS, *own_flags, "-MMD", *os.environ.get("KERNELS_CXXFLAGS", "").split()]
        command = " ".join(self.compiler.compiler_so_cxx + flags)
        folder = os.path.join(self.build_temp, hashlib.sha256(command.encode()).hexdigest()[:8])
        (target,) = self.compiler.object_filenames([source], output_dir=folder)
        if self.force or not is_current(Path(target)):
            self.compiler.compile([source], folder, include_dirs=INCLUDE_DIRS, extra_postargs=flags)
        return target

    def link(self, name: str, objects: list[str]) -> None:
        # Not Python's own command, which can write the interpreter's folder into the library.
        # Nothing is stripped: a profiler names static functions from the symbol table.
        path = Path(self.get_ext_fullpath(name))
        path.parent.mkdir(parents=True, exist_ok=True)
        if sys.platform == "darwin":
            flags = [f"-Wl,-install_name,@rpath/{path.name},-rpath,@loader_path,-undefined,dynamic_lookup"]
        else:
            flags = [f"-Wl,-soname,{path.name},-rpath,$ORIGIN"]
        runtime = [] if name in (RUNTIME, PROBES) else [self.get_ext_fullpath(RUNTIME)]
        flags += ["-shared", "-pthread", *shlex.split(os.environ.get("LDFLAGS", ""))]
        self.spawn([*self.compiler.compiler_cxx, *objects, *runtime, *flags, "-o", str(path)])


# The wheel carries the suite inside `kernelwatch`, where its name cannot clash with another project's.
SUITE = [name.replace("benchmarks", "kernelwatch.suite", 1) for name in packages("benchmarks")]

setup(
    packages=packages("kernels") + packages("kernelwatch") + SUITE,
    package_dir={"kernelwatch.suite": "benchmarks"},
    exclude_package_data={"": ["*.cpp", "*.h"]},
    ext_modules=extensions(),
    cmdclass={"build_ext": BuildLibraries},
)
