"""The source distribution builds a wheel, and the wheel works away from the checkout."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest

from .python import BUILD_FILES, ROOT

SHIPPED = ("kernels", "kernelwatch", "benchmarks")


def python(*arguments, **options):
    result = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_a_wheel_from_the_source_distribution_runs_the_suite(tmp_path, monkeypatch):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in SHIPPED:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("*.so", "__pycache__"))
    for name in (*BUILD_FILES, "pyproject.toml", "MANIFEST.in", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    monkeypatch.setenv("KERNELS_OBJECT_CACHE", os.environ.get("KERNELS_OBJECT_CACHE", f"{ROOT}/.asv/objects"))
    python("-c", "from setuptools.build_meta import build_sdist; build_sdist('..')", cwd=source)
    (archive,) = tmp_path.glob("*.tar.gz")
    python(
        "-m",
        "pip",
        "wheel",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
        "--no-cache-dir",
        archive,
        cwd=tmp_path,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site)
        packed = set(wheel.namelist())

    files = [path for folder in SHIPPED for path in (source / folder).rglob("*.*")]
    needed = {str(path.relative_to(source)) for path in files if path.suffix not in (".cpp", ".h")}
    assert {name.replace("benchmarks/", "kernelwatch/suite/") for name in needed} <= packed

    shutil.rmtree(source)
    monkeypatch.setenv("ASV_PYTHONPATH", str(site))
    case = "BiasAddGrad.track_peak_memory.*32x32x32x128.*native"
    python("-m", "kernelwatch", "bench", "-b", case, "--json", tmp_path / "run.json", cwd=site)
    assert [case["status"] for case in json.loads((tmp_path / "run.json").read_text())["cases"]] == ["ok"]


def test_the_tool_alone_is_the_same_release():
    whole, alone = (
        tomllib.loads((each / "pyproject.toml").read_text())["project"] for each in (ROOT, ROOT / "tool")
    )
    whole["dependencies"].remove("google-crc32c>=1.5")  # only the kernels use it
    assert {key for key in alone if alone[key] != whole[key]} == {"description"}


@pytest.mark.parametrize("has_compiler", [True, False])
def test_the_tool_alone_builds_with_or_without_a_compiler(tmp_path, monkeypatch, has_compiler):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT / "tool", source / "tool", symlinks=True, ignore=shutil.ignore_patterns("build"))
    shutil.copytree(ROOT / "kernelwatch", source / "kernelwatch")
    shutil.copy(ROOT / "LICENSE", source)
    for name in [] if has_compiler else ["CC", "CXX"]:
        monkeypatch.setenv(name, "no-such-compiler")
    python("-c", "from setuptools.build_meta import build_sdist; build_sdist('../..')", cwd=source / "tool")
    options = "--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir", "--no-compile"
    python("-m", "pip", "install", *options, "--target", site, *tmp_path.glob("*.tar.gz"))

    files = (
        path
        for path in (source / "kernelwatch").rglob("*.*")
        if path.suffix not in (".cpp", ".h", ".so", ".pyc")
    )
    assert all((site / path.relative_to(source)).is_file() for path in files)
    assert not (site / "kernels").exists()
    libraries = [ctypes.CDLL(path) for path in site.glob("kernelwatch/*.so")]
    assert [hasattr(each, "demangle") for each in libraries] == [True] * has_compiler
