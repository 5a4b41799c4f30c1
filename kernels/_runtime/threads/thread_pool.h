// One pool of threads for all kernels. Work given to it must not throw: allocate first.
#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "kernels/_runtime/export.h"
#include "kernels/_runtime/integers.h"

namespace kernels {

KERNELS_EXPORT int num_threads();
void set_num_threads(int count);

// Waking a sleeping thread takes tens of microseconds, so back-to-back calls are worth a short wait awake.
constexpr auto kSpinTime = std::chrono::microseconds(200);

// One turn of a loop that waits for another thread.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// One thread's view of the threads that run a job together.
struct Team {
  int rank;
  int size;
};

// A sleeping thread can take longer to wake than a job lasts. An excused one that has not started by the time
// the caller is done never runs the job, so that job must not count on every rank.
enum class Latecomers { kAwaited, kExcused };

KERNELS_EXPORT void run_team(int max_size, void (*job)(const void* context, const Team& team), const void* context,
                             Latecomers latecomers = Latecomers::kAwaited);

// Runs `job(team)` on up to `max_size` threads at once, the caller being rank 0, all in the caller's
// floating-point mode. The team may be smaller: it is the caller alone while another call has the pool.
template <class Job>
void run_team(int max_size, const Job& job, Latecomers latecomers = Latecomers::kAwaited) {
  const auto call = [](const void* context, const Team& team) { (*static_cast<const Job*>(context))(team); };
  run_team(max_size, call, &job, latecomers);
}

// Calls `task(i)` for each i below `count`. Threads take tasks as they finish, so a slow core does less.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  std::atomic<int64_t> next{0};
  const auto take_tasks = [&](const Team&) {
    for (int64_t i; (i = next.fetch_add(1, std::memory_order_relaxed)) < count;) task(i);
  };
  run_team(static_cast<int>(std::min<int64_t>(count, num_threads())), take_tasks, Latecomers::kExcused);
}

// Like `parallel_for`, but each thread starts with a range of tasks of its own, and only then helps the others.
// So calls over the same memory find it in the cache of the core that had it last.
template <class Task>
void parallel_shares(int64_t count, const Task& task) {
  if (count == 1) return task(0);
  constexpr int kMostShares = 64;
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  } shares[kMostShares];
  const int threads = static_cast<int>(std::min<int64_t>(count, num_threads()));
  const int share_count = std::min(threads, kMostShares);
  for (int i = 0; i < share_count; ++i) {
    shares[i].next.store(count * i / share_count, std::memory_order_relaxed);
    shares[i].end = count * (i + 1) / share_count;
  }
  const auto take_tasks = [&](const Team& team) {
    for (int turn = 0; turn < share_count; ++turn) {
      Share& share = shares[(team.rank + turn) % share_count];
      if (turn > 0 && share.next.load(std::memory_order_relaxed) >= share.end) continue;
      for (int64_t i; (i = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;) task(i);
    }
  };
  run_team(threads, take_tasks, Latecomers::kExcused);
}

}  // namespace kernels
