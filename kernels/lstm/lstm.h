// What the binding hands to the kernels; interface.py describes the same arrays.
#pragma once

#include <memory>
#include <vector>

#include "kernels/_runtime/simd/isa.h"
#include "kernels/_runtime/gemm/matrix.h"

namespace kernels {
namespace lstm {

struct Shape {
  int64_t steps, batch, inputs, units, layers, directions;

  int64_t sweeps() const { return layers * directions; }
  int64_t outputs() const { return directions * units; }
  int64_t inputs_of(int64_t sweep) const { return sweep < directions ? inputs : outputs(); }
};

// One direction of one layer, which is called a sweep.
template <class T>
struct Weights {
  T* input;      // [4 * units, inputs]
  T* recurrent;  // [4 * units, units]
  T* bias;       // [4 * units]
  T* peephole;   // [3, units], or null
};

// What goes into a stack or comes out of it, or the gradient of either.
template <class T>
struct Signals {
  T* sequence;  // [steps, batch, inputs or outputs]
  T* h;         // [sweeps, batch, units]
  T* c;
};

template <class T>
struct Problem {
  Shape shape;
  Signals<const T> in;
  const int64_t* lengths;  // [batch], or null
  std::vector<Weights<const T>> weights;
  T cell_clip;
};

// What a forward pass keeps. It refers to none of the caller's arrays: `backward` is given the weights again, and
// throws if their matrices have changed.
template <class T>
struct Tape {
  virtual ~Tape() = default;
  virtual void backward(const std::vector<Weights<const T>>& weights, Signals<const T> dout, Signals<T> din,
                        const std::vector<Weights<T>>& dweights) const = 0;
};

// What is the same for every row of a step. Gate g of unit u is at g * units + u.
template <class T>
struct Cell {
  int64_t units;
  const T* peephole;  // [3, units], or null
  T clip;             // 0 for none
};

// The four gates of a unit lie `gate_stride` apart.
template <class T>
struct CellForward {
  int64_t rows;
  const T* bias;
  Matrix<const T> z;
  Matrix<T> gates;  // may be `z`
  int64_t gate_stride;
  Matrix<const T> c;
  Matrix<T> kept_c;  // a copy of `c`, or null
  Matrix<T> new_c;   // may be `c`
  Matrix<T> new_h;
};

template <class T>
struct CellBackward {
  int64_t rows;
  Matrix<const T> gates;
  int64_t gate_stride;
  Matrix<const T> c;
  Matrix<const T> dy;  // added to `dh`, or null
  Matrix<const T> dh;
  Matrix<const T> dc;
  Matrix<T> old_dc;  // may be `dc`
  Matrix<T> dz;      // [rows, 4 * units]
  T* dbias;          // added to, or null
  T* dpeephole;      // added to, or null
};

template <class T>
struct Kernels {
  void (*cell_forward)(const Cell<T>&, const CellForward<T>&);
  void (*cell_backward)(const Cell<T>&, const CellBackward<T>&);
  std::unique_ptr<Tape<T>> (*run)(const Problem<T>&, Signals<T> out, bool keep);
};

}  // namespace lstm

KERNELS_DECLARE_PER_ISA(template <class T> lstm::Kernels<T> lstm_kernels())

}  // namespace kernels
