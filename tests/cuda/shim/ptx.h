// Stands in for kernels/_runtime/cuda/ptx.cuh.
#pragma once

struct Half {
  unsigned short bits;
};

inline float to_float(Half value) { return __builtin_bit_cast(_Float16, value); }
inline double to_double(Half value) { return to_float(value); }
inline Half to_half(float value) { return __builtin_bit_cast(Half, static_cast<_Float16>(value)); }
inline Half to_half(double value) { return __builtin_bit_cast(Half, static_cast<_Float16>(value)); }

template <int Bytes>
void start_copy(void* shared, const void* global, bool valid) {
  const auto addresses = reinterpret_cast<std::uintptr_t>(shared) | reinterpret_cast<std::uintptr_t>(global);
  if (addresses % Bytes) __builtin_trap();
  shim::start_copy(shared, valid ? global : nullptr, Bytes);
}

using shim::commit_copies;

template <int Pending>
void await_copies() {
  shim::await_copies(Pending);
}
