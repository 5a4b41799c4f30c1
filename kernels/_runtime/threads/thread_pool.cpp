#include "kernels/_runtime/threads/thread_pool.h"

#include <pthread.h>
#include <sched.h>

#include <cfenv>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <system_error>
#include <thread>

namespace kernels {
namespace {

#if defined(__linux__)
int current_cpu() { return sched_getcpu(); }

// Linux may wake a thread on its waker's core, and keep two that yield to each other there while another is idle.
void step_aside_from(int cpu, int team_size) {
  cpu_set_t allowed;
  if (cpu < 0 || current_cpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  if (CPU_COUNT(&allowed) < team_size) return;
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) sched_setaffinity(0, sizeof allowed, &allowed);
}
#else
int current_cpu() { return -1; }
void step_aside_from(int, int) {}
#endif

// A counter that threads wait on: awake at first, then asleep.
class alignas(64) Signal {
 public:
  uint32_t value() const { return value_.load(); }

  void advance() {
    value_.fetch_add(1);
    if (sleepers_.load() == 0) return;
    { std::lock_guard<std::mutex> sleeper_is_waiting(mutex_); }
    changed_.notify_all();
  }

  void wait_past(uint32_t seen) {
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    do {
      for (int spin = 0; spin < 128; ++spin) {
        if (value() != seen) return;
        relax();
      }
      std::this_thread::yield();  // the thread that we wait for may need this very core
    } while (std::chrono::steady_clock::now() < deadline);

    std::unique_lock<std::mutex> lock(mutex_);
    sleepers_.fetch_add(1);
    changed_.wait(lock, [&] { return value() != seen; });
    sleepers_.fetch_sub(1);
  }

 private:
  std::atomic<uint32_t> value_{0};
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
};

class Pool {
 public:
  using Job = void (*)(const void*, const Team&);

  bool try_run(int size, Job job, const void* context, Latecomers latecomers) {
    if (in_use_.exchange(true, std::memory_order_acquire)) return false;
    size = hire(size - 1) + 1;
    job_ = job;
    context_ = context;
    size_.store(size, std::memory_order_relaxed);
    callers_cpu_.store(current_cpu(), std::memory_order_relaxed);
    std::fegetenv(&floating_point_mode_);
    for (int i = 0; i < size - 1; ++i) {
      workers_[i].has_offer.store(true, std::memory_order_release);
      workers_[i].start.advance();
    }
    job(context, Team{0, size});
    int excused = 0;
    if (latecomers == Latecomers::kExcused) {
      for (int i = 0; i < size - 1; ++i) excused += workers_[i].has_offer.exchange(false);
    }
    barrier(size, 1 + excused);
    in_use_.store(false, std::memory_order_release);
    return true;
  }

 private:
  struct Worker {
    Signal start;
    std::atomic<bool> has_offer{false};  // the worker takes it, or the caller takes it back
  };

  void barrier(int size, int arriving = 1) {
    const uint32_t round = released_.value();
    if (arrived_.fetch_add(arriving) + arriving < size) return released_.wait_past(round);
    arrived_.store(0);
    released_.advance();
  }

  // How many of the `wanted` workers there are, after starting those that the system allows.
  int hire(int wanted) {
    while (static_cast<int>(workers_.size()) < wanted) {
      Worker* worker = &workers_.emplace_back();
      try {
        std::thread(&Pool::serve, this, worker, static_cast<int>(workers_.size())).detach();
      } catch (const std::system_error&) {
        workers_.pop_back();
        return static_cast<int>(workers_.size());
      }
    }
    return wanted;
  }

  [[noreturn]] void serve(Worker* worker, int rank) {
    for (uint32_t seen = 0;;) {
      worker->start.wait_past(seen);
      seen = worker->start.value();
      step_aside_from(callers_cpu_.load(std::memory_order_relaxed), size_.load(std::memory_order_relaxed));
      if (!worker->has_offer.exchange(false)) continue;
      const Team team{rank, size_.load(std::memory_order_relaxed)};
      std::fesetenv(&floating_point_mode_);
      job_(context_, team);
      barrier(team.size);
    }
  }

  std::atomic<bool> in_use_{false};
  std::deque<Worker> workers_;
  Job job_ = nullptr;
  const void* context_ = nullptr;
  std::atomic<int> size_{1}, callers_cpu_{-1};  // an excused worker reads them while the next call begins
  std::fenv_t floating_point_mode_;
  alignas(64) std::atomic<int> arrived_{0};
  Signal released_;
};

// Never destroyed: its threads outlive `main`. A forked child has none of them, so it starts a new pool.
Pool* pool = new Pool;
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { pool = new Pool; });

std::atomic<int> thread_count{1};

}  // namespace

int num_threads() { return thread_count.load(std::memory_order_relaxed); }
void set_num_threads(int count) { thread_count.store(count, std::memory_order_relaxed); }

void run_team(int max_size, void (*job)(const void*, const Team&), const void* context, Latecomers latecomers) {
  const int size = std::min(max_size, num_threads());
  if (size <= 1 || !pool->try_run(size, job, context, latecomers)) job(context, Team{0, 1});
}

}  // namespace kernels
