// The cell of one unit of one row, as defined in equations.py.
#pragma once

#include "_rnn/wavefront/gates.cuh"

// The candidate's two products stay apart: the input's is the third sum, and the recurrent one the fourth.
template <typename Element>
struct Cell {
  using T = Element;
  static constexpr int kStates = 1, kInputGap = 3, kRecurrentGap = 2;

  __device__ Cell(const T*, Index, Index, T) {}  // it has no options

  // Activates `sums` in place, and advances `h`.
  __device__ T forward(Gates<T>& sums, T& h) const {
    auto& [r, z, n, u_n] = sums.items;
    r = sigmoid(r), z = sigmoid(z), n = tanh(n + r * u_n);
    return h = n + z * (h - n);
  }

  // Returns the sums' gradients. `direct` becomes that of the old h, apart from its way through the product.
  __device__ Gates<T> backward(const Gates<T>& gates, T h, T, T dh, T& direct) const {
    const auto& [r, z, n, u_n] = gates.items;
    const T da_n = dh * (1 - z) * (1 - n * n);
    direct = dh * z;
    return {{da_n * u_n * r * (1 - r), dh * (h - n) * z * (1 - z), da_n, da_n * r}};
  }
};
