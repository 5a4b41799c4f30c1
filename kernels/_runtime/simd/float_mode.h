// Many CPUs take a hundred cycles over an operation on a subnormal number, and gradients decay into them.
#pragma once

#include <cfenv>
#include <cstdint>

namespace kernels {

// A thread's floating-point mode, as it was when this was made.
class FloatMode {
 public:
#if defined(__x86_64__)
  void set() const { __builtin_ia32_ldmxcsr(mode_); }

 private:
  unsigned mode_ = __builtin_ia32_stmxcsr();
#else
  FloatMode() { std::fegetenv(&mode_); }
  void set() const { std::fesetenv(&mode_); }

 private:
  std::fenv_t mode_;
#endif
};

// While this lives, the thread rounds to nearest and treats subnormals as zero; so does a team that it starts.
class FlushSubnormals {
 public:
  FlushSubnormals() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(0x9fc0);  // flush to zero, denormals are zero, every exception masked
#else
    std::fesetenv(FE_DFL_ENV);
#if defined(__aarch64__)
    uint64_t control;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    asm volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
#endif
  }

  ~FlushSubnormals() { before_.set(); }

  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  FloatMode before_;
};

}  // namespace kernels
