// Draws elements that were computed ahead, for as long as what they were computed from stays the same.
#include <cstring>

#include "kernels/data/run/iterators.h"

namespace kernels {
namespace {

enum Kind { kEntry, kCell, kAttribute, kItems, kBytes, kContext };  // `Kind` in trace/guards.py

// Takes over the reference to `found`. A method is bound anew each time that it is looked up.
bool is(PyObject* found, PyObject* expected) {
  if (!found) return PyErr_Clear(), false;
  const bool same = found == expected || (PyMethod_Check(found) && PyMethod_Check(expected) &&
                                          PyMethod_GET_FUNCTION(found) == PyMethod_GET_FUNCTION(expected) &&
                                          PyMethod_GET_SELF(found) == PyMethod_GET_SELF(expected));
  Py_DECREF(found);
  return same;
}

// A set's members, a list's items, or a dict's keys and values in turn.
bool has_items(PyObject* holder, PyObject* expected) {
  if (PySet_Check(holder)) return is(PyObject_RichCompare(holder, expected, Py_EQ), Py_True);
  PyObject** item = &PyTuple_GET_ITEM(expected, 0);
  const Py_ssize_t count = PyTuple_GET_SIZE(expected);
  if (PyList_Check(holder)) {
    return PyList_GET_SIZE(holder) == count && (!count || !std::memcmp(&PyList_GET_ITEM(holder, 0), item, count * sizeof *item));
  }
  if (2 * PyDict_GET_SIZE(holder) != count) return false;
  PyObject *key, *value;
  for (Py_ssize_t position = 0; PyDict_Next(holder, &position, &key, &value); item += 2) {
    if (key != item[0] || value != item[1]) return false;
  }
  return true;
}

bool has_bytes(PyObject* array, PyObject* shape, PyObject* expected) {
  Py_buffer view;
  if (PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS) != 0) return PyErr_Clear(), false;
  bool same = view.ndim == PyTuple_GET_SIZE(shape) && view.len == PyBytes_GET_SIZE(expected) &&
              !std::memcmp(view.buf, PyBytes_AS_STRING(expected), view.len);
  for (int axis = 0; same && axis < view.ndim; ++axis) same = view.shape[axis] == PyLong_AsSsize_t(PyTuple_GET_ITEM(shape, axis));
  PyBuffer_Release(&view);
  return same;
}

bool watch_holds(PyObject* watch) {
  PyObject *holder = PyTuple_GET_ITEM(watch, 1), *key = PyTuple_GET_ITEM(watch, 2), *expected = PyTuple_GET_ITEM(watch, 3);
  PyObject* found = nullptr;
  switch (PyLong_AsLong(PyTuple_GET_ITEM(watch, 0))) {
    case kEntry: found = PyDict_GetItemWithError(holder, key); return (found ? found : holder) == expected;
    case kCell: return (PyCell_GET(holder) ? PyCell_GET(holder) : holder) == expected;
    case kAttribute: return is(PyObject_GetAttr(holder, key), expected);
    case kItems: return has_items(holder, expected);
    case kBytes: return has_bytes(holder, key, expected);
    case kContext: PyContextVar_Get(holder, Py_None, &found); return is(found, expected);
  }
  return false;
}

struct Guarded : Iterator {
  // When the guard fails, `offset` plus the number of elements drawn goes into the list `expiry`.
  enum { kElements, kGuard, kExpiry, kOffset, kCount };

  Py_ssize_t drawn;
  bool has_ended;

  bool start() const {
    const Guarded& self = *this;
    return PyIter_Check(self[kElements]) && PyTuple_Check(self[kGuard]) && PyList_Check(self[kExpiry]) && PyLong_Check(self[kOffset]);
  }

  // The first element is computed in the draw that takes it. Past the last, a filter may have dropped some.
  PyObject* next() {
    if (has_ended) return nullptr;
    if (drawn > 0 && !holds((*this)[kGuard])) {
      PyObject* position = PyLong_FromSsize_t(PyLong_AsSsize_t((*this)[kOffset]) + drawn);
      has_ended = position && PyList_Append((*this)[kExpiry], position) == 0;
      Py_XDECREF(position);
      return nullptr;
    }
    ++drawn;
    PyObject* element = draw((*this)[kElements]);
    has_ended = !element && !PyErr_Occurred();
    return element;
  }
};

}  // namespace

bool holds(PyObject* guard) {
  for (Py_ssize_t index = 0; index < PyTuple_GET_SIZE(guard); ++index) {
    if (!watch_holds(PyTuple_GET_ITEM(guard, index))) return false;
  }
  return true;
}

PyObject* make_guarded_type() { return make_type<Guarded>("kernels._native_data.Guarded"); }

}  // namespace kernels
