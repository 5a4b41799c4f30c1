// A hash of a matrix's bits, by which a backward pass knows that the weights are those of its forward pass.
#pragma once

#include "kernels/_runtime/gemm/pack.h"

namespace kernels::KERNELS_ISA {

// The fingerprints of rows add up in any order. Each step can be undone, so one changed value always shows.
template <class T>
uint64_t fingerprint(const T* row, int64_t length, uint64_t row_number) {
  using Words = Vec<uint64_t>;
  constexpr uint64_t kOdd = 0x9e3779b97f4a7c15;
  Words state;
  for (int lane = 0; lane < kLanes<uint64_t>; ++lane) state[lane] = (row_number * kLanes<uint64_t> + lane) * kOdd;
  for (int64_t i = 0; i < length; i += kLanes<T>) {
    state += bit_cast<Words>(load_up_to(row + i, length - i));
    state ^= state >> 29;
    state += state << 13;
  }
  uint64_t sum = 0;
  for (int lane = 0; lane < kLanes<uint64_t>; ++lane) sum += state[lane];
  return sum;
}

}  // namespace kernels::KERNELS_ISA
