// The part of CUDA C++ that our kernels use, for a host compiler.
#pragma once

#include <string.h>

#include <type_traits>
#include <utility>

#include "fibers.h"

#define __device__
#define __global__
#define __grid_constant__
#define __launch_bounds__(...)
#define __syncthreads() shim::barrier(__LINE__)
#define __ballot_sync(mask, vote) shim::ballot(vote, __LINE__)
#define __shfl_xor_sync(mask, value, bits) shim::shuffle(value, threadIdx.x ^ (bits), __LINE__)
#define __popc __builtin_popcount

// <cmath> would take longer to compile than the kernels do.
#define SHIM_UNARY(name)                                         \
  inline float name(float x) { return __builtin_##name##f(x); } \
  inline double name(double x) { return __builtin_##name(x); }
#define SHIM_BINARY(name)                                                    \
  inline float name(float x, float y) { return __builtin_##name##f(x, y); } \
  inline double name(double x, double y) { return __builtin_##name(x, y); }
#define SHIM_TEST(name) \
  template <typename T> \
  bool name(T x) { return __builtin_##name(x); }

namespace {
SHIM_UNARY(fabs) SHIM_UNARY(sqrt) SHIM_UNARY(cbrt) SHIM_UNARY(floor) SHIM_UNARY(ceil) SHIM_UNARY(trunc)
SHIM_UNARY(rint) SHIM_UNARY(exp) SHIM_UNARY(exp2) SHIM_UNARY(expm1) SHIM_UNARY(log) SHIM_UNARY(log2)
SHIM_UNARY(log10) SHIM_UNARY(log1p) SHIM_UNARY(sin) SHIM_UNARY(cos) SHIM_UNARY(tan) SHIM_UNARY(sinh)
SHIM_UNARY(cosh) SHIM_UNARY(tanh) SHIM_UNARY(asin) SHIM_UNARY(acos) SHIM_UNARY(atan) SHIM_UNARY(asinh)
SHIM_UNARY(acosh) SHIM_UNARY(atanh)
SHIM_BINARY(copysign) SHIM_BINARY(fmod) SHIM_BINARY(pow) SHIM_BINARY(hypot) SHIM_BINARY(atan2)
SHIM_TEST(isfinite) SHIM_TEST(isnan) SHIM_TEST(isinf) SHIM_TEST(signbit)
inline float fma(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
inline double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }
}  // namespace

// Fibers switch only at barriers and shuffles, so this need do nothing special.
template <typename T>
T atomicAdd(T* address, T value) {
  return std::exchange(*address, *address + value);
}

namespace shim {

inline unsigned ballot(bool vote, int line) {
  const Offer* votes = exchange({{vote}}, line);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(votes[lane].words[0]) << lane;
  return bits;
}

template <typename T>
T shuffle(T value, unsigned lane, int line) {
  Offer offer = {};
  memcpy(&offer, &value, sizeof value);
  memcpy(&value, exchange(offer, line) + lane % 32, sizeof value);
  return value;
}

// What driver.py checks an argument against: CUDA itself copies the bytes unchecked.
struct Parameter {
  char kind;
  int size;  // of the element, for a pointer; 0 if that is void
};

template <typename T>
constexpr Parameter describe() {
  using Element = std::remove_pointer_t<T>;
  if constexpr (std::is_void_v<Element>) return {'p', 0};
  else if constexpr (std::is_pointer_v<T>) return {'p', sizeof(Element)};
  else return {std::is_integral_v<T> ? 'i' : std::is_floating_point_v<T> ? 'f' : 's', sizeof(T)};
}

template <auto Kernel, typename = decltype(Kernel)>
struct Entry;

template <auto Kernel, typename... Ts>
struct Entry<Kernel, void (*)(Ts...)> {
  static constexpr Parameter parameters[] = {describe<Ts>()..., {0, 0}};

  template <std::size_t... Is>
  static void call(void** arguments, std::index_sequence<Is...>) {
    Kernel(*static_cast<Ts*>(arguments[Is])...);
  }
  static void body(void** arguments) { call(arguments, std::index_sequence_for<Ts...>()); }
};

}  // namespace shim

#define SHIM_EXPORT(symbol, ...)                                                                            \
  extern "C" const shim::Parameter* symbol##_parameters() { return shim::Entry<&__VA_ARGS__>::parameters; } \
  extern "C" const char* symbol(void** arguments, const dim3* grid, unsigned threads, bool descending,      \
                                bool together) {                                                            \
    return shim::launch(shim::Entry<&__VA_ARGS__>::body, arguments, *grid, threads, descending, together);  \
  }
