// What the binding hands to the engine; interface.py describes the same arrays.
#pragma once

#include <memory>
#include <vector>

#include "kernels/_rnn/cell.h"
#include "kernels/_runtime/threads/crew.h"

namespace kernels {
namespace rnn {

// The parameters of one direction of one layer, which is called a sweep, in the order of parameters.py.
enum Parameter {
  kInput,
  kRecurrent,
  kInputBias,
  kRecurrentBias,
  kProjection,
  kVectors,
  kParameters = kVectors + kMostVectors
};

// The least that the factors of products keep. They stay whole on a CPU that would be no quicker without.
enum class Precision { whole, bfloat16, int8 };

struct Architecture {
  const Cell* cell;
  int64_t inputs, units, projected /* 0 for no projection */, layers, directions;
  bool bias;
  int vectors;

  int64_t sweeps() const { return layers * directions; }
  int64_t gate_rows() const { return cell->gates * units; }
  int64_t h_size() const { return projected ? projected : units; }
  int64_t outputs() const { return directions * h_size(); }
  int64_t inputs_of(int64_t sweep) const { return sweep < directions ? inputs : outputs(); }
  int64_t widest_input() const { return std::max(inputs, inputs_of(sweeps() - 1)); }

  // No rows if the stack has no such parameter, and no columns if it is a vector.
  struct Extent {
    int64_t rows, columns;
    int64_t size() const { return rows * std::max<int64_t>(columns, 1); }
  };
  Extent extent(int parameter, int64_t sweep) const {
    switch (parameter) {
      case kInput: return {gate_rows(), inputs_of(sweep)};
      case kRecurrent: return {gate_rows(), h_size()};
      case kInputBias:
      case kRecurrentBias: return {bias ? gate_rows() : 0, 0};
      case kProjection: return {projected, units};
      default: return {parameter - kVectors < vectors ? units : 0, 0};
    }
  }
};

template <class T>
struct Weights {
  T* arrays[kParameters];  // null for those that the stack lacks

  T*& operator[](int parameter) { return arrays[parameter]; }
  T* operator[](int parameter) const { return arrays[parameter]; }
};

// What goes into a stack or comes out of it, or the gradient of either. A null state going in is zero, and a null
// gradient coming out is not wanted.
template <class T>
struct Signals {
  T* sequence;  // [steps, batch, inputs or outputs]
  int64_t step_stride, row_stride;
  T* h;  // [sweeps, batch, h_size]
  T* c;  // [sweeps, batch, units]; unused if the cell has no state of its own
};

struct Caller {
  Cancellation::Ask interrupted;  // or null. Once it says yes, the call ends soon and its results mean nothing.
  void* context;
  int openmp_threads;  // above 0, the call runs on the caller's OpenMP threads, of which there are so many
};

template <class T>
struct Problem {
  int64_t steps, batch;
  Signals<const T> in;
  const int64_t* lengths;  // [batch], or null
  Signals<T> out;
  T cell_clip;
  Caller caller;
};

// What a forward pass keeps. It refers to none of the caller's arrays: `backward` is given the weights again, and
// throws if their matrices have changed. `dweights` is empty if they are not wanted.
template <class T>
struct Tape {
  virtual ~Tape() = default;
  virtual void backward(const std::vector<Weights<const T>>& weights, Signals<const T> dout, Signals<T> din,
                        const std::vector<Weights<T>>& dweights, Caller caller) const = 0;
};

// A packed copy of the weights, which any number of threads may run at once.
template <class T>
struct Frozen {
  virtual ~Frozen() = default;
  virtual void run(const Problem<T>& problem) const = 0;
  virtual void unpack(const std::vector<Weights<T>>& weights) const = 0;
};

template <class T>
struct Engine {
  Isa isa;
  int lanes;
  std::unique_ptr<Tape<T>> (*run)(const Architecture&, const std::vector<Weights<const T>>&, const Problem<T>&,
                                  Precision precision /* not int8 */, bool keep);
  std::unique_ptr<Frozen<T>> (*freeze)(const Architecture&, const std::vector<Weights<const T>>&, Precision);
};

}  // namespace rnn

KERNELS_DECLARE_PER_ISA(template <class T> rnn::Engine<T> engine())

}  // namespace kernels
