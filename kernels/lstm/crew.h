// Shares rounds of tasks among a team. Cores are rarely equally fast (one may have a busy hyperthread beside it,
// or be an efficiency core), and at a barrier the slowest would set the pace.
#pragma once

#include <atomic>

#include "kernels/_runtime/gemm/matrix.h"

namespace kernels::lstm {

// The `index`th of `range`, counted from its start or its end.
inline int64_t nth(Range range, int64_t index, bool from_end) {
  return from_end ? range.end - 1 - index : range.begin + index;
}

// How many of a member's tasks have been taken. Rounds use the two counts in turn, so one can be reset in peace.
struct alignas(64) Taken {
  std::atomic<int64_t> count[2] = {0, 0};
};

class Crew {
 public:
  Crew(const Team& team, Taken* taken) : team_(team), taken_(taken) {}

  const Team& team() const { return team_; }

  // How many tasks to cut a large job into, so that the members finish it at about the same time.
  int parts() const { return team_.size == 1 ? 1 : 12 * team_.size; }

  // Every member calls this, and it returns when all `count` tasks are done. A member starts with its own share,
  // whose data is in its cache from the round before, and then helps the others. A share may be taken from its end.
  template <class Task>
  void round(int64_t count, const Task& task, bool from_end = false) {
    if (team_.size == 1) {
      for (int64_t i = 0; i < count; ++i) task(nth({0, count}, i, from_end));
      return;
    }
    turn_ ^= 1;
    taken_[team_.rank].count[turn_ ^ 1].store(0, std::memory_order_relaxed);
    for (int offset = 0; offset < team_.size; ++offset) {
      const int owner = (team_.rank + offset) % team_.size;
      const Range tasks = piece(count, owner, team_.size);
      std::atomic<int64_t>& taken = taken_[owner].count[turn_];
      while (taken.load(std::memory_order_relaxed) < tasks.size()) {
        const int64_t i = taken.fetch_add(1, std::memory_order_relaxed);
        if (i < tasks.size()) task(nth(tasks, i, from_end));
      }
    }
    team_.barrier();
  }

 private:
  Team team_;
  Taken* taken_;  // one a member
  int turn_ = 0;
};

}  // namespace kernels::lstm
