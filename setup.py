"""Builds one extension module a package, from all of its C++ files; the metadata is in pyproject.toml."""

import hashlib
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nanobind
from setuptools import Extension, find_namespace_packages, setup
from setuptools.command.build_ext import build_ext

EXTENSIONS = {"kernels": "kernels._native", "kernelwatch": "kernelwatch._probes"}
NANOBIND = Path(nanobind.source_dir()).parent
NANOBIND_SOURCE = str(NANOBIND / "src" / "nb_combined.cpp")
INCLUDE_DIRS = [".", nanobind.include_dir(), str(NANOBIND / "ext" / "robin_map" / "include")]
FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden", "-fno-strict-aliasing", "-ffp-contract=fast"]

# A `*_simd.cpp` file is compiled once for each of these. They are linked in this order, so where the linker
# merges an inline function that several of them use, it keeps the copy that the oldest CPU can run.
INSTRUCTION_SETS = {"baseline": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    INSTRUCTION_SETS["avx2"] = ["-mavx2", "-mfma", "-mf16c"]
    INSTRUCTION_SETS["avx512"] = INSTRUCTION_SETS["avx2"] + [f"-mavx512{x}" for x in ("f", "bw", "dq", "vl")]


def files(package: str, pattern: str) -> list[str]:
    return sorted(str(path) for path in Path(package).rglob(pattern))


def packages(root: str) -> list[str]:
    return find_namespace_packages(include=[root, f"{root}.*"], exclude=["*.__pycache__"])


class BuildPerInstructionSet(build_ext):
    """Compiles in parallel, and only what has changed."""

    def build_extension(self, ext: Extension) -> None:
        jobs = [(source, []) for source in ext.sources if not source.endswith("_simd.cpp")]
        if ext.name == EXTENSIONS["kernels"]:
            jobs.insert(0, (NANOBIND_SOURCE, ["-O2"]))
        for name, flags in INSTRUCTION_SETS.items():
            vector_sources = [source for source in ext.sources if source.endswith("_simd.cpp")]
            jobs += [(source, [f"-DKERNELS_ISA={name}", *flags]) for source in vector_sources]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            objects = list(pool.map(lambda job: self.compile(*job, ext.depends), jobs))
        self.compiler.link_shared_object(
            objects, self.get_ext_fullpath(ext.name), extra_postargs=["-pthread"], target_lang="c++"
        )

    def compile(self, source: str, flags: list[str], headers: list[str]) -> str:
        flags = FLAGS + flags + os.environ.get("KERNELS_CXXFLAGS", "").split()
        command = " ".join(self.compiler.compiler_so_cxx + flags)
        folder = os.path.join(self.build_temp, hashlib.sha256(command.encode()).hexdigest()[:8])
        (target,) = self.compiler.object_filenames([source], output_dir=folder)
        inputs = [source] if source == NANOBIND_SOURCE else [source, *headers]
        newest_input = max(map(os.path.getmtime, inputs))
        if self.force or not os.path.exists(target) or os.path.getmtime(target) <= newest_input:
            self.compiler.compile([source], folder, include_dirs=INCLUDE_DIRS, extra_postargs=flags)
        return target


# The wheel carries the suite inside `kernelwatch`, where its name cannot clash with another project's.
SUITE = [name.replace("benchmarks", "kernelwatch.suite", 1) for name in packages("benchmarks")]

setup(
    packages=packages("kernels") + packages("kernelwatch") + SUITE,
    package_dir={"kernelwatch.suite": "benchmarks"},
    exclude_package_data={"": ["*.cpp", "*.h"]},
    ext_modules=[
        Extension(name, files(package, "*.cpp"), depends=files(package, "*.h"), language="c++")
        for package, name in EXTENSIONS.items()
        if files(package, "*.cpp")
    ],
    cmdclass={"build_ext": BuildPerInstructionSet},
)
