// Starts the threads of one pass. How many of the planned ones come changes no result.
#pragma once

#include "kernels/_rnn/schedule.h"

namespace kernels::rnn {

// One thread's view of the others.
struct Crews {
  Crew& all;
  Crew& shard;     // those that work on its shard
  Crew& steppers;  // those of them that take the steps

  template <class Job>
  void for_my_shards(const Schedule& schedule, const Job& job) const {
    const int64_t count = schedule.shards.size();
    for (int64_t index = count == 1 ? 0 : all.rank(); index < count; index += all.size()) job(schedule.shards[index]);
  }

  // Lets the shard's other threads wait for the steppers.
  void finish_steps() const {
    if (steppers.size() < shard.size()) shard.meet();
  }
};

// The entry points of the OpenMP library that a caller such as PyTorch has loaded. After each of its operations
// its threads spin for milliseconds, and ours would have to fight them for the cores.
struct OpenMp {
  void (*parallel)(void (*job)(void*), void* context, unsigned threads, unsigned flags);
  int (*thread_number)();
  int (*thread_count)();
};

void lend_openmp(OpenMp library);
int most_threads(const Caller& caller);

// Runs `job` on each thread, with subnormals flushed to zero. Returns false if the caller interrupted it.
bool launch(const Schedule& schedule, const Caller& caller, void (*job)(const void*, const Crews&),
            const void* context);

template <class Job>
bool launch(const Schedule& schedule, const Caller& caller, const Job& job) {
  return launch(
      schedule, caller, [](const void* job, const Crews& crews) { (*static_cast<const Job*>(job))(crews); }, &job);
}

}  // namespace kernels::rnn
