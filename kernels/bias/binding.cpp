// Each op takes the caller's arguments as they are, since checking them in Python costs more than a small op.
// It returns None for any but valid NumPy arrays, and __init__.py then converts them or says what is wrong.
#include "kernels/_runtime/binding.h"

#include <cstring>
#include <optional>
#include <utility>

#include "kernels/_runtime/numpy.h"
#include "kernels/bias/bias.h"

namespace kernels {
namespace {

static_assert(numpy::kMostAxes <= Axes::kMost);

// Below this, handing the GIL over and taking it back can cost more than the kernel.
constexpr int64_t kReleaseGilFromBytes = 64 << 10;

// Null unless it is an array that the ops take.
const numpy::Array* as_input(nb::handle object) {
  const numpy::Array* array = numpy::as_array(object);
  if (!array || array->rank < 2) return nullptr;
  const numpy::Dtype& dtype = *array->dtype;
  return dtype.code && std::strchr("fdebBhHiIlLqQ", dtype.code) && dtype.is_built_in() ? array : nullptr;
}

// Null unless it is an array of that shape and of `like`'s dtype, in either byte order.
const numpy::Array* as_matching(nb::handle object, const numpy::Array& like, int rank, const intptr_t* shape) {
  const numpy::Array* array = numpy::as_array(object);
  if (!array || array->rank != rank || !std::equal(shape, shape + rank, array->shape)) return nullptr;
  const numpy::Dtype &dtype = *array->dtype, &wanted = *like.dtype;
  return dtype.is_built_in() && dtype.kind == wanted.kind && dtype.item_bytes == wanted.item_bytes ? array : nullptr;
}

bool repeats_an_element(const numpy::Array& array) {
  for (int i = 0; i < array.rank; ++i) {
    if (array.strides[i] == 0 && array.shape[i] > 1) return true;
  }
  return false;
}

int64_t bytes_of(const numpy::Array& array) {
  int64_t bytes = array.dtype->item_bytes;
  for (int i = 0; i < array.rank; ++i) bytes *= array.shape[i];
  return bytes;
}

ElementType type_of(const numpy::Array& array) {
  return {array.dtype->kind == 'f', static_cast<int>(array.dtype->item_bytes)};
}

Operand operand(const numpy::Array& array) { return {array.data, array.dtype->is_swapped()}; }

// A dense array whose axes lie in the order of `x`'s. An axis that takes no step in memory keeps its place.
nb::object empty_like(const numpy::Array& x, int64_t bytes) {
  int order[numpy::kMostAxes];
  const auto step = [&](int axis) { return x.shape[axis] > 1 ? std::abs(x.strides[axis]) : 0; };
  for (int next = 0; next < x.rank; ++next) {
    order[next] = next;
    for (int i = next - 1, place = next; i >= 0 && step(next); --i) {
      if (!step(order[i])) continue;
      if (step(order[i]) >= step(next)) break;
      std::swap(order[i], order[std::exchange(place, i)]);
    }
  }
  intptr_t strides[numpy::kMostAxes], stride = x.dtype->item_bytes;
  for (int i = x.rank; i-- > 0; stride *= std::max<intptr_t>(x.shape[order[i]], 1)) strides[order[i]] = stride;
  return numpy::pooled_empty(x.dtype->number, x.rank, x.shape, strides, bytes);
}

template <class Problem>
void run(void (*op)(Problem&), Problem& problem, int64_t bytes) {
  std::optional<ReleasedGil> released;
  if (bytes >= kReleaseGilFromBytes) released.emplace();
  op(problem);
}

nb::object add(nb::handle x_object, nb::handle bias_object, bool channels_first, nb::handle out_object) {
  const numpy::Array* x = as_input(x_object);
  if (!x) return nb::none();
  const int channel_axis = channels_first ? 1 : x->rank - 1;
  const numpy::Array* bias = as_matching(bias_object, *x, 1, x->shape + channel_axis);
  if (!bias) return nb::none();
  const int64_t bytes = bytes_of(*x);
  nb::object result = out_object.is_none() ? empty_like(*x, bytes) : nb::borrow(out_object);
  const numpy::Array* out = as_matching(result, *x, x->rank, x->shape);
  if (!out || !out->is_writable() || (bytes > 0 && repeats_an_element(*out))) return nb::none();
  if (bytes == 0) return result;

  AddProblem problem;  // not zeroed: most of its axes are unused
  problem.type = type_of(*x);
  problem.x = operand(*x), problem.bias = operand(*bias), problem.out = operand(*out);
  problem.bias_stride = bias->strides[0];
  problem.rank = x->rank, problem.channel_axis = channel_axis;
  for (int i = 0; i < x->rank; ++i) problem.axes[i] = {x->shape[i], x->strides[i], out->strides[i]};
  run(bias_add, problem, bytes);
  return result;
}

nb::object gradient(nb::handle dy_object, bool channels_first) {
  const numpy::Array* dy = as_input(dy_object);
  if (!dy) return nb::none();
  const int channel_axis = channels_first ? 1 : dy->rank - 1;
  const int64_t bytes = bytes_of(*dy), sum_bytes = dy->shape[channel_axis] * dy->dtype->item_bytes;
  nb::object sums = numpy::pooled_empty(dy->dtype->number, 1, dy->shape + channel_axis, nullptr, sum_bytes);

  GradientProblem problem;
  problem.type = type_of(*dy), problem.dy = operand(*dy), problem.sums = numpy::as_array(sums)->data;
  problem.rank = dy->rank, problem.channel_axis = channel_axis;
  for (int i = 0; i < dy->rank; ++i) problem.axes[i] = {dy->shape[i], dy->strides[i], 0};
  if (bytes > 0) {
    run(bias_add_grad, problem, bytes);
  } else {
    std::memset(problem.sums, 0, sum_bytes);
  }
  return sums;
}

}  // namespace

NB_MODULE(_native_bias, module) {
  numpy::import_api();
  module.def("add", add, nb::arg().none(), nb::arg().none(), nb::arg(), nb::arg().none());
  module.def("gradient", gradient, nb::arg().none(), nb::arg());
}

}  // namespace kernels
