// Orders the add's axes as `out` lies in memory, keeps the inputs safe from it, and shares the work among threads.
#include "kernels/bias/add.h"

#include <cstdlib>
#include <cstring>
#include <optional>

#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/_runtime/memory/cache.h"
#include "kernels/bias/overlap.h"
#include "kernels/bias/staging.h"

namespace kernels {
namespace {

// Long runs suit the hardware's prefetcher, so large inputs get tasks up to this size.
constexpr int64_t kLargestTaskBytes = 4 << 20;
constexpr int64_t kStagedBytes = 16 << 10;
// Below this, the lines that a row only partly fills cost more than streaming the others saves.
constexpr int64_t kShortestStreamedRowBytes = 3 << 10;
constexpr int64_t kShortestSpacedRow = 8;
constexpr int64_t kLongestReusedBiasBytes = 128 << 10;  // a small part of any L2 cache
constexpr int64_t kSpacedWeight = 16, kStagedWeight = 8;

// `weight` is the work of an element, as the bytes of a dense add that take as long. Each is read and written.
int64_t task_count(int64_t size, int64_t weight) {
  const int64_t work = size * weight, threads = num_threads(), worthwhile = 2 * work / kLeastTaskBytes;
  if (worthwhile <= threads) return std::max<int64_t>(worthwhile, 1);
  return round_up(std::max(std::min(worthwhile / 8, 16 * threads), ceil_div(work, kLargestTaskBytes)), threads);
}

bool is_dense(int64_t Axis::*side, const Axes& axes, int64_t element_bytes) {
  for (int i = axes.rank(); i-- > 0; element_bytes *= axes[i].length) {
    if (axes[i].*side != element_bytes) return false;
  }
  return true;
}

class Addition {
 public:
  Addition(const AddProblem& problem, const Axes& axes, Adder& adder)
      : x_(problem.x), out_(problem.out), bytes_(problem.type.bytes), size_(axes.size()), axes_(axes), adder_(adder) {
    const Axis row = axes.last();
    const bool has_rows = axes.rank() > 1 && row.from == bytes_ && row.to == bytes_;
    adder.short_row = has_rows && row.length * bytes_ <= Adder::kLargestPatternBytes ? row.length : 0;
    KERNELS_DISPATCH(prepare_adder)(problem.type, adder);
  }

  void run() {
    const Axis row = axes_.last();
    const int64_t row_bytes = row.length * bytes_;
    if (x_.is_swapped || out_.is_swapped) return add_in_stages();
    if (row.from != bytes_ || row.to != bytes_) {
      const bool loads_vectors = row.to == bytes_ && has_vector_gather(row.from, bytes_);
      is_spaced_ = adder_.add_spaced && row.length >= kShortestSpacedRow && !loads_vectors && head_rank() == 0;
      return is_spaced_ ? add_where_it_lies() : add_in_stages();
    }
    if (adder_.short_row && !adder_.add_short_rows) return add_in_stages();
    streams_ = row_bytes >= kShortestStreamedRowBytes && should_stream();
    has_short_rows_ = adder_.short_row > 0;
    add_where_it_lies();
  }

 private:
  // Caches keep much of a pass that is only somewhat too large for them. In place, each line is read anyway.
  bool should_stream() const {
    const int64_t written = size_ * bytes_;
    if (written < kLeastTaskBytes || x_.data == out_.data) return false;
    uintptr_t offsets = reinterpret_cast<uintptr_t>(out_.data);
    for (const Axis& axis : axes_) offsets |= axis.to;
    const Span x = span_of(&Axis::from, axes_, x_.data, bytes_);
    const int64_t read = std::min<int64_t>(written, x.end - x.begin);
    return offsets % bytes_ == 0 && read + written > cached_bytes(num_threads()) * 5 / 4;
  }

  void add(const Rows& rows) const {
    if (is_spaced_) return adder_.add_spaced(adder_, rows, axes_.last().from, axes_.last().to);
    (streams_ ? adder_.stream : has_short_rows_ ? adder_.add_short_rows : adder_.add)(adder_, rows);
  }

