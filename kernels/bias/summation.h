// How each element type is summed: floats in float64, float64 with its rounding errors kept, integers as they are.
#pragma once

#include <type_traits>

#include "kernels/_runtime/simd/half.h"
#include "kernels/bias/lanes.h"

namespace kernels::KERNELS_ISA {

// A running sum of scalars or of vectors; `Total{}` is zero.
template <class V, bool Compensated>
struct Total {
  V sum;

  KERNELS_INLINE void add(V value) { sum += value; }
  KERNELS_INLINE void add(const Total& other) { sum += other.sum; }
  KERNELS_INLINE V value() const { return sum; }

  template <class Function>
  KERNELS_INLINE auto map(const Function& function) const {
    return Total<decltype(function(sum)), false>{function(sum)};
  }
  template <class Scalar>
  KERNELS_INLINE void set_lane(int lane, const Scalar& total) {
    sum[lane] = total.sum;
  }
};

template <class V>
struct Total<V, true> {
  V sum, error;

  KERNELS_INLINE void add(V value) {  // Knuth's TwoSum: exact whichever term is the larger
    const V next = sum + value, value_as_added = next - sum;
    error += (sum - (next - value_as_added)) + (value - value_as_added);
    sum = next;
  }
  KERNELS_INLINE void add(const Total& other) {
    add(other.sum);
    error += other.error;
  }
  KERNELS_INLINE V value() const { return error - error == 0 ? sum + error : sum; }  // if it is finite

  template <class Function>
  KERNELS_INLINE auto map(const Function& function) const {
    return Total<decltype(function(sum)), true>{function(sum), function(error)};
  }
  template <class Scalar>
  KERNELS_INLINE void set_lane(int lane, const Scalar& total) {
    sum[lane] = total.sum, error[lane] = total.error;
  }
};

template <class V, bool Compensated>
KERNELS_INLINE auto across_lanes(const Total<V, Compensated>& total) {
  if constexpr (sizeof total.sum == sizeof total.sum[0]) {
    return total.map([](V vector) { return vector[0]; });
  } else {
    auto lower = total.map([](V vector) { return half_of<0>(vector); });
    lower.add(total.map([](V vector) { return half_of<1>(vector); }));
    return across_lanes(lower);
  }
}

// GCC splits the portable form into halves.
KERNELS_INLINE Vec<double> to_double(Vec<float, kLanes<double>> floats) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtps_pd(0xff, floats);
#elif defined(__AVX2__)
  return _mm256_cvtps_pd(floats);
#elif defined(__x86_64__)
  return _mm_cvtps_pd(bit_cast<__m128>(Vec<double>{bit_cast<double>(floats), 0}));
#else
  return __builtin_convertvector(floats, Vec<double>);
#endif
}

// Terms are added in groups of up to eight before they reach a total. Doing that in float32 saves most of the
// conversions and costs 1.5 epsilons at most, but a group of float32 can overflow where the whole sum would not.
template <class E, bool GroupsInFloat32>
struct Summation {
  using T = typename E::Type;
  using Wide = std::conditional_t<E::kIsHalf || std::is_floating_point_v<T>, double, T>;
  using Grouped = std::conditional_t<GroupsInFloat32, float, Wide>;
  static constexpr int kWidth = kLanes<Grouped>, kTotalsPerGroup = kWidth / kLanes<Wide>;
  using Stored = Vec<T, kWidth>;
  using Group = Vec<Grouped>;
  using Scalar = Total<Wide, std::is_same_v<T, double>>;
  using Vector = Total<Vec<Wide>, std::is_same_v<T, double>>;

  static KERNELS_INLINE Group to_group(Stored stored) {
    if constexpr (E::kIsHalf) {
      return half_to_float(stored);
    } else if constexpr (std::is_same_v<T, Grouped>) {
      return stored;
    } else {
      return to_double(stored);
    }
  }

  static KERNELS_INLINE Stored to_stored(Group group) {
    if constexpr (E::kIsHalf) {
      return float_to_half(group);
    } else {
      return __builtin_convertvector(group, Stored);
    }
  }

  // Adds the group's first lanes to `lower` and its last to `upper`, which gets nothing if all fit in one.
  static KERNELS_INLINE void add(Group group, Vector& lower, Vector& upper) {
    if constexpr (GroupsInFloat32) {
      lower.add(to_double(half_of<0>(group)));
      upper.add(to_double(half_of<1>(group)));
    } else {
      lower.add(group);
    }
  }

  static KERNELS_INLINE Stored narrow(const Vector* totals, Wide factor) {
    if constexpr (GroupsInFloat32) {
      using Half = Vec<float, kLanes<double>>;
      return to_stored(joined(__builtin_convertvector(totals[0].value() * factor, Half),
                              __builtin_convertvector(totals[1].value() * factor, Half)));
    } else {
      return to_stored(totals->value() * factor);
    }
  }
};

}  // namespace kernels::KERNELS_ISA
