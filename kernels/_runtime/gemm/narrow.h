// Rounds rows of floats to the words of terms.h. NaN and infinity spoil a row's products, as they would in float32.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "kernels/_runtime/gemm/terms.h"
#include "kernels/_runtime/simd/activations.h"

namespace kernels::KERNELS_ISA {

// The lanes of `low` and then those of `high`, each rounded to the nearest bfloat16.
template <class V>
KERNELS_INLINE V to_bfloat16(V low, V high) {
  V words;
  asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(words) : "v"(high), "v"(low));
  return words;
}

// Words whose first halves come from the lanes of `first`, and second halves from those of `second`.
template <class V>
KERNELS_INLINE V paired_bfloat16(V first, V second) {
  using Halves = Vec<uint16_t, 32>;
  const Halves halves = bit_cast<Halves>(to_bfloat16(first, second));
  return bit_cast<V>(__builtin_shufflevector(halves, halves, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8,
                                             24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31));
}

template <class T>
KERNELS_INLINE void store_halves([[maybe_unused]] T* target, Vec<T> words, bool first, bool second) {
#if defined(__AVX512F__)
  _mm512_mask_storeu_epi16(target, first * 0x55555555u | second * 0xaaaaaaaau, bit_cast<__m512i>(words));
#endif
}

// Writes `count` values as bfloat16, and a zero after them if `pads` and they end in the middle of a word.
template <class T>
void write_bfloat16(const T* source, int64_t count, uint16_t* target, bool pads) {
  constexpr int kStep = 2 * kLanes<T>;
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) store(target + i, to_bfloat16(load(source + i), load(source + i + kLanes<T>)));
  if (const int64_t rest = count - i) {
    const Vec<T> high = rest > kLanes<T> ? load_up_to(source + i + kLanes<T>, rest - kLanes<T>) : Vec<T>{};
    store_first(target + i, to_bfloat16(load_up_to(source + i, rest), high), rest);
  }
  if (pads && reinterpret_cast<uintptr_t>(target + count) % sizeof(T)) target[count] = 0;
}

// Combines all the lanes with `choose`, halves first.
template <int Lanes, class Choose>
KERNELS_INLINE float reduce(Vec<float, Lanes> values, const Choose& choose) {
  if constexpr (Lanes == 2) {
    return choose(values[0], values[1]);
  } else {
    Vec<float, Lanes / 2> halves[2];
    std::memcpy(halves, &values, sizeof values);
    return reduce<Lanes / 2>(choose(halves[0], halves[1]), choose);
  }
}

// The lowest byte of each lane.
KERNELS_INLINE Vec<uint8_t, kLanes<float>> low_bytes(Vec<int32_t> lanes) {
#if defined(__AVX512F__)
  return bit_cast<Vec<uint8_t, 16>>(_mm512_maskz_cvtepi32_epi8(0xffff, bit_cast<__m512i>(lanes)));
#elif defined(__AVX2__)
  const __m256i halves = _mm256_shuffle_epi8(bit_cast<__m256i>(lanes), _mm256_set1_epi32(0x0c080400));
  const __m256i joined = _mm256_permutevar8x32_epi32(halves, _mm256_set1_epi64x(4ll << 32));
  return bit_cast<Vec<uint8_t, 8>>(_mm_cvtsi128_si64(_mm256_castsi256_si128(joined)));
#else
  return __builtin_convertvector(lanes, Vec<uint8_t, kLanes<float>>);
#endif
}

// Adding this to a small float rounds it to an integer, which is then in the lowest bits.
constexpr float kRounder = 3 << 22;

