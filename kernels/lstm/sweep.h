// One direction of one layer, forward and backward, over the rows of one shard.
#pragma once

#include "kernels/_runtime/gemm/transposed.h"
#include "kernels/lstm/cell.h"
#include "kernels/lstm/schedule.h"

namespace kernels::KERNELS_ISA {

// A "block" is one vector of units. Its four gates make one panel of the weights, so a tile of the product holds
// all that the cell needs. A row of a block's record has those four vectors and then the old cell state.
template <class T>
constexpr int64_t kRecordWidth = kPanelWidth<T> + kLanes<T>;

constexpr int64_t kRowGroup = 48;  // whole tiles, and whole cache lines of dz
constexpr size_t kCachedBytes = 1 << 20;  // about the size of L2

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
  Weights<const T> weights;
  bool packed;  // if not, the panels are empty
  Matrix<T> c;  // [slots, units], from the initial state to the final
  Records<T> records;
  bool keep;  // whether `records` has every row, or just a chunk for each shard

  void run(const Schedule& schedule, int64_t shard_index, Crew& crew) const {
    const Shard& shard = schedule.shards[shard_index];
    const int64_t chunks = shard.chunks.size();
    for (int64_t k = 0; k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, this->reverse)];
      const Range rows = shard.rows(steps);
      const int64_t first_record = keep ? rows.begin : shard_index * schedule.chunk_rows;
      if (packed) {
        const Multiplication<T> from_input(rows_of(this->x, rows), input, records.product(first_record),
                                           Update::assign, crew.parts());
        crew.round(from_input.parts(), [&](int64_t part) { from_input.run(part); });
      }
      for (int64_t n = 0; n < steps.size(); ++n) {
        const int64_t step = nth(steps, n, this->reverse);
        const int64_t record = first_record + shard.first_rows[step] - rows.begin;
        // To and fro, so that a step starts on the weights that the last one left in cache.
        const bool from_end = step % 2;
        crew.round(
            recurrent.count(), [&](int64_t block) { advance(shard, step, block, record, from_end); }, from_end);
      }
    }
  }

  void advance(const Shard& shard, int64_t step, int64_t block, int64_t record, bool from_end) const {
    packed ? add_recurrent(shard, step, block, record, from_end) : multiply_both(shard, step, block, record);
    const int64_t unit = block * kLanes<T>;
    const Matrix<T> gates = records.of(block, record), state = c.from(shard.slots.begin, unit);
    forward_units<T>(this->cell, unit,
                     {shard.live(step), weights.bias, gates, gates, kLanes<T>, state,
                      keep ? gates.from(0, kPanelWidth<T>) : Matrix<T>{}, state,
                      this->y.from(shard.first_rows[step], unit)});
  }

  void add_recurrent(const Shard& shard, int64_t step, int64_t block, int64_t record, bool from_end) const {
    const int64_t live = shard.live(step), continuing = this->continuing(shard, step);
    const Upcoming next = recurrent.stretch(from_end ? std::max<int64_t>(block - 1, 0) : block + 1, 0);
    if (continuing > 0) {
      multiply<T>({this->h_before(shard, step, 0), this->y.stride, 1, continuing}, recurrent, {block, block + 1},
                  records.product(record), Update::add, next);
    }
    if (live > continuing) {
      multiply<T>({this->h_before(shard, step, continuing), this->h0.stride, 1, live - continuing}, recurrent,
                  {block, block + 1}, records.product(record + continuing), Update::add, next);
    }
  }

  void multiply_both(const Shard& shard, int64_t step, int64_t block, int64_t record) const {
    const int64_t units = this->cell.units, inputs = input.depth, unit = block * kLanes<T>;
    for (int64_t gate = 0; gate < 4; ++gate) {
      const Matrix<const T> by_x{weights.input + (gate * units + unit) * inputs, inputs};
      const Matrix<const T> by_h{weights.recurrent + (gate * units + unit) * units, units};
      for (int64_t i = 0; i < shard.live(step); ++i) {
        store(records.of(block, record + i).data + gate * kLanes<T>,
              multiply_unpacked(by_x, units - unit, this->x.row(shard.first_rows[step] + i), inputs) +
                  multiply_unpacked(by_h, units - unit, this->h_before(shard, step, i), units));
      }
    }
  }
};

// What one shard writes in the backward pass.
template <class T>
struct BackwardWorkspace {
  Weights<T> dweights;
  Matrix<T> dz;  // [chunk rows, 4 * units]
  T* packed;     // a chunk of x and then of h, as panels
  T* tiles;      // [threads, tiles_size]: a block of dz, transposed
  int64_t tiles_size;
};

template <class T>
struct BackwardSweep : Sweep<T> {
  Panels<T> input, recurrent;  // [4 * units, inputs] and [4 * units, units]
  Records<T> records;
  Matrix<const T> dy;  // [rows, units]
  Matrix<T> dx;        // [rows, inputs]
  Update dx_update;
  Matrix<T> dh, dc;  // [slots, units], from the final state's gradient to the initial one's

