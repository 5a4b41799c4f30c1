// One direction of one layer, backward, over the rows of one shard.
#pragma once

#include "kernels/_rnn/sweep.h"
#include "kernels/_runtime/gemm/transposed.h"

namespace kernels::KERNELS_ISA {

constexpr int64_t kRowGroup = 48;  // of a matrix's gradient: whole tiles, and whole cache lines of its left factor

// Of a product, for a chunk's rows.
template <class T>
struct Gradient {
  Matrix<T> values;
  Matrix<T> bfloat16;  // the same as a left factor, or null if the terms are whole
  int64_t width;

  LeftFactor<T> factor(Range rows) const { return rows_of<T>(bfloat16.data ? bfloat16 : values, rows); }

  // By the thread that wrote them, while they are in its cache.
  void narrow(Range rows, Range columns) const {
    if constexpr (is_built<T>(Terms::bfloat16)) {
      for (int64_t i = rows.begin; bfloat16.data && i < rows.end; ++i) {
        write_bfloat16(values.row(i) + columns.begin, columns.size(),
                       reinterpret_cast<uint16_t*>(bfloat16.row(i)) + columns.begin, columns.end == width);
      }
    }
  }
};

// What one shard writes for itself.
template <class T>
struct Workspace {
  Weights<T> sums;  // its part of the weights' gradients; the first shard's go straight to the results
  Gradient<T> da, du;
  Gradient<T> dprojected;  // the whole gradient of h, if there is a projection
  T* packed;             // x, the h before it, and the h before projection, as panels
};

template <class T>
struct BackwardSweep : Sweep<T> {
  Panels<T> input, recurrent, projection;  // the matrices as they are; `input` is empty if `dx` is not wanted
  Sequence<const T> source;                // the caller's gradient, if it has yet to be copied to `gathered`
  Sequence<T> gathered;
  Sequence<const T> dy;
  Sequence<T> dx;
  bool adds_to_dx;
  Sequence<T> sink;              // the caller's, if `dx` has to be copied to it
  const T *given_dh, *given_dc;  // [batch, size], or null for zero
  T *dh0, *dc0;                  // or null, if they are not wanted
  Matrix<T> dh, dc;              // [slots, size], from the final state's gradient to the initial one's
  Matrix<T> dunprojected;        // [slots, units]
  Matrix<T> tiles;               // [threads, a block of a left factor]
  Weights<T> dweights;           // nulls if they are not wanted

