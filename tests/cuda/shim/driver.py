"""The `cupy` module of the shim: streams, graphs, kernel launches and cuBLAS."""

import ctypes
import threading
from types import ModuleType, SimpleNamespace

import numpy as np

from . import arrays, build, devices
from .arrays import real_cupy
from .devices import Device, check_addresses, check_current, counters

settings = SimpleNamespace(descending=False)
_one_launch = threading.Lock()  # the scheduler has one set of fibers
_MOST_BLOCKS = (2**31 - 1, 65535, 65535)


class Stream:
    """Work runs at once, unless it is being captured."""

    def __init__(self, non_blocking=False):
        self.ptr, self.captured, self.device = id(self), None, Device()

    def __enter__(self):
        check_current(self.device, "the stream")
        _current.streams[self.device.id].append(self)
        return self

    def __exit__(self, *exception):
        _current.streams[self.device.id].pop()

    def submit(self, work):
        work() if self.captured is None else self.captured.append(work)

    def synchronize(self):
        counters.host_reads += 1

    def is_capturing(self):
        return self.captured is not None

    def begin_capture(self):
        assert self.ptr, "the default stream cannot be captured"
        self.captured = []

    def end_capture(self):
        graph, self.captured = Graph(self.captured), None
        return graph


class Graph:
    def __init__(self, launches):
        self.launches, self.device = launches, Device()

    def launch(self, stream=None):
        stream = stream or get_current_stream()
        check_current(self.device, "the graph")
        check_current(stream.device, "the stream")
        for work in self.launches:
            stream.submit(work)


def _default_stream(device):
    stream = Stream()
    stream.ptr, stream.device = 0, Device(device)
    return stream


class _Current(threading.local):
    def __init__(self):
        self.streams = [[stream] for stream in _DEFAULT_STREAMS]


_DEFAULT_STREAMS = [_default_stream(device) for device in range(devices.COUNT)]
_current = _Current()


def get_current_stream():
    return _current.streams[Device().id][-1]


class _Parameter(ctypes.Structure):
    _fields_ = [("kind", ctypes.c_char), ("size", ctypes.c_int)]


class Module:
    def load(self, cubin):
        self.shared_object = ctypes.CDLL(cubin.decode())

    def get_function(self, symbol):
        return Function(self.shared_object, symbol)


