// Vectors of the width that this translation unit is compiled for. Only `*_simd.cpp` files include this.
// Loads and stores take any address, aligned or not.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#define KERNELS_INLINE inline __attribute__((always_inline))

namespace kernels::KERNELS_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32;
#else
constexpr int kVectorBytes = 16;
#endif

#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kVectorRegisters = 32;
#else
constexpr int kVectorRegisters = 16;
#endif

constexpr int kCacheLineBytes = 64;

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T type __attribute__((vector_size(Lanes * sizeof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::type;

template <class To, class From>
KERNELS_INLINE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

template <class T, int Lanes = kLanes<T>>
KERNELS_INLINE Vec<T, Lanes> splat(T value) {
  return value - Vec<T, Lanes>{};  // subtracting, because adding zero would turn -0.0 into 0.0
}

template <class T, int Lanes = kLanes<T>>
KERNELS_INLINE Vec<T, Lanes> load(const T* source) {
  Vec<T, Lanes> vector;
  std::memcpy(&vector, static_cast<const void*>(source), sizeof vector);
  return vector;
}

template <class T, class V>
KERNELS_INLINE void store(T* target, V vector) {
  std::memcpy(static_cast<void*>(target), &vector, sizeof vector);
}

// The first `count` lanes (0 to all of them), and zeros in the rest. Reads nothing past them.
template <class T, int Lanes = kLanes<T>>
KERNELS_INLINE Vec<T, Lanes> load_first(const T* source, int64_t count) {
  Vec<T, Lanes> vector{};
#if defined(__AVX512F__)
  const __mmask64 bytes = count ? ~0ull >> (64 - count * sizeof(T)) : 0;
  const __m512i loaded = _mm512_maskz_loadu_epi8(bytes, source);
  std::memcpy(&vector, &loaded, sizeof vector);
#else
  std::memcpy(&vector, static_cast<const void*>(source), count * sizeof(T));
#endif
  return vector;
}

template <class T, class V>
KERNELS_INLINE void store_first(T* target, V vector, int64_t count) {
#if defined(__AVX512F__)
  if constexpr (sizeof vector == 64) {
    const __mmask64 bytes = count ? ~0ull >> (64 - count * sizeof(T)) : 0;
    return _mm512_mask_storeu_epi8(target, bytes, bit_cast<__m512i>(vector));
  }
#endif
  std::memcpy(static_cast<void*>(target), &vector, count * sizeof(T));
}

KERNELS_INLINE Vec<uint64_t> multiply_low_halves(Vec<uint64_t> a, Vec<uint64_t> b) {
#if defined(__AVX512F__)
  return Vec<uint64_t>(_mm512_maskz_mul_epu32(0xff, __m512i(a), __m512i(b)));
#elif defined(__AVX2__)
  return Vec<uint64_t>(_mm256_mul_epu32(__m256i(a), __m256i(b)));
#elif defined(__x86_64__)
  return Vec<uint64_t>(_mm_mul_epu32(__m128i(a), __m128i(b)));
#else
  return (a & 0xffffffff) * (b & 0xffffffff);
#endif
}

// Writes a whole vector to an aligned address without first reading its cache line.
// Call `finish_streaming` before another thread reads it.
template <class T, class V>
KERNELS_INLINE void store_streaming(T* target, V vector) {
#if defined(__AVX512F__)
  _mm512_stream_si512(reinterpret_cast<__m512i*>(target), bit_cast<__m512i>(vector));
#elif defined(__AVX2__)
  _mm256_stream_si256(reinterpret_cast<__m256i*>(target), bit_cast<__m256i>(vector));
#elif defined(__x86_64__)
  _mm_stream_si128(reinterpret_cast<__m128i*>(target), bit_cast<__m128i>(vector));
#else
  store(target, vector);
#endif
}

KERNELS_INLINE void finish_streaming() {
#if defined(__x86_64__)
  _mm_sfence();
#endif
}

}  // namespace kernels::KERNELS_ISA
