// The iterator that a dataset gives out. It draws from one chunk after another, for one thread at a time.
#include "kernels/_runtime/binding.h"
#include "kernels/data/run/iterators.h"

namespace kernels {
namespace {

struct Stream : Iterator {
  // `advance(state)` puts the next chunk's iterator, or None at the end, first in the list `state`.
  enum { kAdvance, kState, kCount };

  // The GIL protects these, so a draw takes no lock unless another is under way.
  PyThreadState* drawing;
  int waiting;
  bool is_signalled;
  PyThread_type_lock turn;  // held, except to wake one of those that wait

  bool start() const { return PyList_Check((*this)[kState]) && PyList_GET_SIZE((*this)[kState]) > 0; }

  void release() {
    if (turn) PyThread_free_lock(turn);
  }

  bool wait_for_turn() {
    constexpr int kMicroseconds = 50'000;  // between looks for Ctrl-C
    if (drawing == PyThreadState_Get()) {
      PyErr_SetString(PyExc_ValueError, "a pipeline's iterator was drawn from inside one of its own draws");
      return false;
    }
    if (!turn && (turn = PyThread_allocate_lock())) PyThread_acquire_lock(turn, NOWAIT_LOCK);
    if (!turn) return PyErr_NoMemory();
    while (drawing) {
      ++waiting;
      const bool was_woken = [&] {
        const ReleasedGil unlocked;
        return PyThread_acquire_lock_timed(turn, kMicroseconds, 1) == PY_LOCK_ACQUIRED;
      }();
      --waiting;
      if (was_woken) is_signalled = false;
      if (PyErr_CheckSignals() != 0) return false;
    }
    return true;
  }

  PyObject* next_element() const {
    for (;;) {
      PyObject* chunk = PyList_GET_ITEM((*this)[kState], 0);
      if (chunk == Py_None) return nullptr;
      if (PyObject* element = draw(chunk); element || PyErr_Occurred()) return element;
      PyObject* result = PyObject_CallOneArg((*this)[kAdvance], (*this)[kState]);
      if (!result) return nullptr;
      Py_DECREF(result);
    }
  }

  PyObject* next() {
    if (drawing && !wait_for_turn()) return nullptr;
    drawing = PyThreadState_Get();
    PyObject* element = next_element();
    drawing = nullptr;
    if (waiting > 0 && !is_signalled) {
      is_signalled = true;
      PyThread_release_lock(turn);
    }
    return element;
  }
};

}  // namespace

PyObject* make_stream_type() { return make_type<Stream>("kernels._native_data.Stream"); }

}  // namespace kernels
