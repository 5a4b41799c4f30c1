// C (+)= A' B, for several B at once. Read in place, each step down a tile of A' would be on another page.
#pragma once

#include <initializer_list>

#include "kernels/_runtime/gemm/gemm.h"

namespace kernels::KERNELS_ISA {

// Makes `columns` columns of `source` [depth, columns] the rows of a left factor.
template <class T>
LeftFactor<T> pack_tiles(Matrix<const T> source, int64_t depth, int64_t columns, T* target) {
  constexpr int64_t kRun = 16;  // rows of `source`, which stay in L1 while each tile takes its part of them
  for (int64_t first = 0; first < depth; first += kRun) {
    const int64_t last = std::min(first + kRun, depth);
    for (int64_t k = last; k < std::min(last + kRun, depth); ++k) {
      for (int64_t j = 0; j < columns; j += kCacheLineBytes / sizeof(T)) __builtin_prefetch(source.row(k) + j, 0, 2);
    }
    for (int64_t column = 0, width; column < columns; column += width) {
      width = rows_in_tile(columns - column);
      T* tile = target + column * depth;
      for (int64_t k = first; k < last; ++k) {
        if (width == kTileRows) {
          std::memcpy(tile + k * kTileRows, source.row(k) + column, kTileRows * sizeof(T));
        } else {
          for (int i = 0; i < kTileRows - 1; ++i) {
            if (i < width) tile[k * width + i] = source.row(k)[column + i];
          }
        }
      }
    }
  }
  return {target, 0, 0, columns, true};
}

template <class T>
struct RightFactor {
  Panels<T> b;
  Matrix<T> c;
};

// Computes `rows` of each C, at most kBlockRows. `scratch` holds kBlockRows * min(depth, kBlockDepth) values.
template <class T>
void multiply_transposed(Matrix<const T> a, Range rows, std::initializer_list<RightFactor<T>> factors, Update update,
                         T* scratch) {
  const int64_t whole_depth = factors.begin()->b.depth;
  for (int64_t k = 0; k < whole_depth; k += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, whole_depth - k);
    const LeftFactor<T> tiles = pack_tiles(a.from(k, rows.begin), depth, rows.size(), scratch);
    for (const RightFactor<T>* factor = factors.begin(); factor != factors.end(); ++factor) {
      const auto& [b, c] = *factor;
      const Panels<T>& next = (factor + 1 == factors.end() ? factors.begin() : factor + 1)->b;
      for (int64_t p = 0; p < b.count(); ++p) {
        const int64_t column = p * kPanelWidth<T>;
        multiply_panel(tiles, b.panel(p) + k * kPanelWidth<T>, depth, std::min(kPanelWidth<T>, b.columns - column),
                       c.from(rows.begin, column), k == 0 ? update : Update::add,
                       p + 1 < b.count() ? b.stretch(p + 1, k) : next.stretch(0, k));
      }
    }
  }
}

}  // namespace kernels::KERNELS_ISA
