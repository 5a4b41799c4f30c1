// out = x + bias. Each row is walked as a flat run of vectors, whatever the number of channels,
// while a cursor supplies the bias that belongs under each vector.
#include "kernels/bias/add.h"

#include "kernels/_runtime/memory/cache.h"
#include "kernels/_runtime/simd/half.h"
#include "kernels/bias/lanes.h"

namespace kernels::KERNELS_ISA {
namespace {

constexpr int kMostRuns = 8, kFewestRuns = 2;
// All runs together cover one trip to memory; the hardware's prefetcher stops at each 4 KiB page.
constexpr int64_t kPrefetchBytes = 1 << 10;
constexpr int64_t kShortestAlignedRowBytes = kVectorBytes == 64 ? 1 << 10 : 4 << 10;

// Distant parts of a streamed row that advance together, to keep more reads in flight than one would.
// Ice Lake needs eight, and Zen 5 is as fast with them; both have 48 KiB of L1. Zen 4, with 32 KiB, loses a seventh.
int streamed_runs() { return first_level_cache_bytes() >= 48 << 10 ? kMostRuns : kFewestRuns; }

template <class T>
KERNELS_INLINE T read(const T* source) {
  return load<T, 1>(source)[0];
}

// The bias under elements that repeat a pattern, which is at least a vector long.
template <class T, int Lanes>
class RepeatCursor {
 public:
  RepeatCursor() = default;
  KERNELS_INLINE RepeatCursor(const Adder& adder, int64_t index)
      : pattern_(reinterpret_cast<const T*>(adder.pattern)),
        seam_(reinterpret_cast<const T*>(adder.seam)),
        last_whole_(adder.period - Lanes),
        phase_(index ? index % adder.period : 0) {}

  // The bias under the next `count` elements, in the first lanes.
  KERNELS_INLINE Vec<T, Lanes> next(int64_t count = Lanes) {
    const int64_t phase = phase_;
    phase_ += count;
    if (__builtin_expect(phase < last_whole_, 1)) return load<T, Lanes>(pattern_ + phase);
    if (count == Lanes || phase_ >= last_whole_ + Lanes) phase_ -= last_whole_ + Lanes;
    return load<T, Lanes>(seam_ + (phase - last_whole_));
  }

  // For rows that each start the pattern afresh, and are no longer than it.
  KERNELS_INLINE void start_row(int64_t) {}
  KERNELS_INLINE Vec<T, Lanes> in_row(int64_t i) const { return load<T, Lanes>(pattern_ + i); }

 private:
  const T *pattern_, *seam_;
  int64_t last_whole_, phase_;
};

// The bias under elements among which each channel lasts for `inner`.
template <class T, int Lanes>
class RunCursor {
 public:
  RunCursor() = default;
  KERNELS_INLINE RunCursor(const Adder& adder, int64_t index)
      : bias_(reinterpret_cast<const T*>(adder.bias)),
        channels_(adder.channels),
        inner_(adder.inner),
        channel_(index ? index / inner_ % channels_ : 0),
        left_(index ? inner_ - index % inner_ : inner_),
        value_(splat<T, Lanes>(read(bias_ + channel_))) {}

  KERNELS_INLINE Vec<T, Lanes> next(int64_t count = Lanes) {
    Vec<T, Lanes> vector = value_;
    for (; __builtin_expect(left_ < count, 0); left_ += inner_) {
      if (++channel_ == channels_) channel_ = 0;
      value_ = splat<T, Lanes>(read(bias_ + channel_));
      vector = first_lanes<T, Lanes>(left_) ? vector : value_;
    }
    left_ -= count;
    return vector;
  }

  // For rows that each lie in one channel.
  KERNELS_INLINE void start_row(int64_t length) { next(length); }
  KERNELS_INLINE Vec<T, Lanes> in_row(int64_t) const { return value_; }

 private:
  const T* bias_;
  int64_t channels_, inner_, channel_, left_;
  Vec<T, Lanes> value_;
};

template <class E>
struct Add {
  using T = typename E::Type;
  static constexpr int kWidth = E::kIsHalf ? kLanes<float> : kLanes<T>;
  static constexpr int kNarrowWidth = E::kIsHalf ? kWidth : 16 / sizeof(T);
  static constexpr int kLine = kCacheLineBytes / sizeof(T), kBurst = 4 * kLine;
  using V = Vec<T, kWidth>;

  template <class Vector>
  static KERNELS_INLINE Vector sum(Vector a, Vector b) {
    if constexpr (E::kIsHalf) {
      return float_to_half(half_to_float(a) + half_to_float(b));  // float32 is wide enough to round twice
    } else {
      return a + b;
    }
  }

