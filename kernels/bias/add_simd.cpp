// out = x + bias. The array is walked as one flat run of vectors, whatever the number of channels,
// while a cursor supplies the bias that belongs under each vector.
#include <algorithm>

#include "kernels/_runtime/memory/cache.h"
#include "kernels/_runtime/simd/half.h"
#include "kernels/_runtime/threads/thread_pool.h"
#include "kernels/bias/bias.h"

namespace kernels::KERNELS_ISA {
namespace {

// Some tens of microseconds of work: smaller inputs are done before another thread could wake.
constexpr int64_t kTaskBytes = 512 << 10;
// Long runs suit the hardware's prefetcher, so large inputs get tasks up to this size.
constexpr int64_t kLargestTaskBytes = 4 << 20;
// Distant parts of a streamed task that advance together, to keep more reads in flight than one would.
// Ice Lake needs eight; Zen 4 loses a seventh of its bandwidth with so many.
constexpr int kMostRuns = 8, kFewestRuns = 2;
// All runs together cover one trip to memory; the hardware's prefetcher stops at each 4 KiB page.
constexpr int64_t kPrefetchBytes = 1 << 10;
// A pattern must leave most of L1 to the data.
constexpr int64_t kLargestPatternBytes = 16 << 10;

template <class T>
KERNELS_INLINE T read(const T* source) {
  return load<T, 1>(source)[0];
}

// The bias under a flat array that repeats `pattern`, which is at least a vector long.
template <class T, int Lanes>
class RepeatCursor {
 public:
  RepeatCursor() = default;
  // `seam` holds the pattern's last vector and then its first.
  RepeatCursor(const T* pattern, int64_t period, const T* seam) : pattern_(pattern), seam_(seam), period_(period) {}

  void seek(int64_t index) { phase_ = index % period_; }

  KERNELS_INLINE Vec<T, Lanes> next() {
    const int64_t phase = phase_;
    phase_ += Lanes;
    if (__builtin_expect(phase_ < period_, 1)) return load<T, Lanes>(pattern_ + phase);
    phase_ -= period_;
    return load<T, Lanes>(seam_ + phase_);
  }

 private:
  const T *pattern_, *seam_;
  int64_t period_, phase_ = 0;
};

// The bias under a flat array in which each channel lasts for `inner` elements.
template <class T, int Lanes>
class RunCursor {
 public:
  RunCursor() = default;
  RunCursor(const T* bias, int64_t channels, int64_t inner) : bias_(bias), channels_(channels), inner_(inner) {}

  void seek(int64_t index) {
    channel_ = index / inner_ % channels_;
    left_ = inner_ - index % inner_;
    value_ = splat<T, Lanes>(read(bias_ + channel_));
  }

  KERNELS_INLINE Vec<T, Lanes> next() {
    Vec<T, Lanes> vector = value_;
    for (; __builtin_expect(left_ < Lanes, 0); left_ += inner_) {
      if (++channel_ == channels_) channel_ = 0;
      value_ = splat<T, Lanes>(read(bias_ + channel_));
      vector = lane_numbers() < splat<T, Lanes>(left_) ? vector : value_;
    }
    left_ -= Lanes;
    return vector;
  }

 private:
  static KERNELS_INLINE Vec<T, Lanes> lane_numbers() {
    Vec<T, Lanes> numbers{};
    for (int lane = 0; lane < Lanes; ++lane) numbers[lane] = lane;
    return numbers;
  }

  Vec<T, Lanes> value_{};
  const T* bias_;
  int64_t channels_, inner_, channel_ = 0, left_ = 0;
};

template <class E>
struct Add {
  using T = typename E::Type;
  static constexpr int kWidth = E::kIsHalf ? kLanes<float> : kLanes<T>;
  static constexpr int kBurst = 4 * kCacheLineBytes / sizeof(T);
  using V = Vec<T, kWidth>;

  static KERNELS_INLINE V sum(V a, V b) {
    if constexpr (E::kIsHalf) {
      return float_to_half(half_to_float(a) + half_to_float(b));  // float32 is wide enough to round twice
    } else {
      return a + b;
    }
  }

  template <class Cursor>
  static void range(const T* x, Cursor bias, T* out, int64_t begin, int64_t end) {
    bias.seek(begin);
    int64_t i = begin;
    for (; i + kWidth <= end; i += kWidth) store(out + i, sum(load<T, kWidth>(x + i), bias.next()));
    if (i < end) store_first(out + i, sum(load_first<T, kWidth>(x + i, end - i), bias.next()), end - i);
  }

