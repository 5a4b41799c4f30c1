#include "kernels/data/backends/native/block_run.h"

#include <algorithm>
#include <atomic>

#include "kernels/_runtime/threads/thread_pool.h"

namespace kernels {
namespace {

constexpr double kNanosecondsForAThread = 8000;  // less does not repay starting one, even if it is awake
constexpr double kNanosecondsForATask = 4000;

// Several for each thread, and if there is enough, long enough for prefetching to get going.
int64_t task_length(const Phase& phase, int64_t elements) {
  const int64_t shortest = round_up(1 + static_cast<int64_t>(kNanosecondsForATask / phase.nanoseconds), phase.tile);
  return shortest * std::clamp<int64_t>(elements / shortest / (4 * num_threads()), 1, 8);
}

std::vector<Column> joined(std::vector<Column> all, const std::vector<Column>& targets, const std::vector<Column>& inputs) {
  all.insert(all.end(), targets.begin(), targets.end());
  all.insert(all.end(), inputs.begin(), inputs.end());
  return all;
}

}  // namespace

BlockRun::BlockRun(const Code& code, std::vector<Column> inputs, int64_t length)
    : code_(code), inputs_(std::move(inputs)), length_(length) {}

std::deque<Machine> BlockRun::machines(const Phase& phase, const std::vector<Column>& columns, int64_t elements) const {
  const double worthwhile = std::min<double>(elements, elements * phase.nanoseconds / kNanosecondsForAThread);
  std::deque<Machine> machines;
  for (int rank = 0; rank < std::clamp<double>(worthwhile - 0.99, 1, num_threads()); ++rank) {
    machines.emplace_back(code_, phase, columns);
  }
  return machines;
}

int64_t BlockRun::select() {
  if (!filters()) return length_;
  const Phase& phase = code_.select;
  task_length_ = task_length(phase, length_);
  tasks_.resize(ceil_div(length_, task_length_));
  kept_in_tiles_.resize(ceil_div(length_, phase.tile));
  std::vector<Column> staged;
  for (const int64_t bytes : phase.target_bytes) {
    staged.push_back({staging_.emplace_back(length_ * bytes).data<char>()});
  }
  select_columns_ = joined(inputs_, staged, inputs_);

  std::deque<Machine> team = machines(phase, select_columns_, length_);
  std::atomic<size_t> next{0};
  const auto take_tasks = [&](const Team& member) {
    for (size_t index; (index = next.fetch_add(1, std::memory_order_relaxed)) < tasks_.size();) {
      const int64_t start = index * task_length_, count = std::min(task_length_, length_ - start);
      int32_t* kept_in_tiles = &kept_in_tiles_[start / phase.tile];
      tasks_[index] = {team[member.rank].run(start, count, start, code_.reads_positions, kept_in_tiles), 0, member.rank};
    }
  };
  run_team(team.size(), take_tasks, Latecomers::kExcused);
  for (const Machine& machine : team) signals_ |= machine.signals();
  int64_t total = 0;
  for (Task& task : tasks_) task.first_result = total, total += task.kept;
  return total;
}

void BlockRun::finish(const std::vector<Column>& outputs, int64_t count) {
  const Phase& phase = code_.finish;
  std::vector<Column> sources = inputs_;
  if (filters()) {
    const auto staged = select_columns_.begin() + inputs_.size();
    sources.assign(staged, staged + staging_.size());
  } else {
    tasks_ = {{count, 0, 0}};
  }
  const std::vector<Column> columns = joined(sources, outputs, inputs_);
  std::deque<Machine> team = machines(phase, columns, count);

  // A thread starts with what it selected, and then helps the others.
  struct Piece {
    int64_t source, count, target;
  };
  struct alignas(64) Queue {
    std::vector<Piece> pieces;
    std::atomic<size_t> next{0};
  };
  std::vector<Queue> queues(team.size());
  const int64_t longest = task_length(phase, count);
  for (size_t index = 0; index < tasks_.size(); ++index) {
    const Task& task = tasks_[index];
    const int64_t wanted = std::min(task.kept, count - task.first_result);
    for (int64_t first = 0; first < wanted; first += longest) {
      const size_t rank = tasks_.size() > 1 ? task.rank % team.size() : first * team.size() / wanted;
      const int64_t source = index * task_length_ + first;
      queues[rank].pieces.push_back({source, std::min(longest, wanted - first), task.first_result + first});
    }
  }
  const auto take_pieces = [&](const Team& member) {
    for (size_t turn = 0; turn < queues.size(); ++turn) {
      Queue& queue = queues[(member.rank + turn) % queues.size()];
      for (size_t index; (index = queue.next.fetch_add(1, std::memory_order_relaxed)) < queue.pieces.size();) {
        const Piece piece = queue.pieces[index];
        team[member.rank].run(piece.source, piece.count, piece.target, false, nullptr);
      }
    }
  };
  run_team(team.size(), take_pieces, Latecomers::kExcused);
  for (const Machine& machine : team) signals_ |= machine.signals();
}

int64_t BlockRun::inputs_for(int64_t count) {
  if (!filters() || count == 0) return count;
  int64_t first = 0;
  for (const int32_t* kept = kept_in_tiles_.data(); *kept < count; first += code_.select.tile) count -= *kept++;
  Machine(code_, code_.select, select_columns_).run(first, std::min(code_.select.tile, length_ - first), 0, true, nullptr);
  return staging_[0].data<int32_t>()[count - 1] + 1;
}

}  // namespace kernels
