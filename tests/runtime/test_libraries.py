import os
import shutil
import subprocess
import sys
from pathlib import Path

import nanobind
import pytest
from elftools.elf.elffile import ELFFile

from kernels._runtime.native import extension, runtime

from ..python import BUILD_FILES, ROOT, output_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc and ELF files")


def test_a_family_is_loaded_only_when_used_and_all_share_one_pool():
    program = """
import os, re, sys, numpy as np, kernels
def show():
    families = {name.split(".")[1] for name in sys.modules if re.match(r"kernels\\.[a-z]", name)}
    libraries = set(re.findall(r"/_native_(\\w+)", open("/proc/self/maps").read()))
    print(*sorted(families), "|", *sorted(libraries))
show()
kernels.set_num_threads(3)
before = len(os.listdir("/proc/self/task"))
kernels.bias_add_grad(np.ones((40_000, 64), np.float32))
show()
from kernels.summary import scalar_summary
scalar_summary(np.full(100_000, b"tag"), np.ones(100_000))
show()
print(len(os.listdir("/proc/self/task")) - before)
"""
    assert output_of(program).splitlines() == [
        "|",
        "bias | bias runtime",
        "bias summary | bias runtime summary",
        "2",
    ]


def test_static_functions_are_named_and_start_on_a_cache_line():
    with open(extension("bias").__file__, "rb") as file:
        symbols = list(ELFFile(file).get_section_by_name(".symtab").iter_symbols())
    functions = [symbol for symbol in symbols if symbol["st_info"]["type"] == "STT_FUNC"]
    hot = [f for f in functions if "baseline" in f.name and "_GLOBAL__N_" in f.name and ".cold" not in f.name]
    assert {function["st_value"] % 64 for function in hot} == {0}


def test_another_folder_and_environment_build_the_same_bytes(tmp_path):
    source, packages = tmp_path / "source", tmp_path / "packages"
    shutil.copytree(ROOT / "kernels/_runtime", source / "kernels/_runtime")
    shutil.copytree(Path(nanobind.__file__).parent, packages / "nanobind")
    for name in BUILD_FILES:
        shutil.copy(ROOT / name, source)
    (source / "benchmarks").mkdir()
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    environment = os.environ | {"PYTHONPATH": str(packages), "KERNELS_OBJECT_CACHE": ""}
    subprocess.run(command, cwd=source, env=environment, check=True)
    ours = Path(runtime().__file__)
    assert (source / "kernels" / ours.name).read_bytes() == ours.read_bytes()
