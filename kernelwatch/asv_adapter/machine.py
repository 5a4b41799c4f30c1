"""Names this machine from its hardware and a random id, so that nobody inherits another's results."""

import functools
import json
import os
import platform
import re
import secrets
import shutil
import subprocess
from pathlib import Path

from asv import util
from asv.machine import MachineCollection

from ..errors import UsageError
from ..files import write_atomically
from ..model import Machine
from ..quotas import usable_cpus, usable_memory

NAME_VARIABLE = "KERNELWATCH_MACHINE"
_GENERATED_NAME = re.compile(r"(?P<hardware>.*\d+c(-.+)?)-[0-9a-f]{6}")
_MARKETING = re.compile(r"\((r|tm)\)|@.*|\b(\d+-core|cpu|processor|nvidia|geforce)\b")


def this_machine(results_dir: Path, name: str | None = None) -> Machine:
    """The machine called `name` or $KERNELWATCH_MACHINE, or else the one in asv's machine file."""
    known = _known_machines()
    name = name or os.environ.get(NAME_VARIABLE) or _default_name(known, results_dir)
    if name != util.sanitize_filename(name) or name.startswith("."):
        raise UsageError(f"the machine name {name!r} cannot be the name of a folder")
    return Machine(name, {**(known.get(name) or hardware()), "machine": name})


def is_another_machine(name: str, results_dir: Path) -> bool:
    """Whether the results under `name` plainly came from elsewhere, so that ours must not join them."""
    if _GENERATED_NAME.fullmatch(name):
        return name not in _known_machines()
    path = results_dir / name / "machine.json"
    stored, ours = util.load_json(path) if path.exists() else {}, this_machine(results_dir, name).details
    return bool(stored) and any(stored.get(key) != ours.get(key) for key in ("cpu", "num_cpu", "gpu"))


@functools.cache
def gpu_name() -> str | None:
    """The first GPU that NVIDIA's driver reports."""
    if not shutil.which("nvidia-smi"):
        return None
    query = subprocess.run(
        ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], capture_output=True, text=True
    )
    return query.stdout.partition("\n")[0].strip() or None if query.returncode == 0 else None


def hardware() -> dict[str, str]:
    details = {
        "os": f"{platform.system()} {platform.release().partition('-')[0]}",
        "arch": platform.machine(),
        "cpu": util.get_cpu_info() or platform.machine(),
        "num_cpu": str(usable_cpus()),
        "ram": f"{round(usable_memory() / 2**30)}GB",
    }
    if gpu := gpu_name():
        details["gpu"] = gpu
    return details


def hardware_label(details: dict[str, str]) -> str:
    """For example `amd-epyc-7763-16c-h100-80gb-hbm3`."""
    parts = [_MARKETING.sub(" ", details.get(key, "").lower())[:40] for key in ("cpu", "gpu")]
    return "-".join(re.findall(r"[a-z0-9]+", f"{parts[0]} {details['num_cpu']}c {parts[1]}"))


def _known_machines() -> dict[str, dict[str, str]]:
    path = MachineCollection.get_machine_file_path()
    try:
        return util.load_json(path, MachineCollection.api_version) if os.path.isfile(path) else {}
    except util.UserError as error:
        raise UsageError(f"{error}\nMend or remove that file.") from None


def _default_name(known: dict[str, dict[str, str]], results_dir: Path) -> str:
    # A name chosen with `asv machine` stands. The host name is asv's default, not a choice.
    host = platform.node()
    chosen = [name for name in known if name != host and not _GENERATED_NAME.fullmatch(name)]
    details = hardware()
    label = hardware_label(details)
    # A home folder may be shared by unlike machines.
    generated = [
        name for name in known if (it := _GENERATED_NAME.fullmatch(name)) and it["hardware"] == label
    ]
    candidates = [*(chosen if len(chosen) == 1 else []), *generated]
    for name in [*candidates, *([host] if host in known else [])]:
        if any((results_dir / name).glob("*-*.json")):  # a new name would split its history
            return name
    if candidates:
        return candidates[0]
    name = f"{label}-{secrets.token_hex(3)}"
    entries = {**known, name: {**details, "machine": name}, "version": MachineCollection.api_version}
    path = Path(MachineCollection.get_machine_file_path())
    try:
        write_atomically(path, json.dumps(entries, indent=4, sort_keys=True))
    except OSError as error:
        raise UsageError(
            f"cannot keep this machine's name in {path} ({error.strerror}); set {NAME_VARIABLE} instead"
        ) from None
    return name
