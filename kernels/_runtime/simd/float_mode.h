// Many CPUs take a hundred cycles over an operation on a subnormal number, and gradients decay into them.
#pragma once

#include <cfenv>
#include <cstdint>

namespace kernels {

// While this lives, the thread rounds to nearest and treats subnormals as zero; so does a team that it starts.
class FlushSubnormals {
 public:
  FlushSubnormals() {
#if defined(__x86_64__)
    before_ = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(0x9fc0);  // flush to zero, denormals are zero, every exception masked
#else
    std::feholdexcept(&before_);
    std::fesetround(FE_TONEAREST);
#if defined(__aarch64__)
    uint64_t control;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    asm volatile("msr fpcr, %0" : : "r"(control | 1 << 24));
#endif
#endif
  }

  ~FlushSubnormals() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(before_);
#else
    std::fesetenv(&before_);
#endif
  }

  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
#if defined(__x86_64__)
  unsigned before_;
#else
  std::fenv_t before_;
#endif
};

}  // namespace kernels
