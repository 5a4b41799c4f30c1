import os
import shutil
import subprocess
import sys

import pytest

from ..python import BUILD_FILES, ROOT

SANITIZERS = "-fsanitize=address,undefined"
QUICK_TO_COMPILE = "-Og --param=asan-instrumentation-with-call-threshold=0 -fsanitize-undefined-trap-on-error"
# CPython keeps memory at exit by design. Short stacks and a small quarantine make allocations cheap.
ASAN_OPTIONS = "detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2:quarantine_size_mb=32"


def compiler_library(name):
    return subprocess.check_output(["g++", f"-print-file-name={name}"], text=True).strip()


@pytest.mark.skipif(sys.platform != "linux" or not shutil.which("g++"), reason="preloads GCC's ASan runtime")
def test_native_code_is_clean_under_asan_and_ubsan(tmp_path):
    for folder in ("kernels", "tests"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.so", "__pycache__")
        )
    shutil.copytree(ROOT / "benchmarks", tmp_path / "benchmarks")
    shutil.copytree(ROOT / "kernelwatch", tmp_path / "kernelwatch", ignore=shutil.ignore_patterns("*.cpp"))
    for name in (*BUILD_FILES, "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)

    def run(*arguments, **environment):
        result = subprocess.run(
            [sys.executable, *arguments],
            cwd=tmp_path,
            env=os.environ | environment,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-6000:]

    flags = f"{SANITIZERS} -fno-sanitize-recover=all -fno-wrapv {QUICK_TO_COMPILE}"
    run("setup.py", "build_ext", "--inplace", KERNELS_CXXFLAGS=flags, LDFLAGS=SANITIZERS)
    assert {b"__asan_load" in path.read_bytes() for path in tmp_path.glob("kernels/_native*")} == {True}
    marked = [
        path for path in (tmp_path / "tests").rglob("test_*.py") if "mark." + "sanitize" in path.read_text()
    ]
    run(
        *("-m", "pytest", "--quiet", "--capture=sys", "-m", "sanitize", "-k", "not reference", *marked),
        LD_PRELOAD=f"{compiler_library('libasan.so')} {compiler_library('libstdc++.so')}",
        ASAN_OPTIONS=ASAN_OPTIONS,
        OPENBLAS_NUM_THREADS="1",
    )
