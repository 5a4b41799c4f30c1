// One pool of threads for all kernels. Work given to it must not throw: allocate first.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "kernels/_runtime/export.h"

namespace kernels {

KERNELS_EXPORT int num_threads();
void set_num_threads(int count);

// One thread's view of the threads that run a job together.
struct Team {
  int rank;
  int size;
  // Returns once every member has called it; what they wrote before it is then visible.
  KERNELS_EXPORT void barrier() const;
};

KERNELS_EXPORT void run_team(int max_size, void (*job)(const void* context, const Team& team), const void* context);

// Runs `job(team)` on up to `max_size` threads at once, the caller being rank 0, all in the caller's
// floating-point mode. The team may be smaller: it is the caller alone while another call has the pool.
template <class Job>
void run_team(int max_size, const Job& job) {
  run_team(
      max_size, [](const void* context, const Team& team) { (*static_cast<const Job*>(context))(team); }, &job);
}

// Calls `task(i)` for each i below `count`. Threads take tasks as they finish, so a slow core does less.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  std::atomic<int64_t> next{0};
  run_team(static_cast<int>(std::min<int64_t>(count, num_threads())), [&](const Team&) {
    for (int64_t i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) task(i);
  });
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace kernels
