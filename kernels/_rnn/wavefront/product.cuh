// One block's tile of a1 @ b1.T + a2 @ b2.T, or a part of its depth, left in shared memory.
#pragma once

#include "_rnn/wavefront/gates.cuh"

template <typename T>
struct Term {
  const T* a;  // [batch, depth], or null to leave the term out
  const T* b;  // [blocks * units, depth]
  int gap;
};

template <typename T>
struct Operands {
  Term<T> terms[2];
  int batch, units, depth;
};

// A tile, and which of the equal parts of the depth to take.
struct Share {
  int first_row, first_unit, split, splits;
};

// A tile has `Groups` columns side by side for each unit: forward, its gates.
// With `WholePacks`, every row of the operands starts on a pack.
// All threads call `fetch_weights`, `fetch_inputs` and `finish` together, in that order.
template <typename Multiplier, int Groups, bool WholePacks>
class TileProduct {
  using T = typename Multiplier::T;

 public:
  static constexpr int kRows = Multiplier::kRows, kColumns = Multiplier::kColumns, kUnits = kColumns / Groups;
  static constexpr int kWidth = kPackBytes / sizeof(T);

 private:
  static constexpr int kSlices = Multiplier::kSlices, kPlaneSize = kRows * Multiplier::kSumsPitch;
  // The depth of a stage, in packs. Deep ones need fewer barriers, but several must fit.
  static constexpr int kPacksThatFit = kSharedBytes / 6 / ((kRows + kColumns) * kPackBytes);
  static constexpr int kPacks =
      at_least(kSlices * Multiplier::kPacksAtOnce, kPacksThatFit >= 32 ? 32 : kPacksThatFit >= 16 ? 16 : 8);
  static constexpr int kDepth = kPacks * kWidth, kCopyStep = kThreads / kPacks;
  // An odd number of packs a row puts the packs of eight neighbouring rows in different banks.
  static constexpr int kPitch = kDepth + kWidth;
  static constexpr int kStageSize = (kRows + kColumns) * kPitch;
  static constexpr int kStages = at_most(8, kSharedBytes / sizeof(T) / kStageSize);
  static_assert(kStages >= 2 && kSlices * kPlaneSize * sizeof(T) <= kSharedBytes);

 public:
  __device__ TileProduct(const Operands<T>& of, const Share& share) : depth_(of.depth) {
    const int group = my_row() % Groups, unit = share.first_unit + my_row() / Groups;
#pragma unroll
    for (int term = 0; term < 2; ++term) {
      const auto& [a, b, gap] = of.terms[term];
      const T* block = b + Index{block_of(group, gap)} * of.units * depth_;
      a_.aim(term, a, share.first_row + my_row(), of.batch, kCopyStep, depth_);
      b_.aim(term, block, unit, group == gap ? 0 : of.units, kCopyStep / Groups, depth_);
    }
    chunks_ = ceil_div(depth_, kDepth);
    const int skipped = of.terms[0].a ? 0 : chunks_, total = (of.terms[1].a ? 2 : 1) * chunks_ - skipped;
    begin_ = skipped + total * share.split / share.splits;
    end_ = skipped + total * (share.split + 1) / share.splits;
  }

