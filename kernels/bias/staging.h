// What vectors cannot load or store where it lies goes through a dense buffer in the L1 cache.
#pragma once

#include "kernels/bias/bias.h"

namespace kernels {

// Copies elements of `bytes` each between two arrays that do not overlap.
KERNELS_DECLARE_PER_ISA(void copy_box(const Axes& box, int bytes, const char* from, char* to))
KERNELS_DECLARE_PER_ISA(void swap_bytes(char* elements, int64_t count, int bytes))

// Whether `copy_box` reads whole vectors of elements that are `step` bytes apart.
constexpr bool has_vector_gather(int64_t step, int bytes) {
  return step % bytes == 0 && -1 <= step / bytes && step / bytes <= 4;
}

// `box` with one of its sides replaced by dense memory in row-major order.
inline Axes with_dense(int64_t Axis::*side, Axes box, int64_t element_bytes) {
  for (int i = box.rank(); i-- > 0; element_bytes *= box[i].length) box[i].*side = element_bytes;
  Axes joined;
  joined.append(box);
  return joined;
}

// Reads the `from` side of `box` into `buffer`.
inline void gather(const Axes& box, int bytes, const char* from, bool is_swapped, char* buffer) {
  KERNELS_DISPATCH(copy_box)(with_dense(&Axis::to, box, bytes), bytes, from, buffer);
  if (is_swapped) KERNELS_DISPATCH(swap_bytes)(buffer, box.size(), bytes);
}

// Writes `buffer`, which it may spoil, to the `to` side of `box`.
inline void scatter(const Axes& box, int bytes, char* buffer, bool is_swapped, char* to) {
  if (is_swapped) KERNELS_DISPATCH(swap_bytes)(buffer, box.size(), bytes);
  KERNELS_DISPATCH(copy_box)(with_dense(&Axis::from, box, bytes), bytes, buffer, to);
}

}  // namespace kernels
