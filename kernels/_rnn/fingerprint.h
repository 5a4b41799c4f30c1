// A hash of the weights' bits, by which a backward pass knows that they are those of its forward pass.
//
// It is the NH hash of UMAC: the two halves of each 64-bit word get a key added and are multiplied. A change that
// owes nothing to the keys, however regular, then leaves the sum as it was about once in 2^32 times.
#pragma once

#include <array>

#include "kernels/_runtime/simd/partial.h"

namespace kernels::KERNELS_ISA {

// SplitMix64's finaliser.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

constexpr int kKeyCount = 256;
alignas(kCacheLineBytes) constexpr auto kKeys = [] {
  std::array<uint64_t, kKeyCount> keys{};
  for (int i = 0; i < kKeyCount; ++i) keys[i] = scramble((i + 1) * 0x9e3779b97f4a7c15);
  return keys;
}();

KERNELS_INLINE Vec<uint64_t> multiply_halves(Vec<uint64_t> words) {
  const Vec<uint64_t> high = words >> 32;
#if defined(__AVX512F__)
  return bit_cast<Vec<uint64_t>>(_mm512_maskz_mul_epu32(0xff, bit_cast<__m512i>(words), bit_cast<__m512i>(high)));
#elif defined(__AVX2__)
  return bit_cast<Vec<uint64_t>>(_mm256_mul_epu32(bit_cast<__m256i>(words), bit_cast<__m256i>(high)));
#else
  return (words & 0xffffffff) * high;
#endif
}

// Runs of values with different `labels` may be hashed apart, and their fingerprints added in any order.
template <class T>
uint64_t fingerprint(const T* values, int64_t count, uint64_t label) {
  constexpr int64_t kRun = kKeyCount * sizeof(uint64_t) / sizeof(T);
  uint64_t state = scramble(label + 1);
  for (; count > 0; values += kRun, count -= kRun) {
    Vec<uint64_t> sums{};
    for (int64_t i = 0; i < std::min(count, kRun); i += kLanes<T>) {
      const auto keys = bit_cast<Vec<uint32_t>>(load(&kKeys[i * sizeof(T) / sizeof(uint64_t)]));
      sums +=
          multiply_halves(bit_cast<Vec<uint64_t>>(bit_cast<Vec<uint32_t>>(load_up_to(values + i, count - i)) + keys));
    }
    for (int lane = 0; lane < kLanes<uint64_t>; ++lane) state += sums[lane];
    state = scramble(state);
  }
  return state;
}

}  // namespace kernels::KERNELS_ISA
