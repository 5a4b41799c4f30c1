// The `fused` variant: owns the buffers, packs the weights, and runs the sweeps of a stack in order.
#include <stdexcept>
#include <string>

#include "kernels/_runtime/memory/buffer_pool.h"
#include "kernels/lstm/fingerprint.h"
#include "kernels/lstm/sweep.h"

namespace kernels::KERNELS_ISA {
namespace {

// Packing the weights costs about as much as this many uses of them.
constexpr int64_t kLeastPackedRows = 4;

// Buffers that are freed together.
template <class T>
class Arena {
 public:
  T* array(int64_t size) {
    buffers_.push_back(std::make_unique<Buffer>(size * sizeof(T)));
    return buffers_.back()->template data<T>();
  }

  // Rows are an odd number of cache lines long, so that a column spreads over all of the cache's sets.
  Matrix<T> matrix(int64_t rows, int64_t columns) {
    constexpr int64_t line = kCacheLineBytes / sizeof(T);
    const int64_t stride = (ceil_div(columns, line) | 1) * line;
    return {array(rows * stride), stride};
  }

  Panels<T> panels(int64_t depth, int64_t columns) {
    return {array(Panels<T>{nullptr, depth, columns}.size()), depth, columns};
  }

 private:
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

template <class T>
class Stack : public Tape<T> {
 public:
  Stack(const Problem<T>& problem, Signals<T> out, bool keep)
      : shape_(problem.shape), schedule_(shape_, problem.lengths) {
    Arena<T> scratch;
    const int64_t units = shape_.units, blocks = ceil_div(units, kLanes<T>);
    const int64_t record_rows = keep ? schedule_.rows : schedule_.shards.size() * schedule_.chunk_rows;
    const int64_t widest = std::max(shape_.inputs, shape_.inputs_of(shape_.sweeps() - 1));
    ForwardSweep<T> sweep{};
    sweep.packed = schedule_.rows >= kLeastPackedRows;
    sweep.input = scratch.panels(sweep.packed ? widest : 0, blocks * kPanelWidth<T>);
    sweep.recurrent = scratch.panels(sweep.packed ? units : 0, blocks * kPanelWidth<T>);
    sweep.c = scratch.matrix(shape_.batch, units);
    sweep.keep = keep;

    Matrix<T> x = arena_.matrix(schedule_.rows, widest), y{}, h0{};
    gather_rows(problem.in.sequence, shape_.inputs, x);
    for (int64_t index = 0; index < shape_.sweeps(); ++index) {
      const Weights<const T>& weights = problem.weights[index];
      const int64_t direction = index % shape_.directions, state = index * shape_.batch * units;
      // With nothing to keep, two buffers take turns as input and output.
      if (direction == 0 && index > 0) std::swap(x, y);
      if (direction == 0 && (keep || index == 0)) y = arena_.matrix(schedule_.rows, shape_.outputs());
      if (keep || index == 0) {
        h0 = arena_.matrix(shape_.batch, units);
        sweep.records = {arena_.array(blocks * record_rows * kRecordWidth<T>), record_rows};
      }
      gather_state(problem.in.h + state, h0);
      gather_state(problem.in.c + state, sweep.c);
      static_cast<Sweep<T>&>(sweep) = {
          {units, weights.peephole, problem.cell_clip}, direction == 1, x, y.from(0, direction * units), h0};
      sweep.input.depth = shape_.inputs_of(index);
      sweep.weights = weights;

      if (sweep.packed) pack_gates(weights, sweep);
      if (keep) remember(weights, sweep);
      schedule_.run([&](int64_t shard, Crew& crew) { sweep.run(schedule_, shard, crew); });
      scatter_final_h(sweep, out.h + state);
      scatter_state(sweep.c, out.c + state);
    }
    scatter_rows(y, shape_.outputs(), out.sequence);
  }

