// The sum of each channel, in two launches: partial sums, then their total.
// The order of the additions is fixed by the launch alone, so every run gives the same bits.
#include "_runtime/cuda/common.cuh"

constexpr int kLoadsInFlight = 4;
constexpr int kResidentBlocks = 4;  // on each multiprocessor; cuda.py sizes the grid to run as one wave

// A running sum of T. Integers wrap, so the low bits of a wider sum are right.
template <typename T>
struct Sum {
  decltype(T{} + 0u) total;
  __device__ void add(T value) { total += value; }
  __device__ void merge(Sum other) { total += other.total; }
  __device__ T rounded() const { return static_cast<T>(total); }
};

template <>
struct Sum<Half> {
  double total;
  __device__ void add(Half value) { total += to_double(value); }
  __device__ void merge(Sum other) { total += other.total; }
  __device__ Half rounded() const { return to_half(total); }
};

template <>
struct Sum<float> {
  double total;
  __device__ void add(float value) { total += value; }
  __device__ void merge(Sum other) { total += other.total; }
  __device__ float rounded() const { return static_cast<float>(total); }
};

// There is no wider type, so the rounding error of each addition is summed beside it (Knuth's two-sum).
template <>
struct Sum<double> {
  double total, error;
  __device__ void add(double value) {
    const double sum = total + value, absorbed = sum - total;
    error += (total - (sum - absorbed)) + (value - absorbed);
    total = sum;
  }
  __device__ void merge(Sum other) {
    add(other.total);
    error += other.error;
  }
  __device__ double rounded() const { return isfinite(error) ? total + error : total; }
};

// Merges `sum` over the threads with the same `threadIdx.x % lanes`, into the first `lanes` threads.
template <typename T>
__device__ inline Sum<T> merge_across_block(Sum<T> sum, int lanes) {
  __shared__ Sum<T> sums[kThreads];
  const int thread = threadIdx.x;
  for (int rows = kThreads / lanes; rows > 1;) {
    const int kept = (rows + 1) / 2;
    // Each round writes slots below those of the round before, so one barrier a round is enough.
    if (thread >= kept * lanes && thread < rows * lanes) sums[thread] = sum;
    __syncthreads();
    if (thread < (rows - kept) * lanes) sum.merge(sums[thread + kept * lanes]);
    rows = kept;
  }
  __syncthreads();  // the next call reuses the slots
  return sum;
}

// Calls `use` on the packs at `address(i)` for i = first, first + stride, ... below `count`.
template <int Width, typename T, typename Address, typename Use>
__device__ inline void for_each_pack(Index first, Index stride, Index count, Address address, Use use) {
  Index i = first;
  for (; i + (kLoadsInFlight - 1) * stride < count; i += kLoadsInFlight * stride) {
    Pack<T, Width> packs[kLoadsInFlight];
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) packs[p] = load_pack<Width>(address(i + p * stride));
#pragma unroll
    for (int p = 0; p < kLoadsInFlight; ++p) use(packs[p]);
  }
#pragma unroll 1
  for (; i < count; i += stride) use(load_pack<Width>(address(i)));
}

// A block sums `lanes` packs of columns over its share of the rows. `columns` is a multiple of `Width`.
template <typename T, int Width>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    sum_columns(const T* __restrict__ dy,  // [rows, columns]
                void* partials,            // [columns, gridDim.y] of Sum<T>
                Index rows, Index columns, Index lanes) {
  const int block_rows = kThreads / int(lanes), row = threadIdx.x / int(lanes);
  const Index column = (blockIdx.x * lanes + threadIdx.x % int(lanes)) * Width;
  const bool active = row < block_rows && column < columns;
  Sum<T> sums[Width] = {};
  for_each_pack<Width, T>(
      Index{blockIdx.y} * block_rows + row, Index{gridDim.y} * block_rows, active ? rows : 0,
      [&](Index r) { return dy + r * columns + column; },
      [&](const Pack<T, Width>& pack) {
#pragma unroll
        for (int i = 0; i < Width; ++i) sums[i].add(pack.items[i]);
      });
#pragma unroll
  for (int i = 0; i < Width; ++i) {
    const Sum<T> sum = merge_across_block(sums[i], lanes);
    if (active && row == 0) static_cast<Sum<T>*>(partials)[(column + i) * gridDim.y + blockIdx.y] = sum;
  }
}

// A block sums its share of one channel. `inner` is a multiple of `Width`.
template <typename T, int Width>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    sum_planes(const T* __restrict__ dy,  // [outer, gridDim.x, inner]
               void* partials,            // [gridDim.x, gridDim.y] of Sum<T>
               Index outer, Index inner) {
  const Index channel = blockIdx.x, channels = gridDim.x, packs = inner / Width;
  Sum<T> sum = {};
  for_each_pack<Width, T>(
      Index{blockIdx.y} * kThreads + threadIdx.x, Index{gridDim.y} * kThreads, outer * packs,
      [&](Index p) { return dy + (p / packs * channels + channel) * inner + p % packs * Width; },
      [&](const Pack<T, Width>& pack) {
#pragma unroll
        for (int i = 0; i < Width; ++i) sum.add(pack.items[i]);
      });
  sum = merge_across_block(sum, 1);
  if (threadIdx.x == 0) static_cast<Sum<T>*>(partials)[channel * gridDim.y + blockIdx.y] = sum;
}

// A block totals `kWarps` channels, with `kWarp` threads to each.
template <typename T>
__global__ void __launch_bounds__(kThreads)
    total_partials(const void* partials,  // [channels, count] of Sum<T>
                   T* out, Index channels, Index count) {
  const Index channel = Index{blockIdx.x} * kWarps + threadIdx.x % kWarps;
  Sum<T> sum = {};
  if (channel < channels) {
#pragma unroll 4
    for (Index i = threadIdx.x / kWarps; i < count; i += kWarp) {
      sum.merge(static_cast<const Sum<T>*>(partials)[channel * count + i]);
    }
  }
  sum = merge_across_block(sum, kWarps);
  if (threadIdx.x < kWarps && channel < channels) out[channel] = sum.rounded();
}
