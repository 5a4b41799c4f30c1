"""Builds the native libraries; the metadata is in pyproject.toml.

Each folder of `kernels` that has a `binding.cpp` becomes an extension module, from all of its C++ files.
The others link to the runtime's, so a process has one thread pool and one buffer pool, and a change to one
folder leaves the other libraries as they were. `kernelwatch._probes` is a plain library, for ctypes.

Objects are cached by content: in the folder that `KERNELS_OBJECT_CACHE` names, or else under `build/`.
"""

import os
import platform
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

sys.path.append(str(Path(__file__).resolve().parent))  # pip runs this file without its folder on the path
from object_cache import ObjectCache

RUNTIME, PROBES = "kernels._native_runtime", "kernelwatch._probes"
ENGINE = "kernels/_rnn/"
NANOBIND = Path(nanobind.source_dir()).parent
NANOBIND_SOURCE = str(NANOBIND / "src" / "nb_combined.cpp")
INCLUDE_DIRS = [".", nanobind.include_dir(), str(NANOBIND / "ext" / "robin_map" / "include")]
INCLUDE_DIRS += dict.fromkeys(map(sysconfig.get_path, ("include", "platinclude")))
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=fast"]
# A loop's speed depends on how it lies across cache lines, which must not depend on the code before it.
FLAGS += ["-falign-functions=64", "-falign-loops=64"]
# No library records where it was built, so the same source gives the same bytes.
PLACES = {os.getcwd(): ".", sysconfig.get_path("include"): "python", str(NANOBIND): "nanobind"}
FLAGS += [f"-ffile-prefix-map={place}={name}" for place, name in PLACES.items()]

# A `*_simd.cpp` file is compiled once for each of these. They are linked in this order, so where the linker
# merges an inline function that several of them use, it keeps the copy that the oldest CPU can run.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = INSTRUCTION_SETS["avx2"] + [f"-mavx512{x}" for x in ("f", "bw", "dq", "vl")]

Job = tuple[str, tuple[str, ...]]  # a source file and its own flags

# Linked before each object, so that its code starts on a page. Where code lies within a page decides which
# other code it meets in the instruction cache and the branch predictor: 5% of a microsecond's call.
PAGE_BREAK = r'asm(".text\n.p2align 12\nnop");'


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
    # The engine unrolls its own loops, so -O3 would only make it half again as slow to compile.
    return [(source, (*own, "-O2") if source.startswith(ENGINE) else own) for source, own in jobs]


def expected_effort(job: Job) -> int:
    """The longest jobs start first, so that no core is left idle at the end."""
    source, _ = job
    return 2 * (source == NANOBIND_SOURCE) + 2 * source.startswith(ENGINE) + source.endswith("_simd.cpp")


class BuildLibraries(build_ext):
    """Compiles in parallel, each file once, and only what the cache lacks."""

    def build_extensions(self) -> None:
        self.user_flags = os.environ.get("KERNELS_CXXFLAGS", "").split()
        folder = os.environ.get("KERNELS_OBJECT_CACHE") or self.build_temp
        self.cache = ObjectCache(folder, self.describe_toolchain(), PLACES)
        jobs = list(dict.fromkeys(job for extension in self.extensions for job in jobs_of(extension)))
        jobs.sort(key=expected_effort, reverse=True)
        with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = {job: Path(scratch, f"{index}.o") for index, job in enumerate(jobs)}
            list(pool.map(self.compile, jobs, objects.values()))
            page_break = Path(scratch, "page_break.o")
            command = [*self.compiler.compiler_cxx, *FLAGS, "-xc++", "-c", "-", "-o", str(page_break)]
            subprocess.run(command, input=PAGE_BREAK, text=True, check=True)
            for extension in sorted(self.extensions, key=lambda extension: extension.name != RUNTIME):
                in_order = [str(each) for job in jobs_of(extension) for each in (page_break, objects[job])]
                self.link(extension.name, in_order)
        self.cache.trim()

    def describe_toolchain(self) -> list[str]:
        """Its predefined macros tell what the version cannot, such as the meaning of `-march=native`."""
        command = [*self.compiler.compiler_so_cxx, *self.user_flags]
        questions = ["--version"], ["-dM", "-E", "-xc++", os.devnull]
        return [subprocess.check_output(command + question, text=True) for question in questions]

    def compile(self, job: Job, target: Path) -> None:
        source, own_flags = job
        command = [*self.compiler.compiler_so_cxx, *(f"-I{folder}" for folder in INCLUDE_DIRS), *FLAGS]
        command += [*own_flags, *self.user_flags, "-c", source]
        if self.force or not self.cache.fetch(command, target):
            self.spawn([*command, "-MD", "-o", str(target)])
            self.cache.store(command, target)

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
