// An iterator that takes each element of another through the user's maps and filters. Like Python's own `map` it
// needs no frame, and goes on with the next element after an error.
#include "kernels/_runtime/binding.h"

namespace kernels {
namespace {

// The constructor's arguments, in order. calls.py describes them.
enum Argument { kElements, kFunctions, kAreFilters, kScalarTypes, kArrayType, kTrue, kFalse, kAsElement, kPasses, kCount };

struct Calls {
  PyObject_HEAD
  PyObject* arguments;
  PyTypeObject* last_scalar_type;  // one of kScalarTypes, which spares most results the search of that set

  PyObject* operator[](Argument index) const { return PyTuple_GET_ITEM(arguments, index); }
};

nb::object call(PyObject* function, nb::handle element) {
  PyObject* x = element.ptr();
  PyObject* result = PyTuple_CheckExact(x) ? PyObject_Call(function, x, nullptr) : PyObject_CallOneArg(function, x);
  // Let through, it would end the iteration as if all were well.
  if (!result && PyErr_ExceptionMatches(PyExc_StopIteration)) {
    nb::chain_error(PyExc_RuntimeError, "a function in the pipeline raised StopIteration");
  }
  return nb::steal(result);
}

nb::object as_element(Calls& self, nb::object result) {
  PyTypeObject* type = Py_TYPE(result.ptr());
  if (type == self.last_scalar_type) return result;
  if (reinterpret_cast<PyObject*>(type) == self[kArrayType]) {
    static PyObject* const ndim = PyUnicode_InternFromString("ndim");
    const nb::object rank = nb::steal(PyObject_GetAttr(result.ptr(), ndim));
    if (!rank.is_valid()) return rank;
    if (PyLong_AsLong(rank.ptr()) > 0) return result;
  }
  const int is_scalar = PySet_Contains(self[kScalarTypes], reinterpret_cast<PyObject*>(type));
  if (is_scalar <= 0) return nb::steal(is_scalar < 0 ? nullptr : PyObject_CallOneArg(self[kAsElement], result.ptr()));
  self.last_scalar_type = type;
  return result;
}

// 1 or 0, or -1 with an error set.
int passes(const Calls& self, PyObject* verdict, PyObject* predicate) {
  if (verdict == self[kTrue] || verdict == Py_True) return 1;
  if (verdict == self[kFalse] || verdict == Py_False) return 0;
  const nb::object checked = nb::steal(PyObject_CallFunctionObjArgs(self[kPasses], verdict, predicate, nullptr));
  return checked.is_valid() ? checked.ptr() == Py_True : -1;
}

PyObject* next(PyObject* object) {
  Calls& self = *reinterpret_cast<Calls*>(object);
  PyObject *elements = self[kElements], *functions = self[kFunctions], *are_filters = self[kAreFilters];
  for (;;) {
    nb::object element = nb::steal(Py_TYPE(elements)->tp_iternext(elements));
    if (!element.is_valid()) return nullptr;
    int kept = 1;
    for (Py_ssize_t step = 0; kept && step < PyTuple_GET_SIZE(functions); ++step) {
      PyObject* function = PyTuple_GET_ITEM(functions, step);
      nb::object result = call(function, element);
      if (!result.is_valid()) return nullptr;
      if (PyTuple_GET_ITEM(are_filters, step) == Py_True) {
        kept = passes(self, result.ptr(), function);
      } else {
        element = as_element(self, std::move(result));
      }
      if (kept < 0 || !element.is_valid()) return nullptr;
    }
    if (kept) return element.release().ptr();
  }
}

PyObject* create(PyTypeObject* type, PyObject* arguments, PyObject*) {
  const auto at = [&](Argument index) { return PyTuple_GET_ITEM(arguments, index); };
  if (PyTuple_GET_SIZE(arguments) != kCount || !PyIter_Check(at(kElements)) || !PyTuple_Check(at(kFunctions)) ||
      !PyTuple_Check(at(kAreFilters)) || PyTuple_GET_SIZE(at(kFunctions)) != PyTuple_GET_SIZE(at(kAreFilters)) ||
      !PyFrozenSet_Check(at(kScalarTypes))) {
    return PyErr_Format(PyExc_TypeError, "these are not the arguments that calls.py describes");
  }
  PyObject* object = type->tp_alloc(type, 0);
  if (object) reinterpret_cast<Calls*>(object)->arguments = Py_NewRef(arguments);
  return object;
}

// The arguments never change, so any cycle through them has another member that can break it.
int traverse(PyObject* object, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(object));
  Py_VISIT(reinterpret_cast<Calls*>(object)->arguments);
  return 0;
}

void destroy(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  PyObject_GC_UnTrack(object);
  Py_XDECREF(reinterpret_cast<Calls*>(object)->arguments);
  type->tp_free(object);
  Py_DECREF(type);
}

PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                       {Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                       {Py_tp_iternext, reinterpret_cast<void*>(next)},
                       {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                       {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                       {0, nullptr}};
PyType_Spec spec = {"kernels._native_data.Calls", sizeof(Calls), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots};

}  // namespace

NB_MODULE(_native_data, module) { module.attr("Calls") = nb::steal(PyType_FromSpec(&spec)); }

}  // namespace kernels
