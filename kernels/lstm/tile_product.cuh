// One block's tile of a1 @ b1.T + a2 @ b2.T, left in shared memory for the cell to finish.
//
// A step's product has few rows, so it has few tiles. To keep all threads busy they form slices that each
// take a part of the depth, and whose sums are added in a fixed order at the end.
#pragma once

#include "_runtime/cuda/common.cuh"

template <typename T>
struct Term {
  const T* a;  // [batch, depth], or null to leave the term out
  const T* b;  // [Groups * units, depth]
};

__device__ constexpr int at_most(int limit, int value) { return value < limit ? value : limit; }
__device__ constexpr int at_least(int limit, int value) { return value > limit ? value : limit; }

// A tile's columns are `Groups` runs of the same units, one from each block of `b`: forward, the four gates.
// A thread holds `Side` x `Side` sums.
template <typename T, int Rows, int Columns, int Side, int Groups>
class TileProduct {
 public:
  static constexpr int kUnits = Columns / Groups;

 private:
  static constexpr int kWidth = kPackBytes / sizeof(T);
  static constexpr int kThreadRows = Rows / Side, kThreadColumns = Columns / Side;
  static constexpr int kSlices = kThreads / (kThreadRows * kThreadColumns);
  // The depth of one stage, as packs: for 64 sums a thread, one or two packs hide a barrier.
  static constexpr int kPacks = at_least(kSlices, Side == 8 ? 4 : 8);
  static constexpr int kDepth = kPacks * kWidth;
  // An odd number of packs a row puts the packs of eight neighbouring rows in different banks.
  static constexpr int kPitch = kDepth + kWidth;
  static constexpr int kStageSize = (Rows + Columns) * kPitch;
  static constexpr int kCapacity = 48 * 1024 / sizeof(T);  // what a block may have without opting in
  static constexpr int kStages = at_most(5, kCapacity / kStageSize);
  static constexpr int kPlanes = kSlices * Rows * Columns <= kCapacity ? kSlices : kSlices / 2;
  static constexpr int kCopies = (Rows + Columns) * kPacks / kThreads;
  static_assert(kStages >= 3 && kPlanes * Rows * Columns <= kCapacity && (Rows + Columns) * kPacks % kThreads == 0);

 public:
  struct alignas(kPackBytes) Memory {
    T items[at_least(kStages * kStageSize, kPlanes * Rows * Columns)];
  };

  __device__ TileProduct(Memory& memory, int batch, int units, int depth)
      : shared_(memory.items), batch_(batch), units_(units), depth_(depth) {}

  __device__ static int first_row() { return blockIdx.x * Rows; }
  __device__ static int first_unit() { return blockIdx.y * kUnits; }

  // All threads call this together. The operands are aligned to a pack if `depth` is whole packs.
  __device__ void compute(Term<T> first, Term<T> second) {
    if (!first.a) first = second, second.a = nullptr;
    const int chunks = (depth_ + kDepth - 1) / kDepth;
    const int total = chunks * ((first.a != nullptr) + (second.a != nullptr));
    Cursor cursor;
    const auto fetch = [&](int chunk, int stage) {
      if (chunk < total) {
        if (chunk == 0 || chunk == chunks) cursor = start_of(chunk == 0 ? first : second);
        start_stage(cursor, shared_ + stage);
      }
      commit_copies();  // even if empty, so that counting groups stays right
    };

    T sums[Side][Side] = {};
#pragma unroll 1
    for (int chunk = 0; chunk < kStages - 1; ++chunk) fetch(chunk, chunk * kStageSize);
    int stage = 0, spent_stage = (kStages - 1) * kStageSize;
#pragma unroll 1
    for (int chunk = 0; chunk < total; ++chunk) {
      await_copies<kStages - 2>();
      __syncthreads();  // this chunk has arrived, and all have finished with the one before
      fetch(chunk + kStages - 1, spent_stage);
      multiply(shared_ + stage, sums);
      spent_stage = stage;
      stage = stage == (kStages - 1) * kStageSize ? 0 : stage + kStageSize;
    }
    publish(sums);
  }

