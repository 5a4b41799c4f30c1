// Every line of inline PTX, so that the rest is plain CUDA C++.
#pragma once

struct Half {
  unsigned short bits;
};

__device__ inline float to_float(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}

__device__ inline double to_double(Half value) {
  double result;
  asm("cvt.f64.f16 %0, %1;" : "=d"(result) : "h"(value.bits));
  return result;
}

__device__ inline Half to_half(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}

__device__ inline Half to_half(double value) {
  Half result;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(result.bits) : "d"(value));
  return result;
}

// Starts to copy `Bytes` aligned bytes from global to shared memory, or zeros without a read unless `valid`.
template <int Bytes>
__device__ inline void start_copy(void* shared, const void* global, bool valid) {
#if __CUDA_ARCH__ >= 800
  const unsigned to = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  const unsigned long long from = __cvta_generic_to_global(global);
  const int read = valid ? Bytes : 0;
  if constexpr (Bytes == 16) {  // only this size may bypass L1
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(read) : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(Bytes), "r"(read)
                 : "memory");
  }
#else
  struct alignas(Bytes) Words {
    int words[Bytes / 4];
  };
  *static_cast<Words*>(shared) = valid ? *static_cast<const Words*>(global) : Words{};
#endif
}

// Makes one group of the copies that this thread has started since the last group.
__device__ inline void commit_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's newest `Pending` groups. Other threads see them after a barrier.
template <int Pending>
__device__ inline void await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}