class Function:
    def __init__(self, library, symbol):
        self.run, describe = getattr(library, symbol), getattr(library, f"{symbol}_parameters")
        self.run.restype, describe.restype = ctypes.c_char_p, ctypes.POINTER(_Parameter)
        self.parameters, self.device = [], Device()
        self.ptr = SimpleNamespace(most_shared_bytes=48 << 10)
        while (parameter := describe()[len(self.parameters)]).kind != b"\0":
            self.parameters.append((parameter.kind.decode(), parameter.size))

    def __call__(self, grid, block, arguments, shared_mem=0, enable_cooperative_groups=False):
        assert type(grid) is type(block) is tuple and shared_mem <= self.ptr.most_shared_bytes
        assert not enable_cooperative_groups or grid[0] <= Device.attributes["MultiProcessorCount"]
        grid, (threads,) = (*grid, 1, 1)[:3], block
        assert all(1 <= count <= most for count, most in zip(grid, _MOST_BLOCKS, strict=True)), grid
        values = [_copied(value, *kind) for value, kind in zip(arguments, self.parameters, strict=True)]
        check_current(self.device, "the kernel")
        words = (np.frombuffer(value.tobytes(), np.uint64, value.nbytes // 8) for value in values)
        check_addresses([word for part in words for word in part.tolist()])
        counters.launches += 1

        def work():
            pointers = (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values))
            with _one_launch:
                fault = self.run(
                    pointers,
                    (ctypes.c_uint * 3)(*grid),
                    threads,
                    settings.descending,
                    enable_cooperative_groups,
                )
            if fault:
                raise RuntimeError(fault.decode())

        get_current_stream().submit(work)


def raw_kernel(source, name):
    return Function(ctypes.CDLL(build.build(source, [name])), build.symbol(name))


def _copied(value, kind, size):
    """The bytes that CuPy would pass, if they are what the kernel's parameter is."""
    if value is None or isinstance(value, arrays.ndarray):
        assert kind == "p" and (value is None or size in (0, value.itemsize)), (value, kind, size)
        return np.array(0 if value is None else value.data.ptr, np.uint64)
    copy = np.array(value)
    passed = {"V": "s", "u": "i", "b": "i"}.get(copy.dtype.kind, copy.dtype.kind)
    assert (passed, copy.size, copy.nbytes) == (kind, 1, size), (value, kind, size)
    return copy


def _column_major(address, dtype, rows, columns, pitch):
    assert pitch >= rows, "cuBLAS refuses this leading dimension"
    memory = (ctypes.c_char * (((columns - 1) * pitch + rows) * dtype.itemsize)).from_address(address)
    return np.ndarray((rows, columns), dtype, memory, strides=(dtype.itemsize, pitch * dtype.itemsize))


class Cublas:
    """`gemmEx` by its documented definition. The constants are those of cublas_api.h."""

    CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_GEMM_DEFAULT = 0, 1, -1
    CUBLAS_COMPUTE_32F, CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_32F_FAST_TF32 = 68, 70, 77

    def gemmEx(
        self, handle, a_op, b_op, m, n, k,
        alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm,
    ):  # fmt: skip
        if get_current_stream().is_capturing():
            raise NotImplementedError("CuPy 14.2 does not call cuBLAS during a capture")
        check_current(Device(handle), "the cuBLAS handle")
        check_addresses([a, b, c])
        double = compute == self.CUBLAS_COMPUTE_64F
        runtime, dtype = real_cupy.cuda.runtime, np.dtype(np.float64 if double else np.float32)
        assert a_type == b_type == c_type == (runtime.CUDA_R_64F if double else runtime.CUDA_R_32F)
        a = _column_major(a, dtype, k, m, lda).T if a_op else _column_major(a, dtype, m, k, lda)
        b = _column_major(b, dtype, n, k, ldb).T if b_op else _column_major(b, dtype, k, n, ldb)
        if compute == self.CUBLAS_COMPUTE_32F_FAST_TF32:
            a, b = ((x.view(np.uint32) & np.uint32(0xFFFFE000)).view(dtype) for x in (a, b))
        alpha, beta = (_column_major(scalar, dtype, 1, 1, 1).item() for scalar in (alpha, beta))
        c = _column_major(c, dtype, m, n, ldc)
        with np.errstate(all="ignore"):
            c[:] = alpha * (a @ b) + (beta * c if beta else 0)


def _set_attribute(function, attribute, value):
    assert attribute == real_cupy.cuda.driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
    function.most_shared_bytes = value


def _checked(real, **members):
    assert all(hasattr(real, name) for name in members)
    return SimpleNamespace(**members)


def make_cupy():
    cupy = ModuleType("cupy")
    cupy.__getattr__ = arrays.function
    cupy.ndarray, cupy.RawKernel = arrays.ndarray, raw_kernel
    runtime, driver = real_cupy.cuda.runtime, real_cupy.cuda.driver
    cupy.cuda = _checked(
        real_cupy.cuda,
        Device=Device,
        Module=Module,
        Stream=Stream,
        driver=_checked(
            driver,
            CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES=driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
            funcSetAttribute=_set_attribute,
        ),
        get_cublas_handle=lambda: Device().id,
        get_current_stream=get_current_stream,
        runtime=_checked(
            runtime,
            CUDA_R_32F=runtime.CUDA_R_32F,
            CUDA_R_64F=runtime.CUDA_R_64F,
            deviceSynchronize=Device().synchronize,
            getDevice=devices.get_device,
            getDeviceCount=lambda: devices.COUNT,
        ),
    )
    return cupy
