// The add's kernels see `out` in the order of its memory, as [outer, channels, inner]; NHWC has inner = 1.
// An element's position in that order decides its bias, wherever the element lies.
#pragma once

#include "kernels/bias/bias.h"

namespace kernels {

// Evenly spaced rows. Each row of `out` is that of `x` or apart from `x`.
struct Rows {
  const char* x;
  char* out;
  Axis across;
  int64_t length, index;  // in elements: of a row, and the position of the first; the rows' positions follow on
};

// The kernels for one bias, which must be dense and apart from `out`.
struct Adder {
  // A pattern must leave most of L1 to the data.
  static constexpr int64_t kLargestPatternBytes = 16 << 10;
  static constexpr int64_t kWidestVectorBytes = 64;

  const char* bias;
  int64_t outer, channels, inner;
  int64_t short_row;  // the length of all rows, if there are several and a pattern can cover one; otherwise 0

  void (*add)(const Adder&, const Rows&);
  // For whole rows of that length. Null if they are narrower than its vectors.
  void (*add_short_rows)(const Adder&, const Rows&);
  // For elements that are a number of bytes apart. Null for narrow ones, which are quicker to stage.
  void (*add_spaced)(const Adder&, const Rows&, int64_t x_step, int64_t out_step);
  // For an `out` that will not stay in cache: its lines are written without being read first.
  // Its elements must be aligned, and `finish_streaming` must be called before another thread reads them.
  void (*stream)(const Adder&, const Rows&);
  void (*finish_streaming)();

  const char* pattern;  // the bias under each element, which repeats after `period`
  int64_t period;
  alignas(kWidestVectorBytes) char seam[2 * kWidestVectorBytes];  // the pattern's last vector and then its first
  char expanded[kLargestPatternBytes + 2 * kWidestVectorBytes];
};

// Fills in the rest, given the members up to `short_row`.
KERNELS_DECLARE_PER_ISA(void prepare_adder(ElementType type, Adder& adder))

}  // namespace kernels
