// Takes elements through a phase, a tile at a time, on one thread.
#pragma once

#include <cstdint>
#include <vector>

#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/data/backends/native/code.h"
#include "kernels/data/backends/native/loops.h"
#include "kernels/data/backends/native/prefetcher.h"

namespace kernels {

// The elements of one leaf: in memory, or, without `data`, the int64 `start + i * step`.
struct Column {
  char* data;
  uint64_t start = 0, step = 0;
};

class alignas(64) Machine {
 public:
  // `columns` are the phase's sources, its targets, and the block's inputs.
  Machine(const Code& code, const Phase& phase, const std::vector<Column>& columns);

  // Reads `count` elements from `source` on, and writes those that pass from `target` on. Returns how many.
  // A phase that filters also notes how many pass in each tile.
  int64_t run(int64_t source, int64_t count, int64_t target, bool with_positions, int32_t* kept_in_tiles);

  uint32_t signals() const { return signals_; }

 private:
  void run_tile(int64_t source, int64_t count, int64_t target, bool with_positions);
  void run(const Strips& step);
  void run(const OneByOne& step);
  void run(const Gather& step);
  void run(const LookUp& step);
  void run(const Point& step);
  void run(const Number& step);
  void run(const Keep& step);

  void run_strip(const Instruction& instruction, int64_t size, int64_t first, int64_t items);
  void mask_inputs(const Instruction& instruction, const char* mask, const char* taken, char** operands, int64_t items);
  uint32_t call(const Instruction& instruction, char** operands, int64_t items);
  uint32_t call_own(const Instruction& instruction, char** operands, int64_t items);
  void prefetch_rows(const Operand& input, const int32_t* positions);
  void settle_flags();
  void count_up(char* out, uint64_t start, uint64_t step, int64_t items);

  char* address(const Operand& operand, int64_t index = 0) const {
    if (operand.period) index = operand.period == 1 ? 0 : index % operand.period;
    return areas_[operand.area] + operand.offset + index * operand.bytes;
  }
  // Room for a strip of any type: three for masked inputs, one for the mask, and one for a range.
  char* spare(int index) const { return areas_[kScratch] + phase_.scratch_bytes + index * spare_bytes_; }

  const Phase& phase_;
  const std::vector<Column>& columns_;
  const bool selects_;
  const bool reads_inputs_;  // and not what `select` has just written, which is still in the cache
  const NamedLoop* loops_;
  int64_t spare_bytes_;
  Buffer scratch_;
  std::vector<char*> areas_;
  std::vector<char> is_masked_;  // for each instruction: whether it has met a signal under its branch
  int64_t source_ = 0, count_ = 0;
  int64_t next_count_ = 0;  // of the next tile
  bool with_positions_ = false, has_unread_flags_ = false;
  uint32_t signals_ = 0;
  Prefetcher prefetcher_;
};

}  // namespace kernels
