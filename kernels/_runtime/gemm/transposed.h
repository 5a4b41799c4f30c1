// C (+)= A' B, for several B at once. Read in place, each step down a tile of A' would be on another page.
#pragma once

#include "kernels/_runtime/gemm/gemm.h"

namespace kernels::KERNELS_ISA {

template <class T, int Width = kTileRows>
KERNELS_INLINE void pack_run(Matrix<const T> source, int64_t width, Range run, T* tile) {
  if (width == Width) {
    for (int64_t k = run.begin; k < run.end; ++k) std::memcpy(tile + k * Width, source.row(k), Width * sizeof(T));
  } else if constexpr (Width > 1) {
    pack_run<T, Width - 1>(source, width, run, tile);
  }
}

// Makes `columns` columns of `source` [depth, columns] the rows of a left factor, and adds them up into `sums`.
template <class T>
__attribute__((noinline)) LeftFactor<T> pack_tiles(Matrix<const T> source, int64_t depth, int64_t columns, T* target,
                                                   T* sums) {
  constexpr int64_t kRun = 16;  // rows of `source`, which stay in L1 while each tile takes its part of them
  const Tiling tiling(columns, kTileRows);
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
    for (int64_t tile = 0, column = 0; tile < tiling.count; ++tile) {
      const int64_t width = tiling.short_rows + (tile < tiling.tall_count);
      pack_run(source.from(0, column), width, run, target + column * depth);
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
  for (int64_t k = 0; k < factors->b.depth; k += kBlockDepth) {
    const int64_t depth = std::min(kBlockDepth, factors->b.depth - k);
    const LeftFactor<T> tiles = pack_tiles(a.from(k, rows.begin), depth, rows.size(), scratch, sums);
    for (int index = 0; index < count; ++index) {
      const Panels<T>&b = factors[index].b, &next = factors[(index + 1) % count].b;
      for (int64_t p = 0; p < b.count; ++p) {
        const Range columns = b.columns_of({p, p + 1});
        const Matrix<T> c = Matrix<T>{factors[index].c, b.columns}.from(rows.begin, columns.begin);
        multiply_panel<T>(tiles, b.panel(p).from(k, 0), depth, columns.size(), c, add || k > 0 ? c : Matrix<T>{}, c,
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
