// Loads and stores at the ragged end of a row of floats or doubles.
#pragma once

#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

#if defined(__AVX2__) && !defined(__AVX512F__)
template <class T>
KERNELS_INLINE __m256i avx2_mask(int64_t count) {
  return bit_cast<__m256i>(Vec<int32_t>{0, 1, 2, 3, 4, 5, 6, 7} < static_cast<int32_t>(count * sizeof(T) / 4));
}
#endif

// `count` is at least one, and more than all the lanes is all.
template <class T>
KERNELS_INLINE Vec<T> load_up_to(const T* source, int64_t count) {
  if (__builtin_expect(count >= kLanes<T>, 1)) return load(source);
#if defined(__AVX2__) && !defined(__AVX512F__)
  return bit_cast<Vec<T>>(_mm256_maskload_ps(reinterpret_cast<const float*>(source), avx2_mask<T>(count)));
#else
  return load_first(source, count);
#endif
}

template <class T>
KERNELS_INLINE void store_up_to(T* target, Vec<T> vector, int64_t count) {
  if (__builtin_expect(count >= kLanes<T>, 1)) return store(target, vector);
#if defined(__AVX2__) && !defined(__AVX512F__)
  _mm256_maskstore_ps(reinterpret_cast<float*>(target), avx2_mask<T>(count), bit_cast<__m256>(vector));
#else
  store_first(target, vector, count);
#endif
}

template <class T>
KERNELS_INLINE void add_up_to(T* target, Vec<T> vector, int64_t count) {
  store_up_to(target, load_up_to(target, count) + vector, count);
}

}  // namespace kernels::KERNELS_ISA
