// What a thread was doing when a signal came, read from its registers.
#pragma once

#include <poll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <cstring>

namespace profiler {

class Interruption {
 public:
  explicit Interruption(void* context) : registers_(static_cast<ucontext_t*>(context)->uc_mcontext) {}

  bool is_after_system_call() const { return has(-kSystemCallBytes, kSystemCall, kSystemCallBytes); }
  bool was_cut_short() const { return is_after_system_call() && result() == -EINTR; }
  // The kernel steps back to a call that it means to make again.
  bool was_blocked() const { return has(0, kSystemCall, kSystemCallBytes) || was_cut_short(); }
  bool was_spinning() const { return has(-kPauseBytes, kPause, kPauseBytes) || has(0, kPause, kPauseBytes); }

  // A sleep or a poll ends at any signal, and few callers go back to it. Until the handler returns, the kernel
  // remembers what was left of it, so the handler can wait that out and hand over the result.
  void finish_wait() {
    const long outcome = syscall(SYS_restart_syscall);
    result() = outcome < 0 ? -errno : outcome;
  }

  // The kernel has written what was left into the call's timeout, and its sets are as they were.
  void finish_select() {
#if defined(__x86_64__)
    const auto& r = registers_.gregs;
    const long number = has(-kSystemCallBytes - 5, kLoadSelect, 5) ? SYS_select : SYS_pselect6;
    const long outcome = syscall(number, r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]);
    result() = outcome < 0 ? -errno : outcome;
#endif
  }

  static bool is_select(uintptr_t function) { return function == reinterpret_cast<uintptr_t>(&select); }

  static bool can_finish(uintptr_t function) {
    return function == reinterpret_cast<uintptr_t>(&clock_nanosleep) ||
           function == reinterpret_cast<uintptr_t>(&nanosleep) || function == reinterpret_cast<uintptr_t>(&poll);
  }

 private:
#if defined(__x86_64__)
  static constexpr char kSystemCall[] = "\x0f\x05", kPause[] = "\xf3\x90";
  static constexpr char kLoadSelect[] = "\xb8\x17\0\0\0";  // how older C libraries name that system call
  static constexpr int kSystemCallBytes = 2, kPauseBytes = 2;
  const char* address() const { return reinterpret_cast<const char*>(registers_.gregs[REG_RIP]); }
  long long& result() const { return registers_.gregs[REG_RAX]; }
#else
  static constexpr char kSystemCall[] = "\x01\x00\x00\xd4", kPause[] = "\x3f\x20\x03\xd5";
  static constexpr int kSystemCallBytes = 4, kPauseBytes = 4;
  const char* address() const { return reinterpret_cast<const char*>(registers_.pc); }
  long long& result() const { return reinterpret_cast<long long&>(registers_.regs[0]); }
#endif

  bool has(int offset, const char* instruction, int bytes) const {
    return std::memcmp(address() + offset, instruction, bytes) == 0;
  }

  mcontext_t& registers_;
};

}  // namespace profiler
