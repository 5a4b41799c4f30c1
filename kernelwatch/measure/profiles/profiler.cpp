// Records the stacks of all threads at the same ticks of the wall clock; standalone/profiler.py drives it.
//
// Each thread has a timer of its own, so one that waits is seen too. CPU-time timers would miss it, and they
// fire only at the kernel's own tick.
#if defined(__linux__) && (defined(__x86_64__) || defined(__aarch64__))

#include <dirent.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <mutex>
#include <utility>

#include "kernelwatch/measure/profiles/interruption.h"
#include "kernelwatch/measure/profiles/python_frames.h"

#define EXPORTED __attribute__((visibility("default")))

extern "C" {
EXPORTED volatile int profiler_is_recording = 0;
}

namespace profiler {
namespace {

constexpr int kMostThreads = 1024, kMostFrames = 128;
constexpr size_t kLogWords = 1 << 24;
constexpr int64_t kSecond = 1'000'000'000;
// Waking a thread costs about 10 µs, so a crowd of them is sampled at fewer ticks.
constexpr int kThreadsForACore = 4;
// New threads are looked for at every tick for a while after one has appeared, and otherwise now and then.
constexpr int kAlertTicks = 400, kIdleStride = 13;

enum State { kWorking, kBlocked, kSpinning };

// In the log, the frames that are in use follow the other fields: native ones first, and innermost first.
struct Sample {
  uintptr_t words, is_caller, last_tick, ticks, ticks_on_core, state, native_frames;
  uintptr_t frames[2 * kMostFrames];
};
constexpr int kHeaderWords = offsetof(Sample, frames) / sizeof(uintptr_t);

// No thread_local: in a library that was loaded late, its first use allocates, which a handler must not.
struct Thread {
  std::atomic<pid_t> id;  // 0 in a free slot
  int timer;
  bool is_listed;
  bool is_new;  // it began during this turn, and may have worked for some ticks before it was found
  int64_t tick, cpu_time, waits;  // at its last sample
  sigjmp_buf* volatile escape;
};

Thread threads[kMostThreads];
std::mutex threads_mutex;
DIR* task_folder;
pid_t caller, scout;
bool is_running;
int64_t period, stride = 1;
int cores = 1;
std::atomic<int64_t> alert_until;

uintptr_t* log_start;
std::atomic<size_t> log_words;

uintptr_t (*thread_state)();
uintptr_t interpreter_loop;
FrameLayout layout;
struct sigaction former_actions[2];

pid_t thread_id() { return syscall(SYS_gettid); }

int64_t now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_gettime(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

timespec as_timespec(int64_t time) { return {time / kSecond, time % kSecond}; }

Thread* find_thread(pid_t id) {
  for (Thread& thread : threads) {
    if (thread.id == id) return &thread;
  }
  return nullptr;
}

// A stack can be caught half built, so a fault while reading it ends only the reading.
template <typename Read>
bool try_reading(Thread& thread, Read read) {
  sigjmp_buf escape;
  if (sigsetjmp(escape, 0)) {
    thread.escape = nullptr;
    return false;
  }
  thread.escape = &escape;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  read();
  std::atomic_signal_fence(std::memory_order_seq_cst);
  thread.escape = nullptr;
  return true;
}

void on_fault(int number, siginfo_t* details, void* context) {
  if (Thread* thread = find_thread(thread_id()); thread && thread->escape) siglongjmp(*thread->escape, 1);
  const struct sigaction& former = former_actions[number == SIGBUS];
  if (former.sa_flags & SA_SIGINFO) return former.sa_sigaction(number, details, context);
  sigaction(number, &former, nullptr);
  raise(number);
}

struct Unwinding {
  Sample& sample;
  bool can_finish_wait = false, is_in_select = false;
};

// Keeps the frames from the interrupted one up to the interpreter's loop, where Python's own take over.
_Unwind_Reason_Code add_frame(_Unwind_Context* frame, void* argument) {
  auto& [sample, can_finish_wait, is_in_select] = *static_cast<Unwinding*>(argument);
  int is_interrupted = 0;
  const uintptr_t address = _Unwind_GetIPInfo(frame, &is_interrupted), function = _Unwind_GetRegionStart(frame);
  if (!sample.native_frames && !is_interrupted) return _URC_NO_REASON;
  if (!address || function == interpreter_loop || sample.native_frames == kMostFrames) return _URC_END_OF_STACK;
  can_finish_wait |= Interruption::can_finish(function);
  is_in_select |= Interruption::is_select(function);
  sample.frames[sample.native_frames++] = address - !is_interrupted;  // a return address may be another's first
  return _URC_NO_REASON;
}

void append(const Sample& sample) {
  const size_t start = log_words.fetch_add(sample.words);
  if (start + sample.words > kLogWords) return;
  std::memcpy(log_start + start + 1, &sample.is_caller, (sample.words - 1) * sizeof(uintptr_t));
  __atomic_store_n(log_start + start, sample.words, __ATOMIC_RELEASE);
}

// A signal that comes late finds the thread where it has been all along, so it stands for each tick since.
void take_sample(Thread& thread, Interruption interruption) {
  const int64_t tick = now() / period, cpu_time = now(CLOCK_THREAD_CPUTIME_ID);
  const int64_t on_core = cpu_time - thread.cpu_time;
  const int64_t ticks = std::max(tick - thread.tick, thread.is_new * on_core / period);
  thread.tick = tick, thread.cpu_time = cpu_time, thread.is_new = false;
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  // It may instead have lost its core to another process, on its way out of the kernel.
  const bool has_waited = std::exchange(thread.waits, usage.ru_nvcsw) != usage.ru_nvcsw;

  Sample sample;
  sample.is_caller = thread.id == caller, sample.last_tick = tick, sample.ticks = ticks;
  sample.ticks_on_core = ticks <= stride ? ticks : std::min(ticks, (on_core + period / 2) / period);
  sample.state = kWorking, sample.native_frames = 0;
  bool was_cut_short = false;
  try_reading(thread, [&] {
    was_cut_short = interruption.was_cut_short();
    const bool was_away = interruption.is_after_system_call() && has_waited && 2 * on_core < ticks * period;
    if (interruption.was_spinning()) sample.state = kSpinning;
    if (interruption.was_blocked() || was_away) sample.state = kBlocked;
  });

  const bool is_wanted = profiler_is_recording && ticks > 0;
  Unwinding unwinding{sample};
  if (is_wanted || was_cut_short) try_reading(thread, [&] { _Unwind_Backtrace(add_frame, &unwinding); });
  uintptr_t* codes = sample.frames + sample.native_frames;
  if (is_wanted && try_reading(thread, [&] {
        sample.words = kHeaderWords + sample.native_frames + layout.walk(thread_state(), codes, kMostFrames);
      })) {
    append(sample);
  }
  if (was_cut_short && unwinding.can_finish_wait) interruption.finish_wait();
  if (was_cut_short && unwinding.is_in_select) interruption.finish_select();
}

void on_tick(int, siginfo_t*, void* context) {
  const int former_errno = errno;
  if (Thread* thread = find_thread(thread_id())) take_sample(*thread, Interruption(context));
  errno = former_errno;
}

void handle(int number, void (*handler)(int, siginfo_t*, void*), int flags, struct sigaction* former) {
  struct sigaction action = {};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | flags;
  sigaction(number, &action, former);
}

// The timers' system calls are made directly, since older C libraries keep their wrappers in librt.
void set_timer(const Thread& thread, int64_t first_tick) {
  const itimerspec times = {as_timespec(stride * period), as_timespec(first_tick * period)};
  syscall(SYS_timer_settime, thread.timer, TIMER_ABSTIME, &times, nullptr);
}

void start_timer(Thread& thread, bool at_once) {
  thread.tick = (now() / period / stride - at_once) * stride;
  set_timer(thread, thread.tick + stride);
}

Thread* add_thread(pid_t id) {
  sigevent event = {};
  event.sigev_notify = SIGEV_THREAD_ID, event.sigev_signo = SIGPROF, event._sigev_un._tid = id;
  Thread* thread = find_thread(0);
  if (!thread || syscall(SYS_timer_create, CLOCK_MONOTONIC, &event, &thread->timer)) return nullptr;
  thread->cpu_time = thread->waits = 0, thread->is_new = is_running, thread->id = id;
  alert_until = now() / period + kAlertTicks * (id != caller);
  if (is_running) start_timer(*thread, /*at_once=*/true);
  return thread;
}

// Returns how many threads there are.
int list_threads() {
  rewinddir(task_folder);
  while (const dirent* entry = readdir(task_folder)) {
    const pid_t id = std::atoi(entry->d_name);
    if (!id || id == scout) continue;
    Thread* thread = find_thread(id);
    if (thread || (thread = add_thread(id))) thread->is_listed = true;
  }
  int count = 0;
  for (Thread& thread : threads) {
    if (!thread.id) continue;
    count += thread.is_listed;
    if (!thread.is_listed) syscall(SYS_timer_delete, thread.timer), thread.id = 0;
    thread.is_listed = false;
  }
  return count;
}

void* look_for_threads(void* started) {
  scout = thread_id();
  static_cast<std::atomic<bool>*>(started)->store(true);
  for (;;) {
    const int64_t tick = now() / period;
    const timespec next = as_timespec((tick + (tick < alert_until ? 1 : kIdleStride)) * period);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, nullptr);
    std::lock_guard lock(threads_mutex);
    if (is_running) list_threads();
  }
}

bool start_scout() {
  sigset_t all, former;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &former);  // it must not take a signal that is meant for the benchmark
  pthread_t handle;
  std::atomic<bool> started{false};
  const bool exists = pthread_create(&handle, nullptr, look_for_threads, &started) == 0;
  pthread_sigmask(SIG_SETMASK, &former, nullptr);
  while (exists && !started) sched_yield();
  return exists;
}

bool find_layout(Thread& thread, const uintptr_t* known_codes) {
  return layout.find([&](int depth) {
    uintptr_t codes[FrameLayout::kKnownFrames] = {};
    return try_reading(thread, [&] { layout.walk(thread_state(), codes, depth); }) &&
           std::equal(codes, codes + depth, known_codes);
  });
}

}  // namespace

