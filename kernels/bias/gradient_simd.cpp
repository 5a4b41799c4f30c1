#include "kernels/bias/gradient.h"

#include "kernels/bias/lanes.h"
#include "kernels/bias/summation.h"

namespace kernels::KERNELS_ISA {
namespace {

// The hardware's prefetcher needs long parts to get going. Shorter runs are read in order, and prefetched here.
constexpr int64_t kShortestDistantPartBytes = 128 << 10, kPrefetchBytes = 2 << 10;
constexpr bool kMaskedLoads = kVectorBytes == 64;  // only AVX-512 has them for every element type

template <class E, bool GroupsInFloat32 = E::kIsHalf || std::is_same_v<typename E::Type, float>>
struct Gradient : Summation<E, GroupsInFloat32> {
  using S = Summation<E, GroupsInFloat32>;
  using S::kTotalsPerGroup;
  using S::kWidth;
  using typename S::Group;
  using typename S::Scalar;
  using typename S::T;
  using typename S::Vector;
  using typename S::Wide;
  static constexpr int64_t kBytes = sizeof(T), kStep = kWidth * kBytes;
  static constexpr bool kCanOverflow = GroupsInFloat32 && !E::kIsHalf;

  struct Whole {
    KERNELS_INLINE Group operator()(const char* source) const {
      return S::to_group(load<T, kWidth>(reinterpret_cast<const T*>(source)));
    }
  };

  struct First {
    int64_t count;
    KERNELS_INLINE Group operator()(const char* source) const {
      return S::to_group(load_first<T, kWidth>(reinterpret_cast<const T*>(source), count));
    }
  };

  template <int Count, class Load>
  static KERNELS_INLINE Group tree(const char* source, int64_t stride, Load load) {
    if constexpr (Count == 1) {
      return load(source);
    } else {
      return tree<Count / 2>(source, stride, load) + tree<Count / 2>(source + Count / 2 * stride, stride, load);
    }
  }

  // The sum of 1 to `kGroup` vectors, `stride` bytes apart. No term is rounded more than three times.
  template <class Load = Whole>
  static KERNELS_INLINE Group group(const char* source, int64_t stride, int64_t count, Load load = {}) {
    if (count == kGroup) return tree<kGroup>(source, stride, load);
    Group sum{};
    if (count & 1) sum += load(source);
    if (count & 2) sum += tree<2>(source + (count & 1) * stride, stride, load);
    if (count & 4) sum += tree<4>(source + (count & 3) * stride, stride, load);
    return sum;
  }

  static KERNELS_INLINE Scalar total_at(const Vector* totals, uint64_t i) {
    return totals[i / kLanes<Wide>].map([&](const Vec<Wide>& vector) { return vector[i % kLanes<Wide>]; });
  }

  static KERNELS_INLINE void set_total(Vector* totals, uint64_t i, const Scalar& total) {
    totals[i / kLanes<Wide>].set_lane(i % kLanes<Wide>, total);
  }

  // A row's last vector ends with the row, so it may hold some columns again. `fold_columns` drops those.
  static KERNELS_INLINE void add_rows(const char* first, int64_t stride, int64_t count, int64_t width,
                                      Vector* columns) {
    const int64_t last = width * kBytes - kStep;
#pragma GCC unroll 1
    for (int64_t i = 0; i < last + kStep; i += kStep, columns += kTotalsPerGroup) {
      S::add(group(first + std::min(i, last), stride, count), columns[0], columns[kTotalsPerGroup - 1]);
    }
  }

  static void add_columns(const char* data, Axis rows, int64_t width, char* totals) {
    Vector* columns = reinterpret_cast<Vector*>(totals);
    const int64_t groups = rows.length / kGroup, left = rows.length % kGroup;
    for (int64_t i = 0; i < groups; ++i) add_rows(data + i * rows.from, groups * rows.from, kGroup, width, columns);
    if (left) add_rows(data + groups * kGroup * rows.from, rows.from, left, width, columns);
  }

  static void fold_columns(char* totals, int64_t width, int64_t channels, int64_t inner) {
    Vector* columns = reinterpret_cast<Vector*>(totals);
    const int64_t repeated = -width & (kWidth - 1), row = channels * inner;
    for (int64_t i = width & -kWidth; i < width; ++i) set_total(columns, i, total_at(columns, i + repeated));
    if (width == channels) return;
    for (int64_t channel = 0; channel < channels; ++channel) {
      Scalar total{};
      for (int64_t first = channel * inner; first < width; first += row) {
#pragma GCC unroll 1
        for (int64_t i = first; i < first + inner; ++i) total.add(total_at(columns, i));
      }
      set_total(columns, channel, total);
    }
  }

  static bool sum_few_rows(const char* data, Axis rows, int64_t width, char* sums) {
    const int64_t last = width * kBytes - kStep;
    Group zero_if_finite{};
    for (int64_t next = 0; next < last + kStep; next += kStep) {
      const int64_t i = std::min(next, last);
      const Group sum = Group{} + group(data + i, rows.from, rows.length);  // as in a total, zeros sum to +0
      if constexpr (kCanOverflow) zero_if_finite = bit_cast<Group>(bits(zero_if_finite) | bits(sum - sum));
      store(sums + i, S::to_stored(sum));
    }
    return across_lanes(Total<Group, false>{zero_if_finite}).sum == 0;
  }

  static KERNELS_INLINE Vec<int32_t> bits(Group group) { return bit_cast<Vec<int32_t>>(group); }

