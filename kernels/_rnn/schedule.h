// Where each step of each sequence lies in memory, and which threads work on it.
//
// Sequences take "slots" in order of falling length, so those that are live at a step are always the first
// few. Only live steps get a "row" in the buffers: padding is never read, and costs nothing.
#pragma once

#include <vector>

#include "kernels/_rnn/rnn.h"

namespace kernels::rnn {

// Some of the batch's sequences, which go through a layer with no regard to the others.
struct Shard {
  int64_t index;
  Range slots;
  std::vector<int64_t> first_rows;  // of each step, and one past the last
  std::vector<Range> chunks;        // runs of steps whose products with the input are taken together

  int64_t steps() const { return first_rows.size() - 1; }
  Range rows(Range steps) const { return {first_rows[steps.begin], first_rows[steps.end]}; }
  int64_t live(int64_t step) const { return step < 0 || step >= steps() ? 0 : first_rows[step + 1] - first_rows[step]; }
};

// What is in the weights' place when a pass starts.
enum class Pass { frozen, inference, training };

struct Schedule {
  Schedule(const Architecture& architecture, int64_t steps, int64_t batch, const int64_t* lengths, Pass pass,
           int element_bytes, int most_threads);

  bool in_order() const { return sequences.empty(); }  // all are as long as can be, and each is in its own slot
  int64_t sequence(int64_t slot) const { return in_order() ? slot : sequences[slot]; }
  int64_t length(int64_t slot) const { return in_order() ? steps : lengths[slot]; }

  int64_t steps, batch;
  std::vector<int64_t> sequences;  // each slot's index in the batch
  std::vector<int64_t> lengths;    // each slot's
  std::vector<Shard> shards;       // if several, each has one thread to itself
  int64_t rows = 0;
  int64_t chunk_rows = 0;  // the most in any chunk
  bool hoists_input;       // whether a chunk's product with the input is taken at once, rather than step by step
  double work;             // of the whole pass, in multiply-adds or what takes as long
  int threads;
  int steppers;                 // those threads of a shard that split its units, and meet after every step
  int step_parts;               // into how many tasks they cut a step
  bool recurrent_stays_cached;  // in the steppers' L2, from one step to the next
};

}  // namespace kernels::rnn
