// The forward pass of a stack: lays out the buffers, packs the weights, and runs the sweeps in order.
#pragma once

#include "kernels/_rnn/forward_sweep.h"

namespace kernels::KERNELS_ISA {

// Packing the weights costs about as much as this many uses of them where they lie.
constexpr int64_t kLeastPackedRows = 4;

template <class T>
class Forward {
 public:
  // With a `Pass::training`, the sweeps and `kept` then hold all that the backward pass needs.
  Forward(const Architecture& architecture, const Problem<T>& problem, Pass pass, Terms wanted)
      : architecture(architecture),
        pass(pass),
        schedule(architecture, problem.steps, problem.batch, problem.lengths, pass, sizeof(T) / values_per_word(wanted),
                 most_threads(problem.caller)),
        terms(pass == Pass::frozen || schedule.rows >= kLeastPackedRows ? wanted : Terms::whole),
        sweeps(architecture.sweeps()),
        fingerprints(pass == Pass::training ? architecture.sweeps() : 0) {}

  // Each sweep must have been given its `layer`. `from_end` is where the first step starts on the weights.
  void run(const Problem<T>& problem, bool from_end) {
    for (int64_t index = 0; index < architecture.sweeps(); ++index) describe(problem, index, from_end);
    Arena<T> scratch;
    if (keeps()) kept_.lay_out([&] { lay_out_kept(); });
    scratch.lay_out([&] {
      if (!keeps()) lay_out_passing(problem, scratch);
      if (pass != Pass::frozen) lay_out_weights(scratch);
      if (terms != Terms::whole) lay_out_narrowed(scratch);
      for (ForwardSweep<T>& sweep : sweeps) {
        sweep.c = schedule.in_order() ? Matrix<T>{sweep.final_c, architecture.units}
                                      : scratch.matrix(schedule.batch, architecture.units);
      }
    });
    connect(problem);

    launch(schedule, problem.caller, [&](const Crews& crews) {
      for (int64_t index = 0; index < architecture.sweeps(); ++index) {
        if (pass != Pass::frozen) prepare_weights(index, crews.all);
        crews.for_my_shards(schedule, [&](const Shard& shard) { sweeps[index].run(shard, crews); });
      }
      crews.for_my_shards(schedule, [&](const Shard& shard) {
        clear_padding(schedule, shard, crews.shard, Sequence<T>::of_caller(problem.out), architecture.outputs());
      });
    });
  }

  const Architecture architecture;
  const Pass pass;
  const Schedule schedule;
  const Terms terms;
  std::vector<ForwardSweep<T>> sweeps;
  // A copy of the matrices would take as much memory as their gradients, so only this is kept of each sweep's.
  std::vector<std::atomic<uint64_t>> fingerprints;

 private:
  bool keeps() const { return pass == Pass::training; }
  int64_t blocks() const { return ceil_div(architecture.units, kLanes<T>); }

  void describe(const Problem<T>& problem, int64_t index, bool from_end) {
    ForwardSweep<T>& sweep = sweeps[index];
    sweep.architecture = &architecture;
    sweep.schedule = &schedule;
    sweep.cell = architecture.cell->template kernels<T>(Isa::KERNELS_ISA);
    sweep.clip = problem.cell_clip;
    sweep.reverse = index % architecture.directions == 1;
    sweep.keep = keeps();
    sweep.from_end = from_end;
    const auto states = [&](auto* all, int64_t size) { return all ? all + index * schedule.batch * size : nullptr; };
    const bool own_state = architecture.cell->has_own_state;
    sweep.given_h = states(problem.in.h, architecture.h_size());
    sweep.given_c = own_state ? states(problem.in.c, architecture.units) : sweep.given_h;
    sweep.final_h = states(problem.out.h, architecture.h_size());
    sweep.final_c = own_state ? states(problem.out.c, architecture.units) : sweep.final_h;
  }

  void lay_out_kept() {
    const Matrix<T> x = kept_.matrix(schedule.rows, architecture.inputs);
    sweeps[0].gathered = {x};
    for (int64_t index = 0; index < architecture.sweeps(); ++index) {
      ForwardSweep<T>& sweep = sweeps[index];
      if (!sweep.reverse) sweep.y = {kept_.matrix(schedule.rows, architecture.outputs())};
      sweep.records = {kept_.array(blocks() * schedule.rows * (kKeptGates + 1) * kLanes<T>), schedule.rows,
                       kKeptGates + 1};
      sweep.unprojected = kept_.matrix(architecture.projected ? schedule.rows : 0, architecture.units);
      sweep.own_h0 = kept_.matrix(sweep.given_h ? schedule.batch : 0, architecture.h_size());
      sweep.layer.copy_vectors(architecture, kept_);
    }
  }

