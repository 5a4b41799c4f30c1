// C (+)= A B on one thread, for any strided A and a B that has been packed into panels (pack.h).
#pragma once

#include <algorithm>

#include "kernels/_runtime/gemm/matrix.h"
#include "kernels/_runtime/simd/simd.h"

namespace kernels::KERNELS_ISA {

constexpr int kPanelVectors = 4;

template <class T>
constexpr int64_t kPanelWidth = kPanelVectors * kLanes<T>;

// A strip's sums stay in registers: 24 of 32, 12 of 16, or 8 of 16 where a product needs a register too.
#if defined(__FMA__) || defined(__aarch64__)
constexpr int kTileRows = 6;
#else
constexpr int kTileRows = 2;
#endif

// A block of A (384 KiB in float32) stays in L2 while the panels pass through.
constexpr int64_t kBlockRows = 192;
constexpr int64_t kBlockDepth = 512;

// Memory to bring into L2 during a product, whose tiles would otherwise leave the memory idle:
// `runs` of `bytes` each, `stride` bytes apart.
struct Upcoming {
  const void* data;
  int64_t bytes;
  int64_t runs = 1;
  int64_t stride = 0;
};

// A [depth, columns] matrix as panels [depth, kPanelWidth], one after another; the last is padded with zeros.
template <class T>
struct Panels {
  T* data;
  int64_t depth;
  int64_t columns;

  int64_t count() const { return ceil_div(columns, kPanelWidth<T>); }
  int64_t size() const { return count() * depth * kPanelWidth<T>; }
  T* panel(int64_t index) const { return data + index * depth * kPanelWidth<T>; }

  // One block's depth of a panel, from row `k`. The panels wrap around.
  Upcoming stretch(int64_t index, int64_t k) const {
    return {panel(index < count() ? index : 0) + k * kPanelWidth<T>,
            std::min(kBlockDepth, depth - k) * kPanelVectors * kVectorBytes};
  }
};

template <class T>
struct LeftFactor {
  const T* data;
  int64_t row_stride;
  int64_t depth_stride;
  int64_t rows;
  bool in_tiles = false;  // if so, the strides are unused: each tile is [depth, its rows], one after another
};

// The last two tiles share what is left: a tile of one row has too few sums to keep the FMA units busy.
constexpr int64_t rows_in_tile(int64_t rows_left) {
  return rows_left <= kTileRows ? rows_left : std::min<int64_t>(kTileRows, (rows_left + 1) / 2);
}

// Where the product goes. For a row-major matrix, `panel_stride` is the panel's width.
template <class T>
struct Product {
  T* data;
  int64_t row_stride;
  int64_t panel_stride = kPanelWidth<T>;
};

enum class Update { assign, add };

// A tile's part of what is upcoming: one request for every two rows of its panel, `step` bytes apart.
struct Prefetcher {
  uintptr_t address;
  int64_t step;
};

// `Vectors` of a panel's vectors, from the one at `b`.
template <class T, int Rows, int Vectors>
__attribute__((noinline)) void multiply_strip(const T* a, int64_t row_stride, int64_t depth_stride, const T* b,
                                              int64_t depth, Matrix<T> c, Update update, Prefetcher prefetcher) {
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
    for (int64_t j = 0; j < Vectors * kLanes<T>; j += kCacheLineBytes / sizeof(T)) __builtin_prefetch(c.row(i) + j, 1);
  }
  Vec<T> sums[Rows][Vectors] = {};
  const auto add_row = [&]() __attribute__((always_inline)) {
    // Registers are left for only one of the two factors.
    if constexpr (Vectors == kPanelVectors) {
      Vec<T> left[Rows];
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) left[i] = splat(a[i * row_stride]);
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) {
        const Vec<T> right = load(b + j * kLanes<T>);
#pragma GCC unroll 8
        for (int i = 0; i < Rows; ++i) sums[i][j] += left[i] * right;
      }
    } else {
      Vec<T> right[Vectors];
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) right[j] = load(b + j * kLanes<T>);
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
        const Vec<T> left = splat(a[i * row_stride]);
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j) sums[i][j] += left * right[j];
      }
    }
    a += depth_stride;
    b += kPanelWidth<T>;
  };
  if (depth % 2) add_row();
#pragma GCC unroll 2
  for (int64_t pairs = depth / 2; pairs > 0; --pairs) {
    __builtin_prefetch(reinterpret_cast<const void*>(prefetcher.address), 0, 2);
    prefetcher.address += prefetcher.step;
    add_row();
    add_row();
  }
#pragma GCC unroll 8
  for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
    for (int j = 0; j < Vectors; ++j) {
      T* target = c.row(i) + j * kLanes<T>;
      store(target, update == Update::add ? sums[i][j] + load(target) : sums[i][j]);
    }
  }
}

// With few registers, a tall tile goes in two strips. A short, wide one would need the panel faster than L2 gives it.
template <class T, int Rows>
KERNELS_INLINE void multiply_tile(const T* a, int64_t row_stride, int64_t depth_stride, const T* b, int64_t depth,
                                  Matrix<T> c, Update update, Prefetcher prefetcher) {
  constexpr int strips = Rows * kPanelVectors <= kVectorRegisters * 3 / 4 ? 1 : 2;
  prefetcher.step /= strips;
  for (int64_t j = 0; j < kPanelWidth<T>; j += kPanelWidth<T> / strips) {
    multiply_strip<T, Rows, kPanelVectors / strips>(a, row_stride, depth_stride, b + j, depth, c.from(0, j), update,
                                                    prefetcher);
    prefetcher.address += depth / 2 * prefetcher.step;
  }
}

