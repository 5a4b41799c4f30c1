// Lets a cell write its equations for one vector of units in one row.
#pragma once

#include "kernels/_rnn/cell.h"
#include "kernels/_runtime/simd/activations.h"
#include "kernels/_runtime/simd/partial.h"

namespace kernels::KERNELS_ISA {

using namespace rnn;

template <class T>
struct Place {
  int64_t row, block, lanes;

  template <class U>
  KERNELS_INLINE U* in(const Patch<U>& patch, int gate = 0) const {
    return patch.data + row * patch.row_stride + block * patch.block_stride +
           gate * (patch.gate_stride ? patch.gate_stride : lanes);
  }
  KERNELS_INLINE Vec<T> get(const Patch<const T>& patch, int gate = 0) const {
    return load_up_to(in(patch, gate), lanes);
  }
  KERNELS_INLINE void set(const Patch<T>& patch, Vec<T> value, int gate = 0) const {
    store_up_to(in(patch, gate), value, lanes);
  }

  KERNELS_INLINE Vec<T> get(const T* vector) const { return load_up_to(vector + block * kLanes<T>, lanes); }
  KERNELS_INLINE void add(T* vector, Vec<T> value) const { add_up_to(vector + block * kLanes<T>, value, lanes); }
};

template <class T, class Equations>
KERNELS_INLINE void for_each_place(const CellStep<T>& step, const Equations& equations) {
  const int64_t whole = step.units / kLanes<T>, rest = step.units % kLanes<T>;
  for (int64_t block = 0; block < whole; ++block) {
    for (int64_t row = 0; row < step.rows; ++row) equations({row, block, kLanes<T>});
  }
  for (int64_t row = 0; rest > 0 && row < step.rows; ++row) equations({row, whole, rest});
}

#define KERNELS_DEFINE_CELL(forward, backward) \
  template <class T>                           \
  CellKernels<T> cell_kernels() {              \
    return {forward<T>, backward<T>};          \
  }                                            \
  template CellKernels<float> cell_kernels();  \
  template CellKernels<double> cell_kernels();

}  // namespace kernels::KERNELS_ISA
