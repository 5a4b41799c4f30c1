// Per-channel sums. The shape and the strides alone decide how the work is cut and in which order the pieces
// are added, so the bits are the same for any number of threads.
#include "kernels/bias/gradient.h"

#include <cstring>

#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/bias/staging.h"

namespace kernels {
namespace {

// Totals and staged elements share the L1 cache.
constexpr int64_t kTotalsBytes = 16 << 10, kStagedBytes = 16 << 10;
// Enough to keep many cores busy, while adding up the slices' sums stays negligible.
constexpr int64_t kMostTasks = 128;
// One thread merges the slices' totals, so those must be a small part of the bytes read.
constexpr int64_t kLeastSliceOverTotals = 64, kFewestTermsInSliceOfRuns = 4096;
constexpr int64_t kNarrowestTileBytes = 512;
// Rows of fewer vectors are read several at a time, as one.
constexpr int64_t kFewestVectorsInRow = 4;
// Smaller scattered pieces are gathered first, rather than summed one by one.
constexpr int64_t kSmallestPieceBytes = 512;
constexpr int64_t kLongestFoldedRun = 128;

// Elements as [outer..., channel, inner...]. Only the `from` strides are used.
struct Terms {
  const char* data;
  Axes outer;
  Axis channel;
  Axes inner;
};

struct Method {
  int bytes;
  bool is_swapped;
  bool by_runs;    // along each channel's runs; otherwise down the columns, where channels change every few elements
  bool is_staged;  // copied to dense memory first
};

void sum_runs(const Summer& summer, const Method& method, const Terms& terms, char* totals) {
  const Axis channel = terms.channel;
  std::memset(totals, 0, std::max<int64_t>(channel.length, 2) * summer.run_total_bytes);
  if (!method.is_staged) {
    Axes outer(terms.outer);
    const Axis rows = outer.take_last();
    outer.for_each([&](int64_t from, int64_t) {
      summer.add_runs({terms.data + from, rows, channel, terms.inner.size()}, totals);
    });
    return summer.fold_runs(totals, channel.length);
  }

  alignas(64) char buffer[kStagedBytes];
  const int64_t room = kStagedBytes / method.bytes, longest = std::min(room, terms.inner.size());
  const int64_t most_channels = std::min(channel.length, room / longest);
  const Tiling outers(terms.outer, room / (longest * most_channels)), inners(terms.inner, room);
  for (int64_t i = 0; i < outers.count(); ++i) {
    const Tile outer = outers[i];
    for (int64_t first = 0; first < channel.length; first += most_channels) {
      const int64_t channels = std::min(most_channels, channel.length - first);
      for (int64_t j = 0; j < inners.count(); ++j) {
        const Tile inner = inners[j];
        Axes box(outer.axes);
        box.append({channels, channel.from, 0});
        box.append(inner.axes);
        const char* data = terms.data + outer.from + first * channel.from + inner.from;
        gather(box, method.bytes, data, method.is_swapped, buffer);
        const int64_t length = inner.axes.size(), run_bytes = length * method.bytes;
        summer.add_runs({buffer, {outer.axes.size(), channels * run_bytes, 0}, {channels, run_bytes, 0}, length},
                        totals + first * summer.run_total_bytes);
      }
    }
  }
  summer.fold_runs(totals, channel.length);
}

void sum_columns(const Summer& summer, const Method& method, const Terms& terms, char* totals) {
  const int64_t inner = terms.inner.size(), row = terms.channel.length * inner, row_bytes = row * method.bytes;
  const bool rows_follow_on = terms.outer.last().from == row_bytes;
  const bool is_staged = method.is_staged || (row < summer.lanes && !rows_follow_on);
  int64_t joined = 1;
  if (row < kFewestVectorsInRow * summer.lanes && (is_staged || rows_follow_on)) {
    const int64_t worthwhile = (is_staged ? terms.outer.size() : terms.outer.last().length) / (8 * kGroup);
    joined = std::max(ceil_div(summer.lanes, row), std::min(kFewestVectorsInRow * summer.lanes / row, worthwhile));
  }
  const int64_t width = joined * row, width_bytes = joined * row_bytes;
  std::memset(totals, 0, round_up(width, 64) * summer.total_bytes);

  alignas(64) char buffer[kStagedBytes];
  const auto add_staged = [&](int64_t rows) {
    const int64_t whole = ceil_div(rows, joined);
    std::memset(buffer + rows * row_bytes, 0, whole * width_bytes - rows * row_bytes);
    summer.add_columns(buffer, {whole, width_bytes, 0}, width, totals);
  };
  if (is_staged) {
    const Tiling outers(terms.outer, kStagedBytes / width_bytes * joined);
    for (int64_t i = 0; i < outers.count(); ++i) {
      Tile tile = outers[i];
      const int64_t rows = tile.axes.size();
      tile.axes.append(terms.channel);
      tile.axes.append(terms.inner);
      gather(tile.axes, method.bytes, terms.data + tile.from, method.is_swapped, buffer);
      add_staged(rows);
    }
  } else {
    Axes outer(terms.outer);
    const Axis rows = outer.take_last();
    const int64_t whole = rows.length / joined, left = rows.length % joined;
    outer.for_each([&](int64_t from, int64_t) {
      summer.add_columns(terms.data + from, {whole, joined * rows.from, 0}, width, totals);
      if (left == 0) return;
      std::memcpy(buffer, terms.data + from + whole * width_bytes, left * row_bytes);
      add_staged(left);
    });
  }
  summer.fold_columns(totals, width, terms.channel.length, inner);
}

void sum_part(const Summer& summer, const Method& method, const Terms& terms, char* totals) {
  (method.by_runs ? sum_runs : sum_columns)(summer, method, terms, totals);
  if (summer.careful && !summer.are_finite(totals, terms.channel.length)) {
    sum_part(*summer.careful, method, terms, totals);
  }
}

// False if the rows have to go through totals after all.
bool sum_few_rows(const Summer& summer, const Method& method, const Terms& terms, char* sums) {
  const int64_t width = terms.channel.length;
  if (!method.is_staged) {
    return terms.outer.rank() <= 1 && summer.sum_few_rows(terms.data, terms.outer.last(), width, sums);
  }
  alignas(64) char buffer[kStagedBytes];
  Axes box(terms.outer);
  box.append(terms.channel);
  gather(box, method.bytes, terms.data, method.is_swapped, buffer);
  return summer.sum_few_rows(buffer, {terms.outer.size(), width * method.bytes, 0}, width, sums);
}

// Chooses the method for `terms`, whose axes are in the order of memory. It may move inner axes among the outer.
Method choose_method(const Summer& summer, int bytes, bool is_swapped, Terms& terms) {
  const Axis channel = terms.channel, run = terms.inner.last();
  const int64_t rows = terms.outer.size(), inner = terms.inner.size();
  const bool has_runs = !is_swapped && run.from == bytes;
  const bool has_rows = !is_swapped && (inner == 1 || (has_runs && terms.inner.rank() == 1)) &&
                        (channel.from == inner * bytes || channel.length == 1);
  if (has_runs && !has_rows && run.length >= summer.shortest_run && run.length * bytes >= 16) {
    terms.outer.append(Axes(terms.inner.begin(), terms.inner.end() - 1));
    while (terms.inner.rank() > 1) terms.inner.take(0);
    return {bytes, is_swapped, true, false};
  }
  // A channel's cost in loads: folding a column takes about two, and a run's total about sixteen.
  const int64_t by_columns = rows * inner / summer.lanes + 2 * inner;
  const int64_t by_runs = rows * ceil_div(inner, summer.lanes) + rows / 2 + 16;
  const bool prefers_runs = inner >= summer.shortest_run && (inner > kLongestFoldedRun || by_runs < by_columns);
  if (inner > 1 && rows * inner < (prefers_runs ? by_runs : by_columns) && channel.length >= summer.lanes) {
    terms.outer.append(terms.inner);  // so few terms are quickest gathered into rows
    while (terms.inner.rank() > 0) terms.inner.take_last();
    return {bytes, is_swapped, false, true};
  }
  const int64_t piece_bytes = terms.outer.last().length * channel.length * inner * bytes;
  return {bytes, is_swapped, prefers_runs, !has_rows || (terms.outer.rank() > 1 && piece_bytes < kSmallestPieceBytes)};
}

int64_t power_of_two_up_to(int64_t limit) { return int64_t{1} << (63 - __builtin_clzll(limit | 1)); }

// The work is cut into tiles of channels, and each tile's terms into slices.
struct Cuts {
  int64_t tasks, tile, slices;
};

Cuts choose_cuts(const Summer& summer, const Method& method, const Terms& terms) {
  const int64_t channels = terms.channel.length, rows = terms.outer.size(), inner = terms.inner.size();
  int64_t widest = kTotalsBytes / (method.by_runs ? summer.run_total_bytes : summer.total_bytes * inner);
  const int64_t staged_bytes = std::min<int64_t>(rows, kGroup) * inner * method.bytes;  // of a channel
  if (method.is_staged && !method.by_runs) widest = std::min(widest, kStagedBytes / staged_bytes);

  const int64_t least_weight = method.is_staged || method.by_runs ? 2 : 1;
  const int64_t weight = std::max<int64_t>(method.bytes, least_weight) * (method.is_staged ? 2 : 1);
  const int64_t worthwhile = rows * channels * inner * weight / kLeastTaskBytes;
  const int64_t tasks = power_of_two_up_to(std::min(worthwhile, std::clamp<int64_t>(worthwhile / 8, 16, kMostTasks)));
  if (tasks == 1) return {1, std::min(channels, widest), 1};

  int64_t tiles = ceil_div(channels, widest);
  if (tiles < 4 * tasks) tiles = power_of_two_up_to(2 * tiles - 1);  // so that threads get equal shares
  const int64_t most_slices = method.by_runs ? rows * inner / kFewestTermsInSliceOfRuns
                                             : rows * method.bytes / (kLeastSliceOverTotals * summer.total_bytes);
  const int64_t slices = power_of_two_up_to(std::min(tasks / tiles, most_slices));
  tiles = std::max(tiles, std::min(tasks / slices, channels * inner * method.bytes / kNarrowestTileBytes));
  return {tasks, std::min(widest, round_up(ceil_div(channels, tiles), inner == 1 ? summer.lanes : 1)), slices};
}

// The longest piece that cuts `axes` into `count` of equal size; if its lengths forbid that, into many small ones.
int64_t piece_size(const Axes& axes, int64_t count) {
  const int64_t size = ceil_div(axes.size(), count);
  return count == 1 || Tiling(axes, size).count() == count ? size : ceil_div(size, 4);
}

void sum(const Summer& summer, const Method& method, const Terms& terms, int64_t repeats, char* sums) {
  const Cuts cuts = choose_cuts(summer, method, terms);
  const int64_t channels = terms.channel.length, tiles = ceil_div(channels, cuts.tile);
  const auto tile_of = [&](int64_t tile) {
    return Axis{std::min(cuts.tile, channels - tile * cuts.tile), terms.channel.from, 0};
  };
  const auto offset_of = [&](int64_t tile) { return tile * cuts.tile * terms.channel.from; };
  const auto sums_of = [&](int64_t tile) { return sums + tile * cuts.tile * method.bytes; };

  if (cuts.slices == 1) {
    const bool has_few_rows =
        !method.by_runs && repeats == 1 && terms.inner.rank() == 0 && terms.outer.size() <= kGroup;
    return share_out(cuts.tasks, tiles, [&](int64_t tile) {
      const Axis own = tile_of(tile);
      const char* data = terms.data + offset_of(tile);
      const Terms part{data, terms.outer, own, terms.inner};
      if (has_few_rows && own.length >= summer.lanes && sum_few_rows(summer, method, part, sums_of(tile))) return;
      alignas(64) char totals[kTotalsBytes];
      sum_part(summer, method, part, totals);
      summer.finish(totals, own.length, repeats, sums_of(tile));
    });
  }

  const int64_t rows = terms.outer.size();
  const Tiling outers(terms.outer, piece_size(terms.outer, cuts.slices));
  const bool cuts_runs = method.by_runs && rows < 4 * cuts.slices;
  const Tiling inners(terms.inner, piece_size(terms.inner, cuts_runs ? power_of_two_up_to(2 * cuts.slices / rows) : 1));
  const int64_t slices = outers.count() * inners.count();
  const int64_t part_bytes = round_up(cuts.tile, 64) * summer.total_bytes;
  const Buffer parts(slices * tiles * part_bytes);
  share_out(cuts.tasks, slices * tiles, [&](int64_t part) {
    const int64_t tile = part % tiles, slice = part / tiles;
    const Tile outer = outers[slice / inners.count()], inner = inners[slice % inners.count()];
    alignas(64) char totals[kTotalsBytes];
    const char* data = terms.data + outer.from + offset_of(tile) + inner.from;
    sum_part(summer, method, {data, outer.axes, tile_of(tile), inner.axes}, totals);
    std::memcpy(parts.data<char>() + part * part_bytes, totals, part_bytes);
  });
  for (int64_t tile = 0; tile < tiles; ++tile) {
    char* totals = parts.data<char>() + tile * part_bytes;
    for (int64_t slice = 1; slice < slices; ++slice) {
      summer.merge(totals, totals + slice * tiles * part_bytes, tile_of(tile).length);
    }
    summer.finish(totals, tile_of(tile).length, repeats, sums_of(tile));
  }
}

}  // namespace

void bias_add_grad(GradientProblem& problem) {
  const int bytes = problem.type.bytes;
  const Axis channel = problem.axes[problem.channel_axis];
  Terms terms;
  terms.data = problem.dy.data;
  int64_t repeats = 1;  // along the axes that are broadcast
  for (int i = 0; i < problem.rank; ++i) {
    Axis& axis = problem.axes[i];
    if (axis.from < 0) terms.data += (axis.length - 1) * axis.from, axis.from = -axis.from;
    if (axis.from == 0 && i != problem.channel_axis) repeats *= axis.length;
    if (axis.from == 0) axis.length = 1;
  }
  const int place = sort_slowest_first(&Axis::from, problem.axes, problem.rank, problem.channel_axis);
  terms.channel = problem.axes[place];
  for (int i = 0; i < problem.rank; ++i) {
    if (i != place) (i < place && terms.channel.length > 1 ? terms.outer : terms.inner).append(problem.axes[i]);
  }

  const Summer& summer = *KERNELS_DISPATCH(summer_for)(problem.type);
  const Method method = choose_method(summer, bytes, problem.dy.is_swapped, terms);
  sum(summer, method, terms, repeats, problem.sums);

  if (channel.from > 0 || channel.length == 1) return;
  visit_element(problem.type, [&](auto element) {
    auto* sums = reinterpret_cast<typename decltype(element)::Type*>(problem.sums);
    channel.from < 0 ? std::reverse(sums, sums + channel.length) : std::fill(sums + 1, sums + channel.length, +*sums);
  });
}

}  // namespace kernels
