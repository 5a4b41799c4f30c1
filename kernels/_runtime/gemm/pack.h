// Copies matrices into the panels that gemm.h multiplies by.
#pragma once

#include <utility>

#include "kernels/_runtime/gemm/gemm.h"

namespace kernels::KERNELS_ISA {

// Any count of lanes may be asked for: less than none is none, more than all is all.
template <class T>
KERNELS_INLINE Vec<T> load_up_to(const T* source, int64_t count) {
  if (__builtin_expect(count >= kLanes<T>, 1)) return load(source);
  return count > 0 ? load_first(source, count) : Vec<T>{};
}

template <class T>
KERNELS_INLINE void store_up_to(T* target, Vec<T> vector, int64_t count) {
  if (__builtin_expect(count >= kLanes<T>, 1)) return store(target, vector);
  store_first(target, vector, count);
}

// Makes `source` [b.columns] row `k` of `b`.
template <class T>
void pack_row(const T* source, const Panels<T>& b, int64_t k) {
  T* target = b.data + k * kPanelWidth<T>;
  for (int64_t first = 0; first < b.columns; first += kPanelWidth<T>, target += b.depth * kPanelWidth<T>) {
    for (int64_t j = 0; j < kPanelWidth<T>; j += kLanes<T>) {
      store(target + j, load_up_to(source + first + j, b.columns - first - j));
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

// Makes `rows` rows of `source` [rows, depth], at most a vector's lanes, the columns of one of a panel's vectors.
// Meanwhile it fetches as much from `next`: so many short rows at once defeat the CPU's own prefetcher.
template <class T>
void pack_transposed(Matrix<const T> source, int64_t rows, int64_t depth, T* target, const T* next) {
  int64_t k = 0;
  for (; rows >= kLanes<T> && k + kLanes<T> <= depth; k += kLanes<T>) {
    for (int line = 0; line < kLanes<T> * kVectorBytes; line += kCacheLineBytes) {
      __builtin_prefetch(reinterpret_cast<const char*>(next + k * kLanes<T>) + line, 0, 2);
    }
    Vec<T> square[kLanes<T>];
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) square[i] = load(source.row(i) + k);
    transpose<T>(square);
#pragma GCC unroll 16
    for (int i = 0; i < kLanes<T>; ++i) store(target + (k + i) * kPanelWidth<T>, square[i]);
  }
  for (; k < depth; ++k) {
#pragma GCC unroll 1
    for (int i = 0; i < kLanes<T>; ++i) target[k * kPanelWidth<T> + i] = i < rows ? source.row(i)[k] : 0;
  }
}

// The products of `x` [depth] with `rows` rows of `weights`, at most a vector's lanes: for too few uses of the
// weights to repay packing them. Spare lanes repeat the last row.
template <class T>
Vec<T> multiply_unpacked(Matrix<const T> weights, int64_t rows, const T* x, int64_t depth) {
  Vec<T> sums[kLanes<T>];
  for (int i = 0; i < kLanes<T>; i += 2) {
    const T* first = weights.row(std::min<int64_t>(i, rows - 1));
    const T* second = weights.row(std::min<int64_t>(i + 1, rows - 1));
    Vec<T> first_sum{}, second_sum{};
    for (int64_t k = 0; k < depth; k += kLanes<T>) {
      const Vec<T> factor = load_up_to(x + k, depth - k);
      first_sum += factor * load_up_to(first + k, depth - k);
      second_sum += factor * load_up_to(second + k, depth - k);
    }
    sums[i] = first_sum;
    sums[i + 1] = second_sum;
  }
  transpose<T>(sums);
  for (int i = 1; i < kLanes<T>; ++i) sums[0] += sums[i];
  return sums[0];
}

}  // namespace kernels::KERNELS_ISA
