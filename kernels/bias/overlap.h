// Whether writing one strided array can change another.
#pragma once

#include "kernels/bias/axes.h"

namespace kernels {

// The addresses from an array's lowest byte to just past its highest.
struct Span {
  intptr_t begin, end;
  bool meets(const Span& other) const { return begin < other.end && other.begin < end; }
};

inline Span span_of(int64_t Axis::*side, const Axes& axes, const char* data, int element_bytes) {
  Span span{reinterpret_cast<intptr_t>(data), reinterpret_cast<intptr_t>(data) + element_bytes};
  for (const Axis& axis : axes) (axis.*side < 0 ? span.begin : span.end) += (axis.length - 1) * (axis.*side);
  return span;
}

// True if the two sides are the same elements, or lie in each other's gaps, as two slices of columns do.
// The `to` strides must be positive, and the slowest first.
inline bool are_same_or_interleaved(const Axes& axes, const char* from, const char* to, int element_bytes) {
  if (std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.from != axis.to; })) return false;
  if (from == to) return true;
  const int64_t distance = std::abs(reinterpret_cast<intptr_t>(from) - reinterpret_cast<intptr_t>(to));
  int64_t block = element_bytes;  // what the faster axes span
  for (int i = axes.rank(); i-- > 0; block += (axes[i].length - 1) * axes[i].to) {
    const int64_t period = axes[i].to, shift = distance % period;
    const bool is_periodic = std::all_of(axes.begin(), axes.begin() + i, [&](Axis a) { return a.to % period == 0; });
    if (is_periodic && shift >= block && shift + block <= period) return true;
  }
  return false;
}

}  // namespace kernels
