#include "kernels/_runtime/simd/isa.h"

#include <atomic>

#if defined(__x86_64__)
#include <cpuid.h>
#endif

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

static DotProducts offered_with([[maybe_unused]] Isa isa) {
#if defined(__x86_64__)
  unsigned more[4] = {}, newer[4] = {};
  __get_cpuid_count(7, 0, more, more + 1, more + 2, more + 3);
  __get_cpuid_count(7, 1, newer, newer + 1, newer + 2, newer + 3);
  const bool avx512_vnni = more[2] >> 11 & 1, avx_vnni = newer[0] >> 4 & 1, avx512_bf16 = newer[0] >> 5 & 1;
  __builtin_cpu_init();
  // By the figures of the cpufp project, Intel's bfloat16 instruction has half the rate of float32, and AMD's twice.
  if (isa == Isa::avx512) return {avx512_vnni, avx512_bf16 && __builtin_cpu_is("amd")};
  if (isa == Isa::avx2) return {avx_vnni, false};
#endif
  return {};
}

static const DotProducts offered[] = {offered_with(Isa::baseline), offered_with(Isa::avx2), offered_with(Isa::avx512)};
static std::atomic<Isa> active{best_isa()};
static std::atomic<bool> dot_products_allowed{true};

Isa active_isa() { return active.load(std::memory_order_relaxed); }

void set_active_isa(Isa isa) {
  active.store(isa, std::memory_order_relaxed);
  allow_dot_products(isa == best_isa());
}

DotProducts dot_products() {
  return dot_products_allowed.load(std::memory_order_relaxed) ? offered[static_cast<int>(active_isa())] : DotProducts{};
}

void allow_dot_products(bool allowed) { dot_products_allowed.store(allowed, std::memory_order_relaxed); }

}  // namespace kernels
