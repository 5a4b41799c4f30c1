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

// The shared memory that a block of `Kernel.run_together` has at least.
constexpr int kSharedBytes = (__CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 ? 227
                              : __CUDA_ARCH__ == 800                        ? 163
                              : __CUDA_ARCH__ > 800                         ? 99
                                                                            : 64)
                             << 10;

template <typename T>
__device__ inline T* all_shared_memory() {
  extern __shared__ __align__(16) unsigned char bytes[];
  return reinterpret_cast<T*>(bytes);
}

// The whole block counts as one arrival. What it wrote before is seen by those that await it.
__device__ inline void arrive(unsigned* arrivals) {
  __syncthreads();
  if (threadIdx.x == 0) asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(arrivals) : "memory");
}

__device__ inline void await_arrivals(const unsigned* arrivals, unsigned count) {
  for (unsigned seen; threadIdx.x == 0;) {
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(seen) : "l"(arrivals) : "memory");
    if (int(seen - count) >= 0) break;  // holds when the counter wraps, too
  }
  __syncthreads();
}

// These three need sm_80.
__device__ inline float round_to_tf32(float value) {
  unsigned bits;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
  return __uint_as_float(bits);
}

// A warp reads a 16 x 8 matrix from shared memory. Lane n points at row n % 16, column n / 16 * 4.
// Lane n gets rows n / 4 and n / 4 + 8 of column n % 4, then those of column n % 4 + 4.
__device__ inline void load_fragment(float (&items)[4], const float* shared) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=f"(items[0]), "=f"(items[1]), "=f"(items[2]), "=f"(items[3])
               : "r"(static_cast<unsigned>(__cvta_generic_to_shared(shared)))
               : "memory");
}

// A warp adds `a @ b[8 * half:][:8].T`, of two fragments, on the tensor cores. They ignore the last 13 bits of
// each factor. Lane n has columns n % 4 * 2 and the next, of row n / 4 and then of row n / 4 + 8.
__device__ inline void add_fragment_product(float (&sums)[4], const float (&a)[4], const float (&b)[4], int half) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(__float_as_uint(a[0])), "r"(__float_as_uint(a[1])), "r"(__float_as_uint(a[2])),
        "r"(__float_as_uint(a[3])), "r"(__float_as_uint(b[half])), "r"(__float_as_uint(b[half + 2])));
}
