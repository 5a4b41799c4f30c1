// What a GPU can do at best, whatever the kernels being measured do. Blocks have 256 threads.

struct alignas(16) Chunk {
  unsigned a, b, c, d;
};

constexpr int kThreads = 256;
constexpr int kChunksPerThread = 4;
constexpr int kChains = 16;  // independent sums, to cover the latency of a multiply-add

__device__ inline long long chunk_index(int k) {
  return (static_cast<long long>(blockIdx.x) * kChunksPerThread + k) * kThreads + threadIdx.x;
}

// Writes only if the data adds up to `unlikely`, which the compiler cannot rule out.
extern "C" __global__ void read_chunks(const Chunk* from, unsigned* sink, unsigned unlikely) {
  unsigned sum = 0;
#pragma unroll
  for (int k = 0; k < kChunksPerThread; ++k) {
    const Chunk chunk = from[chunk_index(k)];
    sum += chunk.a + chunk.b + chunk.c + chunk.d;
  }
  if (sum == unlikely) *sink = sum;
}

// The values vary: a memory system can be quicker with constant data.
extern "C" __global__ void write_chunks(Chunk* to) {
#pragma unroll
  for (int k = 0; k < kChunksPerThread; ++k) {
    const unsigned hash = static_cast<unsigned>(chunk_index(k) + 1) * 2654435761u;
    to[chunk_index(k)] = {hash, hash * 3, hash * 5, hash * 7};
  }
}

extern "C" __global__ void copy_chunks(const Chunk* __restrict__ from, Chunk* __restrict__ to) {
#pragma unroll
  for (int k = 0; k < kChunksPerThread; ++k) to[chunk_index(k)] = from[chunk_index(k)];
}

extern "C" __global__ void multiply_add(float* out, float factor, int rounds) {
  float sums[kChains];
#pragma unroll
  for (int i = 0; i < kChains; ++i) sums[i] = threadIdx.x + i;
#pragma unroll 16
  for (int round = 0; round < rounds; ++round) {
#pragma unroll
    for (int i = 0; i < kChains; ++i) sums[i] = fma(sums[i], factor, 1.0f);
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < kChains; ++i) total += sums[i];
  out[blockIdx.x * kThreads + threadIdx.x] = total;
}
