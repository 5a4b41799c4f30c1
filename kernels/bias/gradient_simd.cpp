// Per-channel sums. The shape alone decides how the work is cut and in which order the pieces are added,
// so the bits are the same for any number of threads.
#include <algorithm>
#include <vector>

#include "kernels/_runtime/threads/thread_pool.h"
#include "kernels/bias/bias.h"
#include "kernels/bias/summation.h"

namespace kernels::KERNELS_ISA {
namespace {

// Some tens of microseconds of work: smaller inputs are done before another thread could wake.
constexpr int64_t kTaskBytes = 1 << 20;
// Enough to keep many cores busy, while adding up the slices' sums stays negligible.
constexpr int64_t kMostSlices = 128;
constexpr int64_t kFewestTermsInSlice = 128;
// Column totals stay in L1: 16 KiB of float64.
constexpr int64_t kTileColumns = 2048;
// Narrower rows are read several at a time, as one.
constexpr int64_t kNarrowestRow = 128;
// Distant rows that are read together and added to one another first. One run of addresses does not keep
// a core's memory requests in flight; Ice Lake needs eight.
constexpr int kGroup = 8;

struct Range {
  int64_t begin, end;
  int64_t size() const { return end - begin; }
};

Range part(int64_t length, int64_t part_length, int64_t index) {
  return {std::min(length, index * part_length), std::min(length, (index + 1) * part_length)};
}

bool has_long_runs(const BiasProblem& problem) { return problem.inner >= 256 || problem.inner > 4 * problem.outer; }

template <class E, bool GroupsInFloat32 = std::is_same_v<typename E::Type, float>>
struct Gradient : Summation<E, GroupsInFloat32> {
  using S = Summation<E, GroupsInFloat32>;
  using typename S::Scalar;
  using typename S::T;
  using typename S::Vector;
  using S::kWidth;

  template <int Count, bool Whole>
  static KERNELS_INLINE auto group(const T* source, int64_t stride, int64_t lanes) {
    if constexpr (Count == 1) {
      return S::to_group(Whole ? load<T, kWidth>(source) : load_first<T, kWidth>(source, lanes));
    } else {
      return group<Count / 2, Whole>(source, stride, lanes) +
             group<Count / 2, Whole>(source + Count / 2 * stride, stride, lanes);
    }
  }

  // The sum of `Count` vectors, `stride` elements apart; only the first `lanes` of each if not `Whole`.
  template <int Count, bool Whole = true>
  static KERNELS_INLINE auto sum_of(const T* source, int64_t stride, int64_t lanes = kWidth) {
    return S::widen(group<Count, Whole>(source, stride, lanes));
  }

  template <int Count>
  static KERNELS_INLINE void add_rows(const T* first, int64_t stride, int64_t width, Vector* columns) {
    int64_t i = 0;
    for (; i + kWidth <= width; i += kWidth) columns++->add(sum_of<Count>(first + i, stride));
    if (i < width) columns->add(sum_of<Count, false>(first + i, stride, width - i));
  }

  // For channels that change every few elements: sums down the columns, then gathers each channel's columns.
  static void sum_columns(const BiasProblem& problem, const T* dy, Range channels, Range rows, Scalar* totals) {
    const int64_t row = problem.channels * problem.inner, tile = channels.size() * problem.inner;
    const int64_t joined = tile == row ? std::min(ceil_div(kNarrowestRow, row), ceil_div(rows.size(), 16)) : 1;
    const int64_t width = joined * tile, stride = joined * row, count = rows.size() / joined;
    const T* first = dy + rows.begin * row + channels.begin * problem.inner;

    Vector columns[kTileColumns / kWidth];
    std::fill_n(columns, ceil_div(width, kWidth), Vector{});

    const int64_t groups = count / kGroup;
    for (int64_t i = 0; i < groups; ++i) add_rows<kGroup>(first + i * stride, groups * stride, width, columns);
    for (int64_t i = groups * kGroup; i < count; ++i) add_rows<1>(first + i * stride, 0, width, columns);
    if (const int64_t left = rows.size() % joined) add_rows<1>(first + count * stride, 0, left * row, columns);

    for (uint64_t column = 0; column < static_cast<uint64_t>(width);) {
      for (int64_t channel = 0; channel < channels.size(); ++channel) {
        for (int64_t i = 0; i < problem.inner; ++i, ++column) {
          totals[channel].add(columns[column / kWidth].lane(column % kWidth));
        }
      }
    }
  }

