"""CuPy's arrays, in host memory, and as strict as the real ones.

They never turn into NumPy arrays unasked, refuse to mix with them, and lack whatever the installed CuPy
lacks. New ones are full of 0xff bytes. Each read by the host is counted, since on a GPU it would wait.
One on another device than the current can only be viewed or read: CuPy would copy it to the wrong one.
"""

import functools
import operator
from types import SimpleNamespace

import cupy as real_cupy
import numpy as np

from .devices import Device, allocation_of, check_current, counters, note_allocation


def unwrap(value, found):
    """Also adds each device array in `value` to `found`."""
    if isinstance(value, ndarray):
        found.append(value)
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was passed to a CuPy operation")
    if type(value) in (list, tuple):
        return type(value)(unwrap(part, found) for part in value)
    return value


def wrap(value, inputs):
    if isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value)
        for array in inputs:
            if allocation_of(value) is allocation_of(array.host):
                return ndarray(value, array.device)
        _check_current(inputs)
        return ndarray(value)
    if type(value) in (list, tuple):
        return type(value)(wrap(part, inputs) for part in value)
    return value


def _check_current(arrays):
    for array in arrays:
        check_current(array.device, "an array")


def on_device(function):
    def call(*arguments, **options):
        inputs = []
        arguments, options = unwrap(arguments, inputs), {key: unwrap(v, inputs) for key, v in options.items()}
        with np.errstate(all="ignore"):  # a GPU reports nothing
            result = function(*arguments, **options)
        if result is None or "out" in options:  # it wrote to an input
            _check_current(inputs)
        return wrap(result, inputs)

    return call


def _poisoned(function):
    def allocate(*arguments, **options):
        array = on_device(function)(*arguments, **options)
        array.host.ravel("K").view(np.uint8)[:] = 0xFF
        return array

    return allocate


def asarray(value, dtype=None):
    """Moves an array from another device."""
    if not isinstance(value, ndarray):
        return ndarray(np.array(value, dtype))
    return ndarray(np.array(value.host, dtype, copy=None if value.device == Device() else True))


def asnumpy(value):
    return value.get() if isinstance(value, ndarray) else np.asarray(value)


def from_dlpack(exporter):
    """Each import is an allocation of its own, which starts at the first element."""
    array = exporter.__dlpack__(stream=1)
    check_current(array.device, "the array that is ordered with the current stream")
    return ndarray(np.from_dlpack(array.host), array.device)


def may_share_memory(a, b):
    """CuPy compares addresses only within one allocation."""
    first, second = (allocation_of(array.host).ctypes.data for array in (a, b))
    return first == second and np.may_share_memory(a.host, b.host)


_SPECIAL = {
    "asarray": asarray,
    "asnumpy": asnumpy,
    "from_dlpack": from_dlpack,
    "may_share_memory": may_share_memory,
    "empty": _poisoned(np.empty),
    "empty_like": _poisoned(np.empty_like),
}


def function(name):
    """The stand-in for `cupy.<name>`."""
    getattr(real_cupy, name)
    if name in _SPECIAL:
        return _SPECIAL[name]
    value = getattr(np, name)
    return on_device(value) if callable(value) and not isinstance(value, type) else value


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, host, device=None):
        """Without a device, `host` is new memory of the current one."""
        self.host, self.device = host, device or Device()
        if device is None:
            note_allocation(host)

    @property
    def data(self):
        return SimpleNamespace(ptr=self.host.ctypes.data)

    @property
    def flags(self):
        flags = self.host.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    def get(self):
        counters.host_reads += 1
        return self.host.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __getattr__(self, name):
        if name.startswith("__"):
            raise AttributeError(name)
        getattr(real_cupy.ndarray, name)
        value = getattr(self.host, name)
        if callable(value):
            return functools.partial(on_device(getattr(np.ndarray, name)), self)
        return wrap(value, [self])

    def __getitem__(self, key):
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, ndarray) and part.dtype == bool for part in keys):
            counters.host_reads += 1  # for the result's size
        if not any(part is Ellipsis for part in keys):
            key = (*keys, ...)  # one element is a view too
        return on_device(operator.getitem)(self, key)

    def __setitem__(self, key, value):
        on_device(operator.setitem)(self, key, value)

    def __len__(self):
        return len(self.host)

    def __iter__(self):
        return (self[i] for i in range(len(self)))

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __repr__(self):
        return f"device {self.host!r}"

    def __deepcopy__(self, memo):
        with self.device:
            return self.copy()

    def __dlpack__(self, **options):
        return self

    def __dlpack_device__(self):
        return 2, self.device.id

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a CuPy array does not turn into a NumPy array by itself")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        getattr(real_cupy, ufunc.__name__)
        return on_device(getattr(ufunc, method))(*inputs, **options)

    def __array_function__(self, called, types, arguments, options):
        return function(called.__name__)(*arguments, **options)
