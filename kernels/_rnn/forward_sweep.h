// One direction of one layer, forward, over the rows of one shard.
#pragma once

#include "kernels/_rnn/sweep.h"

namespace kernels::KERNELS_ISA {

// The cell takes this many vectors of units at a time, from several rows or several blocks: enough to overlap
// their long chains of operations, and few enough for their products to be in L1 still.
constexpr int64_t kPatchPlaces = 8 * 6;

template <class T>
struct ForwardSweep : Sweep<T> {
  bool keep;
  bool from_end;             // whether the first step takes the blocks in falling order
  Sequence<const T> source;  // the caller's input, if it has yet to be copied to `gathered`
  Sequence<T> gathered;
  Sequence<T> sink;            // the caller's output, if `y` has to be copied to it
  const T *given_h, *given_c;  // [batch, size], or null for zero
  T *final_h, *final_c;
  Matrix<T> own_h0;   // [slots, h_size], if `given_h` has to be copied
  Matrix<T> c;        // [slots, units]: `final_c` itself, if the schedule is in order
  Matrix<T> scratch;  // [threads, one panel], for weights that are packed in passing
  // Room for left factors, unless the terms are whole: a step's rows for each thread, or a chunk's for each shard.
  Matrix<T> narrowed_x, narrowed_h;

  void run(const Shard& shard, const Crews& crews) const {
    const Architecture& architecture = *this->architecture;
    const Schedule& schedule = *this->schedule;
    const int64_t own_row = crews.all.rank() * schedule.shards[0].slots.size();
    const Room room{scratch.from(crews.all.rank(), 0).data,
                    narrowed_x.from(schedule.hoists_input ? shard.index * schedule.chunk_rows : own_row, 0),
                    narrowed_h.from(own_row, 0)};
    take_state(shard, crews.shard);
    for (int64_t k = 0, chunks = shard.chunks.size(); k < chunks; ++k) {
      const Range steps = shard.chunks[nth({0, chunks}, k, this->reverse)];
      // Without a pass to keep them for, a shard's records hold one chunk.
      const int64_t record_offset = keep ? 0 : shard.index * schedule.chunk_rows - shard.rows(steps).begin;
      if (source) copy_steps(schedule, shard, steps, crews.shard, source, this->layer.input.panels.depth, gathered);
      if (schedule.hoists_input) multiply_input(shard, steps, record_offset, crews.shard, room);
      for (int64_t n = 0; n < steps.size(); ++n) {
        const int64_t step = nth(steps, n, this->reverse);
        take_step(shard, step, shard.first_rows[step] + record_offset, crews.steppers, room);
      }
      crews.finish_steps();
      if (sink) copy_steps<T>(schedule, shard, steps, crews.shard, this->y, architecture.h_size(), sink);
    }
    give_state(shard, crews.shard);
  }

 private:
  // What a thread may write for itself.
  struct Room {
    T* panel;
    Matrix<T> x, h;
  };

  void take_state(const Shard& shard, Crew& crew) const {
    const bool in_order = this->schedule->in_order();
    if (in_order && !own_h0.data) return;
    const int64_t units = this->architecture->units, h_size = this->architecture->h_size();
    for_my_slots(*this->schedule, shard, crew, [&](int64_t slot, int64_t sequence) {
      if (own_h0.data) copy(given_h + sequence * h_size, h_size, own_h0.row(slot));
      if (!in_order) copy(given_c ? given_c + sequence * units : nullptr, units, c.row(slot));
    });
    crew.meet();
  }

  void give_state(const Shard& shard, Crew& crew) const {
    const Schedule& schedule = *this->schedule;
    const int64_t units = this->architecture->units, h_size = this->architecture->h_size();
    for_my_slots(schedule, shard, crew, [&](int64_t slot, int64_t sequence) {
      if (!schedule.in_order()) copy<T>(c.row(slot), units, final_c + sequence * units);
      if (final_h == final_c) return;
      const int64_t length = schedule.length(slot), last = this->reverse ? 0 : length - 1;
      const T* h = length == 0 ? this->h0.from(slot, 0).data : this->y.at(shard, last).row(slot - shard.slots.begin);
      copy(h, h_size, final_h + sequence * h_size);
    });
  }

  void multiply_input(const Shard& shard, Range steps, int64_t record_offset, Crew& crew, const Room& room) const {
    const Linear<T>& input = this->layer.input;
    const Range rows = shard.rows(steps);
    Matrix<const T> x = this->x.at(shard, steps.begin);
    if (room.x.data) {
      crew.round(crew.size(), [&](int64_t part) { input.narrowed(x, piece(rows.size(), part, crew.size()), room.x); });
      x = room.x;
    }
    // Each part of the rows would pack the weights again.
    const bool whole_rows = !input.panels.data;
    const Parts parts(whole_rows ? 1 : rows.size(), input.panels.count, crew.parts());
    crew.round(parts.count(), [&](int64_t part) {
      const Range some = whole_rows ? Range{0, rows.size()} : parts.rows(part), blocks = parts.panels(part);
      input.apply(rows_of(x, some), blocks,
                  this->records.columns(blocks.begin, rows.begin + record_offset + some.begin, input.gates), {},
                  input.stretch(blocks.end), room.panel);
    });
  }