  // With nothing to keep, two buffers take turns as a layer's input and output, unless the caller's will do.
  void lay_out_passing(const Problem<T>& problem, Arena<T>& scratch) {
    const bool is_dense = schedule.steps == 1 || problem.in.step_stride == schedule.batch * problem.in.row_stride;
    const bool reads_in_place =
        schedule.in_order() && is_dense && (!schedule.hoists_input || schedule.shards.size() == 1);
    const int64_t buffered_layers = architecture.layers - schedule.in_order();
    const Matrix<T> turns[] = {
        scratch.matrix(buffered_layers > 0 ? schedule.rows : 0, architecture.outputs()),
        scratch.matrix(schedule.rows, std::max(reads_in_place ? 0 : architecture.inputs,
                                               buffered_layers > 1 ? architecture.outputs() : 0))};
    sweeps[0].gathered = {reads_in_place ? Matrix<T>{} : turns[1]};

    const int64_t record_rows = schedule.hoists_input ? schedule.shards.size() * schedule.chunk_rows : 0,
                  gates = architecture.cell->gates;
    const Records<T> records{scratch.array(blocks() * record_rows * gates * kLanes<T>), record_rows, gates};
    const Matrix<T> unprojected = scratch.matrix(architecture.projected ? schedule.batch : 0, architecture.units);
    for (int64_t index = 0; index < architecture.sweeps(); ++index) {
      ForwardSweep<T>& sweep = sweeps[index];
      const int64_t layer = index / architecture.directions;
      sweep.y = layer < buffered_layers ? Sequence<T>{turns[layer % 2]} : Sequence<T>::of_caller(problem.out);
      sweep.records = records;
      sweep.unprojected = unprojected;
      sweep.own_h0 = scratch.matrix(sweep.given_h && !schedule.in_order() ? schedule.batch : 0, architecture.h_size());
    }
  }

  // The sweeps share room for their packed weights. A matrix that is used only once needs none.
  void lay_out_weights(Arena<T>& scratch) {
    const bool packs = schedule.rows >= kLeastPackedRows;
    const bool once = schedule.shards.size() == 1 && schedule.shards[0].steps() == 1 && schedule.rows <= kPatchPlaces;
    const bool one_chunk =
        schedule.shards.size() == 1 && schedule.hoists_input && schedule.shards[0].chunks.size() == 1;
    for (Linear<T> Layer<T>::* which : {&Layer<T>::input, &Layer<T>::recurrent, &Layer<T>::projection}) {
      if (!packs || once || (one_chunk && which == &Layer<T>::input)) continue;
      const Linear<T>&first = sweeps.front().layer.*which, &last = sweeps.back().layer.*which;
      T *panels = scratch.array(std::max(first.panels.size(), last.panels.size())),
        *bias = scratch.array(first.bias_size());
      for (ForwardSweep<T>& sweep : sweeps)
        (sweep.layer.*which).panels.data = panels, (sweep.layer.*which).packed_bias = bias;
    }
    const int64_t deepest = std::max(architecture.widest_input(), architecture.units);
    const Matrix<T> panels =
        scratch.matrix(packs && (once || one_chunk) ? schedule.threads : 0, deepest * kPanelVectors * kLanes<T>);
    for (ForwardSweep<T>& sweep : sweeps) sweep.scratch = panels;
  }

  void lay_out_narrowed(Arena<T>& scratch) {
    const int64_t step_rows = schedule.threads * schedule.shards[0].slots.size();
    const Matrix<T> x = scratch.matrix(schedule.hoists_input ? schedule.shards.size() * schedule.chunk_rows : step_rows,
                                       narrowed_width<T>(terms, architecture.widest_input()));
    const Matrix<T> h =
        scratch.matrix(step_rows, narrowed_width<T>(terms, std::max(architecture.units, architecture.h_size())));
    for (ForwardSweep<T>& sweep : sweeps) sweep.narrowed_x = x, sweep.narrowed_h = h;
  }

  // Gives each sweep its input, and its own columns of its layer's output.
  void connect(const Problem<T>& problem) {
    Sequence<const T> x = Sequence<const T>::of_caller(problem.in);
    if (sweeps[0].gathered) sweeps[0].source = std::exchange(x, sweeps[0].gathered);
    for (int64_t first = 0; first < architecture.sweeps(); first += architecture.directions) {
      const Sequence<T> y = sweeps[first].y;
      const bool is_copied_out = first + architecture.directions == architecture.sweeps() && !y.is_callers;
      for (int64_t direction = 0; direction < architecture.directions; ++direction) {
        ForwardSweep<T>& sweep = sweeps[first + direction];
        const int64_t column = direction * architecture.h_size();
        sweep.x = x;
        sweep.y = y.from_column(column);
        if (is_copied_out) sweep.sink = Sequence<T>::of_caller(problem.out).from_column(column);
        sweep.h0 = sweep.own_h0.data ? sweep.own_h0 : Matrix<const T>{sweep.given_h, architecture.h_size()};
      }
      x = y;
    }
  }

  void prepare_weights(int64_t index, Crew& crew) {
    const Layer<T>& layer = sweeps[index].layer;
    if (!keeps() && !layer.recurrent.panels.data) return;
    if (index > 0 && schedule.shards.size() > 1) crew.meet();  // the last sweep's are in the same place
    const int64_t parts = std::min<int64_t>(crew.parts(), blocks());
    crew.round(parts, [&](int64_t part) {
      uint64_t sum = 0;
      layer.for_each_panel(part, parts,
                           [&](const Linear<T>& linear, int64_t panel) { sum += linear.prepare(panel, keeps()); });
      if (keeps()) fingerprints[index] += sum;
    });
  }

  Arena<T> kept_;
};

}  // namespace kernels::KERNELS_ISA