  template <class Cursor>
  static KERNELS_INLINE void add_row(const T* x, Cursor& bias, T* out, int64_t length) {
    int64_t i = 0;
    for (; i + kWidth <= length; i += kWidth) store(out + i, sum(load<T, kWidth>(x + i), bias.next()));
    if (const int64_t left = length - i) {
      store_first(out + i, sum(load_first<T, kWidth>(x + i, left), bias.next(left)), left);
    }
  }

  static KERNELS_INLINE int64_t to_next_line(const T* address) {
    return -reinterpret_cast<uintptr_t>(address) % kCacheLineBytes / sizeof(T);
  }

  template <class Cursor>
  static void add(const Adder& adder, const Rows& given) {
    const Rows rows = given;  // a copy stays in registers, whatever the stores may alias
    Cursor bias(adder, rows.index);
    const bool aligns = rows.length * int64_t{sizeof(T)} >= kShortestAlignedRowBytes;
    for (int64_t row = 0; row < rows.across.length; ++row) {
      const T* x = reinterpret_cast<const T*>(rows.x + row * rows.across.from);
      T* out = reinterpret_cast<T*>(rows.out + row * rows.across.to);
      const int64_t head = aligns ? to_next_line(out) : 0;  // a store across two lines costs two
      if (head) add_row(x, bias, out, head);
      add_row(x + head, bias, out + head, rows.length - head);
    }
  }

  // The hardware's prefetcher runs on into the gaps between rows.
  static int64_t rows_ahead(const Rows& rows) { return ceil_div(2 * kPrefetchBytes, rows.length * sizeof(T)); }

  // A row's first and last vectors overlap the others, as partial ones would cost more than all the rest.
  template <class Cursor, int Width, bool Prefetches>
  static void add_short_rows(const Adder& adder, const Rows& given) {
    const Rows rows = given;
    const int64_t last = rows.length - Width;
    const uintptr_t misalignment = Prefetches && rows.length >= 16 * Width ? Width * sizeof(T) - 1 : 0;
    const int64_t ahead = Prefetches ? rows_ahead(rows) : 0;
    Cursor bias(adder, rows.index);
    for (int64_t row = 0; row < rows.across.length; ++row) {
      const T* x = reinterpret_cast<const T*>(rows.x + row * rows.across.from);
      T* out = reinterpret_cast<T*>(rows.out + row * rows.across.to);
      bias.start_row(rows.length);
      const auto sum_at = [&](int64_t i) {
        if constexpr (Prefetches) prefetch(x + i, ahead * rows.across.from), prefetch(out + i, ahead * rows.across.to);
        return sum(load<T, Width>(x + i), bias.in_row(i));
      };
      const auto first_sum = sum_at(0), last_sum = sum_at(last);  // before anything is overwritten in place
      for (int64_t i = Width - (reinterpret_cast<uintptr_t>(out) & misalignment) / sizeof(T); i < last; i += Width) {
        store(out + i, sum_at(i));
      }
      store(out, first_sum);
      store(out + last, last_sum);
    }
  }

  template <class Cursor>
  static void add_spaced(const Adder& adder, const Rows& given, int64_t x_step, int64_t out_step) {
    const Rows rows = given;
    Cursor bias(adder, rows.index);
    for (int64_t row = 0; row < rows.across.length; ++row) {
      const char* x = rows.x + row * rows.across.from;
      char* out = rows.out + row * rows.across.to;
      const auto add_one = [&](T value) {
        store(out, static_cast<T>(read(reinterpret_cast<const T*>(x)) + value));
        x += x_step, out += out_step;
      };
      T values[kWidth];
      int64_t left = rows.length;
      for (; left >= kWidth; left -= kWidth) {
        store(values, bias.next());
        asm("" : "+m"(values));  // loading a lane is cheaper than extracting it
        for (int lane = 0; lane < kWidth; ++lane) {
          if (lane % 2 == 0) prefetch(x, 2 * kPrefetchBytes);
          add_one(values[lane]);
        }
      }
      store(values, bias.next(left));
#pragma GCC unroll 1
      for (int lane = 0; lane < left; ++lane) add_one(values[lane]);
    }
  }

  template <class Cursor>
  static KERNELS_INLINE void stream_line(const T* x, Cursor& bias, T* out, int64_t ahead = kPrefetchBytes) {
    prefetch(x, ahead);
    for (int i = 0; i < kLine; i += kLanes<T>) {
      const V first = sum(load<T, kWidth>(x + i), bias.next());
      if constexpr (kWidth == kLanes<T>) {
        store_streaming(out + i, first);
      } else {
        store_streaming(out + i, joined(first, sum(load<T, kWidth>(x + i + kWidth), bias.next())));
      }
    }
  }