  void add_tile(Axes axes, const char* x, char* out, int64_t index) const {
    const int64_t length = axes.take_last().length;
    const Axis across = axes.take_last();
    axes.for_each([&](int64_t from, int64_t to) {
      add({x + from, out + to, across, length, index});
      index += across.length * length;
    });
  }

  void add_where_it_lies() const {
    const int64_t tasks = task_count(size_, is_spaced_ ? kSpacedWeight : bytes_);
    if (tasks == 1) return add_tile(axes_, x_.data, out_.data, 0), finish();
    const bool has_long_bias = adder_.inner == 1 && adder_.channels * bytes_ >= kLongestReusedBiasBytes;
    if (has_long_bias && axes_.rank() == 1) return add_by_columns(tasks);
    const Tiling tiles(axes_, std::max(adder_.short_row, ceil_div(size_, axes_.rank() == 1 ? tasks : 8 * tasks)));
    in_tasks(tasks, tiles.count(), [&](int64_t number) {
      const Tile tile = tiles[number];
      add_tile(tile.axes, x_.data + tile.from, out_.data + tile.to, tile.index);
    });
  }

  // Each part of a long bias is added to all rows while it is in cache.
  void add_by_columns(int64_t tasks) const {
    const int64_t channels = adder_.channels, rows = adder_.outer;
    const int64_t parts = ceil_div(channels * bytes_, kLongestReusedBiasBytes);
    const Axis step = axes_.last();
    in_tasks(tasks, parts * rows, [&](int64_t number) {
      const int64_t part = number / rows, first = channels * part / parts, index = number % rows * channels + first;
      const int64_t length = channels * (part + 1) / parts - first;
      add({x_.data + index * step.from, out_.data + index * step.to, {1, 0, 0}, length, index});
    });
  }

  void finish() const {
    if (streams_) adder_.finish_streaming();
  }

  template <class Step>
  void in_tasks(int64_t tasks, int64_t steps, const Step& step) const {
    share_out(tasks, steps, step, [&] { finish(); });
  }

  // If `x` lies in another order than `out`, a tile takes several steps along x's fastest axis, so that it uses
  // all of each cache line that it reads. Those steps are the head, and the faster axes of `out` are the tail.
  int head_rank() const {
    int fastest = axes_.rank() - 1;
    for (int i = fastest; i-- > 0;) {
      if (axes_[i].from != 0 && std::abs(axes_[i].from) < std::abs(axes_[fastest].from)) fastest = i;
    }
    const int64_t tail_bytes = Axes(axes_.begin() + fastest + 1, axes_.end()).size() * bytes_;
    return axes_.rank() > 1 && tail_bytes * head_length() > kStagedBytes ? fastest + 1 : 0;
  }

  int64_t head_length() const { return std::min<int64_t>(64 / bytes_, 32); }

  void add_in_stages() {
    const bool stages_x = x_.is_swapped || !is_dense(&Axis::from, axes_, bytes_);
    const bool stages_out = out_.is_swapped || !is_dense(&Axis::to, axes_, bytes_);
    const Axis* split = axes_.begin() + head_rank();
    const Axes head(axes_.begin(), split), tail(split, axes_.end());
    const int64_t tail_size = tail.size(), lines = std::min(head.last().length, head_length());
    streams_ = !stages_out && lines * kShortestStreamedRowBytes <= kStagedBytes && should_stream();

    const Tiling heads(head, lines), tails(tail, kStagedBytes / (bytes_ * lines));
    const int64_t tasks = task_count(size_, std::max<int64_t>(2 * bytes_, kStagedWeight));
    in_tasks(tasks, heads.count() * tails.count(), [&](int64_t number) {
      const Tile outer = heads[number / tails.count()], inner = tails[number % tails.count()];
      Axes box(outer.axes);
      box.append(inner.axes);
      const char* x = x_.data + outer.from + inner.from;
      char* out = out_.data + outer.to + inner.to;
      const int64_t length = inner.axes.size();

      alignas(64) char buffer[kStagedBytes];
      if (stages_x) gather(box, bytes_, x, x_.is_swapped, buffer);
      for (int64_t line = 0; line < outer.axes.size(); ++line) {
        char* staged = buffer + line * length * bytes_;
        const int64_t offset = line * tail_size * bytes_, index = (outer.index + line) * tail_size + inner.index;
        add({stages_x ? staged : x + offset, stages_out ? staged : out + offset, {1, 0, 0}, length, index});
      }
      if (stages_out) scatter(box, bytes_, buffer, out_.is_swapped, out);
    });
  }

