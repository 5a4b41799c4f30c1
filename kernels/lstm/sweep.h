// One direction of one layer, forward and backward, over the rows of one shard.
#pragma once

#include "kernels/lstm/cell.h"
#include "kernels/lstm/schedule.h"

namespace kernels::KERNELS_ISA {

// A "block" is one vector of units. Its four gates make one panel of the weights, so a tile of the product holds
// all that the cell needs. A row of a block's record has those four vectors and then the old cell state.
template <class T>
constexpr int64_t kRecordWidth = kPanelWidth<T> + kLanes<T>;

template <class T>
struct Records {
  T* data;  // [blocks, rows, kRecordWidth]
  int64_t rows;

  Matrix<T> of(int64_t block, int64_t row) const {
    return {data + (block * rows + row) * kRecordWidth<T>, kRecordWidth<T>};
  }
  Product<T> product(int64_t row) const { return {of(0, row).data, kRecordWidth<T>, rows * kRecordWidth<T>}; }
};

template <class T>
LeftFactor<T> rows_of(Matrix<const T> matrix, Range rows) {
  return {matrix.row(rows.begin), matrix.stride, 1, rows.size()};
}

// What both passes know of a sweep.
template <class T>
struct Sweep {
  Cell<T> cell;
  bool reverse;
  Matrix<const T> x;   // [rows, inputs]
  Matrix<T> y;         // [rows, units]
  Matrix<const T> h0;  // [slots, units]

  int64_t before(int64_t step) const { return reverse ? step + 1 : step - 1; }

  // How many of a step's sequences were live at the one before; the others start from `h0`.
  int64_t continuing(const Shard& shard, int64_t step) const {
    return std::min(shard.live(step), shard.live(before(step)));
  }

  const T* h_before(const Shard& shard, int64_t step, int64_t index) const {
    if (index >= continuing(shard, step)) return h0.row(shard.slots.begin + index);
    return y.row(shard.first_rows[before(step)] + index);
  }
};

template <class T>
struct ForwardSweep : Sweep<T> {
  Panels<T> input, recurrent;  // transposed, one panel a block
  const T* bias;
  Matrix<T> c;  // [slots, units], from the initial state to the final
  Records<T> records;
  bool keep;  // whether `records` has every row, or just a chunk for each shard

  void run(const Schedule& schedule, int64_t shard_index, const Team& team) const {
    const Shard& shard = schedule.shards[shard_index];
    const Range blocks = share(recurrent.count(), team);
    const int64_t chunks = shard.chunks.size();
    for (int64_t k = 0; k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, this->reverse)];
      const Range rows = shard.rows(steps);
      const int64_t first_record = keep ? rows.begin : shard_index * schedule.chunk_rows;
      multiply(rows_of(this->x, rows), input, blocks, records.product(first_record), Update::assign);
      for (int64_t n = 0; n < steps.size(); ++n) {
        const int64_t step = nth(steps, n, this->reverse);
        advance(shard, step, blocks, first_record + shard.first_rows[step] - rows.begin);
        team.barrier();
      }
    }
  }

  void advance(const Shard& shard, int64_t step, Range blocks, int64_t record) const {
    const int64_t live = shard.live(step), continuing = this->continuing(shard, step);
    for (int64_t block = blocks.begin; block < blocks.end; ++block) {
      if (continuing > 0) {
        multiply<T>({this->h_before(shard, step, 0), this->y.stride, 1, continuing}, recurrent, {block, block + 1},
                    records.product(record), Update::add);
      }
      if (live > continuing) {
        multiply<T>({this->h_before(shard, step, continuing), this->h0.stride, 1, live - continuing}, recurrent,
                    {block, block + 1}, records.product(record + continuing), Update::add);
      }
      const int64_t unit = block * kLanes<T>;
      const Matrix<T> gates = records.of(block, record), state = c.from(shard.slots.begin, unit);
      forward_units<T>(this->cell, unit,
                       {live, bias, gates, gates, kLanes<T>, state, keep ? gates.from(0, kPanelWidth<T>) : Matrix<T>{},
                        state, this->y.from(shard.first_rows[step], unit)});
    }
  }
};

