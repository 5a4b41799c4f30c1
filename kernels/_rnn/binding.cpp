// `kernels._native_rnn.float32` and `.float64`, which native.py calls. A call whose arrays are not just as the
// engine takes them returns None.
#include <pthread.h>

#include <list>
#include <optional>

#include "kernels/_rnn/arguments.h"
#include "kernels/_rnn/launch.h"
#include "kernels/_runtime/simd/float_mode.h"

namespace kernels::rnn {
namespace {

// Below this many multiply-adds, handing the GIL over and taking it back can cost more than the call.
constexpr double kReleaseGilFromWork = 1 << 14;

unsigned long main_thread;  // the only one that runs Python's signal handlers
[[maybe_unused]] const int fork_handler =
    pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });

// Runs `job(caller)` without the GIL. Now and then it runs Python's signal handlers, and stops if one raises.
template <class Job>
void compute(const Architecture& architecture, int64_t rows, int openmp_threads, const Job& job) {
  const double work = 1.0 * rows * architecture.sweeps() * architecture.gate_rows() *
                      (architecture.widest_input() + architecture.units);
  if (work < kReleaseGilFromWork) return job(Caller{nullptr, nullptr, openmp_threads});
  struct Interruption {
    FloatMode callers_mode;
    bool raised = false;
  } interruption;
  const auto interrupted = [](void* context) {
    Interruption& interruption = *static_cast<Interruption*>(context);
    const nb::gil_scoped_acquire locked;
    const FloatMode ours;
    interruption.callers_mode.set();
    interruption.raised = PyErr_CheckSignals() != 0;
    ours.set();
    return interruption.raised;
  };
  const Cancellation::Ask ask = PyThread_get_thread_ident() == main_thread ? +interrupted : nullptr;
  {
    const ReleasedGil unlocked;
    job(Caller{ask, &interruption, openmp_threads});
  }
  if (interruption.raised) throw nb::python_error();
}

template <class T>
Engine<T> active_engine() {
  return KERNELS_DISPATCH(engine<T>)();
}

// `(y, state)`, after `run(problem)` has filled them. `lengths` is None, or has been checked.
template <class T, class Run>
nb::object forward(const Architecture& architecture, Arguments<T>& arguments, nb::handle x, int rank, nb::handle state,
                   nb::handle lengths, T clip, int openmp_threads, const Run& run) {
  const Signals<const T> in = arguments.signals(x, rank, architecture.inputs, state);
  if (!arguments.fit()) return nb::none();
  std::optional<ArrayBytes> pinned_lengths;
  if (!lengths.is_none()) pinned_lengths.emplace(lengths, arguments.batch() * sizeof(int64_t));
  Signals<T> out{};
  const nb::object y = arguments.new_sequence(rank, architecture.outputs(), out),
                   final_state = arguments.new_state(out);
  compute(architecture, arguments.steps() * arguments.batch(), openmp_threads, [&](const Caller& caller) {
    run(Problem<T>{arguments.steps(), arguments.batch(), in, pinned_lengths ? pinned_lengths->data<int64_t>() : nullptr,
                   out, clip, caller});
  });
  return nb::make_tuple(y, final_state);
}

template <class T>
struct KeptPass {
  Architecture architecture;
  int64_t steps, batch;
  std::unique_ptr<Tape<T>> tape;

  // `(dx, the initial state's gradient, the parameters')`, with None for what is not wanted.
  nb::object backward(nb::list params, nb::handle dy, nb::handle dstate, bool wants_dx, bool wants_dstate,
                      bool wants_dparams, int openmp_threads) const {
    Arguments<T> arguments(architecture);
    const std::vector<Weights<const T>> weights = arguments.weights(params);
    const Signals<const T> dout = arguments.signals(dy, 3, architecture.outputs(), dstate);
    if (!arguments.fit() || arguments.steps() != steps || arguments.batch() != batch) return nb::none();
    Signals<T> din{};
    std::vector<Weights<T>> dweights;
    const nb::object dx = wants_dx ? arguments.new_sequence(3, architecture.inputs, din) : nb::none();
    const nb::object dinitial = wants_dstate ? arguments.new_state(din) : nb::none();
    const nb::object dparams = wants_dparams ? arguments.new_weights(dweights) : nb::none();
    compute(architecture, steps * batch, openmp_threads,
            [&](const Caller& caller) { tape->backward(weights, dout, din, dweights, caller); });
    return nb::make_tuple(dx, dinitial, dparams);
  }
};

