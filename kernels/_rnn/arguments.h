// Turns Python's arrays into the engine's pointers, and makes the arrays that it fills.
#pragma once

#include "kernels/_rnn/rnn.h"
#include "kernels/_runtime/numpy.h"

namespace kernels::rnn {

// Reads the arguments of one call, and holds on to them. One that is not just as the engine takes it is not an
// error here: `fit()` turns false, and Python then converts it or says what is wrong with it.
template <class T>
class Arguments {
 public:
  explicit Arguments(const Architecture& architecture) : architecture_(architecture) { held_.reserve(16); }

  bool fit() const { return fit_; }
  int64_t steps() const { return steps_; }
  int64_t batch() const { return batch_; }

  // `sequence` is [steps, batch, width], or [batch, width] for a rank of 2. `state` is None, h, or the pair (h, c)
  // if the cell has both; either may be None.
  Signals<const T> signals(nb::handle sequence, int rank, int64_t width, nb::handle state) {
    const int64_t shape[] = {-1, -1, width};
    const numpy::Array* array = hold(sequence, shape + 3 - rank, rank);
    if (!array) return {};
    steps_ = rank == 3 ? array->shape[0] : 1, batch_ = array->shape[rank - 2];
    const auto stride = [&](int axis) {
      return array->shape[axis] > 1 ? array->strides[axis] / int64_t{sizeof(T)} : 0;
    };
    fit_ &= steps_ > 0 && batch_ > 0 && (width == 1 || stride(rank - 1) == 1);
    Signals<const T> signals{reinterpret_cast<const T*>(array->data), rank == 3 ? stride(0) : 0, stride(rank - 2),
                             nullptr, nullptr};
    if (batch_ == 1) signals.row_stride = signals.step_stride;
    if (state.is_none()) return signals;
    if (!architecture_.cell->has_own_state) {
      signals.h = one_state(state, architecture_.h_size());
    } else if (PyTuple_CheckExact(state.ptr()) && PyTuple_GET_SIZE(state.ptr()) == 2) {
      signals.h = one_state(PyTuple_GET_ITEM(state.ptr(), 0), architecture_.h_size());
      signals.c = one_state(PyTuple_GET_ITEM(state.ptr(), 1), architecture_.units);
    } else {
      fit_ = false;
    }
    return signals;
  }

  std::vector<Weights<const T>> weights(const nb::list& params) {
    std::vector<Weights<const T>> weights(architecture_.sweeps());
    size_t next = 0;
    for_each_parameter([&](int64_t sweep, int parameter, const int64_t* shape, int rank) {
      fit_ &= next < params.size();
      if (fit_) weights[sweep][parameter] = dense(PyList_GET_ITEM(params.ptr(), next++), shape, rank);
    });
    fit_ &= next == params.size();
    return weights;
  }

  // The rest make results, for the steps and batch of the last `signals`.

  nb::object new_sequence(int rank, int64_t width, Signals<T>& signals) const {
    const int64_t shape[] = {steps_, batch_, width};
    signals.step_stride = batch_ * width, signals.row_stride = width;
    return empty(shape + 3 - rank, rank, signals.sequence);
  }

  nb::object new_state(Signals<T>& signals) const {
    const int64_t h_shape[] = {architecture_.sweeps(), batch_, architecture_.h_size()};
    const int64_t c_shape[] = {architecture_.sweeps(), batch_, architecture_.units};
    nb::object h = empty(h_shape, 3, signals.h);
    return architecture_.cell->has_own_state ? nb::make_tuple(h, empty(c_shape, 3, signals.c)) : h;
  }

  nb::object new_weights(std::vector<Weights<T>>& weights) const {
    nb::list arrays;
    weights.resize(architecture_.sweeps());
    for_each_parameter([&](int64_t sweep, int parameter, const int64_t* shape, int rank) {
      arrays.append(empty(shape, rank, weights[sweep][parameter]));
    });
    return arrays;
  }

 private:
  template <class Visit>
  void for_each_parameter(const Visit& visit) const {
    for (int64_t sweep = 0; sweep < architecture_.sweeps(); ++sweep) {
      for (int parameter = 0; parameter < kParameters; ++parameter) {
        const auto [rows, columns] = architecture_.extent(parameter, sweep);
        const int64_t shape[] = {rows, columns};
        if (rows > 0) visit(sweep, parameter, shape, columns > 0 ? 2 : 1);
      }
    }
  }

  static constexpr int kDtypeNumber = sizeof(T) == 4 ? 11 : 12;

  // Null unless `object` is an aligned array of `T` with this shape, in which a negative length matches any.
  const numpy::Array* hold(nb::handle object, const int64_t* shape, int rank) {
    held_.push_back(nb::borrow(object));
    const numpy::Array* array = numpy::as_array(object);
    fit_ &= array && array->dtype->number == kDtypeNumber && !array->dtype->is_swapped() &&
            (array->flags & numpy::kAligned) && array->rank == rank;
    for (int axis = 0; fit_ && axis < rank; ++axis) fit_ = shape[axis] < 0 || array->shape[axis] == shape[axis];
    return fit_ ? array : nullptr;
  }

  static nb::object empty(const int64_t* shape, int rank, T*& data) {
    constexpr int64_t kSmallestAligned = 513;  // NumPy is quicker to make a tiny one, which one thread fills
    intptr_t lengths[3];
    int64_t bytes = sizeof(T);
    for (int axis = 0; axis < rank; ++axis) {
      if (__builtin_mul_overflow(bytes, lengths[axis] = shape[axis], &bytes)) throw std::bad_alloc();
    }
    nb::object array = numpy::pooled_empty(kDtypeNumber, rank, lengths, nullptr, bytes, kSmallestAligned);
    data = reinterpret_cast<T*>(numpy::as_array(array)->data);
    return array;
  }

  const T* dense(nb::handle object, const int64_t* shape, int rank) {
    const numpy::Array* array = hold(object, shape, rank);
    fit_ &= array && (array->flags & numpy::kCContiguous);
    return fit_ ? reinterpret_cast<const T*>(array->data) : nullptr;
  }

  const T* one_state(nb::handle object, int64_t size) {
    const int64_t shape[] = {architecture_.sweeps(), batch_, size};
    return object.is_none() ? nullptr : dense(object, shape, 3);
  }

  const Architecture& architecture_;
  std::vector<nb::object> held_;
  int64_t steps_ = 0, batch_ = 0;
  bool fit_ = true;
};

}  // namespace kernels::rnn
