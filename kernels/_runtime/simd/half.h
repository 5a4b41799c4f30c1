// Conversions between vectors of float32 and of IEEE float16, held as their bits.
#pragma once

#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

using HalfBits = Vec<uint16_t, kLanes<float>>;

KERNELS_INLINE Vec<float> half_to_float(HalfBits half) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, bit_cast<__m256i>(half));
#elif defined(__F16C__)
  return _mm256_cvtph_ps(bit_cast<__m128i>(half));
#else
  using Bits = Vec<int32_t>;
  const Bits bits = __builtin_convertvector(half, Bits);
  const Bits magnitude = bits & 0x7fff;
  const Bits subnormal = bit_cast<Bits>(__builtin_convertvector(magnitude, Vec<float>) * 0x1p-24f);
  const Bits exponent_shift = magnitude >= 0x7c00 ? splat<int32_t>(224 << 23) : splat<int32_t>(112 << 23);
  const Bits widened = magnitude < 0x0400 ? subnormal : (magnitude << 13) + exponent_shift;
  return bit_cast<Vec<float>>(bit_cast<Vec<uint32_t>>(widened) | bit_cast<Vec<uint32_t>>(bits & 0x8000) << 16);
#endif
}

// Rounds to nearest, ties to even.
KERNELS_INLINE HalfBits float_to_half(Vec<float> value) {
#if defined(__AVX512F__)
  return bit_cast<HalfBits>(_mm512_maskz_cvtps_ph(0xffff, value, _MM_FROUND_TO_NEAREST_INT));
#elif defined(__F16C__)
  return bit_cast<HalfBits>(_mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#else
  using Bits = Vec<int32_t>;
  const Bits bits = bit_cast<Bits>(value);
  const Bits magnitude = bits & 0x7fffffff;
  // Next to 0.5, a float32's last bit is worth one float16 subnormal, so the addition does the rounding.
  const Bits subnormal = bit_cast<Bits>(bit_cast<Vec<float>>(magnitude) + 0.5f) - bit_cast<int32_t>(0.5f);
  const Bits normal = (magnitude - (112 << 23) + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  const Bits not_finite = magnitude > 0x7f800000 ? splat<int32_t>(0x7e00) : splat<int32_t>(0x7c00);
  const Bits narrowed = magnitude < (113 << 23) ? subnormal : magnitude < (143 << 23) ? normal : not_finite;
  return __builtin_convertvector(narrowed | ((bits >> 16) & 0x8000), HalfBits);
#endif
}

}  // namespace kernels::KERNELS_ISA