  static KERNELS_INLINE void add_run(const T* run, int64_t length, Vector& total) {
    const int64_t stride = length / (kGroup * kWidth) * kWidth;
    for (int64_t i = 0; i < stride; i += kWidth) total.add(sum_of<kGroup>(run + i, stride));
    int64_t i = kGroup * stride;
    for (; i + kWidth <= length; i += kWidth) total.add(sum_of<1>(run + i, 0));
    if (i < length) total.add(sum_of<1, false>(run + i, 0, length - i));
  }

  // For channels that last long. `terms` counts one channel's elements, across `outer` and `inner`.
  static void sum_runs(const BiasProblem& problem, const T* dy, Range channels, Range terms, Scalar* totals) {
    const int64_t inner = problem.inner;
    for (int64_t outer = terms.begin / inner; outer * inner < terms.end; ++outer) {
      const Range run{std::max<int64_t>(0, terms.begin - outer * inner), std::min(inner, terms.end - outer * inner)};
      for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
        Vector total{};
        add_run(dy + (outer * problem.channels + channel) * inner + run.begin, run.size(), total);
        Scalar across_lanes{};
        for (int lane = 0; lane < kWidth; ++lane) across_lanes.add(total.lane(lane));
        totals[channel - channels.begin].add(across_lanes);
      }
    }
  }

  static void sum_part(const BiasProblem& problem, const T* dy, Range channels, Range slice, Scalar* totals) {
    std::fill_n(totals, channels.size(), Scalar{});
    (has_long_runs(problem) ? sum_runs : sum_columns)(problem, dy, channels, slice, totals);
    if constexpr (GroupsInFloat32) {
      const auto is_finite = [](const Scalar& total) { return std::isfinite(total.value()); };
      if (std::all_of(totals, totals + channels.size(), is_finite)) return;
      Gradient<E, false>::sum_part(problem, dy, channels, slice, totals);  // a group may have overflowed
    }
  }

  // A task sums one slice of the terms of one tile of channels.
  static void run(const BiasProblem& problem, const T* dy, T* sums) {
    const int64_t channels = problem.channels, terms = problem.outer * problem.inner;
    const bool by_runs = has_long_runs(problem);
    const int64_t tile_of_runs = std::clamp<int64_t>(kTaskBytes / sizeof(T) / terms, 1, kTileColumns);
    const int64_t tile = std::min(channels, by_runs ? tile_of_runs : kTileColumns / problem.inner);
    const int64_t tiles = ceil_div(channels, tile);

    const int64_t length = by_runs ? terms : problem.outer;
    const int64_t worthwhile = std::min<int64_t>(tile * terms * sizeof(T) / kTaskBytes, length / kFewestTermsInSlice);
    const int64_t slice = ceil_div(length, std::clamp<int64_t>(worthwhile, 1, ceil_div(kMostSlices, tiles)));
    const int64_t slices = ceil_div(length, slice);

    if (slices == 1) {
      const int64_t tasks = std::clamp<int64_t>(problem.size() * sizeof(T) / kTaskBytes, 1, tiles);
      parallel_for(tasks, [&](int64_t task) {
        Scalar totals[kTileColumns];
        for (int64_t index = task * tiles / tasks; index < (task + 1) * tiles / tasks; ++index) {
          const Range own = part(channels, tile, index);
          sum_part(problem, dy, own, {0, length}, totals);
          std::transform(totals, totals + own.size(), sums + own.begin, S::narrow);
        }
      });
      return;
    }

    std::vector<Scalar> totals(slices * channels);
    parallel_for(slices * tiles, [&](int64_t task) {
      const Range own = part(channels, tile, task % tiles);
      sum_part(problem, dy, own, part(length, slice, task / tiles), &totals[task / tiles * channels + own.begin]);
    });
    for (int64_t index = 1; index < slices; ++index) {
      for (int64_t channel = 0; channel < channels; ++channel) totals[channel].add(totals[index * channels + channel]);
    }
    std::transform(totals.begin(), totals.begin() + channels, sums, S::narrow);
  }
};

}  // namespace

void bias_add_grad(const BiasProblem& problem, const void* dy, void* sums) {
  visit_element(problem, [&](auto element) {
    using T = typename decltype(element)::Type;
    Gradient<decltype(element)>::run(problem, static_cast<const T*>(dy), static_cast<T*>(sums));
  });
}

}  // namespace kernels::KERNELS_ISA
