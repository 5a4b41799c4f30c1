import json
import platform
from pathlib import Path

import pytest

from kernelwatch.asv_adapter import machine
from kernelwatch.errors import UsageError


def this_machine(name=None):
    return machine.this_machine(Path.home() / "results", name)


@pytest.fixture(autouse=True)
def machine_file(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv(machine.NAME_VARIABLE, raising=False)
    return tmp_path / ".asv-machine.json"


@pytest.mark.parametrize(
    ("details", "label"),
    [
        ({"cpu": "AMD EPYC 7763 64-Core Processor", "num_cpu": "4"}, "amd-epyc-7763-4c"),
        (
            {"cpu": "Intel(R) Xeon(R) CPU @ 2.20GHz", "num_cpu": "16", "gpu": "NVIDIA H100 80GB HBM3"},
            "intel-xeon-16c-h100-80gb-hbm3",
        ),
    ],
)
def test_the_label_reads_like_the_hardware(details, label):
    assert machine.hardware_label(details) == label


def test_the_name_lasts_as_long_as_the_machine_file(machine_file):
    name = this_machine().name
    assert name.startswith(machine.hardware_label(machine.hardware()))
    assert this_machine().name == name
    machine_file.unlink()
    assert this_machine().name != name


def test_other_hardware_with_the_same_home_gets_another_name(monkeypatch):
    name = this_machine().name
    with monkeypatch.context() as other:
        other.setattr(machine, "usable_cpus", lambda: 999)
        assert "999c" in this_machine().name
    assert this_machine().name == name


def test_a_given_name_wins_and_does_not_become_the_default(monkeypatch):
    default = this_machine().name
    assert this_machine("ci").details == {**machine.hardware(), "machine": "ci"}
    assert this_machine().name == default
    monkeypatch.setenv(machine.NAME_VARIABLE, "runner")
    assert (this_machine().name, this_machine("ci").name) == ("runner", "ci")


@pytest.mark.parametrize(("entry", "kept"), [("workstation", True), (platform.node(), False)])
def test_a_chosen_name_stands_but_the_host_name_does_not(machine_file, entry, kept):
    machine_file.write_text(json.dumps({entry: {"machine": entry}, "version": 1}))
    assert (this_machine().name == entry) == kept
    assert entry in json.loads(machine_file.read_text())


@pytest.mark.parametrize("name", ["../up", "a/b", ".."])
def test_a_name_must_suit_a_folder(name):
    with pytest.raises(UsageError, match="name of a folder"):
        this_machine(name)


def test_a_damaged_machine_file_is_named_and_kept(machine_file):
    machine_file.write_text("{")
    with pytest.raises(UsageError, match=r"\.asv-machine\.json"):
        this_machine()
    assert machine_file.read_text() == "{"


def test_a_machine_that_has_results_under_its_host_name_keeps_it(machine_file):
    host = platform.node()
    machine_file.write_text(json.dumps({host: {"machine": host}, "version": 1}))
    (machine_file.parent / "results" / host).mkdir(parents=True)
    (machine_file.parent / "results" / host / "12345678-virtualenv.json").touch()
    assert this_machine().name == host
