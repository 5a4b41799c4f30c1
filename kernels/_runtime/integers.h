// Rounding and mixing of integers.
#pragma once

#include <cstdint>

namespace kernels {

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

// SplitMix64's finaliser.
constexpr uint64_t scramble(uint64_t bits) {
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return bits ^ bits >> 31;
}

// The generator's `n`th number.
constexpr uint64_t split_mix(uint64_t seed, uint64_t n) { return scramble(seed + (n + 1) * 0x9e3779b97f4a7c15); }

}  // namespace kernels
