// How each element type is summed: floats in float64, float64 with its rounding errors kept, integers as they are.
#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/_runtime/simd/half.h"

namespace kernels::KERNELS_ISA {

// A running sum of scalars or of vectors; `Total{}` is zero.
template <class V, bool Compensated>
struct Total {
  V sum;

  KERNELS_INLINE void add(V value) { sum += value; }
  KERNELS_INLINE void add(const Total& other) { sum += other.sum; }
  KERNELS_INLINE auto lane(int i) const { return Total<std::decay_t<decltype(sum[0])>, false>{sum[i]}; }
  V value() const { return sum; }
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
  KERNELS_INLINE auto lane(int i) const { return Total<double, true>{sum[i], error[i]}; }
  V value() const { return std::isfinite(error) ? sum + error : sum; }
};

// Terms are added in groups of up to eight before they reach a total. Doing that in float32 saves most of the
// conversions and costs 1.5 epsilons at most, but a group can overflow where the whole sum would not.
template <class E, bool GroupsInFloat32>
struct Summation {
  using T = typename E::Type;
  using Wide = std::conditional_t<E::kIsHalf || std::is_floating_point_v<T>, double, T>;
  static constexpr int kWidth = kLanes<Wide>;
  using Scalar = Total<Wide, std::is_same_v<T, double>>;
  using Vector = Total<Vec<Wide>, std::is_same_v<T, double>>;

  static KERNELS_INLINE auto to_group(Vec<T, kWidth> stored) {
    if constexpr (E::kIsHalf) {
      HalfBits padded{};
      std::memcpy(&padded, &stored, sizeof stored);
      const Vec<float> floats = half_to_float(padded);
      return load<float, kWidth>(reinterpret_cast<const float*>(&floats));
    } else if constexpr (GroupsInFloat32) {
      return stored;
    } else {
      return widen(stored);
    }
  }

  template <class V>
  static KERNELS_INLINE Vec<Wide> widen(V group) {
    if constexpr (sizeof group < sizeof(Vec<Wide>)) {
      return to_double(group);
    } else {
      return group;
    }
  }

  static T narrow(const Scalar& total) {
    if constexpr (E::kIsHalf) {
      return float_to_half(splat(static_cast<float>(total.value())))[0];
    } else {
      return static_cast<T>(total.value());
    }
  }

 private:
  // GCC splits the portable form into halves.
  static KERNELS_INLINE Vec<double> to_double(Vec<float, kLanes<double>> floats) {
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
};

}  // namespace kernels::KERNELS_ISA
