// Where each step of each sequence lies in memory, and which threads work on it.
//
// Sequences take "slots" in order of falling length, so those that are live at a step are always the first
// few. Only live steps get a "row" in the buffers: padding is never read, and costs nothing.
#pragma once

#include <vector>

#include "kernels/lstm/crew.h"
#include "kernels/lstm/lstm.h"

namespace kernels::lstm {

// Some of the batch's sequences, which go through a layer with no regard to the others.
struct Shard {
  Range slots;
  std::vector<int64_t> first_rows;  // of each step, and one past the last
  std::vector<Range> chunks;        // runs of steps whose products with the input are taken together

  int64_t steps() const { return first_rows.size() - 1; }
  Range rows(Range steps) const { return {first_rows[steps.begin], first_rows[steps.end]}; }
  int64_t live(int64_t step) const {
    return step < 0 || step >= steps() ? 0 : first_rows[step + 1] - first_rows[step];
  }
};

struct Schedule {
  Schedule(const Shape& shape, const int64_t* lengths);

  std::vector<int64_t> sequences;  // each slot's index in the batch
  std::vector<int64_t> lengths;    // each slot's
  std::vector<Shard> shards;
  int64_t rows = 0;
  int64_t chunk_rows = 0;  // the most in any chunk
  int threads;             // for work that needs no barrier
  int threads_per_shard;   // they split the units, and meet after every step

  // Calls `job(index of the shard, crew)` on every thread of every shard.
  template <class Job>
  void run(const Job& job) const {
    std::vector<Taken> taken(threads_per_shard);
    run_team(shards.size() == 1 ? threads_per_shard : threads, [&](const Team& team) {
      const Range mine = shards.size() == 1 ? Range{0, 1} : share(shards.size(), team);
      Crew crew(shards.size() == 1 ? team : Team{0, 1}, taken.data());
      for (int64_t shard = mine.begin; shard < mine.end; ++shard) job(shard, crew);
    });
  }
};

}  // namespace kernels::lstm
