// Two ways for a block to multiply a tile whose operands are in shared memory, a row after another.
//
// A tile is too small to keep all threads busy. So they form slices, each of which takes a part of the depth,
// `kPacksAtOnce` packs at a time, and holds sums for the whole tile.
#pragma once

#include "_runtime/cuda/common.cuh"

// Plain multiply-adds. A thread holds a square of sums.
template <typename Element, int Rows, int Columns>
class OnLanes {
  static constexpr int kWidth = kPackBytes / sizeof(Element), kSide = Rows * Columns > 32 * 32 ? 8 : 4;
  static constexpr int kThreadRows = Rows / kSide, kThreadColumns = Columns / kSide;

 public:
  using T = Element;
  static constexpr int kRows = Rows, kColumns = Columns, kPacksAtOnce = 1, kSumsPitch = Columns;
  static constexpr int kSlices = kThreads / (kThreadRows * kThreadColumns);

  __device__ void add(const T* a_rows, const T* b_rows, int pitch) {
    Pack<T, kWidth> a[kSide];
#pragma unroll
    for (int i = 0; i < kSide; ++i) a[i] = load_pack<kWidth>(a_rows + my_row(i) * pitch);
#pragma unroll
    for (int j = 0; j < kSide; ++j) {
      const Pack<T, kWidth> b = load_pack<kWidth>(b_rows + my_column(j) * pitch);
#pragma unroll
      for (int k = 0; k < kWidth; ++k) {
#pragma unroll
        for (int i = 0; i < kSide; ++i) sums_[i][j] += a[i].items[k] * b.items[k];
      }
    }
  }

  __device__ void store(T* plane) const {
#pragma unroll
    for (int i = 0; i < kSide; ++i) {
#pragma unroll
      for (int j = 0; j < kSide; ++j) plane[my_row(i) * kSumsPitch + my_column(j)] = sums_[i][j];
    }
  }

 private:
  // A thread's rows and columns are interleaved with its neighbours', so that they read neighbouring rows.
  __device__ static int my_row(int i) { return threadIdx.x / kThreadColumns % kThreadRows + i * kThreadRows; }
  __device__ static int my_column(int j) { return threadIdx.x % kThreadColumns + j * kThreadColumns; }

  T sums_[kSide][kSide] = {};
};

// TensorFloat-32 products. With `Exact`, each factor is the sum of two such numbers, and three products give
// float32's accuracy (Ootomo and Yokota, 2022). A warp holds a rectangle of sums.
template <bool Exact, int Rows, int Columns>
class OnTensorCores {
  static constexpr int kWarpRows = at_most(64, Rows), kWarpColumns = at_most(32, Columns);
  static constexpr int kDown = kWarpRows / 16, kAcross = kWarpColumns / 8;

 public:
  using T = float;
  static constexpr int kRows = Rows, kColumns = Columns, kPacksAtOnce = 2;
  static constexpr int kSumsPitch = Columns + 8;  // puts four neighbouring rows in different banks
  static constexpr int kSlices = kWarps * kWarpRows * kWarpColumns / (Rows * Columns);

  __device__ void add(const T* a_rows, const T* b_rows, int pitch) {
    const int mine = lane() % 16 * pitch + lane() / 16 * 4;
    Fragment b[kAcross / 2];
#pragma unroll
    for (int j = 0; j < kAcross / 2; ++j) b[j].load(b_rows + (first_column() + 16 * j) * pitch + mine);
#pragma unroll
    for (int i = 0; i < kDown; ++i) {
      Fragment a;
      a.load(a_rows + (first_row() + 16 * i) * pitch + mine);
#pragma unroll
      for (int j = 0; j < kAcross; ++j) add_product(sums_[i][j], a, b[j / 2], j % 2);
    }
  }

  __device__ void store(T* plane) const {
    T* mine = plane + (first_row() + lane() / 4) * kSumsPitch + first_column() + lane() % 4 * 2;
#pragma unroll
    for (int i = 0; i < 2 * kDown; ++i) {
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        const T* pair = sums_[i / 2][j] + i % 2 * 2;
        store_pack(mine + 8 * (i * kSumsPitch + j), Pack<T, 2>{{pair[0], pair[1]}});
      }
    }
  }

 private:
  struct Fragment {
    T rounded[4], rest[4];

    __device__ void load(const T* shared) {
      load_fragment(rest, shared);
#pragma unroll
      for (int i = 0; i < 4; ++i) rounded[i] = round_to_tf32(rest[i]), rest[i] -= rounded[i];
    }
  };

  __device__ static void add_product(T (&sums)[4], const Fragment& a, const Fragment& b, int half) {
    if constexpr (Exact) {
      T part[4] = {};  // tensor cores add towards zero, which over a long sum would be a bias
      add_fragment_product(part, a.rest, b.rounded, half);
      add_fragment_product(part, a.rounded, b.rest, half);
      add_fragment_product(part, a.rounded, b.rounded, half);
#pragma unroll
      for (int i = 0; i < 4; ++i) sums[i] += part[i];
    } else {
      add_fragment_product(sums, a.rounded, b.rounded, half);
    }
  }

  __device__ static int lane() { return threadIdx.x % kWarp; }
  __device__ static int first_row() { return threadIdx.x / kWarp * kWarpColumns / Columns * kWarpRows % Rows; }
  __device__ static int first_column() { return threadIdx.x / kWarp * kWarpColumns % Columns; }

  T sums_[kDown][kAcross][4] = {};
};