  // What is left of `count` runs after their last whole vector.
  static KERNELS_INLINE Group ends_of(const char* run, int64_t length, int64_t stride, int64_t count) {
    const int64_t left = length & (kWidth - 1);
    if constexpr (kMaskedLoads) return group(run + (length - left) * kBytes, stride, count, First{left});
    const Group last = group(run + (length - kWidth) * kBytes, stride, count);
    return first_lanes<typename S::Grouped, kWidth>(kWidth - left) ? Group{} : last;
  }

  static KERNELS_INLINE void add_run(const char* run, int64_t length, Vector& lower, Vector& upper) {
    const uint64_t vectors = static_cast<uint64_t>(length) / kWidth;
    const int64_t stride = vectors / kGroup * kStep, left = vectors % kGroup;
    if (stride >= kShortestDistantPartBytes) {
      for (int64_t i = 0; i < stride; i += kStep) S::add(group(run + i, stride, kGroup), lower, upper);
    } else {
      for (int64_t i = 0; i < kGroup * stride; i += kGroup * kStep) {
        for (int line = 0; line < kGroup * kStep; line += kCacheLineBytes) prefetch(run + i + line, kPrefetchBytes);
        S::add(group(run + i, kStep, kGroup), lower, upper);
      }
    }
#pragma GCC unroll 1
    for (int64_t i = kGroup * stride; i < length * kBytes; i += kCacheLineBytes) prefetch(run + i, kPrefetchBytes);
    if (left) S::add(group(run + kGroup * stride, kStep, left), lower, upper);
    if (length & (kWidth - 1)) S::add(ends_of(run, length, 0, 1), lower, upper);
  }

  // Several runs of one channel, side by side.
  static KERNELS_INLINE void add_side_by_side(const char* run, int64_t length, int64_t stride, int64_t count,
                                              Vector& lower, Vector& upper) {
#pragma GCC unroll 1
    for (int64_t i = 0; i + kStep <= length * kBytes; i += kStep) S::add(group(run + i, stride, count), lower, upper);
    if (length & (kWidth - 1)) S::add(ends_of(run, length, stride, count), lower, upper);
  }

  static void add_runs(const Runs& given, char* run_totals) {
    const Runs runs = given;
    const Axis rows = runs.rows;
    const bool is_short = runs.length < 32 * kWidth;
    // Memory is read in order, as nearly as groups allow.
    const int64_t batch = rows.from < runs.channels.from || runs.channels.length == 1 ? rows.length : kGroup;
    for (int64_t begin = 0; begin < rows.length; begin += batch) {
      const int64_t count = std::min(batch, rows.length - begin), groups = is_short ? count / kGroup : 0;
      for (int64_t channel = 0; channel < runs.channels.length; ++channel) {
        const char* run = runs.data + begin * rows.from + channel * runs.channels.from;
        Vector lower{}, upper{};
        for (int64_t i = 0; i < groups; ++i) {
          add_side_by_side(run + i * rows.from, runs.length, groups * rows.from, kGroup, lower, upper);
        }
        int64_t done = groups * kGroup;
        if (is_short && count - done > 1) {
          add_side_by_side(run + done * rows.from, runs.length, rows.from, count - done, lower, upper);
        } else {
          for (; done < count; ++done) add_run(run + done * rows.from, runs.length, lower, upper);
        }
        if constexpr (kTotalsPerGroup > 1) lower.add(upper);
        reinterpret_cast<Vector*>(run_totals)[channel].add(lower);
      }
    }
  }

  static void fold_runs(char* run_totals, int64_t channels) {
    Vector* totals = reinterpret_cast<Vector*>(run_totals);
    for (int64_t channel = 0; channel < channels; ++channel) set_total(totals, channel, across_lanes(totals[channel]));
  }

  static void merge(char* totals, const char* others, int64_t channels) {
    for (int64_t i = 0; i * kLanes<Wide> < channels; ++i) {
      reinterpret_cast<Vector*>(totals)[i].add(reinterpret_cast<const Vector*>(others)[i]);
    }
  }

  static void finish(const char* channel_totals, int64_t channels, int64_t repeats, char* sums) {
    const Vector* totals = reinterpret_cast<const Vector*>(channel_totals);
    T* out = reinterpret_cast<T*>(sums);
    for (; channels >= kWidth; channels -= kWidth, totals += kTotalsPerGroup, out += kWidth) {
      store(out, S::narrow(totals, repeats));
    }
    if (channels) store_first(out, S::narrow(totals, repeats), channels);
  }

  static bool are_finite(const char* channel_totals, int64_t channels) {
    const Vector* totals = reinterpret_cast<const Vector*>(channel_totals);
    Vector all{};  // float32's values cannot make it overflow
    for (int64_t i = 0; i * kLanes<Wide> < channels; ++i) all.add(totals[i]);
    const double sum = across_lanes(all).sum;
    return sum - sum == 0;
  }

  static constexpr Summer summer() {
    Summer summer{kWidth,   kMaskedLoads ? 1 : kWidth, sizeof(Scalar), sizeof(Vector), add_columns, fold_columns,
                  add_runs, fold_runs,                 merge,          finish,         sum_few_rows};
    if constexpr (kCanOverflow) summer.careful = &Gradient<E, false>::kSummer, summer.are_finite = are_finite;
    return summer;
  }

  static const Summer kSummer;
};

template <class E, bool GroupsInFloat32>
const Summer Gradient<E, GroupsInFloat32>::kSummer = summer();

}  // namespace

const Summer* summer_for(ElementType type) {
  const Summer* summer;
  visit_element(type, [&](auto element) { summer = &Gradient<decltype(element)>::kSummer; });
  return summer;
}

}  // namespace kernels::KERNELS_ISA
