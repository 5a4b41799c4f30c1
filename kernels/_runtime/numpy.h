// NumPy's arrays, read and made through its C interface: the buffer protocol costs more than a small kernel.
// NumPy's headers are not there when this is built. The fields and slots used here are fixed for all of NumPy 2.
#pragma once

#include <memory>

#include "kernels/_runtime/binding.h"
#include "kernels/_runtime/memory/buffer_pool.h"

namespace kernels::numpy {

constexpr int kMostAxes = 64;
constexpr int kCContiguous = 0x1, kAligned = 0x100, kWritable = 0x400;  // among an array's flags

// The start of PyArray_Descr.
struct Dtype {
  PyObject_HEAD
  PyTypeObject* scalar_type;
  char kind, code, byte_order, unused;
  int number;
  uint64_t flags;
  intptr_t item_bytes;

  bool is_built_in() const { return number < 256; }
  bool is_swapped() const { return byte_order == (PY_LITTLE_ENDIAN ? '>' : '<'); }
};

// The start of PyArrayObject. Another thread can reshape an array, so copy what is needed before releasing the GIL.
struct Array {
  PyObject_HEAD
  char* data;
  int rank;
  const intptr_t *shape, *strides;  // [rank]; the strides are in bytes
  PyObject* base;
  const Dtype* dtype;
  int flags;

  bool is_writable() const { return flags & kWritable; }
};

enum Slot {
  kArrayType = 2,
  kDescrFromType = 45,
  kNewFromDescr = 94,
  kSetBaseObject = 282,
  kStringLoad = 313,
  kStringAcquireAllocator = 316,
  kStringReleaseAllocator = 318,
};

inline void** api_table;

// A library calls this once, as it is loaded.
inline void import_api() {
  const nb::object capsule = nb::module_::import_("numpy._core._multiarray_umath").attr("_ARRAY_API");
  api_table = static_cast<void**>(nb::borrow<nb::capsule>(capsule).data());
  const unsigned version = reinterpret_cast<unsigned (*)()>(api_table[0])();
  if (version >> 24 != 2) throw std::runtime_error("the native backend needs NumPy 2");
}

template <class Pointer>
Pointer api(Slot slot) {
  return reinterpret_cast<Pointer>(api_table[slot]);
}

// Null unless `object` is an `ndarray`, and not of a subclass.
inline const Array* as_array(nb::handle object) {
  const bool is_array = Py_TYPE(object.ptr()) == api<PyTypeObject*>(kArrayType);
  return is_array ? reinterpret_cast<const Array*>(object.ptr()) : nullptr;
}

// As `pooled_empty` in arrays.py, in this machine's byte order. `strides` must fill exactly `bytes`.
// From `smallest_aligned` bytes up, the array starts on a cache line.
inline nb::object pooled_empty(int dtype_number, int rank, const intptr_t* shape, const intptr_t* strides,
                               int64_t bytes, int64_t smallest_aligned = 128 << 10) {
  using New = PyObject* (*)(PyTypeObject*, PyObject*, int, const intptr_t*, const intptr_t*, void*, int, PyObject*);
  auto buffer = bytes >= smallest_aligned ? std::make_unique<Buffer>(bytes) : nullptr;
  nb::object array = nb::steal(api<New>(kNewFromDescr)(
      api<PyTypeObject*>(kArrayType), api<PyObject* (*)(int)>(kDescrFromType)(dtype_number), rank, shape, strides,
      buffer ? buffer->data() : nullptr, buffer ? kWritable : 0, nullptr));
  if (!array) throw nb::python_error();
  if (!buffer) return array;
  nb::capsule owner(buffer.get(), [](void* owned) noexcept { delete static_cast<Buffer*>(owned); });
  buffer.release();
  if (api<int (*)(PyObject*, PyObject*)>(kSetBaseObject)(array.ptr(), owner.release().ptr())) throw nb::python_error();
  return array;
}

}  // namespace kernels::numpy
