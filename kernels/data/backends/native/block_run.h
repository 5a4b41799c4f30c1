// One run of a stage's code over a block, shared among threads. The results do not depend on how many there are.
#pragma once

#include <cstdint>
#include <deque>
#include <vector>

#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/data/backends/native/machine.h"

namespace kernels {

class BlockRun {
 public:
  BlockRun(const Code& code, std::vector<Column> inputs, int64_t length);

  // Returns how many elements pass the filters.
  int64_t select();
  // Writes the first `count` of those.
  void finish(const std::vector<Column>& outputs, int64_t count);
  // How many inputs it takes to get that many. Call it last.
  int64_t inputs_for(int64_t count);

  uint32_t signals() const { return signals_; }

 private:
  bool filters() const { return !code_.select.steps.empty(); }
  std::deque<Machine> machines(const Phase& phase, const std::vector<Column>& columns, int64_t elements) const;

  // A stretch of the block. What passes is packed at the start of its share of the staging columns.
  struct Task {
    int64_t kept = 0, first_result = 0;
    int rank = 0;  // of the thread that has it in its cache
  };

  const Code& code_;
  std::vector<Column> inputs_;
  int64_t length_, task_length_ = 0;
  std::vector<Task> tasks_;
  std::vector<int32_t> kept_in_tiles_;
  std::deque<Buffer> staging_;
  std::vector<Column> select_columns_;  // the inputs, the staging columns, and the inputs again
  uint32_t signals_ = 0;
};

}  // namespace kernels
