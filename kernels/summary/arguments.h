// The caller's tags and values as strided memory: NumPy arrays, flat lists, or one of each alone.
#pragma once

#include <cstring>
#include <vector>

#include "kernels/_runtime/numpy.h"
#include "kernels/summary/encoder.h"

namespace kernels {

// An argument's items, which the caller keeps alive. Unless it is an array, they are Python objects.
class Items {
 public:
  explicit Items(nb::handle argument) : array_(numpy::as_array(argument)), alone_(argument.ptr()) {
    if (array_) {
      data_ = array_->data, item_bytes_ = array_->dtype->item_bytes;
      for (int axis = 0; axis < array_->rank; ++axis) append(array_->shape[axis], array_->strides[axis]);
    } else if (is_list()) {
      append(PySequence_Fast_GET_SIZE(alone_), item_bytes_);
      if (size_ > 0) data_ = reinterpret_cast<const char*>(PySequence_Fast_ITEMS(alone_));
    }
  }
  Items(const Items&) = delete;
  Items& operator=(const Items&) = delete;

  int64_t size() const { return size_; }
  const numpy::Dtype* dtype() const { return array_ ? array_->dtype : nullptr; }

  bool has_shape_of(const Items& other) const {
    if (rank() != other.rank() || size_ != other.size_) return false;
    return rank() <= 1 || std::equal(array_->shape, array_->shape + rank(), other.array_->shape);
  }

  Strided strided() const {
    return {data_, data_ + highest_offset_ + item_bytes_, item_bytes_, last_ + 1, shape_, strides_};
  }

  // Replaces objects by their values. False unless all are floats.
  bool unbox_floats() {
    static_assert(sizeof(double) == sizeof(PyObject*), "the stride stays");
    unboxed_.resize(size_);
    for (int64_t i = 0; i < size_; ++i) {
      PyObject* object = reinterpret_cast<PyObject* const*>(data_)[i];
      if (!PyFloat_CheckExact(object)) return false;
      unboxed_[i] = PyFloat_AS_DOUBLE(object);
    }
    if (size_ > 0) data_ = reinterpret_cast<const char*>(unboxed_.data());
    return true;
  }

 private:
  bool is_list() const { return PyList_CheckExact(alone_) || PyTuple_CheckExact(alone_); }
  int rank() const { return array_ ? array_->rank : is_list(); }

  // Axes that follow on in memory are joined.
  void append(int64_t length, int64_t stride) {
    size_ *= length;
    if (length <= 1) return;
    if (stride > 0) highest_offset_ += (length - 1) * stride;
    if (shape_[last_] > 1 && strides_[last_] != length * stride) shape_[++last_] = 1;
    shape_[last_] *= length;
    strides_[last_] = stride;
  }

  const numpy::Array* array_;
  PyObject* alone_;
  const char* data_ = reinterpret_cast<const char*>(&alone_);
  int64_t item_bytes_ = sizeof(PyObject*), size_ = 1, highest_offset_ = 0;
  std::vector<double> unboxed_;
  int last_ = 0;
  int64_t shape_[numpy::kMostAxes] = {1};
  int64_t strides_[numpy::kMostAxes] = {};
};

// NumPy's `dtype.kind` for tags that the encoder reads as they are, and otherwise 0.
inline char tag_kind(const Items& tags) {
  const numpy::Dtype* dtype = tags.dtype();
  if (!dtype) return 'O';
  return dtype->kind && std::strchr("SUOT", dtype->kind) && !dtype->is_swapped() ? dtype->kind : 0;
}

// Likewise `Values::type`.
inline char value_type(Items& values) {
  const numpy::Dtype* dtype = values.dtype();
  if (!dtype) return values.unbox_floats() ? 'd' : 0;
  const bool is_known = dtype->is_built_in() ? dtype->code && std::strchr("fdegbBhHiIlLqQ", dtype->code)
                                             : dtype->code == 'E' && dtype->item_bytes == 2;
  return is_known && !dtype->is_swapped() ? dtype->code : 0;
}

}  // namespace kernels
