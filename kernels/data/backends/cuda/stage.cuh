// The kernels of a fused stage. source.py writes the `Stage` that they take, which has
//
//   kItems                            how many items a thread takes
//   Inputs load(Index item)
//   bool evaluate(Inputs, Outputs&)   false if a filter rejects the item
//   void store(Outputs, Index item, Index destination)
#pragma once

#include "_runtime/cuda/common.cuh"

template <typename Stage>
__global__ void __launch_bounds__(kThreads) map_items(const Stage stage, Index count) {
  const Index first = Index{blockIdx.x} * Stage::kItems * kThreads + threadIdx.x;
  typename Stage::Inputs inputs[Stage::kItems] = {};
#pragma unroll
  for (int k = 0; k < Stage::kItems; ++k) {
    if (first + k * kThreads < count) inputs[k] = stage.load(first + k * kThreads);
  }
#pragma unroll
  for (int k = 0; k < Stage::kItems; ++k) {
    const Index item = first + k * kThreads;
    typename Stage::Outputs outputs;
    if (item < count && stage.evaluate(inputs[k], outputs)) stage.store(outputs, item, item);
  }
}

// A tile's status is a count and its meaning in one word, so that no fence is needed between the two.
// Zero means that the tile has counted nothing yet.
constexpr int kStatusBits = 2;
constexpr uint64 kOwnCount = 1, kCountSoFar = 2;

// How many items the earlier tiles keep, by Merrill and Garland's decoupled look-back. One warp calls it.
__device__ inline uint64 count_before(volatile uint64* statuses, Index tile, uint64 own_count) {
  const int lane = threadIdx.x % kWarp;
  if (lane == 0) statuses[tile] = own_count << kStatusBits | kOwnCount;
  uint64 before = 0;
  unsigned finished = 0;
  for (Index other = tile - 1 - lane; !finished; other -= kWarp) {
    uint64 status = other < 0 ? kCountSoFar : 0;
    while (!status) status = statuses[other];
    finished = __ballot_sync(kAllLanes, status & kCountSoFar);
    // The nearest tile with a count so far covers all those beyond it.
    uint64 count = finished & ((1u << lane) - 1) ? 0 : status >> kStatusBits;
    for (int distance = kWarp / 2; distance > 0; distance /= 2) count += __shfl_xor_sync(kAllLanes, count, distance);
    before += count;
  }
  if (lane == 0) statuses[tile] = (before + own_count) << kStatusBits | kCountSoFar;
  return before;
}

// Stores the items that pass, in order and without gaps, in one pass over them.
// `progress` starts as zeros: the next tile to hand out, then each tile's status.
template <typename Stage>
__global__ void __launch_bounds__(kThreads) select_items(const Stage stage, Index count, uint64* progress) {
  __shared__ uint64 tile;
  __shared__ uint64 tile_start;
  __shared__ int warp_counts[kWarps];
  // Tiles go to blocks in the order in which they start, so none waits for a block that cannot run yet.
  if (threadIdx.x == 0) tile = atomicAdd(progress, 1ull);
  __syncthreads();

  const int warp = threadIdx.x / kWarp, lane = threadIdx.x % kWarp;
  const Index first = (Index(tile) * kWarps + warp) * Stage::kItems * kWarp + lane;
  typename Stage::Inputs inputs[Stage::kItems] = {};
#pragma unroll
  for (int k = 0; k < Stage::kItems; ++k) {
    if (first + k * kWarp < count) inputs[k] = stage.load(first + k * kWarp);
  }
  typename Stage::Outputs outputs[Stage::kItems];
  int places[Stage::kItems], warp_count = 0;  // within the warp, or -1
#pragma unroll
  for (int k = 0; k < Stage::kItems; ++k) {
    const bool kept = first + k * kWarp < count && stage.evaluate(inputs[k], outputs[k]);
    const unsigned votes = __ballot_sync(kAllLanes, kept);
    places[k] = kept ? warp_count + __popc(votes & ((1u << lane) - 1)) : -1;
    warp_count += __popc(votes);
  }
  if (lane == 0) warp_counts[warp] = warp_count;
  __syncthreads();

  int warp_start = 0, tile_count = 0;
  for (int other = 0; other < kWarps; ++other) {
    if (other == warp) warp_start = tile_count;
    tile_count += warp_counts[other];
  }
  if (warp == 0) {
    const uint64 before = count_before(progress + 1, tile, tile_count);
    if (lane == 0) tile_start = before;
  }
  __syncthreads();

#pragma unroll
  for (int k = 0; k < Stage::kItems; ++k) {
    if (places[k] >= 0) stage.store(outputs[k], first + k * kWarp, tile_start + warp_start + places[k]);
  }
}
