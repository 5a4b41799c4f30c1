// The `fused` variant, as one launch for a whole pass. A sweep is one direction of one layer, and a wave takes
// each sweep a step further. Its jobs are tiles of the step's product, with the cell applied to them.
// All blocks run at once, and wait for each other between two waves.
#include "_rnn/wavefront/multipliers.cuh"
#include "_rnn/wavefront/steps.cuh"

// In two halves, so that a block can do what depends on no other in between.
class GridBarrier {
 public:
  __device__ explicit GridBarrier(unsigned* arrivals) : arrivals_(arrivals) {}

  __device__ void enter() {
    leave();
    arrive(arrivals_);
    count_ += gridDim.x, is_inside_ = true;
  }

  __device__ void leave() {
    if (is_inside_) await_arrivals(arrivals_, count_);
    is_inside_ = false;
  }

 private:
  unsigned* arrivals_;
  unsigned count_ = 0;
  bool is_inside_ = false;
};

// Where a tile's depth is split among several blocks, they swap their sums and each takes a part of the cells.
template <typename Step, typename Product, typename T>
__device__ inline void run_job(const Plan<T>& plan, const Step& step, int job, Share share, GridBarrier& barrier) {
  constexpr int kUnits = Product::kUnits, kColumns = Product::kColumns, kTileSize = Product::kRows * kColumns;
  constexpr int kGroups = Step::kGroups;
  constexpr int kAtOnce = at_most(4, ceil_div(Product::kRows * kUnits, kThreads));  // cells of a thread
  const int rows = at_most(Product::kRows, plan.batch - share.first_row), stride = share.splits * kThreads;
  const auto for_each_cell = [&](int first, auto visit) {
#pragma unroll
    for (int n = 0; n < kAtOnce; ++n) {
      const unsigned cell = first + n * stride + threadIdx.x;
      const int row = cell / kUnits, unit = cell % kUnits;
      if (row < rows && share.first_unit + unit < plan.units) visit(n, row, unit);
    }
  };
  typename Step::Inputs inputs[kAtOnce] = {};
  const auto load = [&](int n, int row, int unit) {
    inputs[n] = step.load(share.first_row + row, share.first_unit + unit);
  };

  const Product product(step.operands(), share);
  product.fetch_weights();
  barrier.leave();
  product.fetch_inputs();
  const int start = share.split * kThreads;
  for_each_cell(start, load);  // their latency passes during the product
  product.finish();

  T* partials = plan.partials + Index{job - share.split} * kTileSize;
  if (share.splits > 1) {
    for (int i = threadIdx.x * Product::kWidth; i < rows * kColumns; i += kThreads * Product::kWidth) {
      const auto sums = Product::template sums_at<Product::kWidth>(i / kColumns, i % kColumns);
      store_pack(partials + share.split * kTileSize + i, sums);
    }
    unsigned* arrivals = plan.arrivals + 1 + job / share.splits;
    arrive(arrivals);
    await_arrivals(arrivals, unsigned(share.splits) * (step.taken + 1));
  }

#pragma unroll 1
  for (int first = start; first < rows * kUnits; first += kAtOnce * stride) {
    if (first != start) for_each_cell(first, load);
    Gates<T> sums[kAtOnce] = {};
    const auto add_sums = [&](auto sums_at) {
      for_each_cell(first, [&](int n, int row, int unit) {
        const auto part = sums_at(row, unit * kGroups);
#pragma unroll
        for (int g = 0; g < kGroups; ++g) sums[n].items[g] += part.items[g];
      });
    };
    if (share.splits == 1) {
      add_sums([](int row, int column) { return Product::template sums_at<kGroups>(row, column); });
    } else {
#pragma unroll 4
      for (int split = 0; split < share.splits; ++split) {
        const T* tile = partials + split * kTileSize;
        add_sums([&](int row, int column) { return load_pack<kGroups>(tile + row * kColumns + column); });
      }
    }
    for_each_cell(first, [&](int n, int row, int unit) {
      step.finish(inputs[n], sums[n], share.first_row + row, share.first_unit + unit);
    });
  }
  __syncthreads();  // the next job reuses the shared memory
}

template <int States, typename T, typename Visit>
__device__ inline void for_each_state(const Plan<T>& plan, Visit visit) {
  const Index size = plan.batch * plan.units;
  for (Index i = global_thread(); i < plan.sweeps * size; i += Index{gridDim.x} * kThreads) {
#pragma unroll
    for (int part = 0; part < States; ++part) visit(part, i / size, i % size);
  }
}

// If the depth is split, the grid has a block for each job.
template <typename Step, typename Multiplier, bool WholePacks>
__global__ void __launch_bounds__(kThreads, 1) run_waves(const __grid_constant__ Plan<typename Step::T> plan) {
  using Product = TileProduct<Multiplier, Step::kGroups, WholePacks>;
  const unsigned splits = plan.splits, row_tiles = ceil_div(plan.batch, Product::kRows);
  const unsigned unit_tiles = ceil_div(plan.units, Product::kUnits);
  const unsigned jobs = splits * row_tiles * unit_tiles * plan.sweeps;
  const int waves_each = plan.steps + Step::kLastWaves, waves = waves_each + (plan.is_stack() ? plan.sweeps - 1 : 0);

  GridBarrier barrier(plan.arrivals);
  for_each_state<Step::kStates>(plan, [&](int part, int sweep, Index at) { Step::begin(plan, part, sweep, at); });
  barrier.enter();
  for (int wave = 0; wave < waves; ++wave) {
    for (unsigned job = blockIdx.x; job < jobs; job += gridDim.x) {
      const unsigned tile = job / splits, strip = tile / row_tiles;
      const Step step(plan, strip / unit_tiles, wave);
      const Share share{int(tile % row_tiles) * Product::kRows, int(strip % unit_tiles) * Product::kUnits,
                        int(job % splits), int(splits)};
      if (step.taken >= 0 && step.taken < waves_each) run_job<Step, Product>(plan, step, job, share, barrier);
    }
    barrier.enter();
  }
  barrier.leave();
  for_each_state<Step::kStates>(plan, [&](int part, int sweep, Index at) { Step::end(plan, part, sweep, at); });
}
