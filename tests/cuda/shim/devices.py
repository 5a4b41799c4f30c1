"""The shim's two GPUs. Neither can reach the other's memory, and each thread has a current one."""

import threading
import weakref
from types import SimpleNamespace

import numpy as np
from numpy.lib.array_utils import byte_bounds

COUNT = 2

counters = SimpleNamespace(host_reads=0, launches=0)


class _Current(threading.local):
    def __init__(self):
        self.ids = [0]


_current = _Current()
_allocations = [weakref.WeakValueDictionary() for _ in range(COUNT)]


class Device:
    compute_capability = "90"
    attributes = {
        "MultiProcessorCount": 12,
        "MaxSharedMemoryPerBlockOptin": 227 << 10,
        "L2CacheSize": 1 << 16,
    }

    def __init__(self, device=None):
        self.id = _current.ids[-1] if device is None else device % COUNT

    def __enter__(self):
        _current.ids.append(self.id)
        return self

    def __exit__(self, *exception):
        _current.ids.pop()

    def __eq__(self, other):
        return self.id == other.id

    def synchronize(self):
        counters.host_reads += 1


def get_device():
    """Negative, so that nothing cached under it is taken for a real GPU's."""
    return Device().id - COUNT


def check_current(device, what):
    if device != Device():
        raise ValueError(f"{what} belongs to device {device.id}, but the current device is {Device().id}")


def allocation_of(host):
    return allocation_of(host.base) if isinstance(host.base, np.ndarray) else host


def note_allocation(host):
    allocation = allocation_of(host)
    _allocations[Device().id][id(allocation)] = allocation


def check_addresses(addresses):
    """Raise if one of these lies in the memory of a device that is not the current one."""
    for device in set(range(COUNT)) - {Device().id}:
        for reference in _allocations[device].valuerefs():
            if (allocation := reference()) is not None:
                start, end = byte_bounds(allocation)
                if any(start <= address < end for address in addresses):
                    check_current(Device(device), "a kernel's argument")