  void backward(const std::vector<Weights<const T>>& weights, Signals<const T> dout, Signals<T> din,
                const std::vector<Weights<T>>& dweights) const override {
    Arena<T> scratch;
    const int64_t units = shape_.units, widest = std::max(shape_.inputs, shape_.outputs());
    const int64_t packed_columns = round_up(widest, kPanelWidth<T>) + round_up(units, kPanelWidth<T>);
    std::vector<BackwardWorkspace<T>> spaces(schedule_.shards.size());
    for (BackwardWorkspace<T>& space : spaces) {
      space.dz = scratch.matrix(schedule_.chunk_rows, 4 * units);
      space.packed = scratch.array(schedule_.chunk_rows * packed_columns);
      space.tiles_size = kBlockRows * std::min(schedule_.chunk_rows, kBlockDepth);
      space.tiles = scratch.array((spaces.size() == 1 ? schedule_.threads_per_shard : 1) * space.tiles_size);
      if (&space == &spaces[0]) continue;  // the first shard sums straight into the results
      space.dweights = {scratch.array(4 * units * widest), scratch.array(4 * units * units), scratch.array(4 * units),
                        dweights[0].peephole ? scratch.array(3 * units) : nullptr};
    }
    const Panels<T> input = scratch.panels(4 * units, widest), recurrent = scratch.panels(4 * units, units);
    // With one direction, a chunk of `dx` takes the place of the chunk of `dy` that it came from.
    Matrix<T> dy = scratch.matrix(schedule_.rows, widest);
    Matrix<T> dx = shape_.directions == 1 ? dy : scratch.matrix(schedule_.rows, widest);
    const Matrix<T> dh = scratch.matrix(shape_.batch, units), dc = scratch.matrix(shape_.batch, units);

    gather_rows(dout.sequence, shape_.outputs(), dy);
    for (int64_t index = shape_.sweeps() - 1; index >= 0; --index) {
      const int64_t direction = index % shape_.directions, state = index * shape_.batch * units;
      BackwardSweep<T> sweep = kept_[index];
      sweep.input = {input.data, 4 * units, shape_.inputs_of(index)};
      sweep.recurrent = recurrent;
      if (visit_rows(weights[index], sweep.input.columns, &sweep) != fingerprints_[index]) {
        throw std::runtime_error("the weights of layer " + std::to_string(index / shape_.directions) +
                                 " were changed in place between vjp and backward; update them after backward");
      }
      sweep.dy = dy.from(0, direction * units);
      sweep.dx = dx;
      sweep.dx_update = direction == shape_.directions - 1 ? Update::assign : Update::add;
      gather_state(dout.h + state, sweep.dh = dh);
      gather_state(dout.c + state, sweep.dc = dc);
      spaces[0].dweights = dweights[index];

      schedule_.run([&](int64_t shard, Crew& crew) {
        clear_sums(schedule_.shards[shard], spaces[shard].dweights, shape_.inputs_of(index), crew.team());
        sweep.run(schedule_.shards[shard], spaces[shard], crew);
      });
      add_up_shards(spaces, shape_.inputs_of(index));
      scatter_state(dh, din.h + state);
      scatter_state(dc, din.c + state);
      if (direction == 0) std::swap(dx, dy);
    }
    scatter_rows(dy, shape_.inputs, din.sequence);
  }

 private:
  static void copy(const T* source, int64_t count, T* target) { std::memcpy(target, source, count * sizeof(T)); }
  static void clear(T* target, int64_t count) { std::memset(target, 0, count * sizeof(T)); }

  void pack_gates(const Weights<const T>& weights, const ForwardSweep<T>& sweep) const {
    run_team(schedule_.threads, [&](const Team& team) {
      const Range blocks = share(sweep.recurrent.count(), team);
      for (const auto& [source, panels] : {std::pair{weights.input, sweep.input}, {weights.recurrent, sweep.recurrent}}) {
        const Matrix<const T> matrix{source, panels.depth};
        for (int64_t block = blocks.begin; block < blocks.end; ++block) {
          for (int64_t gate = 0, unit = block * kLanes<T>; gate < 4; ++gate) {
            const int64_t next_row = gate < 3 ? (gate + 1) * shape_.units + unit : unit + kLanes<T>;
            pack_transposed(matrix.from(gate * shape_.units + unit, 0), shape_.units - unit, panels.depth,
                            panels.panel(block) + gate * kLanes<T>, matrix.row(std::min(next_row, 4 * shape_.units)));
          }
        }
      }
    });
  }

  // A copy of the matrices would take as much memory as their gradients, so only a fingerprint is kept.
  void remember(const Weights<const T>& weights, const ForwardSweep<T>& forward) {
    BackwardSweep<T>& sweep = kept_.emplace_back();
    static_cast<Sweep<T>&>(sweep) = forward;
    sweep.records = forward.records;
    fingerprints_.push_back(visit_rows(weights, forward.input.depth, nullptr));
    if (weights.peephole) {
      T* peephole = arena_.array(3 * shape_.units);
      copy(weights.peephole, 3 * shape_.units, peephole);
      sweep.cell.peephole = peephole;
    }
  }

  // Returns the fingerprint of both matrices, and on the way packs them for `sweep` if there is one.
  uint64_t visit_rows(const Weights<const T>& weights, int64_t inputs, const BackwardSweep<T>* sweep) const {
    const int64_t units = shape_.units;
    std::atomic<uint64_t> total{0};
    run_team(schedule_.threads, [&](const Team& team) {
      const Range rows = share(4 * units, team);
      uint64_t sum = 0;
      for (int64_t k = rows.begin; k < rows.end; ++k) {
        const T *by_x = weights.input + k * inputs, *by_h = weights.recurrent + k * units;
        sum += fingerprint(by_x, inputs, 2 * k) + fingerprint(by_h, units, 2 * k + 1);
        if (sweep) pack_row(by_x, sweep->input, k), pack_row(by_h, sweep->recurrent, k);
      }
      total += sum;
    });
    return total;
  }