  void take_step(const Shard& shard, int64_t step, int64_t record, Crew& crew, const Room& room) const {
    if (crew.rank() >= crew.size()) return;
    const int64_t blocks = this->layer.recurrent.panels.count, live = shard.live(step);
    const int64_t parts = crew.size() == 1 ? 1 : std::min<int64_t>(this->schedule->step_parts, blocks);
    const int64_t continuing = this->continuing(shard, step);
    const int64_t together =
        live >= kPatchPlaces ? 1
                             : std::min<int64_t>(8, static_cast<uint32_t>(kPatchPlaces) / static_cast<uint32_t>(live));
    // Each thread narrows all the rows, which takes less time than meeting the others.
    const Matrix<const T> x = this->schedule->hoists_input
                                  ? Matrix<const T>{}
                                  : this->layer.input.narrowed(this->x.at(shard, step), {0, live}, room.x);
    const auto h_of = [&](Range rows) {
      if (rows.size() == 0) return Matrix<const T>{};
      return this->layer.recurrent.narrowed(this->h_before(shard, step, rows.begin), {0, rows.size()},
                                            room.h.from(rows.begin, 0));
    };
    const Matrix<const T> last_h = h_of({0, continuing}), first_h = h_of({continuing, live});
    // To and fro, so that a step starts on the weights that the last one left in cache.
    const bool falling = from_end != (step % 2 == 1);
    const auto advance_part = [&](int64_t part) {
      const Range mine = piece(blocks, part, parts);
      for (int64_t done = 0; done < mine.size(); done += together) {
        const Range some = next_run(mine, done, together, falling);
        const int64_t next = falling ? some.begin - together : some.end;
        if (continuing > 0) advance(shard, step, {0, continuing}, x, last_h, some, next, record, room.panel);
        if (continuing < live) advance(shard, step, {continuing, live}, x, first_h, some, next, record, room.panel);
      }
    };
    crew.round(parts, advance_part, falling);

    const Linear<T>& projection = this->layer.projection;
    if (projection.units == 0) return;
    const int64_t projection_parts = std::min(parts, projection.panels.count);
    const Matrix<const T> unprojected = projection.narrowed(cell_output(shard, step), {0, live}, room.h);
    crew.round(projection_parts, [&](int64_t part) {
      const Range some = piece(projection.panels.count, part, projection_parts);
      projection.apply(rows_of(unprojected, {0, live}), some,
                       {this->y.at(shard, step).from(0, projection.panels.first_column(some.begin))}, {}, {},
                       room.panel);
    });
  }

  Matrix<T> cell_output(const Shard& shard, int64_t step) const {
    if (this->layer.projection.units == 0) return this->y.at(shard, step);
    return this->unprojected.from(keep ? shard.first_rows[step] : shard.slots.begin, 0);
  }

  // Takes some blocks of some rows through one step, and meanwhile fetches the weights of block `next`.
  // `x` starts at the step's first row, and `h` at the first of `rows`.
  void advance(const Shard& shard, int64_t step, Range rows, Matrix<const T> x, Matrix<const T> h, Range blocks,
               int64_t next, int64_t record, T* panel) const {
    alignas(kCacheLineBytes) static constexpr T kZeros[kLanes<T>] = {};
    alignas(kCacheLineBytes) T from_input[kPatchPlaces * kPanelVectors * kLanes<T>],
        from_state[kPatchPlaces * kPanelVectors * kLanes<T>];
    const Linear<T>&input = this->layer.input, &recurrent = this->layer.recurrent;
    const bool hoisted = this->schedule->hoists_input;
    const bool starts = this->schedule->in_order() && this->continuing(shard, step) == 0;
    const int64_t gates = recurrent.gates, unit = blocks.begin * kLanes<T>, units = this->architecture->units;
    const int64_t groups = ceil_div(rows.size(), kPatchPlaces);
    for (int64_t group = 0; group < groups; ++group) {
      const Range some = piece(rows.size(), group, groups);
      const int64_t first = rows.begin + some.begin, count = some.size(), slot = shard.slots.begin + first;
      const Records<T> u{from_state, count, gates};
      const Records<T> a = this->records.data ? this->records : Records<T>{from_input, count, gates};
      const int64_t a_block = this->records.data ? blocks.begin : 0, a_row = this->records.data ? record + first : 0;
      const Columns<T> a_columns = a.columns(a_block, a_row, gates);
      if (!hoisted) {
        input.apply(rows_of(x, {first, first + count}), blocks, a_columns, {},
                    (group == 0 ? recurrent.stretch(blocks.begin) : input.stretch(next).share(some, rows.size())),
                    panel);
      }
      recurrent.apply({h.from(some.begin, 0).data, h.stride, 1, count}, blocks, u.columns(0, 0, gates), a_columns,
                      (hoisted || group > 0 ? recurrent : input).stretch(next).share(some, rows.size()), panel);

      const Patch<T> new_c = patch_of(c, slot, unit);
      const Patch<const T> old_c = !starts   ? new_c
                                   : given_c ? patch_of<const T>({given_c, units}, slot, unit)
                                             : Patch<const T>{kZeros, 0, 0, 0};
      this->cell.forward({this->cell_step(count, blocks), a.patch(a_block, a_row), u.patch(0, 0), old_c,
                          a.patch(a_block, a_row), keep, keep ? a.patch(a_block, a_row, kKeptGates) : Patch<T>{}, new_c,
                          patch_of(cell_output(shard, step), first, unit)});
    }
  }
};

}  // namespace kernels::KERNELS_ISA