  const Operand x_, out_;
  const int bytes_;
  const int64_t size_;
  const Axes& axes_;
  const Adder& adder_;
  bool streams_ = false, is_spaced_ = false, has_short_rows_ = false;
};

// Turns the axes along which `out` runs backwards.
void face_forwards(AddProblem& problem) {
  for (int i = 0; i < problem.rank; ++i) {
    Axis& axis = problem.axes[i];
    if (axis.to >= 0) continue;
    problem.x.data += (axis.length - 1) * axis.from, problem.out.data += (axis.length - 1) * axis.to;
    axis.from = -axis.from, axis.to = -axis.to;
    if (i != problem.channel_axis) continue;
    problem.bias.data += (axis.length - 1) * problem.bias_stride;
    problem.bias_stride = -problem.bias_stride;
  }
}

// Room for a copy, on the stack if it is small.
class Scratch {
 public:
  char* room(int64_t bytes) { return bytes <= kSmallBytes ? small_ : large_.emplace(bytes).data<char>(); }

 private:
  static constexpr int64_t kSmallBytes = 4 << 10;
  alignas(64) char small_[kSmallBytes];
  std::optional<Buffer> large_;
};

}  // namespace

void bias_add(AddProblem& problem) {
  const int bytes = problem.type.bytes;
  face_forwards(problem);
  const Axis channel = problem.axes[problem.channel_axis];
  const int place = sort_slowest_first(&Axis::to, problem.axes, problem.rank, problem.channel_axis);
  Axes axes;
  Adder adder;
  adder.outer = adder.inner = 1, adder.channels = channel.length;
  for (int i = 0; i < problem.rank; ++i) {
    axes.append(problem.axes[i]);
    if (i != place) (i < place && channel.length > 1 ? adder.outer : adder.inner) *= problem.axes[i].length;
  }
  const Span written = span_of(&Axis::to, axes, problem.out.data, bytes);

  Scratch bias_copy, x_copy;
  Axes bias_axes;
  bias_axes.append({channel.length, problem.bias_stride, bytes});
  adder.bias = problem.bias.data;
  if (problem.bias.is_swapped || !is_dense(&Axis::from, bias_axes, bytes) ||
      written.meets(span_of(&Axis::from, bias_axes, problem.bias.data, bytes))) {
    char* copy = bias_copy.room(channel.length * bytes);
    gather(bias_axes, bytes, problem.bias.data, problem.bias.is_swapped, copy);
    adder.bias = copy;
  }

  const bool overlaps = written.meets(span_of(&Axis::from, axes, problem.x.data, bytes)) &&
                        !are_same_or_interleaved(axes, problem.x.data, problem.out.data, bytes);
  if (!overlaps) return Addition(problem, axes, adder).run();
  if (is_dense(&Axis::from, axes, bytes) && is_dense(&Axis::to, axes, bytes)) {
    // A shifted overlap becomes an add in place, with no temporary.
    problem.x.data = static_cast<char*>(std::memmove(problem.out.data, problem.x.data, axes.size() * bytes));
    return Addition(problem, axes, adder).run();
  }
  char* copy = x_copy.room(axes.size() * bytes);
  gather(axes, bytes, problem.x.data, false, copy);
  problem.x.data = copy;
  Addition(problem, with_dense(&Axis::from, axes, bytes), adder).run();
}

}  // namespace kernels
