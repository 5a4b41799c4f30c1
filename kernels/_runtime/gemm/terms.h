// How the terms of a product are held and multiplied.
//
// A lane of a factor is a "word": one whole value, two bfloat16 or four int8, which follow each other along the
// depth. So tiles and panels are the same at every precision, and only what they do with two words differs.
#pragma once

#include <type_traits>

#include "kernels/_runtime/gemm/matrix.h"
#include "kernels/_runtime/simd/partial.h"

namespace kernels::KERNELS_ISA {

// With `int8_paired`, for CPUs without VNNI, the sum of each two neighbouring products must fit 16 bits.
enum class Terms { whole, bfloat16, int8, int8_paired };

constexpr bool is_int8(Terms terms) { return terms == Terms::int8 || terms == Terms::int8_paired; }

// Whether there is code for these terms in this instruction set.
template <class T>
constexpr bool is_built(Terms terms) {
  if (terms == Terms::whole) return true;
  return std::is_same_v<T, float> && kVectorBytes >= (terms == Terms::bfloat16 ? 64 : 32);
}

template <Terms How>
using Constant = std::integral_constant<Terms, How>;

// Calls `use` with `terms` as a constant.
template <class T, class Use>
KERNELS_INLINE auto with_terms(Terms terms, const Use& use) {
  if constexpr (is_built<T>(Terms::int8)) {
    if (__builtin_expect(terms != Terms::whole, 0)) {
      if constexpr (is_built<T>(Terms::bfloat16)) {
        if (terms == Terms::bfloat16) return use(Constant<Terms::bfloat16>{});
      }
      return terms == Terms::int8 ? use(Constant<Terms::int8>{}) : use(Constant<Terms::int8_paired>{});
    }
  }
  return use(Constant<Terms::whole>{});
}

constexpr int values_per_word(Terms terms) { return terms == Terms::whole ? 1 : is_int8(terms) ? 4 : 2; }
constexpr int64_t words_for(Terms terms, int64_t values) {
  return terms == Terms::whole ? values : is_int8(terms) ? (values + 3) >> 2 : (values + 1) >> 1;
}

// Two floats follow the int8 words of a left factor's row, which stand for scale * (byte - offset), and of a right
// factor's column, which stand for scale * byte. A column's offset is the sum of its bytes.
enum Trailer { kScale, kOffset };
constexpr int trailer_words(Terms terms) { return is_int8(terms) ? 2 : 0; }

template <Terms How, class T>
KERNELS_INLINE Vec<T> splat_word(const T* word) {
  if constexpr (How == Terms::whole) return splat(*word);
  else return bit_cast<Vec<T>>(splat(bit_cast<int32_t>(*word)));
}

// In assembly, so that the rest of the file is compiled for CPUs that lack these instructions.
template <Terms How, class V>
KERNELS_INLINE void add_product(V& sum, V left, V right) {
  if constexpr (How == Terms::whole) {
    sum += left * right;
  } else if constexpr (How == Terms::bfloat16) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(left), "vm"(right));
  } else if constexpr (How == Terms::int8 && sizeof(V) == 64) {
    asm("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(left), "vm"(right));
  } else if constexpr (How == Terms::int8) {
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(left), "xm"(right));
  } else {
    V pairs;
    asm("vpmaddubsw %3, %2, %1\n vpmaddwd %4, %1, %1\n vpaddd %1, %0, %0"
        : "+v"(sum), "=&v"(pairs)
        : "v"(left), "vm"(right), "vm"(splat<int16_t>(1)));
  }
}

// The value of an int8 product's integer `sum`. The offsets count once, with the last stretch of the depth.
template <class T>
KERNELS_INLINE Vec<T> scaled(Vec<T> sum, const T* left_trailer, Matrix<const T> right_trailer, bool is_last) {
  const Vec<T> total = __builtin_convertvector(bit_cast<Vec<int32_t>>(sum), Vec<T>);
  const T offset = is_last ? left_trailer[kOffset] : 0;
  return (total - offset * load(right_trailer.row(kOffset))) * load(right_trailer.row(kScale)) * left_trailer[kScale];
}

}  // namespace kernels::KERNELS_ISA
