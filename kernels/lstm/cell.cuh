// The cell of one unit of one row, as defined in equations.py.
#pragma once

#include "_rnn/wavefront/gates.cuh"

template <typename Element>
struct Cell {
  using T = Element;
  static constexpr int kStates = 2, kInputGap = kNoGap, kRecurrentGap = kNoGap;

  const T* peephole;  // [3, units], or null
  Index units, unit;
  T clip;  // 0 for none

  // Activates `z` in place, advances `c`, and returns the new h.
  __device__ T forward(Gates<T>& z, T& c) const {
    auto& [i, f, g, o] = z.items;
    if (peephole) i += peephole[unit] * c, f += peephole[units + unit] * c;
    i = sigmoid(i), f = sigmoid(f), g = tanh(g);
    c = unclipped(i, f, g, c);
    if (is_clipped(c)) c = copysign(clip, c);
    if (peephole) o += peephole[2 * units + unit] * c;
    o = sigmoid(o);
    return o * tanh(c);
  }

  // Returns dz, and takes `dc` from the new state's gradient to the old one's.
  __device__ Gates<T> backward(const Gates<T>& gates, T c, T new_c, T dh, T& dc) const {
    const auto& [i, f, g, o] = gates.items;
    const T squashed = tanh(new_c), dz_o = dh * squashed * o * (1 - o);
    dc += dh * o * (1 - squashed * squashed);
    if (peephole) dc += dz_o * peephole[2 * units + unit];
    if (is_clipped(unclipped(i, f, g, c))) dc = 0;
    const T dz_i = dc * g * i * (1 - i), dz_f = dc * c * f * (1 - f), dz_g = dc * i * (1 - g * g);
    dc *= f;
    if (peephole) dc += dz_i * peephole[unit] + dz_f * peephole[units + unit];
    return {{dz_i, dz_f, dz_g, dz_o}};
  }

  // Spelt out, so that both passes round alike and agree on where the clip was active.
  __device__ static T unclipped(T i, T f, T g, T c) { return fma(f, c, i * g); }
  __device__ bool is_clipped(T c) const { return clip > 0 && fabs(c) > clip; }
};
