// A hash of the weights' bits, by which a backward pass knows that they are those of its forward pass.
//
// It is the NH hash of UMAC: the two halves of each 64-bit word get a key added and are multiplied. A change that
// owes nothing to the keys, however regular, then leaves the sum as it was about once in 2^32 times.
#pragma once

#include <array>

#include "kernels/_runtime/integers.h"
#include "kernels/_runtime/simd/partial.h"

namespace kernels::KERNELS_ISA {

constexpr int kKeyCount = 256;
alignas(kCacheLineBytes) constexpr auto kKeys = [] {
  std::array<uint64_t, kKeyCount> keys{};
  for (int i = 0; i < kKeyCount; ++i) keys[i] = split_mix(0, i);
  return keys;
}();

// Runs of values with different `labels` may be hashed apart, and their fingerprints added in any order.
template <class T>
uint64_t fingerprint(const T* values, int64_t count, uint64_t label) {
  constexpr int64_t kRun = kKeyCount * sizeof(uint64_t) / sizeof(T);
  uint64_t state = scramble(label + 1);
  for (; count > 0; values += kRun, count -= kRun) {
    Vec<uint64_t> sums{};
    for (int64_t i = 0; i < std::min(count, kRun); i += kLanes<T>) {
      const auto keys = bit_cast<Vec<uint32_t>>(load(&kKeys[i * sizeof(T) / sizeof(uint64_t)]));
      const auto words = bit_cast<Vec<uint64_t>>(bit_cast<Vec<uint32_t>>(load_up_to(values + i, count - i)) + keys);
      sums += multiply_low_halves(words, words >> 32);
    }
    for (int lane = 0; lane < kLanes<uint64_t>; ++lane) state += sums[lane];
    state = scramble(state);
  }
  return state;
}

}  // namespace kernels::KERNELS_ISA