  // After `compute`; `row` and `unit` count from the tile's corner.
  __device__ T at(int row, int group, int unit) const {
    T sum = 0;
#pragma unroll
    for (int plane = 0; plane < kPlanes; ++plane) {
      sum += shared_[(plane * Rows + row) * Columns + group * kUnits + unit];
    }
    return sum;
  }

 private:
  // A stage holds the tile's rows of `a`, then its rows of `b`. Where this thread's n-th copy goes in it:
  __device__ static int stage_row(int copy) { return (copy * kThreads + int(threadIdx.x)) / kPacks; }
  __device__ static int copied_column() { return threadIdx.x % kPacks * kWidth; }

  // Where this thread's next copies come from, and how much of the depth is left from there.
  struct Cursor {
    const T* from[kCopies];
    int left;
  };

  // Past an operand's edge its last row is read again, to sums that nobody uses.
  __device__ Cursor start_of(Term<T> term) const {
    Cursor cursor;
    cursor.left = depth_ - copied_column();
#pragma unroll
    for (int copy = 0; copy < kCopies; ++copy) {
      const int row = stage_row(copy), column = row - Rows;
      const Index a_row = at_most(batch_ - 1, first_row() + row);
      const Index b_row = Index{column / kUnits} * units_ + at_most(units_ - 1, first_unit() + column % kUnits);
      cursor.from[copy] = (row < Rows ? term.a + a_row * depth_ : term.b + b_row * depth_) + copied_column();
    }
    return cursor;
  }

  __device__ void start_stage(Cursor& cursor, T* stage) const {
#pragma unroll
    for (int copy = 0; copy < kCopies; ++copy) {
      T* to = stage + stage_row(copy) * kPitch + copied_column();
      if (depth_ % kWidth == 0) {
        start_copy<kPackBytes>(to, cursor.from[copy], cursor.left > 0);
      } else {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) start_copy<sizeof(T)>(to + i, cursor.from[copy] + i, cursor.left > i);
      }
      cursor.from[copy] += kDepth;
    }
    cursor.left -= kDepth;
  }

  // A thread's rows and columns are interleaved with its neighbours', so that they read neighbouring rows.
  __device__ static int slice() { return threadIdx.x / (kThreadRows * kThreadColumns); }
  __device__ static int my_row(int i) { return threadIdx.x / kThreadColumns % kThreadRows + i * kThreadRows; }
  __device__ static int my_column(int j) { return threadIdx.x % kThreadColumns + j * kThreadColumns; }

  __device__ static void multiply(const T* stage, T (&sums)[Side][Side]) {
#pragma unroll
    for (int pack = 0; pack < kPacks / kSlices; ++pack) {
      const T* packs = stage + (pack * kSlices + slice()) * kWidth;
      Pack<T, kWidth> a[Side];
#pragma unroll
      for (int i = 0; i < Side; ++i) a[i] = load_pack<kWidth>(packs + my_row(i) * kPitch);
#pragma unroll
      for (int j = 0; j < Side; ++j) {
        const Pack<T, kWidth> b = load_pack<kWidth>(packs + (Rows + my_column(j)) * kPitch);
#pragma unroll
        for (int k = 0; k < kWidth; ++k) {
#pragma unroll
          for (int i = 0; i < Side; ++i) sums[i][j] += a[i].items[k] * b.items[k];
        }
      }
    }
  }

  // The stages' memory is reused for the sums: a plane for each slice, or for each two if that is all that fits.
  __device__ void publish(const T (&sums)[Side][Side]) const {
    T* plane = shared_ + slice() % kPlanes * Rows * Columns;
#pragma unroll
    for (int turn = 0; turn < kSlices / kPlanes; ++turn) {
      __syncthreads();
      if (slice() / kPlanes != turn) continue;
#pragma unroll
      for (int i = 0; i < Side; ++i) {
#pragma unroll
        for (int j = 0; j < Side; ++j) {
          T& slot = plane[my_row(i) * Columns + my_column(j)];
          slot = turn == 0 ? sums[i][j] : slot + sums[i][j];
        }
      }
    }
    __syncthreads();
  }

  T* shared_;
  int batch_, units_, depth_;
};