template <class T, int Rows = kTileRows, class... Arguments>
KERNELS_INLINE void multiply_rows(int64_t rows, Arguments... arguments) {
  if (rows == Rows) return multiply_tile<T, Rows>(arguments...);
  if constexpr (Rows > 1) multiply_rows<T, Rows - 1>(rows, arguments...);
}

// All the rows of `a` times `depth` rows of one panel, of which `columns` are wanted.
template <class T>
void multiply_panel(const LeftFactor<T>& a, const T* b, int64_t depth, int64_t columns, Matrix<T> c, Update update,
                    const Upcoming& upcoming) {
  const int64_t tiles_per_run = std::max<int64_t>(1, ceil_div(a.rows, kTileRows) / upcoming.runs);
  const int64_t requests = ceil_div(depth, 2);
  const int64_t step = std::min<int64_t>(kCacheLineBytes, ceil_div(upcoming.bytes, tiles_per_run * requests));
  for (int64_t row = 0, rows, run = 0, tile = 0; row < a.rows; row += rows) {
    Prefetcher prefetcher{reinterpret_cast<uintptr_t>(b), 0};
    if (run < upcoming.runs) {
      prefetcher = {reinterpret_cast<uintptr_t>(upcoming.data) + run * upcoming.stride + tile * requests * step, step};
    }
    if (++tile == tiles_per_run) tile = 0, ++run;

    rows = rows_in_tile(a.rows - row);
    const LeftFactor<T> part = a.in_tiles ? LeftFactor<T>{a.data + row * depth, 1, rows, rows}
                                          : LeftFactor<T>{a.data + row * a.row_stride, a.row_stride, a.depth_stride, rows};
    alignas(kCacheLineBytes) T edge[kTileRows][kPanelWidth<T>];
    const bool whole = columns == kPanelWidth<T>;
    multiply_rows<T>(rows, part.data, part.row_stride, part.depth_stride, b, depth,
                     whole ? c.from(row, 0) : Matrix<T>{edge[0], kPanelWidth<T>}, whole ? update : Update::assign,
                     prefetcher);
    for (int64_t i = 0; !whole && i < rows; ++i) {
      T* target = c.row(row + i);
      for (int64_t j = 0; j < columns; ++j) target[j] = edge[i][j] + (update == Update::add ? target[j] : 0);
    }
  }
}

// Computes the columns of C that belong to `panels`. Each stretch of a panel is fetched during the one before,
// and `afterwards` during the last.
template <class T>
__attribute__((noinline)) void multiply(const LeftFactor<T>& a, const Panels<T>& b, Range panels, const Product<T>& c,
                                        Update update, const Upcoming& afterwards) {
  for (int64_t row = 0; row < a.rows; row += kBlockRows) {
    for (int64_t k = 0; k < b.depth; k += kBlockDepth) {
      const LeftFactor<T> block{a.data + row * a.row_stride + k * a.depth_stride, a.row_stride, a.depth_stride,
                                std::min(kBlockRows, a.rows - row)};
      for (int64_t p = panels.begin; p < panels.end; ++p) {
        const Upcoming upcoming = p + 1 < panels.end          ? b.stretch(p + 1, k)
                                  : k + kBlockDepth < b.depth ? b.stretch(panels.begin, k + kBlockDepth)
                                  : row + kBlockRows < a.rows ? b.stretch(panels.begin, 0)
                                                              : afterwards;
        multiply_panel(block, b.panel(p) + k * kPanelWidth<T>, std::min(kBlockDepth, b.depth - k),
                       std::min(kPanelWidth<T>, b.columns - p * kPanelWidth<T>),
                       Matrix<T>{c.data + row * c.row_stride + p * c.panel_stride, c.row_stride},
                       k == 0 ? update : Update::add, upcoming);
      }
    }
  }
}

// A product cut into parts that threads may take in any order. No cut changes the order of a sum.
template <class T>
class Multiplication {
 public:
  Multiplication(const LeftFactor<T>& a, const Panels<T>& b, const Product<T>& c, Update update, int wanted_parts)
      : a_(a), b_(b), c_(c), update_(update), row_parts_(ceil_div(a.rows, kBlockRows)) {
    // Cuts between panels come first, since fewer rows would mean loading each panel more often.
    panel_parts_ = std::min(b.count(), ceil_div(wanted_parts, row_parts_));
    row_parts_ = std::min(tiles(), std::max(row_parts_, ceil_div(wanted_parts, panel_parts_)));
  }

  int64_t parts() const { return row_parts_ * panel_parts_; }

  void run(int64_t part) const {
    const Range my_tiles = piece(tiles(), part / panel_parts_, row_parts_);
    const int64_t row = my_tiles.begin * kTileRows, rows = std::min(my_tiles.end * kTileRows, a_.rows) - row;
    const Range panels = piece(b_.count(), part % panel_parts_, panel_parts_);
    multiply<T>({a_.data + row * a_.row_stride, a_.row_stride, a_.depth_stride, rows}, b_, panels,
                {c_.data + row * c_.row_stride, c_.row_stride, c_.panel_stride}, update_, b_.stretch(panels.end, 0));
  }

 private:
  int64_t tiles() const { return ceil_div(a_.rows, kTileRows); }

  LeftFactor<T> a_;
  Panels<T> b_;
  Product<T> c_;
  Update update_;
  int64_t row_parts_, panel_parts_;
};

}  // namespace kernels::KERNELS_ISA
