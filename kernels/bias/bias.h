// The bias kernels see every array as dense [outer, channels, inner]; NHWC has inner = 1.
#pragma once

#include <cstdint>
#include <stdexcept>

#include "kernels/_runtime/simd/isa.h"

namespace kernels {

struct BiasProblem {
  bool is_float;
  int element_bytes;
  int64_t outer, channels, inner;

  int64_t size() const { return outer * channels * inner; }
};

// How an element is stored. Signed integers wrap exactly as unsigned ones do, so they share a kernel.
template <class Stored, bool IsHalf = false>
struct Element {
  using Type = Stored;
  static constexpr bool kIsHalf = IsHalf;
};

template <class Visitor>
void visit_element(const BiasProblem& problem, const Visitor& visit) {
  switch (problem.is_float ? -problem.element_bytes : problem.element_bytes) {
    case -8: return visit(Element<double>{});
    case -4: return visit(Element<float>{});
    case -2: return visit(Element<uint16_t, true>{});
    case 1: return visit(Element<uint8_t>{});
    case 2: return visit(Element<uint16_t>{});
    case 4: return visit(Element<uint32_t>{});
    case 8: return visit(Element<uint64_t>{});
  }
  throw std::invalid_argument("the bias kernels have no such element type");
}

// `out` is `x` itself or apart from it, and apart from `bias`. No pointer need be aligned.
KERNELS_DECLARE_PER_ISA(void bias_add(const BiasProblem& problem, const void* x, const void* bias, void* out))
KERNELS_DECLARE_PER_ISA(void bias_add_grad(const BiasProblem& problem, const void* dy, void* sums))

}  // namespace kernels
