// The innermost loops of a product: tiles of it whose sums stay in registers.
// Every sum is taken in the order of its terms, so no bit of a row depends on the rows that share its tile.
#pragma once

#include <algorithm>

#include "kernels/_runtime/gemm/terms.h"

namespace kernels::KERNELS_ISA {

constexpr int kPanelVectors = 4;

// Sums take 24 registers of 32, 12 of 16, or 8 of 16 where a product needs a register too.
#if defined(__FMA__) || defined(__aarch64__)
constexpr int kTileRows = 6, kTileSums = kVectorRegisters * 3 / 4;
#else
constexpr int kTileRows = 2, kTileSums = 8;
#endif

constexpr int tile_rows(int vectors) { return std::min(kTileRows, kTileSums / vectors); }

// Requests for every two terms of a tile's sums. A narrow vector leaves the CPU less time to issue them.
constexpr int kRequests = kVectorBytes == 64 ? 2 : 1;

// Brings memory into L2 during a product, whose tiles would otherwise leave the memory idle.
struct Prefetcher {
  uintptr_t address;
  int64_t step;  // between requests
};

// A column of tiles, from the next one down.
template <class T>
struct Strip {
  const T* a;
  int64_t row_stride, depth_stride;  // the second is 0 if each tile of `a` is [depth, its rows], one after another
  Matrix<const T> b;
  int64_t depth, depth_left;  // in words: of this stretch, and from its start to the factors' trailers
  int64_t last_lanes;  // wanted of the last vector
  Matrix<T> c;
  Matrix<const T> addend;  // or null
  Matrix<const T> needed;  // as wide as `c`; fetched while a tile is summed
  Prefetcher prefetcher;
};

// Computes `count` tiles, and moves `strip` past them.
template <class T, Terms How, int Rows, int Vectors>
void multiply_tiles(Strip<T>& strip, int64_t count) {
  for (; count > 0; --count) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < Vectors * kLanes<T>; j += kCacheLineBytes / sizeof(T)) {
        __builtin_prefetch(strip.needed.row(i) + j, 1);
      }
    }
    const T *a = strip.a, *b = strip.b.data;
    const int64_t row_stride = strip.row_stride, b_stride = strip.b.stride;
    const int64_t depth_stride = strip.depth_stride ? strip.depth_stride : Rows;
    Prefetcher prefetcher = strip.prefetcher;
    Vec<T> sums[Rows][Vectors] = {};
    const auto add_term = [&]() __attribute__((always_inline)) {
      // Registers may be left for only one of the two factors.
      if constexpr (Rows * Vectors + Vectors >= kVectorRegisters) {
        Vec<T> left[Rows];
#pragma GCC unroll 8
        for (int i = 0; i < Rows; ++i) left[i] = splat_word<How>(a + i * row_stride);
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j) {
          const Vec<T> right = load(b + j * kLanes<T>);
#pragma GCC unroll 8
          for (int i = 0; i < Rows; ++i) add_product<How>(sums[i][j], left[i], right);
        }
      } else {
        Vec<T> right[Vectors];
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j) right[j] = load(b + j * kLanes<T>);
#pragma GCC unroll 8
        for (int i = 0; i < Rows; ++i) {
          const Vec<T> left = splat_word<How>(a + i * row_stride);
#pragma GCC unroll 8
          for (int j = 0; j < Vectors; ++j) add_product<How>(sums[i][j], left, right[j]);
        }
      }
      a += depth_stride;
      b += b_stride;
    };
    if (strip.depth % 2) add_term();
#pragma GCC unroll 1
    for (int64_t pairs = strip.depth / 2; pairs > 0; --pairs) {
#pragma GCC unroll 4
      for (int request = 0; request < (Rows > 2 ? kRequests : 0); ++request) {
        __builtin_prefetch(reinterpret_cast<const void*>(prefetcher.address), 0, 2);
        prefetcher.address += prefetcher.step;
      }
      add_term();
      add_term();
    }

    const Matrix<T> c = strip.c;
    const Matrix<const T> addend = strip.addend;
    const auto each_sum = [&](int64_t last_lanes, const auto& use) __attribute__((always_inline)) {
#pragma GCC unroll 8
      for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
        for (int j = 0; j < Vectors; ++j) use(sums[i][j], i, j * kLanes<T>, j < Vectors - 1 ? kLanes<T> : last_lanes);
      }
    };
    if constexpr (is_int8(How)) {
      const T* const left = strip.a + strip.depth_left;
      const Matrix<const T> right{strip.b.row(strip.depth_left), b_stride};
      each_sum(0, [&](Vec<T>& sum, int i, int column, int64_t) __attribute__((always_inline)) {
        sum = scaled<T>(sum, left + i * row_stride, {right.data + column, b_stride}, strip.depth == strip.depth_left);
      });
    }
    if (addend.data) {
      each_sum(strip.last_lanes, [&](Vec<T>& sum, int i, int column, int64_t lanes) __attribute__((always_inline)) {
        sum += load_up_to(addend.row(i) + column, lanes);
      });
    }
    each_sum(strip.last_lanes, [&](Vec<T>& sum, int i, int column, int64_t lanes)
                                   __attribute__((always_inline)) { store_up_to(c.row(i) + column, sum, lanes); });
    strip.a += Rows * (strip.depth_stride ? row_stride : strip.depth);
    strip.c.data = c.row(Rows);
    strip.addend = addend.from(Rows, 0);
    strip.needed.data = strip.needed.row(Rows);
    strip.prefetcher.address = prefetcher.address;
  }
}

// One row times two panels: one alone has too few sums to hide an FMA's latency. Each has a row of `c` and `addend`.
template <class T, Terms How, int First, int Second>
void multiply_row(const T* a, const T* first, const T* second, int64_t depth, int64_t depth_left, int64_t last_lanes,
                  Matrix<T> c, Matrix<const T> addend) {
  const auto right = [&](int j) __attribute__((always_inline)) {
    return j < First ? Matrix<const T>{first + j * kLanes<T>, First * kLanes<T>}
                     : Matrix<const T>{second + (j - First) * kLanes<T>, Second * kLanes<T>};
  };
  Vec<T> sums[First + Second] = {};
#pragma GCC unroll 1
  for (int64_t k = 0; k < depth; ++k, first += First * kLanes<T>, second += Second * kLanes<T>) {
    const Vec<T> left = splat_word<How>(a + k);
#pragma GCC unroll 8
    for (int j = 0; j < First + Second; ++j) add_product<How>(sums[j], left, load(right(j).data));
  }
#pragma GCC unroll 8
  for (int j = 0; j < First + Second; ++j) {
    const int64_t panel = j >= First, column = (j - panel * First) * kLanes<T>;
    const int64_t lanes = j + 1 < First + Second ? kLanes<T> : last_lanes;
    if constexpr (is_int8(How)) {
      const Matrix<const T> trailer{right(j).row(depth_left - depth), right(j).stride};
      sums[j] = scaled<T>(sums[j], a + depth_left, trailer, depth == depth_left);
    }
    if (addend.data) sums[j] += load_up_to(addend.row(panel) + column, lanes);
    store_up_to(c.row(panel) + column, sums[j], lanes);
  }
}

}  // namespace kernels::KERNELS_ISA
