// What the engine asks of a cell. Each cell has a library of its own, which hands a `Cell` to the engine's.
//
// The engine takes the two products of a step, a = x W_ih' + b_ih and u = h W_hh' + b_hh. From those and its carried
// state c, the cell makes the new c and the new h. A cell with no state but h carries that as its c.
#pragma once

#include <cstdint>
#include <type_traits>

#include "kernels/_runtime/simd/isa.h"

namespace kernels::rnn {

constexpr int kKeptGates = 4;    // values a unit that a cell may keep for its backward pass, beside the old c
constexpr int kMostVectors = 3;  // a cell's own parameters, each [units]

// Rows of "blocks", each one SIMD vector of units, with several gates to a block.
template <class T>
struct Patch {
  T* data;  // null if it is left out
  int64_t row_stride, block_stride;
  int64_t gate_stride;  // or 0 for the count of the block's units

  operator Patch<const T>() const { return {data, row_stride, block_stride, gate_stride}; }
};

// Everything here and below starts at the first of `units` units.
template <class T>
struct CellStep {
  int64_t rows, units;
  const T* vectors[kMostVectors];  // or nulls
  T clip;                          // 0 for none
};

template <class T>
struct CellForward : CellStep<T> {
  Patch<const T> a, u, c;
  Patch<T> gates;  // may be `a`; has room for kKeptGates if `keep`, else for as many as `a` has
  bool keep;
  Patch<T> kept_c;  // a copy of `c`, or null
  Patch<T> new_c;   // may be `c`
  Patch<T> new_h;
};

template <class T>
struct CellBackward : CellStep<T> {
  Patch<const T> gates, c;
  Patch<const T> dy;  // added to `dh`, or null
  Patch<const T> dh, dc;
  Patch<T> old_dc;            // may be `dc`
  Patch<T> da, du;            // the same, if the cell only adds the products
  T* dvectors[kMostVectors];  // added to, or nulls
};

template <class T>
struct CellKernels {
  void (*forward)(const CellForward<T>&);
  void (*backward)(const CellBackward<T>&);
};

struct Cell {
  int gates;
  bool has_own_state;  // a c that is not h
  bool only_adds_products;
  CellKernels<float> (*float32)(Isa);
  CellKernels<double> (*float64)(Isa);

  template <class T>
  CellKernels<T> kernels(Isa isa) const {
    if constexpr (std::is_same_v<T, float>) return float32(isa);
    else return float64(isa);
  }
};

}  // namespace kernels::rnn

namespace kernels {
KERNELS_DECLARE_PER_ISA(template <class T> rnn::CellKernels<T> cell_kernels())  // by each cell's library
}
