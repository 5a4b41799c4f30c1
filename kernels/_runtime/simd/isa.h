// Picks, at run time, among the copies of a function that a `*_simd.cpp` file defines.
//
//   header:        KERNELS_DECLARE_PER_ISA(void scale(float* x, int64_t n))
//   x_simd.cpp:    namespace kernels::KERNELS_ISA { void scale(float* x, int64_t n) { ... } }
//   caller:        KERNELS_DISPATCH(scale)(x, n);
#pragma once

#include "kernels/_runtime/export.h"

namespace kernels {

enum class Isa { baseline, avx2, avx512 };

KERNELS_EXPORT Isa best_isa();
KERNELS_EXPORT Isa active_isa();
void set_active_isa(Isa isa);

// Instructions that some CPUs add to the active set, for products of narrow numbers. Holding the CPU to a lower
// set than its best switches them off.
struct DotProducts {
  bool int8, bfloat16;
};

KERNELS_EXPORT DotProducts dot_products();
void allow_dot_products(bool allowed);

}  // namespace kernels

#if defined(__x86_64__)
#define KERNELS_DECLARE_PER_ISA(...) \
  namespace baseline { __VA_ARGS__; } \
  namespace avx2 { __VA_ARGS__; }     \
  namespace avx512 { __VA_ARGS__; }
#define KERNELS_DISPATCH(name)                                    \
  (kernels::active_isa() == kernels::Isa::avx512 ? avx512::name   \
   : kernels::active_isa() == kernels::Isa::avx2 ? avx2::name     \
                                                 : baseline::name)
#else
#define KERNELS_DECLARE_PER_ISA(...) namespace baseline { __VA_ARGS__; }
#define KERNELS_DISPATCH(name) baseline::name
#endif