  // Like `range`, for an `out` that will not stay in cache: its lines are written without being read first.
  template <class Cursor>
  static void streamed_range(const T* x, Cursor bias, T* out, int64_t begin, int64_t end) {
    const int64_t to_next_line = -reinterpret_cast<uintptr_t>(out + begin) % kCacheLineBytes / sizeof(T);
    const int64_t first = std::min(end, begin + to_next_line);
    const int runs = is_intel_cpu() ? kMostRuns : kFewestRuns;
    const int64_t length = (end - first) / (runs * kBurst) * kBurst;
    range(x, bias, out, begin, first);
    Cursor biases[kMostRuns];
    for (int run = 0; run < runs; ++run) (biases[run] = bias).seek(first + run * length);
    for (int64_t i = first; i < first + length; i += kBurst) {
#pragma GCC unroll 1
      for (int run = 0; run < runs; ++run) {
        Cursor cursor = biases[run];  // a copy stays in registers, whatever the stores may alias
        stream_burst(x + i + run * length, cursor, out + i + run * length);
        biases[run] = cursor;
      }
    }
    finish_streaming();
    range(x, bias, out, first + runs * length, end);
  }

  template <class Cursor>
  static KERNELS_INLINE void stream_burst(const T* x, Cursor& bias, T* out) {
    for (int i = 0; i < kBurst; i += kLanes<T>) {
      if (i * sizeof(T) % kCacheLineBytes == 0) __builtin_prefetch(x + i + kPrefetchBytes / sizeof(T));
      V parts[kLanes<T> / kWidth];
      for (int part = 0; part < kLanes<T> / kWidth; ++part) {
        parts[part] = sum(load<T, kWidth>(x + i + part * kWidth), bias.next());
      }
      store_streaming(out + i, load(reinterpret_cast<const T*>(parts)));
    }
  }

  template <class Cursor>
  static void all(const T* x, const Cursor& bias, T* out, int64_t size) {
    const int64_t bytes = size * sizeof(T);
    // In place, each line is in cache already by the time it is written.
    const bool streams = 2 * bytes >= shared_cache_bytes() && x != out && reinterpret_cast<uintptr_t>(out) % sizeof(T) == 0;
    const auto add_range = streams ? streamed_range<Cursor> : range<Cursor>;
    const int64_t task_bytes = std::min(round_up(ceil_div(bytes, 16 * num_threads()), kTaskBytes), kLargestTaskBytes);
    const int64_t task_size = task_bytes / sizeof(T);
    parallel_for(ceil_div(size, task_size), [&](int64_t task) {
      add_range(x, bias, out, task * task_size, std::min(size, (task + 1) * task_size));
    });
  }

  static void run(const BiasProblem& problem, const T* x, const T* bias, T* out) {
    const int64_t row = problem.channels * problem.inner;
    const bool short_runs = problem.inner < 4 * kWidth && row * int64_t{sizeof(T)} <= kLargestPatternBytes;
    if (problem.inner > 1 && !short_runs) {
      return all(x, RunCursor<T, kWidth>(bias, problem.channels, problem.inner), out, problem.size());
    }

    int64_t period = row;
    T expanded[kLargestPatternBytes / sizeof(T) + kWidth];
    if (problem.inner > 1 || row < kWidth) {
      period = round_up(kWidth, row);
      RunCursor<T, kWidth> runs(bias, problem.channels, problem.inner);
      runs.seek(0);
      for (int64_t i = 0; i < period; i += kWidth) store(expanded + i, runs.next());
      bias = expanded;
    }
    T seam[2 * kWidth];
    store(seam, load<T, kWidth>(bias + period - kWidth));
    store(seam + kWidth, load<T, kWidth>(bias));
    all(x, RepeatCursor<T, kWidth>(bias, period, seam), out, problem.size());
  }
};

}  // namespace

void bias_add(const BiasProblem& problem, const void* x, const void* bias, void* out) {
  visit_element(problem, [&](auto element) {
    using T = typename decltype(element)::Type;
    Add<decltype(element)>::run(problem, static_cast<const T*>(x), static_cast<const T*>(bias), static_cast<T*>(out));
  });
}

}  // namespace kernels::KERNELS_ISA
