// C (+)= A' B, for several B at once. Read in place, each step down a tile of A' would be on another page.
#pragma once

#include "kernels/_runtime/gemm/gemm.h"
#include "kernels/_runtime/gemm/narrow.h"

namespace kernels::KERNELS_ISA {

template <class T, int Width = kTileRows>
KERNELS_INLINE void pack_run(Matrix<const T> source, int64_t width, int64_t words, T* tile) {
  if (width == Width) {
    for (int64_t k = 0; k < words; ++k) std::memcpy(tile + k * Width, source.row(k), Width * sizeof(T));
  } else if constexpr (Width > 1) {
    pack_run<T, Width - 1>(source, width, words, tile);
  }
}

// Makes `columns` columns of `source` [depth, columns] the rows of a left factor, and adds them up into `sums`.
// Its terms are whole or bfloat16.
template <class T>
__attribute__((noinline)) LeftFactor<T> pack_tiles(Terms terms, Matrix<const T> source, int64_t depth, int64_t columns,
                                                   T* target, T* sums) {
  constexpr int64_t kRun = 16;  // rows of `source`, which stay in L1 while each tile takes its part of them
  const Tiling tiling(columns, kTileRows);
  const int64_t height = words_for(terms, depth);
  for (int64_t first = 0; first < depth; first += kRun) {
    const Range run{first, std::min(first + kRun, depth)};
    for (int64_t k = run.end; k < std::min(run.end + kRun, depth); ++k) {
      for (int64_t j = 0; j < columns; j += kCacheLineBytes / sizeof(T)) __builtin_prefetch(source.row(k) + j, 0, 2);
    }
    for (int64_t j = 0; j < columns; j += kLanes<T>) {
      Vec<T> sum{};
      for (int64_t k = run.begin; k < run.end; ++k) sum += load_up_to(source.row(k) + j, columns - j);
      store(sums + j, load(sums + j) + sum);
    }
    Matrix<const T> words = source.from(first, 0);
    alignas(kCacheLineBytes) T pairs[kRun / 2 * kBlockRows];
    if constexpr (is_built<T>(Terms::bfloat16)) {
      for (int64_t k = run.begin; terms == Terms::bfloat16 && k < run.end; k += 2) {
        for (int64_t j = 0; j < columns; j += kLanes<T>) {
          const Vec<T> second = k + 1 < run.end ? load_up_to(source.row(k + 1) + j, columns - j) : Vec<T>{};
          store(pairs + (k - first) / 2 * kBlockRows + j,
                paired_bfloat16(load_up_to(source.row(k) + j, columns - j), second));
        }
        words = {pairs, kBlockRows};
      }
    }
    const int64_t before = words_for(terms, first), count = words_for(terms, run.size());
    for (int64_t tile = 0, column = 0; tile < tiling.count; ++tile) {
      const int64_t width = tiling.short_rows + (tile < tiling.tall_count);
      pack_run(words.from(0, column), width, count, target + column * height + before * width);
      column += width;
    }
  }
  return {target, 1, 0, columns};
}

template <class T>
struct RightFactor {
  Panels<T> b;
  T* c;     // [A's columns, b.columns]
  T* sums;  // of A's columns, as if B had one more column, of ones; or null
};

// Computes `rows` of each C, at most kBlockRows. `scratch` holds kBlockRows * min(depth, kBlockDepth) values.
template <class T>
void multiply_transposed(Matrix<const T> a, Range rows, const RightFactor<T>* factors, int count, bool add,
                         T* scratch) {
  alignas(kCacheLineBytes) T sums[kBlockRows] = {};
  const Terms terms = factors->b.terms;
  for (int64_t k = 0; k < factors->b.words; k += kBlockDepth) {
    const int64_t first = k * values_per_word(terms),
                  depth = std::min(kBlockDepth * values_per_word(terms), factors->b.depth - first);
    const LeftFactor<T> tiles = pack_tiles(terms, a.from(first, rows.begin), depth, rows.size(), scratch, sums);
    for (int index = 0; index < count; ++index) {
      const Panels<T>&b = factors[index].b, &next = factors[(index + 1) % count].b;
      for (int64_t p = 0; p < b.count; ++p) {
        const Range columns = b.columns_of({p, p + 1});
        const Matrix<T> c = Matrix<T>{factors[index].c, b.columns}.from(rows.begin, columns.begin);
        multiply_panel<T>(tiles, terms, b.panel(p).from(k, 0), b.words - k, columns.size(), c,
                          add || k > 0 ? c : Matrix<T>{}, c,
                          p + 1 < b.count ? b.stretch(p + 1, k) : next.stretch(0, k));
      }
    }
  }
  for (int index = 0; index < count; ++index) {
    for (int64_t i = 0; factors[index].sums && i < rows.size(); i += kLanes<T>) {
      T* target = factors[index].sums + rows.begin + i;
      add ? add_up_to(target, load(sums + i), rows.size() - i) : store_up_to(target, load(sums + i), rows.size() - i);
    }
  }
}

}  // namespace kernels::KERNELS_ISA
