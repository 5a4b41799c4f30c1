// `kernels._native_lstm.float32` and `.float64`, which native.py calls.
#include "kernels/_runtime/binding.h"

#include <list>

#include "kernels/_runtime/simd/float_mode.h"
#include "kernels/lstm/lstm.h"

namespace kernels {
namespace {

using namespace lstm;

// Holds the arrays of one call in place, each checked against its size. A const `T` is read, another written.
class Arrays {
 public:
  template <class T>
  T* get(nb::handle array, int64_t size) {
    const auto access = std::is_const_v<T> ? ArrayBytes::kRead : ArrayBytes::kWrite;
    return pinned_.emplace_back(array, size * sizeof(T), access).template data<T>();
  }

  template <class T>
  T* optional(nb::handle array, int64_t size) {
    return array.is_none() ? nullptr : get<T>(array, size);
  }

  template <class T>
  Matrix<T> matrix(nb::handle array, int64_t rows, int64_t columns) {
    return {get<T>(array, rows * columns), columns};
  }

  template <class T>
  Signals<T> signals(nb::handle arrays, const Shape& shape, int64_t width) {
    const int64_t state = shape.sweeps() * shape.batch * shape.units;
    return {get<T>(arrays[0], shape.steps * shape.batch * width), get<T>(arrays[1], state), get<T>(arrays[2], state)};
  }

  template <class T>
  std::vector<Weights<T>> weights(nb::handle list, const Shape& shape) {
    std::vector<Weights<T>> weights;
    for (int64_t sweep = 0, gates = 4 * shape.units; sweep < shape.sweeps(); ++sweep) {
      const nb::object arrays = list[sweep];
      weights.push_back({get<T>(arrays[0], gates * shape.inputs_of(sweep)), get<T>(arrays[1], gates * shape.units),
                         get<T>(arrays[2], gates), optional<T>(arrays[3], 3 * shape.units)});
    }
    return weights;
  }

 private:
  std::list<ArrayBytes> pinned_;
};

struct Computing {
  nb::gil_scoped_release unlocked;
  FlushSubnormals flushing;
};

template <class T>
Kernels<T> active_kernels() {
  return KERNELS_DISPATCH(lstm_kernels<T>)();
}

template <class T>
void cell_forward(int64_t rows, int64_t units, nb::handle peephole, T clip, nb::tuple in, nb::tuple out) {
  Arrays arrays;
  const Cell<T> cell{units, arrays.optional<const T>(peephole, 3 * units), clip};
  CellForward<T> step{};
  step.rows = rows;
  step.gate_stride = units;
  step.z = arrays.matrix<const T>(in[0], rows, 4 * units);
  step.bias = arrays.get<const T>(in[1], 4 * units);
  step.c = arrays.matrix<const T>(in[2], rows, units);
  step.gates = arrays.matrix<T>(out[0], rows, 4 * units);
  step.new_c = arrays.matrix<T>(out[1], rows, units);
  step.new_h = arrays.matrix<T>(out[2], rows, units);
  const Computing computing;
  active_kernels<T>().cell_forward(cell, step);
}

template <class T>
void cell_backward(int64_t rows, int64_t units, nb::handle peephole, T clip, nb::tuple in, nb::tuple out) {
  Arrays arrays;
  const Cell<T> cell{units, arrays.optional<const T>(peephole, 3 * units), clip};
  CellBackward<T> step{};
  step.rows = rows;
  step.gate_stride = units;
  step.gates = arrays.matrix<const T>(in[0], rows, 4 * units);
  step.c = arrays.matrix<const T>(in[1], rows, units);
  step.dh = arrays.matrix<const T>(in[2], rows, units);
  step.dc = arrays.matrix<const T>(in[3], rows, units);
  step.dz = arrays.matrix<T>(out[0], rows, 4 * units);
  step.old_dc = arrays.matrix<T>(out[1], rows, units);
  const Computing computing;
  active_kernels<T>().cell_backward(cell, step);
}

template <class T>
struct Pass {
  Shape shape;
  std::unique_ptr<Tape<T>> tape;  // null unless the pass was asked to keep one
};

template <class T>
Pass<T> run(nb::tuple sizes, nb::tuple in, nb::handle lengths, nb::list weights, T clip, nb::tuple out, bool keep) {
  const auto size = [&](int index) { return nb::cast<int64_t>(sizes[index]); };
  const Shape shape{size(0), size(1), size(2), size(3), size(4), size(5)};
  Arrays arrays;
  const Problem<T> problem{shape, arrays.signals<const T>(in, shape, shape.inputs),
                           arrays.optional<const int64_t>(lengths, shape.batch),
                           arrays.weights<const T>(weights, shape), clip};
  const Signals<T> results = arrays.signals<T>(out, shape, shape.outputs());
  const Computing computing;
  return {shape, active_kernels<T>().run(problem, results, keep)};
}

template <class T>
void backward(const Pass<T>& pass, nb::list weights, nb::tuple dout, nb::tuple din, nb::list dweights) {
  if (!pass.tape) throw std::invalid_argument("this pass kept nothing for a backward pass");
  Arrays arrays;
  const Signals<const T> upstream = arrays.signals<const T>(dout, pass.shape, pass.shape.outputs());
  const Signals<T> results = arrays.signals<T>(din, pass.shape, pass.shape.inputs);
  const std::vector<Weights<const T>> values = arrays.weights<const T>(weights, pass.shape);
  const std::vector<Weights<T>> gradients = arrays.weights<T>(dweights, pass.shape);
  const Computing computing;
  pass.tape->backward(values, upstream, results, gradients);
}

template <class T>
void bind_dtype(nb::module_ module) {
  const auto any = nb::arg();
  const auto or_none = nb::arg().none();
  module.def("cell_forward", cell_forward<T>, any, any, or_none, any, any, any);
  module.def("cell_backward", cell_backward<T>, any, any, or_none, any, any, any);
  module.def("run", run<T>, any, any, or_none, any, any, any, any);
  nb::class_<Pass<T>>(module, "Pass").def("backward", backward<T>);
}

}  // namespace

NB_MODULE(_native_lstm, module) {
  bind_dtype<float>(module.def_submodule("float32"));
  bind_dtype<double>(module.def_submodule("float64"));
}

}  // namespace kernels
