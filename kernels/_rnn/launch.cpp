#include "kernels/_rnn/launch.h"

#include <pthread.h>

#include "kernels/_runtime/simd/float_mode.h"

namespace kernels::rnn {
namespace {

using Clock = std::chrono::steady_clock;

// About a tenth of a millisecond on one core. Less does not repay waking a thread.
constexpr double kWorkPerWaking = 1 << 23;
constexpr auto kCrowdedFor = std::chrono::milliseconds(20);

constexpr double kWorkBetweenLooks = 1 << 22;

OpenMp openmp{};
std::atomic<int> calls_running{0};
std::atomic<Clock::time_point> last_end{}, last_overlap{};

// A forked child has none of its parent's threads, which OpenMP would wait for.
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { openmp = {}, calls_running = 0; });

// Judges from the calls around this one whether the pool's threads would pay. They are asleep unless calls follow
// each other closely; and when streams run in several threads, those have a better use for the cores.
class Traffic {
 public:
  explicit Traffic(const Schedule& schedule) : short_(schedule.work < kWorkPerWaking) {
    if (calls_running.fetch_add(1, std::memory_order_relaxed) > 0)
      last_overlap.store(start_, std::memory_order_relaxed);
  }
  ~Traffic() {
    calls_running.fetch_sub(1, std::memory_order_relaxed);
    last_end.store(Clock::now(), std::memory_order_relaxed);
  }

  bool favours_threads() const {
    if (!short_) return true;
    return start_ - last_overlap.load(std::memory_order_relaxed) > kCrowdedFor &&
           start_ - last_end.load(std::memory_order_relaxed) < kSpinTime;
  }

 private:
  bool short_;
  Clock::time_point start_ = Clock::now();
};

}  // namespace

void lend_openmp(OpenMp library) { openmp = library; }

int most_threads(const Caller& caller) {
  return caller.openmp_threads > 0 ? std::min(caller.openmp_threads, num_threads()) : num_threads();
}

bool launch(const Schedule& schedule, const Caller& caller, void (*job)(const void*, const Crews&),
            const void* context) {
  const double step_work = schedule.work / schedule.steps;
  Cancellation cancellation(caller.interrupted, caller.context,
                            std::clamp<double>(kWorkBetweenLooks / step_work, 1, 256));
  const int threads = std::min(schedule.threads, most_threads(caller));
  std::vector<Seat> seats(threads > 1 ? 2 * threads : 0);
  const auto member = [&](int rank, int size) {
    if (rank >= size) return;
    const FlushSubnormals flushing;
    const bool polls = rank == 0, sharded = schedule.shards.size() > 1;
    Crew all(rank, size, seats.data(), cancellation, polls), alone(0, 1, nullptr, cancellation, polls);
    Crew steppers(rank, std::min(size, schedule.steppers), seats.data() + seats.size() / 2, cancellation, polls);
    job(context, sharded ? Crews{all, alone, alone} : Crews{all, all, steppers});
  };

  if (threads == 1) {
    member(0, 1);
  } else if (caller.openmp_threads > 0 && openmp.parallel) {
    // All of them are started: asked for fewer, OpenMP would end the rest and have to create them again.
    auto guest = [&] { member(openmp.thread_number(), std::min(threads, openmp.thread_count())); };
    openmp.parallel([](void* run) { (*static_cast<decltype(guest)*>(run))(); }, &guest, caller.openmp_threads, 0);
  } else {
    const Traffic traffic(schedule);
    run_team(traffic.favours_threads() ? threads : 1, [&](const Team& team) { member(team.rank, team.size); });
  }
  return !cancellation.cancelled();
}

}  // namespace kernels::rnn
