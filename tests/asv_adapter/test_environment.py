import json
import subprocess
import sys
from pathlib import Path

import pytest
from asv.config import Config

from kernelwatch.asv_adapter import environment
from kernelwatch.asv_adapter.project import Project
from tests.scratch_project import REPOSITORY, ScratchProject


def test_the_environment_holds_the_versions_that_its_name_says(tmp_path):
    """Plain asv would upgrade the pinned package, since the build system asks for it too."""
    scratch = ScratchProject(
        tmp_path,
        tmp_path / "env",
        matrix={"req": {"six": ["1.16.0"]}},
        kernelwatch={"requirements": ["iniconfig"]},
    )
    requires = ["six >= 1.10", "no-such-package; python_version < '3'"]
    scratch.commit("Need six to build", {"pyproject.toml": f"[build-system]\nrequires = {requires}"})
    scratch.asv("setup")
    (info,) = (tmp_path / "env").glob("*/asv-env-info.json")
    assert json.loads(info.read_text())["requirements"] == {"six": "1.16.0"}
    probe = [info.with_name("bin") / "python", "-c", "import iniconfig, six; print(six.__version__)"]
    assert subprocess.check_output(probe, text=True) == "1.16.0\n"


@pytest.fixture
def our_project(monkeypatch, tmp_path):
    monkeypatch.chdir(REPOSITORY)
    conf = Config.load("asv.conf.json")
    conf.env_dir = str(tmp_path)
    return Project(conf)


@pytest.mark.parametrize(
    ("platform", "pinned"), [("linux", {"numpy", "cupy-cuda12x"}), ("darwin", {"numpy"})]
)
def test_we_have_one_environment_with_cupy_where_it_has_wheels(our_project, monkeypatch, platform, pinned):
    monkeypatch.setattr(sys, "platform", platform)
    (env,) = our_project.environments
    assert set(env.requirements) == pinned
    arguments, _ = environment.pip_arguments(env, env.requirements, our_project.settings.requirements)
    for name, version in env.requirements.items():
        assert f"{name}{version}" in env.name and f"{name}=={version}" in arguments


@pytest.mark.skipif(sys.platform != "linux", reason="CuPy has no wheel here")
@pytest.mark.parametrize("has_driver", [False, True])
@pytest.mark.parametrize("has_toolkit", [False, True])
def test_toolkit_wheels_are_only_for_a_driver_without_a_toolkit(
    our_project, monkeypatch, tmp_path, has_driver, has_toolkit
):
    monkeypatch.setattr(environment, "gpu_name", lambda: "H100" if has_driver else None)
    monkeypatch.setattr("ctypes.util.find_library", lambda name: f"lib{name}.so.13")
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_HOME", raising=False)
    (tmp_path / "lib64").mkdir()
    for name in ("nvrtc", "cublas") if has_toolkit else ():
        Path(tmp_path, "lib64", f"lib{name}.so.12").touch()
    arguments, _ = environment.pip_arguments(our_project.environment, {}, [])
    assert ("cupy-cuda12x[ctk]" in arguments) == (has_driver and not has_toolkit)
