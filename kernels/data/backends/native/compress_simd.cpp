#include "kernels/_runtime/simd/simd.h"
#include "kernels/data/backends/native/loops.h"

namespace kernels::KERNELS_ISA {
namespace {

#if defined(__AVX2__)
// One bit for each of the next 64 bools.
KERNELS_INLINE uint64_t bits_of(const char* keep) {
#if defined(__AVX512F__)
  const __m512i bools = _mm512_loadu_si512(keep);
  return _mm512_test_epi8_mask(bools, bools);
#else
  const auto half = [](const char* at) { return uint32_t(_mm256_movemask_epi8(__m256i(load(at) != 0))); };
  return half(keep) | uint64_t{half(keep + 32)} << 32;
#endif
}

// For each mask of `Items` bits, the indices of the parts that it keeps, if an item has `Parts` of them.
template <int Items, int Parts>
struct Shuffles {
  uint8_t indices[1 << Items][Items * Parts] = {};

  constexpr Shuffles() {
    for (int mask = 0; mask < 1 << Items; ++mask) {
      for (int part = 0, kept = 0; part < Items * Parts; ++part) {
        if (mask >> part / Parts & 1) indices[mask][kept++] = part;
      }
    }
  }
};

template <int Items, int Parts>
constexpr Shuffles<Items, Parts> kShuffles{};

template <class T>
constexpr int kAtOnce = sizeof(T) < 4 ? 8 : kLanes<T>;

// Not the form that compresses straight to memory, which takes Zen 4 over a hundred cycles.
template <class T>
KERNELS_INLINE void pack(T* out, const T* in, unsigned mask) {
  if constexpr (sizeof(T) == 1) {
    const __m128i order = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(kShuffles<8, 1>.indices[mask]));
    const __m128i items = _mm_loadl_epi64(reinterpret_cast<const __m128i*>(in));
    _mm_storel_epi64(reinterpret_cast<__m128i*>(out), _mm_shuffle_epi8(items, order));
  } else if constexpr (sizeof(T) == 2) {
    store(out, _mm_shuffle_epi8(__m128i(load<T, 8>(in)), __m128i(load<uint8_t, 16>(kShuffles<8, 2>.indices[mask]))));
  } else {
#if defined(__AVX512F__)
    const __m512i items = __m512i(load(in));
    store(out, sizeof(T) == 4 ? _mm512_mask_compress_epi32(items, mask, items)
                              : _mm512_mask_compress_epi64(items, mask, items));
#else
    const auto* order = reinterpret_cast<const __m128i*>(kShuffles<kLanes<T>, sizeof(T) / 4>.indices[mask]);
    store(out, _mm256_permutevar8x32_epi32(__m256i(load(in)), _mm256_cvtepu8_epi32(_mm_loadl_epi64(order))));
#endif
  }
}
#endif

template <class T>
int64_t compress(char* target, const char* source, const char* keep, int64_t count) {
  T* out = reinterpret_cast<T*>(target);
  int64_t i = 0;
#if defined(__AVX2__)
  const T* in = reinterpret_cast<const T*>(source);
  constexpr unsigned kAll = (1u << kAtOnce<T>) - 1;
  for (; i + 64 <= count; i += 64) {
    const uint64_t bits = bits_of(keep + i);
    for (int part = 0; part < 64; part += kAtOnce<T>) {
      const unsigned mask = bits >> part & kAll;
      pack(out, in + i + part, mask);
      out += __builtin_popcount(mask);
    }
  }
#endif
  for (; i < count; ++i) {
    std::memcpy(static_cast<void*>(out), source + i * sizeof(T), sizeof(T));  // a string may not be aligned
    out += keep[i] != 0;
  }
  return out - reinterpret_cast<T*>(target);
}

}  // namespace

int64_t compress(char* out, const char* in, const char* keep, int64_t count, int64_t item_bytes) {
  switch (item_bytes) {
    case 1: return compress<uint8_t>(out, in, keep, count);
    case 2: return compress<uint16_t>(out, in, keep, count);
    case 4: return compress<uint32_t>(out, in, keep, count);
    case 8: return compress<uint64_t>(out, in, keep, count);
  }
  int64_t kept = 0;
  for (int64_t i = 0; i < count; ++i) {
    if (keep[i]) std::memcpy(out + kept++ * item_bytes, in + i * item_bytes, item_bytes);
  }
  return kept;
}

}  // namespace kernels::KERNELS_ISA
