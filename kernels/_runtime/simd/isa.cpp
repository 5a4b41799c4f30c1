#include "kernels/_runtime/simd/isa.h"

#include <atomic>

namespace kernels {

Isa best_isa() {
#if defined(__x86_64__)
  __builtin_cpu_init();
  // Every CPU with AVX2 and FMA also has F16C, which older compilers cannot ask about.
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return Isa::baseline;
  const bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#else
  return Isa::baseline;
#endif
}

static std::atomic<Isa> active{best_isa()};

Isa active_isa() { return active.load(std::memory_order_relaxed); }
void set_active_isa(Isa isa) { active.store(isa, std::memory_order_relaxed); }

}  // namespace kernels
