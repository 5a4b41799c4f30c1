// The cell of one unit of one row, as defined in equations.py.
#pragma once

#include "_runtime/cuda/common.cuh"

template <typename T>
struct Gates {
  T i, f, g, o;

  // `first` points at this unit in a row of [4, units].
  __device__ static Gates load(const T* first, Index units) {
    return {first[0], first[units], first[2 * units], first[3 * units]};
  }
  __device__ void store(T* first, Index units) const {
    first[0] = i, first[units] = f, first[2 * units] = g, first[3 * units] = o;
  }
  __device__ Gates operator+(Gates other) const { return {i + other.i, f + other.f, g + other.g, o + other.o}; }
};

template <typename T>
struct Cell {
  const T* peephole;  // [3, units], or null
  Index units, unit;
  T clip;  // 0 for none

  // Activates `z` in place, advances `c`, and returns the new h.
  __device__ T forward(Gates<T>& z, T& c) const {
    if (peephole) z.i += peephole[unit] * c, z.f += peephole[units + unit] * c;
    z.i = sigmoid(z.i), z.f = sigmoid(z.f), z.g = tanh(z.g);
    c = unclipped(z, c);
    if (is_clipped(c)) c = copysign(clip, c);
    if (peephole) z.o += peephole[2 * units + unit] * c;
    z.o = sigmoid(z.o);
    return z.o * tanh(c);
  }

  // Returns dz, and takes `dc` from the new state's gradient to the old one's.
  __device__ Gates<T> backward(Gates<T> gates, T c, T new_c, T dh, T& dc) const {
    const auto [i, f, g, o] = gates;
    const T squashed = tanh(new_c);
    Gates<T> dz;
    dz.o = dh * squashed * o * (1 - o);
    dc += dh * o * (1 - squashed * squashed);
    if (peephole) dc += dz.o * peephole[2 * units + unit];
    if (is_clipped(unclipped(gates, c))) dc = 0;
    dz.i = dc * g * i * (1 - i);
    dz.f = dc * c * f * (1 - f);
    dz.g = dc * i * (1 - g * g);
    dc *= f;
    if (peephole) dc += dz.i * peephole[unit] + dz.f * peephole[units + unit];
    return dz;
  }

  // Spelt out, so that both passes round alike and agree on where the clip was active.
  __device__ static T unclipped(Gates<T> gates, T c) { return fma(gates.f, c, gates.i * gates.g); }
  __device__ bool is_clipped(T c) const { return clip > 0 && fabs(c) > clip; }
  __device__ static T sigmoid(T z) { return T(0.5) * tanh(T(0.5) * z) + T(0.5); }
};
