// Copies matrices into the panels that gemm.h multiplies by.
#pragma once

#include <utility>
#include <vector>

#include "kernels/_runtime/gemm/gemm.h"
#include "kernels/_runtime/gemm/narrow.h"

namespace kernels::KERNELS_ISA {

// Two rows of `b` share a word, of which this writes only its own halves: another thread may have the other row.
template <class T>
void pack_bfloat16_rows(Matrix<const T> source, const Panels<T> b, Range rows) {
  for (int64_t p = 0; p < b.count; ++p) {
    const Range columns = b.columns_of({p, p + 1});
    T* target = b.panel(p).row(rows.begin / 2);
    for (int64_t row = rows.begin & ~1; row < rows.end; row += 2) {
      const bool has_first = row >= rows.begin, has_second = row + 1 < rows.end;
      for (int64_t j = columns.begin; j < columns.end; j += kLanes<T>, target += kLanes<T>) {
        const auto values = [&](bool has, int64_t row) {
          return has && source.data ? load_up_to(source.row(row - rows.begin) + j, columns.end - j) : Vec<T>{};
        };
        store_halves(target, paired_bfloat16(values(has_first, row), values(has_second, row + 1)), has_first,
                     has_second || row + 1 == b.depth);
      }
    }
  }
}

// Makes `source` [rows.size(), b.columns] those rows of `b`, whose terms are whole or bfloat16. A null `source` is
// zero.
template <class T>
__attribute__((noinline)) void pack_rows(Matrix<const T> source, const Panels<T> b, Range rows) {
  if constexpr (is_built<T>(Terms::bfloat16)) {
    if (b.terms == Terms::bfloat16) return pack_bfloat16_rows(source, b, rows);
  }
  for (int64_t p = 0; p < b.count; ++p) {
    const Range columns = b.columns_of({p, p + 1});
    T* target = b.panel(p).row(rows.begin);
    for (int64_t i = 0; i < rows.size(); ++i) {
      for (int64_t j = columns.begin; j < columns.end; j += kLanes<T>, target += kLanes<T>) {
        store(target, source.data ? load_up_to(source.row(i) + j, columns.end - j) : Vec<T>{});
      }
    }
  }
}

// Alternates the lanes of `a` and `b`, from their lower halves or their upper.
template <class T, int Half, int... Lane>
KERNELS_INLINE Vec<T> interleave(Vec<T> a, Vec<T> b, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(a, b, (Half * kLanes<T> / 2 + Lane / 2 + Lane % 2 * kLanes<T>)...);
#else
  return __builtin_shuffle(a, b, decltype(a < b){(Half * kLanes<T> / 2 + Lane / 2 + Lane % 2 * kLanes<T>)...});
#endif
}

// Each round rotates the bits of (row, column) by one place, so log2(lanes) of them swap the two.
template <class T>
KERNELS_INLINE void transpose(Vec<T> (&square)[kLanes<T>]) {
  constexpr auto lanes = std::make_integer_sequence<int, kLanes<T>>{};
#pragma GCC unroll 4
  for (int round = 1; round < kLanes<T>; round *= 2) {
    Vec<T> mixed[kLanes<T>];
#pragma GCC unroll 8
    for (int i = 0; i < kLanes<T> / 2; ++i) {
      mixed[2 * i] = interleave<T, 0>(square[i], square[i + kLanes<T> / 2], lanes);
      mixed[2 * i + 1] = interleave<T, 1>(square[i], square[i + kLanes<T> / 2], lanes);
    }
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = mixed[i];
  }
}

// Makes `rows` rows of `source` [rows, depth], at most a vector's lanes, as many columns of a panel.
// Meanwhile it fetches as much from `next`: so many short rows at once defeat the CPU's own prefetcher.
template <class T>
__attribute__((noinline)) void pack_transposed(Matrix<const T> source, int64_t rows, int64_t depth, Matrix<T> target,
                                               const T* next) {
  const auto pack_square = [&](int64_t k, int64_t rows, int64_t columns) __attribute__((always_inline)) {
    for (int line = 0; line < kLanes<T> * kVectorBytes; line += kCacheLineBytes) {
      __builtin_prefetch(reinterpret_cast<const char*>(next + k * kLanes<T>) + line, 0, 2);
    }
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = i < rows ? load_up_to(source.row(i) + k, columns) : Vec<T>{};
    transpose<T>(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) {
      if (i < columns) store_up_to(target.row(k + i), square[i], rows);
    }
  };
  int64_t k = 0;
  for (; rows == kLanes<T> && k + kLanes<T> <= depth; k += kLanes<T>) pack_square(k, kLanes<T>, kLanes<T>);
  for (; k < depth; k += kLanes<T>) pack_square(k, rows, depth - k);
}

// As `pack_transposed`, into a panel with these `terms`.
template <class T>
void pack_columns(Terms terms, Matrix<const T> source, int64_t rows, int64_t depth, Matrix<T> target, const T* next) {
  with_terms<T>(terms, [&](auto how) {
    if constexpr (how == Terms::whole) {
      pack_transposed(source, rows, depth, target, next);
    } else if constexpr (how == Terms::bfloat16) {
      constexpr int64_t kRun = 256;  // words of each row, which stay in L1
      alignas(kCacheLineBytes) T words[kLanes<T> * kRun];
      for (int64_t k = 0; k < depth; k += 2 * kRun) {
        const int64_t count = std::min(2 * kRun, depth - k);
        narrow<T>(how, source.from(0, k), {0, rows}, count, {words, kRun});
        pack_transposed<T>({words, kRun}, rows, words_for(how, count), target.from(k / 2, 0), next + k * kLanes<T>);
      }
    } else {
      const int64_t height = words_for(how, depth) + trailer_words(how);
      std::vector<T> words(rows * height);
      for (int64_t i = 0; i < rows; ++i) write_signed_bytes(how, source.row(i), depth, &words[i * height]);
      pack_transposed<T>({words.data(), height}, rows, height, target, next);
    }
  });
}

// The products of `x` [depth] with `rows` rows of `weights`, at most a vector's lanes: for too few uses of the
// weights to repay packing them. Spare lanes repeat the last row.
template <class T>
__attribute__((noinline)) Vec<T> multiply_unpacked(Matrix<const T> weights, int64_t rows, const T* x, int64_t depth) {
  constexpr int kTogether = std::min(4, kLanes<T>);
  Vec<T> sums[kLanes<T>];
#pragma GCC unroll 1
  for (int first = 0; first < kLanes<T>; first += kTogether) {
    Vec<T> some[kTogether] = {};
    const auto add_terms = [&](int64_t k, int64_t count) __attribute__((always_inline)) {
      const Vec<T> factor = load_up_to(x + k, count);
#pragma GCC unroll 8
      for (int i = 0; i < kTogether; ++i)
        some[i] += factor * load_up_to(weights.row(std::min<int64_t>(first + i, rows - 1)) + k, count);
    };
    int64_t k = 0;
    for (; k + kLanes<T> <= depth; k += kLanes<T>) add_terms(k, kLanes<T>);
    if (k < depth) add_terms(k, depth - k);
#pragma GCC unroll 8
    for (int i = 0; i < kTogether; ++i) sums[first + i] = some[i];
  }
  // Half of a transposition: each round adds up the two vectors that it would have made.
  constexpr auto lanes = std::make_integer_sequence<int, kLanes<T>>{};
#pragma GCC unroll 4
  for (int half = kLanes<T> / 2; half > 0; half /= 2) {
#pragma GCC unroll 8
    for (int i = 0; i < half; ++i) {
      sums[i] = interleave<T, 0>(sums[i], sums[i + half], lanes) + interleave<T, 1>(sums[i], sums[i + half], lanes);
    }
  }
  return sums[0];
}

}  // namespace kernels::KERNELS_ISA