// What one shard writes in the backward pass.
template <class T>
struct BackwardWorkspace {
  Weights<T> dweights;
  Matrix<T> dz;  // [chunk rows, 4 * units]
  T* packed;     // a chunk of x and then of h, as panels
};

template <class T>
struct BackwardSweep : Sweep<T> {
  Panels<T> input, recurrent;  // [4 * units, inputs] and [4 * units, units]
  Records<T> records;
  Matrix<const T> dy;  // [rows, units]
  Matrix<T> dx;        // [rows, inputs]
  Update dx_update;
  Matrix<T> dh, dc;  // [slots, units], from the final state's gradient to the initial one's

  void run(const Shard& shard, const BackwardWorkspace<T>& space, const Team& team) const {
    const Range panels = share(recurrent.count(), team);
    const int64_t chunks = shard.chunks.size();
    for (int64_t k = 0; k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, !this->reverse)];
      const Range rows = shard.rows(steps);
      for (int64_t n = 0; n < steps.size(); ++n) {
        const int64_t step = nth(steps, n, !this->reverse);
        const Matrix<T> dz = space.dz.from(shard.first_rows[step] - rows.begin, 0);
        retreat(shard, step, panels, dz, space.dweights);
        team.barrier();
        multiply(rows_of<T>(dz, {0, shard.live(step)}), recurrent, panels, {dh.row(shard.slots.begin), dh.stride},
                 Update::assign);
      }
      finish_chunk(shard, steps, space, k == 0 ? Update::assign : Update::add, team);
    }
  }

  // One step's `dz`, for the units in `panels`.
  void retreat(const Shard& shard, int64_t step, Range panels, Matrix<T> dz, const Weights<T>& dweights) const {
    const int64_t row = shard.first_rows[step], slot = shard.slots.begin;
    const int64_t end = std::min(panels.end * kPanelWidth<T>, this->cell.units);
    for (int64_t unit = panels.begin * kPanelWidth<T>; unit < end; unit += kLanes<T>) {
      const Matrix<T> gates = records.of(unit / kLanes<T>, row);
      backward_units<T>(this->cell, unit,
                        {shard.live(step), gates, kLanes<T>, gates.from(0, kPanelWidth<T>), dy.from(row, unit),
                         dh.from(slot, unit), dc.from(slot, unit), dc.from(slot, unit), dz.from(0, unit),
                         dweights.bias, dweights.peephole});
    }
  }

  // The gradients of the input and the weights, which no step waits for.
  void finish_chunk(const Shard& shard, Range steps, const BackwardWorkspace<T>& space, Update update,
                    const Team& team) const {
    const Range rows = shard.rows(steps);
    const Panels<T> x{space.packed, rows.size(), input.columns};
    const Panels<T> h{space.packed + x.size(), rows.size(), recurrent.columns};
    const Range my_rows = share(rows.size(), team);
    for (int64_t k = my_rows.begin, step = steps.begin; k < my_rows.end; ++k) {
      while (shard.first_rows[step + 1] <= rows.begin + k) ++step;
      pack_row(this->x.row(rows.begin + k), x, k);
      pack_row(this->h_before(shard, step, rows.begin + k - shard.first_rows[step]), h, k);
    }
    team.barrier();

    multiply(rows_of<T>(space.dz, my_rows), input, {0, input.count()}, {dx.row(rows.begin + my_rows.begin), dx.stride},
             dx_update);
    const Range gates = share(input.depth, team);
    const LeftFactor<T> transposed{space.dz.data + gates.begin, 1, space.dz.stride, gates.size()};
    multiply(transposed, x, {0, x.count()}, {space.dweights.input + gates.begin * x.columns, x.columns}, update);
    multiply(transposed, h, {0, h.count()}, {space.dweights.recurrent + gates.begin * h.columns, h.columns}, update);
    team.barrier();
  }
};

}  // namespace kernels::KERNELS_ISA
