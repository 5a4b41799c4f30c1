#include "kernels/lstm/schedule.h"

#include <algorithm>
#include <numeric>

namespace kernels::lstm {
namespace {

constexpr int64_t kChunkRows = 512;
constexpr int64_t kShardChunkRows = 128;  // a shard's gates then stay in its core's L2, beside the weights

// Multiply-adds that repay starting a thread, and a barrier.
constexpr double kWorkPerThread = 1 << 20;
constexpr double kWorkPerBarrier = 1 << 15;

// Each shard reads all the weights at every step and sums a gradient for them, so they must be near the size of
// L2, and meet enough rows to be worth loading.
constexpr int64_t kMostShardedWeights = 1 << 19;
constexpr int64_t kLeastShardRows = 4;

int threads_for(double work, double work_per_thread) {
  return static_cast<int>(std::clamp<double>(work / work_per_thread, 1, num_threads()));
}

void cut_into_chunks(Shard& shard, int64_t most_rows) {
  for (int64_t step = 0; step < shard.steps(); ++step) {
    if (shard.chunks.empty() || shard.rows({shard.chunks.back().begin, step + 1}).size() > most_rows) {
      shard.chunks.push_back({step, step});
    }
    ++shard.chunks.back().end;
  }
}

}  // namespace

Schedule::Schedule(const Shape& shape, const int64_t* batch_lengths) {
  const auto length = [&](int64_t sequence) { return batch_lengths ? batch_lengths[sequence] : shape.steps; };
  std::vector<int64_t> by_length(shape.batch);
  std::iota(by_length.begin(), by_length.end(), 0);
  if (batch_lengths) {
    std::sort(by_length.begin(), by_length.end(),
              [&](int64_t a, int64_t b) { return length(a) != length(b) ? length(a) > length(b) : a < b; });
  }

  const double step_work = 4.0 * shape.units * (shape.inputs + shape.units) * shape.batch;
  threads = threads_for(step_work * shape.steps, kWorkPerThread);
  threads_per_shard = std::min(threads, threads_for(step_work, kWorkPerBarrier));
  const int64_t possible_shards = std::clamp<int64_t>(shape.batch / kLeastShardRows, 1, threads);
  const bool small = 4 * shape.units * (shape.inputs + shape.units) <= kMostShardedWeights;
  // Threads that split the units of a backward step take a panel each, of up to 64.
  const bool uses_as_many_threads = possible_shards >= std::min<int64_t>(threads_per_shard, shape.units / 64);
  shards.resize(small && uses_as_many_threads ? possible_shards : 1);

  for (size_t index = 0; index < shards.size(); ++index) {
    Shard& shard = shards[index];
    shard.slots.begin = sequences.size();
    // Dealt like cards, so that the shards get about the same number of rows.
    for (int64_t rank = index; rank < shape.batch; rank += shards.size()) {
      sequences.push_back(by_length[rank]);
      lengths.push_back(length(by_length[rank]));
    }
    shard.slots.end = sequences.size();

    shard.first_rows.push_back(rows);
    for (int64_t step = 0, live_end = shard.slots.end; step < lengths[shard.slots.begin]; ++step) {
      while (lengths[live_end - 1] <= step) --live_end;
      rows += live_end - shard.slots.begin;
      shard.first_rows.push_back(rows);
    }
    cut_into_chunks(shard, shards.size() == 1 ? kChunkRows : kShardChunkRows);
    for (const Range chunk : shard.chunks) chunk_rows = std::max(chunk_rows, shard.rows(chunk).size());
  }
}

}  // namespace kernels::lstm
