// What the forward and the backward pass both know of one direction of one layer.
#pragma once

#include "kernels/_rnn/launch.h"
#include "kernels/_rnn/linear.h"

namespace kernels::KERNELS_ISA {

// A null `source` is zero.
template <class T>
void copy(const T* source, int64_t count, T* target) {
  source ? std::memcpy(target, source, count * sizeof(T)) : std::memset(target, 0, count * sizeof(T));
}

template <class T>
void add(const T* source, int64_t count, T* target) {
  for (int64_t i = 0; i < count; i += kLanes<T>) add_up_to(target + i, load_up_to(source + i, count - i), count - i);
}

// One vector for each step of each sequence: in the schedule's rows, or else as the caller has it.
template <class T>
struct Sequence {
  Matrix<T> matrix{};
  int64_t step_stride = 0;
  bool is_callers = false;

  static Sequence of_caller(const Signals<T>& signals) {
    return {{signals.sequence, signals.row_stride}, signals.step_stride, true};
  }

  explicit operator bool() const { return matrix.data; }
  operator Sequence<const T>() const { return {matrix, step_stride, is_callers}; }
  Sequence from_column(int64_t column) const { return {matrix.from(0, column), step_stride, is_callers}; }

  // A shard's rows at a step. The caller's can be used so only if the schedule is in order.
  Matrix<T> at(const Shard& shard, int64_t step) const {
    return is_callers ? matrix.from(shard.slots.begin, step * step_stride) : matrix.from(shard.first_rows[step], 0);
  }

  T* row(const Schedule& schedule, const Shard& shard, int64_t step, int64_t index) const {
    if (!is_callers) return matrix.row(shard.first_rows[step] + index);
    return matrix.row(schedule.sequence(shard.slots.begin + index)) + step * step_stride;
  }
};

// Calls `visit(step, index among the live)` for each row of some steps, on all the threads of a crew.
template <class Visit>
void for_each_row(const Shard& shard, Range steps, Crew& crew, const Visit& visit) {
  crew.round(crew.size(), [&](int64_t part) {
    const Range all = shard.rows(steps), mine = piece(all.size(), part, crew.size());
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      const int64_t first = shard.first_rows[step] - all.begin, end = std::min(shard.live(step), mine.end - first);
      for (int64_t i = std::max<int64_t>(0, mine.begin - first); i < end; ++i) visit(step, i);
    }
  });
}

template <class T>
void copy_steps(const Schedule& schedule, const Shard& shard, Range steps, Crew& crew, Sequence<const T> source,
                int64_t width, Sequence<T> target) {
  for_each_row(shard, steps, crew, [&](int64_t step, int64_t i) {
    copy(source.row(schedule, shard, step, i), width, target.row(schedule, shard, step, i));
  });
}

// Zeroes a caller's sequence past the end of each of a shard's rows.
template <class T>
void clear_padding(const Schedule& schedule, const Shard& shard, Crew& crew, Sequence<T> sequence, int64_t width) {
  if (schedule.in_order()) return;
  crew.round(crew.size(), [&](int64_t part) {
    const Range steps = piece(schedule.steps, part, crew.size());
    for (int64_t step = steps.begin; step < steps.end; ++step) {
      for (int64_t i = shard.live(step); i < shard.slots.size(); ++i)
        copy<T>(nullptr, width, sequence.row(schedule, shard, step, i));
    }
  });
}

// Calls `visit(slot, sequence)` for this member's share of a shard's slots.
template <class Visit>
void for_my_slots(const Schedule& schedule, const Shard& shard, const Crew& crew, const Visit& visit) {
  const Range mine = piece(shard.slots.size(), crew.rank(), crew.size());
  for (int64_t slot = shard.slots.begin + mine.begin; slot < shard.slots.begin + mine.end; ++slot)
    visit(slot, schedule.sequence(slot));
}

// A row-major matrix from `unit` on, whose gates are `units` apart.
template <class T>
Patch<T> patch_of(Matrix<T> matrix, int64_t row, int64_t unit, int64_t units = 0) {
  return {matrix.from(row, unit).data, matrix.stride, kLanes<T>, units};
}

// [blocks, rows, vectors]: a block's product with the input, which the cell turns into the gates that it keeps. In
// training the old carried state comes last.
template <class T>
struct Records {
  T* data;
  int64_t rows, vectors;

  int64_t width() const { return vectors * kLanes<T>; }
  Patch<T> patch(int64_t block, int64_t row, int first_vector = 0) const {
    return {data + (block * rows + row) * width() + first_vector * kLanes<T>, width(), rows * width(), 0};
  }
  Columns<T> columns(int64_t block, int64_t row, int gates) const {
    return {{patch(block, row).data, width()}, rows * width() - gates * kLanes<T>};
  }
};

template <class T>
struct Sweep {
  const Architecture* architecture;
  const Schedule* schedule;
  CellKernels<T> cell;
  T clip;
  Layer<T> layer;
  bool reverse;
  Sequence<const T> x;
  Sequence<T> y;
  Matrix<T> unprojected;  // [rows, units] in training and else [slots, units], if there is a projection
  Matrix<const T> h0;     // [slots, h_size], or null for zero
  Records<T> records;

  int64_t before(int64_t step) const { return reverse ? step + 1 : step - 1; }

  // How many of a step's sequences were live at the one before; the others start from `h0`.
  int64_t continuing(const Shard& shard, int64_t step) const {
    return std::min(shard.live(step), shard.live(before(step)));
  }

  // From the `index`th of the live sequences on, for as long as they all continue or all start.
  Matrix<const T> h_before(const Shard& shard, int64_t step, int64_t index) const {
    if (index >= continuing(shard, step)) return h0.from(shard.slots.begin + index, 0);
    return y.at(shard, before(step)).from(index, 0);
  }

  CellStep<T> cell_step(int64_t rows, Range blocks) const {
    const int64_t unit = blocks.begin * kLanes<T>;
    CellStep<T> step{rows, std::min(blocks.end * kLanes<T>, architecture->units) - unit, {}, clip};
    for (int k = 0; k < architecture->vectors; ++k) step.vectors[k] = layer.vectors[k] + unit;
    return step;
  }
};

}  // namespace kernels::KERNELS_ISA
