// NumPy's arithmetic, where it is more than one C++ expression. No input here is undefined behaviour.
#pragma once

#include "_runtime/cuda/common.cuh"

using int8 = signed char;
using int16 = short;
using int32 = int;
using int64 = long long;

template <typename T, typename Bits>
__device__ inline T from_bits(Bits bits) {
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T>
__device__ inline bool is_negative(T value) {
  if constexpr (T(-1) < T(1)) return value < 0;
  else return false;
}

// -1, 0 or 1, exactly, for integers of any two types.
template <typename A, typename B>
__device__ inline int order(A a, B b) {
  if (is_negative(a) != is_negative(b)) return is_negative(a) ? -1 : 1;
  return (uint64(a) > uint64(b)) - (uint64(a) < uint64(b));
}

template <typename T>
__device__ inline T clip(T a, T least, T greatest) {
  const T raised = a < least || least != least ? least : a;
  return raised > greatest || greatest != greatest ? greatest : raised;
}

template <typename T>
__device__ inline T truncated_remainder(T a, T b) {
  return b == 0 || order(b, -1) == 0 ? 0 : a % b;
}

template <typename T>
__device__ inline T integer_remainder(T a, T b) {
  const T rest = truncated_remainder(a, b);
  return rest != 0 && is_negative(rest) != is_negative(b) ? rest + b : rest;
}

template <typename T>
__device__ inline T integer_floor_divide(T a, T b) {
  if (b == 0) return 0;
  if (order(b, -1) == 0) return 0 - uint64(a);
  return a / b - (a % b != 0 && is_negative(a) != is_negative(b));
}

// NumPy refuses a negative exponent. A kernel cannot, and gives the power with its fraction dropped.
template <typename T>
__device__ inline T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && order(base, -1) != 0) return 0;
  decltype(base + 0u) result = 1;
  uint64 factor = base;
  for (uint64 rest = exponent; rest; rest >>= 1, factor *= factor) {
    if (rest & 1) result *= factor;
  }
  return result;
}

template <typename T>
__device__ inline T shift_left(T a, T by) {
  return uint64(by) < 8 * sizeof(T) ? uint64(a) << by : 0;
}

template <typename T>
__device__ inline T shift_right(T a, T by) {
  return uint64(by) < 8 * sizeof(T) ? a >> by : -int(is_negative(a));
}

template <typename T>
__device__ inline T float_remainder(T a, T b) {
  const T rest = fmod(a, b);
  if (rest == 0) return copysign(T(0), b);
  return (rest < 0) != (b < 0) ? rest + b : rest;
}

// Not floor(a / b), which is one too many where the quotient rounds up to a whole number: 1 // 0.1 is 9.
template <typename T>
__device__ inline T float_floor_divide(T a, T b) {
  if (b == 0) return a / b;
  const T rest = fmod(a, b);
  const T nearly_whole = (a - rest) / b - T(rest != 0 && (rest < 0) != (b < 0));
  if (nearly_whole == 0) return copysign(T(0), a / b);
  const T below = floor(nearly_whole);
  return nearly_whole - below > T(0.5) ? below + 1 : below;
}
