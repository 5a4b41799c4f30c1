// The bias ops on strided memory. No pointer or stride need be aligned.
#pragma once

#include <cstdint>

#include "kernels/_runtime/simd/isa.h"
#include "kernels/bias/axes.h"

namespace kernels {

struct ElementType {
  bool is_float;
  int bytes;
};

// How an element is stored. Signed integers wrap exactly as unsigned ones do, so they share a kernel.
template <class Stored, bool IsHalf = false>
struct Element {
  using Type = Stored;
  static constexpr bool kIsHalf = IsHalf;
};

template <class Visitor>
void visit_element(ElementType type, const Visitor& visit) {
  switch (type.is_float ? -type.bytes : type.bytes) {
    case -8: return visit(Element<double>{});
    case -4: return visit(Element<float>{});
    case -2: return visit(Element<uint16_t, true>{});
    case 1: return visit(Element<uint8_t>{});
    case 2: return visit(Element<uint16_t>{});
    case 4: return visit(Element<uint32_t>{});
    default: return visit(Element<uint64_t>{});
  }
}

struct Operand {
  char* data;
  bool is_swapped;  // not in this machine's byte order
};

struct AddProblem {
  ElementType type;
  Operand x, bias, out;  // they may overlap in any way
  int64_t bias_stride;
  int rank, channel_axis;
  Axis axes[Axes::kMost];  // from x to out, in any order; none is empty
};

struct GradientProblem {
  ElementType type;
  Operand dy;
  char* sums;  // [channels], dense
  int rank, channel_axis;
  Axis axes[Axes::kMost];  // from dy, in any order; none is empty
};

void bias_add(AddProblem& problem);
void bias_add_grad(GradientProblem& problem);

// The work of a task: a few microseconds, which repays handing it to a thread that is awake.
constexpr int64_t kLeastTaskBytes = 128 << 10;

// Calls `step(i)` for each i below `steps`, in up to `tasks` ranges that threads share. Each range ends with `end()`.
template <class Step, class End = void (*)()>
void share_out(int64_t tasks, int64_t steps, const Step& step, const End& end = [] {}) {
  tasks = std::min(tasks, steps);
  parallel_shares(tasks, [&](int64_t task) {
    const int64_t last = steps * (task + 1) / tasks;
    for (int64_t i = steps * task / tasks; i < last; ++i) step(i);
    end();
  });
}

}  // namespace kernels