extern "C" {

// Once in a process, from the thread that will make the calls, whose innermost Python frames run `known_codes`.
// Returns what stands in the way, or null.
EXPORTED const char* profiler_open(int64_t nanoseconds, uintptr_t (*state)(), uintptr_t loop,
                                   const uintptr_t* known_codes) {
  period = nanoseconds, thread_state = state, interpreter_loop = loop, caller = thread_id();
  if (cpu_set_t allowed; sched_getaffinity(0, sizeof allowed, &allowed) == 0) cores = CPU_COUNT(&allowed);
  void* memory = mmap(nullptr, kLogWords * sizeof(uintptr_t), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return "there is no memory for the samples";
  log_start = static_cast<uintptr_t*>(memory);
  if (!(task_folder = opendir("/proc/self/task"))) return "/proc does not list the threads";
  Thread* thread = add_thread(caller);
  if (!thread) return "the system gives no timer";

  handle(SIGSEGV, on_fault, SA_NODEFER | SA_ONSTACK, &former_actions[0]);
  handle(SIGBUS, on_fault, SA_NODEFER | SA_ONSTACK, &former_actions[1]);
  handle(SIGPROF, on_tick, SA_RESTART, nullptr);
  _Unwind_Backtrace([](_Unwind_Context*, void*) { return _URC_NO_REASON; }, nullptr);  // its first use takes locks
  if (!find_layout(*thread, known_codes)) return "this interpreter's frames cannot be read";
  return start_scout() ? nullptr : "the system gives no thread";
}

EXPORTED void profiler_start() {
  std::lock_guard lock(threads_mutex);
  stride = 1 + list_threads() / (kThreadsForACore * cores);
  is_running = true;
  for (Thread& thread : threads) {
    if (thread.id) start_timer(thread, /*at_once=*/false);
  }
}

EXPORTED void profiler_stop() {
  std::lock_guard lock(threads_mutex);
  is_running = false;
  for (Thread& thread : threads) {
    if (thread.id) set_timer(thread, 0);
  }
}

EXPORTED const uintptr_t* profiler_log() { return log_start; }
EXPORTED size_t profiler_log_words() { return std::min(log_words.load(), kLogWords); }

}  // extern "C"
}  // namespace profiler

#endif
