// An iterator that takes each element of another through the user's maps and filters. Like Python's own `map`, it
// goes on with the next element after an error.
//
// References are counted by hand. At exit, Python ends a daemon thread by unwinding it, without the GIL.
#include "kernels/data/run/iterators.h"

namespace kernels {
namespace {

struct Calls : Iterator {
  // calls.py describes these.
  enum { kElements, kFunctions, kAreFilters, kScalarTypes, kArrayType, kTrue, kFalse, kAsElement, kPasses, kStopped, kCount };

  PyTypeObject* last_scalar_type;  // one of kScalarTypes, which spares most results the search of that set

  bool start() const {
    const Calls& self = *this;
    return PyIter_Check(self[kElements]) && PyTuple_Check(self[kFunctions]) && PyTuple_Check(self[kAreFilters]) &&
           PyTuple_GET_SIZE(self[kFunctions]) == PyTuple_GET_SIZE(self[kAreFilters]) && PyFrozenSet_Check(self[kScalarTypes]);
  }

  PyObject* call(PyObject* function, PyObject* x) const {
    PyObject* result = PyTuple_CheckExact(x) ? PyObject_Call(function, x, nullptr) : PyObject_CallOneArg(function, x);
    if (result || !PyErr_ExceptionMatches(PyExc_StopIteration)) return result;
    // Let through, it would end the iteration as if all were well.
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    if (traceback) PyException_SetTraceback(error, traceback);
    Py_XDECREF(PyObject_CallOneArg((*this)[kStopped], error));
    Py_DECREF(type), Py_DECREF(error), Py_XDECREF(traceback);
    return nullptr;
  }

  // Takes over the reference to `result`.
  PyObject* as_element(PyObject* result) {
    PyTypeObject* type = Py_TYPE(result);
    if (type == last_scalar_type) return result;
    if (reinterpret_cast<PyObject*>(type) == (*this)[kArrayType]) {
      if (PyObject_Length(result) >= 0) return result;
      PyErr_Clear();  // it is 0-d
    } else if (PySet_Contains((*this)[kScalarTypes], reinterpret_cast<PyObject*>(type)) > 0) {
      last_scalar_type = type;
      return result;
    }
    PyObject* element = PyErr_Occurred() ? nullptr : PyObject_CallOneArg((*this)[kAsElement], result);
    Py_DECREF(result);
    return element;
  }

  // 1 or 0, or -1 with an error set.
  int passes(PyObject* verdict, PyObject* predicate) const {
    if (verdict == (*this)[kTrue] || verdict == Py_True) return 1;
    if (verdict == (*this)[kFalse] || verdict == Py_False) return 0;
    PyObject* checked = PyObject_CallFunctionObjArgs((*this)[kPasses], verdict, predicate, nullptr);
    const int kept = checked ? checked == Py_True : -1;
    Py_XDECREF(checked);
    return kept;
  }

  PyObject* next() {
    PyObject *elements = (*this)[kElements], *functions = (*this)[kFunctions], *are_filters = (*this)[kAreFilters];
    for (;;) {
      PyObject* element = Py_TYPE(elements)->tp_iternext(elements);
      if (!element) return nullptr;
      int kept = 1;
      for (Py_ssize_t step = 0; kept > 0 && step < PyTuple_GET_SIZE(functions); ++step) {
        PyObject* function = PyTuple_GET_ITEM(functions, step);
        PyObject* result = call(function, element);
        if (!result) {
          kept = -1;
        } else if (PyTuple_GET_ITEM(are_filters, step) == Py_True) {
          kept = passes(result, function);
          Py_DECREF(result);
        } else {
          Py_DECREF(element);
          if (!(element = as_element(result))) return nullptr;
        }
      }
      if (kept > 0) return element;
      Py_DECREF(element);
      if (kept < 0) return nullptr;
    }
  }
};

}  // namespace

PyObject* make_calls_type() { return make_type<Calls>("kernels._native_data.Calls"); }

}  // namespace kernels
