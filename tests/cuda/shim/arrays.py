"""CuPy's arrays, in host memory, and as strict as the real ones.

They never turn into NumPy arrays unasked, refuse to mix with them, and lack whatever the installed CuPy
lacks. New ones are full of 0xff bytes. Each read by the host is counted, since on a GPU it would wait.
"""

import operator
from types import SimpleNamespace

import cupy as real_cupy
import numpy as np

counters = SimpleNamespace(host_reads=0, launches=0, graphs=0)


class Device:
    compute_capability = "90"
    attributes = {"MultiProcessorCount": 132, "L2CacheSize": 1 << 16}

    def __init__(self, device=0):
        self.id = device

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def __eq__(self, other):
        return self.id == other.id

    def synchronize(self):
        counters.host_reads += 1


def unwrap(value):
    if isinstance(value, ndarray):
        return value.host
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was passed to a CuPy operation")
    if type(value) in (list, tuple):
        return type(value)(map(unwrap, value))
    return value


def wrap(value):
    if isinstance(value, np.ndarray | np.generic):
        return ndarray(np.asarray(value))
    if type(value) in (list, tuple):
        return type(value)(map(wrap, value))
    return value


def on_device(function):
    def call(*arguments, **options):
        with np.errstate(all="ignore"):  # a GPU reports nothing
            return wrap(function(*unwrap(arguments), **{key: unwrap(v) for key, v in options.items()}))

    return call


def _poisoned(function):
    def allocate(*arguments, **options):
        array = on_device(function)(*arguments, **options)
        array.host.ravel("K").view(np.uint8)[:] = 0xFF
        return array

    return allocate


def asarray(value, dtype=None):
    return ndarray(np.asarray(value.host, dtype) if isinstance(value, ndarray) else np.array(value, dtype))


def asnumpy(value):
    return value.get() if isinstance(value, ndarray) else np.asarray(value)


def from_dlpack(exporter):
    """Each import is an allocation of its own, which starts at the first element."""
    return ndarray(np.from_dlpack(exporter.__dlpack__(stream=1).host))


def may_share_memory(a, b):
    """CuPy compares addresses only within one allocation."""
    return _allocation(a.host) == _allocation(b.host) and np.may_share_memory(a.host, b.host)


def _allocation(host):
    return _allocation(host.base) if isinstance(host.base, np.ndarray) else host.ctypes.data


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
    device = Device()

    def __init__(self, host):
        self.host = host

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
        return on_device(value) if callable(value) else wrap(value)

    def __getitem__(self, key):
        keys = key if isinstance(key, tuple) else (key,)
        if any(isinstance(part, ndarray) and part.dtype == bool for part in keys):
            counters.host_reads += 1  # for the result's size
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
        return self.copy()

    def __dlpack__(self, **options):
        return self

    def __dlpack_device__(self):
        return 2, 0

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a CuPy array does not turn into a NumPy array by itself")

    def __array_ufunc__(self, ufunc, method, *inputs, **options):
        getattr(real_cupy, ufunc.__name__)
        return on_device(getattr(ufunc, method))(*inputs, **options)

    def __array_function__(self, called, types, arguments, options):
        return function(called.__name__)(*arguments, **options)
