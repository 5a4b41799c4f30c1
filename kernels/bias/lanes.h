// Fetches vectors, and picks, splits and joins their lanes.
#pragma once

#include <type_traits>
#include <utility>

#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

KERNELS_INLINE void prefetch(const void* address, int64_t bytes_on) {
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(address) + bytes_on));
}

// A mask for `mask ? a : b` on vectors of `T`, which is true in the first `count` lanes.
template <class T, int Lanes>
KERNELS_INLINE auto first_lanes(int64_t count) {
  using Mask = decltype(Vec<T, Lanes>{} < Vec<T, Lanes>{});
  using Lane = std::decay_t<decltype(Mask{}[0])>;
  Mask numbers{};
  for (int lane = 0; lane < Lanes; ++lane) numbers[lane] = lane;
  return numbers < static_cast<Lane>(count);
}

template <int First, class V, size_t... Lane>
KERNELS_INLINE auto lanes_from(V vector, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(vector, vector, (First + Lane)...);
}

// The lower (0) or upper (1) half of a vector.
template <int Which, class V>
KERNELS_INLINE auto half_of(V vector) {
  constexpr int kHalf = sizeof vector / sizeof vector[0] / 2;
  return lanes_from<Which * kHalf>(vector, std::make_index_sequence<kHalf>());
}

template <class V, size_t... Lane>
KERNELS_INLINE auto joined(V lower, V upper, std::index_sequence<Lane...>) {
  return __builtin_shufflevector(lower, upper, Lane...);
}

template <class V>
KERNELS_INLINE auto joined(V lower, V upper) {
  return joined(lower, upper, std::make_index_sequence<2 * sizeof lower / sizeof lower[0]>());
}

}  // namespace kernels::KERNELS_ISA