template <class T>
struct Packed {
  Architecture architecture;
  T clip;
  std::unique_ptr<Frozen<T>> frozen;

  nb::object run(nb::handle x, nb::handle state, nb::handle lengths) const { return run_rank(x, 3, state, lengths); }

  nb::object step(nb::handle x, nb::handle state) const {
    return architecture.directions == 1 ? run_rank(x, 2, state, nb::none()) : nb::none();
  }

  nb::object run_rank(nb::handle x, int rank, nb::handle state, nb::handle lengths) const {
    Arguments<T> arguments(architecture);
    return forward(architecture, arguments, x, rank, state, lengths, clip, 0,
                   [&](const Problem<T>& problem) { frozen->run(problem); });
  }

  nb::object params() const {
    std::vector<Weights<T>> weights;
    const nb::object arrays = Arguments<T>(architecture).new_weights(weights);
    frozen->unpack(weights);
    return arrays;
  }
};

template <class T>
struct Stack {
  Architecture architecture;

  // `((y, state), the pass to go backward over or None)`.
  nb::object run(nb::list params, nb::handle x, nb::handle state, nb::handle lengths, T clip, int precision, bool keep,
                 int openmp_threads) const {
    Arguments<T> arguments(architecture);
    const std::vector<Weights<const T>> weights = arguments.weights(params);
    std::unique_ptr<Tape<T>> tape;
    const nb::object outputs =
        forward(architecture, arguments, x, 3, state, lengths, clip, openmp_threads, [&](const Problem<T>& problem) {
          tape = active_engine<T>().run(architecture, weights, problem, Precision{precision}, keep);
        });
    if (outputs.is_none()) return outputs;
    if (!keep) return nb::make_tuple(outputs, nb::none());
    return nb::make_tuple(outputs, KeptPass<T>{architecture, arguments.steps(), arguments.batch(), std::move(tape)});
  }

  nb::object freeze(nb::list params, T clip, int precision) const {
    Arguments<T> arguments(architecture);
    const std::vector<Weights<const T>> weights = arguments.weights(params);
    if (!arguments.fit()) return nb::none();
    return nb::cast(
        Packed<T>{architecture, clip, active_engine<T>().freeze(architecture, weights, Precision{precision})});
  }
};

// The `block` variant's cell kernels, on dense arrays [rows, gates * units].
template <class T>
class OneStep {
 public:
  OneStep(nb::capsule cell, int64_t rows, int64_t units, nb::handle vectors, T clip)
      : cell(*static_cast<const Cell*>(cell.data())),
        kernels(this->cell.template kernels<T>(engine_.isa)),
        step{rows, units, {}, clip} {
    if (vectors.is_none()) return;
    const T* all = patch<const T>(vectors, 1, kMostVectors).data;
    for (int k = 0; k < kMostVectors; ++k) step.vectors[k] = all + k * units;
  }

  // With one row, it stands for every row.
  template <class U>
  Patch<U> patch(nb::handle array, int64_t rows, int gates) {
    const auto access = std::is_const_v<U> ? ArrayBytes::kRead : ArrayBytes::kWrite;
    U* data = pinned_.emplace_back(array, rows * gates * step.units * sizeof(T), access).template data<U>();
    return {data, rows == 1 ? 0 : gates * step.units, engine_.lanes, step.units};
  }

 private:
  const Engine<T> engine_ = active_engine<T>();
  std::list<ArrayBytes> pinned_;

 public:
  const Cell& cell;
  const CellKernels<T> kernels;
  CellStep<T> step;
};

