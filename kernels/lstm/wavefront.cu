// The `fused` variant. A sweep is one direction of one layer, and one launch, a wave, takes several sweeps a
// step further: each block multiplies a tile and applies the cell to it. A layer needs only the same step of
// the one below, so it runs one wave behind. The grid is (row tiles, unit tiles, sweeps).
#include "lstm/cell.cuh"
#include "lstm/tile_product.cuh"

// These two structs are mirrored in cuda_plan.py. A null pointer is something that the sweep lacks.
template <typename T>
struct Sweep {
  Index delay, reverse;
  const T* recurrent;  // [4 * units, units]; transposed in the backward pass
  const T* peephole;   // [3, units]
  T* gates;            // [steps, batch, 4 * units]; holds the input product beforehand, unless `neighbour`
  T* c;                // [slots, batch, units], the states between the steps
  // Forward, the layer below's `h` and our input weights. Backward, the layer above's `dz` and its input
  // weights, transposed.
  const T* neighbour;
  const T* neighbour_weights;
  T* y;  // [steps, batch, y_pitch], from this sweep's first column on; backward, its gradient

  const T* bias;  // forward only: [4 * units]
  T* h;           // like `c`

  T* dz;  // backward only: like `gates`
  T* dh;  // [batch, units]: the gradient of the final state at first, and of the initial state at last
  T* dc;
};

template <typename T>
struct Plan {
  Index steps, batch, units, y_pitch;
  Index slots;           // steps + 1, or 2 that are used in turn when nothing is kept
  const Index* lengths;  // [batch]
  double clip;
  Sweep<T> sweeps[8];

  __device__ bool is_live(int t, int row) const { return !lengths || t < lengths[row]; }
  // State t lies before step t and state t + 1 after it; the other way round in a reverse sweep.
  __device__ Index state(int t) const { return Index{t % int(slots)} * batch * units; }
  __device__ Index gates(int t) const { return t * batch * 4 * units; }
};

// Calls `visit(tile_row, tile_unit, row, unit)` for this thread's share of the tile.
template <typename Product, int Rows, typename Visit>
__device__ inline void for_each_cell(int batch, int units, Visit visit) {
#pragma unroll 1
  for (int i = threadIdx.x; i < Rows * Product::kUnits; i += kThreads) {
    const int tile_row = i / Product::kUnits, tile_unit = i % Product::kUnits;
    const int row = Product::first_row() + tile_row, unit = Product::first_unit() + tile_unit;
    if (row < batch && unit < units) visit(tile_row, tile_unit, row, unit);
  }
}

template <typename T, int Rows, int Columns, int Side>
__global__ void __launch_bounds__(kThreads, 1) forward_wave(const void* __restrict__ plan_address, Index wave) {
  using Product = TileProduct<T, Rows, Columns, Side, 4>;
  __shared__ typename Product::Memory memory;
  const Plan<T>& plan = *static_cast<const Plan<T>*>(plan_address);
  const Sweep<T>& sweep = plan.sweeps[blockIdx.z];
  const int steps = plan.steps, batch = plan.batch, units = plan.units, taken = wave - sweep.delay;
  if (taken < 0 || taken >= steps) return;
  const int t = sweep.reverse ? steps - 1 - taken : taken;
  const Index before = plan.state(t + sweep.reverse), after = plan.state(t + 1 - sweep.reverse);

  Product product(memory, batch, units, units);
  product.compute({sweep.h + before, sweep.recurrent},
                  {sweep.neighbour ? sweep.neighbour + after : nullptr, sweep.neighbour_weights});

  for_each_cell<Product, Rows>(batch, units, [&](int r, int u, int row, int unit) {
    const Index at = Index{row} * units + unit, gates_at = plan.gates(t) + Index{row} * 4 * units + unit;
    const bool live = plan.is_live(t, row);
    T h = sweep.h[before + at], c = sweep.c[before + at];
    if (live) {
      Gates<T> z{product.at(r, 0, u), product.at(r, 1, u), product.at(r, 2, u), product.at(r, 3, u)};
      z = z + Gates<T>::load(sweep.bias + unit, units);
      if (!sweep.neighbour) z = z + Gates<T>::load(sweep.gates + gates_at, units);
      h = Cell<T>{sweep.peephole, units, unit, T(plan.clip)}.forward(z, c);
      if (plan.slots > steps && sweep.gates) z.store(sweep.gates + gates_at, units);
    }
    sweep.h[after + at] = h, sweep.c[after + at] = c;
    if (sweep.y) sweep.y[(Index{t} * batch + row) * plan.y_pitch + unit] = live ? h : 0;
  });
}

// A sweep takes steps + 1 waves: the last only brings the first step's dz back to the initial h.
template <typename T, int Rows, int Columns, int Side>
__global__ void __launch_bounds__(kThreads, 1) backward_wave(const void* __restrict__ plan_address, Index wave) {
  using Product = TileProduct<T, Rows, Columns, Side, 1>;
  __shared__ typename Product::Memory memory;
  const Plan<T>& plan = *static_cast<const Plan<T>*>(plan_address);
  const Sweep<T>& sweep = plan.sweeps[blockIdx.z];
  const int steps = plan.steps, batch = plan.batch, units = plan.units, taken = wave - sweep.delay;
  if (taken < 0 || taken > steps) return;
  const int t = sweep.reverse ? taken : steps - 1 - taken, later = sweep.reverse ? t - 1 : t + 1;
  const bool is_step = taken < steps;

  Product product(memory, batch, units, 4 * units);
  product.compute({taken > 0 ? sweep.dz + plan.gates(later) : nullptr, sweep.recurrent},
                  {is_step && sweep.neighbour ? sweep.neighbour + plan.gates(t) : nullptr, sweep.neighbour_weights});

  for_each_cell<Product, Rows>(batch, units, [&](int r, int u, int row, int unit) {
    const Index at = Index{row} * units + unit, gates_at = plan.gates(t) + Index{row} * 4 * units + unit;
    T dh = sweep.dh[at] + product.at(r, 0, u);
    Gates<T> dz = {};
    // Past a row's length dz is zero, and `sweep.dh` carries the gradient across.
    if (is_step && plan.is_live(t, row)) {
      if (sweep.y) dh += sweep.y[(Index{t} * batch + row) * plan.y_pitch + unit];
      const T c = sweep.c[plan.state(t + sweep.reverse) + at], new_c = sweep.c[plan.state(t + 1 - sweep.reverse) + at];
      const Cell<T> cell{sweep.peephole, units, unit, T(plan.clip)};
      T dc = sweep.dc[at];
      dz = cell.backward(Gates<T>::load(sweep.gates + gates_at, units), c, new_c, dh, dc);
      sweep.dc[at] = dc;
      dh = 0;
    }
    sweep.dh[at] = dh;
    if (is_step) dz.store(sweep.dz + gates_at, units);
  });
}