  void run(const Shard& shard, Workspace<T> space, const Crews& crews) const {
    const Architecture& architecture = *this->architecture;
    if (shard.index == 0 || !dweights[kInput]) space.sums = dweights;
    take_state(shard, space.sums, crews.shard);
    for (int64_t k = 0, chunks = shard.chunks.size(); k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, !this->reverse)];
      if (source) copy_steps(*this->schedule, shard, steps, crews.shard, source, architecture.outputs(), gathered);
      const bool ends_in_dh = k + 1 < chunks || dh0;
      for (int64_t n = 0; n < steps.size() + ends_in_dh; ++n) take_step(shard, steps, n, space, crews.steppers);
      crews.finish_steps();
      finish_chunk(shard, steps, space, k > 0, crews);
      if (sink) copy_steps<T>(*this->schedule, shard, steps, crews.shard, dx, input.columns, sink);
    }
    give_state(shard, crews.shard);
  }

 private:
  void take_state(const Shard& shard, const Weights<T>& sums, Crew& crew) const {
    const int64_t units = this->architecture->units, h_size = this->architecture->h_size();
    for_my_slots(*this->schedule, shard, crew, [&](int64_t slot, int64_t sequence) {
      copy(given_dh ? given_dh + sequence * h_size : nullptr, h_size, dh.row(slot));
      copy(given_dc ? given_dc + sequence * units : nullptr, units, dc.row(slot));
    });
    // The first chunk assigns to all but the cell's vectors, so the rest need clearing only if there is none.
    for (int k = shard.chunks.empty() ? 0 : kVectors; crew.rank() == 0 && k < kParameters; ++k) {
      const int64_t size = k == kInput ? this->architecture->gate_rows() * this->layer.input.panels.depth
                                       : this->architecture->extent(k, 0).size();
      if (sums[k]) copy<T>(nullptr, size, sums[k]);
    }
    crew.meet();
  }

  void give_state(const Shard& shard, Crew& crew) const {
    if (!dh0) return;
    const int64_t units = this->architecture->units, h_size = this->architecture->h_size();
    for_my_slots(*this->schedule, shard, crew, [&](int64_t slot, int64_t sequence) {
      copy<T>(dh.row(slot), h_size, dh0 + sequence * h_size);
      if (dc0) return copy<T>(dc.row(slot), units, dc0 + sequence * units);
      add(dc.row(slot), units, dh0 + sequence * units);  // what the cell carries is h itself
    });
  }

  // Turns the gradient of the last step's `u` into `dh`, and that into the gradients of the `n`th step's products.
  // A panel of `dh` needs all of the last step, but is all that its own units need in this one.
  void take_step(const Shard& shard, Range steps, int64_t n, const Workspace<T>& space, Crew& crew) const {
    const int64_t step = nth(steps, n, !this->reverse), last = nth(steps, n - 1, !this->reverse);
    const int64_t slot = shard.slots.begin, first_row = shard.rows(steps).begin;
    const bool has_step = n < steps.size();
    const int64_t live = has_step ? shard.live(step) : 0, row = has_step ? shard.first_rows[step] - first_row : 0;
    const auto for_each_panel = [&](const Panels<T>& panels, const auto& task) {
      const int64_t parts = crew.size() == 1 ? 1 : std::min<int64_t>(this->schedule->step_parts, panels.count);
      const int64_t together = shard.slots.size() == 1 ? 2 : 1, falling = step % 2 != 0;
      const auto take_part = [&](int64_t part) {
        const Range mine = piece(panels.count, part, parts);
        for (int64_t done = 0; done < mine.size(); done += together) {
          const Range some = next_run(mine, done, together, falling);
          task(some, panels.columns_of(some), panels.stretch(falling ? some.begin - 1 : some.end));
        }
      };
      crew.round(parts, take_part, falling);
    };

    const bool fetches_records = has_step && this->schedule->recurrent_stays_cached;  // else the weights come first
    for_each_panel(recurrent, [&](Range some, Range columns, Upcoming next) {
      if (n > 0) {
        const int64_t begin = shard.first_rows[last] - first_row;
        multiply<T>(space.du.factor({begin, begin + shard.live(last)}), recurrent, some,
                    {{dh.from(slot, columns.begin)}}, fetches_records ? records_ahead(shard, step, columns) : next);
      }
      if (!has_step) return;
      if (projection.count == 0) return retreat(shard, step, row, columns, dh, dy.at(shard, step), space);
      for (int64_t i = 0; i < live; ++i) {
        T* total = space.dprojected.values.row(row + i) + columns.begin;
        copy<T>(dh.row(slot + i) + columns.begin, columns.size(), total);
        add(dy.at(shard, step).row(i) + columns.begin, columns.size(), total);
      }
      space.dprojected.narrow({row, row + live}, columns);
    });
    if (projection.count == 0 || !has_step) return;
    for_each_panel(projection, [&](Range some, Range units, Upcoming next) {
      multiply<T>(space.dprojected.factor({row, row + live}), projection, some,
                  {{dunprojected.from(slot, units.begin)}}, next);
      retreat(shard, step, row, units, dunprojected, {}, space);
    });
  }

  // Some units' blocks take turns, and each has its records fetched for all the steps until its next turn.
  Upcoming records_ahead(const Shard& shard, int64_t step, Range units) const {
    const uint32_t blocks = ceil_div(units.size(), kLanes<T>);
    const Range rows = shard.rows(this->reverse ? Range{step + 1, std::min(step + 1 + blocks, shard.steps())}
                                                : Range{std::max<int64_t>(step - blocks, 0), step});
    return {this->records.patch(units.begin / kLanes<T> + static_cast<uint32_t>(step) % blocks, rows.begin).data,
            rows.size() * this->records.width() * int64_t{sizeof(T)}};
  }

  // The cell's backward pass, for some units of one step, whose rows in the chunk start at `row`.
  void retreat(const Shard& shard, int64_t step, int64_t row, Range some, Matrix<const T> doutput,
               Matrix<const T> added, const Workspace<T>& space) const {
    const Range blocks{some.begin / kLanes<T>, ceil_div(some.end, kLanes<T>)};
    const int64_t record = shard.first_rows[step], slot = shard.slots.begin, units = this->architecture->units;
    const Patch<T> carried = patch_of(dc, slot, some.begin);
    CellBackward<T> work{this->cell_step(shard.live(step), blocks),
                         this->records.patch(blocks.begin, record),
                         this->records.patch(blocks.begin, record, kKeptGates),
                         patch_of(added, 0, some.begin),
                         patch_of(doutput, slot, some.begin),
                         carried,
                         carried,
                         patch_of(space.da.values, row, some.begin, units),
                         patch_of(space.du.values, row, some.begin, units),
                         {}};
    for (int k = 0; k < kMostVectors && space.sums[kVectors + k]; ++k)
      work.dvectors[k] = space.sums[kVectors + k] + some.begin;
    this->cell.backward(work);
    for (int64_t gate = 0; space.da.bfloat16.data && gate < space.da.width; gate += units) {
      const Range rows{row, row + work.rows}, columns{gate + some.begin, gate + some.end};
      space.da.narrow(rows, columns);
      if (space.du.values.data != space.da.values.data) space.du.narrow(rows, columns);
    }
  }

  // The gradients of the input and the weights, which no step waits for.
  void finish_chunk(const Shard& shard, Range steps, const Workspace<T>& space, bool adds, const Crews& crews) const {
    Crew& crew = crews.shard;
    const Range rows = shard.rows(steps);
    if (dx) {
      const Parts parts(rows.size(), input.count, crew.parts());
      crew.round(parts.count(), [&](int64_t part) {
        const Range some = parts.rows(part), panels = parts.panels(part);
        const Matrix<T> c = dx.at(shard, steps.begin).from(some.begin, input.first_column(panels.begin));
        multiply<T>(space.da.factor(some), input, panels, {{c}, {adds_to_dx ? c : Matrix<T>{}}},
                    input.stretch(panels.end));
      });
    }
    const Weights<T>& sums = space.sums;
    if (!sums[kInput]) return;

    const Architecture& architecture = *this->architecture;
    RightFactor<T> factors[] = {
        {{recurrent.terms, rows.size(), this->layer.input.panels.depth}, sums[kInput], sums[kInputBias]},
        {{recurrent.terms, rows.size(), architecture.h_size()}, sums[kRecurrent], sums[kRecurrentBias]},
        {{recurrent.terms, rows.size(), architecture.projected ? architecture.units : 0}, sums[kProjection], nullptr}};
    T* next = space.packed;
    for (RightFactor<T>& factor : factors) factor.b.data = std::exchange(next, next + factor.b.size());
    for_each_row(shard, steps, crew, [&](int64_t step, int64_t i) {
      const int64_t row = shard.first_rows[step] + i;
      const Range one{row - rows.begin, row - rows.begin + 1};
      pack_rows(this->x.matrix.from(row, 0), factors[0].b, one);
      pack_rows(this->h_before(shard, step, i), factors[1].b, one);
      pack_rows<T>(this->unprojected.from(row, 0), factors[2].b, one);
    });

    const auto sum_products = [&](const Gradient<T>& left, const RightFactor<T>* right, int count) {
      const int64_t groups = ceil_div(left.width, kRowGroup);
      const int64_t parts = std::clamp<int64_t>(crew.parts(), ceil_div(groups, kBlockRows / kRowGroup), groups);
      crew.round(parts, [&](int64_t part) {
        const Range mine = piece(groups, part, parts);
        multiply_transposed<T>(left.values, {mine.begin * kRowGroup, std::min(mine.end * kRowGroup, left.width)}, right,
                               count, adds, tiles.row(crews.all.rank()));
      });
    };
    const bool together = architecture.cell->only_adds_products;
    sum_products(space.da, &factors[0], together ? 2 : 1);
    if (!together) sum_products(space.du, &factors[1], 1);
    if (architecture.projected) sum_products(space.dprojected, &factors[2], 1);
  }
};

}  // namespace kernels::KERNELS_ISA