  // Streams most of a row that starts on a cache line, and returns how much.
  template <class Cursor>
  static int64_t stream_runs(const Adder& adder, const T* x, T* out, int64_t size, int64_t index) {
    const int runs = streamed_runs();
    const int64_t length = ((size / (runs * kBurst) - 1) | 1) * kBurst;  // odd, or all would share cache sets
    Cursor biases[kMostRuns];
    for (int run = 0; run < runs; ++run) biases[run] = Cursor(adder, index + run * length);
    for (int64_t i = 0; i < length; i += kBurst) {
#pragma GCC unroll 1
      for (int run = 0; run < runs; ++run) {
        Cursor cursor = biases[run];
        const int64_t first = i + run * length;
        for (int line = 0; line < kBurst; line += kLine) stream_line(x + first + line, cursor, out + first + line);
        biases[run] = cursor;
      }
    }
    return runs * length;
  }

  template <class Cursor>
  static void stream(const Adder& adder, const Rows& given) {
    constexpr int64_t kShortestSplitRow = (64 << 10) / sizeof(T);
    const Rows rows = given;
    const int64_t ahead = adder.short_row ? rows_ahead(rows) * rows.across.from : kPrefetchBytes;
    Cursor bias(adder, rows.index);
    for (int64_t row = 0; row < rows.across.length; ++row) {
      const T* x = reinterpret_cast<const T*>(rows.x + row * rows.across.from);
      T* out = reinterpret_cast<T*>(rows.out + row * rows.across.to);
      const int64_t index = rows.index + row * rows.length;
      int64_t i = std::min(rows.length, to_next_line(out));
      add_row(x, bias, out, i);
      if (rows.length >= kShortestSplitRow) {
        i += stream_runs<Cursor>(adder, x + i, out + i, rows.length - i, index + i);
        bias = Cursor(adder, index + i);
      }
      for (; i + kLine <= rows.length; i += kLine) stream_line(x + i, bias, out + i, ahead);
      add_row(x + i, bias, out + i, rows.length - i);
    }
  }

  template <template <class, int> class CursorOf>
  static void use(Adder& adder) {
    using Cursor = CursorOf<T, kWidth>;
    adder.add = add<Cursor>;
    adder.stream = stream<Cursor>;
    adder.add_spaced = nullptr;
    if constexpr (sizeof(T) >= 4) adder.add_spaced = add_spaced<Cursor>;
    // On rows of a few lines, vectors of a whole line would nearly all be split across two.
    constexpr int kMiddleWidth = std::min<int>(kWidth, 32 / sizeof(T));
    const int64_t row = adder.short_row;
    adder.add_short_rows = row >= 4 * kLine      ? add_short_rows<Cursor, kWidth, true>
                           : row >= kMiddleWidth ? add_short_rows<CursorOf<T, kMiddleWidth>, kMiddleWidth, false>
                           : row >= kNarrowWidth ? add_short_rows<CursorOf<T, kNarrowWidth>, kNarrowWidth, false>
                                                 : nullptr;
  }

  static void prepare(Adder& adder) {
    adder.finish_streaming = finish_streaming;
    const int64_t image = adder.channels * adder.inner, row = adder.short_row;
    const bool has_row_kernel = row >= kNarrowWidth;
    const bool repeats_often = adder.outer >= 4 && image * int64_t{sizeof(T)} <= Adder::kLargestPatternBytes;
    const bool has_short_runs = adder.inner == 1 || (adder.inner < 4 * kWidth && repeats_often);
    if (has_row_kernel ? row <= adder.inner : !has_short_runs) return use<RunCursor>(adder);

    const int64_t least = std::max<int64_t>(kWidth, has_row_kernel ? row : 0);
    adder.pattern = adder.bias, adder.period = image;
    if (adder.inner > 1 || image < least) {
      adder.pattern = adder.expanded, adder.period = image < least ? round_up(least, image) : image;
      RunCursor<T, kWidth> runs(adder, 0);
      for (int64_t i = 0; i < adder.period; i += kWidth) store(adder.expanded + i * sizeof(T), runs.next());
    }
    const T* pattern = reinterpret_cast<const T*>(adder.pattern);
    store(adder.seam, load<T, kWidth>(pattern + adder.period - kWidth));
    store(adder.seam + sizeof(V), load<T, kWidth>(pattern));
    use<RepeatCursor>(adder);
  }
};

}  // namespace

void prepare_adder(ElementType type, Adder& adder) {
  visit_element(type, [&](auto element) { Add<decltype(element)>::prepare(adder); });
}

}  // namespace kernels::KERNELS_ISA
