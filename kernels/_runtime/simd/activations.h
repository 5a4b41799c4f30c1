// The logistic function and tanh on vectors, to a few units in the last place. NaN goes through.
#pragma once

#include <limits>
#include <type_traits>

#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

// In this form NaN goes through. GCC would compare and blend, where x86 has one instruction for each limit.
template <class T>
KERNELS_INLINE Vec<T> clamp(Vec<T> x, Vec<T> low, Vec<T> high) {
#if defined(__AVX512F__)
  if constexpr (sizeof(T) == 4) return _mm512_maskz_min_ps(-1, high, _mm512_maskz_max_ps(-1, low, x));
#elif defined(__AVX2__)
  if constexpr (sizeof(T) == 4) return _mm256_min_ps(high, _mm256_max_ps(low, x));
#endif
  x = low > x ? low : x;
  return high < x ? high : x;
}

// exp(x) = scale * (1 + rest), where `scale` is a power of two.
template <class T>
struct Exponential {
  Vec<T> scale;
  Vec<T> rest;
};

// The sum over k of r^(k - First) / k!, from k = First to Last.
template <class T, int First, int Last>
KERNELS_INLINE Vec<T> exponential_series(Vec<T> r, double factorial = 1) {
  const Vec<T> coefficient = splat(static_cast<T>(1 / (factorial * First)));
  if constexpr (First == Last) {
    return coefficient;
  } else {
    return exponential_series<T, First + 1, Last>(r, factorial * First) * r + coefficient;
  }
}

// Saturates where the power of two would leave the normal numbers.
template <class T>
KERNELS_INLINE Exponential<T> exponential(Vec<T> x) {
  constexpr bool single = std::is_same_v<T, float>;
  using Bits = Vec<std::conditional_t<single, uint32_t, uint64_t>>;
  constexpr int mantissa_bits = std::numeric_limits<T>::digits - 1;
  // Adding this rounds to an integer, and leaves that plus the exponent's bias in the lowest bits.
  constexpr T rounder = T(3ull << (mantissa_bits - 1)) + (std::numeric_limits<T>::max_exponent - 1);
  // The first part is short enough for its product with n to be exact.
  constexpr T ln2_first = single ? 0x1.62ep-1 : 0x1.62e42feep-1;
  constexpr T ln2_rest = single ? 0x1.0bfbe8e7bcd5ep-15 : 0x1.a39ef35793c76p-33;

  x = clamp<T>(x, splat<T>(single ? -87 : -708), splat<T>(single ? 88 : 709));
  const Vec<T> rounded = x * T(1.4426950408889634) + rounder;
  const Vec<T> n = rounded - rounder;
  const Vec<T> r = x - n * ln2_first - n * ln2_rest;  // within ln(2) / 2 of zero
  return {bit_cast<Vec<T>>(bit_cast<Bits>(rounded) << mantissa_bits),
          r * r * exponential_series<T, 2, single ? 7 : 13>(r) + r};
}

template <class T>
KERNELS_INLINE Vec<T> sigmoid(Vec<T> x) {
  const auto [scale, rest] = exponential<T>(-x);
  return 1 / (scale * rest + (scale + 1));
}

// By way of exp(2x) - 1, which keeps its precision near zero.
template <class T>
KERNELS_INLINE Vec<T> tanh(Vec<T> x) {
  const auto [scale, rest] = exponential<T>(x + x);
  const Vec<T> excess = scale * rest + (scale - 1);
  return excess / (excess + 2);
}

}  // namespace kernels::KERNELS_ISA