  // The first chunk assigns to the matrices, so they need clearing only if there is none.
  void clear_sums(const Shard& shard, const Weights<T>& sums, int64_t inputs, const Team& team) const {
    const int64_t units = shape_.units;
    if (team.rank == 0) {
      clear(sums.bias, 4 * units);
      if (sums.peephole) clear(sums.peephole, 3 * units);
      if (shard.chunks.empty()) {
        clear(sums.input, 4 * units * inputs);
        clear(sums.recurrent, 4 * units * units);
      }
    }
    team.barrier();
  }

  void add_up_shards(const std::vector<BackwardWorkspace<T>>& spaces, int64_t inputs) const {
    if (spaces.size() == 1) return;
    const int64_t units = shape_.units;
    const std::pair<T * Weights<T>::*, int64_t> parts[] = {{&Weights<T>::input, 4 * units * inputs},
                                                           {&Weights<T>::recurrent, 4 * units * units},
                                                           {&Weights<T>::bias, 4 * units},
                                                           {&Weights<T>::peephole, 3 * units}};
    run_team(schedule_.threads, [&](const Team& team) {
      for (const auto& [part, size] : parts) {
        T* total = spaces[0].dweights.*part;
        const Range mine = share(size, team);
        for (size_t shard = 1; total && shard < spaces.size(); ++shard) {
          const T* addend = spaces[shard].dweights.*part;
          for (int64_t i = mine.begin; i < mine.end; i += kLanes<T>) {
            add_up_to(total + i, load_up_to(addend + i, mine.end - i), mine.end - i);
          }
        }
      }
    });
  }

  // Calls `visit(index in [steps, batch], row)` for every step of every sequence; the row of padding is -1.
  template <class Visit>
  void for_each_row(const Visit& visit) const {
    schedule_.run([&](int64_t shard_index, Crew& crew) {
      const Shard& shard = schedule_.shards[shard_index];
      const Range steps = share(shape_.steps, crew.team());
      for (int64_t step = steps.begin; step < steps.end; ++step) {
        for (int64_t i = 0, live = shard.live(step); i < shard.slots.size(); ++i) {
          visit(step * shape_.batch + schedule_.sequences[shard.slots.begin + i],
                i < live ? shard.first_rows[step] + i : -1);
        }
      }
    });
  }

  void gather_rows(const T* sequence, int64_t width, Matrix<T> rows) const {
    for_each_row([&](int64_t index, int64_t row) {
      if (row >= 0) copy(sequence + index * width, width, rows.row(row));
    });
  }

  void scatter_rows(Matrix<T> rows, int64_t width, T* sequence) const {
    for_each_row([&](int64_t index, int64_t row) {
      row >= 0 ? copy(rows.row(row), width, sequence + index * width) : clear(sequence + index * width, width);
    });
  }

  void gather_state(const T* state, Matrix<T> slots) const {
    for (int64_t slot = 0; slot < shape_.batch; ++slot) {
      copy(state + schedule_.sequences[slot] * shape_.units, shape_.units, slots.row(slot));
    }
  }

  void scatter_state(Matrix<T> slots, T* state) const {
    for (int64_t slot = 0; slot < shape_.batch; ++slot) {
      copy(slots.row(slot), shape_.units, state + schedule_.sequences[slot] * shape_.units);
    }
  }

  void scatter_final_h(const Sweep<T>& sweep, T* state) const {
    for (const Shard& shard : schedule_.shards) {
      for (int64_t i = 0, slot = shard.slots.begin; slot < shard.slots.end; ++i, ++slot) {
        const int64_t length = schedule_.lengths[slot];
        const T* h = length == 0 ? sweep.h0.row(slot) : sweep.y.row(shard.first_rows[sweep.reverse ? 0 : length - 1] + i);
        copy(h, shape_.units, state + schedule_.sequences[slot] * shape_.units);
      }
    }
  }

  const Shape shape_;
  const Schedule schedule_;
  Arena<T> arena_;
  std::vector<BackwardSweep<T>> kept_;
  std::vector<uint64_t> fingerprints_;
};

template <class T>
std::unique_ptr<Tape<T>> run(const Problem<T>& problem, Signals<T> out, bool keep) {
  auto stack = std::make_unique<Stack<T>>(problem, out, keep);
  return keep ? std::move(stack) : nullptr;
}

}  // namespace

template <class T>
lstm::Kernels<T> lstm_kernels() {
  return {cell_forward<T>, cell_backward<T>, run<T>};
}

template lstm::Kernels<float> lstm_kernels();
template lstm::Kernels<double> lstm_kernels();

}  // namespace kernels::KERNELS_ISA
