import pytest

from kernelwatch.asv_adapter.project import Project


@pytest.fixture
def load(monkeypatch):
    """Opens a scratch project in this process, with its home folder."""

    def load(scratch):
        monkeypatch.setenv("HOME", str(scratch.home))
        monkeypatch.setenv("PATH", scratch.environ["PATH"])
        return Project.load(scratch.root / "asv.conf.json")

    return load