  // The weights never change, so the first of them can be on their way before the inputs are ready.
  __device__ void fetch_weights() const {
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1 && begin_ + stage < end_; ++stage) copy_b(begin_ + stage, stage);
  }

  __device__ void fetch_inputs() const {
#pragma unroll 1
    for (int stage = 0; stage < kStages - 1; ++stage) {
      if (begin_ + stage < end_) copy_a(begin_ + stage, stage);
      commit_copies();  // even if empty, so that counting groups stays right
    }
  }

  __device__ void finish() const {
    constexpr int kTurn = Multiplier::kPacksAtOnce * kWidth;
    const int slice = threadIdx.x / (kThreads / kSlices);
    Multiplier multiplier;
    int stage = 0, spent_stage = kStages - 1;
#pragma unroll 1
    for (int chunk = begin_; chunk < end_; ++chunk) {
      await_copies<kStages - 2>();
      __syncthreads();  // this chunk has arrived, and all have finished with the one before
      const T *a = shared() + stage * kStageSize + slice * kTurn, *b = a + kRows * kPitch;
      multiplier.add(a, b, kPitch);
      // Here, the first products hide the time that it takes to start the copies.
      copy_b(chunk + kStages - 1, spent_stage), copy_a(chunk + kStages - 1, spent_stage);
      commit_copies();
#pragma unroll
      for (int k = kSlices * kTurn; k < kDepth; k += kSlices * kTurn) multiplier.add(a + k, b + k, kPitch);
      spent_stage = stage;
      stage = stage == kStages - 1 ? 0 : stage + 1;
    }
    await_copies<0>();
    __syncthreads();  // the stages' memory now takes a plane of sums from each slice
    multiplier.store(shared() + slice * kPlaneSize);
    __syncthreads();
  }

  // After `finish`; `row` and `column` count from the tile's corner.
  template <int Width>
  __device__ static Pack<T, Width> sums_at(int row, int column) {
    Pack<T, Width> sums = {};
#pragma unroll
    for (int slice = 0; slice < kSlices; ++slice) {
      const auto part = load_pack<Width>(shared() + slice * kPlaneSize + row * Multiplier::kSumsPitch + column);
#pragma unroll
      for (int i = 0; i < Width; ++i) sums.items[i] += part.items[i];
    }
    return sums;
  }

 private:
  __device__ static T* shared() { return all_shared_memory<T>(); }

  // A thread copies the same pack of every `kCopyStep`-th row. These are its rows of one operand of each term.
  template <int Rows>
  struct Source {
    const T* first_row[2];
    int copies[2], stride;  // the other rows are zeros

    // `matrix` has `count` rows `pitch` apart, and this thread takes every `step`-th from `row` on.
    __device__ void aim(int term, const T* matrix, int row, int count, int step, int pitch) {
      first_row[term] = matrix + Index{row} * pitch + my_column();
      copies[term] = ceil_div(count - row, step), stride = step * pitch;
    }
  };

  __device__ static int my_row() { return threadIdx.x / kPacks; }
  __device__ static int my_column() { return threadIdx.x % kPacks * kWidth; }

  // A stage holds the tile's rows of `a`, then its rows of `b`.
  __device__ void copy_a(int chunk, int stage) const { copy(a_, chunk, stage * kStageSize); }
  __device__ void copy_b(int chunk, int stage) const { copy(b_, chunk, stage * kStageSize + kRows * kPitch); }

  // Past the end it copies zeros: without a branch, the compiler can mix these steps with the products.
  template <int Rows>
  __device__ void copy(const Source<Rows>& source, int chunk, int place) const {
    const bool is_second = chunk >= chunks_;
    const int column = (is_second ? chunk - chunks_ : chunk) * kDepth, left = depth_ - my_column() - column;
    const int copies = chunk >= end_ || left <= 0 ? 0 : is_second ? source.copies[1] : source.copies[0];
    const T* from = (is_second ? source.first_row[1] : source.first_row[0]) + column;
    T* to = shared() + place + my_row() * kPitch + my_column();
    if (Rows < kCopyStep && my_row() >= Rows) return;
#pragma unroll
    for (int n = 0; n < ceil_div(Rows, kCopyStep); ++n, from += source.stride, to += kCopyStep * kPitch) {
      if constexpr (WholePacks) {
        start_copy<kPackBytes>(to, from, n < copies);
      } else {
#pragma unroll
        for (int i = 0; i < kWidth; ++i) start_copy<sizeof(T)>(to + i, from + i, n < copies && i < left);
      }
    }
  }

  Source<kRows> a_;
  Source<kColumns> b_;
  int depth_, chunks_, begin_, end_;  // the chunks of one term; and of both terms, those to multiply
};
