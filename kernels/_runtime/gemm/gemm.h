// C = A B + addend on one thread, for a B that has been packed into panels (pack.h). Unless their terms are whole,
// A has been narrowed to the same (narrow.h).
#pragma once

#include <algorithm>
#include <array>
#include <utility>

#include "kernels/_runtime/gemm/tile.h"

namespace kernels::KERNELS_ISA {

// A block of A (384 KiB in float32) stays in L2 while the panels pass through.
constexpr int64_t kBlockRows = 192;
constexpr int64_t kBlockDepth = 512;  // in words

// Memory that will be read soon after a product.
struct Upcoming {
  const void* data;
  int64_t bytes;

  // The share of it that goes with `part` of `whole` rows.
  Upcoming share(Range part, int64_t whole) const {
    if (part.size() == whole) return *this;
    return {static_cast<const char*>(data) + bytes * part.begin / whole, bytes * part.size() / whole};
  }
};

// A [depth, columns] matrix as `count` panels [height, width], one after another. Widths are whole vectors, and
// never grow from one panel to the next. What pads the last vector reaches no wanted column.
template <class T>
struct Panels {
  T* data = nullptr;
  Terms terms = Terms::whole;
  int64_t depth = 0, words = 0, height = 0;  // the last is `words` and the trailer
  int64_t columns = 0, count = 0;
  int64_t narrow = 0, wide_count = 0;  // the first `wide_count` have one vector more than `narrow`

  Panels() = default;

  // As wide as can be and about equal, in a count that `sharers` divides.
  Panels(Terms terms, int64_t depth, int64_t columns, int64_t sharers = 1, int64_t most_vectors = kPanelVectors)
      : terms(terms),
        depth(depth),
        words(words_for(terms, depth)),
        height(words + trailer_words(terms)),
        columns(columns) {
    const int64_t vectors = ceil_div(columns, kLanes<T>);
    count = std::min(vectors, round_up(ceil_div(vectors, most_vectors), sharers));
    if (count > 0) narrow = vectors / count, wide_count = vectors % count;
  }

  // All but the last are `vectors` wide.
  static Panels of_width(Terms terms, int64_t depth, int64_t columns, int64_t vectors) {
    Panels panels(terms, depth, columns, 1, vectors);
    panels.narrow = vectors, panels.wide_count = 0;
    return panels;
  }

  int64_t first_column(int64_t index) const {
    return std::min((index * narrow + std::min(index, wide_count)) * kLanes<T>, (columns + kLanes<T> - 1) & -kLanes<T>);
  }
  int64_t width(int64_t index) const { return first_column(index + 1) - first_column(index); }
  Range columns_of(Range panels) const {
    return {first_column(panels.begin), std::min(first_column(panels.end), columns)};
  }
  int64_t size() const { return first_column(count) * height; }
  Matrix<T> panel(int64_t index) const { return {data + first_column(index) * height, width(index)}; }

  // One block's depth of a panel, from row `k`. The panels wrap around.
  Upcoming stretch(int64_t index, int64_t k = 0) const {
    const Matrix<T> rows = panel(index < 0 || index >= count ? 0 : index);
    return {rows.row(k), std::min(kBlockDepth, height - k) * rows.stride * int64_t{sizeof(T)}};
  }
};

template <class T>
struct LeftFactor {
  const T* data;
  int64_t row_stride;
  int64_t depth_stride;  // 0 if it is packed in tiles (transposed.h)
  int64_t rows;
};

template <class T>
LeftFactor<T> rows_of(Matrix<const T> matrix, Range rows) {
  return {matrix.row(rows.begin), matrix.stride, 1, rows.size()};
}

// A matrix that begins at the first of a run of panels. Each panel's columns are followed by a `gap`.
template <class T>
struct Columns {
  Matrix<T> matrix;
  int64_t gap = 0;

  Matrix<T> of(int64_t row, int64_t column, int64_t panels_before) const {
    return matrix.from(row, column + panels_before * gap);
  }
  operator Columns<const T>() const { return {matrix, gap}; }
};

template <class T>
struct Product {
  Columns<T> c;
  Columns<const T> addend{};  // null, `c` itself, or a bias with a stride of 0
  Columns<const T> needed{};  // to be fetched in place of `c`, if that is in the cache already
};

// Rows are shared evenly among the tiles: one of a single row has too few sums to keep the FMA units busy.
struct Tiling {
  int64_t count, short_rows, tall_count;  // the first `tall_count` have one row more than `short_rows`

