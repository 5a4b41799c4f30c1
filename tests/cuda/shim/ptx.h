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

#ifndef SHARED_KIB
#define SHARED_KIB 227
#endif
constexpr int kSharedBytes = SHARED_KIB << 10;

template <typename T>
T* all_shared_memory() {
  return static_cast<T*>(shim::shared(0, kSharedBytes));
}

inline void arrive(unsigned* arrivals) {
  __syncthreads();
  *arrivals += threadIdx.x == 0;
}

inline void await_arrivals(const unsigned* arrivals, unsigned count) { shim::await_count(arrivals, count); }

inline float cut_to_tf32(float value, unsigned nudge = 0) {
  return __builtin_bit_cast(float, (__builtin_bit_cast(unsigned, value) + nudge) & 0xffffe000u);
}

inline float round_to_tf32(float value) { return isnan(value) ? value : cut_to_tf32(value, 0x1000); }

inline void load_fragment(float (&items)[4], const float* shared) {
  if (reinterpret_cast<std::uintptr_t>(shared) % 16) __builtin_trap();
  const shim::Offer* rows = shim::exchange({{reinterpret_cast<std::uintptr_t>(shared)}}, __LINE__);
  const unsigned lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) items[i] = reinterpret_cast<const float*>(rows[8 * i + lane / 4].words[0])[lane % 4];
}

[[gnu::noinline]] inline void add_fragment_product(float (&sums)[4], const float (&a)[4], const float (&b)[4],
                                                   int half) {
  struct Factors {
    float a[4], b[2];
  } mine = {{}, {cut_to_tf32(b[half]), cut_to_tf32(b[half + 2])}};
  for (int i = 0; i < 4; ++i) mine.a[i] = cut_to_tf32(a[i]);
  const auto* all = reinterpret_cast<const Factors*>(shim::exchange(__builtin_bit_cast(shim::Offer, mine), __LINE__));
  const unsigned lane = threadIdx.x % 32;
  for (int i = 0; i < 4; ++i) {
    const Factors *row = all + lane / 4 * 4, *column = all + (lane % 4 * 2 + i % 2) * 4;
    double sum = sums[i];
    for (int k = 0; k < 8; ++k) sum += double{row[k % 4].a[i / 2 + k / 4 * 2]} * column[k % 4].b[k / 4];
    sums[i] = sum;
  }
}
