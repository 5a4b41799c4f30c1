// Most of these are plain loops, which the compiler vectorises. None multiplies and adds floats: it would fuse them.
#include "kernels/data/backends/native/loops.h"

#include <cmath>
#include <functional>
#include <limits>
#include <type_traits>

#include "kernels/_runtime/simd/half.h"
#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {
namespace {

using Arguments = const LoopArguments&;

template <class T>
KERNELS_INLINE T parameter(Arguments arguments, int index) {
  T value;
  std::memcpy(&value, arguments.parameters + index, sizeof value);
  return value;
}

template <class T>
KERNELS_INLINE const T* input(Arguments arguments, int index) {
  return reinterpret_cast<const T*>(arguments.in[index]);
}

// out[i] = function(a[i], b[i], ...)
template <class... In, class Function, size_t... Index>
KERNELS_INLINE uint32_t map(Arguments arguments, Function function, std::index_sequence<Index...>) {
  const LoopArguments local = arguments;
  auto* out = reinterpret_cast<std::invoke_result_t<Function, In...>*>(local.out);
#pragma GCC ivdep
  for (int64_t i = 0; i < local.groups * kGroup; ++i) out[i] = function(input<In>(local, Index)[i]...);
  return 0;
}

template <class... In, class Function>
KERNELS_INLINE uint32_t map(Arguments arguments, Function function) {
  return map<In...>(arguments, function, std::index_sequence_for<In...>{});
}

// Integers. T is unsigned wherever the sign makes no difference.

template <class T>
using Wrapping = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;

// a * factor + term. It overflows unless a - low <= span, modulo the range of T.
template <class T, bool Multiplies>
uint32_t affine(Arguments arguments) {
  const Wrapping<T> factor = Multiplies ? parameter<T>(arguments, 0) : 1, term = parameter<T>(arguments, 1);
  const T low = parameter<T>(arguments, 2), span = parameter<T>(arguments, 3);
  T outside = 0;
  map<T>(arguments, [&](T a) {
    outside |= T(-T(T(a - low) > span));
    return T(a * factor + term);
  });
  return outside ? kOver : 0;
}

template <class T>
uint32_t within(Arguments arguments) {
  const T low = parameter<T>(arguments, 0), span = parameter<T>(arguments, 1);
  return map<T>(arguments, [=](T a) { return uint8_t(T(a - low) <= span); });
}

template <class T>
uint32_t and_xor(Arguments arguments) {
  const T kept = parameter<T>(arguments, 0), flipped = parameter<T>(arguments, 1);
  return map<T>(arguments, [=](T a) { return T((a & kept) ^ flipped); });
}

template <class T>
uint32_t shift_right(Arguments arguments) {
  const int by = parameter<int>(arguments, 0);
  return map<T>(arguments, [=](T a) { return T(a >> by); });
}

template <class T, bool Subtracts>
uint32_t checked_sum(Arguments arguments) {
  using U = std::make_unsigned_t<T>;
  U carries = 0;  // in the top bit
  map<U, U>(arguments, [&](U a, U b) {
    const U result = Subtracts ? a - b : a + b;
    const U term = Subtracts ? result : a, sum = Subtracts ? a : result;
    carries |= std::is_signed_v<T> ? (term ^ sum) & (b ^ sum) : (term & b) | ((term | b) & ~sum);
    return result;
  });
  return carries >> (8 * sizeof(T) - 1) ? kOver : 0;
}

template <class T>
uint32_t checked_product(Arguments arguments) {
  using U = std::make_unsigned_t<T>;
  constexpr int kBits = 8 * sizeof(T) - std::is_signed_v<T>;
  const auto magnitude = [](T a) { return U(std::is_signed_v<T> ? a ^ a >> kBits % (8 * sizeof(T)) : a); };
  U left = 0, right = 0;
  map<T, T>(arguments, [&](T a, T b) {
    left |= magnitude(a), right |= magnitude(b);
    return T(Wrapping<T>(a) * Wrapping<T>(b));
  });
  const auto length = [](uint64_t bits) { return bits ? 64 - __builtin_clzll(bits) : 0; };
  if (length(left) + length(right) <= kBits - std::is_signed_v<T>) return 0;
  for (int64_t i = 0; i < arguments.groups * kGroup; ++i) {
    T product;
    if (__builtin_mul_overflow(input<T>(arguments, 0)[i], input<T>(arguments, 1)[i], &product)) return kOver;
  }
  return 0;
}

using Words = Vec<uint64_t>;

KERNELS_INLINE Vec<uint32_t> high_product(Vec<uint32_t> a, Vec<uint32_t> factor) {
  const Words even = multiply_low_halves(Words(a), Words(factor)), odd = multiply_low_halves(Words(a) >> 32, Words(factor));
  return Vec<uint32_t>(even >> 32 | (odd & 0xffffffff00000000));
}

KERNELS_INLINE Words high_product(Words a, Words factor) {
  const Words middle = multiply_low_halves(a >> 32, factor) + (multiply_low_halves(a, factor) >> 32);
  const Words other_middle = multiply_low_halves(a, factor >> 32) + (middle & 0xffffffff);
  return multiply_low_halves(a >> 32, factor >> 32) + (middle >> 32) + (other_middle >> 32);
}

// By a constant from 2 to 2**32 - 1, as a multiplication (Granlund and Montgomery). The quotient rounds down.
template <class T, bool Remainder>
uint32_t divide(Arguments arguments) {
  using U = std::make_unsigned_t<T>;
  const Vec<U> divisor = splat(parameter<U>(arguments, 0)), factor = splat(parameter<U>(arguments, 1));
  const Vec<U> shift = splat(parameter<U>(arguments, 2));
  const U* in = input<U>(arguments, 0);
  U* out = reinterpret_cast<U*>(arguments.out);
  for (int64_t i = 0, count = arguments.groups * kGroup; i < count; i += kLanes<U>) {
    const Vec<U> a = load(in + i);
    Vec<U> result;
    if constexpr (std::is_signed_v<T>) {  // for a negative a, a // d is ~(~a // d)
      const Vec<U> sign = Vec<U>(Vec<T>(a) >> (8 * sizeof(T) - 1));
      result = (high_product(a ^ sign, factor) >> shift[0]) ^ sign;
    } else {
      const Vec<U> high = high_product(a, factor);
      result = (high + ((a - high) >> 1)) >> shift[0];
    }
    if constexpr (Remainder && sizeof(T) == 8) result = (a - multiply_low_halves(result, divisor)) & 0xffffffff;
    if constexpr (Remainder && sizeof(T) == 4) result = a - result * divisor;
    store(out + i, result);
  }
  return 0;
}

// Floats, and comparisons.

template <class T, class Operator>
KERNELS_INLINE auto apply(T a, T b) {
  const auto result = Operator{}(a, b);
  return std::conditional_t<std::is_same_v<decltype(result), const bool>, uint8_t, T>(result);
}

template <class T, class Operator>
uint32_t binary(Arguments arguments) {
  return map<T, T>(arguments, [](T a, T b) { return apply<T, Operator>(a, b); });
}

template <class T, class Operator, bool ConstantIsFirst = false>
uint32_t with_constant(Arguments arguments) {
  const T constant = parameter<T>(arguments, 0);
  return map<T>(arguments, [=](T a) {
    return ConstantIsFirst ? apply<T, Operator>(constant, a) : apply<T, Operator>(a, constant);
  });
}

// The C library's, which is what `**` calls for two NumPy scalars.
struct Power {
  template <class T>
  T operator()(T a, T b) const {
    return std::pow(a, b);
  }
};

// Choices.

template <class T>
KERNELS_INLINE T choose(uint8_t condition, T a, T b) {
  return condition ? a : b;
}

template <class T>
uint32_t where(Arguments arguments) {
  return map<uint8_t, T, T>(arguments, [](uint8_t condition, T a, T b) { return choose(condition, a, b); });
}

template <class T, bool ConstantIsFirst>
uint32_t where_constant(Arguments arguments) {
  const T constant = parameter<T>(arguments, 0);
  return map<uint8_t, T>(arguments, [=](uint8_t condition, T a) {
    return ConstantIsFirst ? choose(condition, constant, a) : choose(condition, a, constant);
  });
}

uint32_t fail_if(Arguments arguments) {
  uint8_t any = 0;
  map<uint8_t>(arguments, [&](uint8_t a) { return any |= a, a; });
  return any ? kFailure : 0;
}

// Casts.

template <class From, class To>
uint32_t cast(Arguments arguments) {
  return map<From>(arguments, [](From a) { return To(a); });
}

// What NumPy makes of a float that does not fit depends on its instructions, so that is left to it.
template <class From, class To>
uint32_t truncate(Arguments arguments) {
  using Bits = std::conditional_t<sizeof(From) == 8, uint64_t, uint32_t>;
  const From below = parameter<From>(arguments, 0), above = parameter<From>(arguments, 1);
  Bits all = ~Bits{0};
  map<From>(arguments, [&](From a) {
    const Bits fits = -Bits((below < a) & (a < above));
    all &= fits;
    return To(bit_cast<From>(bit_cast<Bits>(a) & fits));
  });
  return all ? 0 : kFailure;
}

// NumPy keeps a signalling NaN as it is, and the CPU does not.
uint32_t widen_half(Arguments arguments) {
  for (int64_t i = 0; i < arguments.groups * kGroup; i += kLanes<float>) {
    const HalfBits half = load<uint16_t, kLanes<float>>(input<uint16_t>(arguments, 0) + i);
    store(reinterpret_cast<float*>(arguments.out) + i, half_to_float(half));
  }
  uint16_t any_signalling = 0;
  for (int64_t i = 0; i < arguments.groups * kGroup; ++i) {
    any_signalling |= uint16_t((input<uint16_t>(arguments, 0)[i] & 0x7fff) - 0x7c01) < 0x1ff;
  }
  return any_signalling ? kFailure : 0;
}

uint32_t narrow_to_half(Arguments arguments) {
  using Bits = Vec<int32_t>;
  constexpr int32_t kInfinity = 0x7f800000, kRoundsToInfinity = 0x477ff000, kSmallestNormal = 0x38800000;
  Bits signals{};
  for (int64_t i = 0; i < arguments.groups * kGroup; i += kLanes<float>) {
    const Vec<float> value = load(input<float>(arguments, 0) + i);
    const Bits magnitude = bit_cast<Bits>(value) & 0x7fffffff;
    signals |= (magnitude >= kRoundsToInfinity) & (magnitude < kInfinity) & int{kOver};
    signals |= (magnitude > 0) & (magnitude < kSmallestNormal) & int{kUnder};
    store(reinterpret_cast<uint16_t*>(arguments.out) + i, float_to_half(value));
  }
  uint32_t all = 0;
  for (int lane = 0; lane < kLanes<float>; ++lane) all |= signals[lane];
  return all;
}

// Drops what a float32 cannot hold, but notes it in the last bit, so that only the step to float16 rounds.
uint32_t round_to_odd(Arguments arguments) {
  constexpr uint64_t kDropped = (1 << 29) - 1;
  return map<uint64_t>(arguments, [](uint64_t bits) {
    return float(bit_cast<double>((bits | ((bits & kDropped) + kDropped)) & ~kDropped));
  });
}

uint32_t count_up(Arguments arguments) {
  const uint64_t start = arguments.parameters[0], step = arguments.parameters[1];
  return map<>(arguments, [next = start - step, step]() mutable { return next += step; });
}

using u1 = uint8_t;
using u2 = uint16_t;
using u4 = uint32_t;
using u8 = uint64_t;
using i1 = int8_t;
using i2 = int16_t;
using i4 = int32_t;
using i8 = int64_t;
using f4 = float;
using f8 = double;

#define FOR_EACH_SIZE(T)                                                                    \
  {"affine", {#T}, affine<T, true>}, {"offset", {#T}, affine<T, false>},                    \
  {"within", {#T}, within<T>}, {"and_xor", {#T}, and_xor<T>}, {"where", {#T}, where<T>},    \
  {"where_else_constant", {#T}, where_constant<T, false>}, {"where_constant_else", {#T}, where_constant<T, true>}
#define FOR_EACH_INTEGER(T)                                                                         \
  {"checked_add", {#T}, checked_sum<T, false>}, {"checked_subtract", {#T}, checked_sum<T, true>},   \
  {"checked_multiply", {#T}, checked_product<T>}, CAST(T, f4), CAST(T, f8)
#define FOR_WIDE_INTEGERS(T)                                                                            \
  {"floor_divide_by", {#T}, divide<T, false>}, {"remainder_by", {#T}, divide<T, true>},                 \
  {"right_shift_by", {#T}, shift_right<T>}
#define OPERATOR(T, name, Operator) \
  {name, {#T}, binary<T, Operator>}, {name "_constant", {#T}, with_constant<T, Operator>}
#define FOR_EACH_FLOAT(T)                                                                                     \
  OPERATOR(T, "add", std::plus<>), OPERATOR(T, "subtract", std::minus<>),                                     \
  OPERATOR(T, "multiply", std::multiplies<>), OPERATOR(T, "divide", std::divides<>),                          \
  OPERATOR(T, "less", std::less<>), OPERATOR(T, "less_equal", std::less_equal<>),                             \
  OPERATOR(T, "greater", std::greater<>), OPERATOR(T, "greater_equal", std::greater_equal<>),                 \
  OPERATOR(T, "scalar_power", Power), {"constant_subtract", {#T}, with_constant<T, std::minus<>, true>},      \
  {"constant_divide", {#T}, with_constant<T, std::divides<>, true>},                                          \
  {"truncate", {#T, "i4"}, truncate<T, i4>}, {"truncate", {#T, "i8"}, truncate<T, i8>},                       \
  {"truncate", {#T, "u8"}, truncate<T, u8>}
#define CAST(From, To) {"cast", {#From, #To}, cast<From, To>}

const NamedLoop kLoops[] = {
    {"count_up", {"u8"}, count_up},
    {"fail_if", {"u1"}, fail_if},
    FOR_EACH_SIZE(u1), FOR_EACH_SIZE(u2), FOR_EACH_SIZE(u4), FOR_EACH_SIZE(u8),
    FOR_EACH_INTEGER(u1), FOR_EACH_INTEGER(u2), FOR_EACH_INTEGER(u4), FOR_EACH_INTEGER(u8),
    FOR_EACH_INTEGER(i1), FOR_EACH_INTEGER(i2), FOR_EACH_INTEGER(i4), FOR_EACH_INTEGER(i8),
    FOR_WIDE_INTEGERS(u4), FOR_WIDE_INTEGERS(u8), FOR_WIDE_INTEGERS(i4), FOR_WIDE_INTEGERS(i8),
    FOR_EACH_FLOAT(f4), FOR_EACH_FLOAT(f8),
    CAST(u1, u2), CAST(u1, u4), CAST(u1, u8), CAST(u2, u4), CAST(u2, u8), CAST(u4, u8),
    CAST(i1, u2), CAST(i1, u4), CAST(i1, u8), CAST(i2, u4), CAST(i2, u8), CAST(i4, u8),
    CAST(u2, u1), CAST(u4, u1), CAST(u4, u2), CAST(u8, u1), CAST(u8, u2), CAST(u8, u4),
    CAST(f4, f8), CAST(f8, f4),
    {"cast", {"f2", "f4"}, widen_half},
    {"cast", {"f4", "f2"}, narrow_to_half},
    {"round_to_odd", {"f8"}, round_to_odd},
    {},
};

}  // namespace

const NamedLoop* loops() { return kLoops; }

}  // namespace kernels::KERNELS_ISA
