// What a cell works on: four sums for each unit.
//
// Weights and biases have a block of rows for each sum, or skip one, their gap. A cell says which.
#pragma once

#include "_runtime/cuda/common.cuh"

constexpr int kGates = 4, kNoGap = kGates;

__device__ constexpr int block_of(int gate, int gap) { return gate - (gate > gap); }

template <typename T>
struct Gates {
  T items[kGates];

  // `first` points at this unit in a row of [blocks, units].
  __device__ static Gates load(const T* first, Index units, int gap = kNoGap) {
    Gates gates;
#pragma unroll
    for (int g = 0; g < kGates; ++g) gates.items[g] = g == gap ? 0 : first[block_of(g, gap) * units];
    return gates;
  }

  __device__ void store(T* first, Index units, int gap = kNoGap) const {
#pragma unroll
    for (int g = 0; g < kGates; ++g) {
      if (g != gap) first[block_of(g, gap) * units] = items[g];
    }
  }

  __device__ Gates operator+(Gates other) const {
#pragma unroll
    for (int g = 0; g < kGates; ++g) other.items[g] += items[g];
    return other;
  }
};

template <typename T>
__device__ inline T sigmoid(T z) {
  return T(0.5) * tanh(T(0.5) * z) + T(0.5);
}
