// All that a cell's `binding.cpp` needs. Its `cell_simd.cpp` ends in KERNELS_DEFINE_CELL.
#pragma once

#include "kernels/_rnn/cell.h"
#include "kernels/_runtime/binding.h"

namespace kernels {

template <class T>
rnn::CellKernels<T> cell_kernels_for([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  if (isa != Isa::baseline) return isa == Isa::avx512 ? avx512::cell_kernels<T>() : avx2::cell_kernels<T>();
#endif
  return baseline::cell_kernels<T>();
}

inline void bind_cell(nb::module_ module, int gates, bool has_own_state, bool only_adds_products) {
  static const rnn::Cell cell{gates, has_own_state, only_adds_products, cell_kernels_for<float>,
                              cell_kernels_for<double>};
  module.attr("cell") = nb::capsule(&cell);
}

}  // namespace kernels
