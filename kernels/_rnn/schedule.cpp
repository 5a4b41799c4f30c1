#include "kernels/_rnn/schedule.h"

#include <algorithm>
#include <numeric>

#include "kernels/_runtime/memory/cache.h"

namespace kernels::rnn {
namespace {

constexpr int64_t kChunkRows = 512;
constexpr int64_t kShardChunkRows = 128;  // a shard's gates then stay in its core's L2, beside the weights

// Work that repays starting a thread that is awake, meeting the others, and taking a task from a shared count.
constexpr int64_t kWorkPerThread = 3 << 16;
constexpr int64_t kWorkPerMeeting = 1 << 16;
constexpr int64_t kWorkPerTask = 1 << 19;

// Reading a weight from L2 takes as long as this many multiply-adds.
constexpr double kRowsPerRead = 2;

// With this many rows a step, the input's weights are worth reading at every step, and its product stays in L1.
constexpr int64_t kLeastUnhoistedRows = 24;

// Each shard reads all the weights at every step, and in training sums a gradient for them. So they must be near
// the size of L2, and meet enough rows to be worth loading.
constexpr int64_t kMostShardedBytes = 2 << 20;
constexpr int64_t kLeastShardRows = 4;

// A thread that splits the units gets at least this many, which make a few vectors.
constexpr int64_t kLeastUnits = 32;

int count_for(double work, double work_for_each, int64_t most) {
  return static_cast<int>(std::clamp<double>(work / work_for_each, 1, std::max<int64_t>(most, 1)));
}

// Into about equal chunks, so that the last is not too thin to repay reading the weights.
void cut_into_chunks(Shard& shard, int64_t most_rows) {
  for (int64_t step = 0; step < shard.steps();) {
    const int64_t left = shard.rows({step, shard.steps()}).size(), even = ceil_div(left, ceil_div(left, most_rows));
    Range chunk{step, step + 1};
    while (chunk.end < shard.steps() && shard.rows(chunk).size() < even &&
           shard.rows({step, chunk.end + 1}).size() <= most_rows) {
      ++chunk.end;
    }
    shard.chunks.push_back(chunk);
    step = chunk.end;
  }
}

}  // namespace

Schedule::Schedule(const Architecture& architecture, int64_t steps, int64_t batch, const int64_t* batch_lengths,
                   Pass pass, int element_bytes, int most_threads)
    : steps(steps), batch(batch) {
  const int64_t longest = batch_lengths ? *std::max_element(batch_lengths, batch_lengths + batch) : steps;
  const double all_rows = batch_lengths ? std::accumulate(batch_lengths, batch_lengths + batch, 0.0) : steps * batch;
  const double step_rows = all_rows / std::max<int64_t>(longest, 1);
  const auto weights_of = [&](int parameter, int64_t sweep) {
    return element_bytes / 4.0 * architecture.extent(parameter, sweep).size();
  };
  const double recurrent = weights_of(kRecurrent, 0) + weights_of(kProjection, 0);
  const double first_input = weights_of(kInput, 0), last_input = weights_of(kInput, architecture.sweeps() - 1);
  const double weights = architecture.directions * (first_input + (architecture.layers - 1) * last_input) +
                         architecture.sweeps() * recurrent;
  const double largest_layer = std::max(first_input, last_input) + recurrent;

  work = weights * longest * std::max(step_rows, kRowsPerRead);
  threads = count_for(work, kWorkPerThread, most_threads);
  const int unit_sharers = count_for(architecture.units, kLeastUnits, threads);
  const int64_t possible_shards = count_for(batch, kLeastShardRows, threads);
  const bool reuses_weights = pass == Pass::frozen || longest > 1;
  const bool small = 4 * (longest > 1 ? largest_layer : weights) <= kMostShardedBytes;
  // What a thread reads again and again should stay in its own L2, and splitting the units gives it less to keep.
  const double cached_weights = 0.75 * second_level_cache_bytes() / 4;
  const bool fits = (longest > 1 ? recurrent : weights) <= cached_weights;
  shards.resize(small && reuses_weights && (fits ? 2 : 1) * possible_shards > unit_sharers ? possible_shards : 1);

  const bool alone = shards.size() > 1;
  hoists_input = longest > 1 && (step_rows < kLeastUnhoistedRows * shards.size() || (!alone && unit_sharers < threads));
  const double step_work =
      (hoists_input ? recurrent : weights / architecture.sweeps()) * std::max(step_rows, kRowsPerRead);
  // With int8 weights, about half of a small step is the cell and the rounding, which do not shrink with them.
  steppers = alone ? 1 : count_for(element_bytes == 1 ? 2 * step_work : step_work, kWorkPerMeeting, unit_sharers);
  step_parts = steppers == 1 ? 1 : steppers * count_for(step_work / steppers, kWorkPerTask, 16);
  recurrent_stays_cached = recurrent / steppers <= cached_weights;
  if (alone) threads = shards.size();

  std::vector<int64_t> by_length(batch_lengths ? batch : 0);
  std::iota(by_length.begin(), by_length.end(), 0);
  std::stable_sort(by_length.begin(), by_length.end(),
                   [&](int64_t a, int64_t b) { return batch_lengths[a] > batch_lengths[b]; });
  for (int64_t index = 0, count = shards.size(), slot = 0; index < count; ++index) {
    Shard& shard = shards[index];
    shard.index = index;
    shard.slots = {slot, slot + ceil_div(batch - index, count)};
    slot = shard.slots.end;
    // Dealt like cards, so that the shards get about the same number of rows.
    for (size_t rank = index; rank < by_length.size(); rank += count) {
      sequences.push_back(by_length[rank]);
      lengths.push_back(batch_lengths[by_length[rank]]);
    }

    shard.first_rows.reserve(length(shard.slots.begin) + 1);
    shard.first_rows.push_back(rows);
    for (int64_t step = 0, live_end = shard.slots.end; step < length(shard.slots.begin); ++step) {
      while (length(live_end - 1) <= step) --live_end;
      rows += live_end - shard.slots.begin;
      shard.first_rows.push_back(rows);
    }
    cut_into_chunks(shard, alone ? kShardChunkRows : kChunkRows);
    for (const Range chunk : shard.chunks) chunk_rows = std::max(chunk_rows, shard.rows(chunk).size());
  }
}

}  // namespace kernels::rnn