// A row of a left factor as unsigned bytes over its own range, in which zero is exact. It may write a vector's bytes
// past them, before the trailer is written. Meanwhile it fetches `next`, which another core may have written.
inline void write_unsigned_bytes(const float* source, int64_t count, float* target, const float* next) {
  const auto lesser = [](auto a, auto b) { return a < b ? a : b; };
  const auto greater = [](auto a, auto b) { return a > b ? a : b; };
  Vec<float> lows{}, highs{}, spoiled{};
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const Vec<float> values = load_up_to(source + i, count - i);
    __builtin_prefetch(next + i);
    lows = lesser(lows, values), highs = greater(highs, values), spoiled += values - values;
  }
  const float low = reduce<kLanes<float>>(lows, lesser), high = reduce<kLanes<float>>(highs, greater);
  constexpr float kPerStep = 1 / 255.0f;
  const float scale = std::max(high * kPerStep - low * kPerStep, std::numeric_limits<float>::min());
  const float steps = 1 / scale, shift = kRounder - low * steps;
  for (int64_t i = 0; i < count; i += kLanes<float>) {
    const Vec<float> rounded =
        clamp<float>(load_up_to(source + i, count - i) * steps + shift, splat(kRounder), splat(kRounder + 255));
    store(reinterpret_cast<uint8_t*>(target) + i, low_bytes(bit_cast<Vec<int32_t>>(rounded)));
  }
  float* const trailer = target + words_for(Terms::int8, count);
  trailer[kScale] = scale + reduce<kLanes<float>>(spoiled, [](auto a, auto b) { return a + b; });
  trailer[kOffset] = shift - kRounder;
}

// A column of a right factor as signed bytes. The values that they stand for would be rounded to the same bytes.
inline void write_signed_bytes(Terms terms, const float* source, int64_t count, float* target) {
  constexpr float kMostByte = 127, kMostPair = 128;  // times 255, a pair fits 16 bits
  const bool paired = terms == Terms::int8_paired;
  const auto at = [&](int64_t i) { return i < count ? source[i] : 0; };
  float scale = std::numeric_limits<float>::min(), spoiled = 0;
  for (int64_t i = 0; i < count; i += 2) {
    scale = std::max(scale, std::max(std::abs(at(i)), std::abs(at(i + 1))) / kMostByte);
    if (paired) scale = std::max(scale, std::abs(at(i) / kMostPair + at(i + 1) / kMostPair));
    spoiled += at(i) * 0 + at(i + 1) * 0;
  }
  scale = bit_cast<float>((bit_cast<uint32_t>(scale) + 0xff) & ~0xffu);  // so that its product with a byte is exact
  const auto nearest = [](float value) { return static_cast<int8_t>(bit_cast<int32_t>(value + kRounder)); };
  const int64_t words = words_for(terms, count);
  int8_t* const bytes = reinterpret_cast<int8_t*>(target);
  int64_t sum = 0;
  for (int64_t i = 0; i < 4 * words; i += 2) {
    const float first = at(i) / scale, second = at(i + 1) / scale;
    bytes[i] = nearest(first), bytes[i + 1] = nearest(second);
    if (paired && std::abs(first + second) > kMostPair - 0.5f)
      bytes[i + 1] = std::copysign(kMostPair, first + second) - bytes[i];
    sum += bytes[i] + bytes[i + 1];
  }
  target[words + kScale] = scale + spoiled, target[words + kOffset] = sum;
}

// The width of a matrix that is to hold rows of `depth` values once narrowed; none if they are used as they are.
template <class T>
int64_t narrowed_width(Terms terms, int64_t depth) {
  return terms == Terms::whole || depth == 0
             ? 0
             : words_for(terms, depth) + (is_int8(terms) ? kLanes<T> / 4 + trailer_words(terms) : 0);
}

// Makes some rows of `source` those of a left factor, whose terms are not whole.
template <class T>
__attribute__((noinline)) void narrow(Terms terms, Matrix<const T> source, Range rows, int64_t depth,
                                      Matrix<T> target) {
  with_terms<T>(terms, [&](auto how) {
    for (int64_t i = rows.begin; i < rows.end; ++i) {
      if constexpr (is_int8(how)) {
        write_unsigned_bytes(source.row(i), depth, target.row(i), source.row(std::min(i + 2, rows.end - 1)));
      } else if constexpr (how == Terms::bfloat16) {
        write_bfloat16(source.row(i), depth, reinterpret_cast<uint16_t*>(target.row(i)), true);
      }
    }
  });
}

// The `index`th value of a right factor's column, whose `words` are `stride` apart.
template <class T>
T widened(Terms terms, const T* column, int64_t stride, int64_t words, int64_t index) {
  const T* const word = column + index / values_per_word(terms) * stride;
  if (terms == Terms::whole) return *word;
  if (is_int8(terms)) return reinterpret_cast<const int8_t*>(word)[index % 4] * column[(words + kScale) * stride];
  return bit_cast<float>(uint32_t{reinterpret_cast<const uint16_t*>(word)[index % 2]} << 16);
}

}  // namespace kernels::KERNELS_ISA
