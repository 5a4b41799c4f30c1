// The gradient's kernels. They keep totals in memory that the caller provides, zeroed and aligned to a cache line.
#pragma once

#include "kernels/bias/bias.h"

namespace kernels {

// Contiguous runs of `length` elements: one for each row and channel.
struct Runs {
  const char* data;
  Axis rows, channels;
  int64_t length;
};

struct Summer {
  int lanes;         // the elements in a vector
  int shortest_run;  // that `add_runs` takes
  int total_bytes;   // of a column's or a channel's total; room is needed for a whole number of `lanes`
  int run_total_bytes;

  // Sums down the columns of contiguous rows that are at least `lanes` wide, all of one `width`.
  void (*add_columns)(const char* data, Axis rows, int64_t width, char* columns);
  // Turns those sums into the channels' totals, in place. Along a row, each channel lasts for `inner` columns,
  // and after the last comes the first again.
  void (*fold_columns)(char* columns, int64_t width, int64_t channels, int64_t inner);

  void (*add_runs)(const Runs& runs, char* run_totals);
  void (*fold_runs)(char* run_totals, int64_t channels);  // into the channels' totals, in place

  void (*merge)(char* totals, const char* others, int64_t channels);
  void (*finish)(const char* totals, int64_t channels, int64_t repeats, char* sums);

  // All the steps at once, for up to `kGroup` rows that have a column for each channel. False if it overflowed.
  bool (*sum_few_rows)(const char* data, Axis rows, int64_t width, char* sums);

  // If not null, this one's additions can overflow where the whole sum would not, and `careful`'s cannot.
  const Summer* careful;
  bool (*are_finite)(const char* totals, int64_t channels);
};

// Distant rows that are read together and added to one another first. One run of addresses does not keep
// a core's memory requests in flight; Ice Lake needs eight.
constexpr int kGroup = 8;

KERNELS_DECLARE_PER_ISA(const Summer* summer_for(ElementType type))

}  // namespace kernels