// From (a, u, c) to (gates, new_c, new_h). `u` may be one row.
template <class T>
void cell_forward(nb::capsule cell, int64_t rows, int64_t units, nb::handle vectors, T clip, nb::tuple in,
                  nb::tuple out) {
  OneStep<T> one(cell, rows, units, vectors, clip);
  const auto read = [&](int k, int64_t rows, int gates) { return one.template patch<const T>(in[k], rows, gates); };
  const auto write = [&](int k, int gates) { return one.template patch<T>(out[k], rows, gates); };
  const int64_t u_rows = nb::cast<int>(in[1].attr("ndim")) == 1 ? 1 : rows;
  const CellForward<T> step{one.step,
                            read(0, rows, one.cell.gates),
                            read(1, u_rows, one.cell.gates),
                            read(2, rows, 1),
                            write(0, kKeptGates),
                            true,
                            {},
                            write(1, 1),
                            write(2, 1)};
  const ReleasedGil unlocked;
  const FlushSubnormals flushing;
  one.kernels.forward(step);
}

// From (gates, c, dh, dc) to (da, du, old_dc).
template <class T>
void cell_backward(nb::capsule cell, int64_t rows, int64_t units, nb::handle vectors, T clip, nb::tuple in,
                   nb::tuple out) {
  OneStep<T> one(cell, rows, units, vectors, clip);
  const auto read = [&](int k, int gates) { return one.template patch<const T>(in[k], rows, gates); };
  const auto write = [&](int k, int gates) { return one.template patch<T>(out[k], rows, gates); };
  const CellBackward<T> step{one.step,
                             read(0, kKeptGates),
                             read(1, 1),
                             {},
                             read(2, 1),
                             read(3, 1),
                             write(2, 1),
                             write(0, one.cell.gates),
                             write(1, one.cell.gates),
                             {}};
  const ReleasedGil unlocked;
  const FlushSubnormals flushing;
  one.kernels.backward(step);
}

template <class T>
void bind_dtype(nb::module_ module) {
  const auto any = nb::arg();
  const auto or_none = nb::arg().none();
  module.def("cell_forward", cell_forward<T>, any, any, any, or_none, any, any, any);
  module.def("cell_backward", cell_backward<T>, any, any, any, or_none, any, any, any);
  module.def("stack", [](nb::capsule cell, int64_t inputs, int64_t units, int64_t projected, int64_t layers,
                         int64_t directions, bool bias, int vectors) {
    return Stack<T>{
        {static_cast<const Cell*>(cell.data()), inputs, units, projected, layers, directions, bias, vectors}};
  });
  nb::class_<Stack<T>>(module, "Stack")
      .def("run", &Stack<T>::run, any, or_none, or_none, or_none, any, any, any, any)
      .def("freeze", &Stack<T>::freeze);
  nb::class_<KeptPass<T>>(module, "KeptPass")
      .def("backward", &KeptPass<T>::backward, any, or_none, or_none, any, any, any, any);
  nb::class_<Packed<T>>(module, "Packed")
      .def("run", &Packed<T>::run, any, or_none, or_none)
      .def("step", &Packed<T>::step, or_none, or_none)
      .def("params", &Packed<T>::params);
}

}  // namespace

NB_MODULE(_native_rnn, module) {
  numpy::import_api();
  nb::set_leak_warnings(false);  // a daemon thread may hold a pass when Python exits
  main_thread = nb::cast<unsigned long>(nb::module_::import_("threading").attr("main_thread")().attr("ident"));
  module.def("lend_openmp", [](uintptr_t parallel, uintptr_t thread_number, uintptr_t thread_count) {
    lend_openmp({reinterpret_cast<decltype(OpenMp::parallel)>(parallel), reinterpret_cast<int (*)()>(thread_number),
                 reinterpret_cast<int (*)()>(thread_count)});
  });
  bind_dtype<float>(module.def_submodule("float32"));
  bind_dtype<double>(module.def_submodule("float64"));
}

}  // namespace kernels::rnn
