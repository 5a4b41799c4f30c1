// Shares rounds of tasks among threads that meet after each round, which may be every microsecond.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

#include "kernels/_runtime/gemm/matrix.h"

namespace kernels {

// Lets a long job be cancelled. Only the thread that started the job polls.
class Cancellation {
 public:
  using Ask = bool (*)(void* context);

  // `ask` may be null, for never. The clock is read once in `tasks_between_looks` tasks.
  Cancellation(Ask ask, void* context, int tasks_between_looks)
      : ask_(ask), context_(context), period_(tasks_between_looks), countdown_(period_) {}

  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

  void poll() {
    if (--countdown_ <= 0) look();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kBetweenAsks = std::chrono::milliseconds(100);  // asking may mean a wait for Python's lock

  __attribute__((noinline)) void look() {
    countdown_ = period_;
    if (!ask_ || cancelled()) return;
    if (due_ != Clock::time_point{}) {
      if (Clock::now() < due_) return;
      cancelled_.store(ask_(context_), std::memory_order_relaxed);
    }
    due_ = Clock::now() + kBetweenAsks;
  }

  alignas(64) std::atomic<bool> cancelled_{false};
  alignas(64) Ask ask_;
  void* context_;
  int period_, countdown_;
  Clock::time_point due_{};
};

// What the others see of one member.
struct Seat {
  alignas(64) std::atomic<uint32_t> meetings{0};
  // How many of its tasks have been taken. Rounds use the two counts in turn, so one can be reset in peace.
  alignas(64) std::atomic<int64_t> taken[2] = {0, 0};
};

class Crew {
 public:
  // A thread whose `rank` is not below `size` is no member, and its rounds return at once.
  Crew(int rank, int size, Seat* seats, Cancellation& cancellation, bool polls)
      : rank_(rank), size_(size), seats_(seats), cancellation_(cancellation), polls_(polls) {}

  int rank() const { return rank_; }
  int size() const { return size_; }

  // How many tasks to cut a large job into, so that the members finish it at about the same time.
  int parts() const { return size_ == 1 ? 1 : 12 * size_; }

  // Returns once every member has called it; what they wrote before is then visible. Each writes its own cache
  // line and reads the others', which is one transfer between cores where a shared counter would be three.
  void meet() {
    if (size_ == 1 || rank_ >= size_) return;
    seats_[rank_].meetings.store(++meetings_, std::memory_order_release);
    for (int other = 0; other < size_; ++other) {
      for (unsigned spins = 1; seats_[other].meetings.load(std::memory_order_acquire) == meetings_ - 1; ++spins) {
        spins % 256 ? relax() : std::this_thread::yield();  // the one that we wait for may need this very core
      }
    }
  }

  // Every member calls this, and it returns when all `count` tasks are done, or have been skipped on cancellation.
  // A member starts with its own share, whose data is in its cache from the round before. Then it helps the
  // others, since cores are rarely equally fast. A share may be taken from its end.
  template <class Task>
  void round(int64_t count, const Task& task, bool from_end = false) {
    share(count, [](const void* task, int64_t index) { (*static_cast<const Task*>(task))(index); }, &task, from_end);
  }

 private:
  void share(int64_t count, void (*task)(const void*, int64_t), const void* context, bool from_end) {
    if (rank_ >= size_) return;
    const auto run = [&](int64_t index) {
      if (polls_) cancellation_.poll();
      if (!cancellation_.cancelled()) task(context, index);
    };
    if (size_ == 1) {
      for (int64_t i = 0; i < count; ++i) run(nth({0, count}, i, from_end));
    } else if (count <= size_) {
      if (rank_ < count) run(rank_);
    } else {
      turn_ ^= 1;
      seats_[rank_].taken[turn_ ^ 1].store(0, std::memory_order_relaxed);
      for (int offset = 0; offset < size_; ++offset) {
        const int owner = (rank_ + offset) % size_;
        const Range tasks = piece(count, owner, size_);
        std::atomic<int64_t>& taken = seats_[owner].taken[turn_];
        while (taken.load(std::memory_order_relaxed) < tasks.size()) {
          const int64_t i = taken.fetch_add(1, std::memory_order_relaxed);
          if (i < tasks.size()) run(nth(tasks, i, from_end));
        }
      }
    }
    meet();
  }

  int rank_, size_;
  Seat* seats_;
  Cancellation& cancellation_;
  bool polls_;
  int turn_ = 0;
  uint32_t meetings_ = 0;
};

}  // namespace kernels
