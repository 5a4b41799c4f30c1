// Iterators written against Python's own API: they need no frame, and no signal's handler can run inside them.
#pragma once

#include <Python.h>

namespace kernels {

PyObject* make_calls_type();
PyObject* make_guarded_type();
PyObject* make_stream_type();

// Whether all that a guard watches is as it was. trace/guards.py describes it.
bool holds(PyObject* guard);

// An iterator whose Python objects are all in its constructor's arguments. Those never change, so any cycle
// through them has another member that can break it.
struct Iterator {
  PyObject_HEAD
  PyObject* arguments;

  PyObject* operator[](int index) const { return PyTuple_GET_ITEM(arguments, index); }
  void release() {}
};

// `Self` extends `Iterator` with fields that start as zeros, `bool start()` to check the arguments, and `next()`.
template <class Self>
PyObject* make_type(const char* name) {
  const newfunc create = [](PyTypeObject* type, PyObject* arguments, PyObject*) -> PyObject* {
    PyObject* object = type->tp_alloc(type, 0);
    if (!object) return nullptr;
    Self& self = *reinterpret_cast<Self*>(object);
    self.arguments = Py_NewRef(arguments);
    if (PyTuple_GET_SIZE(arguments) == Self::kCount && self.start()) return object;
    Py_DECREF(object);
    return PyErr_Format(PyExc_TypeError, "%s cannot be made from these arguments", type->tp_name);
  };
  const iternextfunc next = [](PyObject* object) { return reinterpret_cast<Self*>(object)->next(); };
  const traverseproc traverse = [](PyObject* object, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(object));
    Py_VISIT(reinterpret_cast<Self*>(object)->arguments);
    return 0;
  };
  const destructor destroy = [](PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    PyObject_GC_UnTrack(object);
    reinterpret_cast<Self*>(object)->release();
    Py_XDECREF(reinterpret_cast<Self*>(object)->arguments);
    type->tp_free(object);
    Py_DECREF(type);
  };
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(create)},
                         {Py_tp_iter, reinterpret_cast<void*>(PyObject_SelfIter)},
                         {Py_tp_iternext, reinterpret_cast<void*>(next)},
                         {Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                         {0, nullptr}};
  PyType_Spec spec = {name, sizeof(Self), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC, slots};
  return PyType_FromSpec(&spec);
}

// Null with no error set at the end.
inline PyObject* draw(PyObject* iterator) {
  PyObject* element = Py_TYPE(iterator)->tp_iternext(iterator);
  if (!element && PyErr_Occurred() && PyErr_ExceptionMatches(PyExc_StopIteration)) PyErr_Clear();
  return element;
}

}  // namespace kernels
