import json

import pytest

from .packaged import PYPROJECT, packaged_project


@pytest.fixture(scope="session")
def make_packaged(tmp_path_factory):
    """`make_packaged(files)` gives a new project. All share one environment, which has pytest."""
    env_dir = str(tmp_path_factory.mktemp("pytest-env"))  # it holds a lock, so each test process has its own
    settings = f"[tool.kernelwatch]\nexplain = 0\nenv-dir = {json.dumps(env_dir)}\n"

    def make(files):
        pyproject = files.get("pyproject.toml", PYPROJECT) + settings
        return packaged_project(tmp_path_factory.mktemp("packaged"), files | {"pyproject.toml": pyproject})

    return make