  Tiling(int64_t rows, int most_rows) : count(1), short_rows(rows), tall_count(0) {
    if (rows <= most_rows) return;
    count = static_cast<uint32_t>(rows + most_rows - 1) / most_rows;
    short_rows = static_cast<uint32_t>(rows) / static_cast<uint32_t>(count);
    tall_count = rows - short_rows * count;
  }
};

template <class T, Terms How, int... Index>
constexpr auto tile_kernels(std::integer_sequence<int, Index...>) {
  return std::array{&multiply_tiles<T, How, std::min(Index % kTileRows + 1, tile_rows(Index / kTileRows + 1)),
                                    Index / kTileRows + 1>...};
}

// At most kBlockRows of `a` times a block's depth of `b`, the last `words` of a panel, of which `columns` are wanted.
template <class T>
void multiply_panel(const LeftFactor<T>& a, Terms terms, Matrix<const T> b, int64_t words, int64_t columns, Matrix<T> c,
                    Matrix<const T> addend, Matrix<const T> needed, Upcoming upcoming) {
  const auto* const kernels = with_terms<T>(terms, [](auto how) {
    static constexpr auto all =
        tile_kernels<T, decltype(how)::value>(std::make_integer_sequence<int, kPanelVectors * kTileRows>{});
    return all.data();
  });
  const int64_t depth = std::min(kBlockDepth, words);
  // With few registers, tall tiles go in strips of two vectors. Short, wide ones would need the panel faster than
  // L2 gives it. Tiles that are packed have their full height.
  const int vectors = ceil_div(columns, kLanes<T>), fitting = tile_rows(vectors);
  const bool cut = fitting < kTileRows && a.rows > fitting && (vectors == kPanelVectors || a.depth_stride == 0);
  const int strip_vectors = cut ? 2 : vectors;
  const Tiling tiling(a.rows, cut ? kTileRows : fitting);
  Prefetcher prefetcher{reinterpret_cast<uintptr_t>(b.data), 0};
  if (upcoming.bytes > 0 && a.rows > 2 && depth > 1) {
    const int64_t requests = (cut ? 2 : 1) * tiling.count * (depth / 2) * kRequests;
    prefetcher = {reinterpret_cast<uintptr_t>(upcoming.data),
                  std::min<int64_t>(kCacheLineBytes, ceil_div(upcoming.bytes, requests))};
  }
  for (int first = 0; first < vectors; first += strip_vectors) {
    const int64_t column = first * kLanes<T>, width = std::min(strip_vectors, vectors - first);
    Strip<T> strip{a.data,
                   a.row_stride,
                   a.depth_stride,
                   b.from(0, column),
                   depth,
                   words,
                   columns - column - (width - 1) * kLanes<T>,
                   c.from(0, column),
                   addend.from(0, column),
                   needed.from(0, column),
                   prefetcher};
    const auto* kernel = &kernels[(width - 1) * kTileRows + tiling.short_rows - 1];
    if (tiling.tall_count > 0) kernel[1](strip, tiling.tall_count);
    kernel[0](strip, tiling.count - tiling.tall_count);
    prefetcher = strip.prefetcher;
  }
}

template <class T, Terms How, int... Index>
constexpr auto row_kernels(std::integer_sequence<int, Index...>) {
  constexpr auto first = [](int index) { return index / kPanelVectors + 1; };
  return std::array{&multiply_row<T, How, first(Index), std::min(Index % kPanelVectors + 1, first(Index))>...};
}

// Takes two panels at a time, and returns the one that is left or the end.
template <class T>
int64_t multiply_one_row(const T* a, const Panels<T>& b, Range panels, const Product<T>& product) {
  const auto* const kernels = with_terms<T>(b.terms, [](auto how) {
    static constexpr auto all =
        row_kernels<T, decltype(how)::value>(std::make_integer_sequence<int, kPanelVectors * kPanelVectors>{});
    return all.data();
  });
  int64_t p = panels.begin;
  for (int64_t column = 0; p + 1 < panels.end; p += 2) {
    const int64_t width = b.width(p), second = b.width(p + 1),
                  last_lanes = b.columns - b.first_column(p + 2) + kLanes<T>;
    const auto kernel = kernels[(width / kLanes<T> - 1) * kPanelVectors + second / kLanes<T> - 1];
    const auto pair = [&](auto whole) {
      return decltype(whole.matrix){whole.of(0, column, p - panels.begin).data, width + whole.gap};
    };
    const Matrix<T> c = pair(product.c);
    const Matrix<const T> needed = pair(product.needed);
    for (int64_t j = 0; needed.data && j < width; j += kCacheLineBytes / sizeof(T)) {
      __builtin_prefetch(needed.row(0) + j, 1), __builtin_prefetch(needed.row(1) + j, 1);
    }
    for (int64_t k = 0; k < b.words; k += kBlockDepth) {
      kernel(a + k, b.panel(p).row(k), b.panel(p + 1).row(k), std::min(kBlockDepth, b.words - k), b.words - k,
             last_lanes, c, k ? c : pair(product.addend));
    }
    column += width + second;
  }
  return p;
}

// Computes the columns that belong to `panels`. Each stretch of a panel is fetched during the one before, and
// `afterwards` during the last.
template <class T>
__attribute__((noinline)) void multiply(const LeftFactor<T>& a, const Panels<T>& b, Range panels,
                                        const Product<T>& product, Upcoming afterwards) {
  const int64_t first = a.rows == 1 ? multiply_one_row(a.data, b, panels, product) : panels.begin;
  const int64_t origin = b.first_column(panels.begin), blocks = ceil_div(a.rows, kBlockRows);
  for (int64_t index = 0; index < blocks; ++index) {
    const Range rows = piece(a.rows, index, blocks);
    for (int64_t k = 0; k < b.words; k += kBlockDepth) {
      const LeftFactor<T> block{a.data + rows.begin * a.row_stride + k, a.row_stride, 1, rows.size()};
      for (int64_t p = first; p < panels.end; ++p) {
        const Upcoming upcoming = p + 1 < panels.end          ? b.stretch(p + 1, k)
                                  : k + kBlockDepth < b.words ? b.stretch(first, k + kBlockDepth)
                                  : index + 1 < blocks        ? b.stretch(first)
                                                              : afterwards;
        const Range columns = b.columns_of({p, p + 1});
        const auto part = [&](const auto& whole) {
          return whole.of(rows.begin, columns.begin - origin, p - panels.begin);
        };
        const Matrix<T> c = part(product.c);
        const bool needs_other = product.needed.matrix.data && k + kBlockDepth >= b.words;
        multiply_panel<T>(block, b.terms, b.panel(p).from(k, 0), b.words - k, columns.size(), c,
                          k == 0 ? part(product.addend) : c, needs_other ? part(product.needed) : c, upcoming);
      }
    }
  }
}

// A product cut into parts that threads may take in any order. No cut changes the order of a sum.
class Parts {
 public:
  Parts(int64_t rows, int64_t panels, int wanted)
      : rows_(rows), panels_(panels), row_parts_(ceil_div(rows, kBlockRows)) {
    // Cuts between panels come first, since fewer rows would mean loading each panel more often.
    panel_parts_ = std::min(panels, ceil_div(wanted, row_parts_));
    row_parts_ = std::min(tiles(), std::max(row_parts_, ceil_div(wanted, panel_parts_)));
  }

  int64_t count() const { return row_parts_ * panel_parts_; }
  Range panels(int64_t part) const { return piece(panels_, part / row_parts_, panel_parts_); }
  Range rows(int64_t part) const {
    const Range some = piece(tiles(), part % row_parts_, row_parts_);
    return {some.begin * kTileRows, std::min(some.end * kTileRows, rows_)};
  }

 private:
  int64_t tiles() const { return ceil_div(rows_, kTileRows); }

  int64_t rows_, panels_, row_parts_, panel_parts_;
};

}  // namespace kernels::KERNELS_ISA
