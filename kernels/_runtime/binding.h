// What an op's binding needs. `*_simd.cpp` files do not include this.
#pragma once

#include <nanobind/nanobind.h>
#include <unistd.h>

#include <cstdint>
#include <stdexcept>

namespace kernels {

namespace nb = nanobind;

// At exit, Python ends a daemon thread by unwinding it where it asks for the GIL. Past here, that would abort.
template <class Call>
auto or_sleep_forever(const Call& call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

// Use this, not `nb::gil_scoped_release`, whose destructor aborts in such a thread.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ~ReleasedGil() {
    or_sleep_forever([&] { PyEval_RestoreThread(state_); });
  }
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;

 private:
  PyThreadState* state_;
};

// The memory of a C-contiguous array, pinned while this lives. Declare it before releasing the GIL.
class ArrayBytes {
 public:
  enum Access { kRead = PyBUF_C_CONTIGUOUS, kWrite = PyBUF_C_CONTIGUOUS | PyBUF_WRITABLE };

  ArrayBytes(nb::handle array, int64_t expected_bytes, Access access = kRead) {
    if (PyObject_GetBuffer(array.ptr(), &view_, access) != 0) throw nb::python_error();
    if (view_.len == expected_bytes) return;
    PyBuffer_Release(&view_);
    throw std::invalid_argument("an array's size does not match the shape given with it");
  }
  ~ArrayBytes() { PyBuffer_Release(&view_); }
  ArrayBytes(const ArrayBytes&) = delete;
  ArrayBytes& operator=(const ArrayBytes&) = delete;

  template <class T = void>
  T* data() const {
    return static_cast<T*>(view_.buf);
  }

 private:
  Py_buffer view_;
};

}  // namespace kernels