  void run(const Shard& shard, const BackwardWorkspace<T>& space, Crew& crew) const {
    const int64_t chunks = shard.chunks.size();
    for (int64_t k = 0; k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, !this->reverse)];
      const auto step = [&](int64_t n) { return nth(steps, n, !this->reverse); };
      const auto dz = [&](int64_t n) { return space.dz.from(shard.first_rows[step(n)] - shard.rows(steps).begin, 0); };
      // A panel of `dh` needs all of the last step's `dz`, but is all that its own units need in the next.
      for (int64_t n = 0; n <= steps.size(); ++n) {
        crew.round(recurrent.count(), [&](int64_t panel) {
          if (n > 0) {
            // Weights that stay in L2 leave the product free to fetch what the cell reads next.
            const bool cached = n < steps.size() && recurrent.size() * sizeof(T) <= kCachedBytes;
            const Upcoming next = cached ? records_of(shard, step(n), panel) : recurrent.stretch(panel + 1, 0);
            multiply(rows_of<T>(dz(n - 1), {0, shard.live(step(n - 1))}), recurrent, {panel, panel + 1},
                     {dh.row(shard.slots.begin), dh.stride}, Update::assign, next);
          }
          if (n < steps.size()) retreat(shard, step(n), panel, dz(n), space.dweights);
        });
      }
      finish_chunk(shard, steps, space, k == 0 ? Update::assign : Update::add, crew);
    }
  }

  Upcoming records_of(const Shard& shard, int64_t step, int64_t panel) const {
    constexpr int64_t row_bytes = kRecordWidth<T> * sizeof(T);
    const int64_t first = panel * kPanelVectors, remaining = ceil_div(this->cell.units, kLanes<T>) - first;
    return {records.of(first, shard.first_rows[step]).data, shard.live(step) * row_bytes,
            std::min<int64_t>(kPanelVectors, remaining), records.rows * row_bytes};
  }

  // One step's `dz`, for the units of one panel.
  void retreat(const Shard& shard, int64_t step, int64_t panel, Matrix<T> dz, const Weights<T>& dweights) const {
    const int64_t row = shard.first_rows[step], slot = shard.slots.begin;
    const int64_t end = std::min((panel + 1) * kPanelWidth<T>, this->cell.units);
    for (int64_t unit = panel * kPanelWidth<T>; unit < end; unit += kLanes<T>) {
      const Matrix<T> gates = records.of(unit / kLanes<T>, row);
      backward_units<T>(this->cell, unit,
                        {shard.live(step), gates, kLanes<T>, gates.from(0, kPanelWidth<T>), dy.from(row, unit),
                         dh.from(slot, unit), dc.from(slot, unit), dc.from(slot, unit), dz.from(0, unit),
                         dweights.bias, dweights.peephole});
    }
  }

  // The gradients of the input and the weights, which no step waits for.
  void finish_chunk(const Shard& shard, Range steps, const BackwardWorkspace<T>& space, Update update,
                    Crew& crew) const {
    const Range rows = shard.rows(steps);
    const Panels<T> x{space.packed, rows.size(), input.columns};
    const Panels<T> h{space.packed + x.size(), rows.size(), recurrent.columns};
    const int64_t pieces = std::min<int64_t>(steps.size(), crew.parts());
    crew.round(pieces, [&](int64_t index) {
      const Range some = piece(steps.size(), index, pieces);
      for (int64_t step = steps.begin + some.begin; step < steps.begin + some.end; ++step) {
        for (int64_t i = 0, row = shard.first_rows[step]; i < shard.live(step); ++i, ++row) {
          pack_row(this->x.row(row), x, row - rows.begin);
          pack_row(this->h_before(shard, step, i), h, row - rows.begin);
        }
      }
    });

    const Multiplication<T> to_input(rows_of<T>(space.dz, {0, rows.size()}), input, {dx.row(rows.begin), dx.stride},
                                     dx_update, crew.parts());
    crew.round(to_input.parts(), [&](int64_t part) { to_input.run(part); });

    const int64_t gates = input.depth, groups = ceil_div(gates, kRowGroup);
    const int64_t parts = std::clamp<int64_t>(crew.parts(), ceil_div(groups, kBlockRows / kRowGroup), groups);
    T* tiles = space.tiles + crew.team().rank * space.tiles_size;
    crew.round(parts, [&](int64_t part) {
      const Range mine = piece(groups, part, parts);
      multiply_transposed<T>(space.dz, {mine.begin * kRowGroup, std::min(mine.end * kRowGroup, gates)},
                             {{x, {space.dweights.input, x.columns}}, {h, {space.dweights.recurrent, h.columns}}},
                             update, tiles);
    });
  }
};

}  // namespace kernels::KERNELS_ISA
